package release

import (
	"context"
	"fmt"
	"strings"

	helmrelease "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/manifest"
	"github.com/fleet/fleet/internal/text"
)

// rancherCopyLabel on one of Rancher Fleet's downstreamResources names its bundle.
const rancherCopyLabel = "fleet.cattle.io/bundledeployment"

// Adoption says what may be done with a release that Rancher Fleet made for a bundle of the same name.
type Adoption int

// The adoptions.
const (
	// NoAdoption treats it as someone else's.
	NoAdoption Adoption = iota
	// AdoptIfEqual takes it if the bundle renders to its manifest, and otherwise fails with AdoptionDiffers.
	AdoptIfEqual
	// AdoptOrUpgrade upgrades it if it differs.
	AdoptOrUpgrade
)

// inherits tells whether the last revision is Rancher Fleet's, which records no Bundle namespace, and may be adopted.
func (d *deployment) inherits(revisions history) bool {
	if d.Adoption == NoAdoption || len(revisions) == 0 {
		return false
	}
	stored := marksOf(revisions.last())
	return stored.owner == Owner{Name: d.Owner.Name} && stored.agentNamespace == d.marks.agentNamespace
}

// inheritsCopy tells whether Rancher Fleet copied an object from the hub for this bundle.
func (d *deployment) inheritsCopy(live metav1.Object) bool {
	labels := live.GetLabels()
	return d.Adoption != NoAdoption && labels[copiedFromLabel] == "" && labels[rancherCopyLabel] == d.Owner.Name
}

// setScope returns the scope in the release's set ID. Rancher Fleet adds the agent's namespace if its Cluster names one.
func (d *deployment) setScope(revisions history) string {
	if len(revisions) == 0 {
		return ""
	}
	last, scope := revisions.last(), d.marks.agentNamespace
	if d.inherits(revisions) && strings.Contains(last.Manifest, render.SetHash(render.SetID(d.Owner.Name, scope))) {
		return scope
	}
	if stored := marksOf(last); stored.owner == d.Owner {
		return stored.setScope
	}
	return ""
}

// adopt makes Rancher Fleet's last revision ours, if it is what the bundle renders to. That one write touches no object.
func (d *deployment) adopt(ctx context.Context, revisions history, request render.Request) error {
	if !d.inherits(revisions) {
		return nil
	}
	last := revisions.last()
	difference, err := d.difference(ctx, last, request)
	switch {
	case err != nil:
		return err
	case difference != "" && d.Adoption == AdoptOrUpgrade:
		return nil
	case difference != "":
		return failf(v1alpha1.ReasonAdoptionDiffers,
			"the Helm release %s is Rancher Fleet's, and %s; it is upgraded when the rollout reaches this cluster, unless that is paused", d.key, difference)
	}
	last.Chart.Metadata.Annotations = with(last.Chart.Metadata.Annotations, d.marks.annotations())
	last.Labels = with(last.Labels, ownerLabels(d.Owner, d.marks.agentNamespace))
	if err := d.deployer.storage(d.key.Namespace).Update(last); err != nil {
		return fmt.Errorf("adopt it: %w", err)
	}
	d.cluster.options.Log.Info("adopted", "bundle", d.Owner.String(), "release", d.key.String(), "revision", last.Version)
	return nil
}

// difference renders the bundle as the stored revision was rendered, and says how the two differ. It names no value.
func (d *deployment) difference(ctx context.Context, stored *helmrelease.Release, request render.Request) (string, error) {
	if stored.Info.Status != helmrelease.StatusDeployed {
		return "its last revision is " + stored.Info.Status.String(), nil
	}
	request.Release.Revision, request.Release.IsUpgrade = stored.Version, stored.Version > 1
	request.ChartVersion = stored.Chart.Metadata.Version
	result, err := d.render(ctx, request)
	if err != nil {
		return "", err
	}
	rendered, err := render.Manifest(result.Objects)
	if err != nil {
		return "", err
	}
	changes, err := manifest.Changes(stored.Manifest, string(rendered), d.key.Namespace)
	if err != nil || len(changes) == 0 {
		return "", err
	}
	return "the bundle would " + text.Some(changes), nil
}
