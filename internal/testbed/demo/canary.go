package demo

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/sandbox"
)

const (
	optionsFile     = "helm/fleet.yaml"
	chartValuesFile = "helm/chart/values.yaml"
	canaryStrategy  = `rolloutStrategy:
  onFailure: rollback
  partitions:
    - {name: canary, clusterSelector: {matchLabels: {env: dev}}, progressDeadline: 5s}
    - {name: rest, clusterSelector: {}}
`
)

func (d *demo) breakCanary(ctx context.Context) error {
	d.scene("Push a broken image for every cluster, under a canary rollout")
	before, err := d.releases(ctx)
	if err != nil {
		return err
	}
	good := gitserver.Files{}
	for _, file := range []string{optionsFile, chartValuesFile} {
		content, err := os.ReadFile(filepath.Join(d.repo.Dir, file))
		if err != nil {
			return err
		}
		good[file] = string(content)
	}
	d.say("%s gains:", optionsFile)
	d.lines(canaryStrategy)
	otherValues, _, _ := strings.Cut(good[chartValuesFile], "image:")
	if err := d.push(ctx, "Use a broken image", gitserver.Files{
		optionsFile: good[optionsFile] + canaryStrategy, chartValuesFile: otherValues + "image: greeter:broken\n",
	}); err != nil {
		return err
	}
	repo, err := d.awaitGitRepo(ctx, "a finished rollback", func(repo *v1alpha1.GitRepo) bool {
		rolledBack := func(r v1alpha1.NonReadyResource) bool {
			return r.Reason == v1alpha1.ReasonRolledBack && r.Count == Clusters
		}
		return len(repo.Status.Summary.NonReadyResources) == 1 && rolledBack(repo.Status.Summary.NonReadyResources[0])
	})
	if err != nil {
		return err
	}
	d.say("It reached the canary alone, which was rolled back after %s. The GitRepo says:", d.elapsed())
	d.quote(sandbox.ReadyCondition(repo).Message)
	after, err := d.showExample(ctx)
	if err != nil {
		return err
	}
	before[releaseOn(d.box.Downstream[0], exampleNamespace+"/"+exampleRelease)] += 2
	if !maps.Equal(before, after) {
		return fmt.Errorf("the releases are at the revisions %v, but should be at %v", after, before)
	}
	if err := d.push(ctx, "Revert", good); err != nil {
		return err
	}
	return d.awaitReady(ctx)
}
