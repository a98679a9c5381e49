package builtin_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/builder/builtin"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

var hub client.Client

func TestMain(m *testing.M) {
	plane, err := controlplane.Start(context.Background(), controlplane.Options{})
	if err == nil {
		defer plane.Stop()
		hub, err = client.New(plane.Hub().Config(), client.Options{})
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// site is a running registry, with a namespace of its own for its Secret.
type site struct {
	*testing.T
	builtin.Options
	writer *builtin.Writer
	client *registry.Client
}

func start(t *testing.T, tlsDir string) *site {
	s := &site{T: t, Options: builtin.Options{Hub: hub, Dir: t.TempDir(), TLSDir: tlsDir, Interval: 50 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)}}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "registry-"}}
	must.OK(s, hub.Create(t.Context(), namespace))
	s.Namespace = namespace.Name
	must.OK(s, hub.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: protocol.BuiltInRegistrySecret}}))
	for _, listener := range []*net.Listener{&s.Readers, &s.Writers} {
		var err error
		*listener, err = net.Listen("tcp", "127.0.0.1:0")
		must.OK(s, err)
	}
	s.Address = s.Readers.Addr().String()
	server, err := builtin.Open(t.Context(), s.Options)
	must.OK(s, err)
	stopped := make(chan error)
	go func() { stopped <- server.Start(t.Context()) }()
	t.Cleanup(func() { must.OK(s, <-stopped) })
	s.writer = builtin.NewWriter(hub, s.Namespace, s.Writers.Addr().String())
	s.client, err = registry.NewClient(s.writer.Options())
	must.OK(s, err)
	return s
}

func (s *site) secret() *corev1.Secret {
	secret := &corev1.Secret{}
	must.OK(s, hub.Get(s.Context(), client.ObjectKey{Namespace: s.Namespace, Name: protocol.BuiltInRegistrySecret}, secret))
	return secret
}

func (s *site) login(namespace string) string {
	return namespace + ":" + protocol.PullPassword(s.secret().Data[protocol.RegistryPullKey], namespace)
}

func blobOf(mediaType, content string) oci.Blob {
	return oci.Blob{Descriptor: ocispec.Descriptor{MediaType: mediaType, Digest: digest.FromString(content), Size: int64(len(content))}, Data: []byte(content)}
}

