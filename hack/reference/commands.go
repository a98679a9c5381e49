package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/testbed/surface"
)

const (
	sharedHeading = "Shared flags"
	// sharedBy is how many commands must have the same flag for it to be described once.
	sharedBy = 3
)

func cliPage(commands []surface.Command) string {
	p := newPage("The fleet command", "the commands' help",
		"Results go to standard output, and progress and errors to standard error. The exit code is 0 for success, 1 for a failure and\n"+
			"130 after an interrupt, unless a command says otherwise. Colour is used only on a terminal, and not if `NO_COLOR` is set.")
	var rows [][]string
	for _, command := range commands {
		if len(command.Children) == 0 {
			rows = append(rows, []string{link(code(command.Path), command.Path), prose(command.Short)})
		}
	}
	p.table([]string{"Command", "Does"}, rows)
	p.commands(slices.DeleteFunc(slices.Clone(commands), func(c surface.Command) bool { return len(c.Children) > 0 }))
	return p.String()
}

func serversPage(commands []surface.Command) string {
	p := newPage("The servers' flags", "the programs' help", "The [charts](charts.md) set most of these. Give others in a chart's `extraArgs`.")
	p.commands(commands)
	return p.String()
}

func (p *page) commands(commands []surface.Command) {
	shared := sharedFlags(commands)
	for _, command := range commands {
		p.block("## %s", command.Path)
		if command.Short != "" && command.Short != command.Description {
			p.block("%s.", prose(command.Short))
		}
		for paragraph := range strings.SplitSeq(command.Description, "\n\n") {
			if strings.Contains("\n"+paragraph, "\n ") {
				p.block("```\n%s\n```", paragraph)
			} else {
				p.block("%s.", strings.TrimSuffix(prose(paragraph), "."))
			}
		}
		usage, _, _ := strings.Cut(strings.TrimSpace(command.Usage), "\n")
		p.block("```sh\n# %s%s\n```", usage, strings.ReplaceAll("\n"+command.Examples, "\n  ", "\n"))
		var own []surface.Flag
		var others []string
		for _, flag := range command.Flags {
			if shared[flag.Name] == flag {
				others = append(others, code("--"+flag.Name))
			} else {
				own = append(own, flag)
			}
		}
		if p.flags(own); len(others) > 0 {
			p.block("%s: %s", link(sharedHeading, sharedHeading), strings.Join(others, " "))
		}
	}
	p.block("## %s", sharedHeading)
	p.flags(slices.SortedFunc(maps.Values(shared), func(a, b surface.Flag) int { return cmp.Compare(a.Name, b.Name) }))
}

// sharedFlags returns the commonest meaning of each name that enough commands agree on.
func sharedFlags(commands []surface.Command) map[string]surface.Flag {
	uses, shared := map[surface.Flag]int{}, map[string]surface.Flag{}
	for _, command := range commands {
		for _, flag := range command.Flags {
			if uses[flag]++; uses[flag] >= sharedBy && uses[flag] > uses[shared[flag.Name]] {
				shared[flag.Name] = flag
			}
		}
	}
	return shared
}

func (p *page) flags(flags []surface.Flag) {
	var rows [][]string
	for _, flag := range flags {
		name := strings.TrimSpace("--" + flag.Name + " " + flag.Placeholder)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		rows = append(rows, []string{code(name), prose(flag.Usage)})
	}
	p.table([]string{"Flag", "Meaning"}, rows)
}
