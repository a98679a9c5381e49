// Package demo narrates Fleet at work in a sandbox. It prints what it reads from the clusters, and fails if that is
// not what it claims.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// Clusters is how many downstream clusters the demo needs: dev, test and prod.
const Clusters = 3

// The example that the demo changes, and its parts.
const (
	examplePath      = "helm"
	prodValuesFile   = "helm/values/prod.yaml"
	exampleNamespace = "example-helm"
	exampleRelease   = "greeter"
)

type demo struct {
	*narrator
	box     *sandbox.Sandbox
	repo    *gitserver.Repo
	gitRepo client.ObjectKey
	commit  string
}

// Run plays the demo in a sandbox of [Clusters] downstream clusters. It leaves the GitRepo fleet-default/examples.
func Run(ctx context.Context, box *sandbox.Sandbox, out io.Writer) error {
	d := &demo{narrator: &narrator{out: out}, box: box, gitRepo: client.ObjectKey{Namespace: sandbox.DownstreamNamespace, Name: "examples"}}
	for _, scene := range []func(context.Context) error{
		d.introduce, d.pushExamples, d.showBuild, d.showRollout, d.changeProd, d.tamper, d.restore, d.breakCanary,
	} {
		ctx, cancel := context.WithTimeout(ctx, wait.Timeout)
		err := scene(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("%w (logs are in %s)", err, box.LogDir())
		}
	}
	d.close("To try it yourself, run `make sandbox`.")
	return nil
}

func (d *demo) introduce(context.Context) error {
	d.scene("A hub and three clusters are running")
	d.say("The API servers, the registry, git and Fleet are real. Pods are simulated: no container runs.")
	rows := [][]string{{"CLUSTER", "LABEL", "API SERVER"}}
	for _, cluster := range d.box.Downstream {
		rows = append(rows, []string{cluster.ID.Name, "env=" + cluster.Labels["env"], cluster.URL})
	}
	d.table(rows)
	return nil
}

func (d *demo) pushExamples(ctx context.Context) error {
	d.scene("Push examples/ to git, and create a GitRepo that targets every cluster")
	root, err := tools.RepositoryRoot()
	if err != nil {
		return fmt.Errorf("find examples/: %w", err)
	}
	if d.repo, err = d.box.Git.NewRepo(ctx, d.gitRepo.Name); err != nil {
		return err
	}
	if err := d.repo.Copy(".", os.DirFS(filepath.Join(root, "examples"))); err != nil {
		return err
	}
	if err := d.push(ctx, "Add the examples", nil); err != nil {
		return err
	}
	return d.box.Hub.Client.Create(ctx, &v1alpha1.GitRepo{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.gitRepo.Namespace, Name: d.gitRepo.Name},
		Spec: v1alpha1.GitRepoSpec{
			Repo:            d.repo.URL,
			Targets:         []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}},
			PollingInterval: &metav1.Duration{Duration: time.Second},
		},
	})
}

func (d *demo) showBuild(ctx context.Context) error {
	d.scene("The builder packs each bundle, signs it, and publishes it to the registry")
	bundles, err := d.awaitBuild(ctx)
	if err != nil {
		return err
	}
	d.say("The hub holds only these pointers:")
	rows := [][]string{{"BUNDLE", "ARTIFACT"}}
	for _, path := range slices.Sorted(maps.Keys(bundles)) {
		artifact := bundles[path].Spec.Artifact
		rows = append(rows, []string{bundles[path].Name, artifact.Repository + "@" + short(artifact.Digest)})
	}
	d.table(rows)
	return nil
}

func (d *demo) showRollout(ctx context.Context) error {
	d.scene("The controller writes a record for each cluster; each agent pulls, verifies and installs")
	if err := d.followRollout(ctx); err != nil {
		return err
	}
	d.say("Each cluster has its own variant of the chart in examples/%s:", examplePath)
	_, err := d.showExample(ctx)
	return err
}

func (d *demo) changeProd(ctx context.Context) error {
	d.scene("Push a change for prod alone")
	before, err := d.releases(ctx)
	if err != nil {
		return err
	}
	values := "greeting: Welcome back\nreplicas: 5\n"
	d.listing(prodValuesFile, values)
	if err := d.push(ctx, "Scale prod up", gitserver.Files{prodValuesFile: values}); err != nil {
		return err
	}
	if err := d.awaitReady(ctx); err != nil {
		return err
	}
	after, err := d.showExample(ctx)
	if err != nil {
		return err
	}
	before[releaseOn(d.prod(), exampleNamespace+"/"+exampleRelease)]++
	if !maps.Equal(before, after) {
		return fmt.Errorf("the releases are at the revisions %v, but should be at %v", after, before)
	}
	d.say("Helm upgraded one release. The other %d were not touched.", len(after)-1)
	return nil
}

func (d *demo) tamper(ctx context.Context) error {
	d.scene("An intruder gets write access to the registry and to a Bundle, but not the signing key")
	before, err := d.releases(ctx)
	if err != nil {
		return err
	}
	if err := d.plantArtifact(ctx); err != nil {
		return err
	}
	refusal, err := d.awaitRefusal(ctx)
	if err != nil {
		return err
	}
	d.say("Every agent refuses it, and the GitRepo says why:")
	d.quote(refusal)
	d.say("The old release keeps running:")
	after, err := d.showExample(ctx)
	if err == nil && !maps.Equal(before, after) {
		err = fmt.Errorf("the tampered artifact changed the releases' revisions from %v to %v", before, after)
	}
	return err
}

// plantArtifact publishes the example with other values under another key, and points its Bundle at that.
func (d *demo) plantArtifact(ctx context.Context) error {
	bundles, err := d.box.Bundles(ctx, d.gitRepo)
	if err != nil {
		return err
	}
	bundle := bundles[examplePath]
	scratch, err := os.MkdirTemp("", "fleet-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	values := "greeting: Please enter your password\nimage: intruder.example/phish:1\n"
	d.listing(prodValuesFile, values)
	key, err := sandbox.NewKey(scratch)
	err = errors.Join(err,
		os.CopyFS(filepath.Join(scratch, examplePath), os.DirFS(filepath.Join(d.repo.Dir, examplePath))),
		os.WriteFile(filepath.Join(scratch, prodValuesFile), []byte(values), 0o600))
	if err != nil {
		return err
	}
	var tampered oci.DigestRef
	if tampered, err = d.box.PushBundle(ctx, scratch, examplePath, bundle.Spec.Artifact.Repository, key); err != nil {
		return err
	}
	d.say("They publish that as %s, signed with a key of their own, and point %s at it.", short(tampered.Digest.String()), bundle.Name)
	return d.box.PointAt(ctx, bundle, tampered)
}

func (d *demo) restore(ctx context.Context) error {
	d.scene("The next commit puts the Bundle back")
	if err := d.push(ctx, "Build again", nil); err != nil {
		return err
	}
	return d.awaitReady(ctx)
}

func (d *demo) push(ctx context.Context, message string, files gitserver.Files) (err error) {
	if d.commit, err = d.repo.Push(ctx, message, files); err == nil {
		d.say("Pushed %.7s (%s) to %s", d.commit, message, d.repo.URL)
	}
	return err
}

func (d *demo) prod() *sandbox.Cluster { return d.box.Downstream[Clusters-1] }

func short(digest string) string {
	algorithm, hex, _ := strings.Cut(digest, ":")
	return fmt.Sprintf("%s:%.12s", algorithm, hex)
}
