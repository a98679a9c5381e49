package dashboard

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/protocol"
)

// madeUp is a fleet in the middle of a bad day. Its statuses are the ones that the controller's model gives.
//
// shop-web is halfway through prod, payments fails on prod in eu, search is unhealthy here and there, ingress has
// drifted on a few, the last cluster and a few others are offline, and one path of a source does not build.
type madeUp struct {
	namespace string
	random    *rand.Rand
	model     *model.Model
	sources   []*v1alpha1.GitRepo
	bundles   []*v1alpha1.Bundle
	clusters  []*v1alpha1.Cluster
	records   []*v1alpha1.ClusterRecord
	// objects holds all of the above and more, in an order in which they can be created.
	objects []client.Object
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func withLabel(key, value string) v1alpha1.Criteria {
	return v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}}
}

func makeUpFleet(namespace string, clusters, bundles int) *madeUp {
	f := &madeUp{
		namespace: namespace, random: rand.New(rand.NewPCG(1, 2)),
		model:   model.New(model.Options{Now: time.Now, Stale: func(model.Subject, model.Key) {}}),
		objects: []client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}},
	}
	f.addBundles(bundles)
	for i := range clusters {
		f.addCluster(i, clusters)
	}
	for _, source := range f.sources {
		f.model.SetSource(source)
	}
	for _, b := range f.bundles {
		f.model.SetBundle(b)
	}
	for _, b := range f.bundles {
		b.Status = f.model.Bundle(client.ObjectKeyFromObject(b)).Status(time.Now())
	}
	for _, c := range f.clusters {
		c.Status = f.model.Cluster(client.ObjectKeyFromObject(c)).Status(time.Now())
	}
	for _, source := range f.sources {
		source.Status = f.model.Source(v1alpha1.GitRepoKind, client.ObjectKeyFromObject(source)).Updated(time.Now()).(*v1alpha1.GitRepo).Status
	}
	f.model = nil
	return f
}

func (f *madeUp) meta(name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: name, Labels: labels, Generation: 1}
}

func (f *madeUp) addBundles(count int) {
	known := strings.Fields(`shop/shop-web shop/payments shop/search platform/ingress platform/cert-manager platform/debug-tools
		shop/cart shop/catalog shop/checkout shop/inventory shop/loyalty platform/coredns platform/external-dns platform/gatekeeper
		platform/longhorn platform/network-policy platform/velero telemetry/alertmanager telemetry/fluent-bit telemetry/grafana-agent
		telemetry/node-exporter telemetry/prometheus telemetry/tracing platform/rbac`)
	built := map[string]map[string]string{"platform": {}, "shop": {}, "telemetry": {}}
	for i := range count {
		source, name := "shop", fmt.Sprintf("service-%03d", i)
		if i < len(known) {
			source, name, _ = strings.Cut(known[i], "/")
		}
		b := &v1alpha1.Bundle{ObjectMeta: f.meta(name, map[string]string{v1alpha1.RepoNameLabel: source, v1alpha1.CommitLabel: hashOf("commit " + name)[:40]})}
		b.Finalizers, b.Annotations = []string{v1alpha1.BundleFinalizer}, map[string]string{v1alpha1.PathAnnotation: name}
		b.Spec.Artifact = &v1alpha1.Artifact{Repository: "registry.example.com/fleet/" + source, Digest: "sha256:" + hashOf(name)}
		b.Spec.Targets = []v1alpha1.Customization{{Name: "all", Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}}
		switch name {
		case "debug-tools":
			b.Spec.Targets = []v1alpha1.Customization{{Name: "dev", Criteria: withLabel("env", "dev")}}
		case "shop-web":
			b.Spec.RolloutStrategy = &v1alpha1.RolloutStrategy{Partitions: []v1alpha1.Partition{
				{Name: "dev", Criteria: withLabel("env", "dev")}, {Name: "test", Criteria: withLabel("env", "test")},
				{Name: "prod", Criteria: withLabel("env", "prod"), MaxUnavailable: new(intstr.FromString("25%"))},
			}}
		}
		built[source][name] = ""
		f.bundles, f.objects = append(f.bundles, b), append(f.objects, b)
	}
	for _, name := range []string{"platform", "shop", "telemetry"} {
		source := &v1alpha1.GitRepo{ObjectMeta: f.meta(name, nil), Spec: v1alpha1.GitRepoSpec{Repo: "https://git.example.com/acme/" + name, Branch: "main"}}
		source.Status.Build = &v1alpha1.SourceBuild{ObservedGeneration: 1, BuiltGeneration: 1, Revision: hashOf(name)[:40], BundlesHash: protocol.HashBuiltBundles(built[name])}
		f.sources, f.objects = append(f.sources, source), append(f.objects, source)
	}
	f.sources[2].Status.Build.Errors = []v1alpha1.Problem{{
		Reason: v1alpha1.ReasonInvalidBundle, Path: "loki", Message: `loki/fleet.yaml:7: unknown field "helm.value"; did you mean "values"?`,
	}}
}

