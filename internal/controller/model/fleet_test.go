package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/controller/model"
)

func (h *hub) dependOn(name, dependencies string) {
	h.change(name, func(b *v1alpha1.Bundle) { b.Spec.DependsOn = nil; h.parse(dependencies, &b.Spec.DependsOn) })
}

func (h *hub) entry(cluster, bundle string) v1alpha1.Entry {
	entries := h.recordsOf(cluster)[0].Spec.Entries
	return entries[slices.IndexFunc(entries, func(e v1alpha1.Entry) bool { return strings.HasSuffix(e.Bundle, "/"+bundle) })]
}

// trace settles, and returns what a cluster was told after each write.
func (h *hub) trace(cluster string) string {
	var told []string
	h.onWrite = func(to string, record *v1alpha1.ClusterRecord) {
		if h.land(record); to == cluster {
			told = append(told, h.entries(cluster))
		}
	}
	h.settle()
	h.onWrite = nil
	return strings.Join(told, ", ")
}

func TestDependenciesAreSentFirstAndRemovedLast(t *testing.T) {
	h := running(t)
	h.build("db", "1", everywhere)
	h.edit("db", func(b *v1alpha1.Bundle) { b.Labels["tier"] = "data" })
	h.commit("2", "null")
	h.dependOn("web", `[{selector: {matchLabels: {tier: data}}, acceptedStates: [Modified]}]`)
	if got, want := h.trace("dev"), "db@1 web@1, db@1 web@2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := fmt.Sprint(h.entry("dev", "web").DependsOn); got != "[{fleet/db [Modified]}]" {
		t.Errorf("the entry depends on %s", got)
	}

	h.away["dev"] = true
	h.repo.DeletionTimestamp = &metav1.Time{Time: h.now}
	h.deleteBundle("db")
	h.settle()
	h.wantEntries("dev", "db@1 web@2")
	h.deleteBundle("web")
	if got, want := h.trace("dev"), "-web db@1, -db -web"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnAbsentDependencyAndACycleAreNamed(t *testing.T) {
	h := running(t)
	h.build("db", "1", prodOnly)
	h.commit("2", "null")
	h.dependOn("web", `[{name: db}]`)
	h.settle()
	h.wantFleet("web@1", "db@1 web@2")
	h.wantRepo(v1alpha1.ReasonDependencyMissing, "2/3", "Bundle web: cluster fleet/dev: it depends on the bundle db, but no such bundle targets this cluster")

	h.build("db", "2", everywhere)
	h.dependOn("db", `[{name: web}]`)
	h.settle()
	h.wantRepo(v1alpha1.ReasonDependencyCycle, "1/4", "its dependencies form a cycle, db -> web -> db")

	h.dependOn("db", `[]`)
	h.settle()
	h.wantRepo(v1alpha1.ReasonReady, "4/4", "")
}

func TestAMappingLetsABundleReachAnotherNamespace(t *testing.T) {
	h := running(t)
	tenant := h.bundles["web"].DeepCopy()
	tenant.Namespace, tenant.Name, tenant.Annotations, tenant.Labels = "team", "app", nil, map[string]string{"shared": "yes"}
	h.model.SetBundle(tenant)
	mapping := &v1alpha1.BundleNamespaceMapping{}
	h.parse(`{metadata: {namespace: team, name: m}, bundleSelector: {matchLabels: {shared: "yes"}}, namespaceSelector: {matchLabels: {open: "yes"}}}`, mapping)
	h.model.SetMapping(mapping)
	h.model.SetNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"open": "no"}}})
	h.settle()
	h.wantEntries("dev", "web@1")

	h.model.SetNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"open": "yes"}}})
	h.settle()
	h.wantEntries("dev", "web@1 team/app@1")

	// With the mapping gone the targets match nothing, which uninstalls nothing unasked.
	h.model.DeleteMapping(model.Key{Namespace: "team", Name: "m"})
	h.settle()
	state := h.model.Bundle(model.Key{Namespace: "team", Name: "app"})
	if held := state.Status(h.now).Summary.NonReadyResources; len(held) != 1 || held[0].Reason != v1alpha1.ReasonRemovalHeld {
		t.Errorf("got %+v", held)
	}
}

