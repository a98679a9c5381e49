// Package apply turns files on this machine into Bundles with inline content, and puts them on a hub, whose builder
// then packs and signs them.
package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/names"
)

// Request says what to build.
type Request struct {
	// Source has the name, namespace, targets and settings. Its kind is set here.
	Source hub.Source
	Local  *build.Local
	// OptionsFiles, if there are any, make each of Local's paths exactly one bundle, with the options file at the same
	// position. An empty one is fleet.yaml.
	OptionsFiles []string
	// Compress stores every file compressed, and not only where size or encoding demands it.
	Compress bool
	// Build gets its settings from Source.
	Build build.Options
}

// Plan is the Bundles that a request comes to.
type Plan struct {
	// Warnings are likely mistakes that did not stop the build.
	Warnings []bundle.Finding

	source  hub.Source
	members []hub.Member
	empty   []bundle.Location
}

// Build reads and tries every bundle. If any fails there is no plan, and the error names all that did.
func Build(ctx context.Context, request Request) (*Plan, error) {
	source := request.Source
	source.Kind, request.Build.Settings = hub.Applied, source.Settings
	if err := validate(source); err != nil {
		return nil, err
	}
	scan := bundle.Scan{Name: source.Name, Paths: request.Local.Paths, Limits: request.Build.Limits}
	for i, file := range request.OptionsFiles {
		scan.Bundles = append(scan.Bundles, v1alpha1.BundlePath{Base: request.Local.Paths[i], Options: file})
	}
	locations, findings := bundle.Discover(request.Local.FS, scan)
	if err := nameFrom(request.Local.WorkDir, source.Name, locations); err != nil {
		return nil, err
	}
	result, err := build.Locations(ctx, request.Local.FS, locations, findings, request.Build)
	if err == nil {
		err = result.Err()
	}
	if err != nil {
		return nil, err
	}
	plan := &Plan{Warnings: result.AllFindings(), source: source}
	for _, outcome := range result.Bundles {
		if err := plan.add(outcome, request.Compress); err != nil {
			return nil, fmt.Errorf("%s: %w", outcome.Path(), err)
		}
	}
	slices.SortFunc(plan.members, func(a, b hub.Member) int { return strings.Compare(a.Name, b.Name) })
	return plan, nil
}

func validate(source hub.Source) error {
	var errs []error
	check := func(what, value string, faults []string) {
		if len(faults) > 0 {
			errs = append(errs, fmt.Errorf("%s %q is not valid: %s", what, value, faults[0]))
		}
	}
	if source.Name == "" {
		errs = append(errs, errors.New("the name is empty; give one, which the Bundles' names start with"))
	}
	check("the name", source.Name, validation.IsValidLabelValue(source.Name))
	check("the commit", source.Commit, validation.IsValidLabelValue(source.Commit))
	check("the namespace", source.Namespace, validation.IsDNS1123Label(source.Namespace))
	for key, value := range source.Labels {
		check("the label", key+"="+value, append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...))
	}
	return errors.Join(errs...)
}

// nameFrom names the bundles below the current directory by their paths from there, as Rancher Fleet does, and not
// from the top of the work tree. A name from fleet.yaml stays.
func nameFrom(workDir, source string, locations []bundle.Location) error {
	pathOf := map[string]string{}
	for i, at := range locations {
		options := strings.TrimSuffix(at.OptionsFile, path.Ext(at.OptionsFile))
		if below, ok := strings.CutPrefix(at.Dir+"/", workDir+"/"); ok && at.Name == names.Release(path.Join(source, at.Dir, options)) {
			locations[i].Name = names.Release(path.Join(source, below, options))
		}
		name := locations[i].Name
		if other, taken := pathOf[name]; taken {
			return fmt.Errorf("%s and %s would both be the Bundle %s; set another name in the fleet.yaml of one", other, at.Path(), name)
		}
		pathOf[name] = at.Path()
	}
	return nil
}

func (p *Plan) add(outcome build.Outcome, compress bool) error {
	if outcome.Empty {
		p.empty = append(p.empty, outcome.Location)
		return nil
	}
	spec, err := outcome.Bundle.InlineSpec()
	if err != nil {
		return err
	}
	for i, resource := range spec.Resources {
		if compress && resource.Encoding == "" {
			if spec.Resources[i], err = bundle.EncodeResource(bundle.File{Path: resource.Name, Data: []byte(resource.Content)}, true); err != nil {
				return err
			}
		}
	}
	p.members = append(p.members, hub.Inline(outcome.Location, &outcome.Bundle.Config, spec))
	return nil
}

// YAML returns the Bundles as a stream of documents, in the order of their names.
func (p *Plan) YAML() ([]byte, error) {
	documents := make([][]byte, len(p.members))
	for i, m := range p.members {
		var err error
		if documents[i], err = yaml.Marshal(p.source.Bundle(m)); err != nil {
			return nil, fmt.Errorf("write Bundle %s: %w", m.Name, err)
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// ParseTargets reads a file with the keys targets and targetRestrictions. The targets are unrestricted if it has no
// restrictions, which must otherwise repeat them.
func ParseTargets(data []byte) (targets []v1alpha1.Target, unrestricted bool, err error) {
	var file struct {
		Targets      []v1alpha1.Target `json:"targets"`
		Restrictions []v1alpha1.Target `json:"targetRestrictions"`
	}
	if data, err = yamldoc.UTF8(data); err == nil {
		err = yaml.UnmarshalStrict(data, &file)
	}
	switch {
	case err != nil:
		return nil, false, fmt.Errorf("%w; it takes targets and targetRestrictions, each a list of names and cluster criteria", err)
	case len(file.Targets)+len(file.Restrictions) == 0:
		return nil, false, errors.New("it names no clusters; add a list of targets")
	case len(file.Restrictions) == 0:
		return file.Targets, true, nil
	case len(file.Targets) == 0:
		return file.Restrictions, false, nil
	}
	sameClusters := func(a, b v1alpha1.Target) bool { return equality.Semantic.DeepEqual(a.Criteria, b.Criteria) }
	if !slices.EqualFunc(file.Targets, file.Restrictions, sameClusters) {
		return nil, false, errors.New("targetRestrictions differs from targets; make it a copy of them, or give only one of the two")
	}
	return file.Targets, false, nil
}
