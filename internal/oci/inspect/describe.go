// Package inspect shows people what a registry holds: which artifacts, what is in them, and who signed them. Each
// result can be encoded as JSON or written as text.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
)

// Kind is what an artifact is.
type Kind string

// The kinds.
const (
	KindSet    Kind = "set"
	KindBundle Kind = "bundle"
)

func kindOf(manifest *artifact.Manifest) Kind {
	if manifest.IsSet() {
		return KindSet
	}
	return KindBundle
}

// Inspector looks into one repository.
type Inspector struct {
	Repository *registry.Repository
	// Verifier and Scope decide what is read. To read anything, signed or not, give trust.Insecure().
	Verifier *trust.Verifier
	Scope    trust.Scope
	Limits   bundle.Limits
}

// Resolve returns the digest that a reference has, or that its tag points to now.
func Resolve(ctx context.Context, repository *registry.Repository, ref oci.Reference) (digest.Digest, error) {
	hint := fmt.Sprintf(`"fleet bundle list %s%s" shows what is there`, oci.Scheme, ref.Repository)
	switch {
	case ref.Digest != "":
		return ref.Digest, nil
	case ref.Tag == "":
		return "", fmt.Errorf("%s has neither a :TAG nor a @DIGEST; %s", ref, hint)
	}
	manifest, err := repository.Tagged(ctx, ref.Tag)
	if errors.Is(err, oci.ErrNotFound) {
		return "", fmt.Errorf("%w; %s", err, hint)
	}
	return manifest.Descriptor.Digest, err
}

func (in Inspector) open(ctx context.Context, d digest.Digest) (*artifact.Reader, error) {
	verified, err := in.Verifier.VerifyIn(ctx, in.Repository, d, in.Scope)
	if err != nil {
		return nil, in.orAbsent(ctx, d, err)
	}
	return artifact.Open(ctx, in.Repository, verified, in.Limits)
}

// orAbsent keeps an artifact that does not exist from being called unsigned.
func (in Inspector) orAbsent(ctx context.Context, d digest.Digest, verdict error) error {
	if errors.Is(verdict, trust.ErrUnsigned) {
		if _, err := in.Repository.Manifest(ctx, d); err != nil {
			return err
		}
	}
	return verdict
}

// Description is what an artifact holds, and what is attached to it.
type Description struct {
	Ref  oci.DigestRef `json:"ref"`
	Kind Kind          `json:"kind"`
	// Bundles are those of a set.
	Bundles []Member `json:"bundles,omitzero"`
	// ContentID, Config and Files are those of a bundle. Its remote charts are among the files.
	ContentID digest.Digest  `json:"contentID,omitempty"`
	Config    *bundle.Config `json:"config,omitempty"`
	Files     []File         `json:"files,omitzero"`
	// Attached is what the signatures and attestations claim. None of it has been checked.
	Attached []Claim `json:"attached"`
}

// Member is a bundle of a set.
type Member struct {
	Path string        `json:"path"`
	Ref  oci.DigestRef `json:"ref"`
}

// File is a file of a bundle.
type File struct {
	Path string `json:"path"`
	Size int    `json:"size"`
}

// Describe reads an artifact.
func (in Inspector) Describe(ctx context.Context, d digest.Digest) (*Description, error) {
	reader, err := in.open(ctx, d)
	if err != nil {
		return nil, err
	}
	description := &Description{Ref: in.Repository.Name().At(d), Kind: kindOf(&reader.Manifest), Attached: []Claim{}}
	if reader.IsSet() {
		description.Bundles = []Member{}
		for _, entry := range reader.Entries {
			description.Bundles = append(description.Bundles, Member{Path: entry.Path, Ref: in.Repository.Name().At(entry.Digest)})
		}
	} else {
		b, err := reader.Bundle(ctx)
		if err != nil {
			return nil, err
		}
		description.ContentID, description.Config, description.Files = reader.Config.Digest, &b.Config, []File{}
		for _, file := range artifact.AllFiles(b) {
			description.Files = append(description.Files, File{Path: file.Path, Size: len(file.Data)})
		}
	}
	stored, err := signature.List(ctx, in.Repository, d)
	if err != nil {
		return nil, err
	}
	for _, statement := range in.Verifier.Examine(d, stored) {
		if _, isAbout := statement.Claim.Scopes[d]; isAbout {
			description.Attached = addClaim(description.Attached, newClaim(statement, d))
		}
	}
	return description, nil
}

// WriteText writes the description for a person.
func (d *Description) WriteText(w io.Writer) error {
	out := newPage(w)
	out.row(string(d.Kind), d.Ref.String())
	if d.ContentID != "" {
		out.row("content ID", d.ContentID.String())
	}
	if d.Kind == KindSet {
		out.heading("Bundles")
	} else {
		out.heading("Files")
	}
	for _, member := range d.Bundles {
		out.row("  "+member.Path, member.Ref.Digest.String())
	}
	for _, file := range d.Files {
		out.row("  "+file.Path, fmt.Sprintf("%d bytes", file.Size))
	}
	if d.Config != nil {
		options, err := yaml.Marshal(d.Config)
		if err != nil {
			return fmt.Errorf("encode the config: %w", err)
		}
		out.heading("Config")
		out.block(string(options))
	}
	out.heading(`Attached, and not checked ("fleet bundle verify" does that)`)
	for _, claim := range d.Attached {
		out.row("  " + claim.String())
	}
	if len(d.Attached) == 0 {
		out.row("  nothing")
	}
	return out.flush()
}
