package main

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/testbed/surface"
)

func apiPage(kinds []surface.Root) string {
	p := newPage("API", "the CRDs", "All kinds are `fleet.cattle.io/v1alpha1`. `[]` in a path is each item of a list, and `*` each value of a map. Fields that\nrecur are described once.")
	var contents []string
	for _, kind := range kinds {
		contents = append(contents, link(kind.Name, kind.Name))
	}
	p.block("%s", strings.Join(contents, ", "))
	// first says where each set of fields was described.
	first := map[string]string{}
	for _, kind := range kinds {
		p.block("## %s\n\n%s", kind.Name, prose(kind.Description))
		var rows [][]string
		kind.Walk(func(at string, field *surface.Schema) bool {
			meaning, fields := describe(at, field), fieldsOf(field)
			earlier := first[fields]
			if earlier != "" {
				meaning += " Its fields are as in " + earlier + "."
			} else if fields != "" {
				first[fields] = link(code(kind.Name+"."+at), kind.Name)
			}
			rows = append(rows, []string{code(at), typeOf(field), meaning})
			return earlier == ""
		})
		p.table([]string{"Field", "Type", "Meaning"}, rows)
	}
	return p.String()
}

// fieldsOf identifies the fields below a field. It is empty if there are none of Fleet's.
func fieldsOf(field *surface.Schema) string {
	if element, _ := field.Element(); element != nil {
		return fieldsOf(element)
	}
	if len(field.Properties) == 0 || field.Foreign() != "" {
		return ""
	}
	encoded, _ := json.Marshal(field.Properties) // It was decoded from JSON.
	return string(encoded)
}

var goSubject = regexp.MustCompile(`^(\w+) (?:(?:is|are) )?`)

// describe drops the Go name with which a field's comment begins.
func describe(at string, field *surface.Schema) string {
	text := prose(field.Description)
	if found := goSubject.FindStringSubmatch(text); found != nil && strings.EqualFold("."+found[1], path.Ext("."+at)) {
		text = text[len(found[0]):]
	}
	if field.Needed {
		text += " **Required.**"
	}
	return strings.TrimSpace(text)
}

func typeOf(field *surface.Schema) string {
	var choices []string
	for _, choice := range field.Enum {
		choices = append(choices, code(cmp.Or(strings.Trim(string(choice), `"`), `""`)))
	}
	switch element, step := field.Element(); {
	case len(choices) > 0:
		return strings.Join(choices, ", ")
	case field.IntOrString:
		return "integer or string"
	case step == "[]":
		return "list of " + typeOf(element)
	case element != nil:
		return "map of " + typeOf(element)
	}
	written := strings.FieldsFunc(string(field.Type), func(r rune) bool { return strings.ContainsRune(`[]", `, r) })
	return cmp.Or(field.Foreign(), strings.Join(written, " or "), "any")
}

func chartsPage(charts []surface.Root) string {
	p := newPage("Chart values", "each chart's values.schema.json", "A value that is not listed here is refused. See [Installing](../install.md) for the usual ones.")
	for _, chart := range charts {
		var rows, refused [][]string
		chart.Walk(func(at string, field *surface.Schema) bool {
			if field.Deprecated {
				refused = append(refused, []string{code(at), prose(strings.TrimPrefix(field.Description, "Rancher Fleet's, and refused: "))})
			} else {
				rows = append(rows, []string{code(at), typeOf(field), code(string(field.Default)), prose(field.Description)})
			}
			return true
		})
		if p.block("## %s", chart.Name); len(slices.Concat(rows, refused)) == 0 {
			p.block("It has no values.")
		}
		if p.table([]string{"Value", "Type", "Default", "Meaning"}, rows); len(refused) > 0 {
			p.table([]string{"Rancher Fleet's value, which is refused", "Why, or what to do"}, refused)
		}
	}
	return p.String()
}
