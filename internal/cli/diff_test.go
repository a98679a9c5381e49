package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/checkout"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/diff"
	"github.com/fleet/fleet/internal/testbed/must"
)

const offlineDiff = "diff --from HEAD --clusters ../clusters.yaml"

// newDiffJob has a file of clusters: one with env=dev, and the rest with env=prod.
func newDiffJob(t *testing.T, clusters int) *ciJob {
	job := newCIJob(t)
	var file strings.Builder
	for i := range clusters {
		fmt.Fprintf(&file, "---\n{kind: Cluster, metadata: {name: c%04d, labels: {env: %s}}}\n", i, []string{"dev", "prod"}[min(i, 1)])
	}
	job.write("../clusters.yaml", file.String())
	return job
}

func (j *ciJob) exits(code int, line string) ran {
	j.t.Helper()
	got := j.try("", line)
	if exit, _ := errors.AsType[daemon.ExitError](got.err); exit.Code != code || (got.err == nil) != (code == 0) {
		j.t.Fatalf("fleet %s should exit %d, but gave %v\n%s%s", line, code, got.err, got.stdout, got.stderr)
	}
	return got
}

// predicts checks the totals of a diff that has changes.
func (j *ciJob) predicts(line string, want diff.Totals) (report diff.Report) {
	j.t.Helper()
	printed := j.exits(exitChanges, line+" -o json").stdout
	must.OK(j.t, json.Unmarshal([]byte(printed), &report))
	if wrong := cmp.Diff(want, report.Totals); wrong != "" {
		j.t.Errorf("the totals of fleet %s (-want +got):\n%s\n%s", line, wrong, printed)
	}
	return report
}

func webMap(data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\ndata: " + data + "\n"
}

func TestDiffGroupsClustersAndRendersEachVariantOnce(t *testing.T) {
	job := newDiffJob(t, 2000)
	const options = `defaultNamespace: web
helm: {values: {size: %d}}
targetCustomizations:
  - {name: dev, clusterSelector: {matchLabels: {env: dev}}, helm: {values: {who: "${ .ClusterName }"}}}
rolloutStrategy:
  partitions:
    - {name: canary, clusterSelector: {matchLabels: {env: dev}}, soak: 5m}
    - {name: prod, clusterSelector: {matchLabels: {env: prod}}, approval: true}
`
	job.write("apps/chart/Chart.yaml", previewChart)
	job.write("apps/chart/templates/out.yaml", previewTemplate)
	job.write("apps/chart/fleet.yaml", fmt.Sprintf(options, 1))
	job.commit()
	expectOutput(t, job.exits(0, offlineDiff).stdout, "No change on 2000 clusters, compared with HEAD (commit ")

	job.write("apps/chart/fleet.yaml", fmt.Sprintf(options, 2))
	report := job.predicts(offlineDiff, diff.Totals{Clusters: 2000, ClustersTouched: 2000, ObjectsChanged: 2000})
	if report.Renders != 4 {
		t.Errorf("two variants on each side took %d renders", report.Renders)
	}
	printed := job.exits(exitChanges, offlineDiff).stdout
	expectOutput(t, printed, "2000 of 2000 clusters touched", "Objects: 0 added, 2000 changed, 0 deleted",
		"Order of shop-apps-chart: canary (1 of 1, soak 5m0s), then prod (1999 of 1999, after approval)",
		"shop-apps-chart: 1999 clusters, env=prod\n", "shop-apps-chart: 1 cluster, c0000\n", "# ConfigMap web/out: changed",
		`-  values: '{"size":1}'`, `+  values: '{"size":2,"who":"c0000"}'`)
	if strings.Contains(printed, "\x1b") {
		t.Errorf("a pipe got colour: %q", printed)
	}
	job.exits(0, offlineDiff+" apps/web")
	job.write("apps/web/map.yaml", "# A comment.\n"+strings.TrimSuffix(webMap(""), "data: \n"))
	job.exits(0, offlineDiff+" apps/w*")
}

