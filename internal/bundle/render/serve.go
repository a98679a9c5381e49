package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"regexp"

	"helm.sh/helm/v3/pkg/chart"
	k8sjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render/worker"
)

// ServeIfWorker serves renders and then exits, if this process was started as a worker. Otherwise it returns at
// once. Call it first in main and in TestMain.
func ServeIfWorker() {
	if !worker.Started() {
		return
	}
	// Remote references are refused before Kustomize runs. Should one be missed, it finds no HTTP here, and no git in
	// the empty PATH.
	http.DefaultTransport = noNetwork{}
	worker.Serve(serve)
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("rendering has no network; keep the file in the repository")
}

// outcome is a worker's answer to a job.
type outcome struct {
	Objects, CRDs []parcel
	// Chart is the chart's metadata as JSON.
	Chart    []byte
	Notes    string
	Warnings []bundle.Finding
	Fault    *bundle.Finding
	// Excuse, in a trial, names what a real cluster has that could cure Fault, or else a fault of the objects.
	Excuse string
}

// parcel is an object on its way from a worker.
type parcel struct {
	JSON []byte
	At   place
}

// excusedError is in the chain of a trial's fault that a real cluster may not have.
type excusedError struct{ by string }

func (e excusedError) Error() string { return "it may depend on " + e.by }

func (o *outcome) excused(fault bundle.Finding) bundle.Finding {
	if o.Excuse != "" {
		fault.Err = excusedError{by: o.Excuse}
	}
	return fault
}

func (o *outcome) result(work *job) (*Result, error) {
	result := &Result{Style: work.style(), Notes: o.Notes, Warnings: o.Warnings}
	var objectsErr, crdsErr error
	result.Objects, objectsErr = unwrap(o.Objects)
	result.CRDs, crdsErr = unwrap(o.CRDs)
	if err := errors.Join(objectsErr, crdsErr, json.Unmarshal(o.Chart, &result.Chart)); err != nil {
		return nil, fmt.Errorf("read the worker's answer: %w", err)
	}
	return result, nil
}

func wrap(objects []Object) ([]parcel, error) {
	parcels := make([]parcel, len(objects))
	for i, object := range objects {
		data, err := json.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		parcels[i] = parcel{JSON: data, At: object.place()}
	}
	return parcels, nil
}

func unwrap(parcels []parcel) ([]Object, error) {
	var objects []Object
	for _, p := range parcels {
		object := Object{File: p.At.File, Line: p.At.Line}
		if err := k8sjson.Unmarshal(p.JSON, &object.Object); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// rendering is one job under way in a worker.
type rendering struct {
	*job
	lookups  *lookupClient
	metadata *chart.Metadata
	crds     []Object
	notes    string
	warnings []bundle.Finding
	// excuse is what outcome.Excuse will say if the step under way fails.
	excuse string
	// chartExcuse is the excuse for a fault that may come from any of the chart's objects.
	chartExcuse string
}

func serve(work *job, ask worker.Ask) *outcome {
	run := &rendering{job: work, lookups: &lookupClient{ask: ask}}
	var logged bytes.Buffer
	log.SetOutput(&logged)
	out, err := run.outcome()
	if err != nil {
		fault := bundle.AsFinding(err, work.mainFile())
		fault.Err = nil
		if fault.Reason == bundle.ReasonLimitExceeded {
			run.excuse = ""
		}
		return &outcome{Fault: &fault, Excuse: run.excuse}
	}
	run.noteHelmWarnings(logged.Bytes())
	out.Warnings = run.warnings
	return out
}

func (r *rendering) outcome() (out *outcome, err error) {
	defer func() {
		// Kustomize panics on a malformed schema.
		if cause := recover(); cause != nil {
			out, err = nil, fmt.Errorf("cannot be rendered: %v", cause)
		}
	}()
	objects, err := r.objects()
	if err != nil {
		return nil, err
	}
	if len(objects)+len(r.crds) == 0 {
		r.warn(place{File: r.mainFile()}.notef(v1alpha1.ReasonNoResources, "renders no objects: %s", r.whyEmpty()))
	}
	out = &outcome{Notes: r.notes, Excuse: r.chartExcuse}
	var objectsErr, crdsErr, chartErr error
	out.Objects, objectsErr = wrap(objects)
	out.CRDs, crdsErr = wrap(r.crds)
	out.Chart, chartErr = json.Marshal(r.metadata)
	return out, errors.Join(objectsErr, crdsErr, chartErr)
}

// objects runs the steps of the job's style.
func (r *rendering) objects() (objects []Object, err error) {
	r.metadata = syntheticMetadata(r.Name)
	switch {
	case r.Chart != nil:
		objects, err = r.renderChart()
	case r.Kustomization == nil:
		objects, err = r.renderRaw()
	}
	if err == nil && r.Kustomization != nil {
		// Kustomize refuses the duplicates that Helm lets through.
		objects, err = r.kustomize(r.dropDuplicates(objects))
	}
	return r.dropDuplicates(r.dropUnknownHooks(objects)), err
}

func (r *rendering) whyEmpty() string {
	switch {
	case r.Kustomization != nil && r.Chart != nil:
		return "nothing is left of the chart after the kustomization; check the values and the patches"
	case r.Kustomization != nil:
		return "the kustomization builds nothing; list files under resources"
	case r.Chart != nil:
		return "the chart has no template that gives one with these values; check templates/ and the values that switch them on"
	case len(r.Manifests) == 0:
		return "there is no .yaml, .yml or .json file outside overlays/, nested bundles and charts; add one, or name a chart or kustomization"
	}
	return "the manifests are empty, or hold no document with a kind and an apiVersion"
}

func (r *rendering) warn(finding bundle.Finding) { r.warnings = append(r.warnings, finding) }

// Helm logs the values that it ignores. What follows their names may be secret.
var helmWarning = regexp.MustCompile(`(?m)warning: (?:cannot overwrite table with non table for|skipped value for|destination for) ([^\s:]+)`)

func (r *rendering) noteHelmWarnings(logged []byte) {
	seen := map[string]bool{}
	for _, match := range helmWarning.FindAllSubmatch(logged, -1) {
		if value := string(match[1]); !seen[value] {
			seen[value] = true
			r.warn(place{File: r.mainFile()}.notef(ReasonInvalidValues,
				"of the value %s and the chart's default, only one is a map, so the default is ignored", value))
		}
	}
}
