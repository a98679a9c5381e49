package surface

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Command is what a command's help says.
type Command struct {
	// Path is the program's name and the words that choose the command.
	Path                         string
	Description, Usage, Examples string
	Flags                        []Flag
	// Children are the names of the commands below it, and Short is its line in its parent's help.
	Children []string
	Short    string
}

// Flag is one line of a command's help.
type Flag struct{ Name, Shorthand, Placeholder, Usage string }

var (
	section   = regexp.MustCompile(`(?m)^(Usage:|Aliases:|Examples:|Available Commands:|Flags:|Global Flags:|Use ".*)$`)
	flagLine  = regexp.MustCompile(`^ +(?:-(\w), )?--([\w-]+)(?: (\S+))? {2,}(.+)$`)
	childLine = regexp.MustCompile(`(?m)^  (\S+) +(.+)$`)
)

func readCommands(ctx context.Context, programs, path string) ([]Command, error) {
	words := strings.Fields(path)
	help := exec.CommandContext(ctx, filepath.Join(programs, words[0]), append(words[1:], "--help")...)
	// Some defaults would otherwise be this machine's.
	help.Env = []string{"TMPDIR=/tmp", "GOMAXPROCS=4"}
	out, err := help.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", help, err)
	}
	parts, sections := section.Split(string(out), -1), map[string]string{}
	for i, heading := range section.FindAllString(string(out), -1) {
		sections[heading] = strings.Trim(parts[i+1], "\n")
	}
	commands := []Command{{Path: path, Description: strings.TrimSpace(parts[0]), Usage: sections["Usage:"], Examples: sections["Examples:"]}}
	for line := range strings.Lines(strings.Trim(sections["Flags:"]+"\n"+sections["Global Flags:"], "\n")) {
		found := flagLine.FindStringSubmatch(strings.TrimRight(line, "\n"))
		if found == nil {
			return nil, fmt.Errorf("%s: this line is no flag: %q", help, line)
		}
		if found[2] != "help" {
			commands[0].Flags = append(commands[0].Flags, Flag{Shorthand: found[1], Name: found[2], Placeholder: found[3], Usage: found[4]})
		}
	}
	for _, child := range childLine.FindAllStringSubmatch(sections["Available Commands:"], -1) {
		// Cobra adds these to any program that has commands.
		if path != "fleet" && slices.Contains([]string{"help", "completion"}, child[1]) {
			continue
		}
		below, err := readCommands(ctx, programs, path+" "+child[1])
		if err != nil {
			return nil, err
		}
		below[0].Short, commands[0].Children = child[2], append(commands[0].Children, child[1])
		commands = append(commands, below...)
	}
	return commands, nil
}
