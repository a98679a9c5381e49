package release

import (
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
	"github.com/fleet/fleet/internal/testbed/tools"
	"github.com/fleet/fleet/internal/version"
)

var releaseDir = flag.String("release", "", "the directory that make dist wrote")

const module = "github.com/fleet/fleet"

func needRelease(t *testing.T) {
	if *releaseDir == "" {
		t.Skip("this needs a release: run make dist test-dist")
	}
}

// asset returns the one file of the release that matches.
func asset(t *testing.T, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(*releaseDir, pattern))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s has %d files like %s: run make dist", *releaseDir, len(found), pattern)
	}
	return found[0]
}

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func TestOneSignatureCoversEveryFile(t *testing.T) {
	needRelease(t)
	if _, err := os.Stat(filepath.Join(*releaseDir, "cosign.pub")); err != nil {
		t.Skip("a keyless signature is checked against Sigstore's servers")
	}
	dir := t.TempDir()
	must.OK(t, os.CopyFS(dir, os.DirFS(*releaseDir)))
	page := doctest.Open(t, "docs/releasing.md", doctest.Options{Dir: dir, Only: "Verifying a release"})
	verified := page.RunRest()
	files, err := os.ReadDir(*releaseDir)
	must.OK(t, err)
	for _, file := range files {
		if name := file.Name(); name != "cosign.pub" && !strings.HasPrefix(name, "checksums.txt") && !strings.Contains(verified, name+": OK") {
			t.Errorf("%s was not verified:\n%s", name, verified)
		}
	}
	out, err := page.Shell("echo >> checksums.txt; cosign verify-blob $offline --bundle checksums.txt.sigstore.json checksums.txt")
	if err == nil || !strings.Contains(out, "signature") {
		t.Errorf("altered checksums are not refused for their signature: %v\n%s", err, out)
	}
}

func TestTheReleasedCLIPushesWhatCosignVerifies(t *testing.T) {
	needRelease(t)
	dir, platform := t.TempDir(), runtime.GOOS+"-"+runtime.GOARCH
	archive := asset(t, "fleet-v*-"+platform+".tar.gz")
	run(t, dir, "tar", "-xzf", archive)
	fleet := filepath.Join(dir, "fleet")
	if got := versionOf(t, fleet); filepath.Base(archive) != "fleet-"+got.Version+"-"+platform+".tar.gz" || got.Commit == "unknown" {
		t.Errorf("the CLI of %s is %s", archive, got)
	}
	if runtime.GOOS == "linux" {
		program, err := elf.Open(fleet)
		must.OK(t, err)
		defer program.Close()
		if program.Section(".dynamic") != nil || program.Section(".symtab") != nil {
			t.Error("the CLI is not both static and stripped")
		}
	}
	checkSBOM(t, asset(t, "fleet-v*-"+platform+".cdx.json"), fleet)
	pushAndVerify(t, fleet)
}

func checkSBOM(t *testing.T, file, program string) {
	sbom, err := os.ReadFile(file)
	must.OK(t, err)
	content, err := os.ReadFile(program)
	must.OK(t, err)
	info, err := buildinfo.ReadFile(program)
	must.OK(t, err)
	wanted := []string{fmt.Sprintf("%x", sha256.Sum256(content)), "pkg:golang/helm.sh/helm/v3@"}
	for _, linked := range info.Deps {
		wanted = append(wanted, "pkg:golang/"+linked.Path+"@"+strings.TrimSuffix(linked.Version, "+incompatible"))
	}
	for _, want := range wanted {
		if !strings.Contains(string(sbom), want) {
			t.Errorf("%s lacks %s", file, want)
		}
	}
}

// It installs the last commit, not the work tree.
func TestACLIFromGoInstallPushesWhatCosignVerifies(t *testing.T) {
	needRelease(t)
	root, err := tools.RepositoryRoot()
	must.OK(t, err)
	dir, commit := t.TempDir(), run(t, root, "git", "rev-parse", "HEAD")
	// Go's clone of the module stays out of the machine's module cache, whose downloads serve as a proxy.
	downloads := filepath.Join(run(t, dir, "go", "env", "GOMODCACHE"), "cache", "download")
	run(t, dir, "git", "clone", "--quiet", "--bare", root, "fleet.git")
	run(t, dir, "git", "-C", "fleet.git", "branch", "--force", "under-test", commit)
	run(t, dir, "env", "GOBIN="+dir, "GOMODCACHE="+filepath.Join(dir, "modules"), "GOPRIVATE="+module, "GOSUMDB=off",
		"GOPROXY=file://"+downloads+","+run(t, dir, "go", "env", "GOPROXY"),
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+dir+"/fleet.git.insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"go", "install", "-modcacherw", module+"/cmd/fleet@"+commit)
	fleet := filepath.Join(dir, "fleet")
	if got := versionOf(t, fleet); !strings.HasPrefix(got.Version, "v") || run(t, root, "git", "rev-parse", got.Commit+"^{commit}") != commit {
		t.Errorf("the CLI from the commit %s is %s", commit, got)
	}
	pushAndVerify(t, fleet)
}

func versionOf(t *testing.T, fleet string) (info version.Info) {
	must.OK(t, json.Unmarshal([]byte(run(t, filepath.Dir(fleet), fleet, "version", "-o", "json")), &info))
	t.Log(fleet, "is", info)
	return info
}

const emptyTrustedRoot = `{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`

func pushAndVerify(t *testing.T, fleet string) {
	t.Setenv("COSIGN_PASSWORD", "secret")
	dir, registry := t.TempDir(), registryserver.New(t, registryserver.Options{})
	must.OK(t, os.CopyFS(filepath.Join(dir, "app"), os.DirFS("../../examples/helm-kustomize")))
	must.OK(t, os.WriteFile(filepath.Join(dir, "root.json"), []byte(emptyTrustedRoot), 0o600))
	run(t, dir, fleet, "key", "generate")
	_, digest, _ := strings.Cut(run(t, dir, fleet, "bundle", "push", "oci://"+registry.Host+"/shop:v1", "app", "--key", "cosign.key"), "@")
	for _, cosign := range []string{"cosign", "cosign2"} {
		out := run(t, dir, tools.Path(t, cosign), "verify", "--key", "cosign.pub", "--insecure-ignore-tlog", "--trusted-root", "root.json",
			"--new-bundle-format="+fmt.Sprint(cosign == "cosign"), registry.Host+"/shop:v1")
		if digest == "" || !strings.Contains(out, digest) {
			t.Errorf("%s did not verify %q: %s", cosign, digest, out)
		}
	}
}