// push publishes as a builder does, and so tries again if a collection came between the blob and its manifest.
func (s *site) push(path, content string) (manifest, blob digest.Digest) {
	config := blobOf("application/json", content)
	document := blobOf(ocispec.MediaTypeImageManifest, fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "config": {"mediaType": "application/json", "digest": %q, "size": %d}, "layers": []}`,
		ocispec.MediaTypeImageManifest, config.Descriptor.Digest, config.Descriptor.Size))
	repository := s.client.Repository(oci.Repository{Host: s.Address, Path: path})
	wait.For(s.T, "a push", func() error {
		return errors.Join(repository.PushBlob(s.Context(), config), repository.PushManifest(s.Context(), document, ""))
	})
	return document.Descriptor.Digest, config.Descriptor.Digest
}

// ask makes a request as an agent does, trusting what the Secret says.
func (s *site) ask(login, method, address, path string) (int, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if config.RootCAs.AppendCertsFromPEM(s.secret().Data[protocol.RegistryTrustKey]); address != s.Address {
		config.ServerName = "fleet-registry-writer"
	}
	request, err := http.NewRequestWithContext(s.Context(), method, "https://"+address+path, nil)
	must.OK(s, err)
	request.Header.Set("Accept", ocispec.MediaTypeImageManifest)
	if user, password, found := strings.Cut(login, ":"); found {
		request.SetBasicAuth(user, password)
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (s *site) await(want int, login, path string) {
	s.Helper()
	wait.For(s.T, path, func() error {
		if got, err := s.ask(login, http.MethodGet, s.Address, path); got != want {
			return errors.Join(fmt.Errorf("the answer is %d, not %d", got, want), err)
		}
		return nil
	})
}

func TestACredentialReadsItsOwnNamespaceAndWritesNothing(t *testing.T) {
	s := start(t, "")
	manifest, blob := s.push("shop/web", "shop's")
	foreignManifest, foreignBlob := s.push("shop-two/web", "another's")
	data, writers := s.secret().Data, s.Writers.Addr().String()
	shop, all, builder := s.login("shop"), "all.namespaces:"+string(data["readPassword"]), "builder:"+string(data["writePassword"])
	own, foreign := "/v2/shop/web/manifests/"+manifest.String(), "/v2/shop-two/web/manifests/"+foreignManifest.String()
	for _, test := range []struct {
		login, method, address, path string
		want                         int
	}{
		{shop, "GET", s.Address, "/v2/", 200},
		{shop, "GET", s.Address, own, 200},
		{shop, "HEAD", s.Address, "/v2/shop/web/blobs/" + blob.String(), 200},
		{shop, "GET", s.Address, foreign, 403},
		{shop, "GET", s.Address, "/v2/shop/../shop-two/web/tags/list", 403},
		{shop, "GET", s.Address, "/v2/shop/%2e%2e/shop-two/web/tags/list", 403},
		{shop, "GET", s.Address, "/v2/shop/web/blobs/" + foreignBlob.String(), 404},
		{shop, "GET", s.Address, "/v2/_catalog", 403},
		{shop, "POST", s.Address, "/v2/shop/web/blobs/uploads/", 403},
		{shop, "DELETE", s.Address, own, 403},
		{"", "GET", s.Address, own, 401},
		{"shop:", "GET", s.Address, own, 401},
		{"shop-two" + strings.TrimPrefix(shop, "shop"), "GET", s.Address, foreign, 401},
		{all, "GET", s.Address, foreign, 200},
		{all, "GET", s.Address, "/v2/_catalog", 200},
		{all, "PUT", s.Address, own, 403},
		{s.login("all.namespaces"), "GET", s.Address, own, 401},
		{builder, "DELETE", s.Address, own, 401},
		{shop, "GET", writers, own, 401},
		{all, "DELETE", writers, own, 401},
		{builder, "GET", writers, own, 200},
	} {
		user, _, _ := strings.Cut(test.login, ":")
		if got, err := s.ask(test.login, test.method, test.address, test.path); got != test.want {
			t.Errorf("%q: %s %s gives %d, not %d: %v", user, test.method, test.path, got, test.want, err)
		}
	}
}

func TestWhatIsRemovedFromTheSecretIsMadeAgainWhileItRuns(t *testing.T) {
	s := start(t, "")
	s.push("shop/web", "before")
	old, secret := s.login("shop"), s.secret()
	secret.Data = nil
	must.OK(s, hub.Update(t.Context(), secret))
	s.await(http.StatusUnauthorized, old, "/v2/")
	s.await(http.StatusOK, s.login("shop"), "/v2/")
	s.push("shop/web", "after")
}

func TestReadersSeeTheOperatorsCertificateAndItsRenewal(t *testing.T) {
	dir := t.TempDir()
	renew := func() string {
		chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		// The key in ca.crt is an operator's slip.
		if err := errors.Join(err, os.WriteFile(dir+"/tls.crt", chain, 0o600), os.WriteFile(dir+"/tls.key", key, 0o600),
			os.WriteFile(dir+"/ca.crt", append(chain, key...), 0o600)); err != nil {
			t.Fatal(err)
		}
		return string(chain)
	}
	chain := renew()
	s := start(t, dir)
	for range 2 {
		wait.For(t, "the certificate to be served, and its CA alone to be offered", func() error {
			if trusted := string(s.secret().Data[protocol.RegistryTrustKey]); !strings.HasSuffix(trusted, chain) {
				return fmt.Errorf("agents are given %q", trusted)
			}
			config := &tls.Config{RootCAs: x509.NewCertPool()}
			config.RootCAs.AppendCertsFromPEM([]byte(chain))
			conn, err := tls.Dial("tcp", s.Address, config)
			if err != nil {
				return err
			}
			return conn.Close()
		})
		s.push("shop/web", "builders need no such certificate")
		chain = renew()
	}
}

func (s *site) awaitFreed(blob digest.Digest) {
	s.Helper()
	wait.For(s.T, "the space to be freed", func() error {
		if _, err := os.Stat(filepath.Join(s.Dir, "docker/registry/v2/blobs/sha256", blob.Encoded()[:2], blob.Encoded())); !errors.Is(err, fs.ErrNotExist) {
			return errors.New("the blob is on disk")
		}
		return nil
	})
}

func TestOnlyTheSpaceOfWhatWasRemovedIsFreed(t *testing.T) {
	s := start(t, "")
	old, oldBlob := s.push("shop/web", "old")
	_, keptBlob := s.push("shop/web", "kept")
	_, goneBlob := s.push("shop/gone", "of a deleted source")
	s.push("shop/gone", "kept")
	must.OK(s, s.client.Repository(oci.Repository{Host: s.Address, Path: "shop/web"}).DeleteManifest(t.Context(), old))
	s.awaitFreed(oldBlob)
	s.list()
	must.OK(s, s.writer.Remove(t.Context(), "shop/gone"))
	s.awaitFreed(goneBlob)
	s.await(http.StatusOK, s.login("shop"), "/v2/shop/web/blobs/"+keptBlob.String())
	for _, name := range []string{"shop", "../../store-id", "shop/.."} {
		if s.writer.Remove(t.Context(), name) == nil {
			t.Errorf("%q is taken for a repository", name)
		}
	}
	if left := s.list(); left != "[shop/web]" {
		t.Errorf("the repositories are %s", left)
	}
}

func (s *site) list() string {
	paths, err := s.writer.Repositories(s.Context())
	must.OK(s, err)
	return fmt.Sprint(paths)
}

func TestARepositoryThatABuildHasJustReadIsNotRemoved(t *testing.T) {
	s := start(t, "")
	manifest, _ := s.push("shop/web", "of a source that is deleted, and made again")
	s.list()
	_, err := s.client.Repository(oci.Repository{Host: s.Address, Path: "shop/web"}).Manifest(t.Context(), manifest)
	must.OK(s, err)
	if err := s.writer.Remove(t.Context(), "shop/web"); err == nil || s.list() != "[shop/web]" {
		t.Errorf("it is removed, or nothing says that it stays: %v", err)
	}
}

func TestTheStoresIDChangesOnlyWithALoss(t *testing.T) {
	s := start(t, "")
	id := func() string {
		id, err := s.writer.StoreID(t.Context())
		must.OK(s, err)
		return id
	}
	first := id()
	if _, err := builtin.Open(t.Context(), s.Options); err != nil || id() != first {
		t.Errorf("a restart changes the ID, or fails: %v", err)
	}
	if must.OK(s, os.RemoveAll(s.Dir)); id() == first {
		t.Error("a loss does not change the ID")
	}
}
