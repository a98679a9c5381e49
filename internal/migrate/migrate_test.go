package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/migrate"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// agentObjects stand for what Rancher Fleet keeps for its agent, which the fixture lacks. The controller would delete
// a registration of its own that was granted for a Cluster which is gone.
const agentObjects = `
{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {namespace: fleet-default, name: fleet-agent-edge},
 spec: {targets: [{clusterName: edge}], resources: [{content: "{apiVersion: v1, kind: ConfigMap, metadata: {name: old-agent}}"}]}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: BundleDeployment, spec: {deploymentID: a}, metadata: {namespace: ` + edgeHome + `, name: fleet-agent-edge,
 labels: {fleet.cattle.io/bundle-name: fleet-agent-edge, fleet.cattle.io/bundle-namespace: fleet-default}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: ` + edgeHome + `, name: request-old}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, metadata: {namespace: fleet-default, name: request-old},
 spec: {clientID: edge, clientRandom: aaaaaaaaaaaaaaaaaaaaaaaa}, status: {granted: true, clusterName: edge}}
`

const goneRegistration = `---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRegistration, metadata: {namespace: fleet-default, name: request-gone},
 spec: {clientID: gone, clientRandom: aaaaaaaaaaaaaaaaaaaaaaaa}, status: {granted: true, clusterName: gone}}`

// The steps are those of docs/migration.md. shop-raw gets a GitRepo, and shop-chart stays a Bundle with no source.
func TestAHubThatRancherFleetRanMovesOver(t *testing.T) {
	h := newHub(t)
	stored := append(h.restore("hub-objects.yaml"), must.Get(h.server.Restore(t.Context(), "---"+agentObjects))...)
	workloads := h.restore("live-objects.yaml")
	h.restore("release-secrets.yaml")
	agentNeeds := slices.DeleteFunc(slices.Clone(stored), func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "Bundle" || o.GetKind() == "Cluster"
	})
	bystander := must.Get(h.server.Restore(t.Context(), goneRegistration))
	mover := migrate.Mover{Hub: h.Client, Timeout: wait.Timeout, Progress: func(line string) { t.Log(line) }}

	h.checkFindsOnlyWhatDiffers()
	farStored, farWorkloads := h.addFar()
	h.checkReadsTheClusters()
	h.nothingStartsBesideRancherFleet(mover)
	repo := h.giveRawAGitRepo()
	saved := h.savedSpecs()
	h.startHubPrograms()
	h.awaitReason("shop-chart", v1alpha1.ReasonNotMigrated)
	h.awaitReason("fleet-agent-edge", v1alpha1.ReasonNotMigrated)

	hasty := mover
	hasty.Timeout = time.Millisecond
	if err := hasty.Move(t.Context(), nil); !errors.Is(err, migrate.ErrNotMoved) || !strings.Contains(err.Error(), "--client-id edge") {
		t.Fatalf("with no new agent, the move ends with %v", err)
	}
	h.awaitReason("shop-raw", v1alpha1.ReasonOffline)
	h.awaitReason("shop-chart", v1alpha1.ReasonOffline)
	h.wantUntouched(agentNeeds)

	h.startAgent()
	keeping := mover
	keeping.Keep = true
	must.OK(h, keeping.Move(t.Context(), []client.ObjectKey{{Namespace: workspace, Name: "edge"}}))
	h.wantUntouched(slices.Concat(workloads, agentNeeds, bystander, farStored))
	h.wantRevisions(2)

	h.goBack(saved, stored)
	h.wantUntouched(slices.Concat(workloads, agentNeeds, farStored))
	h.startHubPrograms()
	if err := hasty.Move(t.Context(), nil); !errors.Is(err, migrate.ErrNotMoved) || !strings.Contains(err.Error(), "--client-id edge") {
		t.Fatalf("after the way back, the move ends with %v", err)
	}
	h.startAgent()
	must.OK(h, mover.Move(t.Context(), []client.ObjectKey{{Namespace: workspace, Name: "edge"}}))
	h.wantUntouched(slices.Concat(farStored, slices.DeleteFunc(agentNeeds, func(o *unstructured.Unstructured) bool { return o.GetKind() != "Content" })))
	h.moveFar(keeping)
	h.awaitReason("shop-raw", v1alpha1.ReasonReady)
	h.awaitReason("shop-chart", v1alpha1.ReasonReady)

	h.finishThroughInterruptions(mover, slices.Concat(stored, farStored))
	h.wantUntouched(workloads)
	h.onFar().wantUntouched(farWorkloads)
	h.wantRevisions(2)
	h.onFar().wantRevisions(2)
	h.laterChangesUpgrade(repo, workloads)
}

