package snapshot

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/text"
)

// ParseName reads NAME or NAMESPACE/NAME. namespace is for a name that gives none, and may be empty.
func ParseName(name, namespace string) Key {
	if namespace, name, found := strings.Cut(name, "/"); found {
		return Key{Namespace: namespace, Name: name}
	}
	return Key{Namespace: namespace, Name: name}
}

// Find returns the one of keys that has the wanted name, and its namespace if it gives one. kind is for errors.
func Find(kind string, want Key, keys iter.Seq[Key]) (Key, error) {
	var found Key
	var names []string
	for key := range keys {
		if key.Name == want.Name && (want.Namespace == "" || key.Namespace == want.Namespace) {
			found, names = key, append(names, key.String())
		}
	}
	switch slices.Sort(names); {
	case len(names) == 0:
		return Key{}, fmt.Errorf(`the %s %s is not found; "fleet status" lists those that exist`, kind, strings.TrimPrefix(want.String(), "/"))
	case len(slices.Compact(slices.Clone(names))) > 1:
		return Key{}, fmt.Errorf("more than one %s is called %s: %s; write NAMESPACE/NAME", kind, want.Name, text.Some(names))
	}
	return found, nil
}
