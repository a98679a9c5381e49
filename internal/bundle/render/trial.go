package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/sops"
)

// TrialRequest asks whether a bundle can render.
type TrialRequest struct {
	Bundle *bundle.Bundle
	// Name and Path are as in [Request].
	Name, Path string
	// Settings are what the bundle's source imposes.
	Settings v1alpha1.Settings
}

// TrialResult is what trying the base and each customization showed.
type TrialResult struct {
	// Findings are the errors and warnings, each once. A bundle with an error must not be published.
	Findings []bundle.Finding
	// Objects names the objects of all the renders, each once, in a stable order.
	Objects []v1alpha1.ObjectRef
	// Images are the container images that all the renders name, as written, sorted and each once.
	Images []string
	// Unrendered says why a render failed, even if that was forgiven: its objects and images are unknown.
	Unrendered []string
}

// attempt is one render of a trial.
type attempt struct {
	// customization is empty for the base.
	customization string
	style         Style
	findings      []bundle.Finding
	objects       []v1alpha1.ObjectRef
	images        []string
	// shared is true of a base that is only what the customizations share.
	shared bool
	// fault is why it did not render.
	fault *bundle.Finding
}

// Trial renders the base and each customization, with no cluster. A failure that a real cluster may not have is only
// a note. The error is the context's or the machine's: the bundle's faults are findings.
func (r *Renderer) Trial(ctx context.Context, request TrialRequest) (*TrialResult, error) {
	config := request.Bundle.Config
	deploying := slices.DeleteFunc(slices.Clone(config.TargetCustomizations), func(c v1alpha1.Customization) bool { return c.DoNotDeploy })
	run := &trial{renderer: r, request: request}
	var attempts []attempt
	for _, customization := range append([]v1alpha1.Customization{{}}, deploying...) {
		tried, err := run.try(ctx, customization, nil)
		if err == nil && tried.failed() && customization.Name != "" && config.TargetCustomizationMode == v1alpha1.AllMatches {
			err = run.tryWithOthers(ctx, &tried, customization, deploying)
		}
		if err != nil {
			return nil, err
		}
		attempts = append(attempts, tried)
		// Each further render would take as long to fail.
		if tried.stopped() {
			break
		}
	}
	forgiveBase(&attempts[0], attempts[1:])
	result := summarize(attempts)
	result.noteImages(attempts)
	return result, nil
}

func (a *attempt) failed() bool { return a.fault != nil && a.fault.Severity == bundle.SeverityError }

func (a *attempt) stopped() bool {
	return a.fault != nil && a.fault.Reason == bundle.ReasonLimitExceeded
}

// forgive turns the attempt's fault into a note.
func (a *attempt) forgive(why string) {
	note := *a.fault
	note.Severity, note.Message, note.Err = bundle.SeverityNote, note.Message+" ("+why+")", nil
	a.fault = &note
}

// forgiveBase spares a bundle whose base is only the part that its customizations share, such as a chart that
// requires a value from each, or a directory of kustomizations. No cluster may ever get that base.
func forgiveBase(base *attempt, customized []attempt) {
	if len(customized) == 0 || slices.ContainsFunc(customized, func(a attempt) bool { return a.failed() }) {
		return
	}
	if base.failed() {
		base.shared = true
		base.forgive("only on clusters that match no customization")
	}
	if base.style == StyleRaw && !slices.ContainsFunc(customized, func(a attempt) bool { return a.style == StyleRaw }) {
		base.findings, base.objects, base.images = nil, nil, nil
	}
}

type trial struct {
	renderer *Renderer
	request  TrialRequest
}

// tryWithOthers forgives a customization that fails alone but renders together with the others.
func (t *trial) tryWithOthers(ctx context.Context, alone *attempt, c v1alpha1.Customization, all []v1alpha1.Customization) error {
	if alone.stopped() {
		return nil
	}
	together, err := t.try(ctx, c, slices.DeleteFunc(slices.Clone(all), func(other v1alpha1.Customization) bool { return other.Name == c.Name }))
	if err == nil && !together.failed() {
		alone.images = together.images
		alone.forgive("only on clusters that match no other customization")
	}
	return err
}

