package release

import (
	"context"
	"fmt"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/drift"
	"github.com/fleet/fleet/internal/agent/readiness"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/manifest"
)

// Watch is all that it takes to look after a stored release without its artifact.
type Watch struct {
	Namespace           string                `json:"namespace"`
	Name                string                `json:"name"`
	Fingerprint         string                `json:"fingerprint"`
	ForceSyncGeneration int64                 `json:"forceSyncGeneration,omitempty"`
	CorrectDrift        v1alpha1.CorrectDrift `json:"correctDrift,omitzero"`
	ComparePatches      drift.Patches         `json:"comparePatches,omitempty"`
	IgnoredConditions   []map[string]string   `json:"ignoredConditions,omitempty"`
}

// Key names the release.
func (w Watch) Key() Key { return Key{Namespace: w.Namespace, Name: w.Name} }

func (d *deployment) watch() Watch {
	options := d.Resolved.Options
	watch := Watch{Namespace: d.key.Namespace, Name: d.key.Name, Fingerprint: d.marks.fingerprint, ForceSyncGeneration: options.ForceSyncGeneration}
	if options.CorrectDrift != nil {
		watch.CorrectDrift = *options.CorrectDrift
	}
	if options.Diff != nil {
		watch.ComparePatches = options.Diff.ComparePatches
	}
	if options.Ignore != nil {
		watch.IgnoredConditions = options.Ignore.Conditions
	}
	return watch
}

// Stored describes a release from what the cluster stores. It returns nil unless the release is deployed, is the
// owner's, and is the one that watch was made for.
func (c *Cluster) Stored(ctx context.Context, owner Owner, watch Watch) (*Outcome, error) {
	agent, err := c.access(ctx, "")
	if err != nil {
		return nil, err
	}
	revisions, err := agent.history(watch.Key())
	if holder, ours := revisions.owner(c.options.AgentNamespace); err != nil || !ours || holder != owner {
		return nil, err
	}
	last := revisions.last()
	if last.Info.Status != helmrelease.StatusDeployed || marksOf(last).fingerprint != watch.Fingerprint {
		return nil, nil
	}
	outcome, err := agent.describe(owner, last, watch, nil)
	if err == nil {
		outcome.SecretsUnknown = true
	}
	return outcome, err
}

// describe returns the outcome of a deployed revision. written is nil if the caller did not make it.
func (a *access) describe(owner Owner, revision *helmrelease.Release, watch Watch, written map[objectID]readiness.Version) (*Outcome, error) {
	outcome := &Outcome{
		Key: watch.Key(), Revision: revision.Version, Changed: written != nil, Notes: revision.Info.Notes, Watch: watch,
		cluster: a.cluster, serviceAccount: marksOf(revision).serviceAccount, wanted: map[readiness.Ref][]byte{},
	}
	outcome.Labels = map[string]string{managedByLabel: managedByHelm, render.SetHashLabel: render.SetHash(render.SetID(owner.Name, marksOf(revision).setScope))}
	outcome.IgnoredConditions, outcome.Drift = watch.IgnoredConditions, outcome.driftedFields
	objects, err := manifest.Parse(strings.NewReader(revision.Manifest))
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		info, err := a.locate(object, watch.Namespace)
		if meta.IsNoMatchError(err) {
			return nil, unknownKind(object.GroupVersionKind(), object.GetName())
		}
		if err != nil {
			return nil, fmt.Errorf("find %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		ref := refOf(info)
		outcome.Objects = append(outcome.Objects, readiness.Object{
			Ref: ref, Written: written[idOf(info)], Expires: expires(object), Optional: watch.ComparePatches.MayBeMissing(ref.APIRef()),
		})
		markAsOwned(object, outcome.Key)
		if outcome.wanted[ref], err = asStored(object).MarshalJSON(); err != nil {
			return nil, err
		}
	}
	return outcome, nil
}
