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

	"github.com/google/go-cmp/cmp"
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
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// depotKey signs what the tests of copying publish. Keys are slow to make.
var depotKey = sync.OnceValues(func() (*signing.Signer, []byte) {
	pair := orPanic(signing.GenerateKey(nil))
	return orPanic(signing.LoadKey(pair.Private, nil)), pair.Public
})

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
	_, public := depotKey()
	orPanic(0, os.WriteFile(d.pub, public, 0o600))
	return d
}

func (d *depot) failWhen(fails func(*http.Request) bool) { d.failing.Store(&fails) }

func (d *depot) repository() *registry.Repository {
	return orPanic(registry.NewClient(registry.Options{})).Repository(orPanic(oci.ParseRepository(d.repo)))
}

// publish signs a set with a bundle for each path, and gives it the tags.
func (d *depot) publish(bundles map[string]*bundle.Bundle, tags ...string) *publish.Result {
	signer, _ := depotKey()
	var list []publish.Bundle
	for path, content := range bundles {
		list = append(list, publish.Bundle{Path: path, Content: content})
	}
	slices.SortFunc(list, func(a, b publish.Bundle) int { return strings.Compare(a.Path, b.Path) })
	publisher := publish.Publisher{Client: orPanic(registry.NewClient(registry.Options{})), Signer: signer}
	return orPanic(publisher.Publish(d.t.Context(), publish.Source{Repository: d.repository().Name()}, list, tags...))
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
		img := orPanic(random.Image(2048, 2))
		config := orPanic(img.ConfigFile())
		config.OS, config.Architecture = platform.OS, arch
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: orPanic(mutate.ConfigFile(img, config)), Descriptor: v1.Descriptor{Platform: platform}})
	}
	tagged = d.Host + "/" + path + ":" + tag
	orPanic(0, remote.WriteIndex(orPanic(name.ParseReference(tagged)), index))
	return tagged, d.Host + "/" + path + "@" + orPanic(index.Digest()).String()
}

// platformsOfCopy checks every byte of the copy of an image, and returns its platforms.
func (d *depot) platformsOfCopy(image string) (platforms []string) {
	d.t.Helper()
	index, err := remote.Index(orPanic(name.ParseReference(d.Host + "/images/" + strings.Replace(image, ":", "-", 1))))
	if err == nil {
		err = validate.Index(index)
	}
	if err != nil {
		d.t.Fatalf("the copy of %s: %v", image, err)
	}
	for _, entry := range orPanic(index.IndexManifest()).Manifests {
		platforms = append(platforms, entry.Platform.Architecture)
	}
	return platforms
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
	orPanic(0, json.Unmarshal([]byte(bundleOK(t, append(args, "-o", "json")...).stdout), &result))
	return result
}

func wantSame[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// bothWays runs a test with mirror, and with export and import. The flags are split as each command takes them.
func bothWays(t *testing.T, test func(t *testing.T, args func(from, to string, flags ...string) []string)) {
	t.Run("mirror", func(t *testing.T) {
		t.Parallel()
		test(t, func(from, to string, flags ...string) []string { return append([]string{"mirror", from, to}, flags...) })
	})
	t.Run("archive", func(t *testing.T) {
		t.Parallel()
		test(t, func(from, to string, flags ...string) []string {
			file := filepath.Join(t.TempDir(), "shop.tar")
			isExports := func(flag string) bool {
				return flag == "--images" || strings.HasPrefix(flag, "--platform=") || strings.HasPrefix(flag, "--except-image=")
			}
			bundleOK(t, append([]string{"export", from, "-f", file}, slices.DeleteFunc(slices.Clone(flags), func(f string) bool { return !isExports(f) })...)...)
			return append([]string{"import", file, to}, slices.DeleteFunc(flags, func(f string) bool { return isExports(f) && f != "--images" })...)
		})
	})
}

func TestACopyKeepsDigestsAndSignaturesAndWritesOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		for _, referrers := range []bool{true, false} {
			from, to := newDepot(t, referrers), newDepot(t, !referrers)
			set := from.publish(twoBundles("web:1"), "v1").Set
			got := bundleOK(t, args(from.repo+":v1", to.repo, "--key", from.pub)...)
			wantSame(t, "the output", to.repo+"@"+set.Digest.String()+"\n", got.stdout)
			original := bundleOK(t, "verify", from.repo+":v1", "--key", from.pub).stdout
			wantSame(t, "what verify shows", strings.ReplaceAll(original, from.Host, to.Host), bundleOK(t, "verify", to.repo+":v1", "--key", from.pub).stdout)

			before := len(to.Writes())
			wantSame(t, "parts written again", 0, copyResult(t, args(from.repo+":v1", to.repo)...).Written)
			wantSame(t, "requests that write", before, len(to.Writes()))
			wantSame(t, "parts written for another tag", 1, copyResult(t, args(from.repo+":v1", to.repo+":stable")...).Written)
		}
	})
}

