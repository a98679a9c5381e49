package builder_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const statusWrite = "PATCH gitrepos/shop/status"

// twoBundles has "shop" build shop-a and shop-b, and returns the commit.
func (w *world) twoBundles() string {
	commit := w.push(gitserver.Files{"a/fleet.yaml": "", "a/cm.yaml": configMap("a", "1"), "b/fleet.yaml": "", "b/cm.yaml": configMap("b", "1")})
	w.follow("shop", v1alpha1.GitRepoSpec{})
	w.built(commit)
	return commit
}

func TestABundleHoldsAPointerAndWhatPlanningNeeds(t *testing.T) {
	w := newWorld(t)
	commit := w.push(gitserver.Files{"web/cm.yaml": configMap("web", "1"), "web/fleet.yaml": `
labels: {tier: web, fleet.cattle.io/repo-name: other}
annotations: {owner: shop, fleet.cattle.io/approve-removal: "1"}
defaultNamespace: web
dependsOn: [{name: db}]
targetCustomizations:
- {name: prod, clusterGroup: prod, defaultNamespace: prod}
- {clusterName: lab, doNotDeploy: true}
`})
	all := v1alpha1.Target{Name: "all", Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}
	w.follow("shop", v1alpha1.GitRepoSpec{Targets: []v1alpha1.Target{all}, Settings: v1alpha1.Settings{ServiceAccount: "deployer", KeepResources: true}})
	report := w.built(commit)

	b := w.bundles()["shop-web"]
	wantEqual(t, "spec", v1alpha1.BundleSpec{
		Artifact: &v1alpha1.Artifact{
			Repository: w.registry.Host + "/fleet/" + w.namespace + "/shop", Digest: b.Spec.Artifact.Digest, ObjectCount: 2,
			Objects: []v1alpha1.ObjectRef{
				{APIVersion: "v1", Kind: "ConfigMap", Namespace: "prod", Name: "web"}, {APIVersion: "v1", Kind: "ConfigMap", Namespace: "web", Name: "web"},
			},
		},
		Options: v1alpha1.Options{ServiceAccount: "deployer", KeepResources: new(true)},
		Targets: []v1alpha1.Customization{
			{Name: "prod", Criteria: v1alpha1.Criteria{ClusterGroup: "prod"}},
			{Name: "target001", Criteria: v1alpha1.Criteria{ClusterName: "lab"}, DoNotDeploy: true},
			{Name: "all", Criteria: all.Criteria},
		},
		TargetRestrictions: []v1alpha1.Target{all},
		DependsOn:          []v1alpha1.Dependency{{Name: "db"}},
	}, b.Spec)
	wantEqual(t, "labels", map[string]string{"tier": "web", v1alpha1.RepoNameLabel: "shop", v1alpha1.CommitLabel: commit}, b.Labels)
	wantEqual(t, "annotations", []string{"shop", "web", protocol.SpecHash(&b.Spec), ""}, []string{
		b.Annotations["owner"], b.Annotations[v1alpha1.PathAnnotation], b.Annotations[v1alpha1.BuiltSpecAnnotation], b.Annotations[v1alpha1.ApproveRemovalAnnotation],
	})
	wantEqual(t, "finalizers", []string{v1alpha1.BundleFinalizer}, b.Finalizers)
	wantEqual(t, "hash", protocol.HashBuiltBundles(map[string]string{"shop-web": protocol.SpecHash(&b.Spec)}), report.BundlesHash)
	wantEqual(t, "files", bundle.Files{{Path: "cm.yaml", Data: []byte(configMap("web", "1"))}}, w.content("shop-web").Files)
	wantEqual(t, "the set is whole", true, must.Get(w.publisher.Whole(t.Context(), must.Get(oci.ParseDigestRef(report.Set)), w.namespace)))
	var keys corev1.ConfigMap
	wait.For(t, "the public key", func() error { return admin.Get(t.Context(), w.key(protocol.SigningKeysConfigMap), &keys) })
	wantEqual(t, "key", string(signer.PublicKey()), keys.Data[protocol.SigningKeysKey])

	edit(w, "shop-web", func(b *v1alpha1.Bundle) { b.Labels["added"] = "by-hand" })
	commit = w.push(gitserver.Files{"web/fleet.yaml": "overrideTargets: [{name: lab, clusterName: lab}]"})
	w.built(commit)
	b = w.bundles()["shop-web"]
	wantEqual(t, "labels", map[string]string{"added": "by-hand", v1alpha1.RepoNameLabel: "shop", v1alpha1.CommitLabel: commit}, b.Labels)
	wantEqual(t, "overridden targets", []v1alpha1.Target{{Name: "lab", Criteria: v1alpha1.Criteria{ClusterName: "lab"}}}, b.Spec.TargetRestrictions)
	wantEqual(t, "their bounds", true, len(b.Spec.SourceTargets) > 0)
}