func TestOverrideTargetsStayWithinTheSources(t *testing.T) {
	h := running(t)
	h.build("db", "1", everywhere)
	h.change("db", func(b *v1alpha1.Bundle) { h.parse(`[{clusterName: dev}]`, &b.Spec.SourceTargets) })
	h.settle()
	h.wantFleet("db@1 web@1", "web@1")
	h.wantRepo(v1alpha1.ReasonReady, "3/3", "overrideTargets matches clusters that the source does not target, such as fleet/prod")
}

func TestAPolicyTravelsWithEachEntryAndAViolationChangesNothing(t *testing.T) {
	h := running(t)
	policy := &v1alpha1.Policy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "p"}, AllowedServiceAccounts: []string{"team"}}
	h.model.SetPolicy(policy)
	h.settle()
	if got := h.entry("dev", "web").Restrictions; got == nil || !slices.Equal(got.ServiceAccounts, []string{"team"}) {
		t.Errorf("the entry has %+v", got)
	}
	h.change("web", func(b *v1alpha1.Bundle) { b.Spec.Artifact.Digest, b.Spec.ServiceAccount = "2", "admin" })
	h.settle()
	h.wantFleet("web@1", "web@1")
	h.wantRepo(v1alpha1.ReasonPolicyViolation, "2/2", `spec.serviceAccount is "admin"`)
}

func TestRelabellingClustersOneByOneCannotEmptyTheFleet(t *testing.T) {
	for gap, removed := range map[time.Duration]int{10 * time.Millisecond: 0, 5 * time.Second: 10} {
		h := newHub(t)
		for i := range 20 {
			h.setCluster(fmt.Sprint("c", i), "{env: prod}", false)
		}
		h.build("web", "1", prodOnly)
		h.settle()
		for i := range 20 {
			h.setCluster(fmt.Sprint("c", i), "{env: prd}", false)
			h.control()
			h.now = h.now.Add(gap)
			h.control()
			h.control()
		}
		h.pass(time.Minute)
		h.wantRepo(v1alpha1.ReasonNoTargets, fmt.Sprint("0/", 20-removed), "would uninstall the bundle from many of its clusters")
	}
}

func TestRelabellingTheOnlyMatchingClusterRemovesItsEntry(t *testing.T) {
	h := running(t)
	h.build("db", "1", prodOnly)
	h.settle()
	h.setCluster("prod", "{}", false)
	h.settle()
	h.wantEntries("prod", "web@1")
}

func TestARewoundEntryIsRestampedOnlyOnceItsSourceIsReadAfresh(t *testing.T) {
	h := running(t)
	stamp := h.entry("dev", "web").Stamp
	h.away["dev"] = true
	record := h.recordsOf("dev")[0].DeepCopy()
	record.Status.Entries[0].State, record.Status.Entries[0].Reason = v1alpha1.StateWaitApplied, v1alpha1.ReasonHubRewound
	h.storeRecord(record)
	h.settle()
	asked := h.repo.Status.Reread
	if asked == "" || h.entry("dev", "web").Stamp != stamp {
		t.Fatalf("the builder is asked %q, and the stamp has moved by %d", asked, h.entry("dev", "web").Stamp-stamp)
	}
	h.away["dev"] = false
	h.report(func(b *v1alpha1.SourceBuild) { b.Reread = asked })
	h.control()
	h.control()
	h.settle()
	if h.entry("dev", "web").Stamp <= stamp || h.entry("prod", "web").Stamp != stamp || h.repo.Status.Reread != "" {
		t.Errorf("the entries are %+v and %+v", h.entry("dev", "web"), h.entry("prod", "web"))
	}
}

