package match_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
)

func TestMissesNameWhatDoesNotHold(t *testing.T) {
	cluster := match.Cluster{Name: "one", Labels: map[string]string{"env": "dev"}, Groups: []match.Group{{Name: "eu", Labels: map[string]string{"tier": "1"}}}}
	for given, want := range map[string]string{
		"clusterName: one, clusterGroup: eu": "",
		"":                                   "an entry with no criteria matches nothing",
		"clusterName: two, clusterGroup: us": "its name is one, not two; it is not in the ClusterGroup us",
		"clusterSelector: {matchLabels: {env: prod, gpu: a}}":                               "it has env=dev, but needs env=prod; it has no label gpu, but needs gpu=a",
		"clusterGroup: eu, clusterGroupSelector: {matchLabels: {tier: x}}":                  "its ClusterGroup eu has tier=1, but needs tier=x",
		"clusterSelector: {matchExpressions: [{key: env, operator: NotIn, values: [dev]}]}": "it has env=dev, but needs env notin (dev)",
	} {
		var criteria v1alpha1.Criteria
		if err := yaml.UnmarshalStrict([]byte("{"+given+"}"), &criteria); err != nil {
			t.Fatal(err)
		}
		selector, err := match.NewSelector(criteria)
		if got := strings.Join(selector.Misses(cluster), "; "); err != nil || got != want {
			t.Errorf("{%s} gives %q and %v, want %q", given, got, err, want)
		}
	}
}
