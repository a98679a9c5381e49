package yamldoc

import (
	"bytes"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

var (
	errorLine = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	// With these causes the parser names the line before the start of the enclosing map or list.
	misplaced = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
)

// syntaxError gives the parser's error the right line, and a next step.
func syntaxError(err error, text []byte) *Error {
	line, cause := 0, err.Error()
	if parts := errorLine.FindStringSubmatch(cause); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		cause = parts[2]
	}
	switch {
	case strings.Contains(cause, "exceeded max depth"):
		return &Error{Line: line, Limit: true, Message: "YAML is nested deeper than the limit that --max-yaml-depth sets; flatten it"}
	case strings.HasPrefix(cause, "unknown anchor"):
		name := strings.TrimSuffix(strings.TrimPrefix(cause, "unknown anchor '"), "' referenced")
		line = lineAt(text, bytes.Index(text, []byte("*"+name)))
		cause = "unknown anchor" // The name may be a password that starts with a star.
	case strings.Contains(cause, "control characters"):
		line = lineAt(text, bytes.IndexFunc(text, isControl))
	case misplaced.MatchString(cause):
		line = firstFailingLine(text, cause, line)
	}
	line = max(line, 1)
	return &Error{Line: line, Message: "invalid YAML: " + cause + "; " + nextStep(cause, text, line)}
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' && r != '\u0085' }

func nextStep(cause string, text []byte, line int) string {
	var previous, current []byte
	for next := range bytes.Lines(text) {
		previous, current = current, next
		if line--; line == 0 {
			break
		}
	}
	switch {
	case strings.HasPrefix(cause, "unknown anchor"):
		return "define it first, or quote the value"
	case strings.Contains(cause, "control characters"):
		return "remove the character, or write it as an escape in double quotes"
	case strings.Contains(cause, "tab character"), bytes.HasPrefix(bytes.TrimLeft(current, " "), []byte("\t")):
		return "indent with spaces, not tabs"
	case bytes.ContainsRune(slices.Concat(previous, current), '\u00a0'):
		return "replace the no-break space (U+00A0) on this line or the one before with a plain one"
	case bytes.HasPrefix(current, []byte("```")):
		return "remove the Markdown fence"
	case strings.Contains(cause, "cannot start any token"):
		return "quote a value that starts with @, % or `"
	case strings.HasPrefix(cause, "mapping values are not allowed"):
		return "check the indentation, and quote a value that holds a colon"
	}
	return "check the indentation, brackets and quotes"
}

// firstFailingLine finds the line up to which text must be read to meet a cause. It is after from.
func firstFailingLine(text []byte, cause string, from int) int {
	const largest = 4 << 20 // The search parses the text some twenty times.
	if len(text) > largest {
		return from + 1
	}
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	from = min(from, len(ends)-1)
	return from + 1 + sort.Search(len(ends)-1-from, func(i int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(text[:ends[from+i]]))
		for {
			if err := decoder.Decode(new(yaml.Node)); err != nil {
				return strings.HasSuffix(err.Error(), cause)
			}
		}
	})
}
