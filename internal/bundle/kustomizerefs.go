package bundle

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

// refKind says what Kustomize does with a path.
type refKind int

const (
	// refData is a file that is taken byte for byte. It may be written KEY=PATH.
	refData refKind = iota
	// refText is a file of text, and refYAML one of YAML or JSON.
	refText
	refYAML
	// refPatch is a refYAML, or the patch itself.
	refPatch
	// refResource is a refYAML, or a directory with a kustomization.
	refResource
	// refPlugin is a refResource, or the YAML itself, that configures generators or transformers.
	refPlugin
)

// pathField is a field that holds paths. A list on the way to it stands for each of its items.
type pathField struct {
	keys string
	kind refKind
}

// kustomizationPaths are all the fields of a kustomization from which Kustomize loads something.
func kustomizationPaths() []pathField {
	return []pathField{
		{"resources", refResource}, {"bases", refResource}, {"components", refResource},
		{"generators", refPlugin}, {"transformers", refPlugin}, {"validators", refPlugin},
		{"crds", refYAML}, {"configurations", refYAML}, {"openapi.path", refYAML},
		{"patches.path", refYAML}, {"patchesJson6902.path", refYAML}, {"patchesStrategicMerge", refPatch},
		{"replacements.path", refYAML},
		{"configMapGenerator.files", refData}, {"configMapGenerator.envs", refText}, {"configMapGenerator.env", refText},
		{"secretGenerator.files", refData}, {"secretGenerator.envs", refText}, {"secretGenerator.env", refText},
	}
}

// pluginPaths are the same for the configuration of any built-in generator or transformer.
func pluginPaths() []pathField {
	return []pathField{
		{"path", refYAML}, {"paths", refPatch}, {"replacements.path", refYAML}, {"targetFilePath", refYAML},
		{"files", refData}, {"envs", refText}, {"env", refText},
	}
}

// reference is one path in a kustomization or in a plugin's configuration.
type reference struct {
	text    string
	kind    refKind
	field   string
	written place
}

// rewritePaths replaces each path in a document by what follow returns for it.
func rewritePaths(value any, position *yamldoc.Position, fields []pathField, follow func(reference) string) {
	for _, field := range fields {
		rewriteField(value, position, strings.Split(field.keys, "."), func(text string, line int) string {
			return follow(reference{text: text, kind: field.kind, field: field.keys, written: place{line: line}})
		})
	}
}

func rewriteField(value any, position *yamldoc.Position, keys []string, follow func(text string, line int) string) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = rewriteField(item, position.Item(i), keys, follow)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			// Kustomize accepts keys in any case.
			if len(keys) > 0 && strings.EqualFold(key, keys[0]) {
				value[key] = rewriteField(value[key], position.Key(key), keys[1:], follow)
			}
		}
	case string:
		if len(keys) == 0 && value != "" {
			return follow(value, position.Line())
		}
	}
	return value
}

var (
	remoteFile = regexp.MustCompile(`(?i)^https?:`)
	remoteBase = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)
)

func (r reference) mayBeDir() bool { return r.kind == refResource || r.kind == refPlugin }

// looksRemote reports whether Kustomize may go to the network for the reference.
func (r reference) looksRemote() bool {
	return remoteFile.MatchString(r.text) || r.mayBeDir() && remoteBase.MatchString(r.text)
}

// isInline reports whether the reference is YAML in place of a path.
func (r reference) isInline(maxDepth int) bool {
	if r.kind != refPatch && r.kind != refPlugin || r.looksRemote() {
		return false
	}
	documents, err := yamldoc.Parse([]byte(r.text), maxDepth)
	if err != nil || len(documents) == 0 {
		return false
	}
	_, isMap := documents[0].Value.(map[string]any)
	return isMap
}
