package builder_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/builder/build"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sigstoreserver"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func quickly() *metav1.Duration { return &metav1.Duration{Duration: 100 * time.Millisecond} }

func newSigner() *signing.Signer {
	return must.Get(signing.LoadKey(must.Get(signing.GenerateKey(nil)).Private, nil))
}

func trusting(signers ...*signing.Signer) *v1alpha1.TrustRule {
	rule := &v1alpha1.TrustRule{}
	for _, s := range signers {
		rule.Signers = append(rule.Signers, v1alpha1.Signer{Key: string(s.PublicKey())})
	}
	return rule
}

func (w *world) ciRepository() oci.Repository {
	return oci.Repository{Host: w.registry.Host, Path: "ci/shop"}
}

// pushSet does what fleet bundle push does, for a directory of each name with a ConfigMap of that value.
func (w *world) pushSet(by *signing.Signer, scope, tag string, values map[string]string) *publish.Result {
	files := fstest.MapFS{}
	for dir, value := range values {
		options, _ := strings.CutPrefix(value, "fleet.yaml=")
		if options == value {
			options = ""
		}
		files[dir+"/fleet.yaml"] = &fstest.MapFile{Data: []byte("defaultNamespace: shop\n" + options)}
		files[dir+"/config.yaml"] = &fstest.MapFile{Data: []byte(configMap(dir, value))}
	}
	built := must.Get(build.Tree(w.Context(), files, bundle.Scan{Name: "ci"}, build.Options{}))
	must.Do(built.Err())
	var bundles []publish.Bundle
	for _, outcome := range built.Bundles {
		bundles = append(bundles, publish.Bundle{Path: outcome.Path(), Content: outcome.Bundle})
	}
	publisher := publish.Publisher{Client: w.publisher.Client, Signer: by}
	return must.Get(publisher.Publish(w.Context(), publish.Source{Repository: w.ciRepository(), Scope: scope}, bundles, tag))
}

// followSet creates the OCIRepo "shop", which the world's waits are about from then on.
func (w *world) followSet(spec v1alpha1.OCIRepoSpec) {
	if w.kind, spec.PollingInterval = v1alpha1.OCIRepoKind, quickly(); spec.Repo == "" {
		spec.Repo = oci.Scheme + w.ciRepository().String()
	}
	must.Do(admin.Create(w.Context(), &v1alpha1.OCIRepo{ObjectMeta: w.meta("shop"), Spec: spec}))
}

func (w *world) editSet(change func(*v1alpha1.OCIRepoSpec)) {
	edit(w, "shop", func(repo *v1alpha1.OCIRepo) { change(&repo.Spec) })
}

func revisionOf(tag string, pushed *publish.Result) string {
	return tag + "@" + pushed.Set.Digest.String()
}

// wantRunning compares the Bundles that are not withdrawn with a set's.
func (w *world) wantRunning(pushed *publish.Result) {
	w.Helper()
	want, got := map[string]string{}, map[string]string{}
	for _, b := range pushed.Bundles {
		want[b.Path] = b.Ref.String()
	}
	for _, b := range w.bundles() {
		if !b.Spec.Withdrawn {
			got[b.Annotations[v1alpha1.PathAnnotation]] = b.Spec.Artifact.Reference()
		}
	}
	wantEqual(w.T, "artifacts by path", want, got)
}

// wantIdle waits for three more requests that a function lists, which must all be the one given, with no hub write.
func (w *world) wantIdle(requests func() []string, want string) {
	w.Helper()
	w.mu.Lock()
	w.hubWrites = nil
	w.mu.Unlock()
	start := len(requests())
	wait.For(w, "three polls", func() error {
		if seen := len(requests()) - start; seen < 3 {
			return fmt.Errorf("there were %d requests", seen)
		}
		return nil
	})
	wantEqual(w.T, "requests of idle polls", []string{want}, slices.Compact(requests()[start:]))
	w.mu.Lock()
	defer w.mu.Unlock()
	wantEqual(w.T, "hub writes of idle polls", nil, w.hubWrites)
}

func (w *world) registryRequests() (requests []string) {
	for _, r := range w.registry.Requests() {
		requests = append(requests, r.Method+" "+r.Path)
	}
	return requests
}

