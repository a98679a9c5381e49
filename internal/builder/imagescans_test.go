package builder_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder"
	"github.com/fleet/fleet/internal/conditions"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// scansAre waits until the ImageScans show as NAME TAG REASON, with the reason of ImageSynced.
func (w *world) scansAre(want ...string) {
	w.Helper()
	wait.For(w, fmt.Sprint("the ImageScans ", want), func() error {
		var list v1alpha1.ImageScanList
		must.Do(admin.List(w.Context(), &list, client.InNamespace(w.namespace)))
		var got []string
		for _, scan := range list.Items {
			got = append(got, fmt.Sprint(scan.Name, " ", scan.Status.LatestTag, " ", conditions.Get(scan.Status.Conditions, v1alpha1.ConditionImageSynced).Reason))
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("they are %+v", list.Items)
		}
		return nil
	})
}

func TestANewTagIsCommittedOverARacingPush(t *testing.T) {
	w := newWorld(t)
	image := w.registry.Host + "/web"
	tag := func(tag string) { must.Do(remote.Write(must.Get(name.NewTag(image+":"+tag)), empty.Image)) }
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		tag(version)
	}
	const manifest = "# A comment.\napiVersion: v1\nkind:   ConfigMap\nmetadata: {name: a}\n\ndata:\n    image: %s # {\"$imagescan\": \"web\"}\n"
	w.push(gitserver.Files{
		"app/a.yaml": fmt.Sprintf(manifest, "old"), "other/a.yaml": fmt.Sprintf(manifest, "old"),
		"app/fleet.yaml": fmt.Sprintf("imageScans:\n- {image: %q, tagName: web, interval: 1s, policy: {semver: {range: 1.x}}}\n- {image: %[1]q, tagName: unused}\n", image),
	})
	var race sync.Once
	host := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			race.Do(func() { must.Get(w.repo.Push(w.Context(), "racing", gitserver.Files{"README": "new"})) })
		}
		w.gitServer.ServeHTTP(out, r)
	}))
	t.Cleanup(host.Close)
	w.followRarely(v1alpha1.GitRepoSpec{
		Repo: host.URL + "/shop", Paths: []string{"app"}, ImageScanInterval: &metav1.Duration{Duration: time.Hour},
		ImageScanCommit: v1alpha1.ImageScanCommit{AuthorName: "Robot", MessageTemplate: "Use {{ .Images }}"},
	})
	w.fails(v1alpha1.ReasonImageScanOff, "--imagescan")

	w.configure = func(options *builder.Options) { options.ImageScan = true }
	w.restart()
	w.scansAre("imagescan-shop-app-0 1.1.0 Succeeded", "imagescan-shop-app-1 2.0.0 NoMarker")
	git := func(args ...string) string { return must.Get(w.repo.Git(w.Context(), args...)) }
	git("pull", "--ff-only", "origin", "master")
	wantEqual(t, "the history", "Robot: Use "+image+":1.1.0\nSandbox: racing\nSandbox: change", git("log", "--format=%an: %s"))
	wantEqual(t, "the changed files", "app/a.yaml", git("diff", "--name-only", "HEAD^"))
	wantEqual(t, "the file", fmt.Sprintf(manifest, image+":1.1.0"), git("show", "HEAD:app/a.yaml")+"\n")
	w.built(git("rev-parse", "HEAD"))

	tag("1.2.0")
	w.scansAre("imagescan-shop-app-0 1.2.0 WaitInterval", "imagescan-shop-app-1 2.0.0 NoMarker")
	w.push(nil, "app/fleet.yaml")
	w.editSpec(func(spec *v1alpha1.GitRepoSpec) { spec.ForceSyncGeneration++ })
	w.scansAre()
}

func TestATagInAPrivateRegistryIsCommittedOverSSH(t *testing.T) {
	w := newWorld(t)
	sshd := w.gitServer.ServeSSH(t)
	w.opaqueSecret("key", map[string]string{"ssh-privatekey": sshd.NewKey("-t", "ed25519", "-N", ""), "known_hosts": sshd.HostKeys["ecdsa"]})
	w.push(gitserver.Files{"app/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  tag: old # {\"$imagescan\": \"web:tag\"}\n"})
	w.followRarely(v1alpha1.GitRepoSpec{Repo: sshd.URL("shop"), ClientSecretName: "key"})
	w.scanPrivateImage()
	w.scansAre("web v1.0.0 Succeeded")
	git := func(args ...string) string { return must.Get(w.repo.Git(w.Context(), args...)) }
	git("pull", "--ff-only", "origin", "master")
	if file := git("show", "HEAD:app/a.yaml"); !strings.Contains(file, "tag: v1.0.0 #") {
		t.Errorf("the file is:\n%s", file)
	}
	w.built(git("rev-parse", "HEAD"))
}

func TestAnImageScanTriesItsSecretAsSoonAsItChanges(t *testing.T) {
	w := newWorld(t)
	host := w.scanPrivateImage()
	w.scanned(v1alpha1.ReasonSucceeded)
	for _, c := range []struct {
		data map[string][]byte
		want v1alpha1.Reason
	}{
		{dockerConfig(host, "expired"), v1alpha1.ReasonAuthenticationFailed},
		{dockerConfig("other.example.com", password), v1alpha1.ReasonInvalidSecret},
		{dockerConfig(host, password), v1alpha1.ReasonSucceeded},
		{map[string][]byte{"username": []byte("hub"), "password": []byte(password)}, v1alpha1.ReasonInvalidSecret},
	} {
		edit(w, "pull", func(secret *corev1.Secret) { secret.Data = c.data })
		w.scanned(c.want)
	}
}

// scanPrivateImage turns scans on, and makes the ImageScan "web" with the Secret "pull". It returns the registry.
func (w *world) scanPrivateImage() string {
	private := registryserver.New(w.T, registryserver.Options{Referrers: true, Wrap: wantPassword})
	must.Do(remote.Write(must.Get(name.NewTag(private.Host+"/web:v1.0.0")), empty.Image, remote.WithAuth(&authn.Basic{Username: "ci", Password: password})))
	w.configure = func(options *builder.Options) { options.ImageScan = true }
	w.restart()
	must.Do(admin.Create(w.Context(), &corev1.Secret{ObjectMeta: w.meta("pull"), Data: dockerConfig(private.Host, password)}))
	must.Do(admin.Create(w.Context(), &v1alpha1.ImageScan{ObjectMeta: w.meta("web"), Spec: v1alpha1.ImageScanSpec{
		Image: private.Host + "/web", TagName: "web", GitRepoName: "shop", SecretRef: &v1alpha1.ImageSecretRef{Name: "pull"},
	}}))
	return private.Host
}

func (w *world) scanned(want v1alpha1.Reason) {
	w.Helper()
	wait.For(w, "a scan with "+string(want), func() error {
		var scan v1alpha1.ImageScan
		must.Do(admin.Get(w.Context(), w.key("web"), &scan))
		if got := conditions.Get(scan.Status.Conditions, v1alpha1.ConditionImageScanned); got.Reason != want {
			return fmt.Errorf("the condition is %+v", got)
		}
		return nil
	})
}