func (h *hub) patch(object client.Object, name, patch string) {
	h.Helper()
	object.SetNamespace(workspace)
	object.SetName(name)
	must.OK(h, h.Patch(h.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (h *hub) wantFindings(kubeconfigs map[client.ObjectKey]*rest.Config, want string) {
	h.Helper()
	var got strings.Builder
	must.OK(h, must.Get(migrate.Check(h.Context(), h.cutAfter(0), h.renderer, kubeconfigs)).WriteText(&got))
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got.String()); diff != "" {
		h.Errorf("the check (-want +got):\n%s", diff)
	}
}

const (
	unread  = "The fields on fleet-default/edge were compared with what the hub sent; to compare the releases there, give --cluster-kubeconfig\n"
	exposed = `
attention  Bundle fleet-default/shop-chart: its Helm values go from a Secret into the artifact, which the clusters of its namespace can pull; move any secret to valuesFrom or a SOPS file first
`
)

func (h *hub) checkFindsOnlyWhatDiffers() {
	h.wantFindings(nil, exposed+"2 Bundles on 1 Cluster: 1 finding\n"+unread)

	raw := &v1alpha1.Bundle{}
	must.OK(h, h.Get(h.Context(), client.ObjectKey{Namespace: workspace, Name: "shop-raw"}, raw))
	spec := raw.Spec.DeepCopy()
	h.patch(raw, "shop-raw", `{"spec": {"resources": [{"content": "{apiVersion: v1, kind: Secret, metadata: {name: extra}}"}],
		"targets": [{"name": "prod", "clusterName": "edge", "helm": {"releaseName": "other", "values": {"password": "hunter2"}}}]}}`)
	h.wantFindings(nil, exposed+`attention  Bundle fleet-default/shop-raw: every cluster that can pull the bundle could read the values for prod; move any secret to valuesFrom or a SOPS file first
differs    Bundle fleet-default/shop-raw on fleet-default/edge: its release would be shop-raw/other, so shop-raw/shop-raw would not be adopted; set helm.releaseName and the namespace
differs    Bundle fleet-default/shop-raw on fleet-default/edge: its Helm values would change under password
differs    Bundle fleet-default/shop-raw on fleet-default/edge: it would add Secret extra
differs    Bundle fleet-default/shop-raw on fleet-default/edge: it would delete ConfigMap catalog, Service catalog
2 Bundles on 1 Cluster: 6 findings
`+unread)
	raw.Spec = *spec
	must.OK(h, h.Update(h.Context(), raw))
}

type writerFunc func([]byte)

func (f writerFunc) Write(line []byte) (int, error) {
	f(line)
	return len(line), nil
}

func (h *hub) nothingStartsBesideRancherFleet(mover migrate.Mover) {
	lease := func(renewed time.Time) {
		h.apply(fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: cattle-fleet-system, name: fleet-controller-leader-election-shard},
  spec: {holderIdentity: old, leaseDurationSeconds: 3600, renewTime: %q}}`, renewed.UTC().Format("2006-01-02T15:04:05.000000Z")))
	}
	lease(time.Now())
	if err := mover.Move(h.Context(), nil); !errors.Is(err, incumbent.ErrRunning) {
		h.Fatalf("beside Rancher Fleet's controller, the move ends with %v", err)
	}
	for _, account := range []string{"fleet-controller", "fleet-builder"} {
		lease(time.Now())
		refused := false
		log := slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
			if strings.Contains(string(line), "is held by Rancher Fleet") {
				refused = true
				lease(time.Now().Add(-2 * time.Hour))
			}
		}), nil))
		ctx, cancel := context.WithTimeout(h.Context(), wait.Timeout)
		err := incumbent.AwaitControllers(ctx, must.Get(h.server.ServiceAccountConfig(ctx, v1alpha1.SystemNamespace, account)), v1alpha1.SystemNamespace, log)
		if cancel(); err != nil || !refused {
			h.Fatalf("%s waited: %t, and then met %v", account, refused, err)
		}
	}
}

func (h *hub) giveRawAGitRepo() *gitserver.Repo {
	repo := must.Get(gitserver.New(h.T, gitserver.Options{}).NewRepo(h.Context(), "shop"))
	files := gitserver.Files{}
	for _, name := range []string{"fleet.yaml", "configmap.yaml", "service.yaml"} {
		files["raw/"+name] = h.read("raw", "source", name)
	}
	must.Get(repo.Push(h.Context(), "change", files))
	h.apply(`{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {namespace: fleet-default, name: shop},
  spec: {repo: "` + repo.URL + `", paths: [raw], pollingInterval: 1s, targets: [{clusterSelector: {}}]}}`)
	h.patch(&v1alpha1.Bundle{}, "shop-raw", `{"metadata": {"labels": {"fleet.cattle.io/repo-name": "shop"}},
		"spec": {"targetRestrictions": [{"clusterSelector": {}}]}}`)
	return repo
}

func (h *hub) awaitReason(name string, want v1alpha1.Reason) {
	h.Helper()
	wait.For(h, fmt.Sprint(name, " to be ", want), func() error {
		b := &v1alpha1.Bundle{}
		must.OK(h, h.Get(h.Context(), client.ObjectKey{Namespace: workspace, Name: name}, b))
		if ready := conditions.Get(b.Status.Conditions, v1alpha1.ConditionReady); ready.Reason != want || ready.ObservedGeneration != b.Generation {
			return fmt.Errorf("it is %+v", ready)
		}
		return nil
	})
}

func (h *hub) wantRevisions(want int) {
	h.Helper()
	var secrets corev1.SecretList
	if must.OK(h, h.List(h.Context(), &secrets, client.MatchingLabels{"owner": "helm"})); len(secrets.Items) != want {
		h.Errorf("there are %d Helm revisions, want %d", len(secrets.Items), want)
	}
}

// finishThroughInterruptions lets each run make one write.
func (h *hub) finishThroughInterruptions(mover migrate.Mover, stored []*unstructured.Unstructured) {
	wait.For(h, "the move to end", func() error {
		mover.Hub = h.cutAfter(1)
		return mover.Move(h.Context(), nil)
	})
	for _, object := range stored {
		stays := slices.Contains([]string{"Namespace", "Cluster", "Bundle"}, object.GetKind()) && object.GetName() != "fleet-agent-edge"
		wait.For(h, fmt.Sprintf("the %s %s to stay: %t", object.GetKind(), object.GetName(), stays), func() error {
			if live := h.live(object); stays != (live != nil && live.GetUID() == object.GetUID()) {
				return fmt.Errorf("it is %v", live)
			}
			return nil
		})
	}
	cluster := &v1alpha1.Cluster{}
	must.OK(h, h.Get(h.Context(), client.ObjectKey{Namespace: workspace, Name: "edge"}, cluster))
	if cluster.Annotations[v1alpha1.AllowRegistrationAnnotation] != "" {
		h.Error("another agent could still take the Cluster over")
	}
	mover.Hub = h.cutAfter(0)
	must.OK(h, mover.Move(h.Context(), nil))
}

// laterChangesUpgrade changes and drops fields that Rancher Fleet applied server-side.
func (h *hub) laterChangesUpgrade(repo *gitserver.Repo, workloads []*unstructured.Unstructured) {
	must.Get(repo.Push(h.Context(), "change", gitserver.Files{"raw/configmap.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: catalog}, data: {unit: kg}}"}))
	h.patch(&v1alpha1.Bundle{}, "shop-chart", `{"spec": {"helm": {"values": {"greeting": "hi", "port": 81}}}}`)
	for key, want := range map[client.ObjectKey]string{
		{Namespace: "shop-raw", Name: "catalog"}: "map[unit:kg]", {Namespace: "shop-chart", Name: "shop-chart-settings"}: "map[greeting:hi]",
	} {
		wait.For(h, key.Name+" to hold "+want, func() error {
			settings := &corev1.ConfigMap{}
			if must.OK(h, h.Get(h.Context(), key, settings)); fmt.Sprint(settings.Data) != want {
				return fmt.Errorf("it holds %v", settings.Data)
			}
			return nil
		})
		h.awaitReason(key.Namespace, v1alpha1.ReasonReady)
	}
	h.wantRevisions(4)
	for _, object := range workloads {
		if live := h.live(object); live == nil || live.GetUID() != object.GetUID() {
			h.Errorf("the %s %s was made again", object.GetKind(), object.GetName())
		}
	}
}