// reread does what the controller does on finding the hub restored from a backup.
func (w *world) reread(value string) {
	source := w.kind.New()
	source.SetNamespace(w.namespace)
	source.SetName("shop")
	must.Do(admin.Status().Patch(w.Context(), source, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"reread":"`+value+`"}}`))))
}

func (w *world) awaitReread(value string) *v1alpha1.SourceBuild {
	w.Helper()
	return w.report("shop", "the reread's echo", func(r *v1alpha1.SourceBuild) bool { return r.Reread == value })
}

// deleteSource deletes "shop", and checks that it waits for its Bundles.
func (w *world) deleteSource() {
	w.Helper()
	source := w.kind.New()
	must.Do(admin.Get(w.Context(), w.key("shop"), source))
	must.Do(admin.Delete(w.Context(), source))
	for name := range w.bundles() {
		w.bundle(name, "its deletion", func(b *v1alpha1.Bundle) bool { return b.DeletionTimestamp != nil })
		must.Do(admin.Get(w.Context(), w.key("shop"), source))
		w.letGo(name)
	}
	wait.For(w, "the source to go", func() error {
		if err := admin.Get(w.Context(), w.key("shop"), source); !apierrors.IsNotFound(err) {
			return fmt.Errorf("it has the finalizers %v", source.GetFinalizers())
		}
		return nil
	})
}

func TestAHubWithNoKeyFollowsATag(t *testing.T) {
	w, ci := newWorld(t), newSigner()
	w.configure = func(o *builder.Options) { o.Registry, o.Publisher = "", &publish.Publisher{} }
	w.restart()
	first := w.pushSet(ci, "", "main", map[string]string{"web": "1", "api": "fleet.yaml=name: backend\nhelm: {values: {at: '${ .ClusterName }'}}\n"})
	w.followSet(v1alpha1.OCIRepoSpec{Tag: "main", Settings: v1alpha1.Settings{ServiceAccount: "deployer"}})
	w.fails(v1alpha1.ReasonNoTrustRules, "spec.verify")
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.Verify = trusting(ci) })
	wantEqual(t, "set", first.Set.String(), w.built(revisionOf("main", first)).Set)
	w.wantRunning(first)
	bundles := w.bundles()
	wantEqual(t, "names", []string{"backend", "shop-web"}, slices.Sorted(maps.Keys(bundles)))
	backend := bundles["backend"]
	wantEqual(t, "labels", map[string]string{v1alpha1.OCIRepoNameLabel: "shop"}, backend.Labels)
	wantEqual(t, "targets", []v1alpha1.Target{v1alpha1.DefaultTarget()}, backend.Spec.TargetRestrictions)
	wantEqual(t, "service account", "deployer", backend.Spec.ServiceAccount)
	wantEqual(t, "facts and objects", []int{1, 1}, []int{len(backend.Spec.Artifact.Facts), backend.Spec.Artifact.ObjectCount})
	w.wantIdle(w.registryRequests, "HEAD /v2/ci/shop/manifests/main")
	w.restart()
	w.wantIdle(w.registryRequests, "HEAD /v2/ci/shop/manifests/main")

	second := w.pushSet(ci, "", "main", map[string]string{"web": "1", "jobs": "1"})
	w.built(revisionOf("main", second))
	w.wantRunning(second)
	wantEqual(t, "the unchanged Bundle's version", bundles["shop-web"].ResourceVersion, w.bundles()["shop-web"].ResourceVersion)
	wantEqual(t, "withdrawn", true, w.bundles()["backend"].Spec.Withdrawn)
	w.deleteSource()

	w.kind = v1alpha1.GitRepoKind
	w.push(map[string]string{"config.yaml": configMap("a", "1")})
	w.follow("shop", v1alpha1.GitRepoSpec{})
	w.fails(v1alpha1.ReasonNoRegistry, "--registry")
}

func TestASetThatIsNotWhollyTrustedNeverBecomesBundles(t *testing.T) {
	w, ci, stranger := newWorld(t), newSigner(), newSigner()
	good := w.pushSet(ci, w.namespace, "latest", map[string]string{"web": "good"})
	w.followSet(v1alpha1.OCIRepoSpec{})
	w.fails(v1alpha1.ReasonUntrustedSigner, "only the builder's key is trusted")
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.Verify = trusting(ci) })
	w.built(revisionOf("latest", good))
	refused := func(reason v1alpha1.Reason, text string) {
		t.Helper()
		wantEqual(t, "revision", revisionOf("latest", good), w.fails(reason, text).Revision)
		w.wantRunning(good)
	}
	w.pushSet(stranger, "", "latest", map[string]string{"web": "stranger's"})
	refused(v1alpha1.ReasonUntrustedSigner, "fleet bundle sign")
	w.pushSet(ci, "another", "latest", map[string]string{"web": "another tenant's"})
	refused(v1alpha1.ReasonUntrustedSigner, "another scope")

	repository := w.publisher.Client.Repository(w.ciRepository())
	must.Do(repository.PushManifest(t.Context(), must.Get(repository.Manifest(t.Context(), good.Bundles[0].Ref.Digest)), "latest"))
	refused(v1alpha1.ReasonInvalidArtifact, "one bundle, not a set")

	late := w.pushSet(nil, "", "latest", map[string]string{"web": "good", "api": "late"})
	refused(v1alpha1.ReasonUnsigned, "no signature")
	sign := func(ref oci.DigestRef) {
		subject := must.Get(artifact.ParseManifest(must.Get(repository.Manifest(t.Context(), ref.Digest)))).Descriptor
		must.Get(ci.Sign(t.Context(), repository, signing.Request{Subject: subject}))
	}
	sign(late.Set)
	refused(v1alpha1.ReasonUnsigned, "bundle api")
	sign(late.Bundles[0].Ref)
	w.built(revisionOf("latest", late))
	w.wantRunning(late)

	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.Verify = trusting(ci, stranger); spec.Verify.Threshold = 2 })
	w.fails(v1alpha1.ReasonUnsigned, "needs 2 different signers")
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) {
		spec.Verify.Threshold, spec.Verify.DeniedDigests = 1, []string{late.Bundles[1].Ref.Digest.String()}
	})
	w.fails(v1alpha1.ReasonUntrustedSigner, "denies this digest")
}

func TestAKeylessSetIsFollowedByRangeAndByDigest(t *testing.T) {
	const issuer = "https://issuer.example.com"
	w, services := newWorld(t), sigstoreserver.New(t)
	ci := must.Get(signing.NewKeyless(t.Context(), signing.Keyless{
		IdentityToken: sigstoreserver.Token(issuer, "ci@example.com"), FulcioURL: services.URL, RekorURL: services.URL,
	}))
	pushed := map[string]*publish.Result{}
	push := func(tags ...string) {
		for _, tag := range tags {
			pushed[tag] = w.pushSet(ci, "", tag, map[string]string{"web": tag})
		}
	}
	w.followSet(v1alpha1.OCIRepoSpec{Semver: ">=1.0.0 <2000", Verify: &v1alpha1.TrustRule{
		TrustedRoot: services.TrustedRoot, Signers: []v1alpha1.Signer{{Issuer: issuer, Subject: "ci@example.com"}},
	}})
	w.fails(v1alpha1.ReasonRepositoryNotFound, "fleet bundle push")
	push("0.9.0")
	w.fails(v1alpha1.ReasonRefNotFound, "newest: 0.9.0")
	push("1999", "2.0.0-rc.1", "v1.10.0", "1.9.0")
	w.built(revisionOf("v1.10.0", pushed["v1.10.0"]))
	w.wantIdle(w.registryRequests, "GET /v2/ci/shop/tags/list")

	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.DisablePolling = true })
	w.built(revisionOf("v1.10.0", pushed["v1.10.0"]))
	push("1.11.0_build.5")
	w.reread("1")
	wantEqual(t, "revision of the reread", revisionOf("1.11.0_build.5", pushed["1.11.0_build.5"]), w.awaitReread("1").Revision)

	old := pushed["0.9.0"]
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.Repo, spec.Semver = old.Set.String(), "" })
	w.built(old.Set.Digest.String())
	w.wantRunning(old)
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.Verify.Signers[0].Subject = "someone@example.com" })
	w.fails(v1alpha1.ReasonUntrustedSigner, "ci@example.com")
}

// wantPassword makes a registry private.
func wantPassword(next http.Handler) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			out.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(out, r)
	})
}

func dockerConfig(server, password string) map[string][]byte {
	login := base64.StdEncoding.EncodeToString([]byte("hub:" + password))
	return map[string][]byte{corev1.DockerConfigJsonKey: fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, server, login)}
}

func TestAPrivateRegistryOpensOnceItsCAAndSecretAreRight(t *testing.T) {
	w := newWorld(t)
	pushed := w.pushSet(signer, "", "latest", map[string]string{"web": "1"})
	server := httptest.NewUnstartedServer(wantPassword(*w.storage.Load()))
	server.StartTLS()
	defer server.Close()
	host := server.Listener.Addr().String()
	caOf := func(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}) }
	w.followSet(v1alpha1.OCIRepoSpec{Repo: host + "/ci/shop", CABundle: cluster.CA})
	w.fails(v1alpha1.ReasonTLSFailed, "CA")
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.CABundle = caOf(server.Certificate().Raw) })
	w.fails(v1alpha1.ReasonAuthenticationFailed, "spec.clientSecretName")
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.ClientSecretName = "pull" })
	w.fails(v1alpha1.ReasonInvalidSecret, "does not exist")

	setSecret := func(data map[string][]byte) { edit(w, "pull", func(s *corev1.Secret) { s.Data = data }) }
	must.Do(admin.Create(t.Context(), &corev1.Secret{ObjectMeta: w.meta("pull"), Data: dockerConfig("other.example.com", password)}))
	w.fails(v1alpha1.ReasonInvalidSecret, "servers: other.example.com")
	setSecret(dockerConfig("https://"+host, "wrong"))
	w.fails(v1alpha1.ReasonAuthenticationFailed, "401")
	setSecret(dockerConfig("https://"+host, password))
	w.built(revisionOf("latest", pushed))
	setSecret(map[string][]byte{"username": []byte("hub"), "password": []byte(password + "\n")})
	w.editSet(func(spec *v1alpha1.OCIRepoSpec) { spec.CABundle, spec.InsecureSkipTLSVerify = nil, true })
	w.built(revisionOf("latest", pushed))
	server.Close()
	w.fails(v1alpha1.ReasonConnectionFailed, "that it is up")
}

func TestEachMistakeInAnOCIRepoIsNamed(t *testing.T) {
	w := newWorld(t)
	w.pushSet(signer, "", "clash", map[string]string{"web": "1", "api": "fleet.yaml=name: shop-web\n"})
	w.followSet(v1alpha1.OCIRepoSpec{})
	repo := w.ciRepository().String()
	for _, c := range []struct {
		spec   v1alpha1.OCIRepoSpec
		reason v1alpha1.Reason
		text   string
	}{
		{v1alpha1.OCIRepoSpec{Repo: "https://hub:" + password + "@" + repo}, v1alpha1.ReasonInvalidURL, "oci://"},
		{v1alpha1.OCIRepoSpec{Repo: repo + ":main", Semver: "1.x"}, v1alpha1.ReasonInvalidSpec, "the end of spec.repo and spec.semver"},
		{v1alpha1.OCIRepoSpec{Repo: repo, Tag: "^1.0"}, v1alpha1.ReasonInvalidSpec, "spec.tag"},
		{v1alpha1.OCIRepoSpec{Repo: repo, Semver: "main"}, v1alpha1.ReasonInvalidSpec, "spec.semver"},
		{v1alpha1.OCIRepoSpec{Repo: repo, Digest: "abc"}, v1alpha1.ReasonInvalidSpec, "spec.digest"},
		{v1alpha1.OCIRepoSpec{Repo: repo, Verify: &v1alpha1.TrustRule{Signers: []v1alpha1.Signer{{Key: "no key"}}}}, v1alpha1.ReasonInvalidSpec, "spec.verify"},
		{v1alpha1.OCIRepoSpec{Repo: repo, PlainHTTP: true, InsecureSkipTLSVerify: true}, v1alpha1.ReasonInvalidSpec, "spec.plainHTTP"},
		{v1alpha1.OCIRepoSpec{Repo: repo, Tag: "mian"}, v1alpha1.ReasonRefNotFound, ":mian does not exist"},
		{v1alpha1.OCIRepoSpec{Repo: repo, Digest: "sha256:" + strings.Repeat("0", 64)}, v1alpha1.ReasonRefNotFound, "not found"},
		{v1alpha1.OCIRepoSpec{Repo: repo, Tag: "clash"}, bundle.ReasonDuplicateName, `api and web get the same bundle name "shop-web"`},
	} {
		w.editSet(func(spec *v1alpha1.OCIRepoSpec) { *spec = c.spec })
		w.fails(c.reason, c.text)
	}
	wantEqual(t, "Bundles", 0, len(w.bundles()))
}

func TestARereadIsAnsweredOnlyByACleanRead(t *testing.T) {
	w := newWorld(t)
	first := w.push(map[string]string{"config.yaml": configMap("a", "1")})
	w.follow("shop", v1alpha1.GitRepoSpec{DisablePolling: true})
	w.built(first)
	w.push(map[string]string{"config.yaml": "a: b: c\n"})
	w.reread("1")
	wantEqual(t, "echo of a failed build", "", w.report("shop", "an error", func(r *v1alpha1.SourceBuild) bool { return r.ErrorCount > 0 }).Reread)
	fixed := w.push(map[string]string{"config.yaml": configMap("a", "2")})
	wantEqual(t, "revision", fixed, w.awaitReread("1").Revision)
}