func TestDiffGroupsClustersThatDifferOnlyInWhatDoesNotChange(t *testing.T) {
	job := newDiffJob(t, 3)
	job.write("apps/chart/Chart.yaml", previewChart)
	job.write("apps/chart/fleet.yaml", `helm: {values: {who: "${ .ClusterName }"}}`)
	job.write("apps/chart/templates/map.yaml", webMap("{who: {{ .Values.who }}, size: small}"))
	job.commit()
	job.write("apps/chart/templates/map.yaml", webMap("{who: {{ .Values.who }}, size: large}"))
	printed := job.exits(exitChanges, offlineDiff+" apps/chart").stdout
	if !strings.Contains(printed, "shop-apps-chart: 3 clusters") || !strings.HasSuffix(printed, "changed\n  @@ data\n  -  size: small\n  +  size: large\n") {
		t.Errorf("got:\n%s", printed)
	}
}

func TestDiffTellsWhatIsDeletedFromWhatStays(t *testing.T) {
	job := newDiffJob(t, 2)
	job.write("apps/web/kept.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}\n")
	job.commit()
	job.git("rm", "-rq", "apps/web")
	job.predicts(offlineDiff+" apps/web", diff.Totals{Clusters: 2, ClustersTouched: 2, ObjectsDeleted: 4, ReleasesRemoved: 2})
	expectOutput(t, job.exits(exitChanges, offlineDiff+" -o markdown").stdout, "**4 deleted**", "**2 removed**", "```diff\n",
		"# ConfigMap web/other: DELETED", "# ConfigMap web/kept: leaves the bundle, and is not deleted")

	job.git("reset", "-q", "--hard")
	job.git("mv", "apps/web", "apps/site")
	job.predicts(offlineDiff, diff.Totals{Clusters: 2, ClustersTouched: 2, ObjectsAdded: 6, ReleasesAdded: 2, ReleasesRemoved: 2})

	job.git("reset", "-q", "--hard")
	job.write("apps/db/fleet.yaml", "defaultNamespace: data\n")
	job.predicts(offlineDiff, diff.Totals{Clusters: 2, ClustersTouched: 2, ObjectsAdded: 2, ObjectsDeleted: 2, ReleasesAdded: 2, ReleasesRemoved: 2})

	job.write("apps/db/fleet.yaml", "defaultNamespace: db\ntargetCustomizations: [{clusterName: c0001, doNotDeploy: true}]\n")
	job.predicts(offlineDiff, diff.Totals{Clusters: 2, ClustersTouched: 1, ObjectsDeleted: 1, ReleasesRemoved: 1})
}

func TestDiffSeesWhatACommitWouldHold(t *testing.T) {
	job := newDiffJob(t, 1)
	job.write("apps/web/mine.local.yaml", strings.ReplaceAll(webMap("{}"), "web", "mine"))
	job.exits(0, offlineDiff)
	job.git("mv", "apps/web/other.yaml", "apps/web/other.local.yaml")
	job.exits(0, offlineDiff)
	job.git("rm", "-q", "--cached", "apps/web/other.local.yaml")
	job.predicts(offlineDiff, diff.Totals{Clusters: 1, ClustersTouched: 1, ObjectsDeleted: 1})
	job.git("rm", "-rq", "apps/web")
	job.predicts(offlineDiff+" apps/web", diff.Totals{Clusters: 1, ClustersTouched: 1, ObjectsDeleted: 2, ReleasesRemoved: 1})
}

func TestDiffPreviewsTheFixOfABrokenRevisionAndSaysThatItsTotalsAreIncomplete(t *testing.T) {
	job := newDiffJob(t, 2)
	for file, broken := range map[string]string{"apps/web/fleet.yaml": "name: [site\n", "apps/web/map.yaml": "kind: [\n"} {
		fix := func() {
			job.write("apps/web/fleet.yaml", "name: site\n")
			job.write("apps/web/map.yaml", webMap("{}"))
		}
		fix()
		job.write(file, broken)
		job.commit()
		fix()
		job.predicts(offlineDiff+" apps", diff.Totals{Clusters: 2, ClustersTouched: 2, ObjectsAdded: 4, Incomplete: true})
		expectOutput(t, job.exits(exitChanges, offlineDiff+" apps -o markdown").stdout, "- **These totals are incomplete**", "its objects are unknown: "+file)
	}

	job.write("apps/db/fleet.yaml", "name: site\n")
	job.commit()
	job.git("rm", "-rq", "apps/db")
	expectOutput(t, job.exits(exitChanges, offlineDiff+" apps").stdout, "These totals are incomplete", `get the same bundle name "site"`)
}

