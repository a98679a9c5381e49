package dump

import (
	"cmp"
	"strings"
	"testing"
)

func TestScrubHidesCredentialsAndNothingElse(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:hunter2@git.example.com/a.git":                 "https://X@git.example.com/a.git",
		"fetch https://t0ken@git.example.com/a: 401":               "fetch https://X@git.example.com/a: 401",
		"https://me:p@s/s'w@rd@git.example.com/a":                  "https://X@git.example.com/a",
		"ssh://git@x:hunter2@git.example.com/a":                    "ssh://X@git.example.com/a",
		"oci://me:hunter2@r.example.com/a@sha256:4f1c":             "oci://X@r.example.com/a@sha256:4f1c",
		"proxy me:hunter2@proxy.example.com:3128 refused":          "proxy X@proxy.example.com:3128 refused",
		`Get "https://b.example.com/c.tgz?sig=abc&se=1": 403`:      `Get "https://b.example.com/c.tgz?sig=X&se=X": 403`,
		"--registry-password=hunter2":                              "--registry-password=X",
		`level=INFO token="a b" cluster=c`:                         `level=INFO token="X" cluster=c`,
		`{"apiKey":"hunter2","msg":"{\"password\": \"hunter2\"}"}`: `{"apiKey":"X","msg":"{\"password\": \"X\"}"}`,
		"sent Authorization: Basic aHVudGVyMg== twice":             "sent Authorization: X twice",
		"with Bearer abc.def and eyJhbGciOiJSUzI1.eyJhdWQ.c2ln":    "with Bearer X and X",
		"ghp_0123456789abcdef AGE-SECRET-KEY-1QQQQQQQQQQ":          "X X",
		"key -----BEGIN EC PRIVATE KEY-----\nabc\n-----END":        "key X",
		"post https://hooks.slack.com/services/T0/B0/abc failed":   "post X failed",

		"ssh://git@git.example.com/a.git":                 "",
		"git@git.example.com:team/a.git":                  "",
		"r.example.com:5000/a:v1@sha256:4f1c is missing?": "",
		"read the Secret: not found":                      "",
		"--token-ttl=24h":                                 "",
	} {
		if got := strings.ReplaceAll(scrub(text), hidden, "X"); got != cmp.Or(want, text) {
			t.Errorf("%s gives\n%s, want\n%s", text, got, cmp.Or(want, text))
		}
	}
}
