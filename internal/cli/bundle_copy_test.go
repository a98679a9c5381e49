package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/testbed/must"
)

// bothWays runs a test with mirror, and with export and import. The flags are split as each command takes them.
func bothWays(t *testing.T, test func(t *testing.T, args func(from, to string, flags ...string) []string)) {
	t.Run("mirror", func(t *testing.T) {
		t.Parallel()
		test(t, func(from, to string, flags ...string) []string { return append([]string{"mirror", from, to}, flags...) })
	})
	t.Run("archive", func(t *testing.T) {
		t.Parallel()
		test(t, func(from, to string, flags ...string) []string {
			file := filepath.Join(t.TempDir(), "shop.tar")
			isExports := func(flag string) bool {
				return flag == "--images" || strings.HasPrefix(flag, "--platform=") || strings.HasPrefix(flag, "--except-image=")
			}
			bundleOK(t, append([]string{"export", from, "-f", file}, slices.DeleteFunc(slices.Clone(flags), func(f string) bool { return !isExports(f) })...)...)
			return append([]string{"import", file, to}, slices.DeleteFunc(flags, func(f string) bool { return isExports(f) && f != "--images" })...)
		})
	})
}

func TestACopyKeepsDigestsAndSignaturesAndWritesOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		for _, referrers := range []bool{true, false} {
			from, to := newDepot(t, referrers), newDepot(t, !referrers)
			set := from.publish(twoBundles("web:1"), "v1").Set
			got := bundleOK(t, args(from.repo+":v1", to.repo, "--key", from.pub)...)
			wantSame(t, "the output", to.repo+"@"+set.Digest.String()+"\n", got.stdout)
			original := bundleOK(t, "verify", from.repo+":v1", "--key", from.pub).stdout
			wantSame(t, "what verify shows", strings.ReplaceAll(original, from.Host, to.Host), bundleOK(t, "verify", to.repo+":v1", "--key", from.pub).stdout)

			before := len(to.Writes())
			wantSame(t, "parts written again", 0, copyResult(t, args(from.repo+":v1", to.repo)...).Written)
			wantSame(t, "requests that write", before, len(to.Writes()))
			wantSame(t, "parts written for another tag", 1, copyResult(t, args(from.repo+":v1", to.repo+":stable")...).Written)
		}
	})
}

func TestNothingIsCopiedUnlessEveryBundleIsTrusted(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		from, to := newDepot(t, true), newDepot(t, true)
		web := from.publish(twoBundles("web:1"), "v1").Bundles[1].Ref.Digest
		repository := from.repository()
		tag := "sha256-" + web.Encoded() + ".sig"
		must.Do(repository.DeleteManifest(t.Context(), must.Get(repository.Tagged(t.Context(), tag)).Descriptor.Digest, tag))
		for _, referrer := range must.Get(repository.Referrers(t.Context(), web)) {
			must.Do(repository.DeleteManifest(t.Context(), referrer.Digest))
		}
		bundleFails(t, "the bundle web ("+oci.Short(web)+"): it has no signature; if it was copied, the tool likely left the signatures behind",
			args(from.repo+":v1", to.repo, "--key", from.pub)...)
		bundleFails(t, "sign it as", args(from.repo+":v1", to.repo, "--key", "testdata/archive-format-1.pub")...)
		bundleFails(t, "keep for themselves", args(from.repo+":v1", to.repo+":sha256-1")...)
		bundleFails(t, "check which is meant", args(from.repo+":v1", to.repo+"@"+web.String())...)
		wantSame(t, "writes", 0, len(to.Writes()))
	})
}

func TestAnInterruptedCopyLeavesNoTagAndGoesOn(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		from := newDepot(t, true)
		from.publish(twoBundles("web:1"), "v1")
		whole := newDepot(t, true)
		all := copyResult(t, args(from.repo+":v1", whole.repo)...).Written
		for _, allowed := range []int{0, len(whole.Writes()) / 3, len(whole.Writes()) * 2 / 3, len(whole.Writes()) - 8} {
			to, writes := newDepot(t, true), atomic.Int64{}
			to.failWhen(func(r *http.Request) bool {
				return r.Method != http.MethodGet && r.Method != http.MethodHead && writes.Add(1) > int64(allowed)
			})
			command := args(from.repo+":v1", to.repo)
			bundleFails(t, "the same command goes on", command...)
			if slices.ContainsFunc(to.tags(), func(tag string) bool { return tag == "v1" || strings.HasPrefix(tag, "set-") }) {
				t.Errorf("after %d writes, the set has a tag: %v", allowed, to.tags())
			}
			to.failing.Store(nil)
			if rest := copyResult(t, command...).Written; allowed > 0 && rest >= all {
				t.Errorf("after %d writes, the next run wrote %d parts of %d", allowed, rest, all)
			}
			bundleOK(t, "verify", to.repo+":v1", "--key", from.pub)
		}
	})
}

