package demo

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// awaitGitRepo returns the GitRepo once it passes a test.
func (d *demo) awaitGitRepo(ctx context.Context, what string, passes func(*v1alpha1.GitRepo) bool) (*v1alpha1.GitRepo, error) {
	var repo *v1alpha1.GitRepo
	err := wait.Until(ctx, func() error {
		repo = &v1alpha1.GitRepo{}
		if err := d.box.Hub.Client.Get(ctx, d.gitRepo, repo); err != nil || passes(repo) {
			return err
		}
		return fmt.Errorf("the GitRepo does not show %s, but %q", what, sandbox.ReadyCondition(repo).Message)
	})
	return repo, err
}

func (d *demo) awaitBuild(ctx context.Context) (map[string]*v1alpha1.Bundle, error) {
	repo, err := d.awaitGitRepo(ctx, "a build", func(repo *v1alpha1.GitRepo) bool {
		return repo.Status.Build != nil && repo.Status.Build.Revision == d.commit
	})
	if err != nil {
		return nil, err
	}
	if problems := repo.Status.Build.Errors; len(problems) > 0 {
		return nil, fmt.Errorf("the examples do not build: %s", problems[0].Message)
	}
	return d.box.Bundles(ctx, d.gitRepo)
}

func (d *demo) awaitReady(ctx context.Context) error {
	repo, err := d.awaitGitRepo(ctx, "Ready", func(repo *v1alpha1.GitRepo) bool { return sandbox.CheckReady(repo, d.commit) == nil })
	if err == nil {
		d.say("The GitRepo is Ready at %.7s, with %s deployments, after %s.", d.commit, repo.Status.Display.ReadyBundleDeployments, d.elapsed())
	}
	return err
}

// awaitRefusal returns the GitRepo's message once all clusters have refused an artifact.
func (d *demo) awaitRefusal(ctx context.Context) (string, error) {
	repo, err := d.awaitGitRepo(ctx, "a refusal by every cluster", func(repo *v1alpha1.GitRepo) bool {
		return repo.Status.Summary.ErrApplied == Clusters && sandbox.ReadyCondition(repo).Reason == v1alpha1.ReasonUntrustedSigner
	})
	return sandbox.ReadyCondition(repo).Message, err
}

// followRollout names each cluster as its agent reports all its bundles Ready.
func (d *demo) followRollout(ctx context.Context) error {
	bundles, err := d.box.Bundles(ctx, d.gitRepo)
	if err != nil {
		return err
	}
	pending := slices.Clone(d.box.Downstream)
	err = wait.Until(ctx, func() (unready error) {
		pending = slices.DeleteFunc(pending, func(cluster *sandbox.Cluster) bool {
			if err := d.checkRecords(ctx, cluster, bundles); err != nil {
				unready = err
				return false
			}
			d.say("%s reports %d bundles Ready", cluster.ID.Name, len(bundles))
			return true
		})
		return unready
	})
	if err != nil {
		return err
	}
	return d.awaitReady(ctx)
}

func (d *demo) checkRecords(ctx context.Context, cluster *sandbox.Cluster, bundles map[string]*v1alpha1.Bundle) error {
	var records v1alpha1.ClusterRecordList
	if err := d.box.Hub.Client.List(ctx, &records, client.InNamespace(cluster.HubNamespace)); err != nil {
		return err
	}
	lines := map[string]v1alpha1.EntryStatus{}
	for _, record := range records.Items {
		for _, line := range record.Status.Entries {
			lines[line.Bundle] = line
		}
	}
	for _, bundle := range bundles {
		if line := lines[client.ObjectKeyFromObject(bundle).String()]; line.State != v1alpha1.StateReady {
			return fmt.Errorf("%s does not report %s Ready, but %q: %s", cluster.ID.Name, bundle.Name, line.State, line.Message)
		}
	}
	return nil
}

func releaseOn(cluster *sandbox.Cluster, release string) string {
	return cluster.ID.Name + ":" + release
}

// releases returns the revision of every Helm release on the downstream clusters, by [releaseOn].
func (d *demo) releases(ctx context.Context) (map[string]int, error) {
	all := map[string]int{}
	for _, cluster := range d.box.Downstream {
		releases, err := cluster.Releases(ctx)
		if err != nil {
			return nil, err
		}
		for release, revision := range releases {
			all[releaseOn(cluster, release)] = revision
		}
	}
	return all, nil
}

// showExample prints what each cluster runs of the example, and returns [demo.releases].
func (d *demo) showExample(ctx context.Context) (map[string]int, error) {
	releases, err := d.releases(ctx)
	if err != nil {
		return nil, err
	}
	key := client.ObjectKey{Namespace: exampleNamespace, Name: exampleRelease}
	rows := [][]string{{"CLUSTER", "ENV", "HELM RELEASE", "REVISION", "PODS", "PAGE"}}
	for _, cluster := range d.box.Downstream {
		var deployment appsv1.Deployment
		var page corev1.ConfigMap
		for _, object := range []client.Object{&deployment, &page} {
			if err := cluster.Client.Get(ctx, key, object); err != nil {
				return nil, fmt.Errorf("read the example on %s: %w", cluster.ID.Name, err)
			}
		}
		rows = append(rows, []string{
			cluster.ID.Name, cluster.Labels["env"], exampleRelease, strconv.Itoa(releases[releaseOn(cluster, key.String())]),
			fmt.Sprintf("%d/%d", deployment.Status.AvailableReplicas, *deployment.Spec.Replicas), page.Data["index.html"],
		})
	}
	d.table(rows)
	return releases, nil
}
