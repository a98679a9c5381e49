package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/wait"
)

// lastRevision grows with each attempt that reaches Helm.
func (s *site) lastRevision(release string) (last int) {
	for revision := range strings.FieldsSeq(s.revisions(release)) {
		var number int
		_, _ = fmt.Sscanf(revision, "%d:", &number)
		last = max(last, number)
	}
	return last
}

func TestOnlyFailuresThatMayPassAreTriedAgainUnprompted(t *testing.T) {
	s := newLoneSite(t).start()
	const fixed = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {v: %s}}\n"
	s.await(s.deploy("immutable", raw("", fmt.Sprintf(fixed, "one"))), "Ready")
	s.await(s.deploy("patched", raw("", configMap("patched", ""))), "Ready")

	s.await(s.deploy("invalid", raw("", rejected)), "ReleaseFailed", "99999")
	s.await(s.deploy("patched", raw("", "{apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, dta: {}}")), "ReleaseFailed", "dta")
	elsewhere := s.deploy("elsewhere", raw("", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-late}}"))
	s.await(elsewhere, "ReleaseFailed", "not found")
	unhoused := s.deploy("unhoused", raw("defaultNamespace: $NS-late\ncreateNamespace: false", configMap("b", "")))
	s.await(unhoused, "ReleaseFailed", "createNamespace")
	capable := s.deploy("capable", chart("", `{{ if not (.Capabilities.APIVersions.Has "$NS.example.com/v1") }}{{ fail "no widgets" }}{{ end }}`))
	s.await(capable, "RenderFailed", "no widgets")

	// This one sets the clock: by its fourth attempt, each of the others would have had as many.
	s.deploy("immutable", raw("", fmt.Sprintf(fixed, "two")))
	wait.For(t, "four attempts", func() error {
		if last := s.lastRevision("immutable"); last < 5 {
			return fmt.Errorf("the last revision is %d", last)
		}
		return nil
	})
	// A watch that syncs late prompts one more.
	for release, most := range map[string]int{"invalid": 2, "patched": 3, "elsewhere": 2} {
		if last := s.lastRevision(release); last > most {
			t.Errorf("%s has reached revision %d", release, last)
		}
	}
	if attempts := strings.Count(s.logged(), s.expand(`"attempt failed" bundle=$NS/capable`)); attempts < 1 || attempts > 2 {
		t.Errorf("the chart was rendered %d times", attempts)
	}

	s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-late}}")
	s.await(elsewhere, "Ready")
	s.await(unhoused, "Ready")
	s.apply(crd("Widget", "one"))
	s.await(capable, "Ready")
}
