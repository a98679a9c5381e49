// Package tools finds the outside programs that tests and the sandbox run, and the repository around them.
package tools

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const moduleLine = "module github.com/fleet/fleet\n"

// Find returns the path of a program: the one in the repository's .tools/bin, else the one on PATH.
func Find(name string) (string, error) {
	if root, err := RepositoryRoot(); err == nil {
		if path, err := exec.LookPath(filepath.Join(root, ".tools", "bin", name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err == nil {
		return filepath.Abs(path)
	}
	if name == "git" {
		return "", errors.New("git is not on PATH: install it with your system's package manager")
	}
	return "", fmt.Errorf("%s is in neither .tools/bin nor PATH: run `make tools` in Fleet's repository", name)
}

// Path is [Find] for a test, which fails if the program is missing.
func Path(t testing.TB, name string) string {
	t.Helper()
	path, err := Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// RepositoryRoot returns the checkout of Fleet that holds the working directory or the running program.
func RepositoryRoot() (string, error) {
	for _, locate := range []func() (string, error){os.Getwd, os.Executable} {
		dir, err := locate()
		if err != nil {
			continue
		}
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if mod, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil && strings.HasPrefix(string(mod), moduleLine) {
				return dir, nil
			}
		}
	}
	return "", errors.New("neither the working directory nor this program is inside a checkout of Fleet")
}

// SharedTestdata returns a path under ../shared/testdata, which holds data that the repository does not ship.
// It skips the test where that is absent.
func SharedTestdata(t testing.TB, elem ...string) string {
	t.Helper()
	root, err := RepositoryRoot()
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(root, "..", "shared", "testdata")
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("this test reads %s, which is absent", dir)
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}
