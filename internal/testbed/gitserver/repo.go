package gitserver

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Files maps paths, with slashes, to contents.
type Files map[string]string

// Repo is a working copy of one of a server's repositories.
type Repo struct {
	// URL is where the server serves the repository.
	URL string
	// Dir is the work tree. The next push takes whatever is changed in it.
	Dir string

	git  string
	bare string
}

// NewRepo creates the empty repository NAME.git and a working copy of it.
func (s *Server) NewRepo(ctx context.Context, name string) (*Repo, error) {
	r := &Repo{
		URL:  s.URL + "/" + name + ".git",
		Dir:  filepath.Join(s.dir, ".work", name),
		git:  s.git,
		bare: filepath.Join(s.dir, name+".git"),
	}
	if err := s.create(ctx, r.bare); err != nil {
		return nil, err
	}
	if _, err := runGit(ctx, s.git, s.dir, "init", "--initial-branch", DefaultBranch, r.Dir); err != nil {
		return nil, err
	}
	_, err := r.Git(ctx, "remote", "add", "origin", r.URL)
	return r, err
}

// Push writes files, commits all changes in the work tree, and pushes the current branch and all tags. It returns
// the commit.
func (r *Repo) Push(ctx context.Context, message string, files Files) (string, error) {
	for name, content := range files {
		if err := writeFile(filepath.Join(r.Dir, filepath.FromSlash(name)), []byte(content)); err != nil {
			return "", err
		}
	}
	for _, args := range [][]string{
		{"add", "--all", "--force"},
		{"commit", "--allow-empty", "--message", message},
		{"push", "--force", "--tags", r.bare, "HEAD"},
	} {
		if _, err := r.Git(ctx, args...); err != nil {
			return "", err
		}
	}
	return r.Git(ctx, "rev-parse", "HEAD")
}

// Copy adds a tree of files to the work tree, under dir.
func (r *Repo) Copy(dir string, tree fs.FS) error {
	return os.CopyFS(filepath.Join(r.Dir, filepath.FromSlash(dir)), tree)
}

// Remove takes a file or directory out of the work tree.
func (r *Repo) Remove(name string) error {
	return os.RemoveAll(filepath.Join(r.Dir, filepath.FromSlash(name)))
}

// Git runs git in the work tree and returns its trimmed output.
func (r *Repo) Git(ctx context.Context, args ...string) (string, error) {
	return runGit(ctx, r.git, r.Dir, args...)
}

// isolation keeps the machine's git configuration out.
func isolation() []string {
	return []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=Sandbox", "GIT_AUTHOR_EMAIL=sandbox@example.com",
		"GIT_COMMITTER_NAME=Sandbox", "GIT_COMMITTER_EMAIL=sandbox@example.com",
	}
}

func runGit(ctx context.Context, git, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, git, args...)
	cmd.Dir = dir
	// Inside a git hook, variables such as GIT_DIR would point these commands at the caller's own repository.
	for _, variable := range cmd.Environ() {
		if !strings.HasPrefix(variable, "GIT_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, isolation()...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
