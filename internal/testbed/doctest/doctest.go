// Package doctest reads the manual, and runs the shell blocks of a page against a test's own servers.
//
// Every block fenced as sh must be run by the end of the test, unless the line before it is a comment such as
// <!-- not run: it needs a KMS -->. Blocks share variables and their working directory, as in one terminal.
package doctest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/tools"
)

const notRun = "<!-- not run:"

// Options say where a page's commands run.
type Options struct {
	// Dir is the first working directory. The default is an empty one.
	Dir string
	// Programs is the directory that holds fleet. It and the repository's tools are put on PATH.
	Programs string
	// Env holds variables as NAME=VALUE. Of the test's own, only PATH is passed on.
	Env []string
	// Replace holds pairs of old and new text, such as an example's host and a test server's.
	Replace []string
	// Only and Except, if set, name a heading, for a page whose blocks two tests share.
	Only, Except string
}

// Page is a page whose blocks are being run.
type Page struct {
	t       testing.TB
	name    string
	blocks  []*block
	replace *strings.Replacer
	dir     string
	env     []string
	// state is a script that restores what the last block left.
	state string
}

type block struct {
	Block
	ran bool
}

// Open reads a page, named from the top of the repository, such as docs/air-gap.md.
func Open(t testing.TB, name string, options Options) *Page {
	t.Helper()
	root, err := tools.RepositoryRoot()
	if err != nil {
		t.Fatal(err)
	}
	markdown, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	p := &Page{
		t: t, name: name, blocks: shellBlocks(parse(name, string(markdown))), replace: strings.NewReplacer(options.Replace...),
		dir: options.Dir, state: filepath.Join(home, "state.sh"),
	}
	p.blocks = slices.DeleteFunc(p.blocks, func(b *block) bool {
		return options.Only != "" && b.Heading != options.Only || options.Except != "" && b.Heading == options.Except
	})
	if len(p.blocks) == 0 {
		t.Fatalf("%s has no sh block to run", name)
	}
	if p.dir == "" {
		p.dir = t.TempDir()
	}
	path := strings.Join([]string{options.Programs, filepath.Join(root, ".tools", "bin"), os.Getenv("PATH")}, ":") //nolint:forbidigo // Tests find tools there.
	fence := refusingProxy(t, name)
	p.env = append([]string{"HOME=" + home, "PATH=" + strings.TrimPrefix(path, ":"), "HTTP_PROXY=" + fence, "HTTPS_PROXY=" + fence,
		"NO_PROXY=127.0.0.1,localhost"}, options.Env...)
	t.Cleanup(p.checkAllRan)
	return p
}

// refusingProxy keeps a command whose example host was not replaced from leaving the machine.
func refusingProxy(t testing.TB, page string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a command of %s asked for %s, which is not one of the test's servers", page, r.Host)
		http.Error(w, "not one of the test's servers", http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func shellBlocks(document Document) (blocks []*block) {
	for _, b := range document.Blocks {
		if b.Language == "sh" && !strings.HasPrefix(b.Lead, notRun) {
			blocks = append(blocks, &block{Block: b})
		}
	}
	return blocks
}

// Run runs the blocks that stand directly under a heading, and returns all that they print. A command that fails ends
// the test.
func (p *Page) Run(heading string) string {
	p.t.Helper()
	return p.run("under the heading "+heading, func(b *block) bool { return b.Heading == heading })
}

// RunRest is like [Page.Run], for every block that has not been run.
func (p *Page) RunRest() string {
	p.t.Helper()
	return p.run("left", func(b *block) bool { return !b.ran })
}

// RunWith is like [Page.Run] for blocks that need a program which may be absent, and tells whether it ran them.
func (p *Page) RunWith(program, heading string) bool {
	p.t.Helper()
	if _, err := tools.Find(program); err == nil {
		p.Run(heading)
		return true
	}
	p.t.Logf("%s is absent, so the commands under %q in %s are not run", program, heading, p.name)
	p.blocks = slices.DeleteFunc(p.blocks, func(b *block) bool { return b.Heading == heading })
	return false
}

func (p *Page) run(which string, chosen func(*block) bool) string {
	p.t.Helper()
	var printed []string
	for _, b := range p.blocks {
		if !chosen(b) {
			continue
		}
		out, err := p.Shell(b.Text)
		if b.ran = true; err != nil {
			p.t.Fatalf("%s:%d: %v\n%s\n%s", p.name, b.Line, err, p.replace.Replace(b.Text), out)
		}
		printed = append(printed, out)
	}
	if printed == nil {
		p.t.Fatalf("%s has no sh block %s", p.name, which)
	}
	return strings.Join(printed, "")
}

// Shell runs a script of the test's own as if it were the page's next block.
func (p *Page) Shell(script string) (string, error) {
	const frame = `set -aeo pipefail; [ ! -f "$0" ] || . "$0"
%s
{ export -p; printf 'cd %%q\n' "$PWD"; } > "$0"`
	cmd := exec.CommandContext(p.t.Context(), "bash", "-c", fmt.Sprintf(frame, p.replace.Replace(script)), p.state)
	cmd.Dir, cmd.Env = p.dir, p.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (p *Page) checkAllRan() {
	if p.t.Failed() || p.t.Skipped() {
		return
	}
	for _, b := range p.blocks {
		if !b.ran {
			p.t.Errorf("%s:%d: no test ran this block; run it, or put %s REASON --> before it", p.name, b.Line, notRun)
		}
	}
}