// try renders a customization, or the base if it has no name, on top of others.
func (t *trial) try(ctx context.Context, c v1alpha1.Customization, others []v1alpha1.Customization) (attempt, error) {
	selection := bundle.Selection{Facts: trialFacts(c), Settings: t.request.Settings, Trial: true}
	for _, applied := range append(others, c) {
		if applied.Name != "" {
			selection.Customizations = append(selection.Customizations, applied.Name)
		}
	}
	tried, err := t.render(ctx, selection)
	if finding, ok := errors.AsType[bundle.Finding](err); ok {
		tried.fault, err = &finding, nil
		if excuse, ok := errors.AsType[excusedError](finding); ok {
			tried.forgive("tried without a cluster; " + excuse.Error())
		}
	}
	tried.customization = c.Name
	return tried, err
}

func (t *trial) render(ctx context.Context, selection bundle.Selection) (attempt, error) {
	resolved, err := t.request.Bundle.Resolve(selection)
	if err != nil {
		return attempt{}, bundle.AsFinding(err, t.request.Path)
	}
	request := Request{Bundle: t.request.Bundle, Name: t.request.Name, Path: t.request.Path, Resolved: resolved}
	work, err := newJob(request, t.renderer.options.Limits)
	if err != nil {
		return attempt{}, err
	}
	work.Trial = &unknowns{ValuesFrom: len(resolved.Helm.ValuesFrom) > 0, FactKeys: resolved.FactKeys}
	tried := attempt{style: work.style()}
	result, err := t.renderer.run(ctx, request, work)
	if err != nil {
		return tried, err
	}
	tried.findings, tried.objects = result.Warnings, inventory(result, work.Release.Namespace)
	tried.images = namedImages(result)
	return tried, nil
}

// trialFacts describe a cluster that the customization may match.
func trialFacts(c v1alpha1.Customization) v1alpha1.Facts {
	facts := v1alpha1.Facts{Name: cmp.Or(c.ClusterName, "trial"), Namespace: "fleet-default"}
	if c.ClusterSelector != nil {
		facts.Labels = c.ClusterSelector.MatchLabels
	}
	return facts
}

func inventory(result *Result, releaseNamespace string) []v1alpha1.ObjectRef {
	known := newScopes(result)
	refs := make([]v1alpha1.ObjectRef, len(result.Objects))
	for i, object := range result.Objects {
		refs[i] = v1alpha1.ObjectRef{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Name: object.GetName()}
		if known.offline(object.GroupVersionKind()) {
			refs[i].Namespace = cmp.Or(object.GetNamespace(), releaseNamespace)
		}
	}
	// Nobody here knows what an object is called if that is encrypted.
	return slices.DeleteFunc(refs, func(ref v1alpha1.ObjectRef) bool { return sops.HasPlaceholder(ref.Kind + ref.Namespace + ref.Name) })
}

// summarize reports each finding once. One that the base does not have names the customizations that have it.
func summarize(attempts []attempt) *TrialResult {
	var findings []bundle.Finding
	seenIn := map[string][]string{}
	objects := map[v1alpha1.ObjectRef]bool{}
	for _, tried := range attempts {
		if tried.fault != nil {
			tried.findings = []bundle.Finding{*tried.fault}
		}
		for _, finding := range tried.findings {
			names := seenIn[finding.Error()]
			if len(names) == 0 {
				findings = append(findings, finding)
			}
			if len(names) == 0 || names[len(names)-1] != tried.customization {
				seenIn[finding.Error()] = append(names, tried.customization)
			}
		}
		for _, ref := range tried.objects {
			objects[ref] = true
		}
	}
	for i, finding := range findings {
		findings[i].Message += whichRenders(seenIn[finding.Error()], len(attempts))
	}
	return &TrialResult{Findings: findings, Objects: slices.SortedFunc(maps.Keys(objects), func(a, b v1alpha1.ObjectRef) int {
		return slices.Compare([]string{a.APIVersion, a.Kind, a.Namespace, a.Name}, []string{b.APIVersion, b.Kind, b.Namespace, b.Name})
	})}
}

// whichRenders ends a message that only some of a trial's renders gave.
func whichRenders(customizations []string, renders int) string {
	const listed = 3
	switch {
	case len(customizations) == renders, customizations[0] == "":
		return ""
	case len(customizations) == 1:
		return fmt.Sprintf(" (with the customization %s)", customizations[0])
	case len(customizations) > listed:
		return fmt.Sprintf(" (with the customizations %s and %d more)", strings.Join(customizations[:listed], ", "), len(customizations)-listed)
	}
	return fmt.Sprintf(" (with the customizations %s)", strings.Join(customizations, ", "))
}
