package diff

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// minRedacted is the length below which a value is too common to be told from other text.
const minRedacted = 4

// redactor hides the values that stand in for helm.valuesFrom, wherever a template has put them. Each form of each
// value reads differently, so that hiding it hides no change. The zero value hides nothing.
type redactor struct{ replacer *strings.Replacer }

func newRedactor(files []map[string]any) redactor {
	labels := map[string]string{}
	for _, values := range slices.Backward(files) {
		labelValues(labels, "", values)
	}
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), strings.Compare(a, b)) }
	for _, form := range slices.SortedFunc(maps.Keys(labels), longestFirst) {
		pairs = append(pairs, form, "(hidden "+labels[form]+")")
	}
	return redactor{strings.NewReplacer(pairs...)}
}

// labelValues names, after its key, each form in which a value may show.
func labelValues(labels map[string]string, key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			labelValues(labels, key+"."+name, value[name])
		}
	case []any:
		for i, item := range value {
			labelValues(labels, fmt.Sprintf("%s[%d]", key, i), item)
		}
	case nil, bool:
	default:
		plain := fmt.Sprint(value)
		if len(plain) < minRedacted {
			return
		}
		label := func(form, how string) {
			if len(form) >= minRedacted && labels[form] == "" {
				labels[form] = key + how
			}
		}
		label(plain, "")
		label(asJSON(value), ", escaped")
		label(strings.Trim(fmt.Sprintf("%q", plain), `"`), ", quoted")
		label(strings.ReplaceAll(plain, "'", "''"), ", in single quotes")
		label(url.QueryEscape(plain), ", for a URL")
		label(base64.StdEncoding.EncodeToString([]byte(plain)), ", in base64")
		// A template may indent the lines of a certificate or a key.
		for i, line := range strings.Split(plain, "\n") {
			label(strings.TrimSpace(line), fmt.Sprint(", line ", i+1))
		}
	}
}

// asJSON returns a scalar as JSON writes it, without quotes.
func asJSON(scalar any) string {
	encoded, _ := json.Marshal(scalar) // It was read from YAML or JSON.
	return strings.TrimSuffix(strings.TrimPrefix(string(encoded), `"`), `"`)
}

func (r redactor) text(s string) string {
	if r.replacer == nil {
		return s
	}
	return r.replacer.Replace(s)
}

// tree copies value with its keys and scalars redacted.
func (r redactor) tree(value any) any {
	if r.replacer == nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		redacted := make(map[string]any, len(value))
		for key, item := range value {
			redacted[r.text(key)] = r.tree(item)
		}
		return redacted
	case []any:
		redacted := make([]any, len(value))
		for i, item := range value {
			redacted[i] = r.tree(item)
		}
		return redacted
	case string:
		return r.text(value)
	case nil, bool:
		return value
	}
	if number := asJSON(value); r.text(number) != number {
		return r.text(number)
	}
	return value
}