func TestNothingIsCopiedUnlessEveryBundleIsTrusted(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		from, to := newDepot(t, true), newDepot(t, true)
		web := from.publish(twoBundles("web:1"), "v1").Bundles[1].Ref.Digest
		repository := from.repository()
		tag := "sha256-" + web.Encoded() + ".sig"
		orPanic(0, repository.DeleteManifest(t.Context(), orPanic(repository.Tagged(t.Context(), tag)).Descriptor.Digest, tag))
		for _, referrer := range orPanic(repository.Referrers(t.Context(), web)) {
			orPanic(0, repository.DeleteManifest(t.Context(), referrer.Digest))
		}
		bundleFails(t, "the bundle web ("+oci.Short(web)+"): it has no signature; if it was copied, the tool likely left the signatures behind",
			args(from.repo+":v1", to.repo, "--key", from.pub)...)
		bundleFails(t, "sign it as", args(from.repo+":v1", to.repo, "--key", "testdata/archive-format-1.pub")...)
		bundleFails(t, "keep for themselves", args(from.repo+":v1", to.repo+":sha256-1")...)
		bundleFails(t, "check which is meant", args(from.repo+":v1", to.repo+"@"+web.String())...)
		wantSame(t, "writes", 0, len(to.Writes()))
	})
}

func TestAnInterruptedCopyLeavesNoTagAndGoesOn(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		from := newDepot(t, true)
		from.publish(twoBundles("web:1"), "v1")
		whole := newDepot(t, true)
		all := copyResult(t, args(from.repo+":v1", whole.repo)...).Written
		for _, allowed := range []int{0, len(whole.Writes()) / 3, len(whole.Writes()) * 2 / 3, len(whole.Writes()) - 8} {
			to, writes := newDepot(t, true), atomic.Int64{}
			to.failWhen(func(r *http.Request) bool {
				return r.Method != http.MethodGet && r.Method != http.MethodHead && writes.Add(1) > int64(allowed)
			})
			command := args(from.repo+":v1", to.repo)
			bundleFails(t, "the same command goes on", command...)
			if slices.ContainsFunc(to.tags(), func(tag string) bool { return tag == "v1" || strings.HasPrefix(tag, "set-") }) {
				t.Errorf("after %d writes, the set has a tag: %v", allowed, to.tags())
			}
			to.failing.Store(nil)
			if rest := copyResult(t, command...).Written; allowed > 0 && rest >= all {
				t.Errorf("after %d writes, the next run wrote %d parts of %d", allowed, rest, all)
			}
			bundleOK(t, "verify", to.repo+":v1", "--key", from.pub)
		}
	})
}

func TestImagesAreCopiedForTheChosenPlatforms(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		from, to := newDepot(t, true), newDepot(t, false)
		web, _ := from.pushImage("shop/web", "1")
		_, pinned := from.pushImage("shop/pinned", "1")
		listed, _ := from.pushImage("shop/listed", "1")
		from.publish(map[string]*bundle.Bundle{"web": podBundle(web, listed), "api": podBundle(pinned), "own": podBundle(from.Host + "/absent:1")}, "v1")
		command := args(from.repo+":v1", to.repo, "--images", "--platform=linux/arm64", "--except-image="+from.Host+"/absent")
		wantSame(t, "images", 3, len(copyResult(t, command...).Images))
		wantSame(t, "platforms of a tag", []string{"arm64"}, to.platformsOfCopy(web))
		wantSame(t, "platforms of fleet.yaml's image", []string{"arm64"}, to.platformsOfCopy(listed))
		wantSame(t, "platforms of a digest", []string{"amd64", "arm64"}, to.platformsOfCopy(pinned))
		before := len(to.Writes())
		bundleOK(t, command...)
		wantSame(t, "requests that write", before, len(to.Writes()))
	})
}

func TestMistakesInCopyingAreNamedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	from, to := newDepot(t, true), newDepot(t, true)
	web, _ := from.pushImage("shop/web", "1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle(web)}, "v1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle(web + "0")}, "v2")
	plain := filepath.Join(t.TempDir(), "plain.tar")
	bundleOK(t, "export", from.repo+":v1", "-f", plain)
	for want, args := range map[string][]string{
		"the image " + web + "0 (of web): not found; to go on without it": {"mirror", from.repo + ":v2", to.repo, "--images"},
		"none of the chosen platforms, but for linux/amd64, linux/arm64":  {"mirror", from.repo + ":v1", to.repo, "--images", "--platform", "linux/s390x"},
		`"amd64" is not OS/ARCH`:          {"mirror", from.repo + ":v1", to.repo, "--images", "--platform", "amd64"},
		"add --images":                    {"mirror", from.repo + ":v1", to.repo, "--platform", "linux/amd64"},
		`"images" is not HOST or`:         {"mirror", from.repo + ":v1", to.repo, "--images", "--image-registry", "images"},
		"neither a :TAG nor":              {"mirror", from.repo, to.repo},
		"give the arguments":              {"mirror", from.repo},
		"with -f":                         {"export", from.repo + ":v1"},
		"not a regular file":              {"export", from.repo + ":v1", "-f", t.TempDir()},
		"--since: read tag v0":            {"export", from.repo + ":v1", "-f", plain, "--since", from.repo + ":v0"},
		"exported without --images":       {"import", plain, to.repo, "--images"},
		"it is not an archive that":       {"import", from.pub, to.repo},
		"name the file that \"fleet bund": {"import", t.TempDir(), to.repo},
	} {
		bundleFails(t, want, args...)
	}
	wantSame(t, "writes", 0, len(to.Writes()))
}

func TestImagesListsThoseOfEveryCustomization(t *testing.T) {
	from := newDepot(t, true)
	enterNewDir(t, map[string]string{
		"web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"web/templates/job.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {helm.sh/hook: pre-install}},
  spec: {template: {spec: {initContainers: [{image: busybox}], containers: [{image: "{{ required "image" .Values.image }}"}]}}}}`,
		"web/fleet.yaml": `images: [a.example/operand:2]
targetCustomizations:
- {name: dev, clusterName: dev, helm: {values: {image: "a.example/web:dev"}}}
- {name: prod, clusterName: prod, helm: {values: {image: "a.example/web:1"}}}
- {name: odd, clusterName: odd, helm: {values: {image: "Not An Image"}}}`,
	})
	bundleOK(t, "push", from.repo+":v1", "web", "--unsigned")
	got := bundleOK(t, "images", from.repo+":v1")
	wantSame(t, "images", "a.example/operand:2\na.example/web:1\na.example/web:dev\ndocker.io/library/busybox:latest\n", got.stdout)
	if !strings.Contains(got.stderr, `the bundle web: "Not An Image" is not the name of an image`) {
		t.Errorf("there is no warning of the malformed name in:\n%s", got.stderr)
	}
	orPanic(0, os.WriteFile("web/fleet.yaml", []byte("images: [operand]\n"), 0o600))
	got = runCLI(t, "", "bundle", "build", "web")
	if all := fmt.Sprint(got.err, got.stderr); got.err == nil || !strings.Contains(all, "neither a tag nor a digest") {
		t.Errorf("an image with no tag gave: %s", all)
	}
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
	orPanic(0, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server.Listener.Addr().String(), caFile
}

func TestEachRegistryOfAMirrorGetsItsOwnCredential(t *testing.T) {
	from, to := newDepot(t, true), newDepot(t, true)
	source, sourceCA := from.behindLogin("reader")
	site, siteCA := to.behindLogin("writer")
	from.pushImage("shop/web", "1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle(source + "/shop/web:1")}, "v1")
	enterNewDir(t, map[string]string{"config.json": fmt.Sprintf(`{"auths": {%q: {"username": "reader", "password": "reader's password"}}}`, source)})
	t.Setenv("DOCKER_CONFIG", ".")
	args := []string{"mirror", source + "/fleet/shop:v1", site + "/fleet/shop", "--images", "--source-ca-file", sourceCA, "--ca-file", siteCA}
	bundleFails(t, `log in with "docker login"`, args...)
	if got := runCLI(t, "writer's password\n", slices.Concat([]string{"bundle"}, args, []string{"--username", "writer", "--password-stdin"})...); got.err != nil {
		t.Fatal(got.err)
	}
	bundleOK(t, "verify", to.repo+":v1", "--key", from.pub)
	wantSame(t, "platforms", []string{"amd64", "arm64"}, to.platformsOfCopy(source+"/shop/web:1"))
}
