// Package names derives the names of bundles, releases and hub objects. They are those that Rancher Fleet derives,
// so that its releases and namespaces are found again.
package names

import (
	"crypto/md5" // It shortens names, and protects nothing.
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	maxRelease = 53
	maxLabel   = 63
)

// Release turns s into a valid Helm release name. Names that it has to change or cut end in a hash of the original.
func Release(s string) string {
	flat := strings.ReplaceAll(s, "/", "-")
	if strings.ContainsFunc(flat, func(r rune) bool { return r != '-' && !isAlphanumeric(r) }) {
		flat += "-" + md5Hex(flat)[:8]
	}
	words := strings.FieldsFunc(strings.ToLower(flat), func(r rune) bool { return !isAlphanumeric(r) })
	name := strings.Join(words, "-")
	switch {
	case name == "":
		return md5Hex(s)[:24]
	case len(name) <= maxRelease:
		return name
	}
	return strings.TrimSuffix(name[:47], "-") + "-" + md5Hex(name)[:5]
}

// Concat joins parts with dashes, and cuts the result to 63 characters that end in a hash if it is longer.
func Concat(parts ...string) string {
	joined := strings.Join(parts, "-")
	if len(joined) <= maxLabel {
		return joined
	}
	if isAlphanumeric(rune(joined[56])) {
		return joined[:57] + "-" + sha256Hex(joined)[:5]
	}
	return joined[:56] + "-" + sha256Hex(joined)[:6]
}

// KeyHash returns twelve hex digits that stand for the first 100 bytes of s.
func KeyHash(s string) string {
	return sha256Hex(s[:min(len(s), 100)])[:12]
}

// ClusterNamespace names the hub namespace that holds the records of a Cluster.
func ClusterNamespace(namespace, name string) string {
	// A Cluster's name may hold dots, which a namespace's may not. The hash keeps a.b and a-b apart.
	return Concat("cluster", namespace, strings.ReplaceAll(name, ".", "-"), KeyHash(namespace+"::"+name))
}

func isAlphanumeric(r rune) bool { return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' }

func md5Hex(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

func sha256Hex(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}
