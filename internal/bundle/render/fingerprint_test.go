package render_test

import (
	"testing"

	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

func fingerprint(t *testing.T, request render.Request) string {
	t.Helper()
	sum, err := renderer.Fingerprint(request)
	must.OK(t, err)
	return sum
}

func TestFingerprintChangesOnlyWithWhatTheClusterReads(t *testing.T) {
	raw := files{"fleet.yaml": "yaml: {overlays: [dev]}", "a.yaml": configMap("a"), "overlays/dev/b.yaml": configMap("b")}
	chart, readsFiles := chartWith(), chartWith(`a: {{ .Files.Get "app.ini" }}`)
	const twoDirs = "kustomize: {dir: dev}\ntargetCustomizations: [{name: prod, clusterName: a, kustomize: {dir: prod}}]"
	kustomized := files{"fleet.yaml": twoDirs, "dev/kustomization.yaml": "resources: [a.yaml]", "dev/a.yaml": configMap("a"), "prod/kustomization.yaml": "namePrefix: a-"}
	for name, test := range map[string]struct {
		before, edit files
		changes      bool
	}{
		"a manifest":             {raw, files{"a.yaml": configMap("other")}, true},
		"its overlay":            {raw, files{"overlays/dev/a_patch.yaml": "data: {a: b}"}, true},
		"another overlay":        {raw, files{"overlays/prod/a.yaml": configMap("other")}, false},
		"a README":               {raw, files{"README.md": "text"}, false},
		"a template":             {chart, files{"templates/_helpers.tpl": ""}, true},
		"a default":              {chart, files{"values.yaml": "a: b"}, true},
		"a subchart":             {chart, files{"charts/sub/Chart.yaml": chartYAML("sub")}, true},
		"a chart's README":       {chart, files{"README.md": "text"}, false},
		"a file that it can get": {readsFiles, files{"app.ini": "text"}, true},
		"a value":                {chart, files{"fleet.yaml": "helm: {values: {a: b}}"}, true},
		"a namespace":            {chart, files{"fleet.yaml": "defaultNamespace: other"}, true},
		"a release option":       {chart, files{"fleet.yaml": "keepResources: true"}, true},
		"a forced sync":          {chart, files{"fleet.yaml": "forceSyncGeneration: 2"}, true},
		"drift options":          {chart, files{"fleet.yaml": "correctDrift: {enabled: true}\ndiff: {comparePatches: [{kind: a, jsonPointers: [/a]}]}"}, false},
		"another's values":       {chart, files{"fleet.yaml": "targetCustomizations: [{name: prod, clusterName: a, helm: {values: {a: b}}}]"}, false},
		"a resource":             {kustomized, files{"dev/a.yaml": configMap("other")}, true},
		"another kustomization":  {kustomized.with(chart), files{"prod/kustomization.yaml": "namePrefix: b-"}, false},
		"another's base above the bundle": {
			kustomized, files{"prod/kustomization.yaml": "resources: [../../base]", "../base/kustomization.yaml": "namePrefix: a-"}, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := fingerprint(t, test.before.request(t)), fingerprint(t, test.before.with(test.edit).request(t))
			equal(t, "changed", before != after, test.changes)
		})
	}
}

// A change to this value upgrades every release of every fleet. It needs a new FingerprintVersion.
func TestFingerprintIsPinned(t *testing.T) {
	request := chartWith().with(files{"fleet.yaml": "helm: {values: {a: 1}}", "kustomization.yaml": "namePrefix: a-"}).request(t)
	const want = "v1-c10f6fc7d8364d1533ebd2f55c1d884106e0c1a5"
	equal(t, "fingerprint", fingerprint(t, request), want)

	request.Path, request.Release = "moved", render.Release{Revision: 7, IsUpgrade: true}
	request.Capabilities, _ = render.OfflineCapabilities("1.30.0")
	equal(t, "fingerprint of an upgrade", fingerprint(t, request), want)

	request.ExtraValues = []map[string]any{{"a": "from the cluster"}}
	equal(t, "valuesFrom changes it", fingerprint(t, request) != want, true)
}
