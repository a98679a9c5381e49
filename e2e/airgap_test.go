package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const gapNamespace = "air-gap"

// outside is all that a site behind an air gap cannot reach: CI's registry, git, and a Helm repository.
type outside struct {
	registry *registryserver.Registry
	git      *gitserver.Server
	charts   *httptest.Server
	// shop deploys a chart of the Helm repository, and a Kustomize base of another git repository.
	shop *gitserver.Repo
}

func gapDeployment(name, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: "%[2]s"}]}}}}`, name, image)
}

func newOutside(t *testing.T) *outside {
	chartDir := t.TempDir()
	o := &outside{
		registry: registryserver.New(t, registryserver.Options{Referrers: true}),
		git:      gitserver.New(t, gitserver.Options{}),
		charts:   httptest.NewServer(http.FileServer(http.Dir(chartDir))),
	}
	t.Cleanup(o.charts.Close)
	for _, image := range []string{"web:1", "web:dev", "cache:1"} {
		ref, err := name.ParseReference(o.registry.Host + "/shop/" + image)
		must.OK(t, err)
		content, err := random.Image(1024, 1)
		must.OK(t, err)
		must.OK(t, remote.Write(ref, content))
	}
	upstream, err := o.git.NewRepo(t.Context(), "upstream")
	must.OK(t, err)
	commit, err := upstream.Push(t.Context(), "Add a base and a chart", gitserver.Files{
		"base/kustomization.yaml":         "resources: [deployment.yaml]\n",
		"base/deployment.yaml":            gapDeployment("cache", o.registry.Host+"/shop/cache:1"),
		"chart/Chart.yaml":                "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"chart/values.yaml":               "tag: 1\n",
		"chart/templates/deployment.yaml": gapDeployment("web", o.registry.Host+"/shop/web:{{ .Values.tag }}"),
	})
	must.OK(t, err)
	tool(t, "helm", "package", filepath.Join(upstream.Dir, "chart"), "-d", chartDir)
	tool(t, "helm", "repo", "index", chartDir)

	o.shop, err = o.git.NewRepo(t.Context(), "shop")
	must.OK(t, err)
	_, err = o.shop.Push(t.Context(), "Add the shop", gitserver.Files{
		"web/fleet.yaml": fmt.Sprintf("defaultNamespace: %s\nhelm: {repo: %q, chart: web, version: 1.0.0}\n", gapNamespace, o.charts.URL) +
			"targetCustomizations: [{name: dev, clusterSelector: {matchLabels: {env: dev}}, helm: {values: {tag: dev}}}]\n",
		"cache/fleet.yaml":         "defaultNamespace: " + gapNamespace + "\n",
		"cache/kustomization.yaml": fmt.Sprintf("resources: [%q]\n", upstream.URL+"//base?ref="+commit),
	})
	must.OK(t, err)
	return o
}

// pushFromCI publishes the shop under a tag, and returns its bundles by path.
func (o *outside) pushFromCI(t *testing.T, box *sandbox.Sandbox, tag string) map[string]oci.DigestRef {
	out := run(t, o.shop.Dir, box.Program("fleet"), "bundle", "push", "oci://"+o.registry.Host+"/fleet/shop:"+tag, "--key", box.Key.PrivateFile, "-o", "json")
	var pushed struct {
		Bundles []struct {
			Path string        `json:"path"`
			Ref  oci.DigestRef `json:"ref"`
		} `json:"bundles"`
	}
	must.OK(t, json.Unmarshal([]byte(out), &pushed))
	refs := map[string]oci.DigestRef{}
	for _, b := range pushed.Bundles {
		refs[b.Path] = b.Ref
	}
	return refs
}

func (o *outside) stop() {
	o.registry.Down()
	o.git.Down()
	o.charts.Close()
}

// confineToSite restarts a cluster's agent with the site as its only registry, until the test ends.
func confineToSite(t *testing.T, cluster *sandbox.Cluster, origin, site string) {
	mirrors := filepath.Join(t.TempDir(), "mirrors.yaml")
	must.OK(t, os.WriteFile(mirrors, fmt.Appendf(nil, "[{from: %q, to: %q}]", origin+"/fleet", site+"/fleet"), 0o600))
	addFlags(t, cluster.Agent, "--mirrors-file", mirrors, "--mirrors-only", "--image-registry", site+"/images")
}

// deployArtifact makes a Bundle for one cluster, and waits until it is Ready.
func deployArtifact(t *testing.T, box *sandbox.Sandbox, cluster *sandbox.Cluster, name string, ref oci.DigestRef) {
	target := v1alpha1.Criteria{ClusterName: cluster.ID.Name}
	b := &v1alpha1.Bundle{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.ID.Namespace, Name: name},
		Spec: v1alpha1.BundleSpec{
			Artifact:           &v1alpha1.Artifact{Repository: ref.Repository.String(), Digest: ref.Digest.String()},
			Targets:            []v1alpha1.Customization{{Criteria: target}},
			TargetRestrictions: []v1alpha1.Target{{Criteria: target}},
		},
	}
	must.OK(t, box.Hub.Client.Create(t.Context(), b))
	t.Cleanup(func() {
		must.OK(t, box.Hub.Client.Delete(context.Background(), b))
		wait.For(t, "the release of "+name+" to go", func() error {
			if releases, err := cluster.Releases(context.Background()); err != nil || releases[gapNamespace+"/"+name] > 0 {
				return fmt.Errorf("the releases are %v (%w)", releases, err)
			}
			return nil
		})
	})
	wait.For(t, name+" to be Ready", func() error {
		if err := box.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(b), b); err != nil {
			return err
		}
		if b.Status.Summary.Ready != 1 {
			return fmt.Errorf("its conditions are %+v", b.Status.Conditions)
		}
		return nil
	})
}

// wantImageAtSite checks that a Deployment names the site's copy of an image, and that a node could pull it.
func wantImageAtSite(t *testing.T, cluster *sandbox.Cluster, deployment, want string) {
	var deployed appsv1.Deployment
	must.OK(t, cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: gapNamespace, Name: deployment}, &deployed))
	if got := deployed.Spec.Template.Spec.Containers[0].Image; got != want {
		t.Fatalf("%s runs the image %s, want %s", deployment, got, want)
	}
	ref, err := name.ParseReference(want)
	must.OK(t, err)
	image, err := remote.Image(ref)
	must.OK(t, err)
	must.OK(t, validate.Image(image))
}

func TestASiteBehindAnAirGapDeploysFromItsOwnRegistryAlone(t *testing.T) {
	box := useSandbox(t)
	out, site, cluster := newOutside(t), registryserver.New(t, registryserver.Options{}), box.Downstream[0]
	origin := out.registry.Host
	v1 := out.pushFromCI(t, box, "v1")
	_, err := out.shop.Push(t.Context(), "Add a page", gitserver.Files{"page/fleet.yaml": "", "page/page.yaml": configMap("page", "hello")})
	must.OK(t, err)
	out.pushFromCI(t, box, "v2")
	page := doctest.Open(t, "docs/air-gap.md", doctest.Options{
		Except:   "Installing Fleet itself", // "make test-node" runs that.
		Programs: filepath.Dir(box.Program("fleet")), Env: box.Env(),
		Replace: []string{
			"registry.example.com", origin, "site.example.com", site.Host, "cosign.pub", box.Key.PublicFile,
			"oras cp", "oras cp --from-plain-http --to-plain-http",
		},
	})
	must.OK(t, containsAll(page.Run("Carrying a file"), origin+"/shop/cache:1\n"+origin+"/shop/web:1\n"+origin+"/shop/web:dev\n"))

	out.stop()
	page.Run("Importing")
	must.OK(t, containsAll(page.Run("Checking the copy"), "cosign container image signature", "application/vnd.in-toto+json"))
	for _, cosign := range []string{"cosign", "cosign2"} {
		if printed, err := page.Shell(fmt.Sprintf("%s verify $offline %s/fleet/shop@%s", cosign, site.Host, v1["web"].Digest)); err != nil {
			t.Errorf("%s does not verify the copy of a bundle: %v\n%s", cosign, err, printed)
		}
	}
	confineToSite(t, cluster, origin, site.Host)
	copies := site.Host + "/images/" + strings.Replace(origin, ":", "-", 1) + "/shop/"
	for _, path := range []string{"web", "cache"} {
		deployArtifact(t, box, cluster, "gap-"+path, v1[path])
		wantImageAtSite(t, cluster, path, copies+path+":1")
	}

	must.OK(t, out.registry.Up())
	must.OK(t, containsAll(page.Run("The next version"), "1 bundle and 0 images", "3 bundles and 0 images"))
	must.OK(t, containsAll(page.Run("Copying between registries"), "wrote 1 part,"))
	must.OK(t, containsAll(page.Run("Deleting old sets"), "would delete 1 artifact", "deleted 1 artifact"))
	page.Run("cosign")
	page.Run("oras")
	if page.RunWith("crane", "crane") {
		printed, _ := page.Shell(`crane copy registry.example.com/fleet/shop:v1 site.example.com/bare/shop:v1
fleet bundle verify site.example.com/bare/shop:v1 --key cosign.pub`)
		must.OK(t, containsAll(printed, "it has no signature; if it was copied, the tool likely left the signatures behind"))
	}
}

func TestTheCommandsOfTheCIGuideWork(t *testing.T) {
	t.Parallel()
	programs, err := buildPrograms()
	must.OK(t, err)
	repo, err := gitserver.New(t, gitserver.Options{}).NewRepo(t.Context(), "shop")
	must.OK(t, err)
	commit, err := repo.Push(t.Context(), "Add an app", gitserver.Files{"apps/web/fleet.yaml": "", "apps/web/page.yaml": configMap("page", "hello")})
	must.OK(t, err)
	page := doctest.Open(t, "docs/ci.md", doctest.Options{
		Dir: repo.Dir, Programs: programs, Env: []string{"COSIGN_PASSWORD=password"},
		Replace: []string{"registry.example.com", registryserver.New(t, registryserver.Options{Referrers: true}).Host},
	})
	must.OK(t, containsAll(page.RunRest(), "commit "+commit, "rebuilt with the same content ID"))
}
