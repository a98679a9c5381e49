package git_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

const password = "s3cret-token"

func remoteAt(url string) git.Remote { return git.Remote{URL: must.Get(git.ParseURL(url))} }

func newRepo(t *testing.T, server *gitserver.Server, name string, files gitserver.Files) (*gitserver.Repo, string) {
	t.Helper()
	repo := must.Get(server.NewRepo(t.Context(), name))
	return repo, must.Get(repo.Push(t.Context(), "first", files))
}

func fetch(t *testing.T, remote git.Remote, ref git.Ref) *git.Tree {
	t.Helper()
	tree, err := (&git.Client{Dir: t.TempDir()}).Fetch(t.Context(), remote, ref)
	must.OK(t, err)
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}

func wantFailure(t *testing.T, err error, reason v1alpha1.Reason, text string) {
	t.Helper()
	if network.ReasonOf(err) != reason || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), password) {
		t.Errorf("got %s: %v\nwant %s with %q and no password", network.ReasonOf(err), err, reason, text)
	}
}

func requireLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); (user != "ci" || given != password) && user != password {
			http.Error(w, "bad login "+given+password, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestURLsAreNetworkAddressesAndPrintNoCredential(t *testing.T) {
	for raw, want := range map[string]string{
		"https://example.com/a/b.git":                    "https://example.com/a/b.git",
		" https://example.com/a/b/\n":                    "https://example.com/a/b",
		"https://ci:" + password + "@example.com/a":      "https://example.com/a",
		"https://" + password + "@example.com/a":         "https://example.com/a",
		"https://example.com/my%20project/_git/a":        "https://example.com/my%20project/_git/a",
		"ssh://me:" + password + "@example.com:2222/a/b": "ssh://me@example.com:2222/a/b",
		"git@example.com:a/b.git":                        "git@example.com:a/b.git",
		"example.com:/srv/b.git":                         "ssh://example.com/srv/b.git",
		"git://example.com/a":                            "git://example.com/a",
		"file:///srv/a":                                  "",
		"file:/srv/a":                                    "",
		"/srv/a":                                         "",
		"../a":                                           "",
		`C:\a`:                                           "",
		"ext::sh -c id":                                  "",
		"example.com/a/b":                                "",
		"git@example.com:--upload-pack=id":               "",
		"https:///a":                                     "",
		"ci:" + password + "@example.com/a":              "",
		"https://" + password + "/x@example.com/a":       "",
		"https://ci:" + password + "/x@example.com/a":    "",
		"https://ci:" + password + "#x@example.com/a":    "",
		"https://ci:" + password + "%zz@example.com/a":   "",
		"https://example.com/a?access_token=" + password: "",
	} {
		url, err := git.ParseURL(raw)
		if want == "" {
			wantFailure(t, err, v1alpha1.ReasonInvalidURL, "write https://")
		} else if err != nil || url.String() != want {
			t.Errorf("ParseURL(%q) = %q, %v; want %q", raw, url, err, want)
		}
	}
}

func TestEachKindOfRefGivesItsCommit(t *testing.T) {
	ctx, server := t.Context(), gitserver.New(t, gitserver.Options{})
	repo, first := newRepo(t, server, "refs", gitserver.Files{"v": "1"})
	tagged := must.Get(repo.Push(ctx, "second", gitserver.Files{"v": "2"}))
	must.Get(repo.Git(ctx, "tag", "light"))
	must.Get(repo.Git(ctx, "tag", "-a", "-m", "release", "v1.0.0"))
	master := must.Get(repo.Push(ctx, "third", gitserver.Files{"v": "3"}))
	must.Get(repo.Git(ctx, "checkout", "-b", "team/dev"))
	dev := must.Get(repo.Push(ctx, "fourth", gitserver.Files{"v": "4"}))
	content := map[string]string{first: "1", tagged: "2", master: "3", dev: "4"}

	for ref, want := range map[git.Ref]string{
		{}: master, {Branch: "team/dev"}: dev, {Revision: "light"}: tagged, {Revision: "v1.0.0"}: tagged, {Revision: "team/dev"}: dev,
		{Revision: first}: first, {Revision: strings.ToUpper(first[:8])}: first, {Branch: "team/dev", Revision: "v1.0.0"}: tagged,
	} {
		resolved, err := new(git.Client).Resolve(ctx, remoteAt(repo.URL), ref)
		tree := fetch(t, remoteAt(repo.URL), ref)
		if got := string(must.Get(fs.ReadFile(tree, "v"))); err != nil || resolved == "" || !strings.HasPrefix(want, resolved) || tree.Commit() != want || got != content[want] {
			t.Errorf("%+v resolved to %s (%v) and fetched %s with %q; want %s", ref, resolved, err, tree.Commit(), got, want)
		}
	}
	for ref, text := range map[git.Ref]string{
		{Branch: "main"}: "branches: master, team/dev", {Revision: "v2"}: "tags: light, v1.0.0", {Revision: strings.Repeat("a", 40)}: "no branch or tag holds",
	} {
		_, err := new(git.Client).Fetch(ctx, remoteAt(repo.URL), ref)
		wantFailure(t, err, v1alpha1.ReasonRefNotFound, text)
	}
}

func TestWithoutMasterTheDefaultBranchIsFollowed(t *testing.T) {
	dir := t.TempDir()
	repo := must.Get(gitserver.New(t, gitserver.Options{Dir: dir}).NewRepo(t.Context(), "trunk"))
	must.Get(repo.Git(t.Context(), "checkout", "-b", "trunk"))
	commit := must.Get(repo.Push(t.Context(), "first", gitserver.Files{"v": "1"}))
	must.Get(repo.Git(t.Context(), "--git-dir", filepath.Join(dir, "trunk.git"), "symbolic-ref", "HEAD", "refs/heads/trunk"))
	if got := fetch(t, remoteAt(repo.URL), git.Ref{}).Commit(); got != commit {
		t.Errorf("fetched %s, want %s", got, commit)
	}
}

func TestAPollIsOneRequestAndAFetchBringsNoHistory(t *testing.T) {
	var mu sync.Mutex
	var requests []string
	server := gitserver.New(t, gitserver.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			requests = append(requests, r.Method+" "+r.URL.Path)
			mu.Unlock()
			next.ServeHTTP(w, r)
		})
	}})
	noise := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	repo, large := newRepo(t, server, "shallow", gitserver.Files{"v": string(noise)})
	must.Get(repo.Push(t.Context(), "shrink", gitserver.Files{"v": "small"}))

	client := &git.Client{Dir: t.TempDir(), Limits: git.Limits{MaxBytes: 100_000}}
	must.Get(client.Resolve(t.Context(), remoteAt(repo.URL), git.Ref{}))
	if diff := cmp.Diff([]string{"GET /shallow.git/info/refs"}, requests); diff != "" {
		t.Error(diff)
	}
	if err := must.Get(client.Fetch(t.Context(), remoteAt(repo.URL), git.Ref{})).Close(); err != nil {
		t.Error(err)
	}
	_, err := client.Fetch(t.Context(), remoteAt(repo.URL), git.Ref{Revision: large})
	wantFailure(t, err, v1alpha1.ReasonFetchTooLarge, "--max-git-bytes")

	must.Get(repo.Push(t.Context(), "compresses well", gitserver.Files{"v": strings.Repeat("0", 200_000)}))
	_, err = client.Fetch(t.Context(), remoteAt(repo.URL), git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonFetchTooLarge, "--max-git-bytes")
	if left := must.Get(os.ReadDir(client.Dir)); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestATreeOfCountlessPathsIsRefused(t *testing.T) {
	ctx := t.Context()
	repo, _ := newRepo(t, gitserver.New(t, gitserver.Options{}), "bomb", gitserver.Files{"v": "1"})
	tree := must.Get(repo.Git(ctx, "rev-parse", "HEAD^{tree}"))
	for range 8 {
		var entries strings.Builder
		for i := range 10 {
			fmt.Fprintf(&entries, "040000 tree %s\td%d\n", tree, i)
		}
		tree = gitWithInput(t, repo.Dir, entries.String(), "mktree")
	}
	must.Get(repo.Git(ctx, "tag", "bomb", must.Get(repo.Git(ctx, "commit-tree", "-m", "bomb", tree))))
	must.Get(repo.Push(ctx, "tags", gitserver.Files{"v": "2"}))
	_, err := new(git.Client).Fetch(ctx, remoteAt(repo.URL), git.Ref{Revision: "bomb"})
	wantFailure(t, err, v1alpha1.ReasonFetchTooLarge, "paths")
}

