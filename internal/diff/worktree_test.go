package diff

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/testbed/must"
)

func TestAWorktreeHoldsWhatGitWouldCommit(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))
	root := filepath.Join(home, "linked")
	git := func(dir string, args ...string) string {
		t.Helper()
		args = append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)
		out, err := exec.CommandContext(t.Context(), "git", args...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	write := func(name, content string) {
		t.Helper()
		name = filepath.Join(root, name)
		must.OK(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must.OK(t, os.WriteFile(name, []byte(content), 0o600))
	}
	git(home, "init", "-q", "main")
	git(home, "-C", "main", "commit", "-q", "--allow-empty", "-m", "first")
	git(home, "-C", "main", "worktree", "add", "-q", root)
	write("../.config/git/ignore", "*.user\n")
	write("../.other", "*.other\n")
	write("../main/.git/info/exclude", "*.clone\n")
	write(".gitignore", "\ufeff*.log\r\n!keep.log\n# note\n\\#hash\n/top\nbuild/\n!build/back\nall/**\n!all/but\n**/x/y\nn[!0-4]\nd[[:digit:]]\nspace\\ \ntrail  \nbad[\né?\n")
	write("only/.gitignore", "*\n!*/\n!*.yaml\n")
	write("over/.gitignore", "!*.log\n!*.user\n")
	for name := range strings.SplitSeq("a.log,keep.log,deep/b.log,#hash,# note,top,sub/top,sub/build,build/back,build/forced,all/a,all/but,x/x/y,x/z,"+
		"n1,n7,d1,dx,space ,space,trail,bad[,éa,only/a/b.yaml,only/a/c.txt,only/d/e.txt,over/c.log,over/c.user,a.user,a.other,a.clone,tracked.log,"+
		"module/inner.log,module/inner.tmp", ",") {
		write(name, "")
	}
	write("module/.gitignore", "*.tmp\n")
	git(root, "-C", "module", "init", "-q")
	git(root, "add", "-f", "tracked.log", "build/forced")
	git(root, "commit", "-q", "-m", "second")

	for _, change := range [][]string{{"status"}, {"config", "--global", "core.excludesFile", "~/.other"}, {"update-index", "--split-index"}} {
		git(root, change...)
		listed := git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
		want := strings.Split(strings.TrimSuffix(strings.Replace(listed, "module/", "module/.gitignore\x00module/inner.log", 1), "\x00"), "\x00")
		files := newWorktree(os.DirFS(root), root, "")
		var got []string
		err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				got = append(got, name)
			}
			return err
		})
		slices.Sort(want)
		slices.Sort(got)
		if wrong := cmp.Diff(want, got); wrong != "" || err != nil {
			t.Errorf("after git %v: %v (-git +worktree):\n%s", change, err, wrong)
		}
		for _, name := range []string{"a.log", "build/back", "deep", "only/d"} {
			if _, err := files.Open(name); !os.IsNotExist(err) {
				t.Errorf("opening %s gave %v", name, err)
			}
		}
	}
}
