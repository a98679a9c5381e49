package readiness

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// Set is the objects of one release.
type Set struct {
	Objects []Object
	// Labels are those that each object must still have to count as the release's.
	Labels map[string]string
	// IgnoredConditions is as in [troubleOf].
	IgnoredConditions []map[string]string
	// Drift, if set, names the fields in which an object differs from the release.
	Drift func(context.Context, Ref) ([]string, error)
}

// Tracker follows one release's objects. It is for one goroutine.
type Tracker struct {
	watcher *Watcher
	changed chan struct{}
	set     Set
	tracked map[Ref]*tracked
}

type tracked struct {
	floor Version
	// read holds what the API server last said while the cache was empty or behind, so that it is asked only once.
	read *reading
	// written is set while floor is known to have no drift.
	written bool
	// drift holds the fields that differed when the object had the digest in compared.
	compared string
	drift    []string
	pods     *podWatch
	// failedBefore is set for a Job that was seen to fail before the watch began.
	failedBefore bool
}

func (t *tracked) stopPods() {
	if t.pods != nil {
		t.pods.stop()
		t.pods = nil
	}
}

type reading struct {
	object *unstructured.Unstructured
}

// NewTracker returns a Tracker of no objects, which the caller closes.
func (w *Watcher) NewTracker() *Tracker {
	return &Tracker{watcher: w, changed: make(chan struct{}, 1), tracked: map[Ref]*tracked{}}
}

// Changed fires when the verdict may have changed.
func (t *Tracker) Changed() <-chan struct{} { return t.changed }

func (t *Tracker) wake() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// Wrote says that an object of the set is as it should be in the given version, and that no earlier one counts.
func (t *Tracker) Wrote(ref Ref, version Version) {
	t.tracked[ref].stopPods()
	t.tracked[ref] = &tracked{floor: version, written: true}
}

// Track replaces the set. An object that was not written again keeps the version that it has to reach.
func (t *Tracker) Track(set Set) {
	wanted := make(map[Ref]bool, len(set.Objects))
	for _, object := range set.Objects {
		wanted[object.Ref] = true
		if t.tracked[object.Ref] == nil {
			t.watcher.subscribe(object.Ref, t)
			t.tracked[object.Ref] = &tracked{}
		}
		state := t.tracked[object.Ref]
		if state.written, state.compared = false, ""; object.Written != (Version{}) {
			t.Wrote(object.Ref, object.Written)
		}
	}
	t.set = set
	t.keep(wanted)
}

// RecallFailedJobs takes an earlier [Verdict.FailedJobs]. It does not hold for a Job that has been written since.
func (t *Tracker) RecallFailedJobs(jobs []string) {
	for ref, state := range t.tracked {
		state.failedBefore = state.floor == Version{} && slices.Contains(jobs, ref.String())
	}
}

// endOf returns the state in which a Job was last seen, and is empty if it never was.
func (t *Tracker) endOf(ref Ref) jobState {
	end := t.watcher.endOf(ref)
	if end == "" && t.tracked[ref].failedBefore {
		return jobFailed
	}
	return end
}

// Close stops following the objects. The Tracker may be used again.
func (t *Tracker) Close() {
	t.set = Set{}
	t.keep(nil)
}

func (t *Tracker) keep(wanted map[Ref]bool) {
	for ref := range t.tracked {
		if !wanted[ref] {
			t.watcher.unsubscribe(ref, t)
			t.tracked[ref].stopPods()
			delete(t.tracked, ref)
		}
	}
}

// current returns an object as it is no earlier than the release's write, or nil if it is gone. An empty cache cannot
// tell a deleted object from one whose event is on its way, so the API server decides.
func (t *Tracker) current(ctx context.Context, ref Ref) (object *unstructured.Unstructured, known bool, err error) {
	object, synced, err := t.watcher.cached(ref)
	if !synced || err != nil {
		return nil, false, err
	}
	state := t.tracked[ref]
	if object != nil && VersionOf(object).reached(state.floor) {
		state.read = nil
		return object, true, nil
	}
	// An object that the watch can see may have come and gone since it was read, so that reading is not reused.
	if state.read == nil || t.carriesLabels(state.read.object) {
		if object, err = t.watcher.read(ctx, ref); err != nil {
			return nil, false, err
		}
		state.read = &reading{object}
	}
	return state.read.object, true, nil
}

func (t *Tracker) carriesLabels(object *unstructured.Unstructured) bool {
	return object != nil && labels.SelectorFromSet(t.set.Labels).Matches(labels.Set(object.GetLabels()))
}
