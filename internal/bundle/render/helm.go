package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/fleet/fleet/internal/bundle"
)

func (r *rendering) renderChart() ([]Object, error) {
	c := loadedChart{path: r.repoPath(r.Chart.Path), files: map[*chart.File]string{}}
	var err error
	if c.Chart, err = r.loadChart(c.path, r.Chart.Files, c.files); err != nil {
		return nil, err
	}
	if err := r.checkInstallable(c); err != nil {
		return nil, err
	}
	c.Metadata.Version = r.chartVersion(c.Metadata.Version)
	r.metadata = c.Metadata
	objects, err := r.runTemplates(c)
	if err != nil {
		return nil, err
	}
	// By now the disabled subcharts are gone.
	for _, crd := range c.CRDObjects() {
		found, err := r.decode(origin{file: c.files[crd.File]}, crd.File.Data)
		if err != nil {
			return nil, err
		}
		r.crds = append(r.crds, found...)
	}
	return objects, nil
}

// runTemplates returns the objects and hooks of a chart's templates, in the order of their names.
func (r *rendering) runTemplates(c loadedChart) ([]Object, error) {
	scope, err := r.templateScope(c)
	if err != nil {
		return nil, err
	}
	templates := c.templates()
	probeLoops(c.Chart, map[*chart.File]bool{})
	meter := &loopMeter{next: r.lookups, left: r.MaxPasses}
	outputs, err := r.execute(c.Chart, scope, meter)
	if meter.exceeded() {
		at := bundle.AsFinding(r.explainTemplate(err, c, templates), c.path)
		return nil, place{File: at.File, Line: at.Line}.errorf(bundle.ReasonLimitExceeded,
			"the templates' loops are past the limit of %d passes; look for a loop that does not end, or raise --render-timeout", r.MaxPasses)
	}
	if err != nil {
		return nil, r.explainTemplate(err, c, templates)
	}
	r.notes = outputs[path.Join(c.Name(), notesFile)]
	var objects []Object
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if strings.HasSuffix(name, path.Base(notesFile)) {
			continue
		}
		found, err := r.decodeOutput(origin{file: templates[name].file, generated: true, tolerant: c.tolerant}, outputs[name])
		if err != nil {
			r.excuse = r.excuseFor(templates, name)
			return nil, err
		}
		objects = append(objects, found...)
	}
	if r.Kustomization != nil || r.ForceNamespace {
		r.chartExcuse = r.excuseFor(templates, "")
	}
	return objects, nil
}

// templateScope merges the values over the chart's defaults, drops the disabled subcharts, and checks the schemas.
func (r *rendering) templateScope(c loadedChart) (chartutil.Values, error) {
	values, err := bundle.ParseValues(r.Values, r.Limits)
	if err != nil {
		return nil, err
	}
	release := chartutil.ReleaseOptions{
		Name:      r.Release.Name,
		Namespace: r.Release.Namespace,
		Revision:  r.Release.Revision,
		IsUpgrade: r.Release.IsUpgrade,
		IsInstall: !r.Release.IsUpgrade,
	}
	var scope chartutil.Values
	if err = chartutil.ProcessDependenciesWithMerge(c.Chart, values); err == nil {
		// Helm's own check of the schemas would follow references to files and servers.
		scope, err = chartutil.ToRenderValuesWithSchemaValidation(c.Chart, values, release, r.Capabilities, true)
	}
	if err != nil {
		r.excuse = r.Trial.excuseForValue("")
		return nil, place{File: c.path}.errorf(ReasonInvalidValues, "the values do not fit the chart: %v", err)
	}
	if r.SkipSchema {
		return scope, nil
	}
	merged, _ := scope["Values"].(chartutil.Values)
	return scope, r.checkSchemas(c.Chart, c.files, merged, nil)
}

