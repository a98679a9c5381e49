package e2e_test

import (
	"slices"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/surface"
)

// People's scripts, manifests, values files and programs depend on these names.
func TestNoPromisedNameDisappears(t *testing.T) {
	t.Parallel()
	programs, err := buildPrograms()
	must.OK(t, err)
	offered, err := surface.Read(t.Context(), "..", programs)
	must.OK(t, err)
	promises, err := surface.Promises("..")
	must.OK(t, err)
	for _, sample := range []string{
		"fleet status -o", "fleet-agent --strict", "kind GitRepo spec.targets[].clusterSelector", "chart fleet metrics.enabled",
		"go api/v1alpha1 GitRepoSpec.Repo", "go charts Files", "route GET /readyz",
	} {
		if !slices.Contains(promises, sample) {
			t.Errorf("%s lacks %q, so it cannot be whole", surface.PromisesFile, sample)
		}
	}
	for _, promise := range offered.Broken(promises) {
		t.Errorf("%q is gone: bring it back or, to break its users on purpose, delete its line in %s", promise, surface.PromisesFile)
	}
}
