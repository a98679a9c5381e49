package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/wait"
)

var (
	kills    = flag.Int("kills", 20, "how often TestKilledAgentFinishesWhatItBegan kills the agent")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of that test's commits and kills")
)

// uids returns the UID of each ConfigMap that the source's first cluster has of it.
func (s *source) uids() map[string]types.UID {
	s.t.Helper()
	var configs corev1.ConfigMapList
	must(s.t, s.clusters()[0].Client.List(s.t.Context(), &configs, client.InNamespace(s.name)))
	uids := map[string]types.UID{}
	for _, config := range configs.Items {
		uids[config.Name] = config.UID
	}
	return uids
}

func localApps(t *testing.T, name string) *source {
	t.Helper()
	s := newSource(t, v1alpha1.LocalNamespace, name)
	s.push(s.app("api", "one"), s.app("web", "one"))
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitReady(2)
	return s
}

func TestMovingADirectoryKeepsItsObjects(t *testing.T) {
	t.Parallel()
	s := localApps(t, "moving")
	before := s.uids()
	must(t, s.repo.Remove("web"))
	s.push(gitserver.Files{"front/fleet.yaml": s.fleetYAML(""), "front/config.yaml": configMap("web", "one")})
	s.awaitApps(apps{"api": {1, "one"}, "front": {Revision: 1}, "web": {Value: "one"}})
	s.awaitReady(2)
	if after := s.uids(); after["web"] != before["web"] {
		t.Error("the ConfigMap was made anew")
	}
}

func TestDependenciesAndCopiesReachTheCluster(t *testing.T) {
	t.Parallel()
	s := newSource(t, v1alpha1.LocalNamespace, "needs")
	original := &corev1.ConfigMap{Data: map[string]string{"value": "copied"}, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.key.Namespace, Name: "needed", Labels: map[string]string{v1alpha1.ExportableLabel: "true"},
	}}
	s.push(s.app("api", "one"), s.app("web", "one"), gitserver.Files{
		"api/fleet.yaml": s.fleetYAML("targetCustomizations: [{clusterName: local, downstreamResources: [{kind: ConfigMap, name: needed}]}]"),
		"web/fleet.yaml": s.fleetYAML("dependsOn: [{name: needs-api}]"),
	})
	s.create(v1alpha1.GitRepoSpec{})
	wait.For(t, "web to wait for api, and api for its copy", func() error {
		return containsAll(fmt.Sprint(records(t, s.box.Hub.HubNamespace)), "CopyUnavailable", "waits for fleet-local/needs-api")
	})
	s.wantApps(apps{})
	must(t, s.box.Hub.Client.Create(t.Context(), original))
	s.awaitReady(2)
	s.wantApps(apps{"api": {1, "one"}, "web": {1, "one"}, "needed": {Value: "copied"}})
	s.delete()
	s.awaitApps(apps{})
}

// hubObjects returns what the hub holds of a source in fleet-local, and the local cluster's records.
func (s *source) hubObjects() (objects []unstructured.Unstructured) {
	s.t.Helper()
	for _, kind := range []schema.GroupVersionKind{
		v1alpha1.GroupVersion().WithKind("GitRepoList"), v1alpha1.GroupVersion().WithKind("BundleList"),
		v1alpha1.GroupVersion().WithKind("ClusterRecordList"), {Group: "apps", Version: "v1", Kind: "ControllerRevisionList"},
	} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		must(s.t, s.box.Hub.Client.List(s.t.Context(), &list))
		objects = append(objects, slices.DeleteFunc(list.Items, func(object unstructured.Unstructured) bool {
			return object.GetNamespace() != s.box.Hub.HubNamespace && !strings.HasPrefix(object.GetName(), s.name)
		})...)
	}
	return objects
}

