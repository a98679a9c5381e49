package e2e_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// newcomer is a further agent in the sandbox's first downstream cluster. It runs, and its Cluster lives, in a
// namespace of the test's name.
type newcomer struct {
	*testing.T
	box       *sandbox.Sandbox
	cluster   *sandbox.Cluster
	namespace string
}

func newNewcomer(t *testing.T, namespace string) newcomer {
	box := useSandbox(t)
	n := newcomer{t, box, box.Downstream[0], namespace}
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	must.OK(t, box.Hub.Client.Create(t.Context(), home))
	t.Cleanup(func() {
		must.OK(t, box.Hub.Client.DeleteAllOf(context.Background(), &v1alpha1.Cluster{}, client.InNamespace(namespace)))
		must.OK(t, box.Hub.Client.Delete(context.Background(), home))
	})
	return n
}

// helmInstall does what fleet cluster token says to.
func (n newcomer) helmInstall(tokenArgs []string, helmArgs ...string) {
	file := filepath.Join(n.TempDir(), "values.yaml")
	values := run(n.T, workDir, n.box.Program("fleet"), append([]string{"cluster", "token", "join", "-n", n.namespace}, tokenArgs...)...)
	must.OK(n.T, os.WriteFile(file, []byte(values), 0o600))
	chart, err := filepath.Abs("../charts/fleet-agent")
	must.OK(n.T, err)
	tool(n.T, "helm", append([]string{
		"upgrade", "--install", "fleet-agent", chart, "--kubeconfig", n.cluster.Kubeconfig, "-n", n.namespace, "--create-namespace", "-f", file,
	}, helmArgs...)...)
	n.Cleanup(func() {
		must.OK(n.T, client.IgnoreNotFound(n.cluster.Client.Delete(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.namespace}})))
	})
}

// startPod does a kubelet's work: it runs the agent with its Deployment's arguments, environment and service account.
func (n newcomer) startPod(env ...string) *process.Process {
	deployment := &appsv1.Deployment{}
	wait.For(n, "the agent's Deployment", func() error {
		return n.cluster.Client.Get(n.Context(), client.ObjectKey{Namespace: n.namespace, Name: v1alpha1.AgentName}, deployment)
	})
	pod, dir := deployment.Spec.Template.Spec, n.TempDir()
	account, err := n.cluster.ServiceAccountConfig(n.Context(), n.namespace, pod.ServiceAccountName)
	must.OK(n.T, err)
	must.OK(n.T, n.cluster.WriteKubeconfig(dir+"/kubeconfig", account.BearerToken))
	port, err := process.ReservePort()
	must.OK(n.T, err)
	for _, variable := range pod.Containers[0].Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	agent := &process.Process{
		Name: "fleet-agent", Path: n.box.Program("fleet-agent"), Env: env, Log: dir + "/log", Grace: wait.Timeout,
		// The later flags stand in for the pod's own files and network.
		Args:  append(pod.Containers[0].Args, "--kubeconfig", dir+"/kubeconfig", "--cache-dir", dir+"/cache", "--health-addr", port.Addr),
		Ready: process.AnswersOK("http://" + port.Addr + pod.Containers[0].ReadinessProbe.HTTPGet.Path),
	}
	n.Cleanup(func() {
		agent.Kill()
		if port.Release(); n.Failed() {
			n.Log(agent.LogTail(20))
		}
	})
	ctx, cancel := context.WithTimeout(n.Context(), wait.Timeout)
	defer cancel()
	must.OK(n.T, agent.Start(ctx))
	return agent
}

// awaitCluster waits until the description of the namespace's one Cluster holds all the parts.
func (n newcomer) awaitCluster(parts ...string) {
	n.Helper()
	wait.For(n, "the Cluster", func() error {
		var list v1alpha1.ClusterList
		if must.OK(n.T, n.box.Hub.Client.List(n.Context(), &list, client.InNamespace(n.namespace))); len(list.Items) != 1 {
			return fmt.Errorf("there are %d", len(list.Items))
		}
		cluster := list.Items[0]
		ready := conditions.Get(cluster.Status.Conditions, v1alpha1.ConditionReady)
		return containsAll(fmt.Sprintf("Ready=%s %s %s %v %+v", ready.Status, ready.Reason, ready.Message, cluster.Labels, cluster.Status.Agent.AgentReport), parts...)
	})
}

func TestTheHubInstallsAnAgentThatRegisters(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t, "imported")
	kubeconfig, err := os.ReadFile(n.cluster.Kubeconfig)
	must.OK(t, err)
	meta := metav1.ObjectMeta{Namespace: n.namespace, Name: "edge"}
	must.OK(t, n.box.Hub.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"value": kubeconfig}}))
	must.OK(t, n.box.Hub.Client.Create(t.Context(), &v1alpha1.Cluster{ObjectMeta: meta, Spec: v1alpha1.ClusterSpec{
		KubeConfigSecret: "edge", AgentSettings: v1alpha1.AgentSettings{AgentNamespace: n.namespace},
	}}))
	n.startPod()
	n.awaitCluster("Ready=True", "Namespace:imported", "KubernetesVersion:v1.", "Image:"+sandbox.AgentImage)
}

