// Package mirror copies a set or a bundle to another registry, directly or through an archive: its content, every
// signature and attestation in both of cosign's forms, and on request the container images that it renders to.
//
// A copy keeps all digests and writes only what is missing. It writes images, then content, then signatures, and tags
// last, so it can be interrupted and run again, and no tag ever points at half a set.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/text"
)

// parallel is how many bundles, or layers of an image, are copied at once.
const parallel = 4

// Copier holds what the ways of copying share.
type Copier struct {
	// Verifier and Scope decide what is copied: the set and every bundle must pass before anything is written. To copy
	// anything, signed or not, give trust.Insecure().
	Verifier *trust.Verifier
	Scope    trust.Scope
	Limits   bundle.Limits
	// Images, if set, has container images copied too.
	Images *ImageOptions
	// Progress gets a line for each step and warning, from any goroutine.
	Progress func(line string)
}

// Origin is a set or bundle in a registry.
type Origin struct {
	Repository *registry.Repository
	Digest     digest.Digest
	// Tag is what it was asked for by, if anything. The copy gets it, unless its destination names another.
	Tag string
}

// Destination is where a copy goes.
type Destination struct {
	Client *registry.Client
	// Ref may have a tag to give the copy, and a digest that the copy must have.
	Ref oci.Reference
}

// Result says what was copied.
type Result struct {
	// Ref is the copy, or for an archive what was exported.
	Ref oci.DigestRef `json:"ref"`
	Tag string        `json:"tag,omitempty"`
	// Bundles counts the different bundles of the copy, or in the archive.
	Bundles int `json:"bundles"`
	// Images are the container images, by the names that they have at the destination or in the archive.
	Images []string `json:"images"`
	// Written counts the manifests, blobs, signatures and tags that were missing, and Bytes is the size of the content
	// among them.
	Written int   `json:"written"`
	Bytes   int64 `json:"bytes"`
}

// WriteText writes the reference, which is what a script needs next.
func (r *Result) WriteText(w io.Writer) error {
	_, err := fmt.Fprintln(w, r.Ref)
	return err
}

// Summary says in a line what was copied.
func (r *Result) Summary() string {
	what := text.Count(r.Bundles, "bundle") + " and " + text.Count(len(r.Images), "image")
	if r.Written == 0 {
		return what + ": nothing was missing"
	}
	return fmt.Sprintf("%s: wrote %s, with %d bytes of content", what, text.Count(r.Written, "part"), r.Bytes)
}

// Mirror copies from one registry to another.
func (c Copier) Mirror(ctx context.Context, from Origin, to Destination) (*Result, error) {
	if err := to.check(from.Digest); err != nil {
		return nil, err
	}
	load, err := c.gather(ctx, from.Repository, from.Digest, from.Tag)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from.Repository.Name().At(from.Digest), err)
	}
	if c.Images != nil {
		if load.images, err = c.fetchImages(ctx, load, nil); err != nil {
			return nil, err
		}
	}
	return c.push(ctx, load, to)
}

// Import checks every byte of an archive, and that the destination has whatever the archive leaves out. Only then does
// it push.
func (c Copier) Import(ctx context.Context, file string, to Destination) (*Result, error) {
	in, err := openArchive(ctx, file, c.Limits.WithDefaults().MaxDocumentBytes)
	if err != nil {
		return nil, err
	}
	defer in.file.Close()
	if err := to.check(in.top); err != nil {
		return nil, err
	}
	load, err := c.unload(ctx, in, to)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return c.push(ctx, load, to)
}

func (d Destination) repository() *registry.Repository { return d.Client.Repository(d.Ref.Repository) }

func (d Destination) check(top digest.Digest) error {
	if d.Ref.Digest != "" && d.Ref.Digest != top {
		return fmt.Errorf("the destination names the digest %s, but what would be copied is %s; check which is meant", d.Ref.Digest, top)
	}
	return artifact.CheckTag(d.Ref.Tag)
}

func (c Copier) progress(format string, args ...any) {
	if c.Progress != nil {
		c.Progress(fmt.Sprintf(format, args...))
	}
}

func isNotFound(err error) bool { return errors.Is(err, oci.ErrNotFound) }
