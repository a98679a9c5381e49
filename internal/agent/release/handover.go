package release

import (
	"slices"

	"helm.sh/helm/v3/pkg/kube"
)

// Handover lets objects pass between bundles that both stay, as when a directory in git moves from one to the other.
type Handover interface {
	// Want is told the release's objects, before any is claimed.
	Want(Objects)
	// Wanted returns what the bundles that are about to be deployed want. It is asked before objects are deleted.
	Wanted() ([]Objects, error)
}

// passOn returns those of the dropped objects that another bundle is about to take, and that must not be deleted.
func (d *deployment) passOn(dropped kube.ResourceList) (kube.ResourceList, error) {
	if d.Handover == nil || len(dropped) == 0 {
		return nil, nil
	}
	wanted, err := d.Handover.Wanted()
	var passed kube.ResourceList
	for _, info := range dropped {
		if slices.ContainsFunc(wanted, func(objects Objects) bool { return objects.has(info) }) {
			passed = append(passed, info)
		}
	}
	return passed, err
}
