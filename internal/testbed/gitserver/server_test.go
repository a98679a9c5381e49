package gitserver_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/gitserver"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestPushOverHTTPCreatesTheRepository(t *testing.T) {
	ctx := t.Context()
	server := gitserver.New(t, gitserver.Options{})
	repo, err := server.NewRepo(ctx, "origin")
	must.OK(t, err)
	// Past 1 MiB, git sends a push in chunks.
	var large strings.Builder
	for large.Len() < 3<<20 {
		large.WriteString(rand.Text())
	}
	commit, err := repo.Push(ctx, "Add a large file", gitserver.Files{"dir/large": large.String()})
	must.OK(t, err)

	url := server.URL + "/team/new.git"
	if _, err := repo.Git(ctx, "ls-remote", url); err == nil || !strings.Contains(err.Error(), "not found") {
		t.Fatalf("reading a repository that was never pushed: got %v, want not found", err)
	}
	if _, err := repo.Git(ctx, "push", url, "HEAD:refs/heads/main"); err != nil {
		t.Fatal(err)
	}
	got, err := repo.Git(ctx, "ls-remote", "--symref", url, "HEAD")
	if want := "ref: refs/heads/main\tHEAD\n" + commit + "\tHEAD"; err != nil || got != want {
		t.Errorf("HEAD after the push is %q (%v), want %q", got, err, want)
	}
}
