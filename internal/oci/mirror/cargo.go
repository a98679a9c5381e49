package mirror

import (
	"context"
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/signature"
)

// cargo is all that one copy carries, verified. Its manifests and signatures are in memory, and its layers are read
// from their source when they are needed.
type cargo struct {
	source artifact.Source
	// signaturesOf says where those of a set or bundle are read.
	signaturesOf func(digest.Digest) signature.Source
	// bundles has each digest once. Unless top is a set, it is the only one.
	top     *part
	bundles []*part
	tag     string
	images  []*image
}

// part is a set or a bundle.
type part struct {
	*artifact.Reader
	path     string
	manifest oci.Blob
	// signatures holds the very signatures that were verified.
	signatures *layout
}

// parts returns the bundles, and then the set if there is one.
func (c *cargo) parts() []*part {
	if c.top.IsSet() {
		return append(c.bundles[:len(c.bundles):len(c.bundles)], c.top)
	}
	return c.bundles
}

func (p *part) String() string {
	switch {
	case p.IsSet():
		return "the set"
	case p.path == "":
		return "the bundle"
	}
	return "the bundle " + p.path
}

func (p *part) fixedTag() string {
	if p.IsSet() {
		return artifact.SetTag(p.Descriptor.Digest)
	}
	return artifact.ContentTag(p.Config.Digest)
}

func (c Copier) gather(ctx context.Context, source signature.Source, d digest.Digest, tag string) (*cargo, error) {
	return c.gatherFrom(ctx, &cargo{source: source, signaturesOf: func(digest.Digest) signature.Source { return source }}, d, tag)
}

// gatherFrom fills a cargo that has only its sources.
func (c Copier) gatherFrom(ctx context.Context, load *cargo, d digest.Digest, tag string) (_ *cargo, err error) {
	if artifact.CheckTag(tag) == nil {
		load.tag = tag
	}
	if load.top, err = c.gatherPart(ctx, load, d, ""); err != nil {
		return nil, err
	}
	if !load.top.IsSet() {
		load.bundles = []*part{load.top}
		return load, nil
	}
	seen := map[digest.Digest]bool{}
	var entries []artifact.Entry
	for _, entry := range load.top.Entries {
		if !seen[entry.Digest] {
			seen[entry.Digest], entries = true, append(entries, entry)
		}
	}
	load.bundles = make([]*part, len(entries))
	return load, concurrently.Each(ctx, parallel, entries, func(ctx context.Context, i int, entry artifact.Entry) (err error) {
		load.bundles[i], err = c.gatherPart(ctx, load, entry.Digest, entry.Path)
		if err == nil && load.bundles[i].IsSet() {
			err = oci.Invalidf("it is a set inside a set; publish it again")
		}
		if err != nil {
			return fmt.Errorf("the bundle %s (%s): %w", entry.Path, oci.Short(entry.Digest), err)
		}
		return nil
	})
}

func (c Copier) gatherPart(ctx context.Context, load *cargo, d digest.Digest, path string) (*part, error) {
	// The manifest is only hashed here, so that one which is absent is not called unsigned.
	manifest, err := load.source.Manifest(ctx, d)
	if err != nil {
		return nil, err
	}
	attached := load.signaturesOf(d)
	stored, err := signature.List(ctx, attached, d)
	if err != nil {
		return nil, err
	}
	verified, err := c.Verifier.Verify(d, stored, c.Scope)
	if err != nil {
		return nil, err
	}
	reader, err := artifact.Open(ctx, load.source, verified, c.Limits)
	if err != nil {
		return nil, err
	}
	p := &part{Reader: reader, path: path, manifest: oci.Blob{Descriptor: reader.Descriptor, Data: manifest.Data}}
	for _, blob := range p.Blobs() {
		// A layer is held in memory, and one that does not compress is larger than its files.
		if limit := c.Limits.WithDefaults().MaxBytes; blob.Size/2 > limit {
			return nil, oci.Invalidf("its size is past the limit of %d bytes; raise --max-bundle-bytes", limit)
		}
	}
	c.warnOfSignatures(p, stored)
	p.signatures = newLayout(attached.MaxDocumentBytes())
	return p, signature.Attach(ctx, p.signatures, d, stored)
}

func (c Copier) warnOfSignatures(p *part, stored []signature.Stored) {
	if len(stored) == 0 {
		c.progress("warning: %s has no signature, so agents will refuse it; if another tool copied it here, that tool likely left them behind", p)
	}
	for _, one := range stored {
		if one.Unreadable != "" {
			c.progress("warning: a signature of %s is left out: %s", p, one.Unreadable)
		}
	}
}

// blob reads a config or layer of one of the bundles.
func (c *cargo) blob(ctx context.Context, p *part, desc ocispec.Descriptor) ([]byte, error) {
	data, err := c.source.Blob(ctx, desc)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p, err)
	}
	return data, nil
}
