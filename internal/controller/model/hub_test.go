package model_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/protocol"
)

const (
	namespace = "fleet"
	repoName  = "shop"
)

type subjectKey struct {
	subject model.Subject
	name    string
}

// hub plays the API server, the controller's writers and the agents around a model. It works on a subject only when
// the model reports it as stale, so a missed report shows as a wrong status.
type hub struct {
	t     testing.TB
	model *model.Model
	now   time.Time
	stale map[subjectKey]bool
	// urgent lists the clusters whose records were to go first.
	urgent []string

	repo      *v1alpha1.GitRepo
	bundles   map[string]*v1alpha1.Bundle
	clusters  map[string]*v1alpha1.Cluster
	groups    map[string]*v1alpha1.ClusterGroup
	records   map[model.Key]*v1alpha1.ClusterRecord
	leases    map[string]*coordinationv1.Lease
	revisions map[string]*appsv1.ControllerRevision
	views     map[model.Key]*v1alpha1.BundleDeployment
	// lasting holds the events for all other objects, which a restart repeats.
	lasting  map[string]func()
	maxViews int
	// onWrite, if set, takes over the storing of each record that the controller writes.
	onWrite func(cluster string, record *v1alpha1.ClusterRecord)
	// away names the clusters whose agents neither beat nor answer.
	away map[string]bool
	// failing holds the line that every agent answers an artifact with, if that is not Ready.
	failing map[string]v1alpha1.EntryStatus

	version, recordWrites, statusWrites int
	// lastWrite describes the last change to a status.
	lastWrite func() string
}

func newHub(t testing.TB) *hub {
	h := &hub{
		t: t, now: time.Unix(1_800_000_000, 0),
		repo:    &v1alpha1.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: repoName, Generation: 1}},
		bundles: map[string]*v1alpha1.Bundle{}, clusters: map[string]*v1alpha1.Cluster{}, groups: map[string]*v1alpha1.ClusterGroup{},
		records: map[model.Key]*v1alpha1.ClusterRecord{}, leases: map[string]*coordinationv1.Lease{},
		revisions: map[string]*appsv1.ControllerRevision{}, views: map[model.Key]*v1alpha1.BundleDeployment{}, lasting: map[string]func(){},
		maxViews: 5000, away: map[string]bool{}, failing: map[string]v1alpha1.EntryStatus{},
	}
	h.restart(func(int, func(i, j int)) {})
	return h
}

// restart replaces the model with one that learns all objects anew, in an order that shuffle may change.
func (h *hub) restart(shuffle func(int, func(i, j int))) {
	h.stale = map[subjectKey]bool{}
	h.model = model.New(model.Options{
		Stale:         func(subject model.Subject, key model.Key) { h.stale[subjectKey{subject, key.Name}] = true },
		Urgent:        func(key model.Key) { h.urgent = append(h.urgent, key.Name) },
		Now:           func() time.Time { return h.now },
		RemovalLimits: plan.DefaultRemovalLimits(),
		MaxViews:      h.maxViews,
	})
	events := []func(){func() { h.model.SetSource(h.repo) }}
	for _, name := range sortedKeys(h.clusters) {
		events = append(events,
			func() { h.model.SetCluster(h.clusters[name]) },
			func() { h.model.SetNamespace(homeOf(name)) },
			func() { h.model.SetLease(h.leases[name]) })
		for _, record := range h.recordsOf(name) {
			events = append(events, func() { h.model.SetRecord(record) })
		}
	}
	for _, name := range sortedKeys(h.bundles) {
		events = append(events, func() { h.model.SetBundle(h.bundles[name]) })
	}
	for _, name := range sortedKeys(h.groups) {
		events = append(events, func() { h.model.SetGroup(h.groups[name]) })
	}
	for _, name := range sortedKeys(h.revisions) {
		events = append(events, func() { h.model.SetRevision(h.revisions[name]) })
	}
	for _, name := range sortedKeys(h.lasting) {
		events = append(events, h.lasting[name])
	}
	for _, view := range h.views {
		h.model.SetView(view)
	}
	shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for _, event := range events {
		event()
	}
}

// set sends the event of an object that outlasts restarts.
func (h *hub) set(name string, event func()) {
	h.lasting[name] = event
	event()
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func key(name string) model.Key { return model.Key{Namespace: namespace, Name: name} }

func homeOf(cluster string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        names.ClusterNamespace(namespace, cluster),
		Labels:      map[string]string{v1alpha1.ManagedLabel: "true"},
		Annotations: map[string]string{v1alpha1.ClusterAnnotation: cluster, v1alpha1.ClusterNamespaceAnnotation: namespace},
	}}
}

func (h *hub) parse(text string, into any) {
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		h.t.Fatal(err)
	}
}

func (h *hub) setCluster(name, labels string, paused bool) {
	cluster := &v1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	if old := h.clusters[name]; old != nil {
		cluster = old.DeepCopy()
	} else {
		defer h.model.SetNamespace(homeOf(name))
		defer h.beat(name)
	}
	cluster.Labels, cluster.Spec.Paused = nil, paused
	h.parse(labels, &cluster.Labels)
	cluster.Generation++
	h.clusters[name] = cluster
	h.model.SetCluster(cluster)
}

