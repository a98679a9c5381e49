package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci"
)

// Bundles returns the Bundles of a GitRepo, by their paths in the repository.
func (s *Sandbox) Bundles(ctx context.Context, repo client.ObjectKey) (map[string]*v1alpha1.Bundle, error) {
	var list v1alpha1.BundleList
	if err := s.Hub.Client.List(ctx, &list, client.InNamespace(repo.Namespace), client.MatchingLabels{v1alpha1.RepoNameLabel: repo.Name}); err != nil {
		return nil, fmt.Errorf("list the Bundles of %s: %w", repo, err)
	}
	bundles := map[string]*v1alpha1.Bundle{}
	for _, bundle := range list.Items {
		bundles[bundle.Annotations[v1alpha1.PathAnnotation]] = &bundle
	}
	return bundles, nil
}

// ReadyCondition returns the Ready condition of a GitRepo, or none while that describes an earlier spec.
func ReadyCondition(repo *v1alpha1.GitRepo) v1alpha1.Condition {
	for _, condition := range repo.Status.Conditions {
		if condition.Type == v1alpha1.ConditionReady && repo.Status.ObservedGeneration == repo.Generation {
			return condition
		}
	}
	return v1alpha1.Condition{}
}

// CheckReady says what keeps a GitRepo from being Ready at a commit, if anything does.
func CheckReady(repo *v1alpha1.GitRepo, commit string) error {
	if ready := ReadyCondition(repo); ready.Status != "True" || repo.Status.Commit != commit {
		return fmt.Errorf("the GitRepo %s is not Ready at %.7s: at %q it says %s: %s", repo.Name, commit, repo.Status.Commit, ready.Reason, ready.Message)
	}
	return nil
}

// PointAt edits a Bundle to run another digest of its repository, behind the builder's back.
func (s *Sandbox) PointAt(ctx context.Context, bundle *v1alpha1.Bundle, artifact oci.DigestRef) error {
	edited := bundle.DeepCopy()
	edited.Spec.Artifact.Repository, edited.Spec.Artifact.Digest = artifact.Repository.String(), artifact.Digest.String()
	return s.Hub.Client.Patch(ctx, edited, client.MergeFrom(bundle))
}

// PushBundle runs `fleet bundle push` for one path of a work tree, and returns the bundle that it published.
func (s *Sandbox) PushBundle(ctx context.Context, workTree, path, repository string, key Key) (oci.DigestRef, error) {
	cmd := exec.CommandContext(ctx, s.Program("fleet"), "bundle", "push", oci.Scheme+repository, path, "--key", key.PrivateFile, "-o", "json")
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = workTree, &stderr
	cmd.Env = append(cmd.Environ(), "COSIGN_PASSWORD="+key.Password)
	out, err := cmd.Output()
	if err != nil {
		return oci.DigestRef{}, fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	var pushed struct {
		Bundles []struct{ Ref oci.DigestRef }
	}
	if err := json.Unmarshal(out, &pushed); err != nil {
		return oci.DigestRef{}, fmt.Errorf("read the output of %s: %w", cmd, err)
	}
	if len(pushed.Bundles) != 1 {
		return oci.DigestRef{}, fmt.Errorf("%s published %d bundles, not one", cmd, len(pushed.Bundles))
	}
	return pushed.Bundles[0].Ref, nil
}