func TestDiffShowsThatAnObjectThatBecomesAHookIsDeleted(t *testing.T) {
	job := newDiffJob(t, 1)
	job.write("apps/web/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: web, annotations: {helm.sh/hook: pre-install}}}\n")
	expectOutput(t, job.exits(exitChanges, offlineDiff+" apps/web").stdout,
		"Objects: 1 added, 0 changed, 1 deleted", "# ConfigMap web/web: DELETED", "# ConfigMap web/web (hook): added")
}

func TestDiffTakesAPathInsideABundleForThatBundle(t *testing.T) {
	job := newDiffJob(t, 1)
	job.write("../source.yaml", "{kind: Cluster, metadata: {name: c}}\n---\n{kind: GitRepo, metadata: {name: shop}, spec: {paths: [apps], targets: [{clusterName: c}]}}\n")
	job.write("apps/web/more/map.yaml", strings.ReplaceAll(webMap("{a: b}"), "web", "more"))
	job.write("apps/web/nested/fleet.yaml", "defaultNamespace: nested\n")
	job.write("apps/web/nested/map.yaml", webMap("{a: b}"))
	job.commit()
	job.write("apps/web/map.yaml", webMap("{a: c}"))
	job.write("apps/web/nested/map.yaml", webMap("{a: c}"))
	for _, args := range []string{"apps/web/more", "apps/*/more/map.yaml", "apps/web/more --clusters ../source.yaml"} {
		report := job.predicts(offlineDiff+" "+args, diff.Totals{Clusters: 1, ClustersTouched: 1, ObjectsChanged: 1})
		if got := report.Bundles[0].Groups[0].Release; got != "web/shop-apps-web" {
			t.Errorf("%s changes the release %s", args, got)
		}
	}
	job.exits(exitTrouble, offlineDiff+" apps/web/absent")
}

func TestDiffHidesTheValuesThatStandInForValuesFrom(t *testing.T) {
	job := newDiffJob(t, 1)
	job.write("../values.yaml", "db: {password: 'tuna\"fish', spare: marlin, pin: 73919, key: \"first-line\\nsecond-line\"}\n")
	job.write("apps/chart/Chart.yaml", previewChart)
	job.write("apps/chart/fleet.yaml", "helm: {valuesFrom: [{secretKeyRef: {name: site}}]}\n")
	const template = `apiVersion: v1
kind: ConfigMap
metadata: {name: "for-{{ .Values.db.spare }}"}
data:
  url: {{ printf "db://me:%%s@host" .Values.db.%s | quote }}
  encoded: {{ .Values.db.password | b64enc }}
  json: {{ toJson .Values | quote }}
  file: |
    key: {{- .Values.db.key | nindent 6 }}
`
	job.write("apps/chart/templates/out.yaml", fmt.Sprintf(template, "password"))
	const line = offlineDiff + " apps/chart --values-from ../values.yaml"
	printed := job.exits(exitChanges, line).stdout
	job.commit()
	job.write("apps/chart/templates/out.yaml", fmt.Sprintf(template, "spare"))
	printed += job.exits(exitChanges, line).stdout
	job.write("apps/chart/templates/out.yaml", `{{ with .Values.db }}{{ fail .spare }}{{ end }}`)
	printed += job.exits(exitTrouble, line).err.Error()
	expectOutput(t, printed, "-  url: db://me:(hidden .db.password)@host", "+  url: db://me:(hidden .db.spare)@host")
	for _, forbidden := range []string{"tuna", "marlin", "73919", "dHVuYS", "first-line", "second-line"} {
		if strings.Contains(printed, forbidden) {
			t.Errorf("%q shows in:\n%s", forbidden, printed)
		}
	}
}

