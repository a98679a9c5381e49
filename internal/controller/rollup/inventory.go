package rollup

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/text"
)

const maxResources = 200

// few holds the first three of any number of names, in order, followed by empty strings.
type few [3]string

func (f few) with(names ...string) few {
	for _, name := range names {
		for i := 0; i < len(f) && name != "" && name != f[i]; i++ {
			if f[i] == "" || name < f[i] {
				f[i], name = name, f[i]
			}
		}
	}
	return f
}

func (f few) names() []string {
	if f[0] == "" {
		return nil
	}
	return slices.DeleteFunc(f[:], func(name string) bool { return name == "" })
}

// inventory says where a bundle's objects are not Ready. The zero value is empty.
type inventory struct {
	// waiting and unknown name clusters on which that holds for all of them.
	waiting, unknown few
	troubled         map[v1alpha1.ObjectRef]*trouble
}

type trouble struct {
	clusters map[v1alpha1.ObjectState]few
	// message is that of the first cluster, which first names.
	message, first string
}

func (inv *inventory) add(d Deployment) {
	switch {
	case d.State == v1alpha1.StateOffline:
		inv.unknown = inv.unknown.with(d.Cluster)
	case d.observed() == nil:
		inv.waiting = inv.waiting.with(d.Cluster)
	default:
		for _, object := range d.Line.Troubled {
			if inv.troubled == nil {
				inv.troubled = map[v1alpha1.ObjectRef]*trouble{}
			}
			t := inv.troubled[object.ObjectRef]
			if t == nil {
				t = &trouble{clusters: map[v1alpha1.ObjectState]few{}}
				inv.troubled[object.ObjectRef] = t
			}
			t.clusters[object.State] = t.clusters[object.State].with(d.Cluster)
			if t.first == "" || d.Cluster < t.first {
				t.message, t.first = object.Message, d.Cluster
			}
		}
	}
}

// resourcesOf lays what agents say of troubled objects over the builder's lists of all objects.
func resourcesOf(bundles []Bundle) []v1alpha1.SourceResource {
	var troubled, others []v1alpha1.SourceResource
	for _, b := range bundles {
		refs := slices.SortedFunc(maps.Keys(b.inventory.troubled), compareRefs)
		for _, ref := range refs[:min(len(refs), maxResources-len(troubled))] {
			troubled = append(troubled, b.inventory.resource(cleanRef(ref), b.inventory.troubled[ref]))
		}
		if b.Object.Spec.Artifact == nil || b.Tally.Desired() == 0 {
			continue
		}
		for _, ref := range b.Object.Spec.Artifact.Objects {
			// The builder does not know the namespace of an object that names none.
			same := func(other v1alpha1.ObjectRef) bool {
				return other.Kind == ref.Kind && other.Name == ref.Name && (ref.Namespace == "" || other.Namespace == ref.Namespace)
			}
			if len(others) < maxResources && !slices.ContainsFunc(refs, same) {
				others = append(others, b.inventory.resource(ref, &trouble{}))
			}
		}
	}
	all := slices.Concat(troubled, others)
	return all[:min(len(all), maxResources)]
}

func compareRefs(a, b v1alpha1.ObjectRef) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
}

func (inv *inventory) resource(ref v1alpha1.ObjectRef, t *trouble) v1alpha1.SourceResource {
	resource := v1alpha1.SourceResource{
		ObjectRef: ref, ID: path.Join(ref.Namespace, ref.Name), Type: strings.ToLower(ref.Kind),
		Message: text.Line(t.message, v1alpha1.MaxObjectMessage),
	}
	if group, _, ok := strings.Cut(ref.APIVersion, "/"); ok {
		resource.Type = group + "." + resource.Type
	}
	set := func(field *[]string, state v1alpha1.ObjectState, clusters few) {
		if *field = clusters.names(); *field != nil {
			resource.State = cmp.Or(resource.State, state)
		}
	}
	per := &resource.PerClusterState
	set(&per.Missing, v1alpha1.ObjectMissing, t.clusters[v1alpha1.ObjectMissing])
	set(&per.NotReady, v1alpha1.ObjectNotReady, t.clusters[v1alpha1.ObjectNotReady])
	set(&per.Modified, v1alpha1.ObjectModified, t.clusters[v1alpha1.ObjectModified])
	set(&per.WaitApplied, v1alpha1.ObjectWaitApplied, inv.waiting)
	set(&per.Unknown, v1alpha1.ObjectUnknown, inv.unknown)
	resource.State = cmp.Or(resource.State, v1alpha1.ObjectReady)
	return resource
}