func TestABundleFromABackupWaitsForItsSourceToBeRead(t *testing.T) {
	h := running(t)
	h.repo.Status = v1alpha1.GitRepoStatus{}
	clear(h.records)
	h.restart(func(int, func(i, j int)) {})
	h.settle()
	h.wantEntries("dev", "")
	h.commit("2", "null")
	h.settle()
	h.wantEntries("dev", "web@2")
}

func TestPruningRemovesOnlyOrphans(t *testing.T) {
	h := running(t)
	h.build("stray", "1", everywhere)
	h.settle()
	h.forgetBundle("stray")
	h.clusters["dev"] = h.clusters["dev"].DeepCopy()
	h.clusters["dev"].Annotations = map[string]string{v1alpha1.PruneAnnotation: "fleet/web,fleet/stray,gone/old"}
	h.model.SetCluster(h.clusters["dev"])
	if got, want := h.trace("dev"), "-stray -gone/old web@1, web@1"; got != want || len(h.clusters["dev"].Annotations) > 0 {
		t.Errorf("got %q and the annotations %v, want %q", got, h.clusters["dev"].Annotations, want)
	}
	h.wantEntries("prod", "stray@1 web@1")
}

func TestPastTheLimitABundleGetsNoViewsAndOthersKeepTheirs(t *testing.T) {
	h := newHub(t)
	h.maxViews = 2
	h.restart(func(int, func(i, j int)) {})
	h.setCluster("dev", "{}", false)
	h.setCluster("prod", "{}", false)
	h.build("a", "1", everywhere)
	h.build("b", "1", everywhere)
	h.settle()
	h.setCluster("new", "{}", false)
	h.settle()
	view := h.views[model.Key{Namespace: homeOf("new").Name, Name: "a"}]
	if len(h.views) != 3 || view.Status.Display.State != v1alpha1.StateReady || view.Labels[v1alpha1.ClusterLabel] != "new" {
		t.Errorf("there are %d views, one being %+v", len(h.views), view)
	}
	if got := conditions.Get(h.bundles["b"].Status.Conditions, v1alpha1.ConditionViews); got.Reason != v1alpha1.ReasonTooManyViews {
		t.Errorf("the Bundle has %+v", got)
	}

	h.maxViews = 0
	h.restart(func(int, func(i, j int)) {})
	h.settle()
	if len(h.views) > 0 {
		t.Errorf("%d views are left to go stale", len(h.views))
	}
}

func TestTroubledObjectsAreLaidOverTheInventory(t *testing.T) {
	h := running(t)
	deployment := v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
	live := deployment
	live.Namespace = "shop"
	h.failing["r@2"] = v1alpha1.EntryStatus{
		State: v1alpha1.StateNotReady, Objects: 2,
		Troubled: []v1alpha1.TroubledObject{{ObjectRef: live, State: v1alpha1.ObjectNotReady, Message: "0 of 1 available"}},
	}
	h.change("web", func(b *v1alpha1.Bundle) {
		b.Spec.Artifact = &v1alpha1.Artifact{Repository: "r", Digest: "2", ObjectCount: 2, Objects: []v1alpha1.ObjectRef{{APIVersion: "v1", Kind: "Service", Name: "web"}, deployment}}
	})
	h.settle()
	status := h.repo.Status
	var got []string
	for _, r := range status.Resources {
		got = append(got, fmt.Sprint(r.Type, " ", r.ID, " ", r.State, r.PerClusterState.NotReady))
	}
	if want := "apps.deployment shop/web NotReady[fleet/dev fleet/prod], service web Ready[]"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if status.ResourceCounts != (v1alpha1.ResourceCounts{DesiredReady: 4, Ready: 2, NotReady: 2}) ||
		status.PerClusterResourceCounts["fleet/dev"].NotReady != 1 || len(status.Summary.NonReadyResources[0].NonReadyStatus) != 1 {
		t.Errorf("the status is %+v", status)
	}
}
