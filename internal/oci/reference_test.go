package oci_test

import (
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/oci"
)

func TestReferences(t *testing.T) {
	sum := "sha256:" + strings.Repeat("a", 64)
	for _, good := range []string{
		"r.example.com/a", "127.0.0.1:5000/a/b-c_d.e:V1.0_x", "[::1]:5000/a@" + sum, "registry/a:v1@" + sum,
	} {
		for _, input := range []string{good, oci.Scheme + good} {
			if ref, err := oci.ParseReference(input); err != nil || ref.String() != good {
				t.Errorf("%s gives %s, %v", input, ref, err)
			}
		}
	}
	for input, want := range map[string]string{
		"":                             `"" is not a host`,
		"r.example.com":                "names no repository",
		"r.example.com/Shop":           `"Shop" cannot be part`,
		"r.example.com/a/../b":         `".." cannot be part`,
		"r.example.com/a/":             `"" cannot be part`,
		"r.example.com/a:":             "is not a tag",
		"r.example.com/a:1+2":          "is not a tag",
		"r.example.com/a@sha256:abc":   "is not a digest",
		"https://r.example.com/a":      "the only scheme is oci://",
		"me:hunter2@r.example.com/a":   "may not hold credentials",
		"oci://me:hunter2@r.example":   "may not hold credentials",
		"https://me:hunter2@host/a:v1": "the only scheme",
	} {
		_, err := oci.ParseReference(input)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %s", input, err, want)
		}
	}
	if _, err := oci.ParseDigestRef("r.example.com/a:v1"); err == nil {
		t.Error("a tag passed for a digest")
	}
	if _, err := oci.ParseRepository("r.example.com/a:v1"); err == nil {
		t.Error("a tag passed for a repository")
	}
}

func TestOnlyLoopbackIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "localhost:5000": true, "127.0.0.1:1": true, "127.1.2.3": true, "[::1]:5000": true, "[::1]": true,
		"localhost.example.com": false, "127.0.0.1.example.com": false, "10.0.0.1:5000": false, "registry": false,
	} {
		if oci.IsLoopback(host) != want {
			t.Errorf("IsLoopback(%s) is not %t", host, want)
		}
	}
}