func TestWhatIsUnchangedCostsNothing(t *testing.T) {
	w := newWorld(t)
	w.push(gitserver.Files{
		"random/fleet.yaml": "", "random/Chart.yaml": "apiVersion: v2\nname: random\nversion: 1.0.0",
		"random/templates/cm.yaml": configMap("a{{ randNumeric 12 }}", "1"),
	})
	first := w.twoBundles()
	wantEqual(t, "idle polls", cost{}, w.costOf(func() {}))
	wantEqual(t, "a restart", cost{}, w.costOf(w.restart))
	for _, when := range []string{"after a restart", "while running"} {
		wantEqual(t, "a README commit "+when, cost{HubWrites: []string{statusWrite}, Fetches: 1},
			w.costOf(func() { w.built(w.push(gitserver.Files{"README.md": when})) }))
	}
	wantEqual(t, "a commit to one bundle", cost{HubWrites: []string{"PUT bundles/shop-a", statusWrite}, Uploads: true, Fetches: 1},
		w.costOf(func() { w.built(w.push(gitserver.Files{"a/cm.yaml": configMap("a", "2")})) }))
	wantEqual(t, "the other's commit", first, w.bundles()["shop-b"].Labels[v1alpha1.CommitLabel])
}

func TestABaseRebuildsExactlyTheBundlesThatUseIt(t *testing.T) {
	w := newWorld(t)
	var downloads atomic.Int32
	upstream := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = fmt.Fprint(out, configMap("remote", "1"))
	}))
	defer upstream.Close()
	commit := w.push(gitserver.Files{
		"base/kustomization.yaml": "resources: [cm.yaml]", "base/cm.yaml": configMap("base", "1"),
		"apps/a/kustomization.yaml": "resources: [../../base]", "apps/b/kustomization.yaml": "resources: [../../base]\nnamePrefix: b-",
		"apps/c/kustomization.yaml": "resources: [" + upstream.URL + "/cm.yaml]",
	})
	w.follow("shop", v1alpha1.GitRepoSpec{Paths: []string{"apps/*"}})
	w.built(commit)
	writes := w.costOf(func() { w.built(w.push(gitserver.Files{"base/cm.yaml": configMap("base", "2"), "apps/README.md": ""})) }).HubWrites
	slices.Sort(writes[:max(0, len(writes)-1)]) // Bundles are written at once, and the report after them all.
	wantEqual(t, "a change to the base", []string{"PUT bundles/shop-apps-a", "PUT bundles/shop-apps-b", statusWrite}, writes)
	wantEqual(t, "downloads for the third bundle", 1, downloads.Load())
}

