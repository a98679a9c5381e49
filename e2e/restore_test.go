package e2e_test

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// hubObjects returns what the hub holds of a source in fleet-local, and the local cluster's records.
func (s *source) hubObjects() (objects []unstructured.Unstructured) {
	s.t.Helper()
	for _, kind := range []schema.GroupVersionKind{
		v1alpha1.GroupVersion().WithKind("GitRepoList"), v1alpha1.GroupVersion().WithKind("BundleList"),
		v1alpha1.GroupVersion().WithKind("ClusterRecordList"), {Group: "apps", Version: "v1", Kind: "ControllerRevisionList"},
	} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		must.OK(s.t, s.box.Hub.Client.List(s.t.Context(), &list))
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
			must.OK(s.t, s.box.Controller.Restart(context.Background()))
			must.OK(s.t, s.box.Builder.Restart(context.Background()))
		}
	})
	same := func(object unstructured.Unstructured) func(unstructured.Unstructured) bool {
		return func(other unstructured.Unstructured) bool { return other.GetUID() == object.GetUID() }
	}
	present := s.hubObjects()
	for _, live := range present {
		if !slices.ContainsFunc(backup, same(live)) {
			must.OK(s.t, client.IgnoreNotFound(hub.Patch(ctx, &live, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))))
			must.OK(s.t, client.IgnoreNotFound(hub.Delete(ctx, &live)))
		}
	}
	for _, saved := range backup {
		old := saved.DeepCopy()
		switch i := slices.IndexFunc(present, same(saved)); {
		case old.GetKind() == "ControllerRevision": // It cannot change, and is made again if it is missing.
			continue
		case i < 0:
			old.SetResourceVersion("")
			must.OK(s.t, hub.Create(ctx, old))
		default:
			old.SetResourceVersion(present[i].GetResourceVersion())
			must.OK(s.t, hub.Update(ctx, old))
		}
		if status := saved.Object["status"]; status != nil && old.GetKind() != "ClusterRecord" {
			old.Object["status"] = status
			must.OK(s.t, hub.Status().Update(ctx, old))
		}
	}
}

func TestRestoredOrEmptyHubDowngradesAndRemovesNothing(t *testing.T) {
	s := twoApps(t, v1alpha1.LocalNamespace, "restored")
	s.awaitSettled()
	backup := s.hubObjects()
	must.OK(t, s.repo.Remove("api"))
	s.push(s.app("web", "two"), s.app("new", "one"))
	running := apps{"web": {2, "two"}, "new": {1, "one"}}
	s.awaitApps(running)
	s.awaitReady(2)
	s.awaitSettled()

	s.restore(backup)
	must.OK(t, s.box.Controller.Start(t.Context()))
	s.await("the hub to see that it was rewound", func(repo *v1alpha1.GitRepo) error {
		if repo.Status.Reread == "" {
			return fmt.Errorf("the status is %+v", repo.Status)
		}
		return nil
	})
	s.wantApps(running)
	must.OK(t, s.box.Builder.Start(t.Context()))
	s.awaitReady(2)
	s.awaitSettled()
	s.wantApps(running)

	s.restore(nil)
	must.OK(t, s.box.Controller.Start(t.Context()))
	must.OK(t, s.box.Builder.Start(t.Context()))
	restartAgent(t, s.box.Hub)
	prune := []string{"prune", "local", "-n", v1alpha1.LocalNamespace}
	wait.For(t, "orphans", func() error {
		return containsAll(run(t, workDir, s.box.Program("fleet"), append(prune, "--dry-run")...), "fleet-local/restored-new\nfleet-local/restored-web\n")
	})
	out, _ := exec.CommandContext(t.Context(), s.box.Program("fleet"), append(prune, "--kubeconfig", s.box.Hub.Kubeconfig, "fleet-local/typo")...).CombinedOutput()
	must.OK(t, containsAll(string(out), `lists no orphan "fleet-local/typo"`))
	s.wantApps(running)
	run(t, workDir, s.box.Program("fleet"), append(prune, "fleet-local/restored-new")...)
	s.awaitApps(apps{"web": {2, "two"}})
	s.create(v1alpha1.GitRepoSpec{})
	s.awaitReady(2)
	s.wantApps(running)
}
