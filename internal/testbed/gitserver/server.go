// Package gitserver serves git repositories on loopback with the real `git http-backend`, and pushes files to them.
package gitserver

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/tools"
)

// DefaultBranch is what a new working copy is on. It is also what a GitRepo follows unless it names another.
const DefaultBranch = "master"

var requestPath = regexp.MustCompile(`^((?:/\w[\w.-]*)+)/(info/refs|git-upload-pack|git-receive-pack)$`)

// Options say how to serve.
type Options struct {
	// Dir holds the bare repositories. [New] defaults it to a temporary directory.
	Dir string
	// Wrap, if set, stands in front of git, to ask for credentials or inject faults. A [Repo] pushes past it.
	Wrap func(http.Handler) http.Handler
}

// Server is a running git server, on which a push to URL/NAME.git creates the repository.
// Down and Up simulate an outage.
type Server struct {
	*process.Server
	URL string

	dir string
	git string
	// creating keeps two first pushes from making one repository twice.
	creating sync.Mutex
}

// Start starts a server, which the caller closes.
func Start(options Options) (*Server, error) {
	git, err := tools.Find("git")
	if err != nil {
		return nil, err
	}
	s := &Server{git: git}
	if s.dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	var handler http.Handler = s
	if options.Wrap != nil {
		handler = options.Wrap(handler)
	}
	if s.Server, err = process.Serve(handler); err != nil {
		return nil, err
	}
	s.URL = "http://" + s.Addr()
	return s, nil
}

// New starts a server that lasts as long as the test.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	s, err := Start(options)
	must.OK(t, err)
	t.Cleanup(s.Close)
	return s
}

// ServeHTTP speaks git's smart protocol. A test can also mount it on a TLS server of its own.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	match := requestPath.FindStringSubmatch(req.URL.Path)
	if match == nil {
		http.NotFound(w, req)
		return
	}
	repository, action := match[1], match[2]
	if path.Ext(repository) != ".git" {
		repository += ".git"
	}
	bare := filepath.Join(s.dir, filepath.FromSlash(repository))
	if req.URL.Query().Get("service") == "git-receive-pack" {
		if err := s.create(req.Context(), bare); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	// CGI needs the length of a body, which git does not give for a large push.
	body, err := io.ReadAll(req.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	req = req.Clone(req.Context())
	req.URL.Path = repository + "/" + action
	req.Body, req.ContentLength, req.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	backend := &cgi.Handler{
		Path: s.git, Args: []string{"http-backend"}, Dir: s.dir, Stderr: io.Discard,
		Env: append(isolation(), "GIT_PROJECT_ROOT="+s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=sandbox"),
	}
	backend.ServeHTTP(w, req)
}

// adoptFirstBranch is a hook that makes the first branch pushed the default one, as hosting services do.
const adoptFirstBranch = `#!/bin/sh
git rev-parse --quiet --verify HEAD >/dev/null && exit
branch=$(git for-each-ref --count=1 --format='%(refname)' refs/heads)
[ -z "$branch" ] || git symbolic-ref HEAD "$branch"
`

func (s *Server) create(ctx context.Context, bare string) error {
	s.creating.Lock()
	defer s.creating.Unlock()
	if _, err := os.Stat(bare); err == nil {
		return nil
	}
	for _, args := range [][]string{
		{"init", "--bare", "--initial-branch", DefaultBranch, bare},
		// A repack in the background would outlive the server.
		{"-C", bare, "config", "receive.autogc", "false"},
	} {
		if _, err := runGit(ctx, s.git, s.dir, args...); err != nil {
			return fmt.Errorf("create the repository: %w", err)
		}
	}
	hooks := filepath.Join(bare, "hooks")
	if err := os.MkdirAll(hooks, 0o755); err != nil {
		return err
	}
	return process.WriteScript(filepath.Join(hooks, "post-receive"), adoptFirstBranch)
}
