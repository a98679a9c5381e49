package git_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/network"
	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
)

// meter counts what a server is asked, and the bytes of the packs that it sends.
type meter struct{ listings, sent atomic.Int64 }

type meteredWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w meteredWriter) Write(p []byte) (int, error) {
	w.sent.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func (m *meter) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			m.listings.Add(1)
		} else {
			w = meteredWriter{w, &m.sent}
		}
		requireLogin(next).ServeHTTP(w, r)
	})
}

func TestAFetchBringsOnlyWhatItsTenantLacks(t *testing.T) {
	t.Parallel()
	ctx, cost := t.Context(), &meter{}
	noise := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise)
	want := gitserver.Files{"dir/large": hex.EncodeToString(noise), "v": "1"}
	repo, first := newRepo(t, gitserver.New(t, gitserver.Options{Wrap: cost.wrap}), "app", want)
	client, remote := &git.Client{Dir: filepath.Join(t.TempDir(), "cache")}, remoteAt(repo.URL)
	remote.Tenant, remote.Login = "a", network.Login{Password: password}
	expect := func(what, size string) {
		t.Helper()
		tree := must.Get(client.Fetch(ctx, remote, git.Ref{}))
		for name, content := range want {
			if got, err := fs.ReadFile(tree, name); string(got) != content {
				t.Errorf("%s: %s is wrong: %v", what, name, err)
			}
		}
		sent, got := cost.sent.Swap(0), "nothing"
		if sent > 50_000 {
			got = "all"
		} else if sent > 0 {
			got = "little"
		}
		if err := tree.Close(); got != size || err != nil {
			t.Errorf("%s: %d bytes were sent, want %s: %v", what, sent, size, err)
		}
	}
	push := func(name, content string) {
		want[name] = content
		must.Get(repo.Push(ctx, "change", want))
	}
	expect("the first fetch", "all")
	expect("the same commit", "nothing")
	push("v", "2")
	expect("a small change", "little")
	push("dir/large", want["dir/large"]+"more")
	expect("a change in a large file", "little")
	must.Get(repo.Git(ctx, "reset", "--hard", first))
	push("v", "rewritten")
	expect("a force push", "little")

	must.OK(t, os.RemoveAll(client.Dir))
	push("v", "3")
	expect("after the directory was cleaned away", "little")
	client.DamageCache()
	expect("after the disk has failed", "all")
	expect("once it has healed", "nothing")

	remote.Tenant = "b"
	expect("another tenant", "all")
	remote.Login.Password = "guess"
	_, err := client.Fetch(ctx, remote, git.Ref{Revision: must.Get(repo.Git(ctx, "rev-parse", "HEAD"))})
	wantFailure(t, err, v1alpha1.ReasonAuthenticationFailed, "refused")

	client.Limits.CacheBytes = 300_000
	remote.Login.Password = password
	expect("within the bound", "nothing")
	remote.Tenant = "a"
	expect("once pushed out", "all")
}

func TestAListingIsSharedByEqualCredentialsWhileItIsRecent(t *testing.T) {
	t.Parallel()
	ctx, cost := t.Context(), &meter{}
	repo, first := newRepo(t, gitserver.New(t, gitserver.Options{Wrap: cost.wrap}), "app", gitserver.Files{"v": "1"})
	client, remote := new(git.Client), remoteAt(repo.URL)
	remote.Login = network.Login{Password: password}
	must.Get(client.Look(ctx, remote, git.Ref{}, time.Hour)).Close()
	second := must.Get(repo.Push(ctx, "second", nil))
	if got := must.Get(client.Look(ctx, remote, git.Ref{Branch: "master"}, time.Hour)).Commit; got != first || cost.listings.Load() != 1 {
		t.Errorf("got %s after %d listings", got, cost.listings.Load())
	}
	_, err := client.Look(ctx, remoteAt(repo.URL), git.Ref{}, time.Hour)
	wantFailure(t, err, v1alpha1.ReasonAuthenticationFailed, "none was sent")
	if got := must.Get(client.Resolve(ctx, remote, git.Ref{})); got != second {
		t.Errorf("a fresh listing gave %s", got)
	}
}

func TestAFetchGoesOnFromTheListingThatFoundItsCommit(t *testing.T) {
	t.Parallel()
	ctx, cost := t.Context(), &meter{}
	repo, first := newRepo(t, gitserver.New(t, gitserver.Options{Wrap: cost.wrap}), "app", gitserver.Files{"v": "1"})
	client, remote := new(git.Client), remoteAt(repo.URL)
	remote.Tenant, remote.Login = "a", network.Login{Password: password}
	expect := func(what string, seen *git.Sighting, commit string, listings int64) {
		t.Helper()
		tree := must.Get(seen.Fetch(ctx))
		if got := cost.listings.Swap(0); tree.Close() != nil || tree.Commit() != commit || got != listings {
			t.Errorf("%s: got %s by %d listings, want %s by %d", what, tree.Commit(), got, commit, listings)
		}
	}
	look := func() *git.Sighting { return must.Get(client.Look(ctx, remote, git.Ref{}, 0)) }
	expect("the first fetch", look(), first, 2)
	second := must.Get(repo.Push(ctx, "second", gitserver.Files{"v": "2"}))
	expect("an increment", look(), second, 1)

	must.Get(repo.Push(ctx, "mistake", gitserver.Files{"v": "3"}))
	outdated := look()
	must.Get(repo.Git(ctx, "reset", "--hard", second))
	mended := must.Get(repo.Push(ctx, "mended", gitserver.Files{"v": "4"}))
	expect("a commit that was pushed away meanwhile", outdated, mended, 2)
}

