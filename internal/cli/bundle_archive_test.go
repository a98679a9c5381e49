package cli

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"oras.land/oras-go/v2/content/oci"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/testbed/must"
)

// An archive of each format that was ever released stays in testdata, and is never made again.
const (
	storedArchive = "testdata/archive-format-1.tar"
	storedKey     = "testdata/archive-format-1.pub"
)

func TestAStoredArchiveStillImports(t *testing.T) {
	t.Parallel()
	to := newDepot(t, false)
	result := copyResult(t, "import", storedArchive, to.repo, "--key", storedKey, "--images")
	wantSame(t, "the set", "sha256:a86187cda472ef542685f948f49e475164c359c3594afce50fe4f70db9d93296", result.Ref.Digest.String())
	bundleOK(t, "verify", to.repo+":v1", "--key", storedKey)
	wantSame(t, "platforms", []string{"amd64"}, to.platformsOfCopy("127.0.0.1:28359/shop/web:1"))
}

func TestAnArchiveIsAnOCILayout(t *testing.T) {
	t.Parallel()
	from, file := newDepot(t, true), filepath.Join(t.TempDir(), "shop.tar")
	set := from.publish(twoBundles("web:1"), "v1").Set
	bundleOK(t, "export", from.repo+":v1", "-f", file)
	layout := must.Get(oci.NewFromTar(t.Context(), file))
	wantSame(t, "the tag", set.Digest, must.Get(layout.Resolve(t.Context(), "v1")).Digest)
	must.Get(layout.Resolve(t.Context(), "sha256-"+set.Digest.Encoded()+".sig"))
}

// resealed changes an archive's text, and gives it the seal that fits.
func resealed(archive []byte, old, replacement string) []byte {
	archive = bytes.ReplaceAll(archive, []byte(old), []byte(replacement))
	body := len(archive) - 4*512
	copy(archive[body+512:], fmt.Sprintf("sha256:%x", sha256.Sum256(archive[:body])))
	return archive
}

func TestADamagedArchiveIsRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	to, intact := newDepot(t, true), must.Get(os.ReadFile(storedArchive))
	file := filepath.Join(t.TempDir(), "shop.tar")
	refuse := func(want string, archive []byte) {
		t.Helper()
		must.Do(os.WriteFile(file, archive, 0o600))
		bundleFails(t, want, "import", file, to.repo)
	}
	// Steps of 512 meet every boundary between entries, and the odd ones meet headers, content and padding.
	for _, step := range []int{512, 997} {
		for size := 0; size < len(intact); size += step {
			refuse("truncated archive", intact[:size])
		}
	}
	refuse("truncated archive", intact[:len(intact)-1])
	for at := 20; at < len(intact); at += 331 {
		altered := slices.Clone(intact)
		altered[at] ^= 1
		refuse("altered or damaged", altered)
	}
	refuse("altered or damaged", append(slices.Clone(intact), 0))
	refuse(`unknown archive format "2"`, resealed(intact, `archive-format":"1"`, `archive-format":"2"`))
	refuse("does not match its digest", resealed(intact, `"fleet.cattle.io/path":"web"`, `"fleet.cattle.io/path":"wab"`))
	refuse(`"v/" is not a tag`, resealed(intact, `ref.name":"v1"`, `ref.name":"v/"`))
	wantSame(t, "requests", 0, len(to.Requests()))
}

func archivedNames(file string) (names []string) {
	entries := tar.NewReader(bytes.NewReader(must.Get(os.ReadFile(file))))
	for header, err := entries.Next(); err == nil; header, err = entries.Next() {
		names = append(names, header.Name)
	}
	return names
}

func TestSinceExportsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	from, to, dir := newDepot(t, true), newDepot(t, true), t.TempDir()
	api, _ := from.pushImage("shop/api", "1")
	web1, _ := from.pushImage("shop/web", "1")
	web2, _ := from.pushImage("shop/web", "2")
	first := from.publish(map[string]*bundle.Bundle{"api": podBundle(api), "web": podBundle(web1)}, "v1")
	from.publish(map[string]*bundle.Bundle{"api": podBundle(api), "web": podBundle(web2)}, "v2")
	full, plain, delta := filepath.Join(dir, "full.tar"), filepath.Join(dir, "plain.tar"), filepath.Join(dir, "delta.tar")
	bundleOK(t, "export", from.repo+":v1", "-f", full, "--images")
	bundleOK(t, "export", from.repo+":v1", "-f", plain)
	wantSame(t, "new images", []string{web2}, copyResult(t, "export", from.repo+":v2", "-f", delta, "--images", "--since", from.repo+":v1").Images)
	unchanged := first.Bundles[0]
	for _, blob := range []string{"blobs/sha256/" + unchanged.ContentID.Encoded(), "blobs/sha256/" + unchanged.Ref.Digest.Encoded()} {
		if !slices.Contains(archivedNames(full), blob) || slices.Contains(archivedNames(delta), blob) {
			t.Errorf("the unchanged bundle's %s should be in the first archive alone", blob)
		}
	}
	from.Down()

	bundleFails(t, to.repo+": not found; the archive holds only what is new since "+first.Set.String(),
		"import", delta, to.repo, "--images")
	wantSame(t, "writes", 0, len(to.Writes()))
	bundleOK(t, "import", plain, to.repo)
	before := len(to.Writes())
	bundleFails(t, "the image "+api+" (of api) is neither in the archive", "import", delta, to.repo, "--images")
	wantSame(t, "writes", before, len(to.Writes()))

	bundleOK(t, "import", full, to.repo, "--images")
	bundleOK(t, "import", delta, to.repo, "--images", "--key", from.pub)
	bundleOK(t, "verify", to.repo+":v2", "--key", from.pub)
	wantSame(t, "platforms", []string{"amd64", "arm64"}, to.platformsOfCopy(web2))
}

func TestALayerThatAnArchiveLeavesOutMustBeAtTheDestination(t *testing.T) {
	t.Parallel()
	from, to, file := newDepot(t, true), newDepot(t, true), filepath.Join(t.TempDir(), "delta.tar")
	from.publish(map[string]*bundle.Bundle{"web": podBundle("web:1")}, "v1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle("web:1", "same-files:1")}, "v2")
	bundleOK(t, "export", from.repo+":v2", "-f", file, "--since", from.repo+":v1")
	bundleFails(t, "a layer of the bundle web is neither in the archive nor in "+to.repo, "import", file, to.repo)
	wantSame(t, "writes", 0, len(to.Writes()))
	bundleOK(t, "mirror", from.repo+":v1", to.repo)
	bundleOK(t, "import", file, to.repo)
	bundleOK(t, "verify", to.repo+":v2", "--key", from.pub)
}

func TestAnInterruptedExportGoesOn(t *testing.T) {
	t.Parallel()
	from, dir := newDepot(t, true), t.TempDir()
	web, _ := from.pushImage("shop/web", "1")
	from.publish(map[string]*bundle.Bundle{"web": podBundle(web)}, "v1")
	whole, resumed := filepath.Join(dir, "whole.tar"), filepath.Join(dir, "resumed.tar")
	bundleOK(t, "export", from.repo+":v1", "-f", whole, "--images")

	const allowed, ofImage = 3, 6 // Each platform has a config and two layers.
	var fetched atomic.Int64
	isLayer := func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/v2/shop/web/blobs/") }
	from.failWhen(func(r *http.Request) bool { return isLayer(r) && fetched.Add(1) > allowed })
	bundleFails(t, "resumed.tar.partial is kept", "export", from.repo+":v1", "-f", resumed, "--images")
	if _, err := os.Stat(resumed); err == nil {
		t.Error("half an archive has the archive's name")
	}
	fetched.Store(0)
	from.failWhen(func(r *http.Request) bool { return isLayer(r) && fetched.Add(1) < 0 })
	bundleOK(t, "export", from.repo+":v1", "-f", resumed, "--images")
	wantSame(t, "layers fetched by the second run", ofImage-allowed, int(fetched.Load()))
	wantSame(t, "the archive's entries", len(archivedNames(whole)), len(archivedNames(resumed)))
	bundleOK(t, "import", resumed, newDepot(t, true).repo, "--images", "--key", from.pub)

	must.Do(os.WriteFile(resumed+".partial", bytes.Repeat([]byte("left by another export"), 10000), 0o600))
	bundleOK(t, "export", from.repo+":v1", "-f", resumed)
	bundleOK(t, "import", resumed, newDepot(t, true).repo, "--key", from.pub)
}
