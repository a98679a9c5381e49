package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

const keyPassword = "pass word"

// testKeys are those of CI and of a release manager. They are slow to make, so the tests share them.
var testKeys = sync.OnceValue(func() [2]signing.KeyPair {
	return [2]signing.KeyPair{must.Get(signing.GenerateKey([]byte(keyPassword))), must.Get(signing.GenerateKey([]byte(keyPassword)))}
})

// ciJob is a checkout of two bundles, as the current directory, with keys in ../ and a registry to push to.
type ciJob struct {
	t        *testing.T
	registry *registryserver.Registry
	repo     string
}

func newCIJob(t *testing.T) *ciJob {
	keys := testKeys()
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n"
	enterNewDir(t, map[string]string{
		"ci.key": string(keys[0].Private), "ci.pub": string(keys[0].Public),
		"release.key": string(keys[1].Private), "release.pub": string(keys[1].Public),
		"shop/README.md":                  "shop\n",
		"shop/.gitignore":                 "*.local.yaml\n",
		"shop/apps/web/fleet.yaml":        "defaultNamespace: web\n",
		"shop/apps/web/map.yaml":          configMap,
		"shop/apps/web/other.yaml":        strings.ReplaceAll(configMap, "web", "other"),
		"shop/apps/db/fleet.yaml":         "defaultNamespace: db\n",
		"shop/apps/db/kustomization.yaml": "resources: [../../base]\n",
		"shop/base/kustomization.yaml":    "resources: [map.yaml]\n",
		"shop/base/map.yaml":              configMap,
	})
	t.Chdir("shop")
	t.Setenv(passwordVariable, keyPassword)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	job := &ciJob{t: t, registry: registryserver.New(t, registryserver.Options{Referrers: true})}
	job.repo = oci.Scheme + job.registry.Host + "/shop"
	job.git("init", "-q")
	job.git("remote", "add", "origin", "https://ci:hunter2@git.example.com/shop.git")
	job.commit()
	return job
}

func (j *ciJob) git(args ...string) string {
	j.t.Helper()
	cmd := exec.CommandContext(j.t.Context(), "git", append([]string{"-c", "user.name=CI", "-c", "user.email=ci@example.com"}, args...)...)
	cmd.Env = append(cmd.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		j.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (j *ciJob) commit() {
	j.git("add", "-A")
	j.git("commit", "-qm", "change")
}

func (j *ciJob) write(name, content string) {
	j.t.Helper()
	writeFile(j.t, name, content)
}

// try runs a command line, in which REPO stands for the repository.
func (j *ciJob) try(stdin, line string) ran {
	return runCLI(j.t, stdin, strings.Fields(strings.ReplaceAll(line, "REPO", j.repo))...)
}

func (j *ciJob) run(line string) ran {
	j.t.Helper()
	result := j.try("", line)
	if result.err != nil {
		j.t.Fatalf("fleet %s: %v\n%s%s", line, result.err, result.stdout, result.stderr)
	}
	return result
}

func (j *ciJob) refuses(line, want string) ran {
	j.t.Helper()
	result := j.try("", line)
	if result.err == nil || !strings.Contains(result.err.Error(), want) {
		j.t.Errorf("fleet %s: %v, want %q", line, result.err, want)
	}
	return result
}

func resultOf[T any](j *ciJob, line string) (result T) {
	j.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(j.run(line + " -o json").stdout))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&result); err != nil {
		j.t.Fatalf("fleet %s: %v", line, err)
	}
	return result
}
