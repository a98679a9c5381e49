package drift

import (
	"reflect"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// claim is what an object's managedFields say of one manager and one field.
type claim int

const (
	claimsNothing claim = iota
	// claimsPart is for a manager that wrote something within the field.
	claimsPart
	// claimsWhole is for one that wrote the field as a whole.
	claimsWhole
	// claimsAround is for one that wrote, as a whole, something that holds the field.
	claimsAround
)

// fieldSet is a tree in the format FieldsV1.
type fieldSet = map[string]any

// managers holds the fields that one manager wrote last, and those that each of the others did.
type managers struct{ ours, theirs []fieldSet }

func readManagers(live *unstructured.Unstructured, manager string) (m managers) {
	for _, entry := range live.GetManagedFields() {
		var fields fieldSet
		switch {
		case entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil || len(fields) == 0:
		case entry.Manager == manager:
			m.ours = append(m.ours, fields)
		default:
			m.theirs = append(m.theirs, fields)
		}
	}
	return m
}

func (m managers) claims(object map[string]any, path []string) (ours, theirs claim) {
	for _, fields := range m.ours {
		ours = max(ours, claimOn(fields, object, path))
	}
	for _, fields := range m.theirs {
		theirs = max(theirs, claimOn(fields, object, path))
	}
	return ours, theirs
}

func claimOn(fields fieldSet, value any, path []string) claim {
	for _, step := range path {
		if len(fields) == 0 {
			return claimsAround
		}
		var next any
		switch holder := value.(type) {
		case map[string]any:
			value, next = holder[step], fields["f:"+step]
		case []any:
			index, _ := strconv.Atoi(step)
			value = holder[index]
			next = itemFields(fields, value)
		}
		var found bool
		if fields, found = next.(fieldSet); !found {
			return claimsNothing
		}
	}
	if len(fields) == 0 {
		return claimsWhole
	}
	return claimsPart
}

// itemFields finds a list's item by its key fields, or by its value. It returns nil if the set lacks the item.
func itemFields(fields fieldSet, item any) any {
	itemMap, _ := item.(map[string]any)
	for name, within := range fields {
		form, text, _ := strings.Cut(name, ":")
		var key any
		if json.Unmarshal([]byte(text), &key) != nil {
			continue
		}
		if form == "v" && reflect.DeepEqual(key, item) || form == "k" && reflect.DeepEqual(overlay(itemMap, key), item) {
			return within
		}
	}
	return nil
}
