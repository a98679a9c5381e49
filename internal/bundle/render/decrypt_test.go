package render_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/bundle/sops"
	"github.com/fleet/fleet/internal/testbed/must"
)

func sopsFixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../sops/testdata/" + name)
	must.OK(t, err)
	return string(data)
}

func withKey(t *testing.T, request render.Request, key string) render.Request {
	t.Helper()
	keys, err := sops.ParseKeys([]byte(sopsFixture(t, key+".agekey")))
	must.OK(t, err)
	request.Decrypt = func(file *sops.File) (*sops.Plain, error) { return file.Decrypt(keys) }
	return request
}

func encryptedValuesChart(t *testing.T, data ...string) files {
	return chartWith(data...).with(files{
		"fleet.yaml": `
helm: {chart: ., values: {tier: inline, db: {user: shop}}, valuesFiles: [secret.yaml, later.yaml]}
targetCustomizations:
- {name: prod, clusterName: prod, helm: {valuesFiles: [prod.yaml]}}
- {name: fact, clusterName: fact, helm: {values: {tier: "${ .ClusterName }"}}}`,
		"secret.yaml": sopsFixture(t, "encrypted/values.yaml"), "prod.yaml": sopsFixture(t, "encrypted/prod.yaml"), "later.yaml": "tier: later",
	})
}

func TestEncryptedValuesKeepTheirOrderAndTypesAndAreNoTemplates(t *testing.T) {
	chart := encryptedValuesChart(t, "all: {{ toJson .Values | quote }}")
	const want = `{"db":{"hosts":["one.internal.example"],"password":"hunter2-${ .ClusterName }-{{ dev }}","port":5432,"user":"shop"},"tier":"later"}`
	request := withKey(t, chart.request(t), "dev")
	equal(t, "the values", field(t, mustRender(t, request).Objects, "out", "data", "all"), want)

	spec, err := request.Bundle.InlineSpec()
	must.OK(t, err)
	inline, _, err := bundle.FromSpec(t.Context(), &spec, bundle.ReadOptions{})
	must.OK(t, err)
	equal(t, "the inline Bundle's", field(t, mustRender(t, withKey(t, requestFor(t, inline), "dev")).Objects, "out", "data", "all"), want)

	_, err = renderer.Render(t.Context(), withKey(t, chart.request(t, "prod"), "dev"))
	equal(t, "the reason", asFinding(t, err).Reason, v1alpha1.ReasonDecryptionFailed)
	matches(t, err.Error(), "prod.yaml: no key opens it")
}

func TestAFactCannotMoveAnEncryptedValue(t *testing.T) {
	request := withKey(t, encryptedValuesChart(t, "tier: {{ quote .Values.tier }}").request(t), "dev")
	ciphertext := fmt.Sprint(request.Resolved.Values["db"].(map[string]any)["password"])
	var err error
	request.Resolved, err = request.Bundle.Resolve(bundle.Selection{Customizations: []string{"fact"}, Facts: v1alpha1.Facts{Name: ciphertext}})
	must.OK(t, err)
	matches(t, field(t, mustRender(t, request).Objects, "out", "data", "tier"), "ENC[")
}

func TestEncryptedFilesRenderInEveryStyleWithAndWithoutTheKey(t *testing.T) {
	whole := sopsFixture(t, "encrypted/whole.yaml")
	for style, test := range map[string]struct {
		files     files
		key, want string
	}{
		"raw":     {files{"whole.yaml": whole, "overlays/prod/prod.yaml": sopsFixture(t, "encrypted/prod.yaml")}, "password", "hunter2-whole"},
		"overlay": {files{"fleet.yaml": "yaml: {overlays: [a]}", "x.yaml": configMap("x"), "overlays/a/whole.yaml": whole}, "password", "hunter2-whole"},
		"chart":   {chartWith().with(files{"templates/whole.yaml": whole}), "password", "hunter2-whole"},
		"kustomize": {files{"whole.yaml": whole, "kustomization.yaml": "resources: [whole.yaml]\npatches: [{path: patch.yaml}]",
			"patch.yaml": configMap("whole", "more: x")}, "password", "hunter2-whole"},
		"generator": {files{"app.env": sopsFixture(t, "encrypted/app.env"),
			"kustomization.yaml": "configMapGenerator: [{name: whole, envs: [app.env], options: {disableNameSuffixHash: true}}]"}, "PASSWORD", "hunter2=env"},
		"schema": {encryptedValuesChart(t).with(files{
			"templates/whole.yaml": configMap("whole", "port: {{ quote .Values.db.port }}"),
			"values.schema.json":   `{"properties": {"db": {"properties": {"port": {"type": "integer", "minimum": 1}}}}}`,
		}), "port", "5432"},
	} {
		t.Run(style, func(t *testing.T) {
			request := test.files.request(t)
			equal(t, "the value", field(t, mustRender(t, withKey(t, request, "dev")).Objects, "whole", "data", test.key), test.want)
			trial, err := renderer.Trial(t.Context(), render.TrialRequest{Bundle: request.Bundle, Name: "app", Path: bundleDir})
			must.OK(t, err)
			for _, finding := range trial.Findings {
				if finding.Severity != bundle.SeverityNote {
					t.Errorf("the trial finds %v", finding)
				}
			}
			if objects := fmt.Sprint(trial.Objects); strings.Contains(objects, "encrypted-") {
				t.Errorf("the inventory lists a placeholder: %s", objects)
			}
		})
	}
}

func TestWithoutTheKeyValuesArePlaceholders(t *testing.T) {
	result := files{"secrets.yaml": sopsFixture(t, "encrypted/secrets.yaml")}.render(t)
	matches(t, field(t, result.Objects, "db", "stringData", "password"), "encrypted-")
	if all := fmt.Sprint(result.Objects); strings.Contains(all, "sops") || strings.Contains(all, "ENC[") {
		t.Errorf("the objects keep what SOPS wrote: %s", all)
	}
	fault := files{"groups.yaml": sopsFixture(t, "encrypted/groups.yaml")}.fault(t)
	equal(t, "the reason", fault.Reason, v1alpha1.ReasonInvalidEncryptedFile)
}