func (r *rendering) execute(c *chart.Chart, scope chartutil.Values, lookups engine.ClientProvider) (map[string]string, error) {
	if !r.AllowDNS {
		return engine.RenderWithClientProvider(c, scope, lookups)
	}
	// Helm exports no way to have both DNS and a lookup of one's own.
	helm := engine.New(nil)
	helm.EnableDNS = true
	provider := reflect.ValueOf(helm).FieldByName("clientProvider")
	if !provider.IsValid() || provider.Type() != reflect.TypeFor[*engine.ClientProvider]() {
		return nil, errors.New("this build's Helm cannot resolve host names; set helm.disableDNS")
	}
	*(*engine.ClientProvider)(provider.UnsafePointer()) = lookups
	return helm.Render(c, scope)
}

// template is one of a chart's templates.
type template struct {
	file string
	text string
	// subchart is the key of the values under which its chart's lie. It is empty for the top chart.
	subchart string
}

// templates returns the templates by the names that Helm's engine gives them.
func (c loadedChart) templates() map[string]template {
	found := map[string]template{}
	var add func(current *chart.Chart, subchart string)
	add = func(current *chart.Chart, subchart string) {
		for _, file := range current.Templates {
			found[path.Join(current.ChartFullPath(), file.Name)] = template{file: c.files[file], text: string(file.Data), subchart: subchart}
		}
		for _, dependency := range current.Dependencies() {
			add(dependency, cmp.Or(subchart, dependency.Name()))
		}
	}
	add(c.Chart, "")
	return found
}

// decodeOutput splits a template's output as Helm does, which forgives more than YAML: "---" needs no line of its own.
func (r *rendering) decodeOutput(from origin, output string) ([]Object, error) {
	parts := releaseutil.SplitManifests(output)
	keys := slices.Collect(maps.Keys(parts))
	sort.Sort(releaseutil.BySplitManifestsOrder(keys))
	var objects []Object
	for _, key := range keys {
		before, after, _ := strings.Cut(output, parts[key])
		from.offset += strings.Count(before, "\n")
		found, err := r.decode(from, []byte(parts[key]+"\n"))
		if err != nil {
			return nil, err
		}
		objects, output = append(objects, found...), after
		from.offset += strings.Count(parts[key], "\n")
	}
	return objects, nil
}

var (
	// The engine's three forms: a parse error, one from fail or required, and any other.
	templateError = regexp.MustCompile(`(?s)^(parse error at \(|execution error at \(|template: )(.+?):(\d+)(?::\d+)?\)?: (.*)$`)
	included      = regexp.MustCompile(`error calling include: template: (.+?):(\d+)(?::\d+)?: `)
	executing     = regexp.MustCompile(`executing "[^"]*" `)
)

func (r *rendering) explainTemplate(err error, c loadedChart, templates map[string]template) error {
	parts := templateError.FindStringSubmatch(err.Error())
	if parts == nil || templates[parts[2]].file == "" {
		r.excuse = r.excuseFor(templates, "")
		return place{File: c.path}.errorf(bundle.ReasonInvalidTemplate, "%v", err)
	}
	form, name, cause := parts[1], parts[2], parts[4]
	// Of a chain of includes, the first link says where it began and the last what went wrong.
	if links := included.FindAllStringSubmatchIndex(cause, -1); links != nil {
		last := links[len(links)-1]
		inner := cmp.Or(templates[cause[last[2]:last[3]]].file, name)
		cause = fmt.Sprintf("in %s:%s: %s", inner, cause[last[4]:last[5]], cause[last[1]:])
	}
	cause = executing.ReplaceAllString(cause, "")
	next := "correct the template"
	if !strings.HasPrefix(form, "parse") {
		next, r.excuse = "correct the values or the template", r.excuseFor(templates, name)
	}
	line, _ := strconv.Atoi(parts[3])
	return place{File: templates[name].file, Line: line}.errorf(bundle.ReasonInvalidTemplate, "%s; %s", cause, next)
}
