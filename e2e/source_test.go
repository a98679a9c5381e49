package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// source is one test's git repository and its GitRepo. Both have the test's name for it, and so does the namespace
// that its apps go to.
type source struct {
	t      *testing.T
	box    *sandbox.Sandbox
	name   string
	key    client.ObjectKey
	repo   *gitserver.Repo
	commit string
}

// newSource makes an empty repository. In fleet-local its GitRepo will deploy to the hub, and in fleet-default to
// every downstream cluster.
func newSource(t *testing.T, namespace, name string) *source {
	t.Helper()
	box := useSandbox(t)
	repo, err := box.Git.NewRepo(t.Context(), name)
	must.OK(t, err)
	return &source{t: t, box: box, name: name, key: client.ObjectKey{Namespace: namespace, Name: name}, repo: repo}
}

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %s\n", name, value)
}

// app returns the files of a bundle in the directory name, which holds a ConfigMap of that name.
func (s *source) app(name, value string) gitserver.Files {
	return gitserver.Files{name + "/fleet.yaml": s.fleetYAML(""), name + "/config.yaml": configMap(name, value)}
}

func (s *source) fleetYAML(rest string) string { return "defaultNamespace: " + s.name + "\n" + rest }

func (s *source) push(sets ...gitserver.Files) {
	s.t.Helper()
	all := gitserver.Files{}
	for _, files := range sets {
		maps.Copy(all, files)
	}
	var err error
	s.commit, err = s.repo.Push(s.t.Context(), "Change things", all)
	must.OK(s.t, err)
}

// create makes the GitRepo, which lasts as long as the test.
func (s *source) create(spec v1alpha1.GitRepoSpec) {
	s.t.Helper()
	spec.Repo, spec.PollingInterval = s.repo.URL, &metav1.Duration{Duration: time.Second}
	if spec.Targets == nil && s.key.Namespace == sandbox.DownstreamNamespace {
		spec.Targets = selecting(nil)
	}
	repo := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.name}, Spec: spec}
	must.OK(s.t, s.box.Hub.Client.Create(s.t.Context(), repo))
	s.t.Cleanup(s.delete)
}

func selecting(labels map[string]string) []v1alpha1.Target {
	return []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{MatchLabels: labels}}}}
}

// delete deletes the GitRepo, and waits until it is gone.
func (s *source) delete() {
	s.t.Helper()
	repo := &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: s.key.Namespace, Name: s.name}}
	must.OK(s.t, client.IgnoreNotFound(s.box.Hub.Client.Delete(context.Background(), repo)))
	awaitGone(s.t, s.box.Hub, s.key, repo)
}

func (s *source) get() *v1alpha1.GitRepo {
	s.t.Helper()
	var repo v1alpha1.GitRepo
	must.OK(s.t, s.box.Hub.Client.Get(s.t.Context(), s.key, &repo))
	return &repo
}

func (s *source) edit(change func(*v1alpha1.GitRepoSpec)) {
	s.t.Helper()
	must.OK(s.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		repo := s.get()
		change(&repo.Spec)
		return s.box.Hub.Client.Update(s.t.Context(), repo)
	}))
}

// await waits until the GitRepo passes a check. It fails the test if, on the way, 0/0 shows as healthy.
func (s *source) await(what string, check func(*v1alpha1.GitRepo) error) *v1alpha1.GitRepo {
	s.t.Helper()
	var repo *v1alpha1.GitRepo
	wait.For(s.t, fmt.Sprintf("the GitRepo %s to show %s", s.key, what), func() error {
		repo = s.get()
		status, _ := json.Marshal(repo.Status)
		if sandbox.ReadyCondition(repo).Status == metav1.ConditionTrue && repo.Status.Summary.Ready == 0 {
			s.t.Fatalf("the GitRepo %s is Ready with no deployment: %s", s.key, status)
		}
		if err := check(repo); err != nil {
			return fmt.Errorf("%w\nits status: %s", err, status)
		}
		return nil
	})
	return repo
}

// awaitReady waits until the GitRepo is Ready at the last commit pushed, with so many deployments.
func (s *source) awaitReady(deployments int) *v1alpha1.GitRepo {
	s.t.Helper()
	return s.await("Ready", func(repo *v1alpha1.GitRepo) error {
		if err := sandbox.CheckReady(repo, s.commit); err != nil {
			return err
		}
		return wantCount(repo, deployments, deployments)
	})
}

func wantCount(repo *v1alpha1.GitRepo, ready, desired int) error {
	if got, want := repo.Status.Display.ReadyBundleDeployments, fmt.Sprintf("%d/%d", ready, desired); got != want {
		return fmt.Errorf("%s deployments are ready, want %s", got, want)
	}
	return nil
}

// awaitProblem waits until the GitRepo is not Ready for a reason, and `kubectl get gitrepo` shows all of words.
func (s *source) awaitProblem(reason v1alpha1.Reason, words ...string) {
	s.t.Helper()
	s.await(string(reason), func(repo *v1alpha1.GitRepo) error {
		ready := sandbox.ReadyCondition(repo)
		if ready.Status != metav1.ConditionFalse || ready.Reason != reason {
			return fmt.Errorf("the condition Ready is %q, for the reason %q", ready.Status, ready.Reason)
		}
		return containsAll(ready.Message, words...)
	})
	table := tool(s.t, "kubectl", "--namespace", s.key.Namespace, "get", "gitrepo", s.name)
	must.OK(s.t, containsAll(table, words...))
	s.t.Log(table)
}

