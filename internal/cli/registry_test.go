package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/builder/builtin"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const builtInAddress = "fleet-registry.tunnel.svc:5000"

// builtInSite is a built-in registry that only a port-forward reaches. The namespace tunnel holds its pod, and is its tenant.
type builtInSite struct {
	*testing.T
	hub      *controlplane.Cluster
	admin    client.Client
	readers  string
	manifest oci.Blob
}

func (s *builtInSite) apply(format string, args ...any) {
	s.Helper()
	must.OK(s, s.hub.Apply(s.Context(), "---\n"+strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", " ")))
}

func startBuiltIn(t *testing.T) *builtInSite {
	s := &builtInSite{T: t, hub: sharedHub(t)}
	admin, err := client.New(s.hub.Config(), client.Options{})
	must.OK(s, err)
	s.admin = admin
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: tunnel}}`)
	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: fleet-registry, namespace: tunnel}}`)
	options := builtin.Options{Hub: s.admin, Namespace: "tunnel", Address: builtInAddress, Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	for _, listener := range []*net.Listener{&options.Readers, &options.Writers} {
		*listener, err = (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must.OK(s, err)
	}
	s.readers = options.Readers.Addr().String()
	server, err := builtin.Open(t.Context(), options)
	must.OK(s, err)
	stopped := make(chan error)
	go func() { stopped <- server.Start(t.Context()) }()
	t.Cleanup(func() { must.OK(s, <-stopped) })

	writer, err := registry.NewClient(builtin.NewWriter(s.admin, "tunnel", options.Writers.Addr().String()).Options())
	must.OK(s, err)
	blob := func(mediaType, content string) oci.Blob {
		return oci.Blob{Descriptor: ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromString(content), Size: int64(len(content))}, Data: []byte(content)}
	}
	config := blob("application/json", "{}")
	// It is long enough to take many messages.
	s.manifest = blob(ocispec.MediaTypeImageManifest, fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "layers": [], "annotations": {"a": %q},
		"config": {"mediaType": "application/json", "digest": %q, "size": 2}}`, ocispec.MediaTypeImageManifest, strings.Repeat("a", 200_000), config.Descriptor.Digest))
	repository := writer.Repository(oci.Repository{Host: builtInAddress, Path: "tunnel/shop"})
	wait.For(t, "a push", func() error {
		return errors.Join(repository.PushBlob(t.Context(), config), repository.PushManifest(t.Context(), s.manifest, ""))
	})
	return s
}

// runPod puts the registry's pod on a node that answers with the container runtimes' own port-forward server.
func (s *builtInSite) runPod() {
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		options, err := portforward.NewV4Options(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		portforward.ServePortForward(w, r, s, "registry", "", options, time.Hour, time.Hour, portforward.SupportedProtocols)
	}))
	s.Cleanup(kubelet.Close)
	_, port, _ := net.SplitHostPort(kubelet.Listener.Addr().String())
	s.apply(`{apiVersion: v1, kind: Node, metadata: {name: tunnel}}`)
	s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: registry, namespace: tunnel, labels: {app: fleet-registry}},
		spec: {nodeName: tunnel, containers: [{name: registry, image: registry}]}}`)
	node, pod := &corev1.Node{}, &corev1.Pod{}
	node.Name, pod.Namespace, pod.Name = "tunnel", "tunnel", "registry"
	must.OK(s, s.admin.Status().Patch(s.Context(), node, client.RawPatch("application/merge-patch+json", fmt.Appendf(nil,
		`{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %s}}}}`, port))))
	must.OK(s, s.admin.Status().Patch(s.Context(), pod, client.RawPatch("application/merge-patch+json", []byte(`{"status": {"phase": "Running"}}`))))
}

func (s *builtInSite) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	if port != 5000 {
		return fmt.Errorf("nothing listens on port %d", port)
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", s.readers)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, stream)
		_ = conn.Close()
	}()
	_, _ = io.Copy(stream, conn)
	return nil
}

func (s *builtInSite) grant(resource, verbs string) {
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %q, namespace: tunnel},
		rules: [{apiGroups: [""], resources: [%q], verbs: [%s]}]}`, filepath.Base(resource), resource, verbs)
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]q, namespace: tunnel},
		roleRef: {kind: Role, name: %[1]q}, subjects: [{kind: ServiceAccount, name: user, namespace: tunnel}]}`, filepath.Base(resource))
}

// connect returns the client that a hub's commands have, for a user with no rights yet.
func (s *builtInSite) connect() *registry.Client {
	s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: user, namespace: tunnel}}`)
	user, err := s.hub.ServiceAccountConfig(s.Context(), "tunnel", "user")
	must.OK(s, err)
	kube := &kubeFlags{kubeconfig: filepath.Join(s.TempDir(), "kubeconfig")}
	must.OK(s, s.hub.WriteKubeconfig(kube.kubeconfig, user.BearerToken))
	cmd := &cobra.Command{}
	reader, err := addHubRegistryFlags(cmd.Flags(), kube).client(cmd, builtInAddress)
	must.OK(s, err)
	return reader
}

func TestTheBuiltInRegistryIsReadThroughTheHubWithTheUsersRights(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	s := startBuiltIn(t)
	reader := s.connect()
	read := func(host string) error {
		_, err := reader.Repository(oci.Repository{Host: host, Path: "tunnel/shop"}).Manifest(t.Context(), s.manifest.Descriptor.Digest)
		return err
	}
	fails := func(host, message string) {
		t.Helper()
		wait.For(t, message, func() error {
			if err := read(host); err == nil || !strings.HasSuffix(err.Error(), message) {
				return errors.Join(errors.New("the read ended otherwise"), err)
			}
			return nil
		})
	}
	var root corev1.Secret
	must.OK(s, s.admin.Get(t.Context(), client.ObjectKey{Namespace: "tunnel", Name: protocol.BuiltInRegistrySecret}, &root))
	deliver := func(ca []byte, password string) {
		s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: fleet-registry-pull, namespace: tunnel},
			stringData: {reference: %q, cacerts: %q, agentUsername: tunnel, agentPassword: %q}}`, builtInAddress+"/tunnel", ca, password)
	}
	otherCA, _, err := cert.GenerateSelfSignedCertKey("other", nil, nil)
	must.OK(s, err)
	deliver(otherCA, "old")

	fails(builtInAddress, "you need get on the Secret fleet-registry-pull in the namespace tunnel")
	s.grant("secrets", "get")
	fails(builtInAddress, "you need list on pods in the namespace tunnel")
	s.grant("pods", "list")
	fails(builtInAddress, "no running pod; see the Deployment tunnel/fleet-registry")
	s.runPod()
	fails(builtInAddress, "you need get and create on pods/portforward in the namespace tunnel")
	s.grant("pods/portforward", "get, create")
	fails(builtInAddress, "signed by unknown authority; give the registry's CA")
	deliver(root.Data[protocol.RegistryTrustKey], "old")
	wait.For(t, "the old password to be refused", func() error {
		if err := read(builtInAddress); !registry.Denied(err) {
			return errors.Join(errors.New("the read ended otherwise"), err)
		}
		return nil
	})
	deliver(root.Data[protocol.RegistryTrustKey], protocol.PullPassword(root.Data[protocol.RegistryPullKey], "tunnel"))
	must.OK(s, read(builtInAddress))
	fails("fleet-registry.other.svc:5000", "not the built-in registry's address, which the Secret tunnel/fleet-registry-pull names")
}
