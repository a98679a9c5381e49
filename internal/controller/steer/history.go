package steer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/text"
)

// Revision is one past version of a Bundle.
type Revision struct {
	// Number grows with each change. A version that comes back gets a new one.
	Number  int64     `json:"number"`
	Name    string    `json:"name"`
	Digest  string    `json:"digest"`
	Commit  string    `json:"commit,omitempty"`
	Created time.Time `json:"created"`
	// Target is true for the revision that is rolling out, and Stable for the last that finished doing so.
	Target bool `json:"target,omitempty"`
	Stable bool `json:"stable,omitempty"`
	// WasStable is true if its digest was the stable one before.
	WasStable bool `json:"wasStable,omitempty"`
	// Rejected says why its digest was rolled back.
	Rejected string `json:"rejected,omitempty"`
}

// History is a Bundle's revisions, oldest first.
type History []Revision

// History reads the Bundle's revisions.
func (r *Rollout) History(ctx context.Context) (History, error) {
	var list appsv1.ControllerRevisionList
	if err := r.hub.List(ctx, &list, client.InNamespace(r.Bundle.Namespace), client.MatchingLabels{protocol.RevisionLabel: "true"}); err != nil {
		return nil, fmt.Errorf("list the revisions of %s: %w", r.Bundle.Name, err)
	}
	history, status := History{}, r.Bundle.Status.Rollout
	for _, object := range list.Items {
		var spec v1alpha1.BundleSpec
		if object.Annotations[protocol.RevisionBundleAnnotation] != r.Bundle.Name || json.Unmarshal(object.Data.Raw, &spec) != nil || spec.Artifact == nil {
			continue
		}
		revision := Revision{
			Number: object.Revision, Name: object.Name, Digest: spec.Artifact.Digest, Commit: object.Labels[v1alpha1.CommitLabel],
			Created: object.CreationTimestamp.UTC(), Target: object.Name == status.Target, Stable: object.Name == status.Stable,
			WasStable: slices.Contains(status.FormerlyStable, spec.Artifact.Digest),
		}
		for _, rejection := range status.Rejected {
			if rejection.Digest == revision.Digest {
				revision.Rejected = rejection.Cause
			}
		}
		history = append(history, revision)
	}
	slices.SortFunc(history, func(a, b Revision) int { return cmp.Compare(a.Number, b.Number) })
	return history, nil
}

// WriteTable writes a row for each revision.
func (h History) WriteTable(w io.Writer) error {
	rows := [][]string{{"REVISION", "DIGEST", "COMMIT", "CREATED", "STATE"}}
	for _, revision := range h {
		var states []string
		if revision.Target && revision.Rejected == "" {
			states = append(states, "target")
		}
		if revision.Stable {
			states = append(states, "stable")
		} else if revision.WasStable {
			states = append(states, "was stable")
		}
		if revision.Rejected != "" {
			states = append(states, "rejected: "+revision.Rejected)
		}
		rows = append(rows, []string{
			strconv.FormatInt(revision.Number, 10), fmt.Sprintf("%.19s", revision.Digest), fmt.Sprintf("%.12s", cmp.Or(revision.Commit, "-")),
			revision.Created.Format(time.RFC3339), strings.Join(states, ", "),
		})
	}
	_, err := io.WriteString(w, text.Table(rows))
	return err
}

// chooseRevision returns what an undo goes back to. latest is the digest in the Bundle's spec.
func chooseRevision(history History, number int64, latest string) (Revision, error) {
	if number != 0 {
		i := slices.IndexFunc(history, func(r Revision) bool { return r.Number == number })
		switch {
		case i < 0:
			return Revision{}, fmt.Errorf("it has no revision %d", number)
		case history[i].Rejected != "":
			return Revision{}, fmt.Errorf("revision %d was rolled back", number)
		case i == len(history)-1:
			return Revision{}, fmt.Errorf("revision %d is what its source says, which fleet rollout retry returns to", number)
		}
		return history[i], nil
	}
	target := slices.IndexFunc(history, func(r Revision) bool { return r.Target })
	if target < 0 {
		return Revision{}, errors.New("the controller has not stored its revision yet")
	}
	earlier := slices.DeleteFunc(slices.Clone(history[:target]), func(r Revision) bool {
		return r.Rejected != "" || r.Digest == latest || r.Digest == history[target].Digest
	})
	if i := slices.IndexFunc(earlier, func(r Revision) bool { return r.Stable }); i >= 0 {
		return earlier[i], nil
	}
	for _, revision := range slices.Backward(earlier) {
		if revision.WasStable {
			return revision, nil
		}
	}
	if len(earlier) == 0 {
		return Revision{}, errors.New("it has no earlier revision with other content")
	}
	return earlier[len(earlier)-1], nil
}