func TestNoFailureChangesWhatRunsAndEachRecoversUnaided(t *testing.T) {
	w := newWorld(t)
	commit := w.twoBundles()
	before := w.bundles()
	inSpec := func(change func(*v1alpha1.GitRepoSpec)) func() { return func() { w.editSpec(change) } }
	inGit := func(files gitserver.Files, removed ...string) func() {
		return func() { commit = w.push(files, removed...) }
	}
	resetSpec := inSpec(func(s *v1alpha1.GitRepoSpec) {
		*s = v1alpha1.GitRepoSpec{Repo: w.repo.URL, PollingInterval: s.PollingInterval}
	})
	revert := func() {
		must.Get(w.repo.Git(t.Context(), "revert", "--no-commit", "HEAD"))
		commit = w.push(nil)
	}
	lfsPointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 12\n"
	withPassword := strings.Replace(w.gitServer.URL, "://", "://ci:"+password+"@", 1)
	for _, c := range []struct {
		cause, fix func()
		reason     v1alpha1.Reason
		text       string
	}{
		{w.gitServer.Down, func() { _ = w.gitServer.Up() }, v1alpha1.ReasonConnectionFailed, "shop.git"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.Repo = withPassword + "/typo.git" }), resetSpec, v1alpha1.ReasonRepositoryNotFound, "typo.git"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.Repo = "file://" + w.repo.Dir }), resetSpec, v1alpha1.ReasonInvalidURL, "spec.repo"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.Branch = "main" }), resetSpec, v1alpha1.ReasonRefNotFound, "branches: master"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.Paths = []string{"a", "bb"} }), resetSpec, v1alpha1.ReasonPathNotFound, `"bb"`},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.ClientSecretName = "typo" }), resetSpec, v1alpha1.ReasonInvalidSecret, "spec.clientSecretName"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.HelmSecretName = "typo" }), resetSpec, v1alpha1.ReasonInvalidSecret, "spec.helmSecretName"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.HelmRepoURLRegex = "(" }), resetSpec, v1alpha1.ReasonInvalidSpec, "spec.helmRepoURLRegex"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.CABundle = []byte("x") }), resetSpec, v1alpha1.ReasonInvalidSpec, "spec.caBundle"},
		{inSpec(func(s *v1alpha1.GitRepoSpec) { s.OCIRegistrySecret = "x" }), resetSpec, v1alpha1.ReasonInvalidSecret, "spec.ociRegistrySecret"},
		{inGit(gitserver.Files{"a/cm.yaml": "kind: [\n"}), revert, bundle.ReasonInvalidYAML, "a/cm.yaml:"},
		{inGit(gitserver.Files{"a/fleet.yaml": "name: [\n"}), revert, bundle.ReasonInvalidYAML, "a/fleet.yaml:"},
		{inGit(gitserver.Files{"a/fleet.yaml": "name: shop-b"}), revert, bundle.ReasonDuplicateName, "a and b"},
		{inGit(gitserver.Files{"a/cm.yaml": lfsPointer}), revert, bundle.ReasonLFSPointer, "a/cm.yaml: the file is a Git LFS pointer"},
		{inGit(gitserver.Files{"a/kustomization.yaml": "resources: ['" + withPassword + "/base']"}), revert, bundle.ReasonCredentialInURL, "a/kustomization.yaml:1"},
		{inGit(nil, "a/cm.yaml"), revert, v1alpha1.ReasonNoResources, "delete the whole directory"},
		{inGit(gitserver.Files{"README.md": ""}, "a", "b"), revert, v1alpha1.ReasonNoResources, ""},
		{inGit(gitserver.Files{"moved/fleet.yaml": "", "moved/cm.yaml": "kind: [\n"}, "a"), revert, bundle.ReasonInvalidYAML, "moved/cm.yaml:"},
	} {
		c.cause()
		w.fails(c.reason, c.text)
		c.fix()
		w.built(commit)
		wantEqual(t, fmt.Sprintf("the Bundles after %s %s", c.reason, c.text), before, w.bundles())
	}
}

