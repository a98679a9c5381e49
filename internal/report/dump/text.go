package dump

import (
	"regexp"
	"slices"
	"strings"
)

// hidden stands where something was left out.
const hidden = "[redacted]"

// secretWord is in the name of a flag, variable or key whose value is taken for a credential.
const secretWord = `(?:passw(?:or)?d|passphrase|token|secret|credential|(?:api|access|private)[-_]?key)`

var (
	secretName = regexp.MustCompile(`(?i)` + secretWord)
	// link is a URL up to the next space, or an address without a scheme that has a user and a password.
	link = regexp.MustCompile(`(?:[a-zA-Z][\w+.-]*://|[\w.%-]+:[^\s"/@]+@)[^\s"]*`)
	// userinfo allows for a password with characters that were not escaped.
	userinfo = regexp.MustCompile(`^(\w[\w+.-]*://)?.+@`)
	query    = regexp.MustCompile(`([?&#][^=&]+=)[^&\\]+`)
	// assigned wants no space after a colon unless quotes follow, since messages say "read the Secret: not found".
	assigned  = regexp.MustCompile(`(?i)(` + secretWord + `(?:=|\\?": ?)|authorization: |bearer )(?:\\?"[^"]*"|(?:basic |bearer )?[^\s"]+)`)
	wellKnown = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----[^"]*|\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*|` +
		`\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AGE-SECRET-KEY-)[\w-]{8,}|https://hooks\.slack\.com/[\w/-]+`)
)

// scrub returns text without what looks like a credential. The expressions are slow, so most strings are spared them.
func scrub(text string) string {
	if containsAny(text, "-----", "eyJ", "_", "glpat-", "xox", "AGE-", "hooks.") {
		text = wellKnown.ReplaceAllString(text, hidden)
	}
	if containsAny(strings.ReplaceAll(text, "@sha256:", ""), "@", "?", "#") {
		text = link.ReplaceAllStringFunc(text, scrubLink)
	}
	if containsAny(text, "=", " ", `"`) {
		text = assigned.ReplaceAllStringFunc(text, func(found string) string {
			name := assigned.FindStringSubmatch(found)[1]
			// A line of JSON stays one.
			if quote, _, quoted := strings.Cut(found[len(name):], `"`); quoted {
				return name + quote + `"` + hidden + quote + `"`
			}
			return name + hidden
		})
	}
	return text
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// scrubLink hides the user too, since some hosts take a token in that place.
func scrubLink(url string) string {
	address, digest := url, ""
	if i := strings.LastIndex(url, "@sha256:"); i >= 0 {
		address, digest = url[:i], url[i:]
	}
	if !strings.HasPrefix(address, "ssh://git@") || strings.Count(address, "@") > 1 {
		address = userinfo.ReplaceAllString(address, "${1}"+hidden+"@")
	}
	return query.ReplaceAllString(address+digest, "${1}"+hidden)
}