func TestEachFailureHasItsOwnReason(t *testing.T) {
	server := gitserver.New(t, gitserver.Options{Wrap: requireLogin})
	private, _ := newRepo(t, server, "private", gitserver.Files{"v": "1"})
	empty := must.Get(server.NewRepo(t.Context(), "empty"))
	secure := httptest.NewUnstartedServer(server)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	down := gitserver.New(t, gitserver.Options{})
	down.Down()
	withLogin := func(url, login string) string { return strings.Replace(url, "://", "://"+login+"@", 1) }

	for name, c := range map[string]struct {
		url    string
		reason v1alpha1.Reason
		text   string
	}{
		"no login":    {private.URL, v1alpha1.ReasonAuthenticationFailed, "none was sent"},
		"wrong login": {withLogin(private.URL, "other:"+password), v1alpha1.ReasonAuthenticationFailed, "refused the credential"},
		"missing":     {withLogin(server.URL, password) + "/typo.git", v1alpha1.ReasonRepositoryNotFound, "/typo.git"},
		"empty":       {withLogin(empty.URL, password), v1alpha1.ReasonRefNotFound, "empty"},
		"refused":     {withLogin(down.URL, password) + "/a.git", v1alpha1.ReasonConnectionFailed, "refused"},
		"unknown CA":  {withLogin(secure.URL, password) + "/private.git", v1alpha1.ReasonTLSFailed, "caBundle"},
		"no TLS":      {strings.Replace(private.URL, "http:", "https:", 1), v1alpha1.ReasonTLSFailed, "does not speak TLS"},
		"web page":    {serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }), v1alpha1.ReasonRepositoryNotFound, "sign-in page"},
		"broken":      {serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, password, http.StatusBadGateway) }), v1alpha1.ReasonFetchFailed, "502"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := new(git.Client).Resolve(t.Context(), remoteAt(c.url), git.Ref{})
			wantFailure(t, err, c.reason, c.text)
		})
	}

	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := (&git.Client{Limits: git.Limits{ListTimeout: 50 * time.Millisecond}}).Resolve(t.Context(), remoteAt(hung), git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonFetchTimeout, "did not answer")

	trusting := remoteAt(withLogin(secure.URL, "ci:"+password) + "/private.git")
	for _, trust := range []network.Trust{
		{CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})}, {Insecure: true},
	} {
		trusting.Trust = trust
		fetch(t, trusting, git.Ref{})
	}
}

