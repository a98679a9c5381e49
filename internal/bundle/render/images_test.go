package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/bundle/images"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestImagesAreRewrittenToTheSitesCopies(t *testing.T) {
	pinned := "@sha256:" + strings.Repeat("a", 64)
	request := files{
		"fleet.yaml": "images: [a.example/operand:2, 'listed:1']",
		"all.yaml": `
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nginx}, spec: {jobTemplate: {spec: {template: {spec: {
  initContainers: [{image: nginx, name: nginx}, {image: "listed:1"}],
  containers: [{image: "A.example:5000/web:1` + pinned + `", env: [{name: OPERAND, value: "a.example/operand:2"}, {name: B, value: "a.example/b:2"}]}],
  volumes: [{image: {reference: "a.example/data:1"}}, {emptyDir: {}}]}}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}, spec: {containers: [
  {image: "site.example/images/a.example/web:1"}, {image: "a.example/own/web:1"}, {image: "a.example/owner:1"}, {image: "${LATER}"}]}}`,
	}.request(t)
	site := images.Site{Registry: "site.example/images", Except: images.Prefixes{"a.example/own"}}
	rewriting := render.New(render.Options{Timeout: time.Minute, Images: site})
	defer rewriting.Close()
	result, err := rewriting.Render(t.Context(), request)
	must.OK(t, err)
	manifest, err := render.Manifest(append(result.Objects, result.Hooks...))
	must.OK(t, err)
	var got []string
	for line := range strings.Lines(string(manifest)) {
		if key, value, _ := strings.Cut(strings.Trim(line, " -\n"), ": "); key == "image" || key == "value" || key == "reference" {
			got = append(got, value)
		}
	}
	if diff := cmp.Diff([]string{
		"site.example/images/a.example/operand:2", "a.example/b:2", "site.example/images/a.example-5000/web:1" + pinned,
		"site.example/images/docker.io/library/nginx:latest", "site.example/images/docker.io/library/listed:1", "site.example/images/a.example/data:1",
		"site.example/images/a.example/web:1", "a.example/own/web:1", "site.example/images/a.example/owner:1", "${LATER}",
	}, got); diff != "" {
		t.Errorf("images (-want +got):\n%s", diff)
	}

	seen := map[string]bool{}
	for _, site := range []images.Site{{}, site, {Registry: site.Registry}, {Registry: "other.example"}} {
		fingerprint, err := render.New(render.Options{Images: site}).Fingerprint(request)
		if err != nil || seen[fingerprint] {
			t.Errorf("%+v gives another site's fingerprint, or the error %v", site, err)
		}
		seen[fingerprint] = true
	}
}

func TestARenderThatNeedsAClusterLeavesItsImagesInDoubt(t *testing.T) {
	b, err := files{
		"Chart.yaml":       "apiVersion: v2\nname: app\nversion: 1.0.0",
		"templates/a.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: {{ required "no image" .Values.image }}}]}}`,
		"fleet.yaml":       "helm: {valuesFrom: [{secretKeyRef: {name: a}}]}",
	}.read(t)
	must.OK(t, err)
	names, doubts, err := renderer.Images(t.Context(), bundleDir, b)
	if err != nil || len(names) != 0 || len(doubts) != 1 || !strings.Contains(doubts[0], "no image") {
		t.Errorf("got the images %q, the doubts %q and the error %v; want one doubt", names, doubts, err)
	}
}