func TestImagesAreCopiedForTheChosenPlatforms(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, args func(string, string, ...string) []string) {
		from, to := newDepot(t, true), newDepot(t, false)
		web, _ := from.pushImage("shop/web", "1")
		_, pinned := from.pushImage("shop/pinned", "1")
		listed, _ := from.pushImage("shop/listed", "1")
		from.publish(map[string]*bundle.Bundle{"web": podBundle(web, listed), "api": podBundle(pinned), "own": podBundle(from.Host + "/absent:1")}, "v1")
		command := args(from.repo+":v1", to.repo, "--images", "--platform=linux/arm64", "--except-image="+from.Host+"/absent")
		wantSame(t, "images", 3, len(copyResult(t, command...).Images))
		wantSame(t, "platforms of a tag", []string{"arm64"}, to.platformsOfCopy(web))
		wantSame(t, "platforms of fleet.yaml's image", []string{"arm64"}, to.platformsOfCopy(listed))
		wantSame(t, "platforms of a digest", []string{"amd64", "arm64"}, to.platformsOfCopy(pinned))
		before := len(to.Writes())
		bundleOK(t, command...)
		wantSame(t, "requests that write", before, len(to.Writes()))
	})
}

func TestMistakesInCopyingAreNamedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	from, to := newDepot(t, true), newDepot(t, true)
	web, _ := from.pushImage("shop/web", "1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle(web)}, "v1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle(web + "0")}, "v2")
	plain := filepath.Join(t.TempDir(), "plain.tar")
	bundleOK(t, "export", from.repo+":v1", "-f", plain)
	for want, args := range map[string][]string{
		"the image " + web + "0 (of web): not found; to go on without it": {"mirror", from.repo + ":v2", to.repo, "--images"},
		"none of the chosen platforms, but for linux/amd64, linux/arm64":  {"mirror", from.repo + ":v1", to.repo, "--images", "--platform", "linux/s390x"},
		`"amd64" is not OS/ARCH`:          {"mirror", from.repo + ":v1", to.repo, "--images", "--platform", "amd64"},
		"add --images":                    {"mirror", from.repo + ":v1", to.repo, "--platform", "linux/amd64"},
		`"images" is not HOST or`:         {"mirror", from.repo + ":v1", to.repo, "--images", "--image-registry", "images"},
		"neither a :TAG nor":              {"mirror", from.repo, to.repo},
		"give the arguments":              {"mirror", from.repo},
		"with -f":                         {"export", from.repo + ":v1"},
		"not a regular file":              {"export", from.repo + ":v1", "-f", t.TempDir()},
		"--since: read tag v0":            {"export", from.repo + ":v1", "-f", plain, "--since", from.repo + ":v0"},
		"exported without --images":       {"import", plain, to.repo, "--images"},
		"it is not an archive that":       {"import", from.pub, to.repo},
		"name the file that \"fleet bund": {"import", t.TempDir(), to.repo},
	} {
		bundleFails(t, want, args...)
	}
	wantSame(t, "writes", 0, len(to.Writes()))
}

func TestImagesListsThoseOfEveryCustomization(t *testing.T) {
	from := newDepot(t, true)
	enterNewDir(t, map[string]string{
		"web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"web/templates/job.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {helm.sh/hook: pre-install}},
  spec: {template: {spec: {initContainers: [{image: busybox}], containers: [{image: "{{ required "image" .Values.image }}"}]}}}}`,
		"web/fleet.yaml": `images: [a.example/operand:2]
targetCustomizations:
- {name: dev, clusterName: dev, helm: {values: {image: "a.example/web:dev"}}}
- {name: prod, clusterName: prod, helm: {values: {image: "a.example/web:1"}}}
- {name: odd, clusterName: odd, helm: {values: {image: "Not An Image"}}}`,
	})
	bundleOK(t, "push", from.repo+":v1", "web", "--unsigned")
	got := bundleOK(t, "images", from.repo+":v1")
	wantSame(t, "images", "a.example/operand:2\na.example/web:1\na.example/web:dev\ndocker.io/library/busybox:latest\n", got.stdout)
	if !strings.Contains(got.stderr, `the bundle web: "Not An Image" is not the name of an image`) {
		t.Errorf("there is no warning of the malformed name in:\n%s", got.stderr)
	}
	must.Do(os.WriteFile("web/fleet.yaml", []byte("images: [operand]\n"), 0o600))
	got = runCLI(t, "", "bundle", "build", "web")
	if all := fmt.Sprint(got.err, got.stderr); got.err == nil || !strings.Contains(all, "neither a tag nor a digest") {
		t.Errorf("an image with no tag gave: %s", all)
	}
}

func TestEachRegistryOfAMirrorGetsItsOwnCredential(t *testing.T) {
	from, to := newDepot(t, true), newDepot(t, true)
	source, sourceCA := from.behindLogin("reader")
	site, siteCA := to.behindLogin("writer")
	from.pushImage("shop/web", "1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle(source + "/shop/web:1")}, "v1")
	enterNewDir(t, map[string]string{"config.json": fmt.Sprintf(`{"auths": {%q: {"username": "reader", "password": "reader's password"}}}`, source)})
	t.Setenv("DOCKER_CONFIG", ".")
	args := []string{"mirror", source + "/fleet/shop:v1", site + "/fleet/shop", "--images", "--source-ca-file", sourceCA, "--ca-file", siteCA}
	bundleFails(t, `log in with "docker login"`, args...)
	if got := runCLI(t, "writer's password\n", slices.Concat([]string{"bundle"}, args, []string{"--username", "writer", "--password-stdin"})...); got.err != nil {
		t.Fatal(got.err)
	}
	bundleOK(t, "verify", to.repo+":v1", "--key", from.pub)
	wantSame(t, "platforms", []string{"amd64", "arm64"}, to.platformsOfCopy(source+"/shop/web:1"))
}
