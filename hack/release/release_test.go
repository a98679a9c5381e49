package main

import (
	"archive/tar"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// newRelease builds the images and charts around programs that only say what they stand for. "make test-dist" and
// "make test-node" check the real ones.
func newRelease(t *testing.T) *release {
	r := &release{version: "v1.2.3-rc.1", platforms: allPlatforms(), dir: t.TempDir(), progress: io.Discard}
	r.compile = func(_ context.Context, program string, target platform, file string) error {
		must.OK(t, os.MkdirAll(filepath.Dir(file), 0o700))
		return os.WriteFile(file, []byte(program+" for "+target.String()), 0o600)
	}
	must.OK(t, r.buildInstallable(t.Context()))
	return r
}

func TestImagesAndChartsAreReproducible(t *testing.T) {
	var builds [2][]entry
	for i := range builds {
		var err error
		builds[i], err = treeEntries("", os.DirFS(newRelease(t).dir))
		must.OK(t, err)
	}
	if !cmp.Equal(builds[0], builds[1], cmp.AllowUnexported(entry{}), cmp.Comparer(slices.Equal[[]byte])) {
		t.Error("two builds differ")
	}
}

func TestTheChartsNameTheImagesThatArePushed(t *testing.T) {
	r, registry := newRelease(t), registryserver.New(t, registryserver.Options{Referrers: true}).Host+"/team"
	must.OK(t, r.push(t.Context(), registry))
	out, err := exec.CommandContext(t.Context(), tools.Path(t, "helm"), "template", "fleet", r.path(chartsDir, "fleet.tgz"),
		"--namespace", "cattle-fleet-system", "--set", "global.cattle.systemDefaultRegistry="+registry).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, program := range servers() {
		pushed := repositoryAt(registry, program) + ":" + r.version
		if !strings.Contains(string(out), pushed) {
			t.Errorf("the chart does not name %s", pushed)
		}
		tag, err := name.NewTag(pushed)
		must.OK(t, err)
		index, err := remote.Index(tag)
		must.OK(t, err)
		must.OK(t, validate.Index(index))
		listed, err := index.IndexManifest()
		must.OK(t, err)
		var platforms []string
		for _, entry := range listed.Manifests {
			platforms = append(platforms, entry.Platform.String())
			image, err := index.Image(entry.Digest)
			must.OK(t, err)
			config, err := image.ConfigFile()
			must.OK(t, err)
			if config.Config.User != "65532:65532" {
				t.Errorf("%s runs as %q", pushed, config.Config.User)
			}
			checkFiles(t, mutate.Extract(image), config.Config.Entrypoint[0], program+" for "+entry.Platform.String())
		}
		if want := []string{"linux/amd64", "linux/arm64"}; !slices.Equal(platforms, want) {
			t.Errorf("%s is for %v, want %v", pushed, platforms, want)
		}
	}
}

func checkFiles(t *testing.T, flattened io.ReadCloser, entrypoint, program string) {
	defer flattened.Close()
	modes, files := map[string]int64{}, map[string][]byte{}
	for archive := tar.NewReader(flattened); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must.OK(t, err)
		path := filepath.Join("/", header.Name)
		modes[path] = header.Mode
		files[path], err = io.ReadAll(archive)
		must.OK(t, err)
	}
	if string(files[entrypoint]) != program || modes[entrypoint] != 0o755 {
		t.Errorf("the entrypoint is %q with mode %o, want %s", files[entrypoint], modes[entrypoint], program)
	}
	if modes["/tmp"] != 0o1777 || modes["/etc/ssl"] != 0o755 {
		t.Errorf("/tmp has mode %o, and /etc/ssl %o", modes["/tmp"], modes["/etc/ssl"])
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("there are no CA roots")
	}
	_, err := time.LoadLocationFromTZData("Berlin", files["/usr/share/zoneinfo/Europe/Berlin"])
	must.OK(t, err)
}

func TestMistakenSettingsAreRefusedByName(t *testing.T) {
	checkPlatforms := func(list string) error {
		_, err := parsePlatforms(list)
		return err
	}
	for setting, c := range map[string]struct {
		check     func(string) error
		good, bad []string
	}{
		"VERSION":   {checkVersion, []string{"v1.2.3", "v0.0.0-g0123456789ab-dirty-0123456"}, []string{"", "dev", "1.2.3", "v1.2", "v1.2.3+build"}},
		"REGISTRY":  {checkRegistry, []string{"r.example.com", "localhost:5000", "r.example.com/team/"}, []string{"", "team", "https://r.example.com"}},
		"PLATFORMS": {checkPlatforms, []string{"", "linux/arm64 linux/arm64 ", "darwin/arm64,windows/amd64"}, []string{"amd64", "linux/s390x"}},
	} {
		for _, value := range c.good {
			must.OK(t, c.check(value))
		}
		for _, value := range c.bad {
			if err := c.check(value); err == nil || !strings.Contains(err.Error(), setting) {
				t.Errorf("%s=%s: got the error %v", setting, value, err)
			}
		}
	}
}
