package bundle

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/bundle/yamldoc"
)

const (
	ignoreFile = ".fleetignore"
	// maxIgnoreRules bounds the patterns that each file is tried against.
	maxIgnoreRules = 2000
)

// ignoreRule is one line of a .fleetignore, which has the syntax of a .gitignore.
type ignoreRule struct {
	written place
	// dir holds the file, and pattern matches paths relative to it.
	dir      string
	pattern  *regexp.Regexp
	negated  bool
	dirsOnly bool
	// anyDepth marks NAME/*, which git ties to dir but Rancher Fleet applies below it too.
	anyDepth bool
}

// ignoreRules are in order of precedence, the lowest first.
type ignoreRules []ignoreRule

// match returns the rule that excludes name, or nil. The caller has found that no directory above name is excluded.
func (rules ignoreRules) match(name string, isDir bool) *ignoreRule {
	for i := len(rules) - 1; i >= 0; i-- {
		rule := &rules[i]
		if (isDir || !rule.dirsOnly) && rule.pattern.MatchString(name[len(dirPrefix(rule.dir)):]) {
			if rule.negated {
				return nil
			}
			return rule
		}
	}
	return nil
}

// with returns the rules, followed by those of the .fleetignore among the children of dir, if there is one.
func (rules ignoreRules) with(dir node, children []entry, limits Limits) (ignoreRules, error) {
	if !slices.ContainsFunc(children, func(child entry) bool { return path.Base(child.path) == ignoreFile }) {
		return rules, nil
	}
	file, data, err := readDocument(dir, ignoreFile, limits)
	if err != nil {
		return nil, err
	}
	if data, err = yamldoc.UTF8(data); err != nil {
		return nil, AsFinding(err, file.place(0).file)
	}
	rules = slices.Clip(rules)
	for i, line := range strings.Split(string(data), "\n") {
		if line = trimUnescapedSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if len(rules) == maxIgnoreRules {
			return nil, file.place(i+1).errorf(ReasonLimitExceeded, "the number of patterns is %w of %d; join some with wildcards", ErrLimit, maxIgnoreRules)
		}
		rule, err := parseIgnoreRule(line)
		if err != nil {
			return nil, file.place(i+1).errorf(ReasonInvalidField, "the pattern %q is malformed (%w); correct it, or escape the character with \\", line, err)
		}
		rule.dir, rule.written = dir.at, file.place(i+1)
		rules = append(rules, rule)
	}
	return rules, nil
}

func trimUnescapedSpace(line string) string {
	trimmed := strings.TrimRight(line, " \t")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && len(trimmed) < len(line) {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

func parseIgnoreRule(line string) (ignoreRule, error) {
	var rule ignoreRule
	line, rule.negated = strings.CutPrefix(line, "!")
	line, rule.dirsOnly = strings.CutSuffix(line, "/")
	name, isContent := strings.CutSuffix(line, "/*")
	rule.anyDepth = isContent && name != "" && !rule.negated && !rule.dirsOnly && !strings.ContainsAny(name, `/*?[\`)

	var expression strings.Builder
	if rule.anyDepth || !strings.Contains(line, "/") {
		expression.WriteString(`(?:.*/)?`)
	}
	segments := strings.Split(strings.TrimPrefix(line, "/"), "/")
	for i, segment := range segments {
		last := i == len(segments)-1
		switch anyDirs := len(segment) > 1 && strings.Trim(segment, "*") == ""; {
		case anyDirs && last:
			expression.WriteString(`.+`)
		case anyDirs:
			expression.WriteString(`(?:.*/)?`)
		default:
			if err := writeGlob(&expression, segment); err != nil {
				return rule, err
			}
			if !last {
				expression.WriteByte('/')
			}
		}
	}
	var err error
	if rule.pattern, err = regexp.Compile(`(?s)^` + expression.String() + `$`); err != nil {
		return rule, errors.New("a range in [ ] is not valid")
	}
	return rule, nil
}

var globPart = regexp.MustCompile(`(?s)\[[!^]?\]?(?:\[:[a-z]+:\]|\\.|[^\]\\])*\]|\\.|.`)

// writeGlob writes the regular expression for one element of a path.
func writeGlob(expression *strings.Builder, glob string) error {
	for _, part := range globPart.FindAllString(glob, -1) {
		switch {
		case part == "*":
			expression.WriteString(`[^/]*`)
		case part == "?":
			expression.WriteString(`[^/]`)
		case part == "[", part == "[]", part == "[!]", part == "[^]":
			return errors.New("a [ is not closed")
		case part == `\`:
			return errors.New(`it ends in \`)
		case part[0] == '[':
			expression.WriteString(characterClass(part[1 : len(part)-1]))
		default:
			expression.WriteString(regexp.QuoteMeta(strings.TrimPrefix(part, `\`)))
		}
	}
	return nil
}

var needlessEscape = regexp.MustCompile(`(?s)\\([^[:punct:]])|(\\.)`)

func characterClass(members string) string {
	members = needlessEscape.ReplaceAllString(members, "$1$2")
	if members[0] != '!' && members[0] != '^' {
		return "[" + members + "]"
	}
	if members = members[1:]; members[0] == ']' || members[0] == '-' {
		members = `\` + members
	}
	return "[^/" + members + "]"
}
