// Package images finds the container images that objects name, and says where a site's own registry keeps each. The
// commands that copy images and the agent that rewrites references both go by it, so they agree.
package images

import (
	_ "crypto/sha256" // A reference's digest is checked with what is linked.
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"github.com/spf13/pflag"
)

// Ref is an image as a container runtime reads its name: nginx is docker.io/library/nginx:latest.
type Ref struct {
	Host, Path string
	// At least one of Tag and Digest is set. With both, the digest counts.
	Tag    string
	Digest digest.Digest
}

// Parse reads the name of an image.
func Parse(name string) (Ref, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return Ref{}, fmt.Errorf("%.200q is not the name of an image, such as registry.example.com/shop/web:1.2", name)
	}
	ref := Ref{Host: strings.ToLower(reference.Domain(named)), Path: reference.Path(named)}
	if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if pinned, ok := named.(reference.Digested); ok {
		ref.Digest = pinned.Digest()
	}
	return ref, nil
}

// CheckListed refuses a name that fleet.yaml cannot list. It needs a tag or a digest, since any value that equals it is
// rewritten, and a bare word may be anything.
func CheckListed(name string) error {
	if _, err := Parse(name); err != nil {
		return err
	}
	if !strings.Contains(name[strings.LastIndex(name, "/")+1:], ":") {
		return fmt.Errorf("%q has neither a tag nor a digest; add one", name)
	}
	return nil
}

// Repository returns HOST/PATH.
func (r Ref) Repository() string { return r.Host + "/" + r.Path }

// String returns HOST/PATH[:TAG][@DIGEST].
func (r Ref) String() string {
	name := r.Repository()
	if r.Tag != "" {
		name += ":" + r.Tag
	}
	if r.Digest != "" {
		name += "@" + r.Digest.String()
	}
	return name
}

// MarshalText makes a Ref a string in JSON.
func (r Ref) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Prefix is HOST or HOST/PATH. It covers whole parts of a name: a.example/web does not cover a.example/website. As a
// flag, it checks its value.
type Prefix string

// Set is part of pflag.Value.
func (p *Prefix) Set(value string) error {
	const anyPath = "/any/name"
	prefix := strings.TrimSuffix(strings.TrimPrefix(value, "oci://"), "/")
	host, _, _ := strings.Cut(prefix, "/")
	ref, err := Parse(prefix + anyPath)
	if err != nil || ref.Host != strings.ToLower(host) {
		return fmt.Errorf("%.200q is not HOST or HOST/PATH, such as registry.example.com/images or docker.io/library/nginx", value)
	}
	*p = Prefix(strings.TrimSuffix(ref.Repository(), anyPath))
	return nil
}

func (p *Prefix) String() string { return string(*p) }

// Type is part of pflag.Value.
func (p *Prefix) Type() string { return "prefix" }

func (p Prefix) covers(ref Ref) bool { return strings.HasPrefix(ref.Repository()+"/", string(p)+"/") }

// Prefixes is a flag that may be repeated.
type Prefixes []Prefix

// Set is part of pflag.Value.
func (p *Prefixes) Set(value string) error {
	var prefix Prefix
	if err := prefix.Set(value); err != nil {
		return err
	}
	*p = append(*p, prefix)
	return nil
}

func (p *Prefixes) String() string {
	names := make([]string, len(*p))
	for i, prefix := range *p {
		names[i] = string(prefix)
	}
	return strings.Join(names, ",")
}

// Type is part of pflag.Value.
func (p *Prefixes) Type() string { return "prefix" }

// Cover tells whether any of the prefixes covers an image.
func (p Prefixes) Cover(ref Ref) bool {
	return slices.ContainsFunc(p, func(prefix Prefix) bool { return prefix.covers(ref) })
}

// Site is a registry that holds copies of images. The zero value holds none.
type Site struct {
	// Registry is where the copies are.
	Registry Prefix
	// Except covers the images that are neither copied nor rewritten.
	Except Prefixes
}

// AddFlags adds the agent's --image-registry and --except-image.
func (s *Site) AddFlags(flags *pflag.FlagSet) {
	flags.Var(&s.Registry, "image-registry", "rewrite the images of every bundle to their copies under this HOST[/PATH]")
	flags.Var(&s.Except, "except-image", "do not rewrite the images under this HOST[/PATH]; may be repeated")
}

// Locate returns where the site has its copy of an image, if it keeps one: REGISTRY/HOST/PATH. The origin's host stays
// in the name, so that two registries' images of one name do not overwrite each other.
func (s Site) Locate(ref Ref) (Ref, bool) {
	if s.Registry == "" || s.Registry.covers(ref) || s.Except.Cover(ref) {
		return ref, false
	}
	origin := strings.Trim(strings.NewReplacer(":", "-", "[", "", "]", "").Replace(ref.Host), "-")
	ref.Host, ref.Path, _ = strings.Cut(string(s.Registry)+"/"+origin+"/"+ref.Path, "/")
	return ref, true
}
