// Package drift owns the question which fields of a live object someone has changed. It compares the object with
// what an apply would make of it, and makes no request itself.
package drift

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Change is one field that an apply would change.
type Change struct {
	// path holds keys, and the indexes of the live object's lists.
	path []string
	// live and wanted are nil where the field is absent.
	live, wanted any
	reordered    bool
}

// Pointer names the field as a JSON Pointer, which is how diff.comparePatches takes it.
func (c Change) Pointer() string {
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var pointer strings.Builder
	for _, step := range c.path {
		pointer.WriteString("/" + escape.Replace(step))
	}
	return pointer.String()
}

// Patch returns the JSON Patch that undoes the changes.
func Patch(changes ...Change) ([]byte, error) {
	operations := make([]operation, len(changes))
	for i, change := range changes {
		operations[i] = operation{Op: "replace", Path: change.Pointer(), Value: change.wanted}
		if change.wanted == nil {
			operations[i].Op = "remove"
		} else if change.live == nil {
			operations[i].Op = "add"
		}
	}
	return json.Marshal(operations)
}

// Precondition returns a change that has the API server refuse a [Patch] unless the object is still as it was read.
func Precondition(live *unstructured.Unstructured) Change {
	return Change{path: []string{"metadata", "resourceVersion"}, wanted: live.GetResourceVersion()}
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Between returns the drift of live, given what it would be after an apply by manager. It leaves out what others
// only added, and what the API server itself made of that manager's write.
func Between(live, applied *unstructured.Unstructured, manager string) []Change {
	managers := readManagers(live, manager)
	return slices.DeleteFunc(compare(nil, Content(live), Content(applied)), func(change Change) bool {
		ours, theirs := managers.claims(live.Object, change.path)
		switch {
		case change.reordered:
			return theirs != claimsWhole && theirs != claimsAround
		case blank(change.wanted):
			return theirs != claimsAround
		case change.lost():
			return false
		}
		return ours != claimsNothing && theirs == claimsNothing
	})
}

// Matches tells whether live has every field of wanted as it is written, so that no apply could change it.
func Matches(live, wanted *unstructured.Unstructured) bool {
	return len(compare(nil, Content(live), Content(overlaid(live, wanted)))) == 0
}

// lost tells whether the live object lacks the field, or an item of it. Whoever took that out has left no trace.
func (c Change) lost() bool {
	live, _ := c.live.([]any)
	wanted, _ := c.wanted.([]any)
	return c.live == nil || len(live) < len(wanted)
}

// blank is true for a value that only holds a place for someone else to fill.
func blank(value any) bool {
	const newlineInBase64 = "Cg=="
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == newlineInBase64
}

// Content returns the part of an object that can drift. It shares the object's values.
func Content(object *unstructured.Unstructured) map[string]any {
	content := maps.Clone(object.Object)
	metadata, _ := content["metadata"].(map[string]any)
	kept := map[string]any{}
	for _, key := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		if metadata[key] != nil {
			kept[key] = metadata[key]
		}
	}
	content["metadata"] = kept
	delete(content, "status")
	return content
}

func compare(path []string, live, wanted any) (changes []Change) {
	if reflect.DeepEqual(live, wanted) {
		return nil
	}
	switch live := live.(type) {
	case map[string]any:
		if wanted, ok := wanted.(map[string]any); ok {
			keys := slices.Concat(slices.Collect(maps.Keys(live)), slices.Collect(maps.Keys(wanted)))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				changes = append(changes, compare(append(slices.Clip(path), key), live[key], wanted[key])...)
			}
			return changes
		}
	case []any:
		if wanted, ok := wanted.([]any); ok && len(live) == len(wanted) {
			return compareItems(path, live, wanted)
		}
	}
	return []Change{{path: path, live: live, wanted: wanted}}
}

// compareItems compares two lists of one length. Items that both have are set aside, wherever they stand.
func compareItems(path []string, live, wanted []any) (changes []Change) {
	unpaired := map[string][]int{}
	for i, item := range wanted {
		unpaired[identity(item)] = append(unpaired[identity(item)], i)
	}
	partners := make([]int, len(live))
	for i, item := range live {
		candidates := unpaired[identity(item)]
		if len(candidates) == 0 {
			// With an item replaced, positions are all there is to go by.
			for i := range partners {
				partners[i] = i
			}
			break
		}
		partners[i], unpaired[identity(item)] = candidates[0], candidates[1:]
	}
	for i, partner := range partners {
		changes = append(changes, compare(append(slices.Clip(path), strconv.Itoa(i)), live[i], wanted[partner])...)
	}
	if len(changes) == 0 {
		return []Change{{path: path, live: live, wanted: wanted, reordered: true}}
	}
	return changes
}

// identity is an item's name, or else all of it.
func identity(item any) string {
	if fields, ok := item.(map[string]any); ok && fields["name"] != nil {
		item = fields["name"]
	}
	text, _ := json.Marshal(item) // It was read from JSON.
	return string(text)
}

// Guess is [Between] for an apply that the API server refuses, as it does for a field that cannot change. It takes a
// missing field for one that the server dropped, if it was to be zero.
func Guess(live, wanted *unstructured.Unstructured, manager string) []Change {
	return slices.DeleteFunc(Between(live, overlaid(live, wanted), manager), func(change Change) bool {
		return change.live == nil && (change.wanted == false || change.wanted == int64(0))
	})
}

// overlaid returns live with the fields of wanted laid over it.
func overlaid(live, wanted *unstructured.Unstructured) *unstructured.Unstructured {
	merged, _ := overlay(live.Object, wanted.Object).(map[string]any)
	return &unstructured.Unstructured{Object: merged}
}

func overlay(live, wanted any) any {
	switch wanted := wanted.(type) {
	case nil:
		return live
	case map[string]any:
		if live, ok := live.(map[string]any); ok {
			merged := maps.Clone(live)
			for key, value := range wanted {
				merged[key] = overlay(live[key], value)
			}
			return merged
		}
	case []any:
		if live, ok := live.([]any); ok && len(live) == len(wanted) {
			merged := make([]any, len(live))
			for i := range live {
				merged[i] = overlay(live[i], wanted[i])
			}
			return merged
		}
	}
	return wanted
}
