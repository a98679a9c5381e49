package release

import (
	"slices"
	"strconv"

	helmrelease "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/fleet/fleet/internal/agent/informer"
	"github.com/fleet/fleet/internal/names"
)

// The labels on the Secrets that store our releases. They make releases findable without reading them; the chart's
// annotations decide whose a release is.
const (
	agentNamespaceLabel  = "fleet.cattle.io/agent-namespace"
	bundleNamespaceLabel = "fleet.cattle.io/bundle-namespace"
	bundleNameLabel      = "fleet.cattle.io/bundle-name"
)

const byOwner = "owner"

func ownerLabels(owner Owner, agentNamespace string) map[string]string {
	owner = owner.labelled()
	return map[string]string{agentNamespaceLabel: agentNamespace, bundleNamespaceLabel: owner.Namespace, bundleNameLabel: owner.Name}
}

// ourRevisions is the label selector of the Secrets that store this agent's releases.
func (c *Cluster) ourRevisions() string {
	return "owner=helm," + agentNamespaceLabel + "=" + c.options.AgentNamespace
}

// labelled returns the owner as labels can hold it: short enough, and never "null", which has Helm drop a label.
func (o Owner) labelled() Owner {
	value := func(name string) string {
		if name == "null" {
			return "NULL"
		}
		return names.Concat(name)
	}
	return Owner{Namespace: value(o.Namespace), Name: value(o.Name)}
}

// Inventory knows our releases from a watch on the metadata of their Secrets. Call Run, and Wait before asking.
type Inventory struct{ *informer.Informer }

// Inventory returns an Inventory that calls vanished with each release that loses its last revision.
func (c *Cluster) Inventory(vanished func(Key), failed func(error)) *Inventory {
	inventory := &Inventory{}
	inventory.Informer = informer.New(c.secrets, informer.Options{
		Example: &metav1.PartialObjectMetadata{},
		Labels:  c.ourRevisions(),
		Indexers: cache.Indexers{byOwner: func(item any) ([]string, error) {
			return []string{revisionOf(item).owner.String()}, nil
		}},
		Failed: failed,
		Changed: func(event informer.Event) {
			if gone := revisionOf(event.Object); event.Deleted && !slices.Contains(inventory.labelledAs(gone.owner), gone.key) {
				vanished(gone.key)
			}
		},
	})
	return inventory
}

// Releases returns the releases of which some revision names the owner.
func (i *Inventory) Releases(owner Owner) []Key { return i.labelledAs(owner.labelled()) }

func (i *Inventory) labelledAs(owner Owner) []Key {
	items, _ := i.ByIndex(byOwner, owner.String()) // It fails only for an unknown index.
	var keys []Key
	for _, item := range items {
		if key := revisionOf(item).key; !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Pending tells whether one of the owner's releases has a revision whose action has not ended.
func (i *Inventory) Pending(owner Owner) bool {
	items, _ := i.ByIndex(byOwner, owner.labelled().String()) // It fails only for an unknown index.
	return slices.ContainsFunc(items, func(item any) bool { return revisionOf(item).status.IsPending() })
}

// Orphans names, in order, the Bundles that have a release and are not among those given as NAMESPACE/NAME.
func (i *Inventory) Orphans(bundles []string) []string {
	latest := map[Key]revision{}
	for _, item := range i.List() {
		if found := revisionOf(item); found.number > latest[found.key].number {
			latest[found.key] = found
		}
	}
	wanted := make(map[Owner]bool, len(bundles))
	for _, bundle := range bundles {
		wanted[ParseOwner(bundle).labelled()] = true
	}
	var orphans []string
	for _, found := range latest {
		if !wanted[found.owner] {
			orphans = append(orphans, found.owner.String())
		}
	}
	slices.Sort(orphans)
	return slices.Compact(orphans)
}

type revision struct {
	key    Key
	number int
	owner  Owner
	status helmrelease.Status
}

// revisionOf reads the labels of one of Helm's Secrets.
func revisionOf(item any) revision {
	secret, ok := item.(metav1.Object)
	if !ok {
		return revision{}
	}
	labels := secret.GetLabels()
	number, _ := strconv.Atoi(labels["version"])
	return revision{
		key:    Key{Namespace: secret.GetNamespace(), Name: labels["name"]},
		number: number,
		status: helmrelease.Status(labels["status"]),
		owner:  Owner{Namespace: labels[bundleNamespaceLabel], Name: labels[bundleNameLabel]},
	}
}
