package release

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestWhoMayTakeWhat(t *testing.T) {
	taker, key := Owner{"team", "new"}, Key{"shop", "web"}
	for name, test := range map[string]struct {
		holder                         holder
		release, object, takeOwnership bool
	}{
		"its own":                  {holder{key, taker, Held}, true, true, true},
		"a removal":                {holder{key, Owner{"team", "old"}, Yielded}, true, true, true},
		"another tenant's removal": {holder{key, Owner{"other", "old"}, Yielded}, false, false, false},
		"a live entry":             {holder{key, Owner{"team", "old"}, Held}, false, false, false},
		"an orphan":                {holder{key, Owner{"team", "old"}, Orphaned}, false, false, true},
		"not ours":                 {holder{release: key}, false, false, true},
	} {
		got := [3]bool{
			releaseConflict(test.holder, taker) == nil,
			objectConflict("ConfigMap a", test.holder, taker, false) == nil,
			objectConflict("ConfigMap a", test.holder, taker, true) == nil,
		}
		if want := [3]bool{test.release, test.object, test.takeOwnership}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestProtected(t *testing.T) {
	for object, want := range map[string]bool{
		"Secret system fleet-agent": true, "ConfigMap system fleet-agent-trust": true, "Namespace other system": true,
		"Secret system sh.helm.release.v1.fleet-agent.v3": true, "Secret other fleet-agent": false,
		"Secret system fleet-agentless": false, "Secret system sh.helm.release.v1.shop.v1": false, "Namespace system shop": false,
	} {
		words := strings.Fields(object)
		if got := protected(schema.GroupKind{Kind: words[0]}, words[1], words[2], "system"); got != want {
			t.Errorf("%s: got %t, want %t", object, got, want)
		}
	}
}

func TestRedact(t *testing.T) {
	var secrets Secrets
	secrets.learn(map[string]any{
		"db":   map[string]any{"password": "hunter2", "pin": 12345678.0, "on": true, "none": nil, "empty": ""},
		"more": []any{"ab", `say "hi"`, "first line\nsecond line", "ter2-tail"},
	})
	for message, want := range map[string]string{
		`invalid "hunter2" and xhunter2x`: `invalid "[hidden]" and x[hidden]x`,
		"data: aHVudGVyMg==":              "data: [hidden]",
		"12345678 or 1.2345678e+07":       "[hidden] or [hidden]",
		"ab is about a table":             "[hidden] is about a table",
		`quoted "say \"hi\""`:             `quoted "[hidden]"`,
		"near: second line":               "near: [hidden]",
		"hunter2-tail overlaps":           "[hidden] overlaps",
		"true, password":                  "true, password",
	} {
		if got := secrets.Redact(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyValidationOfTheObjectItselfIsPermanent(t *testing.T) {
	invalid := func(field, cause string) metav1.Status {
		return metav1.Status{Code: 422, Message: cause, Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Field: field, Message: cause}}}}
	}
	for _, test := range []struct {
		refusal   metav1.Status
		permanent bool
	}{
		{invalid("spec.ports[0].port", "must be between 1 and 65535"), true},
		{metav1.Status{Code: 400, Message: `ConfigMap in version "v1" cannot be handled as a ConfigMap: unknown field "dta"`}, true},
		{invalid("spec.ports[0].nodePort", "provided port is already allocated"), false},
		{invalid("spec.size", `admission webhook "a.example.com" denied the request`), false},
		{invalid("", "ValidatingAdmissionPolicy 'a' with binding 'a' denied request"), false},
		{metav1.Status{Code: 403, Message: "exceeded quota: pods"}, false},
		{metav1.Status{Code: 409, Message: "already exists"}, false},
	} {
		if got := invalidInItself(test.refusal, "upgrade: "+test.refusal.Message); got != test.permanent {
			t.Errorf("%s: got %t", test.refusal.Message, got)
		}
		if invalidInItself(test.refusal, "upgrade: connection refused") {
			t.Errorf("%s counts although Helm met another failure", test.refusal.Message)
		}
	}
}
