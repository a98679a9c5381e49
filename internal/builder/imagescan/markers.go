package imagescan

import (
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

var (
	validTag = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	// marked matches a line that ends in a scalar and a marker. It goes by lines, so that no other byte of a file
	// changes, and a chart's template need not be YAML.
	marked = regexp.MustCompile(`(?m)^(\x{FEFF}?[ \t]*(?:-[ \t]+)*(?:[^\s#][^\n#]*?:[ \t]+)?(?:[&!]\S+[ \t]+)*)` +
		`("[^"\n]*"|'[^'\n]*'|[\w<$][^\s#]*[^\s#:]|\w)` +
		`([ \t]+#[ \t]*\{[ \t]*"\$imagescan"[ \t]*:[ \t]*"([^":\n]+)(:name|:tag|:digest)?"[ \t]*\})`)
)

// Rewrite sets each marked value of a file from the image of its tagName. It returns the new file, and for each
// tagName that it met whether a value changed.
func Rewrite(file []byte, images map[string]Image) (rewritten []byte, met map[string]bool) {
	met = map[string]bool{}
	return marked.ReplaceAllFunc(file, func(line []byte) []byte {
		parts := marked.FindStringSubmatch(string(line))
		before, old, marker, tagName := parts[1], parts[2], parts[3], parts[4]
		image, ok := images[tagName]
		if !ok {
			return line
		}
		value := quotedLike(old, map[string]string{
			"": image.String(), ":name": image.Name, ":tag": image.Tag, ":digest": image.String() + "@" + image.Digest,
		}[parts[5]])
		met[tagName] = met[tagName] || value != old
		return []byte(before + value + marker)
	}), met
}

// quotedLike keeps the old value's quotes, and adds some where YAML would read a number, as in 1.10.
func quotedLike(old, value string) string {
	if quote := old[:1]; strings.ContainsAny(quote, `"'`) {
		return quote + value + quote
	}
	if read, err := yaml.YAMLToJSON([]byte(value)); err != nil || string(read) != `"`+value+`"` {
		return `"` + value + `"`
	}
	return value
}
