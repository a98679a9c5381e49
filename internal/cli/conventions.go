package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// applyConventions gives a command, and those below it, what all of fleet's have in common.
func applyConventions(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		applyConventions(child)
	}
	addCompletions(cmd)
	if cmd.HasSubCommands() {
		makeGroup(cmd)
	} else if accepts := cmd.Args; accepts != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			err := accepts(cmd, args)
			// Cobra's own messages count the arguments, or take one for a command.
			if err != nil && (strings.Contains(err.Error(), "arg(s)") || strings.HasPrefix(err.Error(), "unknown command")) {
				return fmt.Errorf("wrong number of arguments; give them as in: %s", cmd.UseLine())
			}
			return err
		}
	}
}

// makeGroup is for a command that only holds others. A mistyped one fails, where cobra would print help and succeed.
func makeGroup(group *cobra.Command) {
	group.SuggestionsMinimumDistance = 2
	group.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return unknownCommand(cmd, args[0])
	}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	if group.Example == "" {
		var examples []string
		for _, child := range group.Commands() {
			lines := strings.Split(child.Example, "\n")
			if i := slices.IndexFunc(lines, func(line string) bool {
				return strings.HasPrefix(line, "  "+child.CommandPath()) && !strings.HasSuffix(line, `\`)
			}); i >= 0 {
				examples = append(examples, lines[i])
			}
		}
		group.Example = strings.Join(examples, "\n")
	}
}

func unknownCommand(parent *cobra.Command, word string) error {
	if similar := parent.SuggestionsFor(word); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s %s?", word, parent.CommandPath(), strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %q; see %s --help", word, parent.CommandPath())
}

// newHelpCommand replaces cobra's, which succeeds for a command that does not exist.
func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND...]", Short: "Describe a command", Example: "  fleet help rollout undo",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if parent, rest, err := cmd.Root().Find(args); err == nil && len(rest) == 0 {
				for _, child := range parent.Commands() {
					names = append(names, cobra.CompletionWithDesc(child.Name(), child.Short))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			if len(rest) > 0 && topic.HasSubCommands() {
				return unknownCommand(topic, rest[0])
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// newGroup returns a command that only holds others.
func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short}
	group.AddCommand(commands...)
	return group
}

// takesReference accepts a reference, followed by paths if the command takes any.
func takesReference(paths bool) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 1 && !paths {
			return fmt.Errorf("give one reference, as in: %s", cmd.UseLine())
		}
		return nil
	}
}

// takesArguments accepts exactly what a command's usage names.
func takesArguments(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("give the arguments as in: %s", cmd.UseLine())
		}
		return nil
	}
}
