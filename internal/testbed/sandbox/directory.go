package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// What a sandbox puts in its directory. It touches nothing else there.
const (
	envName   = "env"
	logsName  = "logs"
	stateName = "state"
	// markerName says that the others are a sandbox's. A running sandbox holds a lock on it.
	markerName = ".fleet-sandbox"
)

// directory is a directory that one sandbox has to itself.
type directory struct {
	root   string
	marker *os.File
}

// claimDirectory clears what an earlier sandbox left in root. It refuses to clear anything else.
func claimDirectory(root string) (*directory, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	d, ours := &directory{root: root}, []string{envName, logsName, stateName}
	for _, name := range ours {
		if exists(d.path(name)) && !exists(d.path(markerName)) {
			return nil, fmt.Errorf("%s was not made by a sandbox, and would be replaced: move it, or choose another directory", d.path(name))
		}
	}
	if err := d.lock(); err != nil {
		return nil, err
	}
	for _, name := range ours {
		err = errors.Join(err, os.RemoveAll(d.path(name)))
	}
	if err := errors.Join(err, os.Mkdir(d.path(logsName), 0o700), os.Mkdir(d.path(stateName), 0o700)); err != nil {
		d.release()
		return nil, err
	}
	return d, nil
}

func (d *directory) lock() (err error) {
	if err := os.MkdirAll(d.root, 0o755); err != nil {
		return err
	}
	if d.marker, err = os.OpenFile(d.path(markerName), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	if err = syscall.Flock(int(d.marker.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return nil
	}
	_ = d.marker.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("a sandbox is running in %s: stop it, or choose another directory", d.root)
	}
	return fmt.Errorf("lock %s: %w", d.marker.Name(), err)
}

// release removes env, which says that a sandbox is ready, and lets another one have the directory.
func (d *directory) release() {
	_ = os.Remove(d.path(envName))
	_ = d.marker.Close()
}

func (d *directory) path(name string) string { return filepath.Join(d.root, name) }

func (d *directory) state(name string) string { return filepath.Join(d.root, stateName, name) }

// writeEnv makes env appear whole, since scripts wait for it.
func (d *directory) writeEnv(variables []string) error {
	var script strings.Builder
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "export %s=%s\n", name, shellWord(value))
	}
	if err := os.WriteFile(d.state(envName), []byte(script.String()), 0o600); err != nil {
		return err
	}
	return os.Rename(d.state(envName), d.path(envName))
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// shellWord quotes s, if a shell would not take it as it is.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