// restore stops the controller and the builder, and makes the source's objects on the hub those of a backup.
func (s *source) restore(backup []unstructured.Unstructured) {
	s.t.Helper()
	ctx, hub := s.t.Context(), s.box.Hub.Client
	s.box.Builder.Stop()
	s.box.Controller.Stop()
	s.t.Cleanup(func() {
		if s.t.Failed() {
			must(s.t, s.box.Controller.Restart(context.Background()))
			must(s.t, s.box.Builder.Restart(context.Background()))
		}
	})
	same := func(object unstructured.Unstructured) func(unstructured.Unstructured) bool {
		return func(other unstructured.Unstructured) bool { return other.GetUID() == object.GetUID() }
	}
	present := s.hubObjects()
	for _, live := range present {
		if !slices.ContainsFunc(backup, same(live)) {
			must(s.t, client.IgnoreNotFound(hub.Patch(ctx, &live, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))))
			must(s.t, client.IgnoreNotFound(hub.Delete(ctx, &live)))
		}
	}
	for _, saved := range backup {
		old := saved.DeepCopy()
		switch i := slices.IndexFunc(present, same(saved)); {
		case old.GetKind() == "ControllerRevision": // It cannot change, and is made again if it is missing.
			continue
		case i < 0:
			old.SetResourceVersion("")
			must(s.t, hub.Create(ctx, old))
		default:
			old.SetResourceVersion(present[i].GetResourceVersion())
			must(s.t, hub.Update(ctx, old))
		}
		if status := saved.Object["status"]; status != nil && old.GetKind() != "ClusterRecord" {
			old.Object["status"] = status
			must(s.t, hub.Status().Update(ctx, old))
		}
	}
}

func TestRestoredOrEmptyHubDowngradesAndRemovesNothing(t *testing.T) {
	s := localApps(t, "restored")
	s.awaitSettled()
	backup := s.hubObjects()
	must(t, s.repo.Remove("api"))
	s.push(s.app("web", "two"), s.app("new", "one"))
	running := apps{"web": {2, "two"}, "new": {1, "one"}}
	s.awaitApps(running)
	s.awaitReady(2)
	s.awaitSettled()

	s.restore(backup)
	must(t, s.box.Controller.Start(t.Context()))
	s.await("the hub to see that it was rewound", func(repo *v1alpha1.GitRepo) error {
		if repo.Status.Reread == "" {
			return fmt.Errorf("the status is %+v", repo.Status)
		}
		return nil
	})
	s.wantApps(running)
	must(t, s.box.Builder.Start(t.Context()))
	s.awaitReady(2)
	s.awaitSettled()
	s.wantApps(running)

	s.restore(nil)
	must(t, s.box.Controller.Start(t.Context()))
	must(t, s.box.Builder.Start(t.Context()))
	restartAgent(t, s.box.Hub)
	prune := []string{"prune", "local", "-n", v1alpha1.LocalNamespace}
	wait.For(t, "orphans", func() error {
		return containsAll(run(t, workDir, s.box.Program("fleet"), append(prune, "--dry-run")...), "fleet-local/restored-new\nfleet-local/restored-web\n")
	})
	out, _ := exec.CommandContext(t.Context(), s.box.Program("fleet"), append(prune, "--kubeconfig", s.box.Hub.Kubeconfig, "fleet-local/typo")...).CombinedOutput()
	must(t, containsAll(string(out), `lists no orphan "fleet-local/typo"`))
	s.wantApps(running)
	run(t, workDir, s.box.Program("fleet"), append(prune, "fleet-local/restored-new")...)
	s.awaitApps(apps{"web": {2, "two"}})
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitReady(2)
	s.wantApps(running)
}

// churn makes random commits. The apps a and b are only ever upgraded, and have a hook; c and d come and go.
type churn struct {
	*source
	random *rand.Rand
	round  int
	// want holds each present app's ConfigMaps and their values.
	want map[string]map[string]string
}

const (
	passingHook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s-hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'," +
		" helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}}}\n"
	refusedObject = "---\n{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: 99999}]}}\n"
)

