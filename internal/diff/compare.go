package diff

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
)

// Comparison sets a working tree against an earlier state.
type Comparison struct {
	// Local is the working tree. Only the bundles at or below its paths, or that a path lies inside, are compared.
	Local *build.Local
	// ConfigHome is XDG_CONFIG_HOME, if that is set. The user's git/ignore lies there.
	ConfigHome string
	Site       *Site
	// From is a git revision, or oci://SET. If it is empty, the earlier state is read from Hub.
	From string
	Hub  client.Reader
	// Build must have a Renderer.
	Build build.Options
	// Connect returns a client for the registries that hold the earlier state. It is called once at most.
	Connect  func(hosts []string) (*registry.Client, error)
	Verifier *trust.Verifier
	Scope    trust.Scope
	// KubeVersion is for a cluster that has not reported its own.
	KubeVersion string
	// ValuesFrom stands in for helm.valuesFrom, on both sides.
	ValuesFrom []map[string]any

	selected *selection
}

// Run returns what would change, and the working tree's warnings.
func (c *Comparison) Run(ctx context.Context) (*Report, []bundle.Finding, error) {
	readBefore, fromRevision := c.readRevision, false
	switch {
	case c.From == "":
		readBefore = c.readDeployed
	case strings.HasPrefix(c.From, oci.Scheme):
		readBefore = c.readSet
	default:
		fromRevision = true
	}
	// An OCIRepo follows what "fleet bundle push" packs, and that is all that is on disk.
	files := c.Local.FS
	if c.Site.source.Kind != hub.OCIRepo || fromRevision {
		files = newWorktree(files, c.Local.Root, c.ConfigHome)
	}
	c.selected = newSelection(c.Local.Paths)
	c.selected.widen(files, c.scan())
	report := &Report{Bundles: []Bundle{}, Totals: Totals{Clusters: len(c.Site.clusters)}}
	before, err := readBefore(ctx, report)
	if err != nil {
		return nil, nil, err
	}
	members, warnings, err := c.readWorktree(ctx, files, before)
	if err != nil {
		return nil, nil, err
	}
	if err := c.selected.check(before, members); err != nil {
		return nil, nil, err
	}
	before.settleNames(members)
	after, err := c.Site.place(members)
	if err != nil {
		return nil, nil, err
	}
	variants := newVariants(c)
	steps, err := c.pair(variants, before, after)
	if err != nil {
		return nil, nil, err
	}
	if report.Renders, err = variants.render(ctx, steps); err != nil {
		return nil, nil, err
	}
	return report, warnings, c.Site.summarize(report, steps, after)
}

// step takes one bundle on one cluster from one variant to another. Either may be nil.
type step struct {
	name          string
	before, after *variant
}

// pair returns the steps of each cluster, without those that are known to change nothing.
func (c *Comparison) pair(variants *variants, before, after state) ([][]step, error) {
	both := maps.Clone(before)
	maps.Copy(both, after)
	steps := make([][]step, len(c.Site.clusters))
	for _, name := range slices.Sorted(maps.Keys(both)) {
		for i, cluster := range c.Site.clusters {
			s := step{name: name}
			if d, found := before.lookup(name, i); found {
				s.before = variants.of(name, d, cluster)
			}
			if d, found := after.lookup(name, i); found {
				if s.after = variants.of(name, d, cluster); s.after.err != nil {
					return nil, fmt.Errorf("bundle %s on cluster %s: %w", name, cluster.id, s.after.err)
				}
			}
			if s.before != s.after {
				steps[i] = append(steps[i], s)
			}
		}
	}
	return steps, nil
}