func (s *source) bundles() map[string]*v1alpha1.Bundle {
	s.t.Helper()
	bundles, err := s.box.Bundles(s.t.Context(), s.key)
	must.OK(s.t, err)
	return bundles
}

// digests returns the digest of each Bundle, by its path.
func (s *source) digests() map[string]string {
	s.t.Helper()
	digests := map[string]string{}
	for path, bundle := range s.bundles() {
		digests[path] = bundle.Spec.Artifact.Digest
	}
	return digests
}

func (s *source) clusters() []*sandbox.Cluster {
	if s.key.Namespace == v1alpha1.LocalNamespace {
		return []*sandbox.Cluster{s.box.Hub}
	}
	return s.box.Downstream
}

// running is what a cluster has of one app: its release's revision, and the value in its ConfigMap.
type running struct {
	Revision int
	Value    string
}

// apps maps each app's name to what a cluster has of it.
type apps map[string]running

func (s *source) appsOn(cluster *sandbox.Cluster) apps {
	s.t.Helper()
	found := apps{}
	var configs corev1.ConfigMapList
	must.OK(s.t, cluster.Client.List(s.t.Context(), &configs, client.InNamespace(s.name)))
	for _, config := range configs.Items {
		found[config.Name] = running{Value: config.Data["value"]}
	}
	releases, err := cluster.Releases(s.t.Context())
	must.OK(s.t, err)
	for release, revision := range releases {
		if name, ours := strings.CutPrefix(release, s.name+"/"+s.name+"-"); ours {
			found[name] = running{Revision: revision, Value: found[name].Value}
		}
	}
	return found
}

func (s *source) checkApps(want apps) error {
	for _, cluster := range s.clusters() {
		if diff := cmp.Diff(want, s.appsOn(cluster)); diff != "" {
			return fmt.Errorf("the apps on %s (-want +got):\n%s", cluster.ID.Name, diff)
		}
	}
	return nil
}

// wantApps checks what every cluster of the source runs now.
func (s *source) wantApps(want apps) {
	s.t.Helper()
	must.OK(s.t, s.checkApps(want))
}

func (s *source) awaitApps(want apps) {
	s.t.Helper()
	wait.For(s.t, "the apps of "+s.name, func() error { return s.checkApps(want) })
}

// flush sends a new bundle through the builder, the controller and the agents of a namespace, and takes it away
// again. Whatever they were about to do before, they have then had their turn to.
func flush(t *testing.T, namespace, name string) {
	t.Helper()
	canary := newSource(t, namespace, name)
	canary.push(canary.app("canary", "alive"))
	canary.create(v1alpha1.GitRepoSpec{})
	canary.awaitReady(len(canary.clusters()))
	canary.delete()
}

// healthySource returns a source on the hub whose one app is Ready.
func healthySource(t *testing.T, name string) *source {
	t.Helper()
	s := newSource(t, v1alpha1.LocalNamespace, name)
	s.push(s.app("web", "one"), gitserver.Files{"docs/README.md": "No manifests here.\n"})
	s.create(v1alpha1.GitRepoSpec{Paths: []string{"web"}})
	s.awaitReady(1)
	return s
}

// wantUntouched checks that the release of a [healthySource] is still its first.
func (s *source) wantUntouched() {
	s.t.Helper()
	s.wantApps(apps{"web": {1, "one"}})
}

// twoApps returns a source whose apps "api" and "web" are Ready on every cluster of a namespace.
func twoApps(t *testing.T, namespace, name string) *source {
	t.Helper()
	s := newSource(t, namespace, name)
	s.push(s.app("api", "one"), s.app("web", "one"))
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitReady(2 * len(s.clusters()))
	s.wantApps(apps{"api": {1, "one"}, "web": {1, "one"}})
	return s
}

// awaitSettled waits until nothing of earlier tests is left to write: only the source's entries, and Bundles whose
// status has caught up.
func (s *source) awaitSettled() {
	s.t.Helper()
	wait.For(s.t, "the hub to settle", func() error {
		bundles := s.bundles()
		if got, want := len(entries(s.t, "")), len(bundles)*len(s.clusters()); got != want {
			return fmt.Errorf("the records hold %d entries, want %d", got, want)
		}
		for _, bundle := range bundles {
			if bundle.Status.Summary.Ready != len(s.clusters()) {
				return fmt.Errorf("the Bundle %s says %+v", bundle.Name, bundle.Status.Summary)
			}
			// A revision becomes the stable one only once it is stored, which can be one write after it is Ready.
			if rollout := bundle.Status.Rollout; rollout.Stable == "" || rollout.Stable != rollout.Target {
				return fmt.Errorf("the Bundle %s says %+v", bundle.Name, rollout)
			}
		}
		return nil
	})
}

// uids returns the UID of each ConfigMap that the source's first cluster has of it.
func (s *source) uids() map[string]types.UID {
	s.t.Helper()
	var configs corev1.ConfigMapList
	must.OK(s.t, s.clusters()[0].Client.List(s.t.Context(), &configs, client.InNamespace(s.name)))
	uids := map[string]types.UID{}
	for _, config := range configs.Items {
		uids[config.Name] = config.UID
	}
	return uids
}
