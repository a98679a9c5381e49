package fetch

import "testing"

func TestGitSourcesSplitAsTheirToolsDo(t *testing.T) {
	for _, c := range []struct {
		parse                  func(string) (gitSource, error)
		written, url, dir, ref string
	}{
		{parseChartSource, "github.com/o/r/charts/web?ref=v1", "https://github.com/o/r", "charts/web", "v1"},
		{parseChartSource, "gitlab.com/group/sub/r//web", "https://gitlab.com/group/sub/r", "web", ""},
		{parseChartSource, "git@example.com:o/r.git//web?ref=a/b", "git@example.com:o/r.git", "web", "a/b"},
		{parseChartSource, "git::ssh://git@example.com:2222/a/b/c", "ssh://git@example.com:2222/a/b/c", ".", ""},
		{parseKustomizeSource, "github.com/o/r/config/default?version=v1", "https://github.com/o/r", "config/default", "v1"},
		{parseKustomizeSource, "https://github.com/o/r/config?ref=v1&timeout=90", "https://github.com/o/r", "config", "v1"},
		{parseKustomizeSource, "https://example.com/a/b/c.git/config", "https://example.com/a/b/c.git", "config", ""},
		{parseKustomizeSource, "https://example.com/org/project/_git/r/config", "https://example.com/org/project/_git/r", "config", ""},
		{parseKustomizeSource, "git@example.com:o/r/config", "git@example.com:o/r", "config", ""},
		{parseKustomizeSource, "https://example.com/a/b/c//config", "https://example.com/a/b/c", "config", ""},
	} {
		got, err := c.parse(c.written)
		if err != nil || got.url.String() != c.url || got.dir != c.dir || got.ref != c.ref {
			t.Errorf("%s gave %s, %s, %q, %v", c.written, got.url, got.dir, got.ref, err)
		}
	}
}
