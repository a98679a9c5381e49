package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/testbed/sigstoreserver"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// writtenCommand is a line of shell that runs fleet, perhaps with a variable piped in.
var writtenCommand = regexp.MustCompile(`(?m)^ *(?:echo "(\$\w+)" \| )?fleet ((?:.*\\\n)*.*)$`)

func TestTheCIGuideAndWorkflowsRunAsWritten(t *testing.T) {
	root, err := tools.RepositoryRoot()
	if err != nil {
		t.Fatal(err)
	}
	job, services := newCIJob(t), sigstoreserver.New(t)
	keys, _ := testKeys()
	for name, value := range map[string]string{
		"REPOSITORY": job.registry.Host + "/github", "GITHUB_ACTOR": "ci", "REGISTRY_PASSWORD": "secret",
		"COSIGN_PRIVATE_KEY": string(keys[0].Private),
		"CI_REGISTRY_IMAGE":  job.registry.Host + "/gitlab", "CI_REGISTRY_USER": "ci", "CI_REGISTRY_PASSWORD": "secret",
		"FULCIO_URL": services.URL, "REKOR_URL": services.URL,
		"SIGSTORE_ID_TOKEN": sigstoreserver.Token("https://issuer.example.com", "ci@example.com"),
	} {
		t.Setenv(name, value)
	}
	asRun := strings.NewReplacer("\\\n", "", `"`, "", "registry.example.com", job.registry.Host)
	for _, file := range []string{"docs/ci.md", "examples/ci/.github/workflows/publish.yml", "examples/ci/.gitlab-ci.yml"} {
		data, err := os.ReadFile(filepath.Join(root, file))
		if err == nil && strings.HasSuffix(file, ".yml") {
			_, err = yamldoc.ParseOne(data, 0)
		}
		commands := writtenCommand.FindAllStringSubmatch(string(data), -1)
		if err != nil || len(commands) == 0 {
			t.Fatalf("%s has %d commands: %v", file, len(commands), err)
		}
		for _, command := range commands {
			line := os.ExpandEnv(asRun.Replace(command[2]))
			for _, word := range strings.Fields(line) {
				if strings.Contains(word, "://") && !strings.HasPrefix(word, "env://") && !strings.Contains(word, "://127.0.0.1:") {
					t.Fatalf("%s: %s is not one of this test's servers", file, word)
				}
			}
			if result := job.try(os.ExpandEnv(command[1]), line); result.err != nil {
				t.Errorf("%s: fleet %s: %v", file, command[2], result.err)
			}
		}
	}
}
