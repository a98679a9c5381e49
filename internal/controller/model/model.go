// Package model is the controller's memory: which cluster should run which bundle, what the records say, and what
// follows from the difference. It is fed events and asked questions, and does no I/O. All of it is rebuilt at start.
//
// An event costs only what it touches. A change to a Bundle matches that bundle against its namespace's clusters; a
// change to a Cluster matches that cluster; a status line or a heartbeat matches nothing.
package model

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/tenancy"
)

// Key names an object on the hub.
type Key = types.NamespacedName

// Subject is something on the hub that the controller keeps up to date.
type Subject uint8

// Subjects. The key of Records and of Views is the Cluster's, and that of Rollout the Bundle's.
const (
	Rollout Subject = iota
	Records
	BundleStatus
	GitRepoStatus
	OCIRepoStatus
	HelmOpStatus
	ClusterStatus
	GroupStatus
	ScheduleStatus
	Views
)

// SourceSubject returns the subject that is the status of a source of the given kind.
func SourceSubject(kind v1alpha1.SourceKind) Subject {
	switch kind {
	case v1alpha1.OCIRepoKind:
		return OCIRepoStatus
	case v1alpha1.HelmOpKind:
		return HelmOpStatus
	default:
		return GitRepoStatus
	}
}

// Options configure a Model.
type Options struct {
	// Stale is told when a subject may need a write, and not again until the model has been asked about it. It runs
	// under the model's lock, so it must not call the model.
	Stale func(Subject, Key)
	// Urgent, if set, is told of a Cluster whose records are to be written before those that are merely stale. It runs
	// under the lock too.
	Urgent func(Key)
	// Now is the clock.
	Now           func() time.Time
	RemovalLimits plan.RemovalLimits
	// MaxViews is the number of BundleDeployments past which a Bundle that has none gets none. With 0 there are none.
	MaxViews int
}

// Model is safe for concurrent use. It keeps the objects that it is given, and never changes them.
type Model struct {
	options Options

	mu     sync.Mutex
	spaces map[string]*space
	// bundles is keyed as entries name them. It also holds bundles that only an entry names.
	bundles map[string]*bundle
	// homes is keyed by the name of a cluster's namespace on the hub.
	homes           map[string]*home
	namespaceLabels map[string]map[string]string
	// mapped holds the bundles that may target clusters of other namespaces.
	mapped set[*bundle]
	// unresolved holds the clusters whose dependencies must be resolved again before the lock is given up.
	unresolved set[*cluster]
	// viewsOf counts the views that exist, by bundle key, and viewedSlots those that there should be.
	viewsOf     map[string]int
	viewedSlots int
	// lastBundleChange is when a Bundle's spec last changed.
	lastBundleChange time.Time
	// wideSettled is when the records of a change to many clusters may be written.
	wideSettled time.Time
	// writing is true once records have been planned.
	writing bool
}

type set[T comparable] map[T]struct{}

func (s set[T]) put(item T, present bool) {
	if present {
		s[item] = struct{}{}
	} else {
		delete(s, item)
	}
}

// space holds the objects of one namespace.
type space struct {
	bundles      map[string]*bundle
	clusters     map[string]*cluster
	groups       map[string]*group
	sources      map[sourceName]*source
	schedules    map[string]*calendar
	mappings     map[string]v1alpha1.BundleNamespaceMapping
	policies     map[string]v1alpha1.Policy
	restrictions map[string]v1alpha1.GitRepoRestriction
	// history and approvals are keyed by the name of their Bundle, which they may precede.
	history   byOwner[*revision]
	approvals byOwner[*v1alpha1.Approval]

	rules tenancy.Rules
	// entryRules is what the namespace's entries carry of the rules.
	entryRules *v1alpha1.Restrictions
}

// New returns an empty model.
func New(options Options) *Model {
	return &Model{
		options: options, spaces: map[string]*space{}, bundles: map[string]*bundle{}, homes: map[string]*home{},
		namespaceLabels: map[string]map[string]string{}, mapped: set[*bundle]{}, unresolved: set[*cluster]{}, viewsOf: map[string]int{},
	}
}

func (m *Model) lock() { m.mu.Lock() }

func (m *Model) unlock() {
	defer m.mu.Unlock()
	m.resolveDependencies()
}

// Tick acts on what time alone changes: heartbeats that are overdue, windows, soaks and deadlines.
func (m *Model) Tick() {
	m.lock()
	defer m.unlock()
	now := m.options.Now()
	m.expireLeases(now)
	for namespace, s := range m.spaces {
		m.advanceSchedules(namespace, now)
		for _, b := range s.bundles {
			m.guardRemovals(b)
			if b.rollout != nil && !b.rollout.plan.Wake.IsZero() && !now.Before(b.rollout.plan.Wake) {
				m.markRollout(b, true)
			}
		}
		if s.empty() {
			delete(m.spaces, namespace)
		}
	}
}

func (m *Model) space(namespace string) *space {
	s := m.spaces[namespace]
	if s == nil {
		s = &space{
			bundles: map[string]*bundle{}, clusters: map[string]*cluster{}, groups: map[string]*group{},
			sources: map[sourceName]*source{}, schedules: map[string]*calendar{},
			mappings: map[string]v1alpha1.BundleNamespaceMapping{}, policies: map[string]v1alpha1.Policy{},
			restrictions: map[string]v1alpha1.GitRepoRestriction{},
		}
		m.spaces[namespace] = s
	}
	return s
}

func (s *space) empty() bool {
	return len(s.bundles)+len(s.clusters)+len(s.groups)+len(s.sources)+len(s.schedules)+len(s.mappings)+
		len(s.policies)+len(s.restrictions)+len(s.history.owners)+len(s.approvals.owners) == 0
}

// mark reports a subject as stale, unless flag says that this has been done.
func (m *Model) mark(flag *bool, subject Subject, key Key) {
	if !*flag {
		*flag = true
		m.options.Stale(subject, key)
	}
}

// byOwner files named items under the name of an owner. The zero value is empty.
type byOwner[T any] struct {
	items  map[string]map[string]T
	owners map[string]string
}

func (b *byOwner[T]) put(owner, name string, item T) {
	b.remove(name)
	if b.items == nil {
		b.items, b.owners = map[string]map[string]T{}, map[string]string{}
	}
	if b.items[owner] == nil {
		b.items[owner] = map[string]T{}
	}
	b.items[owner][name], b.owners[name] = item, owner
}

// remove returns the owner of the item that it removed.
func (b *byOwner[T]) remove(name string) string {
	owner := b.owners[name]
	delete(b.owners, name)
	if delete(b.items[owner], name); len(b.items[owner]) == 0 {
		delete(b.items, owner)
	}
	return owner
}