func TestARangeFollowsTheHighestTag(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	repo, _ := newRepo(t, gitserver.New(t, gitserver.Options{}), "app", nil)
	commits := map[string]string{}
	for _, tag := range []string{"v1.9.0", "v1.10.0", "2.0.0", "v2.1.0-rc.1", "20240101"} {
		commits[tag] = must.Get(repo.Push(ctx, tag, nil))
		must.Get(repo.Git(ctx, "tag", "-a", "-m", tag, tag))
	}
	must.Get(repo.Push(ctx, "tags", nil))
	for versions, tag := range map[string]string{"1.x": "v1.10.0", "~1.9": "v1.9.0", "*": "2.0.0", ">=2.0.0-0": "v2.1.0-rc.1", ">=1 <2": "v1.10.0"} {
		tree := fetch(t, remoteAt(repo.URL), git.Ref{Revision: versions})
		objects := tree.Objects()
		commit, tagObject := objects.Commit, objects.Tag
		if tree.Commit() != commits[tag] || objects.TagName != tag || !strings.Contains(string(tagObject), "\ntag "+tag+"\n") || !strings.HasPrefix(string(commit), "tree ") {
			t.Errorf("%q gave %s with the tag object %q; want %s", versions, tree.Commit(), tagObject, tag)
		}
	}
	for versions, text := range map[string]string{"^3": "no tag is a version", "1.9.0": "there is no tag"} {
		_, err := new(git.Client).Resolve(ctx, remoteAt(repo.URL), git.Ref{Revision: versions})
		wantFailure(t, err, v1alpha1.ReasonRefNotFound, text)
	}
}

func TestAPushMovesOnlyTheRefsThatFollowIt(t *testing.T) {
	for _, c := range []struct {
		ref                   git.Ref
		pushed, defaultBranch string
		want                  bool
	}{
		{git.Ref{Branch: "dev"}, "refs/heads/dev", "main", true},
		{git.Ref{Branch: "dev"}, "refs/heads/main", "main", false},
		{git.Ref{}, "refs/heads/master", "main", true},
		{git.Ref{}, "refs/heads/main", "main", true},
		{git.Ref{}, "refs/heads/topic", "main", false},
		{git.Ref{}, "refs/heads/topic", "", true},
		{git.Ref{}, "", "", false},
		{git.Ref{Branch: "dev", Revision: "v1.0.0"}, "refs/heads/dev", "", false},
		{git.Ref{Revision: "1.x"}, "refs/tags/v1.2.0", "", true},
	} {
		if c.ref.MovedBy(c.pushed, c.defaultBranch) != c.want {
			t.Errorf("%+v is wrong", c)
		}
	}
}

func TestAPushAddsACommitAndNeverDropsAnothers(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	repo, first := newRepo(t, gitserver.New(t, gitserver.Options{Dir: dir}), "app", gitserver.Files{"a/b/c": "1", "a.b": "2", "a-b": "3"})
	bare := func(args ...string) string {
		return must.Get(repo.Git(ctx, append([]string{"--git-dir", filepath.Join(dir, "app.git")}, args...)...))
	}
	client, remote := new(git.Client), remoteAt(repo.URL)
	change := git.Change{Files: map[string][]byte{"a/b/c": []byte("new")}, AuthorName: "Fleet", AuthorEmail: "fleet@example.com", Message: "Update"}
	tree := fetch(t, remote, git.Ref{})
	commit := must.Get(client.Push(ctx, remote, tree, change))
	bare("fsck", "--strict")
	if got, want := bare("log", "-1", "--name-only", "--format=%H %P %an %s"), fmt.Sprintf("%s %s Fleet Update\n\na/b/c", commit, first); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	change.Message = "Late"
	if _, err := client.Push(ctx, remote, tree, change); !errors.Is(err, git.ErrBranchMoved) || bare("rev-parse", "HEAD") != commit {
		t.Errorf("a push on an old commit gave %v", err)
	}
	must.OK(t, process.WriteScript(filepath.Join(dir, "app.git", "hooks", "update"), "#!/bin/sh\nexit 1\n"))
	change.Files["a.b"] = []byte("new")
	_, err := client.Push(ctx, remote, fetch(t, remote, git.Ref{}), change)
	wantFailure(t, err, v1alpha1.ReasonPushRefused, "hook declined")
}
