package diff

import (
	"fmt"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/controller/match"
)

// state is one side of a comparison: each bundle by its name.
type state map[string]*placement

// placement is what the clusters get of one bundle.
type placement struct {
	// at and spec are unset for what was read from the hub's records.
	at   bundle.Location
	spec *v1alpha1.BundleSpec
	// content is the one that the source has, or else any that is deployed.
	content *bundle.Bundle
	// on is keyed by the index of the site's cluster.
	on map[int]deployment
}

// deployment is what one cluster gets of one bundle.
type deployment struct {
	content   *bundle.Bundle
	dir       string
	selection bundle.Selection
	// err is why the content is unknown.
	err error
}

// member is a bundle of the source.
type member struct {
	at      bundle.Location
	content *bundle.Bundle
	// err is why an earlier version could not be read. Its content is then empty, so that it has the source's targets.
	err error
}

// place gives each cluster what the builder and the controller would.
func (s *Site) place(members []member) (state, error) {
	placed := state{}
	for _, m := range members {
		if placed[m.at.Name] != nil {
			return nil, fmt.Errorf("two bundles get the name %q; rename a directory, or set name in its fleet.yaml", m.at.Name)
		}
		object := s.source.Bundle(hub.Published(m.at, &m.content.Config, v1alpha1.Artifact{}))
		matcher, err := match.Compile(&object.Spec)
		if err != nil {
			return nil, fmt.Errorf("bundle %s: %w", m.at.Name, err)
		}
		p := &placement{at: m.at, spec: &object.Spec, content: m.content, on: map[int]deployment{}}
		mapped, used, settings := match.MappedNamespaces(s.mappings, object.Labels), m.content.FactsUsed(), object.Spec.Settings()
		for i, c := range s.clusters {
			if c.Namespace != s.source.Namespace && !mapped.Include(c.namespaceLabels) {
				continue
			}
			if decision := matcher.Match(c.matchable); decision.Deploy {
				selection := bundle.Selection{Customizations: decision.Customizations, Facts: match.Facts(c.Cluster, used), Settings: settings}
				p.on[i] = deployment{content: m.content, dir: m.at.Dir, selection: selection, err: m.err}
			}
		}
		placed[m.at.Name] = p
	}
	return placed, nil
}

func (s state) lookup(name string, cluster int) (deployment, bool) {
	if s[name] == nil {
		return deployment{}, false
	}
	d, found := s[name].on[cluster]
	return d, found
}

// settleNames gives a bundle whose options could not be read the name that it has on the other side.
func (s state) settleNames(other []member) {
	for _, m := range other {
		for name, p := range s {
			if p.at.NameInDoubt && p.at.Path() == m.at.Path() && s[m.at.Name] == nil {
				s[m.at.Name] = p
				delete(s, name)
			}
		}
	}
}
