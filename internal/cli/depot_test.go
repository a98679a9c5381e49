package cli

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/mirror"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

// depotSigner signs what depots hold. Keys are slow to make.
var depotSigner = sync.OnceValue(func() *signing.Signer {
	return must.Get(signing.LoadKey(must.Get(signing.GenerateKey(nil)).Private, nil))
})

// newPublisher returns one that signs nothing if signer is nil.
func newPublisher(signer *signing.Signer) *publish.Publisher {
	return &publish.Publisher{Client: must.Get(registry.NewClient(registry.Options{})), Signer: signer}
}

// depot is the repository fleet/shop in a registry of its own.
type depot struct {
	*registryserver.Registry
	t *testing.T
	// repo is its reference, and pub the file of the key that signs in it.
	repo, pub string
	// failing, while it holds a function, says which requests are refused.
	failing atomic.Pointer[func(*http.Request) bool]
}

func newDepot(t *testing.T, referrers bool) *depot {
	d := &depot{t: t, pub: filepath.Join(t.TempDir(), "cosign.pub")}
	d.Registry = registryserver.New(t, registryserver.Options{Referrers: referrers, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if fails := d.failing.Load(); fails != nil && (*fails)(r) {
				http.Error(w, "refused", http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
	}})
	d.repo = d.Host + "/fleet/shop"
	must.Do(os.WriteFile(d.pub, depotSigner().PublicKey(), 0o600))
	return d
}

func (d *depot) failWhen(fails func(*http.Request) bool) { d.failing.Store(&fails) }

func (d *depot) repository() *registry.Repository {
	return must.Get(registry.NewClient(registry.Options{})).Repository(must.Get(oci.ParseRepository(d.repo)))
}

// publish signs a set with a bundle for each path, and gives it the tags.
func (d *depot) publish(bundles map[string]*bundle.Bundle, tags ...string) *publish.Result {
	var list []publish.Bundle
	for path, content := range bundles {
		list = append(list, publish.Bundle{Path: path, Content: content})
	}
	slices.SortFunc(list, func(a, b publish.Bundle) int { return strings.Compare(a.Path, b.Path) })
	return must.Get(newPublisher(depotSigner()).Publish(d.t.Context(), publish.Source{Repository: d.repository().Name()}, list, tags...))
}

func (d *depot) tags() []string {
	tags, _ := d.repository().Tags(d.t.Context())
	slices.Sort(tags)
	return tags
}

// pushImage pushes an image for amd64 and arm64, and returns its name with the tag and with the digest.
func (d *depot) pushImage(path, tag string) (tagged, pinned string) {
	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"amd64", "arm64"} {
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		img := must.Get(random.Image(2048, 2))
		config := must.Get(img.ConfigFile())
		config.OS, config.Architecture = platform.OS, arch
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: must.Get(mutate.ConfigFile(img, config)), Descriptor: v1.Descriptor{Platform: platform}})
	}
	tagged = d.Host + "/" + path + ":" + tag
	must.Do(remote.WriteIndex(must.Get(name.ParseReference(tagged)), index))
	return tagged, d.Host + "/" + path + "@" + must.Get(index.Digest()).String()
}

// platformsOfCopy checks every byte of the copy of an image, and returns its platforms.
func (d *depot) platformsOfCopy(image string) (platforms []string) {
	d.t.Helper()
	index, err := remote.Index(must.Get(name.ParseReference(d.Host + "/images/" + strings.Replace(image, ":", "-", 1))))
	if err == nil {
		err = validate.Index(index)
	}
	if err != nil {
		d.t.Fatalf("the copy of %s: %v", image, err)
	}
	for _, entry := range must.Get(index.IndexManifest()).Manifests {
		platforms = append(platforms, entry.Platform.Architecture)
	}
	return platforms
}

// behindLogin serves a depot over TLS to one user, and returns the host and the file of its CA.
func (d *depot) behindLogin(user string) (host, caFile string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: d.Host})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, password, given := r.BasicAuth()
		if given && name != user {
			d.t.Errorf("the registry of %s got the credential of %s", user, name)
		}
		if password != user+"'s password" {
			w.Header().Set("WWW-Authenticate", `Basic realm="depot"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	d.t.Cleanup(server.Close)
	caFile = filepath.Join(d.t.TempDir(), "ca.pem")
	must.Do(os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server.Listener.Addr().String(), caFile
}

func podBundle(image string, listed ...string) *bundle.Bundle {
	pod := fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: web, image: %q}]}\n", image)
	return &bundle.Bundle{Config: bundle.Config{FleetYAML: bundle.FleetYAML{Images: listed}}, Files: bundle.Files{{Path: "pod.yaml", Data: []byte(pod)}}}
}

func twoBundles(web string) map[string]*bundle.Bundle {
	return map[string]*bundle.Bundle{"api": podBundle("api:1"), "web": podBundle(web)}
}

// bundleOK runs "fleet bundle", which must succeed.
func bundleOK(t *testing.T, args ...string) ran {
	t.Helper()
	got := runCLI(t, "", append([]string{"bundle"}, args...)...)
	if got.err != nil {
		t.Fatalf("fleet bundle %s: %v\n%s", strings.Join(args, " "), got.err, got.stderr)
	}
	return got
}

// bundleFails runs "fleet bundle", which must fail with the text.
func bundleFails(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := runCLI(t, "", append([]string{"bundle"}, args...)...); got.err == nil || !strings.Contains(got.err.Error(), want) {
		t.Errorf("fleet bundle %s: got the error %v, want %q", strings.Join(args, " "), got.err, want)
	}
}

func copyResult(t *testing.T, args ...string) (result mirror.Result) {
	t.Helper()
	must.Do(json.Unmarshal([]byte(bundleOK(t, append(args, "-o", "json")...).stdout), &result))
	return result
}
