package bundle_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
)

var shortHash = regexp.MustCompile(`[0-9a-f]{8,}`)

func chartFiles(t *testing.T, b *bundle.Bundle, customizations ...string) bundle.Files {
	t.Helper()
	chart, err := b.Chart(resolve(t, b, customizations...), bundle.Limits{})
	must.OK(t, err)
	if chart == nil {
		return nil
	}
	return chart.Files
}

// throughInline returns what a bundle becomes as a Bundle object that is packed with no network.
func throughInline(t *testing.T, b *bundle.Bundle) *bundle.Bundle {
	t.Helper()
	spec, err := b.InlineSpec()
	must.OK(t, err)
	again, _, err := bundle.FromSpec(t.Context(), &spec, bundle.ReadOptions{})
	must.OK(t, err)
	return again
}

func TestChartsOfEveryForm(t *testing.T) {
	fetcher := &shelf{charts: map[string]bundle.FetchedChart{
		"https://me:hunter2@charts.example web ^1": published(t, "web", tree{"one": "", "templates/._x.yaml": ""}),
		"https://me:hunter2@charts.example web 2":  published(t, "web", tree{"two": ""}),
		"git@git.example:r?sshkey=hunter2 ^1":      {Files: tree{"c/Chart.yaml": chartYAML("c"), "c/git": "", "README": ""}.files(), Pin: bundle.Pin{Commit: "abc"}},
	}}
	files := tree{"app/c.tgz": string(published(t, "c", tree{"archive": ""}).Archive), "charts/c/Chart.yaml": chartYAML("c"), "charts/c/local": "", "app/fleet.yaml": `
helm: {repo: "https://me:hunter2@charts.example", chart: web, version: ^1}
targetCustomizations:
- {name: same, clusterName: a, helm: {values: {a: 1}}}
- {name: two, clusterName: b, helm: {version: "2"}}
- {name: git, clusterName: c, helm: {repo: "", chart: "git@git.example:r?sshkey=hunter2"}}
- {name: archive, clusterName: d, helm: {repo: "", chart: c.tgz}}
- {name: local, clusterName: e, helm: {repo: "", chart: ../charts/c}}
- {name: never, clusterName: f, doNotDeploy: true, helm: {version: "3"}}
`}
	b, findings := read(t, files, fetcher)
	expectFindings(t, findings)
	for _, form := range []*bundle.Bundle{b, throughInline(t, b)} {
		for customization, marker := range map[string]string{"same": "one", "two": "two", "git": "git", "archive": "archive", "local": "local"} {
			equal(t, customization, paths(chartFiles(t, form, customization)), "Chart.yaml "+marker)
		}
	}
	equal(t, "fetches", len(fetcher.requests), 3)
	equal(t, "archives", len(b.Charts), 2)
	if config := asJSON(t, b.Config); strings.Contains(config, "hunter2") {
		t.Errorf("the config holds a credential: %s", config)
	}

	fetcher.requests = nil
	_, _, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "app"}, bundle.ReadOptions{Fetcher: fetcher, Lock: b.Config.Lock})
	must.OK(t, err)
	const first = "https://me:hunter2@charts.example web ^1"
	equal(t, "request with a lock", fetcher.requests[0], first+" "+fetcher.charts[first].Pin.Digest)
}

func TestAFailedFetchNamesItsLine(t *testing.T) {
	files := tree{"fleet.yaml": "helm:\n  repo: oci://registry.example/c"}
	_, _, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "."}, bundle.ReadOptions{Fetcher: &shelf{}})
	expectFindings(t, bundle.AsFindings(err, ""), "error fleet.yaml:2: fetch the chart oci://registry.example/c: not found")
	if !errors.Is(err, errNotOnShelf) || bundle.AsFinding(err, "").Reason != bundle.ReasonRemoteInput {
		t.Errorf("got %#v, want the fetcher's error", err)
	}
}