func TestAChartInstallRegistersAndTheHubUpgradesIt(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t, "charted")
	n.helmInstall([]string{"--label", "store=1000000"}, "--set", "image.tag=old,extraArgs={--heartbeat-interval=1s}")
	old := n.startPod()
	n.awaitCluster("Ready=True", "store:1000000", "Image:"+sandbox.AgentImage+" Upgrading:false")

	next := n.startPod()
	old.Stop()
	wait.For(t, "the new agent to take over", func() error { return containsAll(next.LogTail(20), "connected to the hub") })
}

func TestAnAgentFollowsProxySettingsAndTLSModes(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t, "proxied")
	hubURL, caFile := serveHubAgain(t, n.box)
	proxyURL, tunnels := serveTunnels(t, strings.TrimPrefix(hubURL, "https://"))
	// The system's store has the authority behind hubURL. The token's values have the hub's own.
	token, store := []string{"--api-server-url", hubURL}, "SSL_CERT_FILE="+caFile

	n.helmInstall(token, "--set", "agentTLSMode=strict,proxy="+proxyURL)
	agent := n.startPod(store)
	wait.For(t, "the refusal", func() error { return containsAll(agent.LogTail(20), "certificate signed by unknown authority") })
	agent.Stop()

	n.helmInstall(token, "--set", "acceptUpgrades=false,proxy="+proxyURL)
	tunnels.Store(0)
	agent = n.startPod(store)
	n.awaitCluster("Ready=True")
	if agent.Stop(); tunnels.Swap(0) == 0 {
		t.Error("the agent went round the proxy")
	}

	n.helmInstall(token, "--set", "acceptUpgrades=false,noProxy=0.0.0.0/32,proxy="+proxyURL)
	agent = n.startPod(store)
	wait.For(t, "a connection", func() error { return containsAll(agent.LogTail(20), "connected to the hub") })
	if tunnels.Load() > 0 {
		t.Error("the agent used the proxy against noProxy")
	}
}

// serveHubAgain serves the hub on loopback under another authority. The URL names this machine as 0.0.0.0, since Go
// never sends a request for a loopback address through a proxy.
func serveHubAgain(t *testing.T, box *sandbox.Sandbox) (address, caFile string) {
	certificates, key, err := cert.GenerateSelfSignedCertKey("0.0.0.0", nil, nil)
	must.OK(t, err)
	pair, err := tls.X509KeyPair(certificates, key)
	must.OK(t, err)
	target, err := url.Parse(box.Hub.URL)
	must.OK(t, err)
	proxy, quiet := httputil.NewSingleHostReverseProxy(target), log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(box.Hub.TokenConfig(""))
	must.OK(t, err)
	server := httptest.NewUnstartedServer(proxy)
	server.TLS, server.Config.ErrorLog, proxy.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, quiet, quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	caFile = filepath.Join(t.TempDir(), "store.pem")
	must.OK(t, os.WriteFile(caFile, certificates, 0o600))
	return strings.Replace(server.URL, "127.0.0.1", "0.0.0.0", 1), caFile
}

// serveTunnels runs a proxy that leads to one host alone, and counts its tunnels.
func serveTunnels(t *testing.T, host string) (address string, count *atomic.Int32) {
	count = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upstream, err := net.Dial("tcp", host)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		agent, _, err := http.NewResponseController(w).Hijack()
		if err != nil || r.Method != http.MethodConnect || r.Host != host {
			t.Errorf("the proxy is asked to %s %s: %v", r.Method, r.Host, err)
			return
		}
		defer agent.Close()
		count.Add(1)
		fmt.Fprint(agent, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(agent, upstream) }()
		_, _ = io.Copy(upstream, agent)
	}))
	t.Cleanup(server.Close)
	return server.URL, count
}

func TestAnUnusableHubURLIsNamedOnTheTokenAndTheCluster(t *testing.T) {
	n := newNewcomer(t, "no-address")
	must.OK(t, n.box.Hub.Client.Create(t.Context(), &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: n.namespace, Name: "edge"}}))
	controller, args := n.box.Controller, n.box.Controller.Args
	restart := func(extra ...string) {
		controller.Args = slices.Concat(args, extra)
		must.OK(t, controller.Restart(t.Context()))
	}
	defer restart()
	for flag, want := range map[string]string{"--agents-on-loopback=false": "HubURLLoopback", "--api-server-url=": "HubURLMissing"} {
		restart(flag)
		n.awaitCluster("Ready=False "+want, "--api-server-url")
		token := &v1alpha1.ClusterRegistrationToken{ObjectMeta: metav1.ObjectMeta{Namespace: n.namespace, Name: strings.ToLower(want)}}
		must.OK(t, n.box.Hub.Client.Create(t.Context(), token))
		out, err := exec.CommandContext(t.Context(), n.box.Program("fleet"), "cluster", "token", token.Name, "-n", n.namespace, "--kubeconfig", n.box.Hub.Kubeconfig).CombinedOutput()
		must.OK(t, n.box.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(token), token))
		ready := conditions.Get(token.Status.Conditions, v1alpha1.ConditionReady)
		if err == nil || string(ready.Reason) != want || !strings.Contains(string(out), ready.Message) {
			t.Errorf("the token says %+v, and fleet cluster token %v: %s", ready, err, out)
		}
	}
}