// watchedServer is a git server that needs no login, and fails the test if it is sent one.
func watchedServer(t *testing.T) *gitserver.Server {
	return gitserver.New(t, gitserver.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				t.Errorf("%s was sent another server's credential", r.URL)
			}
			next.ServeHTTP(w, r)
		})
	}})
}

func TestACredentialDoesNotFollowARedirect(t *testing.T) {
	other := watchedServer(t)
	_, commit := newRepo(t, other, "moved", gitserver.Files{"v": "1"})
	remote := remoteAt(serve(t, requireLogin(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.URL.RequestURI(), http.StatusMovedPermanently)
	})).ServeHTTP) + "/moved.git")
	remote.Login = network.Login{Username: "ci", Password: password}
	if got := fetch(t, remote, git.Ref{}).Commit(); got != commit {
		t.Errorf("fetched %s, want %s", got, commit)
	}
}

func TestARedirectThatLosesTheCredentialIsNamed(t *testing.T) {
	other := gitserver.New(t, gitserver.Options{Wrap: requireLogin})
	remote := remoteAt(serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL+r.URL.RequestURI(), http.StatusMovedPermanently)
	}) + "/moved.git")
	remote.Login = network.Login{Username: "ci", Password: password}
	_, err := new(git.Client).Resolve(t.Context(), remote, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonAuthenticationFailed, "redirects to "+other.URL)
}

func addSubmodule(t *testing.T, repo *gitserver.Repo, path, url, commit string) {
	must.Get(repo.Git(t.Context(), "config", "--file", ".gitmodules", "submodule."+path+".path", path))
	must.Get(repo.Git(t.Context(), "config", "--file", ".gitmodules", "submodule."+path+".url", url))
	must.OK(t, os.MkdirAll(filepath.Join(repo.Dir, path), 0o700))
	must.Get(repo.Git(t.Context(), "update-index", "--add", "--cacheinfo", "160000,"+commit+","+path))
	must.Get(repo.Push(t.Context(), "add "+path, nil))
}

