package valuetemplate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/bundle/valuetemplate"
)

func run(text string) (string, error) {
	template, err := new(valuetemplate.Engine).Parse(text)
	if err != nil {
		return "", err
	}
	return template.Run(map[string]any{
		"ClusterName": "c1", "ClusterLabels": map[string]any{"env": "prod"},
		"ClusterValues": map[string]any{"zones": []any{"a", "b"}, "db": map[string]any{"port": 5432.0}},
	})
}

func TestOutput(t *testing.T) {
	for text, want := range map[string]string{
		`${ .ClusterName | upper }-${ .ClusterLabels.env }`:                                      "C1-prod",
		"${`${X}`} {{ .Values.x }}":                                                              "${X} {{ .Values.x }}",
		`${ get .ClusterLabels "absent" | default "none" }`:                                      "none",
		`${ index .ClusterLabels "absent" }`:                                                     "<no value>",
		`${ if eq .ClusterLabels.env "dev" "prod" }1${ else }2${ end }`:                          "1",
		`${ if .ClusterName | ne "c1" }1${ else }2${ end }`:                                      "2",
		`${ eq (index .ClusterLabels "absent") nil }`:                                            "true",
		`${ range $i, $z := .ClusterValues.zones }${ $i }${ $z }${ end }`:                        "0a1b",
		`${ merge (dict "a" 1) .ClusterValues.db | toJson }`:                                     `{"a":1,"port":5432}`,
		`${ printf "%03d %s" 7 (join "," .ClusterValues.zones) } ${ slice (list 1 2 3) 1 }`:      "007 a,b [2 3]",
		`${ define "x" }<${ . }>${ end }${ template "x" .ClusterName }`:                          "<c1>",
		`${ regexReplaceAll "[0-9]+" .ClusterName "n" } ${ seq 3 } ${ (semver "1.2.3").Minor }`:  "cn 1 2 3 2",
		`${ $d := dict }${ range until 300 }${ $_ := set $d (print .) . }${ end }${ len $d }`:    "300",
		`${ $n := 0 }${ range 10000 }${ $n = add $n 1 }${ end }${ $n } ${ repeat 2 "ab" | len }`: "10000 4",
	} {
		if got, err := run(text); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`${ env "HOME" }`:                "neither the environment nor DNS",
		`${ expandenv "$HOME" }`:         "neither the environment nor DNS",
		`${ getHostByName "localhost" }`: "neither the environment nor DNS",
		`${ _value 1 }`:                  "is not defined",
		`${HOME}`:                        "${`${NAME}`}",
		`${HOME:-x}`:                     "${`${NAME}`}",
		`${ toYaml . }`:                  "use toJson",
		`${ if .ClusterName }`:           "cannot span several values",
		`${ end }`:                       "cannot span several values",
		`${ else }`:                      "cannot span several values",
		`${ $other }`:                    "cannot span several values",
		`${ .ClusterLabel.env }`:         ".ClusterLabel is not a fact",
		`${ .ClusterLabels.absent }`:     `at <.ClusterLabels.absent>: map has no entry for key "absent"`,
	} {
		if _, err := run(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestBounds(t *testing.T) {
	// Each map gains 100 references to the one before, after the next has taken it in.
	const swollen = `${ $top := dict }${ $d := $top }${ range 9 }${ $next := dict }${ range until 100 }${ $_ := set $d (print .) $next }${ end }${ $d = $next }${ end }`
	for _, text := range []string{
		`${ range 1000000000000 }${ end }`,
		`${ range 1000000000 }` + strings.Repeat("x", 4000) + `${ end }`,
		`${ define "x" }${ template "x" }${ template "x" }${ end }${ template "x" }`,
		`${ $s := "x" }${ range 64 }${ $s = print $s $s }${ end }`,
		`${ $l := list 1 }${ range 64 }${ $l = list $l $l }${ end }`,
		`${ $d := dict }${ set $d "self" $d }`,
		swollen + `${ $top }`, swollen + `${ toJson $top }`, swollen + `${ eq $top $top }`, swollen + `${ $top | ne (list) }`,
		`${ repeat 100000000000 "x" }`, `${ until 100000000000 }`, `${ seq 100000000000 }`, `${ randAlpha 100000000000 }`,
		`${ untilStep 0 9223372036854775807 9223372036854775806 }`,
		`${ indent 100000000000 "x" }`,
		`${ $s := repeat 1000000 "x" }${ replace "x" $s $s }`,
		`${ $s := repeat 1000000 "x" }${ regexReplaceAll "x" $s $s }`,
		`${ $s := repeat 1000000 "x" }${ wrapWith 1 $s $s }`,
		`${ join (repeat 1000000 "x") (until 50000) }`,
		`${ printf "%999999d" (until 50000) }`,
		`${ printf (repeat 100000 "%[1]s") (repeat 1000000 "x") }`,
		`${ uniq (until 60000) }`,
		strings.Repeat("${ if 1 }", 20_000),
	} {
		if _, err := run(text); !errors.Is(err, valuetemplate.ErrLimit) {
			t.Errorf("%.200s: got %v, want a limit", text, err)
		}
	}
}

func TestMergingAMapIntoItselfEnds(t *testing.T) {
	got, err := run(`${ $d := dict }${ merge $d (dict "x" $d) $d | toJson }`)
	if want := `{"x":{}}`; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestFacts(t *testing.T) {
	const all = "[ClusterAnnotations ClusterLabels ClusterName ClusterNamespace ClusterValues]"
	for text, want := range map[string]string{
		`${ add 1 2 }`: "[]",
		`${ .ClusterName }${ .ClusterValues.db.port }`:                                "[ClusterName ClusterValues.db]",
		`${ index .ClusterLabels "a.b/c" }${ if hasKey $.ClusterValues "x" }${end}`:   "[ClusterLabels.a.b/c ClusterValues.x]",
		`${ index .ClusterValues "a" .ClusterName }`:                                  "[ClusterName ClusterValues.a]",
		`${ get .ClusterLabels .ClusterName }`:                                        "[ClusterLabels ClusterName]",
		`${ "env" | get .ClusterLabels }`:                                             "[ClusterLabels]",
		`${ with .ClusterValues.db }${ .port }${ . }${ else }${ .ClusterName }${end}`: "[ClusterName ClusterValues.db]",
		`${ range .ClusterLabels }${ $.ClusterNamespace }${ end }`:                    "[ClusterLabels ClusterNamespace]",
		`${ $l := .ClusterAnnotations }${ $l.x }`:                                     "[ClusterAnnotations]",
		`${ (.ClusterLabels).env }`:                                                   "[ClusterLabels]",
		`${ toJson . }`:                                                               all,
		`${ define "x" }${ .ClusterName }${ end }${ template "x" $ }`:                 all,
	} {
		template, err := new(valuetemplate.Engine).Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got := fmt.Sprint(template.Facts()); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
