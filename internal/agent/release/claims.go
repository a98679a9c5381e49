package release

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/kube"
	helmrelease "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/utils/ptr"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
)

// Claim is how a Bundle stands to the releases that name it.
type Claim int

// The claims.
const (
	// Orphaned is a Bundle with no entry.
	Orphaned Claim = iota
	// Held is a Bundle with a live entry.
	Held
	// Changing is a Bundle with a live entry that is being applied for the first time, and may drop objects.
	Changing
	// Yielded is a Bundle whose entry is a removal.
	Yielded
)

// holder is whoever has a release or an object that a deployment wants.
type holder struct {
	// release is zero for an object that no release has.
	release Key
	// owner is zero if the release is not ours.
	owner Owner
	claim Claim
}

// givesWayTo tells whether a Bundle may take over what the holder has.
func (h holder) givesWayTo(taker Owner) bool {
	return h.owner == taker || h.claim == Yielded && h.owner.Namespace == taker.Namespace
}

func (d *deployment) holderOf(key Key, revisions history) holder {
	owner, ours := revisions.owner(d.marks.agentNamespace)
	switch {
	case !ours:
		return holder{release: key}
	case d.ClaimOf == nil:
		return holder{release: key, owner: owner}
	}
	return holder{release: key, owner: owner, claim: d.ClaimOf(owner)}
}

// releaseConflict returns why a Bundle cannot have a release that exists, or nil.
func releaseConflict(h holder, taker Owner) error {
	const rename = "give this bundle another helm.releaseName or namespace"
	switch {
	case h.givesWayTo(taker):
		return nil
	case h.owner == Owner{}:
		return failf(v1alpha1.ReasonReleaseConflict,
			"the Helm release %s exists, and this agent did not make it; uninstall it, or %s", h.release, rename)
	case h.claim == Orphaned:
		return failf(v1alpha1.ReasonReleaseConflict,
			"the Helm release %s was left by the bundle %s, which has no entry here; uninstall it, or %s", h.release, h.owner, rename)
	}
	return failf(v1alpha1.ReasonReleaseConflict, "the Helm release %s belongs to the bundle %s; %s", h.release, h.owner, rename)
}

// objectConflict returns why a Bundle cannot have an object that exists outside its release, or nil.
func objectConflict(object string, h holder, taker Owner, takeOwnership bool) error {
	switch {
	case h.givesWayTo(taker):
		return nil
	case h.claim == Changing && h.owner.Namespace == taker.Namespace:
		return failf(v1alpha1.ReasonWaitReplacement,
			"%s is in %s, which is being upgraded and may give it up; if this lasts, see that bundle's status", object, h.owner)
	case h.claim != Orphaned:
		return failf(v1alpha1.ReasonObjectConflict,
			"%s is in both %s and %s; take it out of one of these bundles", object, h.owner, taker)
	case takeOwnership:
		return nil
	case h.release == Key{}:
		return failf(v1alpha1.ReasonObjectConflict,
			"%s exists and is in no Helm release; set helm.takeOwnership to adopt it, or take it out of the bundle", object)
	}
	return failf(v1alpha1.ReasonObjectConflict,
		"%s belongs to the Helm release %s; set helm.takeOwnership to adopt it, or take it out of the bundle", object, h.release)
}

// claims is what a deployment found of its objects in the cluster.
type claims struct {
	// targets are the objects whose kinds are served.
	targets kube.ResourceList
	// adopts is set if some object exists outside the release, and may be taken.
	adopts bool
	// existing holds the targets that are in the cluster already.
	existing kube.ResourceList
	// former holds the revisions of our releases that give objects up.
	former history
}

// claimObjects checks, before anything is written, that the release may have each of its objects.
func (d *deployment) claimObjects(ctx context.Context, result *render.Result, stored kube.ResourceList) (claims, error) {
	var found claims
	var err error
	if found.targets, err = d.locateAll(result); err != nil {
		return found, err
	}
	if d.Handover != nil {
		d.Handover.Want(objectsIn(found.targets))
	}
	_, fresh := split(found.targets, stored)
	others := map[Key]otherRelease{{}: {}}
	for _, info := range found.targets {
		live, err := readLive(info)
		if err != nil {
			return found, err
		}
		if live == nil {
			continue
		}
		found.existing = append(found.existing, info)
		key := releaseOf(live)
		// An object of the release stays so if someone has wiped its marks.
		if key == d.key || key == (Key{}) && (!slices.Contains(fresh, info) || d.madeNamespace(info, live)) {
			found.adopts = found.adopts || key != d.key || live.GetLabels()[managedByLabel] != managedByHelm
			continue
		}
		other, seen := others[key]
		if !seen {
			if other, err = d.readOther(ctx, key); err != nil {
				return found, err
			}
			others[key] = other
			found.former = append(found.former, other.yields...)
		}
		if err := objectConflict(refOf(info).String(), other.holderOf(info, d.Owner), d.Owner, ptr.Deref(d.Resolved.Helm.TakeOwnership, false)); err != nil {
			return found, err
		}
		found.adopts = true
	}
	return found, nil
}

// otherRelease is a release that some of a deployment's objects name as theirs.
type otherRelease struct {
	holder
	// yields holds the revisions that wrote what it gives up.
	yields history
	// objects holds all that it has, if it does not give way and its last revision is deployed. Otherwise it is nil.
	objects *Objects
}

func (d *deployment) readOther(ctx context.Context, key Key) (otherRelease, error) {
	revisions, err := d.agent.history(key)
	other := otherRelease{holder: d.holderOf(key, revisions)}
	switch {
	case err != nil:
	case other.givesWayTo(d.Owner):
		other.yields = revisions.inEffect()
	case (other.claim == Held || other.claim == Changing) && revisions.last().Info.Status == helmrelease.StatusDeployed:
		lists, err := d.agent.objectsOf(ctx, revisions.inEffect())
		other.objects, other.yields = new(objectsIn(slices.Concat(lists...))), revisions.replaced()
		return other, err
	}
	return other, err
}

// holderOf counts an object that the release has dropped as yielded within its Bundle's namespace, and as an orphan
// outside it. One that was passed on, or asks to be kept, goes on naming that release.
func (o otherRelease) holderOf(info *resource.Info, taker Owner) holder {
	switch {
	case o.objects == nil || o.objects.has(info):
		return o.holder
	case o.owner.Namespace == taker.Namespace:
		return holder{release: o.release, owner: o.owner, claim: Yielded}
	}
	return holder{release: o.release}
}

// locateAll leaves out the objects whose kinds the bundle itself is about to define.
func (d *deployment) locateAll(result *render.Result) (kube.ResourceList, error) {
	defined := definitions(result.Objects)
	var list kube.ResourceList
	for _, object := range result.Objects {
		info, err := d.deployer.locate(object.DeepCopy(), d.key.Namespace)
		switch {
		case err == nil:
			list = append(list, info)
		case !meta.IsNoMatchError(err):
			return nil, err
		case defined[object.GroupVersionKind()] == nil:
			return nil, unknownKind(object.GroupVersionKind(), object.GetName())
		}
	}
	return list, nil
}

func unknownKind(kind schema.GroupVersionKind, name string) error {
	return failf(v1alpha1.ReasonUnknownKind, "%s %s: the cluster has no kind %s in %s; install its CustomResourceDefinition, or correct the apiVersion",
		kind.Kind, name, kind.Kind, kind.GroupVersion())
}
