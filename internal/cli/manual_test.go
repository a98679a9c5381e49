package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/fleet/fleet/internal/testbed/doctest"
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