func TestChartDependencies(t *testing.T) {
	const repo = "https://charts.example"
	needsDB := "dependencies: [{name: db, version: ^1, repository: '" + repo + "'}]"
	fetcher := &shelf{charts: map[string]bundle.FetchedChart{
		repo + " db 1.2.0": published(t, "db", nil), repo + " db ^1": published(t, "db", tree{"newest": ""}),
		"oci://registry.example/cache 2": published(t, "cache", nil),
		repo + "/web.tgz":                published(t, "web", tree{"Chart.yaml": chartYAML("web") + needsDB}),
	}}
	for _, test := range []struct {
		name           string
		files          tree
		want, requests string
		findings       []string
	}{
		{
			name:  "another version in charts/",
			files: tree{"app/Chart.yaml": chartYAML("c") + "dependencies: [{name: db, alias: two, version: ^9}]", "app/charts/db/Chart.yaml": chartYAML("db")},
			want:  "Chart.yaml charts/db/Chart.yaml", findings: []string{`note app/Chart.yaml:...charts/ has "db" at ... and not at "^9"`},
		},
		{
			name: "every kind",
			files: tree{
				"app/Chart.yaml": chartYAML("c") + "dependencies:\n- {name: db, version: ^1, repository: '" + repo + "'}\n- {name: db, alias: two, version: ^1, repository: '" + repo + "'}\n" +
					"- {name: cache, version: '2', repository: 'oci://registry.example/'}\n- {name: lib, repository: 'file://../lib'}\n- {name: packed}\n- {name: plain}",
				"app/Chart.lock":   "dependencies: [{name: db, version: 1.2.0, repository: '" + repo + "'}, {name: cache, version: '2', repository: 'oci://registry.example'}]",
				"app/charts/p.tgz": string(published(t, "packed", nil).Archive), "app/charts/d/Chart.yaml": chartYAML("plain"),
				"lib/Chart.yaml": chartYAML("lib") + needsDB,
			},
			want:     "Chart.lock Chart.yaml charts/cache-HASH.tgz charts/d/Chart.yaml charts/db-HASH.tgz charts/lib-HASH/Chart.yaml charts/lib-HASH/charts/db-HASH.tgz charts/p.tgz",
			requests: repo + " db 1.2.0, oci://registry.example/cache 2, " + repo + " db ^1",
		},
		{
			name:  "a stale lock",
			files: tree{"app/Chart.yaml": chartYAML("c"), "app/requirements.yaml": needsDB, "app/requirements.lock": "dependencies: [{name: db, version: 0.9.0, repository: '" + repo + "'}]"},
			want:  "Chart.yaml charts/db-HASH.tgz requirements.lock requirements.yaml", requests: repo + " db ^1",
			findings: []string{"warning app/requirements.yaml:1: the lock file has no version"},
		},
		{name: "of an archive", files: tree{"app/fleet.yaml": "helm: {chart: '" + repo + "/web.tgz'}"}, want: "Chart.yaml charts/db-HASH.tgz", requests: repo + "/web.tgz, " + repo + " db ^1"},
		{name: "turned off", files: tree{"app/fleet.yaml": "helm: {disableDependencyUpdate: true}", "app/Chart.yaml": chartYAML("c") + needsDB}, want: "Chart.yaml"},
	} {
		t.Run(test.name, func(t *testing.T) {
			fetcher.requests = nil
			b, findings := read(t, test.files, fetcher)
			expectFindings(t, findings, test.findings...)
			equal(t, "chart", shortHash.ReplaceAllString(paths(chartFiles(t, b)), "HASH"), test.want)
			equal(t, "requests", strings.Join(fetcher.requests, ", "), test.requests)
			equal(t, "root", b.Config.Root, "")
			equal(t, "chart after inlining", chartFiles(t, throughInline(t, b)), chartFiles(t, b))
		})
	}
}

