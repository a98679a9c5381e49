package builder_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/builder/keyring"
	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

func TestAKindThatIsTurnedOffIsRejectedAndKeepsItsBundles(t *testing.T) {
	for kind, build := range map[v1alpha1.SourceKind]func(*world){
		v1alpha1.GitRepoKind: func(w *world) {
			commit := w.push(gitserver.Files{"web/a.yaml": configMap("a", "1")})
			w.follow("shop", v1alpha1.GitRepoSpec{Paths: []string{"web"}})
			w.built(commit)
		},
		v1alpha1.HelmOpKind: func(w *world) {
			w.followChart(helmOp(v1alpha1.HelmOptions{Repo: &newChartSite(w.T, httptest.NewServer, "1.0.0").URL, Chart: "web", Version: "1.0.0"}))
			w.report("shop", "a build", func(r *v1alpha1.SourceBuild) bool { return r.BuiltGeneration == r.ObservedGeneration })
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			w := newWorld(t)
			build(w)
			w.configure = func(o *builder.Options) { o.Share.DisabledKinds = []string{string(kind)} }
			w.restart()
			w.fails(v1alpha1.ReasonNoBuilder, string(kind)+"s are turned off")
			bundles := w.bundles()
			wantEqual(t, "the number of Bundles", 1, len(bundles))
			for name, b := range bundles {
				if b.DeletionTimestamp != nil || b.Spec.Artifact == nil {
					t.Errorf("%s is deleted, or has lost its artifact", name)
				}
			}
			w.configure = nil
			w.restart()
			w.report("shop", "the rejection to end", func(r *v1alpha1.SourceBuild) bool { return len(problemsOf(r)) == 0 })
		})
	}
}

func TestAShardSignsAgainWhatARotationMissed(t *testing.T) {
	w := newWorld(t)
	w.stop()
	// The key goes in a namespace where no other builder has published one.
	keys := &world{T: t, namespace: newNamespace(t)}
	w.configure = func(o *builder.Options) {
		o.Share.Shard, o.Publisher = "dmz", &publish.Publisher{Client: w.publisher.Client}
		o.Namespace, o.RegistrationNamespace = keys.namespace, keys.namespace
	}
	w.start()
	commit := w.push(gitserver.Files{"web/a.yaml": configMap("a", "1")})
	w.follow("shop", v1alpha1.GitRepoSpec{Paths: []string{"web"}})
	edit(w, "shop", func(repo *v1alpha1.GitRepo) { repo.Labels = map[string]string{v1alpha1.ShardLabel: "dmz"} })
	w.built(commit)
	ref := refOf(w.bundles()["shop-web"])

	// This is what the main builder leaves if it switches keys before any Bundle names the shard's artifact.
	next := must.Get(signing.GenerateKey(nil))
	edit(keys, protocol.SigningKeySecret, func(secret *corev1.Secret) {
		secret.Data["cosign.key"], secret.Data["cosign.pub"] = next.Private, next.Public
	})
	verifier := publish.Publisher{Client: w.publisher.Client, Signer: must.Get(signing.LoadKey(next.Private, nil))}
	wait.For(t, "the new key's signature", func() error {
		_, err := verifier.Read(t.Context(), ref, w.namespace)
		return err
	})
	if err := admin.Get(t.Context(), keys.key(protocol.SigningKeysConfigMap), &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
		t.Errorf("the shard has published a key, which only the main builder may: %v", err)
	}
}

// overtaken lets another builder act right after its first read.
type overtaken struct {
	client.Client
	other func()
}

func (o overtaken) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	defer o.other()
	return o.Client.Get(ctx, key, object, options...)
}

func TestBuildersThatStartTogetherShareTheFirstKey(t *testing.T) {
	w := &world{T: t, namespace: newNamespace(t)}
	open := func(hub client.Client) (*keyring.Keyring, error) {
		return keyring.Open(t.Context(), keyring.Options{Hub: hub, Namespace: w.namespace, RegistrationNamespace: w.namespace, Logger: slog.New(slog.DiscardHandler)})
	}
	var first *keyring.Keyring
	second, err := open(overtaken{admin, sync.OnceFunc(func() {
		first = must.Get(open(admin))
		must.Do(admin.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: w.meta(protocol.SigningKeysConfigMap)}))
	})})
	must.OK(t, err)
	wantEqual(t, "the key", first.Signer().PublicKey(), second.Signer().PublicKey())
}
