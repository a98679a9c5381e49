package tenancy_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/tenancy"
	"github.com/fleet/fleet/internal/testbed/must"
)

func decode(t *testing.T, text string, into any) {
	t.Helper()
	must.OK(t, yaml.UnmarshalStrict([]byte(text), into))
}

func TestSourcesGetDefaultsAndAreChecked(t *testing.T) {
	const helmRules = "{helmOp: {allowedHelmRepoPatterns: ['https://charts/.*'], allowedHelmSecretNames: [h]}}"
	for _, test := range []struct {
		name, policies, restrictions string
		kind                         v1alpha1.SourceKind
		spec, defaults, refusal      string
	}{
		{name: "no rules", spec: "repo: r, serviceAccount: any"},
		{
			name: "restrictions come first, then names", spec: "repo: r", defaults: "serviceAccount=old clientSecretName=a",
			policies:     "{metadata: {name: b}, gitRepo: {defaultClientSecretName: b}}, {metadata: {name: a}, gitRepo: {defaultServiceAccount: a, defaultClientSecretName: a}}",
			restrictions: "{metadata: {name: z}, defaultServiceAccount: old}",
		},
		{name: "a default yields", policies: "{gitRepo: {defaultServiceAccount: a}}", spec: "repo: r, serviceAccount: own"},
		{name: "a default is checked", policies: "{allowedServiceAccounts: [b], gitRepo: {defaultServiceAccount: a}}", spec: "repo: r", defaults: "serviceAccount=a", refusal: `spec.serviceAccount is "a"`},
		{name: "lists are joined", policies: "{allowedServiceAccounts: [a]}", restrictions: "{allowedServiceAccounts: [b]}", spec: "repo: r, serviceAccount: b"},
		{name: "empty names pass", restrictions: "{allowedServiceAccounts: [a], allowedClientSecretNames: [s]}", spec: "repo: r"},
		{name: "required account", policies: "{requireServiceAccount: true}", spec: "repo: r", refusal: "spec.serviceAccount is not set"},
		{name: "secret", restrictions: "{allowedClientSecretNames: [s]}", spec: "repo: r, clientSecretName: t", refusal: "allow only s"},
		{name: "a list needs a namespace", restrictions: "{allowedTargetNamespaces: [a]}", spec: "repo: r", refusal: "set it to one of a"},
		{name: "a selector needs a namespace", restrictions: "{allowedTargetNamespaceSelector: {}}", spec: "repo: r", refusal: "spec.targetNamespace is not set"},
		{name: "another namespace", restrictions: "{allowedTargetNamespaces: [a]}", spec: "repo: r, targetNamespace: b", refusal: `spec.targetNamespace is "b"`},
		{name: "unanchored", restrictions: "{allowedRepoPatterns: [team]}", spec: "repo: 'https://git/team/a'"},
		{name: "anchored", policies: "{metadata: {name: p}, gitRepo: {allowedRepoPatterns: ['x|team']}}", spec: "repo: 'https://git/team'", refusal: "`x|team` of Policy p"},
		{name: "the longer alternative", policies: "{gitRepo: {allowedRepoPatterns: ['a|ab']}}", spec: "repo: ab"},
		{name: "equal to an invalid pattern", policies: "{gitRepo: {allowedRepoPatterns: ['a(']}}", spec: "repo: 'a('"},
		{name: "invalid pattern", policies: "{gitRepo: {allowedRepoPatterns: ['a(']}}", spec: "repo: a", refusal: "no regular expression"},
		{
			name: "OCIRepo", kind: v1alpha1.OCIRepoKind, policies: "{gitRepo: {defaultServiceAccount: a, defaultClientSecretName: s, allowedRepoPatterns: [x]}}",
			spec: "repo: 'oci://r/a'", defaults: "serviceAccount=a", refusal: "spec.repo matches no",
		},
		{name: "HelmOp defaults", kind: v1alpha1.HelmOpKind, policies: "{helmOp: {defaultServiceAccount: a, defaultHelmSecretName: h}}", defaults: "serviceAccount=a helmSecretName=h"},
		{name: "HelmOp allowed", kind: v1alpha1.HelmOpKind, policies: helmRules, spec: "helm: {repo: 'https://charts/a', chart: c}, helmSecretName: h"},
		{name: "HelmOp secret", kind: v1alpha1.HelmOpKind, policies: helmRules, spec: "helmSecretName: other", refusal: "spec.helmSecretName"},
		{name: "HelmOp by URL", kind: v1alpha1.HelmOpKind, policies: helmRules, spec: "helm: {chart: 'https://other/c.tgz'}", refusal: "spec.helm.chart matches no"},
		{
			name: "HelmOp target", kind: v1alpha1.HelmOpKind, policies: helmRules, refusal: "spec.targets[0].helm.repo",
			spec: "helm: {repo: 'https://charts/a', chart: c}, targets: [{helm: {repo: 'https://other'}}]",
		},
		{name: "HelmOp chart", kind: v1alpha1.HelmOpKind, policies: "{helmOp: {allowedChartPatterns: [web]}}", spec: "helm: {repo: r, chart: web2}", refusal: "spec.helm.chart"},
		{name: "HelmOp target's account", kind: v1alpha1.HelmOpKind, policies: "{allowedServiceAccounts: [a]}", spec: "targets: [{serviceAccount: b}]", refusal: "spec.targets[0].serviceAccount"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var policies []v1alpha1.Policy
			var restrictions []v1alpha1.GitRepoRestriction
			source := test.kind.New()
			decode(t, "["+test.policies+"]", &policies)
			decode(t, "["+test.restrictions+"]", &restrictions)
			decode(t, "spec: {"+test.spec+"}", source)
			rules := tenancy.Merge(policies, restrictions)
			if got := rules.ApplyDefaults(source); got != test.defaults {
				t.Errorf("the defaults are %q, want %q", got, test.defaults)
			}
			if err := rules.CheckSource(source); (err == nil) != (test.refusal == "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Errorf("the refusal is %v, want %q", err, test.refusal)
			}
		})
	}
}

func TestEverySelectorMustMatchANamespace(t *testing.T) {
	var restrictions []v1alpha1.GitRepoRestriction
	decode(t, "[{allowedTargetNamespaceSelector: {matchLabels: {team: a}}}, {allowedTargetNamespaceSelector: {matchLabels: {tier: web}}}]", &restrictions)
	entry := tenancy.Merge(nil, restrictions).Entry()
	if err := tenancy.CheckNamespaceLabels(entry, "shop", map[string]string{"team": "a"}); !strings.Contains(fmt.Sprint(err), "{tier=web}") {
		t.Errorf("one label of two gave %v", err)
	}
	if err := tenancy.CheckNamespaceLabels(entry, "shop", map[string]string{"team": "a", "tier": "web"}); err != nil {
		t.Error(err)
	}
}
