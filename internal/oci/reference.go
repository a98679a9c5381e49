// Package oci owns the names of things in a registry, and the kinds of failure that its subpackages share:
//
//   - artifact: the format of bundles and sets
//   - registry: talking to a registry
//   - signature: how signatures and provenance are stored, in both of cosign's forms
//   - signing: private keys, and making signatures
//   - trust: trust rules, and checking signatures against them
//   - pull: fetching verified content, through mirrors and a disk cache
//   - mirror: copying to another registry, directly or through an archive
//   - inspect: showing people what a registry holds
//   - prune: deleting what is no longer needed
package oci

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"

	"github.com/opencontainers/go-digest"
)

// Scheme may stand before any reference.
const Scheme = "oci://"

var (
	hostPattern   = regexp.MustCompile(`^(\[[0-9a-fA-F:.]+\]|[a-zA-Z0-9]([a-zA-Z0-9._-]*[a-zA-Z0-9])?)(:[0-9]{1,5})?$`)
	partPattern   = regexp.MustCompile(`^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$`)
	tagPattern    = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
)

// Repository is a repository of a registry.
type Repository struct {
	Host string // with the port, if there is one
	Path string
}

// DigestRef names content that cannot change.
type DigestRef struct {
	Repository Repository
	Digest     digest.Digest
}

// Reference is what a person typed: a repository with a tag, a digest, both or neither.
type Reference struct {
	Repository Repository
	Tag        string
	Digest     digest.Digest
}

// ParseReference reads [oci://]HOST/PATH[:TAG][@DIGEST].
func ParseReference(s string) (Reference, error) {
	ref, err := parseReference(strings.TrimPrefix(s, Scheme))
	if err != nil {
		return Reference{}, fmt.Errorf("reference %q: %w; write it as oci://HOST/REPO, with :TAG or @sha256:DIGEST if needed",
			withoutUser(s), err)
	}
	return ref, nil
}

func parseReference(s string) (ref Reference, err error) {
	if strings.Contains(s, "://") {
		return ref, errors.New("the only scheme is oci://")
	}
	if withoutUser(s) != s {
		return ref, errors.New("it may not hold credentials")
	}
	s, sum, hasDigest := strings.Cut(s, "@")
	if hasDigest {
		if ref.Digest, err = ParseDigest(sum); err != nil {
			return ref, err
		}
	}
	host, path, _ := strings.Cut(s, "/")
	path, tag, hasTag := strings.Cut(path, ":")
	ref.Repository, ref.Tag = Repository{Host: host, Path: path}, tag
	switch {
	case !hostPattern.MatchString(host):
		return ref, fmt.Errorf("%q is not a host", host)
	case path == "":
		return ref, errors.New("it names no repository")
	case hasTag && !tagPattern.MatchString(tag):
		return ref, fmt.Errorf("%q is not a tag, which has up to 128 letters, digits, dots, dashes and underscores", tag)
	}
	for part := range strings.SplitSeq(path, "/") {
		if !partPattern.MatchString(part) {
			return ref, fmt.Errorf("%q cannot be part of a repository's name, which has lower-case letters and digits "+
				"with dots, dashes or underscores between them", part)
		}
	}
	return ref, nil
}

// withoutUser hides the user and password of user:password@host/path.
func withoutUser(s string) string {
	head, _, _ := strings.Cut(s, "@sha256:")
	if at := strings.LastIndex(head, "@"); at >= 0 && (strings.Contains(head[at:], "/") || !strings.Contains(strings.TrimPrefix(head[:at], Scheme), "/")) {
		return "***" + s[at:]
	}
	return s
}

// ParseRepository reads [oci://]HOST/PATH.
func ParseRepository(s string) (Repository, error) {
	ref, err := ParseReference(s)
	if err == nil && (ref.Tag != "" || ref.Digest != "") {
		return Repository{}, fmt.Errorf("reference %q: a repository is expected; leave out the tag or digest", s)
	}
	return ref.Repository, err
}

// ParseDigestRef reads [oci://]HOST/PATH@DIGEST.
func ParseDigestRef(s string) (DigestRef, error) {
	ref, err := ParseReference(s)
	if err == nil && ref.Digest == "" {
		return DigestRef{}, fmt.Errorf("reference %q: it has no digest; end it in @sha256:DIGEST", s)
	}
	return ref.Repository.At(ref.Digest), err
}

// ParseDigest reads sha256:HEX, the only kind of digest that the format uses.
func ParseDigest(s string) (digest.Digest, error) {
	if !digestPattern.MatchString(s) {
		return "", fmt.Errorf("%.100q is not a digest, which is sha256: and 64 lower-case hex digits", s)
	}
	return digest.Digest(s), nil
}

// String returns HOST/PATH.
func (r Repository) String() string { return r.Host + "/" + r.Path }

// At names the content of r that has the given digest.
func (r Repository) At(d digest.Digest) DigestRef { return DigestRef{Repository: r, Digest: d} }

// String returns HOST/PATH@DIGEST.
func (r DigestRef) String() string { return r.Repository.String() + "@" + r.Digest.String() }

// MarshalText makes a DigestRef a string in JSON.
func (r DigestRef) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is the reverse of MarshalText.
func (r *DigestRef) UnmarshalText(text []byte) (err error) {
	*r, err = ParseDigestRef(string(text))
	return err
}

// String returns HOST/PATH[:TAG][@DIGEST].
func (r Reference) String() string {
	s := r.Repository.String()
	if r.Tag != "" {
		s += ":" + r.Tag
	}
	if r.Digest != "" {
		s += "@" + r.Digest.String()
	}
	return s
}

// IsLoopback tells whether host, which may have a port, is this machine by its very name.
func IsLoopback(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	addr, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
