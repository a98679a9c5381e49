package doctest

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/tools"
)

// Document is a Markdown file, split into its code blocks and the rest.
type Document struct {
	// Name is its path from the top of the repository.
	Name   string
	Blocks []Block
	// Prose has the file's lines, with those of code blocks left empty.
	Prose []string
}

// Block is a fenced code block.
type Block struct {
	// Line is that of the opening fence. Heading is the last one above it, and Lead the last line with any text.
	Line                          int
	Heading, Lead, Language, Text string
}

// Documents reads every Markdown file of the repository, but for test data and what make writes.
func Documents(t testing.TB) (documents []Document) {
	t.Helper()
	root, err := tools.RepositoryRoot()
	if err != nil {
		t.Fatal(err)
	}
	files := os.DirFS(root)
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".sandbox", ".tools", "bin", "dist", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".md"):
			return nil
		}
		markdown, err := fs.ReadFile(files, name)
		documents = append(documents, parse(name, string(markdown)))
		return err
	})
	if err != nil || len(documents) == 0 {
		t.Fatalf("found %d Markdown files in %s: %v", len(documents), root, err)
	}
	return documents
}

func parse(name, markdown string) Document {
	document := Document{Name: name}
	var heading, lead, indent string
	var open *Block
	for i, line := range strings.Split(markdown, "\n") {
		trimmed, prose := strings.TrimSpace(line), ""
		switch {
		case open != nil && trimmed == "```":
			document.Blocks, open = append(document.Blocks, *open), nil
		case open != nil:
			open.Text += strings.TrimPrefix(line, indent) + "\n"
		case strings.HasPrefix(trimmed, "```"):
			open = &Block{Line: i + 1, Heading: heading, Lead: lead, Language: trimmed[3:]}
			indent, _, _ = strings.Cut(line, "`")
		case strings.HasPrefix(line, "#"):
			heading, prose = strings.TrimLeft(line, "# "), line
		default:
			prose = line
		}
		document.Prose = append(document.Prose, prose)
		if trimmed != "" {
			lead = trimmed
		}
	}
	return document
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

// Spans returns the inline code of a line of prose.
func Spans(line string) (spans []string) {
	for _, found := range codeSpan.FindAllStringSubmatch(line, -1) {
		spans = append(spans, found[1])
	}
	return spans
}

var (
	shellWord = regexp.MustCompile(`#.*|[|<>()&;]|(?:"[^"]*"|'[^']*'|[^\s|<>()&;])+`)
	// beforeProgram matches a prompt or an assignment.
	beforeProgram = regexp.MustCompile(`^(\$$|\w+=)`)
)

// Invocations returns the arguments of each call of a program in a shell script, by its name or from a bin directory.
func Invocations(program, script string) (calls [][]string) {
	called := regexp.MustCompile(`^((\S*/)?bin/(\S*/)?)?` + regexp.QuoteMeta(program) + `$`)
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		first, within := true, false
		for _, word := range shellWord.FindAllString(line, -1) {
			switch {
			case strings.ContainsAny(word[:1], "#|<>()&;"):
				first, within = strings.ContainsAny(word[:1], "|(&;"), false
			case within:
				calls[len(calls)-1] = append(calls[len(calls)-1], strings.Trim(word, `"'`))
			case first && called.MatchString(word):
				within, calls = true, append(calls, []string{})
			default:
				first = first && beforeProgram.MatchString(word)
			}
		}
	}
	return calls
}