func TestDiffMasksSecretsAndKeepsTextInert(t *testing.T) {
	encrypted, err := os.ReadFile("../bundle/sops/testdata/encrypted/types.yaml")
	must.OK(t, err)
	job := newDiffJob(t, 1)
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {same: aHVudGVy}, stringData: {password: %s}}\n"
	job.write("apps/web/secret.yaml", fmt.Sprintf(secret, "hunter1"))
	job.write("apps/chart/Chart.yaml", previewChart)
	job.write("apps/chart/templates/out.yaml", previewTemplate)
	job.write("apps/chart/fleet.yaml", "helm: {valuesFiles: [sealed.yaml]}\n")
	job.write("apps/chart/sealed.yaml", string(encrypted))
	job.commit()
	job.write("apps/web/secret.yaml", fmt.Sprintf(secret, "hunter2"))
	job.write("apps/chart/sealed.yaml", strings.Replace(string(encrypted), "data:1PA=", "data:2PA=", 1))
	job.write("apps/web/map.yaml", webMap("{clear: \"\\e[2J\\u202e\", page: \"````\\n@all\\n\"}"))
	job.write("../clusters.yaml", "{kind: Cluster, metadata: {name: \"a`<b>\\e[2J\"}}\n")
	for _, format := range []string{outputText, outputMarkdown, outputJSON} {
		printed := job.exits(exitChanges, offlineDiff+" -o "+format).stdout
		expectOutput(t, printed, "-  password: (hidden, old)", "+  password: (hidden, new)", "values that SOPS encrypted change")
		for _, forbidden := range []string{"hunter", "aHVudGVy", "ENC[", "\x1b", "\u202e"} {
			if strings.Contains(printed, forbidden) {
				t.Errorf("-o %s holds %q:\n%s", format, forbidden, printed)
			}
		}
		if format == outputMarkdown {
			expectOutput(t, printed, "\n`````diff\n", "`` a`<b>\\u001b[2J ``")
		}
	}
}

func TestDiffComparesWithASetAndWithTheHub(t *testing.T) {
	h := newHubNamespace(t, "diff")
	job := newDiffJob(t, 3)
	job.run("bundle push REPO:v1 apps --key ../ci.key")
	var digests checkout.Digests
	must.OK(h, json.Unmarshal([]byte(job.run("bundle build apps/web -o json").stdout), &digests))
	h.apply(`{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {name: store, namespace: diff},
  spec: {repo: "https://git.example.com/shop", paths: [apps/web], targets: [{clusterName: a}, {clusterName: b}]}}`)
	h.apply(fmt.Sprintf(`{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, spec: {},
  metadata: {name: store-apps-web, namespace: diff, labels: {%s: store}, annotations: {%s: apps/web}}}`, v1alpha1.RepoNameLabel, v1alpha1.PathAnnotation))
	entry := v1alpha1.Entry{Bundle: "diff/store-apps-web", Artifact: job.registry.Host + "/shop@" + digests.Bundles[0].Digest.String(), Stamp: 1}
	h.cluster("a", "{}", entry)
	h.cluster("b", "{}", entry)
	h.cluster("untargeted", "{}")
	onHub, fromSet := "diff -n diff --kubeconfig "+sharedHub(t).Kubeconfig, "diff --from REPO:v1 --clusters ../clusters.yaml apps"
	expectOutput(t, job.exits(0, onHub).stdout, "No change on 3 clusters, compared with what GitRepo diff/store has deployed")
	job.exits(0, fromSet+" --key ../ci.pub")
	job.exits(exitTrouble, fromSet+" --key ../release.pub")
	expectOutput(t, job.exits(exitTrouble, onHub+" --name other").err.Error(), `named "other" (it has GitRepo diff/store)`)
	expectOutput(t, job.exits(exitTrouble, onHub+" -n absent").err.Error(), "the hub's namespace absent has no GitRepo or OCIRepo")

	job.write("apps/web/map.yaml", webMap("{a: b}"))
	job.predicts(fromSet, diff.Totals{Clusters: 3, ClustersTouched: 3, ObjectsChanged: 3})
	job.predicts(onHub, diff.Totals{Clusters: 3, ClustersTouched: 2, ObjectsChanged: 2})
	job.predicts(onHub+" --from HEAD", diff.Totals{Clusters: 3, ClustersTouched: 2, ObjectsChanged: 2})

	h.apply(`{apiVersion: fleet.cattle.io/v1alpha1, kind: BundleNamespaceMapping, metadata: {name: far, namespace: diff},
  bundleSelector: {}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: diff-far}}}`)
	newHubNamespace(t, "diff-far").cluster("a", "{}")
	job.predicts(onHub, diff.Totals{Clusters: 4, ClustersTouched: 3, ObjectsAdded: 2, ObjectsChanged: 2, ReleasesAdded: 1})
}

