package artifact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/bundle"
)

// Change is how a part of a rebuilt bundle differs from the published one.
type Change string

// The changes.
const (
	Differs         Change = "differs"
	OnlyInPublished Change = "only in the artifact"
	OnlyInRebuilt   Change = "only in the checkout"
)

// Difference is a file or a field of the config that two bundles do not share.
type Difference struct {
	File   string `json:"file,omitempty"`
	Field  string `json:"field,omitempty"`
	Change Change `json:"change"`
}

// String returns the difference on one line.
func (d Difference) String() string {
	if d.Field != "" {
		return string(d.Change) + ": " + d.Field + ", from fleet.yaml or a values file"
	}
	return string(d.Change) + ": " + d.File
}

// AllFiles returns a bundle's files with its remote charts in their places.
func AllFiles(b *bundle.Bundle) bundle.Files { return bundle.NewFiles(filesByPath(b)) }

func filesByPath(b *bundle.Bundle) map[string][]byte {
	files, charts := map[string][]byte{}, map[string][]byte{}
	for _, file := range b.Files {
		files[file.Path] = file.Data
	}
	for _, chart := range b.Charts {
		charts[chart.Digest] = chart.Data
	}
	for _, ref := range b.Config.Charts {
		files[ref.Path] = charts[ref.Digest]
	}
	return files
}

// Compare names the files, and then the fields of the config, that keep two bundles from having one content ID.
func Compare(published, rebuilt *bundle.Bundle) ([]Difference, error) {
	differences := []Difference{}
	compare(filesByPath(published), filesByPath(rebuilt), func(name string, change Change) {
		differences = append(differences, Difference{File: name, Change: change})
	})
	fields := [2]map[string][]byte{{}, {}}
	for i, b := range []*bundle.Bundle{published, rebuilt} {
		data, err := json.Marshal(b.Config)
		if err != nil {
			return nil, err
		}
		config, err := decodeExactly(data)
		if err != nil {
			return nil, err
		}
		flatten(fields[i], "", config)
	}
	compare(fields[0], fields[1], func(name string, change Change) {
		differences = append(differences, Difference{Field: strings.TrimPrefix(name, "."), Change: change})
	})
	return differences, nil
}

// flatten enters each innermost value of decoded JSON under its path, such as .helm.values.ports[0].
func flatten(into map[string][]byte, path string, value any) {
	object, _ := value.(map[string]any)
	for key, member := range object {
		flatten(into, path+"."+key, member)
	}
	list, _ := value.([]any)
	for i, item := range list {
		flatten(into, fmt.Sprintf("%s[%d]", path, i), item)
	}
	if len(object)+len(list) == 0 && path != "" {
		into[path], _ = appendCanonical(nil, value) // It fails only for a number that could not have been encoded.
	}
}

func compare(published, rebuilt map[string][]byte, report func(name string, change Change)) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(published)), maps.Keys(rebuilt))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		before, wasThere := published[name]
		after, isThere := rebuilt[name]
		switch {
		case !isThere:
			report(name, OnlyInPublished)
		case !wasThere:
			report(name, OnlyInRebuilt)
		case !bytes.Equal(before, after):
			report(name, Differs)
		}
	}
}
