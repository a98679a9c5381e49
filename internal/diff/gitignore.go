package diff

import (
	"regexp"
	"slices"
	"strings"
)

// ignoreRule is one line of a .gitignore. go-git's matcher will not do: it lets a rule that brings back a directory
// bring back all that is in it, and misreads ** and [!a].
type ignoreRule struct {
	// base is the directory of its file, with a slash at the end, or empty at the top.
	base             string
	pattern          *regexp.Regexp
	negated, dirOnly bool
}

// ignoreRules are in rising order of precedence.
type ignoreRules []ignoreRule

// with adds the rules of a file that lies in dir. As in git, a malformed one matches nothing.
func (rules ignoreRules) with(dir string, file []byte, ignoreCase bool) ignoreRules {
	rules = slices.Clip(rules)
	for line := range strings.Lines(strings.TrimPrefix(string(file), "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimRight(line, " ")
		if strings.HasSuffix(trimmed, `\`) && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		var rule ignoreRule
		if dir != "." {
			rule.base = dir + "/"
		}
		trimmed, rule.negated = strings.CutPrefix(trimmed, "!")
		trimmed, rule.dirOnly = strings.CutSuffix(trimmed, "/")
		if !strings.Contains(trimmed, "/") {
			trimmed = "**/" + trimmed
		}
		flags := "(?s)"
		if ignoreCase {
			flags = "(?si)"
		}
		var err error
		if rule.pattern, err = regexp.Compile(flags + "^" + globExpression(strings.TrimPrefix(trimmed, "/")) + "$"); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// ignore says what the rules make of name itself, whatever they make of the directories above it.
func (rules ignoreRules) ignore(name string, isDir bool) bool {
	for _, rule := range slices.Backward(rules) {
		if (isDir || !rule.dirOnly) && rule.pattern.MatchString(strings.TrimPrefix(name, rule.base)) {
			return !rule.negated
		}
	}
	return false
}

// globExpression turns a pattern of git's into a regular expression.
func globExpression(glob string) string {
	token := regexp.MustCompile(`(?s)\\.|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|[*?]|[^\\\[*?]+|.`)
	translate := func(token string) string {
		switch {
		case token == "*":
			return "[^/]*"
		case token == "?":
			return "[^/]"
		case token == "[" || token == `\`:
			return `[^\s\S]`
		case token[0] == '\\':
			return regexp.QuoteMeta(token[1:])
		case strings.HasPrefix(token, "[!"):
			return "[^" + token[2:]
		case token[0] == '[':
			return token
		}
		return regexp.QuoteMeta(token)
	}
	var expression strings.Builder
	for element := range strings.SplitAfterSeq(glob, "/") {
		switch element {
		case "**/":
			expression.WriteString("(?:.*/)?")
		case "**":
			expression.WriteString(".+")
		default:
			expression.WriteString(token.ReplaceAllStringFunc(element, translate))
		}
	}
	return expression.String()
}