// commit changes every app. With faults, some upgrades fail and are rolled back.
func (c *churn) commit(faults bool) {
	c.t.Helper()
	c.round++
	files := gitserver.Files{}
	for _, app := range []string{"a", "b", "c", "d"} {
		if app >= "c" && c.want[app] != nil && c.random.IntN(2) == 0 {
			delete(c.want, app)
			must(c.t, c.repo.Remove(app))
			continue
		}
		value := fmt.Sprint("v", c.round)
		c.want[app] = map[string]string{app: value, app + "-" + value: value}
		manifest, options := configMap(app, value)+"---\n"+configMap(app+"-"+value, value), ""
		if app < "c" {
			manifest += fmt.Sprintf(passingHook, app)
		}
		if faults && app == "b" && c.random.IntN(2) == 0 {
			manifest, options = manifest+refusedObject, "helm: {atomic: true}"
		}
		files[app+"/fleet.yaml"], files[app+"/objects.yaml"] = c.fleetYAML(options), manifest
	}
	c.push(files)
}

// releaseWrites fires for each write to one of the source's releases.
func (c *churn) releaseWrites() <-chan struct{} {
	secrets := kubernetes.NewForConfigOrDie(c.box.Hub.Config()).CoreV1().Secrets(c.name)
	list, err := secrets.List(c.t.Context(), metav1.ListOptions{})
	must(c.t, err)
	watch, err := secrets.Watch(c.t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	must(c.t, err)
	writes := make(chan struct{})
	go func() {
		for range watch.ResultChan() {
			select {
			case writes <- struct{}{}:
			default:
			}
		}
	}()
	return writes
}

func (c *churn) check() error {
	var configs corev1.ConfigMapList
	var secrets corev1.SecretList
	must(c.t, c.box.Hub.Client.List(c.t.Context(), &configs, client.InNamespace(c.name)))
	must(c.t, c.box.Hub.Client.List(c.t.Context(), &secrets, client.InNamespace(c.name), client.MatchingLabels{"owner": "helm"}))
	want, got := map[string]string{}, map[string]string{}
	for app, objects := range c.want {
		maps.Copy(want, objects)
		want["release "+c.name+"-"+app] = "deployed"
	}
	for _, config := range configs.Items {
		if config.Name != "kube-root-ca.crt" {
			got[config.Name] = config.Data["value"]
		}
	}
	for _, secret := range secrets.Items {
		status := secret.Labels["status"]
		if status == "superseded" || status == "failed" {
			status = ""
		}
		got["release "+secret.Labels["name"]] += status
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("the cluster (-want +got):\n%s", diff)
	}
	return nil
}

func TestKilledAgentFinishesWhatItBegan(t *testing.T) {
	c := &churn{source: newSource(t, v1alpha1.LocalNamespace, "killed"), random: rand.New(rand.NewPCG(*killSeed, 0)), want: map[string]map[string]string{}}
	// A killed leader's successor would wait for its Lease to run out each time.
	agent, usual := c.box.Hub.Agent, c.box.Hub.Agent.Args
	agent.Args = append(slices.Clone(usual), "--leader-elect=false")
	must(t, agent.Restart(t.Context()))
	t.Cleanup(func() {
		agent.Args = usual
		must(t, agent.Restart(context.Background()))
	})
	c.commit(false)
	c.create(v1alpha1.GitRepoSpec{})
	c.awaitReady(len(c.want))
	before, writes, timing := c.uids(), c.releaseWrites(), rand.New(rand.NewPCG(*killSeed, 1))

	// Each kill closely follows a write to a release, so it lands within an action.
	for killed, left := 0, 1; killed < *kills; {
		select {
		case <-writes:
			if left--; left > 0 {
				continue
			}
			<-time.After(time.Duration(timing.IntN(10_000)) * time.Microsecond)
			agent.Kill()
			if killed, left = killed+1, 1+timing.IntN(6); killed%4 == 0 {
				c.commit(true)
			}
			must(t, agent.Start(t.Context()))
		case <-time.After(2 * time.Second):
			if c.commit(true); c.round > 20+2**kills {
				t.Fatalf("the agent has stopped writing: %v", c.check())
			}
		}
	}
	c.commit(false)
	c.awaitReady(len(c.want))
	wait.For(t, "every release to be right", c.check)
	if after := c.uids(); after["a"] != before["a"] || after["b"] != before["b"] {
		t.Errorf("an object that was only upgraded was made anew: %v, then %v", before, after)
	}
	t.Logf("%d kills across %d commits", *kills, c.round)
}