func (f *madeUp) addCluster(i, count int) {
	env, region := []string{"prod", "dev", "prod", "test"}[i%4], []string{"eu", "us", "ap"}[i%3]
	c := &v1alpha1.Cluster{ObjectMeta: f.meta(fmt.Sprintf("%s-%s-%0*d", region, env, len(fmt.Sprint(count)), i), map[string]string{"env": env, "region": region})}
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: names.ClusterNamespace(f.namespace, c.Name), Labels: map[string]string{v1alpha1.ManagedLabel: "true"},
		Annotations: map[string]string{v1alpha1.ClusterAnnotation: c.Name, v1alpha1.ClusterNamespaceAnnotation: f.namespace},
	}}
	now := time.Now().Truncate(time.Second)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: home.Name, Name: v1alpha1.AgentName}}
	lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds = new(metav1.NewMicroTime(now)), new(int32(600))
	c.Status.Agent = v1alpha1.AgentStatus{LastSeen: new(metav1.NewTime(now)), Offline: i == count-1 || i%331 == 21}
	f.clusters, f.objects = append(f.clusters, c), append(f.objects, home, lease, c)
	f.model.SetNamespace(home)
	f.model.SetLease(lease)
	targeting := slices.DeleteFunc(slices.Clone(f.bundles), func(b *v1alpha1.Bundle) bool { return b.Name == "debug-tools" && env != "dev" })
	for bundles := range slices.Chunk(targeting, v1alpha1.MaxRecordEntries) {
		record := &v1alpha1.ClusterRecord{ObjectMeta: metav1.ObjectMeta{Namespace: home.Name, Name: "record-" + bundles[0].Name}}
		for _, b := range bundles {
			entry, line := f.deploy(b, c, i*100/count)
			record.Spec.Entries, record.Status.Entries = append(record.Spec.Entries, entry), append(record.Status.Entries, line)
		}
		f.records, f.objects = append(f.records, record), append(f.objects, record)
		f.model.SetRecord(record)
	}
	f.model.SetCluster(c)
}

// deploy takes how far down the list of clusters c is, in percent.
func (f *madeUp) deploy(b *v1alpha1.Bundle, c *v1alpha1.Cluster, percent int) (v1alpha1.Entry, v1alpha1.EntryStatus) {
	entry := v1alpha1.Entry{Bundle: f.namespace + "/" + b.Name, Artifact: b.Spec.Artifact.Reference(), Customizations: []string{b.Spec.Targets[0].Name}, Stamp: 1798178400000000}
	line := v1alpha1.EntryStatus{Bundle: entry.Bundle, Stamp: entry.Stamp, State: v1alpha1.StateReady, Objects: 5}
	set := func(state v1alpha1.State, reason v1alpha1.Reason, message string) {
		line.State, line.Reason, line.Message = state, reason, message
	}
	switch prod, luck := c.Labels["env"] == "prod", f.random.IntN(1000); {
	case b.Name == "shop-web" && (prod && percent >= 62 || c.Status.Agent.Offline):
		entry.Artifact = b.Spec.Artifact.Repository + "@sha256:" + hashOf("old")
	case b.Name == "shop-web" && prod && percent >= 37:
		set(v1alpha1.StateWaitApplied, v1alpha1.ReasonInstalling, "installing the release shop/shop-web")
	case b.Name == "payments" && prod && c.Labels["region"] == "eu" && percent < 60:
		entry.LastGood = "sha256:" + hashOf("good")
		set(v1alpha1.StateErrApplied, v1alpha1.ReasonValuesUnavailable, "valuesFrom names the Secret shop/payments-eu, which does not exist; create it")
	case b.Name == "search" && luck < 70:
		set(v1alpha1.StateNotReady, v1alpha1.ReasonObjectsNotReady, "StatefulSet shop/search has 2 of 3 replicas ready; see its pods")
		line.Troubled = []v1alpha1.TroubledObject{{ObjectRef: v1alpha1.ObjectRef{Kind: "StatefulSet", Namespace: "shop", Name: "search"}, State: v1alpha1.ObjectNotReady, Message: "2 of 3 replicas are ready"}}
	case b.Name == "ingress" && luck < 45:
		set(v1alpha1.StateModified, v1alpha1.ReasonObjectsModified, "Deployment ingress/nginx differs in spec.replicas; undo that, or set correctDrift")
	}
	return entry, line
}

// memoryHub serves a made-up fleet that is too large for a test's API server. Only its records can change.
type memoryHub struct {
	client.Reader
	objects []client.Object
	records *watch.RaceFreeFakeWatcher
}

func (f *madeUp) inMemory() *memoryHub {
	return &memoryHub{objects: f.objects, records: watch.NewRaceFreeFake()}
}

func (h *memoryHub) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	var items []runtime.Object
	for _, object := range h.objects {
		if reflect.TypeOf(object).Elem().Name()+"List" == reflect.TypeOf(list).Elem().Name() {
			items = append(items, object)
		}
	}
	return meta.SetList(list, items)
}

func (h *memoryHub) Watch(_ context.Context, list client.ObjectList, _ ...client.ListOption) (watch.Interface, error) {
	if _, ok := list.(*v1alpha1.ClusterRecordList); ok {
		return h.records, nil
	}
	return watch.NewRaceFreeFake(), nil
}
