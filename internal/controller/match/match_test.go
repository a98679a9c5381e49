package match_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/protocol"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestCriteria(t *testing.T) {
	grouped := match.Cluster{
		Name:   "c1",
		Labels: map[string]string{"env": "prod", v1alpha1.DisplayNameLabel: "shop"},
		Groups: []match.Group{{Name: "eu", Labels: map[string]string{"tier": "a"}}, {Name: "edge", Labels: map[string]string{"tier": "b"}}},
	}
	lone := match.Cluster{Name: "c2"}
	for criteria, want := range map[string][2]bool{
		`{}`:                         {false, false},
		`{clusterSelector: null}`:    {false, false},
		`{clusterSelector: {}}`:      {true, true},
		`{clusterGroupSelector: {}}`: {true, true},
		`{clusterName: c2}`:          {false, true},
		`{clusterName: shop}`:        {true, false},
		`{clusterGroup: edge}`:       {true, false},
		`{clusterName: c2, clusterSelector: {matchLabels: {env: prod}}}`:                       {false, false},
		`{clusterGroup: eu, clusterGroupSelector: {matchLabels: {tier: a}}}`:                   {true, false},
		`{clusterGroup: eu, clusterGroupSelector: {matchLabels: {tier: b}}}`:                   {false, false},
		`{clusterSelector: {matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}}`: {false, true},
	} {
		selector, err := match.NewSelector(*parse[v1alpha1.Criteria](t, criteria))
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]bool{selector.Matches(grouped), selector.Matches(lone)}; got != want {
			t.Errorf("%s matches %v, want %v", criteria, got, want)
		}
	}
}

func TestDecisions(t *testing.T) {
	const (
		prod   = `clusterSelector: {matchLabels: {env: prod}}`
		all    = `clusterSelector: {}`
		target = `{name: t, ` + all + `}`
	)
	cluster := match.Cluster{Name: "c1", Labels: map[string]string{"env": "prod"}}
	for name, c := range map[string]struct {
		spec string
		want match.Decision
	}{
		"the first customization wins": {
			`{targets: [{name: a, ` + prod + `}, {name: b, ` + all + `}, ` + target + `], targetRestrictions: [` + target + `]}`,
			match.Decision{Deploy: true, Target: "t", Customizations: []string{"a"}},
		},
		"all matches apply in order, under names of their own": {
			`{targetCustomizationMode: AllMatches, targets: [{name: a, ` + prod + `}, {clusterName: x}, {name: a, ` + all + `}, {` + all + `}, ` + target + `], targetRestrictions: [` + target + `]}`,
			match.Decision{Deploy: true, Target: "t", Customizations: []string{"a", "a#2", "target003"}},
		},
		"a customization adds no cluster": {
			`{targets: [{name: a, ` + prod + `}, {clusterName: x}], targetRestrictions: [{clusterName: x}]}`,
			match.Decision{},
		},
		"doNotDeploy after the first match is not reached": {
			`{targets: [{name: a, ` + prod + `}, {name: b, doNotDeploy: true, ` + all + `}, ` + target + `], targetRestrictions: [` + target + `]}`,
			match.Decision{Deploy: true, Target: "t", Customizations: []string{"a"}},
		},
		"doNotDeploy on any of all matches excludes": {
			`{targetCustomizationMode: AllMatches, targets: [{name: a, ` + prod + `}, {name: b, doNotDeploy: true, ` + all + `}, ` + target + `], targetRestrictions: [` + target + `]}`,
			match.Decision{Target: "t", ExcludedBy: "b"},
		},
		"without restrictions the first target supplies the options, whatever the mode": {
			`{targetCustomizationMode: AllMatches, targets: [{clusterName: x}, {name: a, ` + prod + `}, {name: b, ` + all + `}]}`,
			match.Decision{Deploy: true, Target: "a", Customizations: []string{"a"}},
		},
		"no targets": {`{}`, match.Decision{}},
	} {
		matcher, err := match.Compile(parse[v1alpha1.BundleSpec](t, c.spec))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(c.want, matcher.Match(cluster)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnInvalidSelectorIsNamed(t *testing.T) {
	_, err := match.Compile(parse[v1alpha1.BundleSpec](t, `{targets: [{name: eu, clusterSelector: {matchExpressions: [{key: a, operator: Equals}]}}]}`))
	if err == nil || !strings.Contains(err.Error(), `"eu": clusterSelector: "Equals"`) {
		t.Errorf("got %v", err)
	}
}

func TestGroupsHoldOnlyClustersOfTheirNamespace(t *testing.T) {
	cluster := parse[v1alpha1.Cluster](t, `{metadata: {namespace: a, name: c, labels: {env: prod}}}`)
	groups := *parse[[]v1alpha1.ClusterGroup](t, `
- {metadata: {namespace: a, name: all}, spec: {selector: {}}}
- {metadata: {namespace: a, name: none}}
- {metadata: {namespace: a, name: dev}, spec: {selector: {matchLabels: {env: dev}}}}
- {metadata: {namespace: b, name: other}, spec: {selector: {}}}`)
	if diff := cmp.Diff([]match.Group{{Name: "all"}}, match.GroupsOf(cluster, groups)); diff != "" {
		t.Error(diff)
	}
}

func TestAClusterIsSentOnlyTheFactsThatAreUsed(t *testing.T) {
	cluster := parse[v1alpha1.Cluster](t, `
metadata:
  namespace: ns
  name: c
  labels: {env: prod, example.com/zone: a, fleet.cattle.io/cluster: c, provider.cattle.io/x: hidden}
  annotations: {note: hi, fleet.cattle.io/x: hidden, kubectl.kubernetes.io/last-applied-configuration: hidden}
spec: {templateValues: {id: 9007199254740993, other: 1}}`)
	raw := func(s string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(s)} }
	for _, c := range []struct {
		used []v1alpha1.FactName
		want v1alpha1.Facts
	}{
		{nil, v1alpha1.Facts{}},
		{[]v1alpha1.FactName{"ClusterLabels.absent", "ClusterLabels.provider.cattle.io/x", "ClusterValues.absent"}, v1alpha1.Facts{}},
		{
			[]v1alpha1.FactName{"ClusterName", "ClusterLabels.example.com/zone", "ClusterValues.id"},
			v1alpha1.Facts{Name: "c", Labels: map[string]string{"example.com/zone": "a"}, Values: raw(`{"id":9007199254740993}`)},
		},
		{protocol.AllFacts(), v1alpha1.Facts{
			Name: "c", Namespace: "ns",
			Labels:      map[string]string{"env": "prod", "example.com/zone": "a", "fleet.cattle.io/cluster": "c"},
			Annotations: map[string]string{"note": "hi"},
			Values:      raw(`{"id":9007199254740993,"other":1}`),
		}},
	} {
		if diff := cmp.Diff(c.want, match.Facts(cluster, c.used)); diff != "" {
			t.Errorf("%v (-want +got):\n%s", c.used, diff)
		}
	}
	if len(cluster.Labels) != 4 {
		t.Errorf("the Cluster was changed: %v", cluster.Labels)
	}
}