func (h *hub) deleteCluster(name string) {
	home := homeOf(name).Name
	h.model.DeleteCluster(key(name))
	for _, record := range h.recordsOf(name) {
		h.deleteRecord(record)
	}
	for key := range h.views {
		if key.Namespace == home {
			delete(h.views, key)
			h.model.DeleteView(key)
		}
	}
	h.model.DeleteLease(model.Key{Namespace: home})
	h.model.DeleteNamespace(model.Key{Name: home})
	delete(h.clusters, name)
	delete(h.away, name)
}

func (h *hub) beat(cluster string) {
	h.leases[cluster] = &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: homeOf(cluster).Name},
		Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: h.now}, LeaseDurationSeconds: new(int32(3600))},
	}
	h.model.SetLease(h.leases[cluster])
}

// passAnHour lets the Leases of the clusters that are away expire.
func (h *hub) passAnHour() {
	h.now = h.now.Add(time.Hour)
	for name := range h.clusters {
		if !h.away[name] {
			h.beat(name)
		}
	}
	h.model.Tick()
}

func (h *hub) setGroup(name, selector string) {
	h.version++
	group := &v1alpha1.ClusterGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Generation: int64(h.version)}}
	h.parse(selector, &group.Spec.Selector)
	h.groups[name] = group
	h.model.SetGroup(group)
}

func (h *hub) deleteGroup(name string) {
	delete(h.groups, name)
	h.model.DeleteGroup(key(name))
}

// build writes a Bundle as the builder does, with one target.
func (h *hub) build(name, digest, target string) {
	if h.bundles[name] == nil {
		h.bundles[name] = &v1alpha1.Bundle{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Annotations: map[string]string{},
			Labels: map[string]string{v1alpha1.RepoNameLabel: repoName}, Finalizers: []string{v1alpha1.BundleFinalizer},
		}}
	}
	h.change(name, func(b *v1alpha1.Bundle) {
		b.Spec = v1alpha1.BundleSpec{Artifact: &v1alpha1.Artifact{Repository: "r", Digest: digest}}
		h.parse(fmt.Sprintf("{targets: [%s], targetRestrictions: [%[1]s]}", target), &b.Spec)
	})
}

// change edits a Bundle as the builder does, and reports the build on the GitRepo.
func (h *hub) change(name string, edit func(*v1alpha1.Bundle)) {
	h.edit(name, func(b *v1alpha1.Bundle) {
		edit(b)
		b.Generation++
		b.Annotations[v1alpha1.BuiltSpecAnnotation] = protocol.SpecHash(&b.Spec)
	})
	h.report(func(*v1alpha1.SourceBuild) {})
}

func (h *hub) edit(name string, edit func(*v1alpha1.Bundle)) {
	h.bundles[name] = h.bundles[name].DeepCopy()
	edit(h.bundles[name])
	h.model.SetBundle(h.bundles[name])
}

func (h *hub) withdraw(name string) {
	h.change(name, func(b *v1alpha1.Bundle) { b.Spec.Withdrawn = true })
}

func (h *hub) deleteBundle(name string) {
	h.change(name, func(b *v1alpha1.Bundle) { b.DeletionTimestamp = &metav1.Time{Time: h.now} })
}

func (h *hub) forgetBundle(name string) {
	delete(h.bundles, name)
	h.model.DeleteBundle(key(name))
	h.report(func(*v1alpha1.SourceBuild) {})
}

func (h *hub) report(edit func(*v1alpha1.SourceBuild)) {
	built := map[string]string{}
	for name, b := range h.bundles {
		if !b.Spec.Withdrawn {
			built[name] = b.Annotations[v1alpha1.BuiltSpecAnnotation]
		}
	}
	h.repo = h.repo.DeepCopy()
	h.repo.Status.Build = &v1alpha1.SourceBuild{ObservedGeneration: 1, Revision: "c1", BundlesHash: protocol.HashBuiltBundles(built)}
	edit(h.repo.Status.Build)
	h.model.SetSource(h.repo)
}

func (h *hub) recordsOf(cluster string) []*v1alpha1.ClusterRecord {
	if h.leases[cluster] == nil {
		return nil
	}
	var records []*v1alpha1.ClusterRecord
	for _, name := range []string{"record-000", "record-001"} {
		if record := h.records[model.Key{Namespace: h.leases[cluster].Namespace, Name: name}]; record != nil {
			records = append(records, record)
		}
	}
	return records
}

func (h *hub) storeRecord(record *v1alpha1.ClusterRecord) {
	h.version++
	record.ResourceVersion = strconv.Itoa(h.version)
	h.records[model.Key{Namespace: record.Namespace, Name: record.Name}] = record
	h.model.SetRecord(record)
}

func (h *hub) deleteRecord(record *v1alpha1.ClusterRecord) {
	key := model.Key{Namespace: record.Namespace, Name: record.Name}
	delete(h.records, key)
	h.model.DeleteRecord(key)
}

// entries describes what a cluster is told, as NAME@DIGEST, or as -NAME followed by what the removal waits for.
func (h *hub) entries(cluster string) string {
	var entries []string
	for _, record := range h.recordsOf(cluster) {
		for _, entry := range record.Spec.Entries {
			if entry.Remove {
				entries = append(entries, strings.Join(append([]string{"-" + entry.Bundle}, entry.After...), "<"))
			} else {
				entries = append(entries, entry.Bundle+strings.TrimPrefix(entry.Artifact, "r"))
			}
		}
	}
	slices.Sort(entries)
	return strings.ReplaceAll(strings.Join(entries, " "), namespace+"/", "")
}
