package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/fleet/fleet/internal/testbed/must"
)

func TestImagesOfALayoutArePushedWholeOrNotAtAll(t *testing.T) {
	origin, site := newDepot(t, true), newDepot(t, true)
	tagged, _ := origin.pushImage("shop/web", "1")
	index := must.Get(remote.Index(must.Get(name.ParseReference(tagged))))
	newLayout := func(imageName string) string {
		dir := t.TempDir()
		named := layout.WithAnnotations(map[string]string{"io.containerd.image.name": imageName})
		must.Do(must.Get(layout.Write(dir, empty.Index)).AppendIndex(index, named))
		return dir
	}
	refused := func(dir, registry, want string) {
		t.Helper()
		if got := runCLI(t, "", "push-images", dir, registry); got.err == nil || !strings.Contains(got.err.Error(), want) {
			t.Errorf("got the error %v, want %q", got.err, want)
		}
	}
	dir, to := newLayout("ghcr.io/shop/web:1"), site.Host+"/images"
	refused(t.TempDir(), to, "there is no index.json")
	refused(newLayout(""), to, "is not the name of an image")
	refused(dir, "images", "is not HOST or HOST/PATH")
	for _, blob := range must.Get(filepath.Glob(filepath.Join(dir, "blobs", "sha256", "*"))) {
		whole := must.Get(os.ReadFile(blob))
		must.Do(os.WriteFile(blob, whole[1:], 0o600))
		refused(dir, to, filepath.Base(blob)+" does not match its digest")
		must.Do(os.WriteFile(blob, whole, 0o600))
	}
	wantSame(t, "writes of refused layouts", 0, len(site.Writes()))

	got := runCLI(t, "", "push-images", dir, to)
	must.Do(got.err)
	wantSame(t, "the printed names", to+"/ghcr.io/shop/web:1\n", got.stdout)
	wantSame(t, "the copy", must.Get(index.Digest()), must.Get(remote.Head(must.Get(name.ParseReference(to+"/ghcr.io/shop/web:1")))).Digest)
	writes := len(site.Writes())
	must.Do(runCLI(t, "", "push-images", dir, to).err)
	wantSame(t, "writes after a second run", writes, len(site.Writes()))
}
