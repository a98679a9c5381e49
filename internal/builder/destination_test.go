package builder_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/inspect"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const oneConfigMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"

// ownRegistry starts a registry that only the password may write to, and describes it in a Secret.
func (w *world) ownRegistry(secret string) *registryserver.Registry {
	own := registryserver.New(w.T, registryserver.Options{Referrers: true, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if _, given, _ := r.BasicAuth(); given != password && r.Method != http.MethodGet && r.Method != http.MethodHead {
				out.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				out.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(out, r)
		})
	}})
	w.storageSecret(secret, own.Host+"/team")
	return own
}

func (w *world) storageSecret(name, reference string) {
	must.Do(admin.Create(w.Context(), &corev1.Secret{ObjectMeta: w.meta(name), Type: v1alpha1.OCIStorageSecretType, StringData: map[string]string{
		"reference": reference + "\n", "username": "ci", "password": password + "\n", "basicHTTP": "true",
	}}))
}

func TestAGitRepoMovesToTheRegistryOfItsSecret(t *testing.T) {
	w := newWorld(t)
	commit := w.push(gitserver.Files{"a/cm.yaml": oneConfigMap})
	w.follow("shop", v1alpha1.GitRepoSpec{Paths: []string{"a"}})
	w.built(commit)
	before := refOf(w.bundles()["shop-a"])

	byDefault, named := w.ownRegistry(v1alpha1.DefaultOCIStorageSecret), w.ownRegistry("named")
	for secret, own := range map[string]*registryserver.Registry{"": byDefault, "named": named} {
		w.editSpec(func(spec *v1alpha1.GitRepoSpec) {
			spec.OCIRegistrySecret, spec.ForceSyncGeneration = secret, spec.ForceSyncGeneration+1
		})
		want := own.Host + "/team/" + w.namespace + "/shop"
		moved := w.bundle("shop-a", "to be in "+want, func(b *v1alpha1.Bundle) bool { return b.Spec.Artifact.Repository == want })
		wantEqual(t, "the digest", before.Digest, refOf(moved).Digest)
		w.content("shop-a")
	}

	must.Do(admin.Create(t.Context(), &corev1.Secret{ObjectMeta: w.meta("opaque")}))
	w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.OCIRegistrySecret = "opaque" })
	w.fails(v1alpha1.ReasonInvalidSecret, "its type is not fleet.cattle.io/bundle-oci-storage/v1alpha1")
}

func TestWithoutAKeyTheBuilderMakesOneAndRotatesIt(t *testing.T) {
	w := newWorld(t)
	published := &corev1.ConfigMap{}
	readPublished := func() error { return admin.Get(t.Context(), w.key(protocol.SigningKeysConfigMap), published) }
	wait.For(t, "the given key to be published", readPublished)
	w.stop()
	must.Do(admin.Delete(t.Context(), published))
	w.publisher = &publish.Publisher{Client: w.publisher.Client}
	w.start()
	w.ownRegistry("own")
	commit := w.push(gitserver.Files{"a/cm.yaml": oneConfigMap, "b/cm.yaml": configMap("b", "b")})
	w.follow("shop", v1alpha1.GitRepoSpec{Paths: []string{"a"}})
	w.follow("other", v1alpha1.GitRepoSpec{Paths: []string{"a"}, OCIRegistrySecret: "own"})
	sets := []string{w.built(commit).Set, w.report("other", "a set", func(report *v1alpha1.SourceBuild) bool { return report.Set != "" }).Set}

	// The GitRepo moves on, so that only an OCIRepo names its first set.
	must.Do(admin.Create(t.Context(), &v1alpha1.OCIRepo{ObjectMeta: w.meta("pinned"), Spec: v1alpha1.OCIRepoSpec{Repo: oci.Scheme + sets[0]}}))
	w.kind = v1alpha1.OCIRepoKind
	w.report("pinned", "the set", func(report *v1alpha1.SourceBuild) bool { return report.Set == sets[0] })
	w.kind = v1alpha1.GitRepoKind
	w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.Paths = []string{"b"} })
	sets = append(sets, w.built(commit).Set)
	before := w.bundles()

	// A new process knows what is in use only from the hub. Force passes over the broken GitRepos of other tests.
	w.restart()
	ctx, cancel := context.WithTimeout(t.Context(), wait.Timeout)
	defer cancel()
	operator := keyring.Operator{Hub: admin, Namespace: w.namespace}
	public := must.Get(operator.Begin(ctx, keyring.Force))
	must.Do(operator.Await(ctx, keyring.Force, public, func(problem string) { t.Error(problem) }))

	verifier := must.Get(trust.NewVerifier(must.Get(trust.PolicyFromKeys(public))))
	for _, set := range sets {
		ref := must.Get(oci.ParseDigestRef(set))
		inspector := inspect.Inspector{
			Repository: must.Get(registry.NewClient(registry.Options{})).Repository(ref.Repository), Verifier: verifier, Scope: trust.Namespace(w.namespace),
		}
		verdict := inspector.Verify(ctx, ref.Digest, nil)
		var told strings.Builder
		if must.Do(verdict.WriteText(&told)); !verdict.Verified || strings.Count(told.String(), commit) != 2 {
			t.Errorf("the new key does not vouch for the set, its bundle and their commit:\n%s", &told)
		}
	}
	w.idle()
	wantEqual(t, "the Bundles", before, w.bundles())
}
