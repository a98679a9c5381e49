package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
)

const parallel = 4

// readSet returns the bundles of a published set.
func (c *Comparison) readSet(ctx context.Context, report *Report) (state, error) {
	ref, err := oci.ParseReference(c.From)
	if err != nil {
		return nil, err
	}
	client, err := c.Connect([]string{ref.Repository.Host})
	if err != nil {
		return nil, err
	}
	set, entries, err := c.openSet(ctx, client.Repository(ref.Repository), ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.From, err)
	}
	entries = slices.DeleteFunc(entries, func(entry artifact.Entry) bool { return !c.selected.covers(locationOf(entry.Path).Dir) })
	refs := make([]oci.DigestRef, len(entries))
	for i, entry := range entries {
		refs[i] = ref.Repository.At(entry.Digest)
	}
	contents, err := c.pull(ctx, client, refs)
	if err != nil {
		return nil, err
	}
	members := make([]member, len(entries))
	for i, entry := range entries {
		at := locationOf(entry.Path)
		at.Name = cmp.Or(contents[i].Config.Name, at.DefaultName(c.Site.source.Name))
		members[i] = member{at: at, content: contents[i]}
	}
	report.From = oci.Scheme + set.String()
	return c.Site.place(members)
}

func (c *Comparison) openSet(ctx context.Context, repository *registry.Repository, ref oci.Reference) (oci.DigestRef, []artifact.Entry, error) {
	d, err := inspect.Resolve(ctx, repository, ref)
	if err != nil {
		return oci.DigestRef{}, nil, err
	}
	verified, err := c.Verifier.VerifyIn(ctx, repository, d, c.Scope)
	if err != nil {
		return oci.DigestRef{}, nil, err
	}
	set, err := artifact.Open(ctx, repository, verified, c.Build.Limits)
	if err != nil {
		return oci.DigestRef{}, nil, err
	}
	if !set.IsSet() {
		return oci.DigestRef{}, nil, oci.Invalidf(`it is one bundle, not a set; name the reference that "fleet bundle push" printed`)
	}
	return ref.Repository.At(d), set.Entries, nil
}

// record is one entry of a cluster's record.
type record struct {
	name      string
	cluster   int
	artifact  string
	selection bundle.Selection
}

// readDeployed returns what the hub has told each cluster to run. Each artifact is pulled once.
func (c *Comparison) readDeployed(ctx context.Context, report *Report) (state, error) {
	records, err := c.readRecords(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the hub's ClusterRecords: %w", err)
	}
	var refs []oci.DigestRef
	var hosts []string
	index := map[string]int{}
	for _, r := range records {
		if _, seen := index[r.artifact]; seen {
			continue
		}
		ref, err := oci.ParseDigestRef(r.artifact)
		if err != nil {
			return nil, fmt.Errorf("bundle %s on cluster %s: %w", r.name, c.Site.clusters[r.cluster].id, err)
		}
		index[r.artifact] = len(refs)
		refs, hosts = append(refs, ref), append(hosts, ref.Repository.Host)
	}
	slices.Sort(hosts)
	client, err := c.Connect(slices.Compact(hosts))
	if err != nil {
		return nil, err
	}
	contents, err := c.pull(ctx, client, refs)
	if err != nil {
		return nil, err
	}
	deployed := state{}
	for _, r := range records {
		content := contents[index[r.artifact]]
		if deployed[r.name] == nil {
			deployed[r.name] = &placement{content: content, on: map[int]deployment{}}
		}
		deployed[r.name].on[r.cluster] = deployment{content: content, dir: locationOf(c.Site.paths[r.name]).Dir, selection: r.selection}
	}
	report.From = "what " + c.Site.source.String() + " has deployed"
	return deployed, nil
}

func (c *Comparison) readRecords(ctx context.Context) ([]record, error) {
	homes, covered := map[string]int{}, map[string]string{}
	for i, cluster := range c.Site.clusters {
		homes[cluster.Status.Namespace] = i
	}
	for name, sourcePath := range c.Site.paths {
		if c.selected.covers(locationOf(sourcePath).Dir) {
			covered[c.Site.source.Namespace+"/"+name] = name
		}
	}
	var records []record
	err := listing.Each(ctx, c.Hub, &v1alpha1.ClusterRecordList{}, func(shard *v1alpha1.ClusterRecord) {
		cluster, ours := homes[shard.Namespace]
		for _, entry := range shard.Spec.Entries {
			if name := covered[entry.Bundle]; ours && name != "" && !entry.Remove {
				selection := bundle.Selection{Customizations: entry.Customizations, Facts: shard.Spec.Facts[entry.Facts], Settings: entry.Settings}
				records = append(records, record{name: name, cluster: cluster, artifact: entry.Artifact, selection: selection})
			}
		}
	})
	return records, err
}

func (c *Comparison) pull(ctx context.Context, client *registry.Client, refs []oci.DigestRef) ([]*bundle.Bundle, error) {
	puller, err := pull.New(pull.Options{Client: client, Limits: c.Build.Limits})
	if err != nil {
		return nil, err
	}
	contents := make([]*bundle.Bundle, len(refs))
	return contents, concurrently.Each(ctx, parallel, refs, func(ctx context.Context, i int, ref oci.DigestRef) error {
		pulled, err := puller.Pull(ctx, ref, c.Verifier, c.Scope)
		if err == nil {
			contents[i] = pulled.Bundle
		}
		return err
	})
}
