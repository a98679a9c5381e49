package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// OptionsFile is a fleet.yaml as it was written.
type OptionsFile struct {
	FleetYAML
	// Path is relative to the repository, and empty if the bundle has no options file.
	Path string
	// Position tells the line of each field.
	Position *yamldoc.Position
}

// ReadOptionsFile reads a bundle's fleet.yaml alone, and checks its keys and types. Its results are like those of [Read].
func ReadOptionsFile(repo fs.FS, at Location, limits Limits) (OptionsFile, []Finding, error) {
	return readOptionsAt(topOf(repository{fs: repo}), at, limits.WithDefaults())
}

func readOptionsAt(top node, at Location, limits Limits) (OptionsFile, []Finding, error) {
	dir, err := top.step(at.Dir)
	if err != nil {
		return OptionsFile{}, nil, pathFault(place{file: at.Dir}, "the directory", err)
	}
	name, found, err := chooseOptionsFile(dir, at.OptionsFile)
	if err != nil || name == "" {
		return OptionsFile{}, found, err
	}
	file, data, err := readDocument(dir, name, limits)
	if err != nil {
		return OptionsFile{}, found, err
	}
	options, parsed := parseOptionsFile(file.path, data, limits)
	others, err := append(found, parsed...).split()
	return options, others, err
}

// chooseOptionsFile returns the name of a directory's options file, or "" if it has none.
func chooseOptionsFile(dir node, given string) (string, findings, error) {
	if given != "" {
		return given, nil, nil
	}
	children, err := dir.source.list(dir.path)
	if err != nil {
		return "", nil, pathFault(dir.place(0), "the directory", err)
	}
	chosen := ""
	var found findings
	for _, child := range children {
		switch name := path.Base(child.path); {
		case child.mode.IsDir():
		case IsFleetFile(name) && chosen == "":
			chosen = name
		case IsFleetFile(name):
			found.add(place{file: child.path}.warnf(ReasonIgnoredField, "the file is ignored, since %s is beside it; remove one of them", chosen))
		case slices.ContainsFunc(fleetFiles(), func(want string) bool { return strings.EqualFold(name, want) }):
			found.add(place{file: child.path}.warnf(ReasonIgnoredField, "the file is not read as options; rename it to fleet.yaml, in lower case"))
		}
	}
	return chosen, found, nil
}

func parseOptionsFile(name string, data []byte, limits Limits) (OptionsFile, findings) {
	file := OptionsFile{Path: name}
	documents, err := yamldoc.Parse(data, limits.MaxDepth)
	if err != nil {
		return file, findings{AsFinding(err, name)}
	}
	if len(documents) == 0 {
		return file, nil
	}
	file.Position = documents[0].Position
	var d decoder
	d.findings = duplicateKeys(name, documents[0])
	if len(documents) > 1 {
		d.findings.add(place{name, documents[1].Position.Line()}.warnf(ReasonIgnoredField, "only the first YAML document is read; remove the --- above this line"))
	}
	conformed, _ := d.conform(documents[0].Value, reflect.TypeFor[FleetYAML](), file.root())
	encoded, err := json.Marshal(conformed)
	if err = errors.Join(err, json.Unmarshal(encoded, &file.FleetYAML)); err != nil {
		d.findings.add(place{file: name}.errorf(ReasonInvalidField, "read the options: %w", err))
	}
	return file, d.findings
}

func duplicateKeys(file string, document yamldoc.Document) findings {
	var found findings
	for _, key := range document.Duplicates {
		found.add(place{file, key.Line}.warnf(ReasonIgnoredField, "the key %q replaces the one on line %d; remove one of them", key.Key, key.FirstLine))
	}
	return found
}

func (f *OptionsFile) root() field { return field{file: f.Path, position: f.Position} }

// field is where a value stands in an options file.
type field struct {
	file string
	// name is the path to it, such as helm.valuesFiles[0].
	name     string
	position *yamldoc.Position
}

func (f field) key(keys ...string) field {
	for _, key := range keys {
		f.name, f.position = fieldName(f.name, key), f.position.Key(key)
	}
	return f
}

func (f field) item(index int) field {
	f.name, f.position = fmt.Sprintf("%s[%d]", f.name, index), f.position.Item(index)
	return f
}

func (f field) place() place { return place{file: f.file, line: f.position.Line()} }

// invalid returns an error about the field. The text goes on from its name.
func (f field) invalid(format string, args ...any) Finding {
	return f.finding(SeverityError, ReasonInvalidField, format, args...)
}

func (f field) warn(reason v1alpha1.Reason, format string, args ...any) Finding {
	return f.finding(SeverityWarning, reason, format, args...)
}

func (f field) note(reason v1alpha1.Reason, format string, args ...any) Finding {
	return f.finding(SeverityNote, reason, format, args...)
}

func (f field) finding(severity Severity, reason v1alpha1.Reason, format string, args ...any) Finding {
	finding := f.place().finding(severity, reason, format, args...)
	if f.name == "" {
		f.name = "the file"
	}
	finding.Message = f.name + " " + finding.Message
	return finding
}

func fieldName(parent, key string) string {
	if parent == "" {
		return key
	}
	return parent + "." + key
}