func TestADeletedBranchRemovesNothingAndIsFollowedAgainAfterAForcePush(t *testing.T) {
	w := newWorld(t)
	git := func(args ...string) { must.Get(w.repo.Git(t.Context(), args...)) }
	w.push(gitserver.Files{"a/cm.yaml": configMap("a", "1")})
	git("checkout", "-b", "prod")
	commit := w.push(gitserver.Files{"a/cm.yaml": configMap("a", "2")})
	w.follow("shop", v1alpha1.GitRepoSpec{Branch: "prod"})
	w.built(commit)
	before := w.bundles()
	git("push", "origin", ":prod")
	wantEqual(t, "the revision", commit, w.fails(v1alpha1.ReasonRefNotFound, "branches: master").Revision)
	wantEqual(t, "the Bundles", before, w.bundles())
	for _, value := range []string{"3", "4"} {
		git("reset", "--hard", "master")
		w.built(w.push(gitserver.Files{"a/cm.yaml": configMap("a", value)}))
	}
}

func TestOneBrokenBundleKeepsItsDigestWhileTheOthersGoOn(t *testing.T) {
	w := newWorld(t)
	w.push(gitserver.Files{"c/fleet.yaml": "name: custom", "c/cm.yaml": configMap("c", "1")})
	w.twoBundles()
	before := w.bundles()
	commit := w.push(gitserver.Files{"c/fleet.yaml": "name: [", "b/cm.yaml": configMap("b", "2")}, "a")
	report := w.fails(bundle.ReasonInvalidYAML, "c/fleet.yaml")
	after := w.bundles()
	wantEqual(t, "the broken bundle", before["custom"], after["custom"])
	wantEqual(t, "the changed bundle's commit", commit, after["shop-b"].Labels[v1alpha1.CommitLabel])
	wantEqual(t, "the removed bundle is withdrawn", true, after["shop-a"].Spec.Withdrawn)
	wantEqual(t, "path", "c", report.Errors[0].Path)
	wantEqual(t, "polls while it is broken", cost{}, w.costOf(func() {}))
	wantEqual(t, "a restart while it is broken", []string(nil), w.costOf(w.restart).HubWrites)

	w.push(gitserver.Files{"d/fleet.yaml": "name: custom", "d/cm.yaml": configMap("d", "1")})
	w.fails(bundle.ReasonDuplicateName, "still that of c")
	wantEqual(t, "the broken bundle", before["custom"], w.bundles()["custom"])

	w.built(w.push(gitserver.Files{"c/fleet.yaml": "name: custom", "a/fleet.yaml": "", "a/cm.yaml": configMap("a", "1")}, "d"))
	wantEqual(t, "a bundle that came back", before["shop-a"].Spec, w.bundles()["shop-a"].Spec)
}

func TestAMangledManifestDoesNotEmptyARelease(t *testing.T) {
	w := newWorld(t)
	w.twoBundles()
	before := w.bundles()["shop-a"]
	w.push(gitserver.Files{"a/cm.yaml": "apiVersion v1 kind: ConfigMap"})
	w.fails(render.ReasonObjectDropped, "the bundle has no object left")
	wantEqual(t, "the mangled bundle", before, w.bundles()["shop-a"])
}

func TestANameThatOthersOwnIsNeverOverwritten(t *testing.T) {
	w := newWorld(t)
	theirs := &v1alpha1.Bundle{ObjectMeta: w.meta("shop-a")}
	theirs.Labels = map[string]string{v1alpha1.RepoNameLabel: "other"}
	must.Do(admin.Create(t.Context(), theirs))
	commit := w.push(gitserver.Files{"a/cm.yaml": configMap("a", "1"), "b/cm.yaml": configMap("b", "1")})
	w.follow("shop", v1alpha1.GitRepoSpec{Paths: []string{"a", "b"}})
	w.fails(v1alpha1.ReasonNameTaken, "GitRepo other")
	wantEqual(t, "their Bundle's version", theirs.ResourceVersion, w.bundles()["shop-a"].ResourceVersion)
	wantEqual(t, "the other bundle's commit", commit, w.bundles()["shop-b"].Labels[v1alpha1.CommitLabel])

	must.Do(admin.Delete(t.Context(), theirs))
	w.built(commit)
}

