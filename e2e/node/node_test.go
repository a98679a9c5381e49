package node

import (
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

var nodeFlag = flag.String("node", "", "what to run on: kubelet, inside isolate.sh, or kind")

const (
	// registriesDir is where containerd looks up how to reach each registry.
	registriesDir = "/run/registries"
	pauseImage    = "stand-in/pause:1"
	nginxImage    = "nginxinc/nginx-unprivileged:1.27-alpine"
)

// node is a cluster of one.
type node struct {
	kubeconfig string
	// hostIP is where the node and its pods reach this process.
	hostIP string
	// shell runs a script on the node, among its processes and in its network.
	shell []string
	// registry is the host:port of one that the node pulls from.
	registry string
}

func startNode(t *testing.T) *node {
	starts := map[string]func(*testing.T) *node{"kubelet": startKubelet, "kind": startKind}
	if *nodeFlag == "" {
		t.Skip("this needs root or Docker: run make test-node")
	}
	if starts[*nodeFlag] == nil {
		t.Fatalf("NODE is %q: use kubelet or kind", *nodeFlag)
	}
	n := starts[*nodeFlag](t)
	n.serveImages(t)
	return n
}

// serveImages starts a registry, which also stands in for Docker Hub.
func (n *node) serveImages(t *testing.T) {
	n.registry = n.expose(t, registryserver.New(t, registryserver.Options{}).Host)
	for _, host := range []string{n.registry, "docker.io"} {
		n.sh(t, fmt.Sprintf(`mkdir -p %[1]s && printf 'server = %[2]q\n[host.%[2]q]\n' > %[1]s/hosts.toml`, registriesDir+"/"+host, "http://"+n.registry))
	}
	dir := t.TempDir()
	run(t, "env", "CGO_ENABLED=0", "GOOS=linux", "go", "build", "-ldflags", "-s -w", "-o", dir, "./webserver")
	run(t, "tar", "-C", dir, "-cf", filepath.Join(dir, "layer.tar"), "--mode", "755", "webserver")
	layer, err := tarball.LayerFromFile(filepath.Join(dir, "layer.tar"))
	must.OK(t, err)
	for repository, entrypoint := range map[string][]string{pauseImage: {"/webserver", "pause"}, nginxImage: {"/webserver"}} {
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
			OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Entrypoint: entrypoint, User: "101"},
		})
		must.OK(t, err)
		image, err = mutate.AppendLayers(image, layer)
		must.OK(t, err)
		tag, err := name.NewTag(n.registry+"/"+repository, name.Insecure)
		must.OK(t, err)
		must.OK(t, remote.Write(tag, image))
	}
}

// expose lets the node reach an HTTP server on loopback, and returns the address to use.
func (n *node) expose(t *testing.T, addr string) string {
	listener, err := net.Listen("tcp", net.JoinHostPort(n.hostIP, "0"))
	must.OK(t, err)
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr}))
	must.OK(t, proxy.Listener.Close())
	proxy.Listener = listener
	proxy.Start()
	t.Cleanup(proxy.Close)
	return listener.Addr().String()
}
