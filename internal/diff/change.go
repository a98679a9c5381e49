package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

// change returns nil if the step changes nothing. The cluster's other steps may take over what a removal leaves.
func (s step) change(others []step) (*Change, error) {
	before, after := cmp.Or(s.before, &variant{}), cmp.Or(s.after, &variant{})
	change := &Change{Action: Changed, Release: cmp.Or(after.release(), before.release(), s.name), incomplete: before.err != nil}
	switch {
	case s.before == nil:
		change.Action = Added
	case s.after == nil:
		change.Action = Removed
	case before.options != "":
		change.Options, _ = diffLines(before.options, after.options)
		if was := before.release(); was != change.Release {
			change.Replaces = was
		}
	}
	var err error
	if change.Objects, err = s.objects(before, after, others); err != nil {
		return nil, err
	}
	change.Notes = s.notes()
	if change.Action == Changed && change.Options == "" && len(change.Objects)+len(change.Notes) == 0 {
		return nil, nil // No change is no error.
	}
	if s.after != nil && after.lacksValues() {
		change.Notes = append(change.Notes, "helm.valuesFrom is read on the cluster, and is left out here; --values-from FILE stands in for it")
	}
	return change, nil
}

// objects returns the changes from one variant to the other, neither of which is nil.
func (s step) objects(before, after *variant, others []step) ([]Object, error) {
	hide := cmp.Or(after.hide, before.hide)
	var objects []Object
	var failure error
	note := func(action Action, id Identity, old, next rendered) {
		id.Namespace, id.Name = hide.text(id.Namespace), hide.text(id.Name)
		object := Object{Action: action, Identity: id, Role: next.role}
		if next.Object.Object == nil {
			object.Role = old.role
		}
		if action != Kept && action != Moved {
			var err error
			if object.Diff, object.bareDiff, err = diffObjects(old.Object.Object, next.Object.Object, hide); err != nil {
				failure = fmt.Errorf("bundle %s: %s: %w", s.name, id, err)
			}
		}
		if action != Changed || object.Diff != "" {
			objects = append(objects, object)
		}
	}
	all := map[Identity]rendered{}
	maps.Copy(all, before.objects)
	maps.Copy(all, after.objects)
	for _, id := range slices.SortedFunc(maps.Keys(all), compareIdentities) {
		old, had := before.objects[id]
		next, has := after.objects[id]
		// What becomes a hook, or moves to crds/, leaves the release's manifest, and Helm deletes it like any other.
		if had && has && (old.role != "" || next.role == "") {
			note(Changed, id, old, next)
			continue
		}
		if had {
			note(s.fate(id, others), id, old, rendered{})
		}
		if has {
			note(Added, id, rendered{}, next)
		}
	}
	return objects, failure
}

// fate says what becomes of an object that leaves the bundle.
func (s step) fate(id Identity, others []step) Action {
	object := s.before.objects[id]
	takesOver := func(other step) bool { return other.after != nil && other.after.objects[id].Object.Object != nil }
	switch {
	case s.after == nil && slices.ContainsFunc(others, takesOver):
		return Moved
	case object.role != "", object.GetAnnotations()["helm.sh/resource-policy"] == "keep",
		(s.after == nil || s.after.release() != s.before.release()) && ptr.Deref(s.before.request.Resolved.KeepResources, false):
		return Kept
	}
	return Deleted
}

// notes are the changes that no object shows.
func (s step) notes() []string {
	switch {
	case s.before == nil:
		return nil
	case s.before.err != nil:
		return []string{"the earlier version does not build or render, so its objects are unknown: " + s.before.err.Error()}
	case s.after == nil:
		if resolved := s.before.request.Resolved; ptr.Deref(resolved.DeleteNamespace, false) && !ptr.Deref(resolved.KeepResources, false) {
			return []string{"deleteNamespace is set, so the namespace " + resolved.ReleaseNamespace() + " may be deleted with all that is in it"}
		}
	case !maps.Equal(s.before.ciphertexts, s.after.ciphertexts):
		return []string{"values that SOPS encrypted change"}
	}
	return nil
}

func compareIdentities(a, b Identity) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Group, b.Group), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// String returns KIND NAMESPACE/NAME.
func (id Identity) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}
