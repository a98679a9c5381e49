package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
	"github.com/fleet/fleet/internal/testbed/doctest"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/sigstoreserver"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// checkMention is for a command in a sentence, which may leave out arguments and give placeholders for values.
func checkMention(args []string) error {
	called, rest, err := NewRoot().Find(args)
	if err != nil {
		return err
	}
	if called.HasSubCommands() && len(rest) > 0 && strings.ToLower(rest[0]) == rest[0] && rest[0][0] != '-' {
		return fmt.Errorf("%s has no command %s", called.CommandPath(), rest[0])
	}
	called.InitDefaultHelpFlag()
	for _, word := range rest {
		var unknown *pflag.NotExistError
		if err := called.Flags().Parse([]string{strings.Trim(word, "[]")}); errors.As(err, &unknown) {
			return err
		}
	}
	return nil
}

// wrongCalls returns a line for each call of fleet in a document that the program would refuse.
func wrongCalls(document doctest.Document) (faults []string) {
	check := func(line int, script string, accept func([]string) error) {
		for _, args := range doctest.Invocations("fleet", script) {
			if err := accept(args); err != nil {
				faults = append(faults, fmt.Sprintf("%s:%d: fleet %s: %v", document.Name, line, strings.Join(args, " "), err))
			}
		}
	}
	for _, block := range document.Blocks {
		check(block.Line, block.Text, func(args []string) error {
			_, err := parseCall(args)
			return errors.Join(checkMention(args), err)
		})
	}
	for i, line := range document.Prose {
		check(i+1, strings.Join(doctest.Spans(line), "\n"), checkMention)
	}
	return faults
}

func TestTheManualShowsOnlyCommandsAndFlagsThatExist(t *testing.T) {
	for _, document := range doctest.Documents(t) {
		for _, fault := range wrongCalls(document) {
			t.Error(fault)
		}
	}
}

func TestAWrongCommandInTheManualIsFound(t *testing.T) {
	for _, call := range []string{"fleet statsu", "fleet rollout nosuch", "fleet status --nosuch", "fleet bundle push -Z"} {
		document := doctest.Document{Blocks: []doctest.Block{{Text: call}}, Prose: []string{"Run `" + call + "`."}}
		if faults := wrongCalls(document); len(faults) != 2 {
			t.Errorf("%s, in a block and in a sentence, gives %q", call, faults)
		}
	}
}

func TestTheVaultExampleLintsAndRenders(t *testing.T) {
	t.Chdir("../../docs/examples/vault")
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	if linted := runCLI(t, "", "lint", "."); linted.err != nil {
		t.Errorf("%v\n%s", linted.err, linted.stdout)
	}
	for dir, want := range map[string]string{"secret": "{{ .password | toJson }}", "app": "postgres://shop:@db.shop.svc/shop"} {
		if rendered := runCLI(t, "", "test", dir); rendered.err != nil || !strings.Contains(rendered.stdout, want) {
			t.Errorf("%s: %v; want %q in:\n%s", dir, rendered.err, want, rendered.stdout)
		}
	}
}

// writtenCommand is a line of shell that runs fleet, perhaps with a variable piped in.
var writtenCommand = regexp.MustCompile(`(?m)^ *(?:echo "(\$\w+)" \| )?fleet ((?:.*\\\n)*.*)$`)

func TestTheCIGuideAndWorkflowsRunAsWritten(t *testing.T) {
	root, err := tools.RepositoryRoot()
	must.OK(t, err)
	job, services := newCIJob(t), sigstoreserver.New(t)
	keys := testKeys()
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