func TestDiffTakesTheSourceAndEachClustersStateFromTheFile(t *testing.T) {
	job := newCIJob(t)
	job.write("../clusters.yaml", `kind: List
items:
  - {kind: GitRepo, metadata: {name: store}, spec: {paths: [apps/web, apps/chart], targetNamespace: forced}}
  - {kind: ClusterGroup, metadata: {name: default}, spec: {selector: {matchLabels: {in: group}}}}
  - {kind: Cluster, metadata: {name: old, labels: {in: group}}, spec: {paused: true}, status: {agent: {kubernetesVersion: v1.30.2}}}
  - {kind: Cluster, metadata: {name: unseen, labels: {in: group}}}
  - {kind: Cluster, metadata: {name: outside}}
`)
	job.write("../values.yaml", "from: cluster\n")
	job.write("apps/chart/Chart.yaml", previewChart)
	job.write("apps/chart/templates/out.yaml", previewTemplate)
	job.write("apps/chart/fleet.yaml", "helm: {valuesFrom: [{configMapKeyRef: {name: site}}]}\n")
	job.predicts(offlineDiff, diff.Totals{Clusters: 3, ClustersTouched: 2, ObjectsAdded: 2, ReleasesAdded: 2})
	expectOutput(t, job.exits(exitChanges, offlineDiff+" --kube-version v1.33.0 --values-from ../values.yaml").stdout,
		"# release forced/store-apps-chart: added", "paused, so this waits on old", `+  kube: "30"`, `+  kube: "33"`, `{"from":"(hidden .from)"}`)
}

func TestDiffExitsTwoOnAnyError(t *testing.T) {
	job := newDiffJob(t, 1)
	job.write("apps/web/map.yaml", "kind: [")
	for line, want := range map[string]string{
		"diff":                                 "needs a cluster",
		"diff --unknown":                       "unknown flag",
		"diff -o yaml":                         "use one of",
		"diff --from=":                         "is empty",
		"diff --clusters ../clusters.yaml":     "add --from",
		offlineDiff + " --from absent":         `no revision "absent"`,
		offlineDiff + " --from r.test/shop:v1": "for a published set, write oci://r.test/shop:v1",
		offlineDiff + " apps/wbe":              `neither side has a bundle at or below "apps/wbe"`,
		offlineDiff:                            "apps/web/map.yaml",
		offlineDiff + " --clusters apps/db/fleet.yaml": "holds no Cluster",
	} {
		expectOutput(t, job.exits(exitTrouble, line).err.Error(), want)
	}
}

func TestDiffColoursOnlyATerminalThatWantsIt(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	if !wantsColour(true) || wantsColour(false) {
		t.Error("a terminal should get colour, and a pipe none")
	}
	t.Setenv("NO_COLOR", "1")
	if wantsColour(true) {
		t.Error("NO_COLOR was ignored")
	}
	change := diff.Change{Objects: []diff.Object{{Action: diff.Changed, Diff: "-old\n+new\n"}}}
	report := diff.Report{Bundles: []diff.Bundle{{Groups: []diff.Group{{Change: change}}}}}
	var out strings.Builder
	must.OK(t, report.WriteText(&out, true))
	expectOutput(t, out.String(), "\x1b[31m-old\x1b[0m\n", "\x1b[32m+new\x1b[0m\n")
}
