package doctest

import (
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/testbed/must"
)

var (
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]: +(\S+)|\b(?:src|href)="([^"]+)"`)
	headingLine = regexp.MustCompile(`^#+ +(.*)`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN_ -]`)
)

// anchors returns those that GitHub gives a document's headings.
func anchors(document Document) (all []string) {
	seen := map[string]int{}
	for _, line := range document.Prose {
		if found := headingLine.FindStringSubmatch(line); found != nil {
			anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
			if seen[anchor]++; seen[anchor] > 1 {
				anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
			}
			all = append(all, anchor)
		}
	}
	return all
}

// link leads to a file of the repository.
type link struct {
	line         int
	file, anchor string
}

func relativeLinks(document Document) (links []link) {
	for i, line := range document.Prose {
		for _, found := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			written := strings.Join(found[1:], "")
			switch target, err := url.Parse(written); {
			case err != nil:
				links = append(links, link{i + 1, written, ""})
			case target.IsAbs():
			case target.Path == "":
				links = append(links, link{i + 1, document.Name, target.Fragment})
			default:
				links = append(links, link{i + 1, path.Join(path.Dir(document.Name), target.Path), target.Fragment})
			}
		}
	}
	return links
}

// linkFaults names each link that leads nowhere, and each document that no chain of links from the README reaches.
func linkFaults(files fs.FS, documents []Document) (faults []string) {
	offered, leadsTo := map[string][]string{}, map[string][]string{}
	for _, document := range documents {
		offered[document.Name] = anchors(document)
	}
	for _, document := range documents {
		for _, l := range relativeLinks(document) {
			if _, err := fs.Stat(files, l.file); err != nil {
				faults = append(faults, fmt.Sprintf("%s:%d: there is no %s", document.Name, l.line, l.file))
			} else if l.anchor != "" && !slices.Contains(offered[l.file], l.anchor) {
				faults = append(faults, fmt.Sprintf("%s:%d: %s has no heading #%s", document.Name, l.line, l.file, l.anchor))
			}
			// A link to a directory shows its README.
			leadsTo[document.Name] = append(leadsTo[document.Name], l.file, path.Join(l.file, "README.md"))
		}
	}
	for queue := []string{"README.md"}; len(queue) > 0; queue = queue[1:] {
		if _, unreached := offered[queue[0]]; unreached {
			delete(offered, queue[0])
			queue = append(queue, leadsTo[queue[0]]...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		if strings.HasPrefix(name, "docs/") {
			faults = append(faults, "no link leads from README.md to "+name)
		}
	}
	return faults
}

func TestEveryLinkResolvesAndEveryPageCanBeReached(t *testing.T) {
	for _, fault := range linkFaults(os.DirFS("../../.."), Documents(t)) {
		t.Error(fault)
	}
}

func TestBrokenLinksAndLostPagesAreFound(t *testing.T) {
	files := fstest.MapFS{}
	var documents []Document
	for _, page := range [][2]string{
		{"README.md", "[a](docs/a.md#the-hubs-fleetyaml) [web](https://example.com/no.md) `[code](no.md)`\n```\n[code](no.md)\n```\n![gone](gone.png)"},
		{"docs/a.md", "# The hub's `fleet.yaml`\n## Twice\n## Twice\n```sh\n# comment\n```\n[b](b.md) [1](#twice-1) [2](#twice-2) [3](#comment)"},
		{"docs/b.md", "[up]: ../../outside.md"},
		{"docs/lost.md", "[itself](lost.md) [home](../README.md)"},
	} {
		files[page[0]], documents = &fstest.MapFile{}, append(documents, parse(page[0], page[1]))
	}
	want := []string{
		"README.md:5: there is no gone.png",
		"docs/a.md:7: docs/a.md has no heading #twice-2",
		"docs/a.md:7: docs/a.md has no heading #comment",
		"docs/b.md:1: there is no ../outside.md",
		"no link leads from README.md to docs/lost.md",
	}
	if diff := cmp.Diff(want, linkFaults(files, documents)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheManualShowsOnlyMakeTargetsAndVariablesThatExist(t *testing.T) {
	makefile, err := os.ReadFile("../../../Makefile")
	must.OK(t, err)
	checked := 0
	check := func(name string, line int, script string) {
		for _, word := range slices.Concat(Invocations("make", script)...) {
			rule := regexp.QuoteMeta(word) + ":"
			if variable, _, assigned := strings.Cut(word, "="); assigned {
				rule = regexp.QuoteMeta(variable) + ` \?=`
			}
			if checked++; !strings.HasPrefix(word, "-") && !regexp.MustCompile("(?m)^"+rule).Match(makefile) {
				t.Errorf("%s:%d: the Makefile knows no %s", name, line, word)
			}
		}
	}
	for _, document := range Documents(t) {
		for _, block := range document.Blocks {
			check(document.Name, block.Line, block.Text)
		}
		for i, line := range document.Prose {
			check(document.Name, i+1, strings.Join(Spans(line), "\n"))
		}
	}
	if checked == 0 {
		t.Error("found no call of make")
	}
}

func TestInvocationsAreFoundOnlyWhereAShellWouldRunThem(t *testing.T) {
	for script, want := range map[string][][]string{
		"helm install fleet charts/fleet; echo fleet > fleet # fleet a": nil,
		"$ KEY=1 fleet a 'b c' \\\n  -d > file":                         {{"a", "b c", "-d"}},
		"set=$(bin/fleet a) && cat x | bin/linux-amd64/fleet b":         {{"a"}, {"b"}},
		"fleet-agent a\ncharts/fleet":                                   nil,
	} {
		if diff := cmp.Diff(want, Invocations("fleet", script)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", script, diff)
		}
	}
}
