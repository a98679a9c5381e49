package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/valuetemplate"
	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// FactsUsed lists, in order, the facts that the templates and label macros of any customization read.
func (b *Bundle) FactsUsed() []v1alpha1.FactName {
	layers := []*v1alpha1.HelmOptions{b.Config.Helm}
	templates := b.Config.Helm == nil || !isTrue(b.Config.Helm.DisablePreProcess)
	for _, customization := range b.Config.TargetCustomizations {
		helm := customization.Helm
		layers = append(layers, helm)
		templates = templates || helm != nil && helm.DisablePreProcess != nil && !*helm.DisablePreProcess
	}
	used := map[v1alpha1.FactName]bool{}
	var engine valuetemplate.Engine
	collect := func(text valueText) {
		if label, ok := text.macro(); ok {
			used[v1alpha1.FactClusterLabels.Key(label)] = true
		} else if templates && valuetemplate.Is(text.text) {
			// What does not parse reads nothing: Read and Resolve report it.
			if template, err := engine.Parse(text.text); err == nil {
				for _, fact := range template.Facts() {
					used[fact] = true
				}
			}
		}
	}
	for _, helm := range layers {
		if helm != nil {
			values, _ := decodeValues(helm.Values)
			eachText(values, "", nil, collect)
			for _, text := range helm.TemplateValues {
				collect(valueText{text: text})
			}
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(used)), func(name v1alpha1.FactName) bool {
		whole, key := name.Split()
		return whole != name && (key == "" || used[whole])
	})
}

// valueText is a key or a string in Helm values.
type valueText struct {
	text    string
	name    string
	line    int
	isValue bool
}

func (t valueText) macro() (label string, ok bool) {
	label, ok = strings.CutPrefix(t.text, labelMacro)
	return label, ok && t.isValue
}

func eachText(value any, name string, position *yamldoc.Position, visit func(valueText)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entry, at := fieldName(name, key), position.Key(key)
			visit(valueText{text: key, name: entry, line: at.Line()})
			eachText(value[key], entry, at, visit)
		}
	case []any:
		for i, item := range value {
			eachText(item, fmt.Sprintf("%s[%d]", name, i), position.Item(i), visit)
		}
	case string:
		visit(valueText{text: value, name: name, line: position.Line(), isValue: true})
	}
}