func TestARegistryThatIsAwayOrLosesItsDataIsFilledAgain(t *testing.T) {
	w := newWorld(t)
	first := w.twoBundles()
	w.registry.Down()
	commit := w.push(gitserver.Files{"a/cm.yaml": configMap("a", "2")}, "b")
	wantEqual(t, "the revision", first, w.fails(v1alpha1.ReasonPublishFailed, w.registry.Host).Revision)
	wantEqual(t, "withdrawn", false, w.bundles()["shop-b"].Spec.Withdrawn)
	_ = w.registry.Up()
	set := must.Get(oci.ParseDigestRef(w.built(commit).Set))

	setReady := func(reason v1alpha1.Reason) {
		patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": %q}]}}`, reason)
		must.Do(admin.Status().Patch(t.Context(), &v1alpha1.GitRepo{ObjectMeta: w.meta("shop")}, client.RawPatch(types.MergePatchType, patch)))
	}
	for name, notice := range map[string]func(){"an agent's report": func() { setReady(v1alpha1.ReasonWaitArtifact) }, "a restart": w.restart} {
		spent := w.costOf(func() {
			w.emptyRegistry()
			notice()
			wait.For(t, "the set, after "+name, func() error {
				if whole, err := w.publisher.Whole(t.Context(), set, w.namespace); !whole {
					return errors.Join(errors.New("it is not whole"), err)
				}
				return nil
			})
		})
		fetches := map[string]int{"a restart": 1}[name] // A running builder has the commit in its cache.
		wantEqual(t, "publishing again after "+name, cost{Uploads: true, Fetches: fetches}, spent)
		setReady(v1alpha1.ReasonBuilding)
		w.idle()
	}
}

func TestPauseAndLabelsReachTheBundlesWithoutABuild(t *testing.T) {
	w := newWorld(t)
	w.push(gitserver.Files{"c/fleet.yaml": "paused: true\nlabels: {team: own}", "c/cm.yaml": configMap("c", "1")})
	w.twoBundles()
	wantEqual(t, "fetches for a label", 0, w.costOf(func() {
		edit(w, "shop", func(repo *v1alpha1.GitRepo) { repo.Labels = map[string]string{"team": "shop"} })
		w.bundle("shop-a", "the label", func(b *v1alpha1.Bundle) bool { return b.Labels["team"] == "shop" })
	}).Fetches)

	w.gitServer.Down()
	for _, paused := range []bool{true, false} {
		w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.Paused = paused })
		w.fails(v1alpha1.ReasonConnectionFailed, "")
		for name, b := range w.bundles() {
			wantEqual(t, name+" is paused", paused || name == "shop-c", b.Spec.Paused)
			wantEqual(t, name+" is as built", protocol.SpecHash(&b.Spec), b.Annotations[v1alpha1.BuiltSpecAnnotation])
		}
	}
	wantEqual(t, "fleet.yaml's label", "own", w.bundles()["shop-c"].Labels["team"])
}

func TestWithoutPollingOnlyTheSpecMovesTheCommit(t *testing.T) {
	w := newWorld(t)
	first := w.twoBundles()
	w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.DisablePolling = true })
	w.built(first)
	second := w.push(gitserver.Files{"a/cm.yaml": configMap("a", "2")})

	deleted := w.bundles()["shop-a"]
	must.Do(admin.Delete(t.Context(), deleted))
	w.letGo("shop-a")
	again := w.bundle("shop-a", "the Bundle to be made again", func(b *v1alpha1.Bundle) bool { return b.UID != deleted.UID })
	wantEqual(t, "its spec", deleted.Spec, again.Spec)

	w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.ForceSyncGeneration++ })
	w.built(second)
}

func TestAnEditStaysUntilTheNextBuild(t *testing.T) {
	w := newWorld(t)
	w.twoBundles()
	wantEqual(t, "polls after an edit", cost{}, w.costOf(func() { edit(w, "shop-a", func(b *v1alpha1.Bundle) { b.Spec.Paused = true }) }))
	w.built(w.push(gitserver.Files{"README.md": ""}))
	wantEqual(t, "paused", false, w.bundles()["shop-a"].Spec.Paused)
}

