// Package steer makes the requests by which a person steers a Bundle's rollout, or prunes a cluster's orphans. The
// controller acts on them.
package steer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/text"
)

// Rollout is one Bundle, as it was when it was opened.
type Rollout struct {
	Bundle *v1alpha1.Bundle
	hub    client.Client
}

// Open reads a Bundle. With no namespace, it finds the one Bundle of that name.
func Open(ctx context.Context, hub client.Client, namespace, name string) (*Rollout, error) {
	var list v1alpha1.BundleList
	if err := hub.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, fmt.Errorf("find the Bundle %s: %w", name, err)
	}
	switch len(list.Items) {
	case 0:
		return nil, fmt.Errorf("there is no Bundle %s in %s; fleet status lists them", name, cmp.Or(namespace, "any namespace"))
	case 1:
		return &Rollout{Bundle: &list.Items[0], hub: hub}, nil
	}
	var namespaces []string
	for _, bundle := range list.Items {
		namespaces = append(namespaces, bundle.Namespace)
	}
	return nil, fmt.Errorf("there is a Bundle %s in each of %s; choose one with -n", name, text.Some(namespaces))
}

// Pause keeps every cluster on what it has.
func (r *Rollout) Pause(ctx context.Context) (string, error) {
	return "paused", r.annotate(ctx, map[string]*string{v1alpha1.RolloutPausedAnnotation: new("true")})
}

// Resume ends a pause that [Rollout.Pause] began.
func (r *Rollout) Resume(ctx context.Context) (string, error) {
	if err := r.annotate(ctx, map[string]*string{v1alpha1.RolloutPausedAnnotation: nil}); err != nil {
		return "", err
	}
	if r.Bundle.Spec.Paused {
		return "", fmt.Errorf("the Bundle %s is still paused by spec.paused, on itself, its source or its fleet.yaml; set that to false", r.Bundle.Name)
	}
	return "resumed", nil
}

// Approve lets the digest that is rolling out into a partition, which defaults to the one that waits. That is the
// spec's digest, or an undo's. If digest is given, it must be that one, or a prefix of it.
func (r *Rollout) Approve(ctx context.Context, partition, digest string) (string, error) {
	current, err := r.digest()
	if err != nil {
		return "", err
	}
	current = cmp.Or(r.Bundle.Status.Rollout.UndoneTo, current)
	if !strings.HasPrefix(current, digest) && !strings.HasPrefix(current, "sha256:"+digest) {
		return "", fmt.Errorf("the Bundle %s is now at %s, not at %s; review that, and approve again", r.Bundle.Name, current, digest)
	}
	if partition, err = r.partitionToApprove(partition); err != nil {
		return "", err
	}
	review := &authenticationv1.SelfSubjectReview{}
	if err := r.hub.Create(ctx, review); err != nil {
		return "", fmt.Errorf("ask the hub who you are: %w", err)
	}
	spec := v1alpha1.ApprovalSpec{Bundle: r.Bundle.Name, Partition: partition, Digest: current, Approver: review.Status.UserInfo.Username}
	name := names.Release(spec.Bundle) + "-" + names.KeyHash(strings.TrimPrefix(current, "sha256:")[:16]+" "+partition)
	err = r.hub.Create(ctx, &v1alpha1.Approval{ObjectMeta: metav1.ObjectMeta{Namespace: r.Bundle.Namespace, Name: name}, Spec: spec})
	if apierrors.IsAlreadyExists(err) {
		return fmt.Sprintf("%.19s is approved for partition %s already", current, partition), nil
	} else if err != nil {
		return "", fmt.Errorf("create the Approval: %w", err)
	}
	return fmt.Sprintf("%.19s approved for partition %s by %s", current, partition, spec.Approver), nil
}

func (r *Rollout) partitionToApprove(asked string) (string, error) {
	status := r.Bundle.Status
	if status.ObservedGeneration != r.Bundle.Generation || r.Bundle.UndoUnseen() {
		return "", fmt.Errorf("the Bundle %s has just changed; see fleet rollout status, and approve again", r.Bundle.Name)
	}
	var all []string
	for _, partition := range status.Partitions {
		if partition.Name == asked || asked == "" && partition.State == v1alpha1.PartitionWaitApproval {
			return partition.Name, nil
		}
		all = append(all, partition.Name)
	}
	if asked == "" {
		return "", fmt.Errorf("no partition of %s is waiting for an approval; to approve one ahead of time, name it with --partition", r.Bundle.Name)
	}
	return "", fmt.Errorf("the Bundle %s has no partition %q; it has: %s", r.Bundle.Name, asked, cmp.Or(strings.Join(all, ", "), "none"))
}

// Retry lets the spec's digest roll out again, after a rollback or an undo.
func (r *Rollout) Retry(ctx context.Context) (string, error) {
	digest, err := r.digest()
	if err != nil {
		return "", err
	}
	if !r.rejected(digest) && r.Bundle.Annotations[v1alpha1.UndoAnnotation] == "" {
		return "", fmt.Errorf("the Bundle %s was neither rolled back nor undone; to deploy it again, raise its source's spec.forceSyncGeneration", r.Bundle.Name)
	}
	return fmt.Sprintf("%.19s is rolling out again", digest), r.annotate(ctx, map[string]*string{v1alpha1.RetryAnnotation: &digest, v1alpha1.UndoAnnotation: nil})
}

// Undo pins the Bundle to the revision with the given number until its content next changes. With 0, that is the stable
// revision if a rollout is under way, and otherwise the last one with another digest that was stable, if any was.
func (r *Rollout) Undo(ctx context.Context, number int64) (string, error) {
	digest, err := r.digest()
	if err != nil {
		return "", err
	}
	history, err := r.History(ctx)
	if err != nil {
		return "", err
	}
	to, err := chooseRevision(history, number, digest)
	if err != nil {
		return "", fmt.Errorf("the Bundle %s cannot be undone: %w; see fleet rollout history", r.Bundle.Name, err)
	}
	undo := v1alpha1.Undo{Revision: to.Name, While: digest}.String()
	done := fmt.Sprintf("returning to revision %d (%.19s), until its content next changes", to.Number, to.Digest)
	asksApproval := func(p v1alpha1.Partition) bool { return p.Approval }
	if strategy := r.Bundle.Spec.RolloutStrategy; !to.Stable && !to.WasStable && strategy != nil && slices.ContainsFunc(strategy.Partitions, asksApproval) {
		done += "; it never finished rolling out, so it waits for any approval that it has not had"
	}
	return done, r.annotate(ctx, map[string]*string{v1alpha1.UndoAnnotation: &undo})
}

func (r *Rollout) digest() (string, error) {
	if r.Bundle.Spec.Artifact == nil {
		return "", fmt.Errorf("the Bundle %s has no artifact yet; see its status", r.Bundle.Name)
	}
	return r.Bundle.Spec.Artifact.Digest, nil
}

func (r *Rollout) rejected(digest string) bool {
	return slices.ContainsFunc(r.Bundle.Status.Rollout.Rejected, func(rejection v1alpha1.Rejection) bool { return rejection.Digest == digest })
}

// annotate sets annotations, and removes those that are nil. Each names what it is about, so it needs no lock.
func (r *Rollout) annotate(ctx context.Context, annotations map[string]*string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}})
	if err == nil {
		err = r.hub.Patch(ctx, r.Bundle, client.RawPatch(types.MergePatchType, patch))
	}
	if err != nil {
		return fmt.Errorf("annotate the Bundle %s: %w", r.Bundle.Name, err)
	}
	return nil
}
