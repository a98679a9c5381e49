package bundle

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleet/fleet/internal/bundle/valuetemplate"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// foldValues merges a layer's values files into its values, and checks its templates.
func (r *reader) foldValues(v variant) {
	if v.Helm == nil {
		return
	}
	at := v.at.key("helm")
	values, err := decodeValues(v.Helm.Values)
	if err != nil {
		r.findings.add(at.key("values").invalid("must be a map"))
		return
	}
	if v.templated {
		r.checkTemplates(values, at.key("values"))
		for _, key := range slices.Sorted(maps.Keys(v.Helm.TemplateValues)) {
			entry := at.key("templateValues", key)
			r.checkTemplate(entry.place(), entry.name, v.Helm.TemplateValues[key])
		}
	} else if len(v.Helm.TemplateValues) > 0 {
		r.findings.add(at.key("templateValues").warn(ReasonIgnoredField, "is ignored, since helm.disablePreProcess is set; remove one of them"))
	}
	for i, name := range v.Helm.ValuesFiles {
		file, documents := r.readValuesFile(v, at.key("valuesFiles").item(i), name)
		for _, document := range documents {
			over, _ := document.Value.(map[string]any)
			if v.templated {
				r.checkTemplates(over, field{file: file, position: document.Position})
			}
			r.findings = append(r.findings, duplicateKeys(file, document)...)
			MergeValues(values, over)
		}
	}
	v.Helm.Values, v.Helm.ValuesFiles = nil, nil
	if len(values) > 0 {
		v.Helm.Values = &runtime.RawExtension{}
		if v.Helm.Values.Raw, err = json.Marshal(values); err != nil {
			r.findings.add(at.key("values").invalid("cannot be stored: %w", err))
		}
	}
}

// readValuesFile reports its own faults, and takes the file out of the pack.
func (r *reader) readValuesFile(v variant, at field, name string) (string, []yamldoc.Document) {
	// Rancher Fleet reads the base's values files only if it names a chart, so they may never have existed.
	fleetSkips := v.customization == nil && v.chart.chart == "" && v.chart.repo == ""
	var data []byte
	file, err := r.dir.step(path.Join(".", name))
	if err == nil {
		data, err = r.load(file)
	}
	if err != nil {
		fault := pathFault(at.place(), at.name+" "+strconv.Quote(name), err)
		if fleetSkips && errors.Is(err, fs.ErrNotExist) {
			fault.Severity = SeverityWarning
		}
		r.findings.add(fault)
		return "", nil
	}
	if fleetSkips {
		r.findings.add(at.note(ReasonDiffersFromFleet, "is applied, though Rancher Fleet ignores it when helm.chart is not set; set helm.chart to \".\" if it is meant"))
	}
	if _, besideChart := r.pack.files[path.Join(path.Dir(file.at), ChartFile)]; !besideChart || path.Base(file.at) != "values.yaml" {
		delete(r.pack.files, file.at)
	}
	documents, err := valueDocuments(data, r.limits)
	if isLFSPointer(data) {
		r.findings.add(file.place(0).errorf(ReasonLFSPointer, "the file %w", errLFSPointer))
	} else if err != nil {
		r.findings.add(AsFinding(err, file.path))
	}
	r.keepIfEncrypted(file, data, documents)
	return file.path, documents
}

func (r *reader) checkTemplates(values map[string]any, at field) {
	eachText(values, at.name, at.position, func(text valueText) {
		if _, isMacro := text.macro(); !isMacro && valuetemplate.Is(text.text) {
			r.checkTemplate(place{at.file, text.line}, text.name, text.text)
		}
	})
}

func (r *reader) checkTemplate(at place, name, text string) {
	template, err := r.engine.Parse(text)
	// Running one here gives an endless template its line. Any other failure may be meant, for a customization to mend.
	if err == nil && len(template.Facts()) == 0 && !r.engine.Exhausted() {
		if _, failure := template.Run(map[string]any{}); errors.Is(failure, valuetemplate.ErrLimit) {
			err = failure
		}
	}
	if err != nil {
		fault := templateFault(name, err)
		fault.File, fault.Line = at.file, at.line
		r.findings.add(fault)
	} else if function := template.Unstable(); function != "" {
		r.findings.add(at.notef(ReasonInvalidTemplate,
			"%s calls %s, which gives another value at each render and so upgrades the release again; use a fixed value", name, function))
	}
}
