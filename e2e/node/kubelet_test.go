package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// The network and these directories are the test's own, so nothing can collide with them.
const (
	nodeIP       = "10.244.0.1"
	podRange     = "10.244.0.0/24"
	serviceRange = "10.96.0.0/16"
	apiServiceIP = "10.96.0.1"
	stateDir     = "/var/lib/node/"
	logDir       = "/var/log/"
	socket       = "/run/containerd/containerd.sock"
)

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: node
clusters: [{name: node, cluster: {server: "https://` + nodeIP + `:6443", certificate-authority: %s}}]
users: [{name: node, user: {token: %s}}]
contexts: [{name: node, context: {cluster: node, user: node}}]
`

const containerdFormat = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "docker.io/` + pauseImage + `"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  cni = {bin_dir = %q, conf_dir = "` + stateDir + `cni"}
  registry = {config_path = "` + registriesDir + `"}
`

const cniConfig = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "` + podRange + `"}}]}`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix://` + socket + `
cgroupDriver: cgroupfs
oomScoreAdj: 0
failSwapOn: false
resolvConf: ""
clusterDomain: cluster.local
clusterDNS: [` + nodeIP + `]
volumePluginDir: ` + stateDir + `volume-plugins
evictionHard: {memory.available: 10Mi, nodefs.available: 100Mi, imagefs.available: 100Mi}
imageGCHighThresholdPercent: 100
`

// storage stands in for a provisioner, with a default class and one volume.
const storage = `---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local}
spec:
  storageClassName: local
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce]
  local: {path: ` + stateDir + `volume}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}
`

// startKubelet starts all of Kubernetes as processes. Only cluster DNS is a stand-in.
func startKubelet(t *testing.T) *node {
	if os.Getenv("FLEET_NODE_ISOLATED") == "" {
		t.Fatal("a kubelet would change this machine: run make test-node, which isolates it")
	}
	n := &node{hostIP: nodeIP, shell: []string{"bash", "-c"}}
	// The bridge keeps one address, or each new pod could change it under the others.
	n.sh(t, `set -e; ip link add cni0 address 02:00:00:00:00:01 type bridge; ip address add `+nodeIP+`/24 dev cni0; ip link set cni0 up
		ip route add default dev cni0; cd /proc/sys/net; echo 1 | tee ipv4/ip_forward bridge/bridge-nf-call-iptables`)
	n.startControlPlane(t)
	n.serveDNS(t)

	cniPlugins := "/usr/lib/cni"
	if _, err := exec.LookPath(cniPlugins + "/bridge"); err != nil {
		cniPlugins = "/opt/cni/bin"
	}
	write(t, stateDir+"cni/pods.conflist", cniConfig)
	start(t, "containerd", func() error { _, err := os.Stat(socket); return err },
		"--config", write(t, stateDir+"containerd.toml", fmt.Sprintf(containerdFormat, cniPlugins)))
	start(t, "kubelet", n.succeeds("wait", "node/node", "--for", "condition=Ready", "--timeout", "0"),
		"--config", write(t, stateDir+"kubelet.yaml", kubeletConfig), "--kubeconfig", n.kubeconfig, "--hostname-override", "node", "--node-ip", nodeIP)
	// The size of the connection table is the machine's, so it is left alone.
	start(t, "kube-proxy", func() error { _, err := n.trySh("exec 3<>/dev/tcp/127.0.0.1/10256"); return err },
		"--kubeconfig", n.kubeconfig, "--hostname-override", "node", "--cluster-cidr", podRange, "--conntrack-max-per-core", "0")

	must.OK(t, os.Mkdir(stateDir+"volume", 0o755))
	n.kubectl(t, "create", "--filename", write(t, stateDir+"storage.yaml", storage))
	return n
}

func (n *node) startControlPlane(t *testing.T) {
	certs, servingKey, err := cert.GenerateSelfSignedCertKey(nodeIP, []net.IP{net.ParseIP(apiServiceIP)}, []string{"kubernetes.default.svc"})
	must.OK(t, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	must.OK(t, err)
	token, ca, accountKey := rand.Text(), write(t, stateDir+"serving.crt", string(certs)), write(t, stateDir+"accounts.key", string(signingKey))
	n.kubeconfig = write(t, stateDir+"kubeconfig", fmt.Sprintf(kubeconfigFormat, ca, token))

	const etcd = "http://127.0.0.1:2379"
	start(t, "etcd", func() error { return process.AnswersOK(etcd + "/health")(t.Context()) },
		"--data-dir", stateDir+"etcd", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", "http://127.0.0.1:2380", "--unsafe-no-fsync")
	start(t, "kube-apiserver", n.succeeds("get", "--raw", "/readyz"),
		"--etcd-servers", etcd, "--advertise-address", nodeIP, "--service-cluster-ip-range", serviceRange,
		"--tls-cert-file", ca, "--tls-private-key-file", write(t, stateDir+"serving.key", string(servingKey)),
		"--token-auth-file", write(t, stateDir+"tokens.csv", token+",admin,admin,system:masters\n"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://kubernetes.default.svc", "--service-account-key-file", accountKey,
		"--service-account-signing-key-file", accountKey, "--kubelet-preferred-address-types", "InternalIP")
	client := []string{"--kubeconfig", n.kubeconfig, "--secure-port", "0", "--leader-elect=false"}
	start(t, "kube-scheduler", nil, client...)
	start(t, "kube-controller-manager", n.succeeds("get", "serviceaccount", "default"), append(client,
		"--service-account-private-key-file", accountKey, "--root-ca-file", ca, "--flex-volume-plugin-dir", stateDir+"volume-plugins")...)
}

// start runs a program until the test ends, and waits until it is ready.
func start(t *testing.T, program string, ready func() error, args ...string) {
	t.Helper()
	child := &process.Process{
		Name: program, Path: tools.Path(t, program), Args: args, Log: logDir + program + ".log",
		Died: func(death *process.DiedError) { t.Error(death) },
	}
	if ready != nil {
		child.Ready = func(context.Context) error { return ready() }
	}
	t.Cleanup(child.Stop)
	ctx, cancel := context.WithTimeout(t.Context(), 2*wait.Timeout)
	defer cancel()
	must.OK(t, child.Start(ctx))
}

// write returns the file's path.
func write(t *testing.T, path, content string) string {
	t.Helper()
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
