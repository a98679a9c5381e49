package model

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/rollup"
)

// maxListedClusters is how many clusters a source may have for its status to count the objects of each.
const maxListedClusters = 100

type sourceName struct {
	kind v1alpha1.SourceKind
	name string
}

// source gathers the Bundles whose labels name one source.
type source struct {
	kind v1alpha1.SourceKind
	key  Key
	// object is nil if there is no such source, as after fleet apply.
	object  v1alpha1.Source
	bundles set[*bundle]
	// counted and troubled hold, for each cluster that has any, how many of its slots count and are not Ready.
	counted, troubled map[*cluster]int

	// rewound holds the slots whose agents have seen a newer entry than the hub has. The source must then be read
	// afresh: rereadAsked is when that was asked for, and rereadDone is the last such time that was answered.
	rewound                 set[*slot]
	rereadAsked, rereadDone int64

	// news is true from a change to the source, its build or one of its Bundles until its next roll-up.
	news, stale bool
}

// SetSource tells the model of a new or changed GitRepo, OCIRepo or HelmOp.
func (m *Model) SetSource(object v1alpha1.Source) {
	m.lock()
	defer m.unlock()
	m.setObject(m.source(object.SourceKind(), Key{Namespace: object.GetNamespace(), Name: object.GetName()}), object)
}

// DeleteSource tells the model that a source is gone.
func (m *Model) DeleteSource(kind v1alpha1.SourceKind, key Key) {
	m.lock()
	defer m.unlock()
	src := m.source(kind, key)
	m.setObject(src, nil)
	m.forgetSourceIfEmpty(src)
}

func (m *Model) setObject(src *source, object v1alpha1.Source) {
	existed, wasBuilt, wasDeleting := src.object != nil, src.built(), src.deleting()
	src.news = src.news || !existed || object == nil || src.object.GetGeneration() != object.GetGeneration() ||
		!equality.Semantic.DeepEqual(src.object.SharedStatus().Build, object.SharedStatus().Build)
	src.object = object
	if existed != (object != nil) || wasDeleting != src.deleting() {
		src.stale = false
		for c := range src.counted {
			m.evaluateCluster(c)
		}
	}
	if wasBuilt != src.built() {
		for b := range src.bundles {
			m.replace(b)
			m.markBundle(b)
		}
	}
	m.markSource(src)
}

// built is true if the builder has read the source since it came to this hub.
func (src *source) built() bool {
	if src == nil || src.object == nil {
		return false
	}
	build := src.object.SharedStatus().Build
	return build != nil && build.Revision != ""
}

func (src *source) deleting() bool {
	return src != nil && src.object != nil && src.object.GetDeletionTimestamp() != nil
}

// confirms reports whether the source has been read afresh since entry was found to be older than an agent's.
func (src *source) confirms(entry *v1alpha1.Entry) bool {
	return src.rereadAsked != 0 && src.rereadDone == src.rereadAsked && entry.Stamp < src.rereadAsked
}

func (m *Model) source(kind v1alpha1.SourceKind, key Key) *source {
	sources, name := m.space(key.Namespace).sources, sourceName{kind, key.Name}
	if sources[name] == nil {
		sources[name] = &source{
			kind: kind, key: key, bundles: set[*bundle]{},
			counted: map[*cluster]int{}, troubled: map[*cluster]int{}, rewound: set[*slot]{},
		}
	}
	return sources[name]
}

// setSource moves b to the source that its labels name, or to none.
func (m *Model) setSource(b *bundle) {
	var next *source
	if b.object != nil {
		if kind, name := b.object.Source(); name != "" {
			next = m.source(kind, Key{Namespace: b.object.Namespace, Name: name})
		}
	}
	old := b.source
	if old == next {
		return
	}
	b.source = next
	if old != nil {
		m.countBundle(old, b, -1)
		m.forgetSourceIfEmpty(old)
	}
	if next != nil {
		m.countBundle(next, b, +1)
	}
}

func (m *Model) countBundle(src *source, b *bundle, n int) {
	src.bundles.put(b, n > 0)
	for c, s := range b.slots {
		src.count(s, n)
		m.markCluster(c)
	}
	m.markSource(src)
}

func (m *Model) forgetSourceIfEmpty(src *source) {
	if src.object == nil && len(src.bundles) == 0 {
		delete(m.space(src.key.Namespace).sources, sourceName{src.kind, src.key.Name})
	}
}

func (src *source) count(s *slot, n int) {
	addTo(src.counted, s.cluster, countIf(s.share.counted, n))
	addTo(src.troubled, s.cluster, countIf(s.share.counted && !s.share.ready, n))
	if s.share.rewound {
		src.rewound.put(s, n > 0)
	}
}

func addTo[K comparable](counts map[K]int, key K, n int) {
	if n == 0 {
		return
	}
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

func (m *Model) markSource(src *source) {
	if src.object != nil {
		m.mark(&src.stale, SourceSubject(src.kind), src.key)
	}
}

// Source returns the roll-up of a source, or nil if there is none.
func (m *Model) Source(kind v1alpha1.SourceKind, key Key) *rollup.Source {
	m.lock()
	defer m.unlock()
	src := m.space(key.Namespace).sources[sourceName{kind, key.Name}]
	if src == nil || src.object == nil {
		return nil
	}
	src.stale, src.news = false, false
	r := &rollup.Source{Object: src.object, DesiredClusters: len(src.counted), ReadyClusters: len(src.counted) - len(src.troubled)}
	for b := range src.bundles {
		r.Bundles = append(r.Bundles, m.rollUp(b))
	}
	slices.SortFunc(r.Bundles, func(a, b rollup.Bundle) int { return cmp.Compare(a.Object.Name, b.Object.Name) })
	if len(src.counted) <= maxListedClusters {
		r.PerCluster = src.countObjects()
	}
	m.trackReread(src, r)
	return r
}

func (src *source) countObjects() map[string]v1alpha1.ResourceCounts {
	counts := map[string]v1alpha1.ResourceCounts{}
	for b := range src.bundles {
		for c, s := range b.slots {
			if s.share.counted {
				counts[c.name] = s.deployment().AddObjects(counts[c.name])
			}
		}
	}
	return counts
}

// trackReread asks for the source to be read afresh if the hub was rewound, and lets its entries go once it has been.
func (m *Model) trackReread(src *source, r *rollup.Source) {
	if len(src.rewound) == 0 {
		src.rereadAsked = 0
		return
	}
	src.rereadAsked = cmp.Or(src.rereadAsked, m.options.Now().UnixMicro())
	r.Reread = strconv.FormatInt(src.rereadAsked, 10)
	if build := src.object.SharedStatus().Build; src.rereadDone != src.rereadAsked && r.CaughtUp() && build.Reread == r.Reread {
		src.rereadDone = src.rereadAsked
		for b := range src.bundles {
			for _, s := range b.slots {
				m.evaluate(s)
			}
		}
	}
}
