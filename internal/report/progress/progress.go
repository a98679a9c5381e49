// Package progress shows how far a Bundle's rollout has come.
package progress

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/text"
)

const (
	barWidth     = 20
	pollInterval = 500 * time.Millisecond
)

// Report is the state of one rollout.
type Report struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Digest is the one in the spec, and Commit the commit that introduced it. After an undo, it is the undo's, with no commit.
	Digest string `json:"digest,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Done is true once the spec's digest is Ready everywhere, and has soaked. Stalled is true if it needs a person.
	Done    bool            `json:"done"`
	Stalled bool            `json:"stalled"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Partitions has one item, All, for a Bundle whose changes go to all its clusters at once.
	Partitions []v1alpha1.PartitionStatus `json:"partitions"`
}

// Of reads the report from a Bundle's status.
func Of(bundle *v1alpha1.Bundle) Report {
	status, ready := bundle.Status, conditions.Get(bundle.Status.Conditions, v1alpha1.ConditionReady)
	r := Report{Namespace: bundle.Namespace, Name: bundle.Name, Commit: bundle.Labels[v1alpha1.CommitLabel], Partitions: []v1alpha1.PartitionStatus{}}
	if bundle.Spec.Artifact != nil {
		r.Digest = bundle.Spec.Artifact.Digest
	}
	if status.ObservedGeneration != bundle.Generation || bundle.UndoUnseen() {
		r.Message = "waiting for the controller to see the latest change"
		return r
	}
	if status.Rollout.UndoneTo != "" {
		r.Digest, r.Commit = status.Rollout.UndoneTo, ""
	}
	r.Reason, r.Message, r.Partitions = ready.Reason, ready.Message, status.Partitions
	r.Stalled = conditions.IsTrue(status.Conditions, v1alpha1.ConditionStalled)
	// A rejection counts once it is written, so the status that first holds it still tells of a rollout that has only stopped.
	if rejected := func(j v1alpha1.Rejection) bool { return j.Digest == r.Digest }; r.Reason == v1alpha1.ReasonRolloutFailed && slices.ContainsFunc(status.Rollout.Rejected, rejected) {
		r.Stalled, r.Message = false, "the change has failed, and is being rolled back"
	}
	r.Done = ready.Reason == v1alpha1.ReasonReady && status.Rollout.Stable == status.Rollout.Target
	if len(r.Partitions) == 0 {
		summary := status.Summary
		all := v1alpha1.PartitionStatus{
			Name: "All", State: v1alpha1.PartitionProgressing, Count: summary.DesiredReady,
			Ready: summary.Ready, Updated: summary.DesiredReady - summary.Pending - summary.OutOfSync,
		}
		if r.Done {
			all.State = v1alpha1.PartitionDone
		}
		r.Partitions = []v1alpha1.PartitionStatus{all}
	}
	return r
}

// String draws a bar for each partition: # for clusters that are Ready, + for those being updated, . for the rest.
func (r Report) String() string {
	var rows [][]string
	for _, p := range r.Partitions {
		note := string(p.State)
		if p.ApprovedBy != "" {
			note += ", approved by " + p.ApprovedBy
		}
		rows = append(rows, []string{p.Name, bar(p), fmt.Sprintf("%d/%d", p.Ready, p.Count), note})
	}
	heading := fmt.Sprintf("%s/%s at %.19s", r.Namespace, r.Name, cmp.Or(r.Digest, "no digest"))
	if r.Commit != "" {
		heading += fmt.Sprintf(", commit %.12s", r.Commit)
	}
	return text.Printable(heading) + "\n" + text.Table(rows) + text.Printable(cmp.Or(r.Message, string(r.Reason))) + "\n"
}

func bar(p v1alpha1.PartitionStatus) string {
	count := max(p.Count, p.Updated, p.Ready, 1)
	ready := max(p.Ready, 0) * barWidth / count
	// Rounding up shows even one cluster that is under way.
	updated := max((p.Updated*barWidth+count-1)/count, ready)
	return "[" + strings.Repeat("#", ready) + strings.Repeat("+", updated-ready) + strings.Repeat(".", barWidth-updated) + "]"
}

// Watch shows a Bundle's report, and again whenever it changes. It returns nil once the rollout is done, and an error
// once it has stalled.
func Watch(ctx context.Context, hub client.Reader, bundle *v1alpha1.Bundle, show func(Report) error) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for shown := ""; ; {
		report := Of(bundle)
		if drawn := report.String(); drawn != shown {
			shown = drawn
			if err := show(report); err != nil {
				return err
			}
		}
		// A request that the controller has yet to act on may be what ends the stall.
		switch _, retrying := bundle.Annotations[v1alpha1.RetryAnnotation]; {
		case report.Done:
			return nil
		case report.Stalled && !retrying && !undoUnderWay(bundle):
			return fmt.Errorf("the rollout of %s has stalled: %s", bundle.Name, report.Reason)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		key := client.ObjectKeyFromObject(bundle)
		bundle = &v1alpha1.Bundle{}
		if err := hub.Get(ctx, key, bundle); err != nil {
			return fmt.Errorf("read the Bundle %s: %w", key, err)
		}
	}
}

func undoUnderWay(bundle *v1alpha1.Bundle) bool {
	undo := v1alpha1.ParseUndo(bundle.Annotations[v1alpha1.UndoAnnotation])
	return undo.Revision != "" && bundle.Status.Rollout.Stable != undo.Revision && bundle.Status.Summary.ErrApplied == 0
}

// Screen writes reports one after another. On a terminal, each replaces the last.
type Screen struct {
	Out io.Writer
	// Width is the terminal's, or 0 if Out is none.
	Width int
	rows  int
}

// Show writes a report.
func (s *Screen) Show(report Report) error {
	drawn, before := report.String(), ""
	switch {
	case s.rows > 0 && s.Width > 0:
		before = fmt.Sprintf("\x1b[%dA\x1b[J", s.rows)
	case s.rows > 0:
		before = "\n"
	}
	s.rows = 0
	for line := range strings.Lines(drawn) {
		s.rows += 1 + max(len([]rune(line))-2, 0)/cmp.Or(s.Width, len(line))
	}
	_, err := io.WriteString(s.Out, before+drawn)
	return err
}
