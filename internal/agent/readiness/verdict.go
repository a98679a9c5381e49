package readiness

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleet/fleet/api/v1alpha1"
)

const (
	// restore is the next step for an object that the release has lost.
	restore = "raise the source's forceSyncGeneration to deploy it again"
	// namedFields is how many of an object's changed fields a message names.
	namedFields = 5
)

// Verdict is the health of a [Set].
type Verdict struct {
	// Known is false while a watch has yet to list its objects. [Tracker.Changed] fires when it has.
	Known bool
	// Trouble names the first troubled object, the cause and the next step. It is empty if there is none.
	Trouble string
	// Objects counts all objects. Troubled holds those that are not ready, and then those that have drifted.
	Objects  int
	Troubled []v1alpha1.TroubledObject
	// Drifted holds the objects that are missing or changed.
	Drifted []Ref
	// FailedJobs names the Jobs that expire and have failed, whether or not they have gone.
	FailedJobs []string
}

// judgement is what is wrong with one object. The zero value says that nothing is.
type judgement struct {
	ref   Ref
	state v1alpha1.ObjectState
	// cause follows the object's name. Only detail may differ between clusters with one fault.
	cause, detail, next string
	drifted, unknown    bool
}

// Verdict judges the set. An error means that the cluster could not be read.
func (t *Tracker) Verdict(ctx context.Context) (Verdict, error) {
	verdict := Verdict{Known: true, Objects: len(t.set.Objects)}
	var notReady, others []judgement
	for _, object := range t.set.Objects {
		found, err := t.judge(ctx, object)
		found.ref = object.Ref
		switch {
		case err != nil:
			return Verdict{}, fmt.Errorf("cannot watch %s: %w; check the cluster's API server and the agent's permissions", object, err)
		case found.unknown:
			return Verdict{}, nil
		case found.state == v1alpha1.ObjectNotReady:
			notReady = append(notReady, found)
		case found.state != "":
			others = append(others, found)
		}
		if found.drifted {
			verdict.Drifted = append(verdict.Drifted, object.Ref)
		}
		if object.Expires && t.endOf(object.Ref) == jobFailed {
			verdict.FailedJobs = append(verdict.FailedJobs, object.String())
		}
	}
	for i, found := range slices.Concat(notReady, others) {
		verdict.Troubled = append(verdict.Troubled,
			v1alpha1.TroubledObject{ObjectRef: found.ref.APIRef(), State: found.state, Message: found.cause + found.detail})
		if i == 0 {
			verdict.Trouble = fmt.Sprintf("%s %s; %s", found.ref, found.cause, found.next)
		}
	}
	if len(notReady) > 1 {
		verdict.Trouble = fmt.Sprintf("%d objects are not ready; %s", len(notReady), verdict.Trouble)
	} else if len(notReady) == 0 && len(others) > 1 {
		verdict.Trouble = fmt.Sprintf("%d objects differ from the release; %s", len(others), verdict.Trouble)
	}
	return verdict, nil
}

func (t *Tracker) judge(ctx context.Context, object Object) (judgement, error) {
	live, known, err := t.current(ctx, object.Ref)
	if !known || err != nil {
		return judgement{unknown: true}, err
	}
	state, trouble := t.tracked[object.Ref], ""
	if live != nil {
		trouble = troubleOf(live, t.set.IgnoredConditions)
	}
	if trouble == "" {
		state.stopPods()
	}
	switch {
	case live == nil:
		return t.judgeMissing(object), nil
	case !t.carriesLabels(live):
		return judgement{state: v1alpha1.ObjectModified, drifted: true,
			cause: "no longer has this bundle's labels", next: "stop whatever replaced or claimed it, and " + restore}, nil
	}
	fields, err := t.driftOf(ctx, object.Ref, live)
	if err != nil || trouble == "" && len(fields) == 0 {
		return judgement{}, err
	}
	if trouble == "" {
		return judgement{state: v1alpha1.ObjectModified, drifted: true, cause: changedAt(fields),
			next: "undo that, set correctDrift, or name the field in diff.comparePatches"}, nil
	}
	found := t.judgeNotReady(object.Ref, live, trouble)
	if found.drifted = len(fields) > 0; found.drifted {
		found.cause += ", and " + changedAt(fields)
	}
	return found, nil
}

func changedAt(fields []string) string {
	text := "was changed at " + strings.Join(fields[:min(len(fields), namedFields)], ", ")
	if len(fields) > namedFields {
		text += fmt.Sprintf(" and %d more", len(fields)-namedFields)
	}
	return text
}

// judgeMissing takes a Job that expires to have succeeded, unless it was last seen in another state.
func (t *Tracker) judgeMissing(object Object) judgement {
	switch end := t.endOf(object.Ref); {
	case object.Optional || object.Expires && (end == "" || end == jobComplete):
		return judgement{}
	case object.Expires && end == jobFailed:
		return judgement{state: v1alpha1.ObjectNotReady, cause: "failed, and has expired", next: "correct it, or " + restore}
	}
	return judgement{state: v1alpha1.ObjectMissing, drifted: true, cause: "is missing", next: "set correctDrift, or " + restore}
}

// judgeNotReady says what is wrong with a workload's pods, if anything is, in place of its own trouble.
func (t *Tracker) judgeNotReady(ref Ref, live *unstructured.Unstructured, trouble string) judgement {
	var pod podTrouble
	known, state := true, t.tracked[ref]
	if selector := podSelector(live); selector != "" {
		if state.pods == nil {
			state.pods = t.watcher.watchPods(ref.Namespace, selector, t.wake)
		}
		pod, known = state.pods.trouble()
	} else if live.GetAPIVersion() == "v1" && live.GetKind() == "Pod" {
		pod = troubleOfPod(live)
	}
	found := judgement{state: v1alpha1.ObjectNotReady, unknown: !known, cause: "is not ready: " + trouble,
		next: fmt.Sprintf("if that lasts, run %q in the cluster", ref.describeCommand())}
	if pod.cause != "" {
		found.cause, found.detail = "is not ready: "+pod.cause, "; "+pod.detail
	}
	return found
}

// driftOf asks about an object only when its content has changed, and is not what the release's write returned.
func (t *Tracker) driftOf(ctx context.Context, ref Ref, live *unstructured.Unstructured) (fields []string, err error) {
	state, digest := t.tracked[ref], live.GetAnnotations()[digestAnnotation]
	if t.set.Drift == nil || digest == state.compared || live.GetDeletionTimestamp() != nil {
		return state.drift, nil
	}
	if !state.written || VersionOf(live) != state.floor {
		if fields, err = t.set.Drift(ctx, ref); err != nil {
			return nil, err
		}
	}
	state.compared, state.drift = digest, fields
	return fields, nil
}
