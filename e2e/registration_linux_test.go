package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	agenthub "github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/daemon"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

var (
	registerClusters = flag.Int("register.clusters", 200, "how many clusters BenchmarkRegistration registers")
	registerAtOnce   = flag.Int("register.at-once", 50, "how many of their agents are registering at any time")
)

// BenchmarkRegistration registers clusters with the agent's own code, each over connections of its own, against the
// real controller and an etcd that syncs to disk. Registered agents go on beating. It ends when every Cluster shows
// its agent, and every registration is cleaned up.
func BenchmarkRegistration(b *testing.B) {
	for range b.N {
		b.StopTimer()
		h := startBareHub(b)
		ctx, cancel := context.WithCancel(b.Context())
		var agents sync.WaitGroup
		before := h.usage()
		b.StartTimer()

		var registering errgroup.Group
		registering.SetLimit(*registerAtOnce)
		for i := range *registerClusters {
			registering.Go(func() error {
				store := &memoryStore{bootstrap: agenthub.Bootstrap{TokenValues: h.values, ClientID: fmt.Sprint("site-", i)}}
				connection, err := agenthub.Connect(ctx, store, slog.New(slog.DiscardHandler))
				if err == nil {
					agents.Go(func() {
						_ = connection.Beat(ctx, 30*time.Second, func(context.Context) v1alpha1.AgentReport { return v1alpha1.AgentReport{Version: "v1"} })
					})
				}
				return err
			})
		}
		h.must(registering.Wait())
		h.awaitSettled()

		b.StopTimer()
		for unit, total := range h.usage() {
			b.ReportMetric((total-before[unit])/float64(*registerClusters), unit+"/cluster")
		}
		cancel()
		agents.Wait()
	}
}

type memoryStore struct {
	bootstrap agenthub.Bootstrap
	state     agenthub.State
}

func (m *memoryStore) Load(context.Context) (*agenthub.Bootstrap, agenthub.State, error) {
	return &m.bootstrap, m.state, nil
}

func (m *memoryStore) Save(_ context.Context, state agenthub.State) error {
	m.state = state
	return nil
}

// bareHub is a hub with the controller and a token, and nothing else.
type bareHub struct {
	*testing.B
	plane      *controlplane.ControlPlane
	controller *process.Process
	admin      client.Client
	values     protocol.TokenValues
}

func (h *bareHub) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func startBareHub(b *testing.B) *bareHub {
	h, ctx, dir := &bareHub{B: b}, b.Context(), b.TempDir()
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", dir, "../cmd/fleet-controller").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	chart, err := exec.CommandContext(ctx, tools.Path(b, "helm"), "template", "fleet", "../charts/fleet", "-n", "default").Output()
	h.must(err)
	h.plane, err = controlplane.Start(ctx, controlplane.Options{Durable: true})
	h.must(err)
	b.Cleanup(h.plane.Stop)
	hub := h.plane.Hub()
	h.must(hub.Apply(ctx, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: "+v1alpha1.RegistrationNamespace+"}}\n"+string(chart)+
		"\n---\n{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistrationToken, metadata: {name: join}}"))
	account, err := hub.ServiceAccountConfig(ctx, "default", "fleet-controller")
	h.must(err)
	h.must(hub.WriteKubeconfig(dir+"/kubeconfig", account.BearerToken))
	scheme, err := daemon.NewScheme()
	h.must(err)
	h.admin, err = client.New(hub.Config(), client.Options{Scheme: scheme})
	h.must(err)

	secret := &corev1.Secret{}
	h.controller = &process.Process{
		Name: "controller", Path: filepath.Join(dir, "fleet-controller"), Log: dir + "/controller.log",
		Args: []string{"--kubeconfig", dir + "/kubeconfig", "--namespace", "default", "--api-server-url", hub.URL, "--api-server-ca-file", hub.CAFile, "--agents-on-loopback"},
		Ready: func(ctx context.Context) error {
			return h.admin.Get(ctx, client.ObjectKey{Namespace: "default", Name: "join"}, secret)
		},
	}
	b.Cleanup(func() {
		h.controller.Stop()
		b.Log("the controller's log ends with:\n" + h.controller.LogTail(3))
	})
	h.must(h.controller.Start(ctx))
	h.must(yaml.Unmarshal(secret.Data[protocol.TokenValuesKey], &h.values))
	return h
}

// awaitSettled looks at single objects until the last ones are done, so that waiting costs the hub little.
func (h *bareHub) awaitSettled() {
	ctx, cancel := context.WithTimeout(h.Context(), 20*time.Minute)
	defer cancel()
	h.must(wait.Until(ctx, func() error {
		var requests v1alpha1.ClusterRegistrationList
		if h.must(h.admin.List(ctx, &requests, client.Limit(1))); len(requests.Items) > 0 {
			return fmt.Errorf("the registration %s is left", requests.Items[0].Name)
		}
		return nil
	}))
	var clusters v1alpha1.ClusterList
	if h.must(h.admin.List(ctx, &clusters)); len(clusters.Items) != *registerClusters {
		h.Fatalf("there are %d Clusters", len(clusters.Items))
	}
	for _, cluster := range clusters.Items {
		h.must(wait.Until(ctx, func() error {
			if cluster.Status.Agent.Version != "" {
				return nil
			}
			h.must(h.admin.Get(ctx, client.ObjectKeyFromObject(&cluster), &cluster))
			return containsAll(cluster.Status.Agent.Version, "v1")
		}))
	}
}

// usage returns the processor time of each part so far, and the API server's count of requests.
func (h *bareHub) usage() map[string]float64 {
	totals := map[string]float64{}
	for name, pid := range map[string]int{"agents": os.Getpid(), "controller": h.controller.PID(), "apiserver": h.plane.Hub().APIServer.PID(), "etcd": h.plane.Etcd.PID()} {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		h.must(err)
		_, rest, _ := strings.Cut(string(stat), ") ")
		// User and system time, in ticks of 10 ms.
		for _, field := range strings.Fields(rest)[11:13] {
			ticks, err := strconv.ParseFloat(field, 64)
			h.must(err)
			totals[name+"-cpu-ms"] += 10 * ticks
			totals["total-cpu-ms"] += 10 * ticks
		}
	}
	metrics, err := discovery.NewDiscoveryClientForConfigOrDie(h.plane.Hub().Config()).RESTClient().Get().AbsPath("/metrics").DoRaw(h.Context())
	h.must(err)
	for _, match := range regexp.MustCompile(`(?m)^apiserver_request_total\{.*verb="(\w+)".*\} (\S+)$`).FindAllStringSubmatch(string(metrics), -1) {
		count, err := strconv.ParseFloat(match[2], 64)
		h.must(err)
		if totals["requests"] += count; match[1] != "GET" && match[1] != "LIST" && match[1] != "WATCH" {
			totals["writes"] += count
		}
	}
	return totals
}