func TestADeletedGitRepoGoesAfterItsBundles(t *testing.T) {
	w := newWorld(t)
	w.twoBundles()
	w.stop()
	w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.KeepResources = true })
	repo := &v1alpha1.GitRepo{ObjectMeta: w.meta("shop")}
	must.Do(admin.Delete(t.Context(), repo))
	w.start()
	for _, name := range slices.Sorted(maps.Keys(w.bundles())) {
		b := w.bundle(name, "the deletion of "+name, func(b *v1alpha1.Bundle) bool { return b.DeletionTimestamp != nil })
		wantEqual(t, "keepResources", true, b.Spec.Settings().KeepResources)
		must.Do(admin.Get(t.Context(), w.key("shop"), repo))
		w.letGo(name)
	}
	wait.For(t, "the GitRepo to go", func() error {
		if err := admin.Get(t.Context(), w.key("shop"), repo); !apierrors.IsNotFound(err) {
			return fmt.Errorf("getting it gave %w", err)
		}
		return nil
	})
}

func TestAHungServerDelaysOnlyItsOwnRepositories(t *testing.T) {
	w := newWorld(t)
	asked := make(chan struct{}, 100)
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	defer hung.Close()
	defer w.stop()
	for i := range 12 { // There are 8 workers.
		w.follow(fmt.Sprintf("hung-%d", i), v1alpha1.GitRepoSpec{Repo: fmt.Sprintf("%s/%d.git", hung.URL, i)})
	}
	<-asked
	w.twoBundles()
	wantEqual(t, "further requests to the hung server", 0, len(asked))
}

func TestAPrivateRepositoryOpensOnceItsSecretIsRight(t *testing.T) {
	w := newWorld(t)
	w.private.Store(true)
	commit := w.push(gitserver.Files{"cm.yaml": configMap("a", "1")})
	w.follow("shop", v1alpha1.GitRepoSpec{})
	w.fails(v1alpha1.ReasonAuthenticationFailed, "none was sent")
	secret := func(name string, kind corev1.SecretType, data map[string]string) {
		must.Do(admin.Create(t.Context(), &corev1.Secret{ObjectMeta: w.meta(name), Type: kind, StringData: data}))
	}
	secret("gitcredential", corev1.SecretTypeBasicAuth, map[string]string{"username": "ci", "password": "old"})
	w.fails(v1alpha1.ReasonAuthenticationFailed, "refused the credential")
	edit(w, "gitcredential", func(s *corev1.Secret) { s.Data["password"] = []byte(password + "\n") })
	w.built(commit)

	secret("app", corev1.SecretTypeOpaque, map[string]string{"github_app_id": "1", "github_app_private_key": password})
	secret("key", corev1.SecretTypeSSHAuth, map[string]string{"ssh-privatekey": password})
	for name, text := range map[string]string{"app": "the GitHub App lacks", "key": "does not suit"} {
		w.editSpec(func(s *v1alpha1.GitRepoSpec) { s.ClientSecretName = name })
		w.fails(v1alpha1.ReasonInvalidSecret, text)
	}
	w.editSpec(func(s *v1alpha1.GitRepoSpec) {
		s.Repo, s.ClientSecretName = "ssh://git@127.0.0.1:1/shop.git", "gitcredential"
	})
	w.fails(v1alpha1.ReasonInvalidSecret, "no key ssh-privatekey")
}

func TestATrialThatHitsALimitIsTriedAgain(t *testing.T) {
	w := newWorld(t)
	w.twoBundles()
	start := w.bundleLists.Load()
	w.push(gitserver.Files{"a/cm.yaml": configMap("a", "1") + "deep: " + strings.Repeat("[", 300) + strings.Repeat("]", 300)})
	w.fails(bundle.ReasonLimitExceeded, "a/cm.yaml")
	wait.For(t, "three builds", func() error {
		if builds := w.bundleLists.Load() - start; builds < 3 {
			return fmt.Errorf("there were %d", builds)
		}
		return nil
	})
	w.built(w.push(gitserver.Files{"a/cm.yaml": configMap("a", "2")}))
}
