package cli

import (
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/testbed/doctest"
)

// commands yields cmd and all that are below it.
func commands(cmd *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		for queue := []*cobra.Command{cmd}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Commands()...)
		}
	}
}

func wordsOf(cmd *cobra.Command, more ...string) []string {
	return append(strings.Fields(cmd.CommandPath())[1:], more...)
}

// parseCall returns the command that args call, and an error unless it takes their flags and arguments.
func parseCall(args []string) (*cobra.Command, error) {
	called, rest, err := NewRoot().Find(args)
	if err == nil {
		called.InitDefaultHelpFlag()
		err = called.ParseFlags(rest)
	}
	if err == nil {
		err = called.ValidateArgs(called.Flags().Args())
	}
	return called, err
}

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	for cmd := range commands(NewRoot()) {
		shown := false
		for _, args := range doctest.Invocations("fleet", cmd.Example) {
			called, err := parseCall(args)
			if err != nil {
				t.Errorf("the example %q of %s: %v", args, cmd.CommandPath(), err)
			}
			shown = shown || strings.HasPrefix(called.CommandPath(), cmd.CommandPath())
		}
		if !shown || cmd.Short == "" {
			t.Errorf("%s needs a short description, and an example that calls it", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Usage == "" {
				t.Errorf("%s does not describe --%s", cmd.CommandPath(), flag.Name)
			}
		})
	}
}

func TestEveryCommandPrintsJSONUnlessItListsNothing(t *testing.T) {
	listsNothing := []string{
		"help", "completion", "ui", "dump", // a text, a script, a page, an archive
		"apply", "test", "target", "deploy", "cluster token", // YAML for another command
		"rollout approve", "rollout undo", "rollout pause", "rollout resume", "rollout retry", // one sentence
	}
	for cmd := range commands(NewRoot()) {
		if cmd.HasSubCommands() || slices.Contains(listsNothing, strings.Join(wordsOf(cmd), " ")) {
			continue
		}
		if got := completions(t, wordsOf(cmd, "-o", "")...); !slices.Contains(got, "json") {
			t.Errorf("%s has no -o json, but %v", cmd.CommandPath(), got)
		}
	}
}

func TestAMistypedCommandLineFailsAndPrintsNoResult(t *testing.T) {
	enterNewDir(t, nil)
	mistakes := map[string]string{
		"statsu": "did you mean fleet status?", "help nosuch": `unknown command "nosuch"`, "completion csh": "use one of bash",
		"explain shop": "as in: fleet explain BUNDLE CLUSTER", "doctor now": "as in: fleet doctor",
	}
	for cmd := range commands(NewRoot()) {
		if cmd.HasSubCommands() {
			mistakes[strings.Join(wordsOf(cmd, "nosuch"), " ")] = `unknown command "nosuch"`
		} else if usage := strings.Fields(cmd.Use); len(usage) == 1 || strings.HasPrefix(usage[1], "-") {
			mistakes[strings.Join(wordsOf(cmd, "stray"), " ")] = "arguments"
		}
	}
	for line, want := range mistakes {
		if got := runCLI(t, "", strings.Fields(line)...); got.err == nil || !strings.Contains(got.err.Error(), want) || got.stdout != "" {
			t.Errorf("fleet %s gives %+v, want an error with %q", line, got, want)
		}
	}
}

// completions returns what a shell would offer for the last of args.
func completions(t *testing.T, args ...string) (words []string) {
	t.Helper()
	for line := range strings.Lines(runCLI(t, "", append([]string{cobra.ShellCompNoDescRequestCmd}, args...)...).stdout) {
		if !strings.HasPrefix(line, ":") {
			words = append(words, strings.TrimSpace(line))
		}
	}
	return words
}

func TestCompletionOffersCommandsChoicesAndTheHubsNames(t *testing.T) {
	hub := sharedHub(t)
	applyForTest(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: tabbed}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {namespace: tabbed, name: tab-web}, spec: {resources: [{content: a}]}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {namespace: tabbed, name: tab-edge}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {namespace: tabbed, name: tab-shop}, spec: {repo: "https://git.example.com/a"}}`)
	t.Setenv("KUBECONFIG", hub.Kubeconfig)
	for line, want := range map[string]string{
		"rollout un":                    "undo",
		"diff -o ":                      "text json markdown",
		"status ":                       "bundle cluster gitrepo helmop ocirepo source",
		"status source tab":             "tab-shop",
		"status bundles tabbed/":        "tabbed/tab-web",
		"status -n tabb":                "tabbed",
		"status -n default cluster tab": "",
		"explain tab":                   "tab-web",
		"explain tab-web tab":           "tab-edge",
		"explain tab-web tab-edge tab":  "",
		"rollout undo -n tabbed ":       "tab-web",
		"migrate first tab":             "tab-edge",
		"audit --cluster tab":           "tab-edge",
		"doctor --context ":             hub.Name,
		"explain --context nosuch tab":  "",
	} {
		if got := strings.Join(completions(t, strings.Split(line, " ")...), " "); got != want {
			t.Errorf("fleet %s<Tab> offers %q, want %q", line, got, want)
		}
	}
	for _, shell := range completions(t, "completion", "") {
		if got := runCLI(t, "", "completion", shell); got.err != nil || !strings.Contains(got.stdout, cobra.ShellCompRequestCmd) {
			t.Errorf("the script for %s: %+v", shell, got)
		}
	}
}