// everyPathField returns kustomizations that each name a file in another field, or in another way.
func everyPathField(file string) []string {
	forms := []string{
		"resources: [F]", "Resources: [F]", "bases: [F]", "components: [F]", "crds: [F]", "configurations: [F]", "openapi: {path: F}",
		"generators: [F]", "transformers: [F]", "validators: [F]", "patches: [{path: F}]", "patchesJson6902: [{PATH: F}]",
		"patchesStrategicMerge: [F]", "replacements: [{path: F}]", "<<: {resources: [F]}",
		"configMapGenerator: [{files: [F]}]", "configMapGenerator: [{files: [key=F]}]", "configMapGenerator: [{envs: [F]}]", "configMapGenerator: [{env: F}]",
		"secretGenerator: [{files: [F]}]", "secretGenerator: [{envs: [F]}]", "secretGenerator: [{env: F}]",
	}
	for _, plugin := range []string{"path: F", "paths: [F]", "replacements: [{path: F}]", "targetFilePath: F", "files: [F]", "envs: [F]", "env: F", "items: [{path: F}]"} {
		forms = append(forms, "transformers:\n- |\n  kind: Plugin\n  "+plugin)
	}
	for i := range forms {
		forms[i] = regexp.MustCompile(`\bF\b`).ReplaceAllString(forms[i], file)
	}
	return forms
}

func TestEveryRemoteReferenceIsPackedOrRefused(t *testing.T) {
	const url = "https://files.example/a.yaml"
	fetcher := &shelf{remotes: map[string]bundle.FetchedRemote{url: {Data: []byte(manifest)}}}
	for _, kustomization := range everyPathField(url) {
		t.Run(kustomization, func(t *testing.T) {
			b, _ := read(t, tree{"app/kustomization.yaml": kustomization}, fetcher)
			packed, err := b.Kustomization(resolve(t, b), bundle.Limits{})
			must.OK(t, err)
			equal(t, "files", shortHash.ReplaceAllString(paths(packed.Files), "HASH"), ".remote/HASH/a.yaml kustomization.yaml")
			if text, _ := packed.Files.Get(packed.File); strings.Contains(string(text), "https:") {
				t.Errorf("the kustomization is still remote:\n%s", text)
			}

			forged := &bundle.Bundle{Files: tree{"kustomization.yaml": kustomization}.files()}
			if _, err := forged.Kustomization(resolve(t, forged), bundle.Limits{}); err == nil || !strings.Contains(err.Error(), "is not packed") {
				t.Errorf("got %v, want the reference refused", err)
			}
		})
	}
}

func TestRemoteBases(t *testing.T) {
	const url = "github.com/o/r//overlay?ref=v1"
	remote := tree{"overlay/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": manifest, "README": ""}
	fetcher := &shelf{remotes: map[string]bundle.FetchedRemote{url: {Files: remote.files(), Dir: "overlay", Pin: bundle.Pin{Commit: "abc"}}}}
	files := tree{"app/kustomization.yaml": "resources: [../shared]", "shared/kustomization.yaml": "resources: ['" + url + "']"}
	b, _ := read(t, files, fetcher)
	equal(t, "lock", b.Config.Lock, bundle.Lock{{Source: url, Pin: bundle.Pin{Commit: "abc"}}})
	for _, form := range []*bundle.Bundle{b, throughInline(t, b)} {
		packed, err := form.Kustomization(resolve(t, form), bundle.Limits{})
		must.OK(t, err)
		equal(t, "files", shortHash.ReplaceAllString(paths(packed.Files), "HASH"),
			"app/.remote/HASH/base/a.yaml app/.remote/HASH/base/kustomization.yaml app/.remote/HASH/overlay/kustomization.yaml app/kustomization.yaml shared/kustomization.yaml")
		equal(t, "own files", paths(form.Own()), "kustomization.yaml")
	}
	equal(t, "path in the repository", b.RepoPath("apps/app", "shared/kustomization.yaml"), "apps/shared/kustomization.yaml")

	remote["overlay/kustomization.yaml"] = "resources: [../../../kustomization.yaml]"
	fetcher.remotes[url] = bundle.FetchedRemote{Files: remote.files(), Dir: "overlay"}
	_, _, err := bundle.Read(t.Context(), files.fs(), bundle.Location{Dir: "app"}, bundle.ReadOptions{Fetcher: fetcher})
	expectFindings(t, bundle.AsFindings(err, ""), "error "+url+" (overlay/kustomization.yaml):1: ...leaves the repository")
}

