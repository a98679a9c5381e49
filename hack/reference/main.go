// Command reference writes docs/reference, and adds new flags, fields and values to the list of promises. It takes the
// directory of the built programs, and runs at the top of the checkout.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/testbed/surface"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("give the directory of the built programs")
	}
	s, err := surface.Read(context.Background(), ".", args[0])
	if err != nil {
		return err
	}
	promises, err := surface.Promises(".")
	if err != nil {
		return err
	}
	// Only a person takes a promise back.
	promises = slices.Compact(slices.Sorted(slices.Values(append(promises, s.Names()...))))
	for name, content := range map[string]string{
		"docs/reference/cli.md":     cliPage(s.CLI),
		"docs/reference/servers.md": serversPage(s.Servers),
		"docs/reference/api.md":     apiPage(s.Kinds),
		"docs/reference/charts.md":  chartsPage(s.Charts),
		surface.PromisesFile:        strings.Join(promises, "\n") + "\n",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
