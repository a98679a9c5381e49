package bundle_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

// FuzzFleetYAML checks that any fleet.yaml is refused with a finding, or gives a config that can be stored, read
// again and resolved for each customization.
func FuzzFleetYAML(f *testing.F) {
	for _, seed := range []string{
		"", "name: a\nlabels: {a: b}\nnamespace: c\npaused: yes\noverrideTargets: []\n",
		"helm:\n  chart: ./c\n  valuesFiles: [v.yaml]\n  values: {a: '${ .ClusterName | upper }', b: [global.fleet.clusterLabels.x, 1e3, ~]}\n  templateValues:\n    t: ${ range until 3 }- ${ . }${ end }\n",
		"x-a: &a {clusterSelector: {matchExpressions: [{key: a, operator: In, values: [b]}]}}\ntargetCustomizations:\n- <<: *a\n  kustomize: {dir: k}\n- {name: b, clusterGroup: g, yaml: {overlays: [o]}}\n",
		"\ufeff{\"helm\": {\"repo\": \"https://u:p@h\", \"chart\": \"c\", \"version\": 1.10}}\r\n",
		"rolloutStrategy: {maxUnavailable: 10%, partitions: [{clusterName: a}]}\ndependsOn: [{name: a, acceptedStates: [Ready]}]\nimageScans: [{image: a, tagName: b, interval: 1m}]\n" +
			"diff: {comparePatches: [{kind: A, operations: [{op: remove, path: /a}]}]}\n...\n\t# c\n---\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, options []byte) {
		repo := tree{"app/c/Chart.yaml": chartYAML("c"), "app/v.yaml": "a: {b: 1}", "app/k/kustomization.yaml": "resources: [../../a.yaml]", "app/overlays/o/a.yaml": manifest, "a.yaml": manifest, "app/fleet.yaml": ""}.fs()
		repo["app/fleet.yaml"].Data = options
		b, _, err := bundle.Read(t.Context(), repo, bundle.Location{Dir: "app"}, bundle.ReadOptions{})
		if err != nil {
			if finding, ok := errors.AsType[bundle.Finding](err); !ok || finding.File == "" {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		stored, err := bundle.ParseConfig([]byte(asJSON(t, b.Config)))
		must.OK(t, err)
		equal(t, "stored config", asJSON(t, stored), asJSON(t, b.Config))
		b.FactsUsed()
		resolvesOrExplains(t, b)
		for _, customization := range b.Config.TargetCustomizations {
			if !customization.DoNotDeploy {
				resolvesOrExplains(t, b, customization.Name)
			}
		}
	})
}

func resolvesOrExplains(t *testing.T, b *bundle.Bundle, customizations ...string) {
	t.Helper()
	resolved, err := b.Resolve(bundle.Selection{Customizations: customizations, Trial: true})
	if _, ok := errors.AsType[bundle.Finding](err); ok {
		return
	}
	must.OK(t, err)
	asJSON(t, resolved.Values)
	_, err = b.Chart(resolved, bundle.Limits{})
	must.OK(t, err)
	_, err = b.Kustomization(resolved, bundle.Limits{})
	must.OK(t, err)
}

// FuzzUnpack checks that whatever an archive holds, what comes out is inside it and within the limits.
func FuzzUnpack(f *testing.F) {
	f.Add(tree{"c/Chart.yaml": chartYAML("c"), "c/templates/a.yaml": manifest}.tgz(f))
	f.Add(tarOf(f, tar.Header{Name: "d/", Typeflag: tar.TypeDir}, tar.Header{Name: "d/a", Size: 3}, tar.Header{Name: "é/../b", Format: tar.FormatPAX}))
	f.Add(tarOf(f, tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "../b"}))
	limits := bundle.Limits{MaxBytes: 2000, MaxFiles: 4}
	f.Fuzz(func(t *testing.T, archive []byte) {
		files, err := bundle.UnpackTarGz(bytes.NewReader(archive), limits)
		if err != nil {
			files, _ = bundle.UnpackTar(bytes.NewReader(archive), limits)
		}
		size := 0
		for i, file := range files {
			if !fs.ValidPath(file.Path) || i > 0 && files[i-1].Path >= file.Path {
				t.Errorf("the path %q leaves the archive, or is out of order", file.Path)
			}
			size += len(file.Data)
		}
		if len(files) > limits.MaxFiles || int64(size) > limits.MaxBytes {
			t.Errorf("%d files of %d bytes passed the limits", len(files), size)
		}
	})
}