func TestAKustomizationGetsOnlyWhatItReads(t *testing.T) {
	b, _ := read(t, tree{
		"app/fleet.yaml":               "kustomize: {dir: dev}",
		"app/dev/kustomization.yaml":   "\ufeffresources: [fleet-manifests.yaml, me@a.yaml]\r\ntransformers: [t]\r\nconfigMapGenerator: [{files: [icon@2x.txt]}]",
		"app/dev/me@a.yaml":            "\ufeffa: 1\r\n",
		"app/dev/icon@2x.txt":          "\ufeffa\r\n",
		"app/dev/t/kustomization.yaml": "resources: [patcher.yaml]", "app/dev/t/patcher.yaml": "path: p.yaml", "app/dev/p.yaml": manifest,
		"app/prod/kustomization.yaml": "",
	}, nil)
	packed, err := b.Kustomization(resolve(t, b), bundle.Limits{})
	must.OK(t, err)
	equal(t, "files", packed.Files, tree{
		"dev/kustomization.yaml": "configMapGenerator:\n- files:\n  - icon@2x.txt\nresources:\n- fleet-manifests.yaml\n- ./me@a.yaml\ntransformers:\n- t\n",
		"dev/me@a.yaml":          "a: 1\n", "dev/icon@2x.txt": "\ufeffa\r\n",
		"dev/t/kustomization.yaml": "resources: [patcher.yaml]", "dev/t/patcher.yaml": "path: p.yaml", "dev/p.yaml": manifest,
	}.files())
	equal(t, "parsed files", len(packed.Parsed), len(packed.Files)-1)
}

func TestFromSpec(t *testing.T) {
	fleetDir := fmt.Sprintf(".chart/%x/web/", sha256.Sum256([]byte("web:https://charts.example:1")))
	zipped, err := bundle.EncodeResource(bundle.File{Path: "binary", Data: []byte{0xff, 0}}, false)
	must.OK(t, err)
	spec := &v1alpha1.BundleSpec{
		Options:   configured(t, "helm: {repo: 'https://charts.example', chart: web, version: '1', valuesFiles: [v.yaml]}").Config.Options,
		Resources: []v1alpha1.Resource{{Content: "# none"}, {Name: "./v.yaml", Content: "YTogMQ==", Encoding: "base64"}, zipped, {Name: fleetDir + "Chart.yaml", Content: chartYAML("web")}},
		Targets:   []v1alpha1.Customization{{Criteria: v1alpha1.Criteria{ClusterName: "a"}}},
	}
	before := protocol.SpecHash(spec)
	b, _, err := bundle.FromSpec(t.Context(), spec, bundle.ReadOptions{})
	must.OK(t, err)
	equal(t, "own files", b.Own(), tree{"binary": "\xff\x00", "manifests/file000.yaml": "# none"}.files())
	equal(t, "the chart that Rancher Fleet packed", paths(chartFiles(t, b)), "Chart.yaml")
	equal(t, "values", resolve(t, b, "target000").Values, map[string]any{"a": 1.0})
	equal(t, "the spec afterwards", protocol.SpecHash(spec), before)

	bomb, err := bundle.EncodeResource(bundle.File{Path: "b", Data: make([]byte, 1<<20)}, true)
	must.OK(t, err)
	for want, resource := range map[string]v1alpha1.Resource{
		"is not a path inside": {Name: "../x"}, "has the same name": {Name: "a"}, "both a file and a directory": {Name: "a/b"}, "--max-bundle-bytes": bomb,
		`encoding "hex" is not known`: {Encoding: "hex"}, "illegal base64": {Encoding: "base64", Content: "!!!!"}, "not a directory inside": {Name: ".fleet-root", Content: ".."},
	} {
		spec := &v1alpha1.BundleSpec{Resources: []v1alpha1.Resource{{Name: "a"}, resource}}
		if _, _, err := bundle.FromSpec(t.Context(), spec, bundle.ReadOptions{Limits: bundle.Limits{MaxBytes: 1000}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