func TestSubmodulesGetTheCredentialOnlyOnTheSameServer(t *testing.T) {
	server := gitserver.New(t, gitserver.Options{Wrap: requireLogin})
	public, publicCommit := newRepo(t, watchedServer(t), "public", gitserver.Files{"v": "public"})
	sibling, _ := newRepo(t, server, "sibling", gitserver.Files{"v": "pinned"})
	addSubmodule(t, sibling, "nested", public.URL, publicCommit)
	pinned := must.Get(sibling.Git(t.Context(), "rev-parse", "HEAD"))
	must.Get(sibling.Push(t.Context(), "later", gitserver.Files{"v": "later"}))
	parent, _ := newRepo(t, server, "parent", gitserver.Files{"v": "parent"})
	addSubmodule(t, parent, "vendor/sibling", "../sibling.git", pinned)

	remote := remoteAt(strings.Replace(parent.URL, "://", "://ci:"+password+"@", 1))
	tree := fetch(t, remote, git.Ref{})
	for path, want := range map[string]string{"vendor/sibling/v": "pinned", "vendor/sibling/nested/v": "public"} {
		if got, err := fs.ReadFile(tree, path); string(got) != want {
			t.Errorf("%s is %q, %v; want %q", path, got, err, want)
		}
	}

	addSubmodule(t, parent, "local", "file://"+public.Dir, publicCommit)
	_, err := new(git.Client).Fetch(t.Context(), remote, git.Ref{})
	wantFailure(t, err, v1alpha1.ReasonInvalidURL, "submodule local")
}

func link(t *testing.T, repo *gitserver.Repo, name, target string) {
	_ = os.Remove(filepath.Join(repo.Dir, name))
	must.OK(t, os.Symlink(target, filepath.Join(repo.Dir, name)))
}

func TestATreeIsAFileSystemWhoseLinksStayInside(t *testing.T) {
	repo, _ := newRepo(t, gitserver.New(t, gitserver.Options{}), "fs", gitserver.Files{"a/b c.yaml": "x", "a.b": "", "a/ü/d": "y", "z": "z"})
	link(t, repo, "a/up", "../z")
	must.Get(repo.Push(t.Context(), "link", nil))
	if err := fstest.TestFS(fetch(t, remoteAt(repo.URL), git.Ref{}), "a/b c.yaml", "a.b", "a/ü/d", "a/up"); err != nil {
		t.Error(err)
	}

	for name, target := range map[string]string{"dir": "a/ü", "out": "../z", "absolute": "/z", "loop": "loop"} {
		link(t, repo, name, target)
	}
	must.Get(repo.Push(t.Context(), "more links", nil))
	tree := fetch(t, remoteAt(repo.URL), git.Ref{})
	if got, err := fs.ReadFile(tree, "dir/d"); string(got) != "y" {
		t.Errorf("through a linked directory: %q, %v", got, err)
	}
	for _, name := range []string{"out", "absolute", "loop"} {
		if _, err := fs.ReadFile(tree, name); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("reading %s gave %v, want a refusal", name, err)
		}
	}
}

func TestReadsMatchUntilSomethingThatWasReadChanges(t *testing.T) {
	repo, _ := newRepo(t, gitserver.New(t, gitserver.Options{}), "reads", gitserver.Files{"app/read": "1", "app/listed": "1", "other/a": "1", "other/b": "1"})
	link(t, repo, "link", "other/a")
	must.Get(repo.Push(t.Context(), "link", nil))
	record := func() git.Reads {
		view := fetch(t, remoteAt(repo.URL), git.Ref{}).Record()
		_, _ = fs.ReadDir(view, "app")
		_, _ = fs.ReadFile(view, "app/read")
		_, _ = fs.Stat(view, "app/listed")
		_, _ = fs.Stat(view, "other/missing")
		_, _ = fs.ReadFile(view, "link")
		return view.Reads()
	}
	for path, matters := range map[string]bool{
		"README": false, "app/listed": false, "other/b": false, "app/read": true, "app/new": true, "other/missing": true, "other/a": true,
	} {
		before := record()
		must.Get(repo.Push(t.Context(), "change", gitserver.Files{path: "2"}))
		if matches := fetch(t, remoteAt(repo.URL), git.Ref{}).Matches(before); matches == matters {
			t.Errorf("after a change to %s, Matches is %v", path, matches)
		}
	}
}
