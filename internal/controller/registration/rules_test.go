package registration

import (
	"testing"

	"github.com/fleet/fleet/api/v1alpha1"
)

func TestBeatsStayUnderFiftyASecondAsTheFleetGrowsAndShrinks(t *testing.T) {
	var seconds int32
	changes := 0
	resize := func(agents int) {
		next := pace(agents, DefaultBeatsPerSecond, seconds)
		if next != seconds {
			changes++
		}
		seconds = next
		interval := max(float64(seconds), usualInterval.Seconds())
		if rate := float64(agents) / interval; rate >= 50 || seconds > 0 && rate < 15 {
			t.Fatalf("%d agents beat every %v s", agents, interval)
		}
	}
	for agents := range 40000 {
		resize(agents + 20)
		resize(agents)
	}
	for agents := 40000; agents >= 0; agents-- {
		resize(agents)
		resize(agents + 20)
	}
	if changes != 10 || seconds != 0 {
		t.Errorf("the interval changed %d times, and ends at %d; want five steps up and five down", changes, seconds)
	}
}

func TestHubURLsThatOtherClustersCannotUse(t *testing.T) {
	for address, want := range map[string]v1alpha1.Reason{
		"":                             v1alpha1.ReasonHubURLMissing,
		"hub.example.com:6443":         v1alpha1.ReasonHubURLMissing,
		"https://me:pass@example.com":  v1alpha1.ReasonHubURLMissing,
		"https://127.0.0.1:6443":       v1alpha1.ReasonHubURLLoopback,
		"https://127.8.9.1":            v1alpha1.ReasonHubURLLoopback,
		"https://[::1]:6443":           v1alpha1.ReasonHubURLLoopback,
		"https://0.0.0.0:6443":         v1alpha1.ReasonHubURLLoopback,
		"https://LocalHost.:6443/path": v1alpha1.ReasonHubURLLoopback,
		"https://hub.localhost":        v1alpha1.ReasonHubURLLoopback,
		"https://notlocalhost":         "",
		"https://10.0.0.1:6443/k8s":    "",
	} {
		var got v1alpha1.Reason
		if problem := (&Options{}).urlProblem(address); problem != nil {
			got = problem.Reason
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", address, got, want)
		}
	}
}

func TestAPrivateRepositoryReplacesTheImagesRegistry(t *testing.T) {
	cluster := &v1alpha1.Cluster{Spec: v1alpha1.ClusterSpec{PrivateRepoURL: "mirror/base/"}}
	for image, want := range map[string]string{
		"quay.io/fleet/agent:v1": "mirror/base/fleet/agent:v1",
		"host:5000/agent:v1":     "mirror/base/agent:v1",
		"fleet/agent:v1":         "mirror/base/fleet/agent:v1",
		"agent:v1.2":             "mirror/base/agent:v1.2",
		"":                       "",
	} {
		if got := imageFor(cluster, image); got != want {
			t.Errorf("%q becomes %q, want %q", image, got, want)
		}
	}
}

func TestACAFileThatIsUnfitIsRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"empty": nil, "huge": make([]byte, maxCABytes+1), "a key": []byte("-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"),
	} {
		if checkCA(data) == nil {
			t.Errorf("%s passes", name)
		}
	}
}
