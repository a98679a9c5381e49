package migrate

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/incumbent"
)

func TestOnlyAnAgentThatNothingElseInstallsIsAskedFor(t *testing.T) {
	for _, test := range []struct{ kubeconfig, manager, want string }{
		{"", "", "install the fleet-agent chart"},
		{"kubeconfig", "", "the hub installs"},
		{"kubeconfig", "another", "install the fleet-agent chart"},
		{"kubeconfig", incumbent.ManagedByChart, "the fleet chart runs"},
	} {
		cluster := &v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{KubeConfigSecret: test.kubeconfig}}
		if test.manager != "" {
			cluster.Labels = map[string]string{v1alpha1.ClusterManagementLabel: test.manager}
		}
		if got := awaitedAgent(cluster); !strings.Contains(got, test.want) {
			t.Errorf("%+v gives %q", test, got)
		}
	}
}
