package lint_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/lint"
	"github.com/fleet/fleet/internal/testbed/must"
)

func TestDependencyCycles(t *testing.T) {
	for _, test := range []struct {
		name, source string
		// options holds the fleet.yaml of each directory.
		options map[string]string
		want    []string
	}{
		{name: "a diamond is no cycle", options: map[string]string{"a": "dependsOn: [{name: s-b}, {name: s-c}]", "b": "dependsOn: [{name: s-d}]", "c": "dependsOn: [{name: s-d}]", "d": ""}},
		{
			name:    "by given names",
			options: map[string]string{"a": "name: one\ndependsOn: [{name: two}]", "b": "name: two\ndependsOn:\n- name: elsewhere\n- name: one"},
			want:    []string{"b/fleet.yaml:4 (b -> a -> b)"},
		},
		{
			name:    "with the source's name inferred",
			options: map[string]string{"x/a": "dependsOn: [{name: my-shop-x-b}]", "x/b": "dependsOn: [{name: my-shop-c}]", "c": "dependsOn: [{name: my-shop-x-a}]"},
			want:    []string{"x/b/fleet.yaml:1 (x/b -> c -> x/a -> x/b)"},
		},
		{name: "in another source", source: "s", options: map[string]string{"a": "dependsOn: [{name: other-b}]", "b": "dependsOn: [{name: other-a}]"}},
		{name: "perhaps in another source", options: map[string]string{"db": "dependsOn: [{name: infra-db}]"}},
		{name: "on itself", source: "infra", options: map[string]string{"db": "dependsOn: [{name: infra-db}]"}, want: []string{"db/fleet.yaml:1 (db -> db)"}},
		{
			name:    "by selectors",
			options: map[string]string{"a": "labels: {tier: a}\ndependsOn: [{selector: {matchLabels: {tier: b}}}]", "b": "labels: {tier: b}\ndependsOn: [{selector: {matchLabels: {tier: a}}}]"},
			want:    []string{"b/fleet.yaml:2 (b -> a -> b)"},
		},
		{name: "name and selector must both hold", options: map[string]string{"a": "dependsOn: [{name: s-b, selector: {matchLabels: {tier: b}}}]", "b": "dependsOn: [{name: s-a}]"}},
		{name: "a link that waits for nothing", options: map[string]string{"a": "dependsOn: [{name: s-b, acceptedStates: [Pending]}]", "b": "dependsOn: [{name: s-a}]"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			repo := fstest.MapFS{}
			for dir, options := range test.options {
				repo[dir+"/fleet.yaml"] = &fstest.MapFile{Data: []byte(options)}
			}
			locations, findings := bundle.Discover(repo, bundle.Scan{Name: "repo"})
			report := lint.Check(lint.Request{Repo: repo, SourceName: test.source, Locations: locations, Findings: findings})
			var got []string
			for _, problem := range report.Problems {
				cycle := problem.Message[strings.Index(problem.Message, "(") : strings.Index(problem.Message, ")")+1]
				got = append(got, fmt.Sprintf("%s:%d %s", problem.File, problem.Line, cycle))
			}
			if diff := cmp.Diff(test.want, got); diff != "" || report.Errors != len(test.want) {
				t.Errorf("%s; cycles (-want +got):\n%s", report.Summary(), diff)
			}
		})
	}
}

func TestReports(t *testing.T) {
	repeated := bundle.Finding{Severity: bundle.SeverityWarning, Reason: "Typo", File: "apps/a,b/fleet.yaml", Line: 3, Message: "100% wrong\n::error::\x1b[31m"}
	report := lint.Check(lint.Request{Findings: []bundle.Finding{
		{Severity: bundle.SeverityNote, Reason: "Advice", File: "base", Message: "so you know"},
		{Severity: bundle.SeverityError, Reason: "Remote", File: "apps/c/fleet.yaml", Line: 1, Message: "offline", Err: bundle.ErrOffline},
		repeated, repeated,
		{Severity: bundle.SeverityError, Reason: "Path", Message: "no path"},
	}})
	var text, github strings.Builder
	must.OK(t, report.WriteText(&text, "apps"))
	must.OK(t, report.WriteGitHub(&github))
	const want = `2 errors and 2 warnings in 0 bundles
error: no path
a,b/fleet.yaml:3: error: 100% wrong ::error::\u001b[31m
c/fleet.yaml:1: warning: offline, so the bundle was not rendered; check it with fleet test
../base: warning: so you know
::error title=Path::no path
::error file=apps/a%2Cb/fleet.yaml,line=3,title=Typo::100%25 wrong ::error::\u001b[31m
::warning file=apps/c/fleet.yaml,line=1,title=Remote::offline, so the bundle was not rendered; check it with fleet test
::warning file=base,title=Advice::so you know
`
	if diff := cmp.Diff(want, report.Summary()+"\n"+text.String()+github.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
