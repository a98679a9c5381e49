package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/fleet/fleet/internal/oci"
)

// maxListed bounds a list of tags or referrers.
const maxListed = 1_000_000

// Repository is one repository of a registry. It is safe for concurrent use.
type Repository struct {
	name        oci.Repository
	maxDocument int64
	remote      *remote.Repository
	// unlisting writes manifests, and lists none among its subject's referrers.
	unlisting *remote.Repository
	// hasReferrersAPI is set by the first listing that shows so.
	hasReferrersAPI *atomic.Bool
	// ensured, in a batch, holds the outcome of EnsureBlob for each digest.
	ensured *sync.Map
}

// Name returns the repository's name.
func (r *Repository) Name() oci.Repository { return r.name }

// MaxDocumentBytes returns the bound on a manifest or signature.
func (r *Repository) MaxDocumentBytes() int64 { return r.maxDocument }

// Manifest reads the manifest or index that has the digest.
func (r *Repository) Manifest(ctx context.Context, d digest.Digest) (oci.Blob, error) {
	manifest, err := r.fetchManifest(ctx, d.String())
	return manifest, r.explain(ctx, "read manifest "+oci.Short(d), err)
}

// Tagged reads the manifest or index that a tag points to now.
func (r *Repository) Tagged(ctx context.Context, tag string) (oci.Blob, error) {
	manifest, err := r.fetchManifest(ctx, tag)
	return manifest, r.explain(ctx, "read tag "+tag, err)
}

// Resolve returns the digest that a tag points to now, without reading the manifest.
func (r *Repository) Resolve(ctx context.Context, tag string) (digest.Digest, error) {
	desc, err := r.remote.Resolve(ctx, tag)
	return desc.Digest, r.explain(ctx, "read tag "+tag, err)
}

func (r *Repository) fetchManifest(ctx context.Context, reference string) (oci.Blob, error) {
	desc, body, err := r.remote.FetchReference(ctx, reference)
	if err != nil {
		return oci.Blob{}, err
	}
	defer body.Close()
	if desc.Size > r.MaxDocumentBytes() {
		return oci.Blob{}, oci.DocumentTooLarge(r.MaxDocumentBytes())
	}
	data, err := readChecked(body, desc)
	return oci.Blob{Descriptor: desc, Data: data}, err
}

// Blob reads a config or layer. It holds desc.Size bytes in memory, so the caller bounds that first.
func (r *Repository) Blob(ctx context.Context, desc ocispec.Descriptor) ([]byte, error) {
	action := "read blob " + oci.Short(desc.Digest)
	if _, err := oci.ParseDigest(desc.Digest.String()); err != nil {
		return nil, r.explain(ctx, "read a blob", oci.Invalidf("%w", err))
	}
	body, err := r.remote.Blobs().Fetch(ctx, desc)
	if err != nil {
		return nil, r.explain(ctx, action, err)
	}
	defer body.Close()
	data, err := readChecked(body, desc)
	return data, r.explain(ctx, action, err)
}

func readChecked(body io.Reader, desc ocispec.Descriptor) ([]byte, error) {
	if desc.Size < 0 {
		return nil, altered()
	}
	data := bytes.NewBuffer(make([]byte, 0, desc.Size+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(body, desc.Size+1)); err != nil {
		return nil, err
	}
	if int64(data.Len()) != desc.Size || digest.FromBytes(data.Bytes()) != desc.Digest {
		return nil, altered()
	}
	return data.Bytes(), nil
}

// Has tells whether the repository has a manifest or blob, without reading it.
func (r *Repository) Has(ctx context.Context, desc ocispec.Descriptor) (bool, error) {
	found, err := r.remote.Exists(ctx, desc)
	return found, r.explain(ctx, "look for "+oci.Short(desc.Digest), err)
}

// Tags lists every tag, over all pages.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	var tags []string
	err := r.remote.Tags(ctx, "", collect(&tags))
	return tags, r.explain(ctx, "list the tags", err)
}

// Referrers lists what the registry says refers to a manifest, over all pages. Where there is no referrers API that
// list is only a tag, so the caller checks each manifest's subject.
func (r *Repository) Referrers(ctx context.Context, subject digest.Digest) ([]ocispec.Descriptor, error) {
	var referrers []ocispec.Descriptor
	err := r.remote.Referrers(ctx, ocispec.Descriptor{Digest: subject}, "", collect(&referrers))
	// A listing settles the question for oras, which tells its answer only by refusing the other.
	if err == nil && r.remote.SetReferrersCapability(false) != nil {
		r.hasReferrersAPI.Store(true)
	}
	if err = r.explain(ctx, "list the referrers of "+oci.Short(subject), err); errors.Is(err, oci.ErrNotFound) {
		return nil, nil
	}
	return referrers, err
}

func collect[T any](all *[]T) func([]T) error {
	return func(page []T) error {
		if *all = append(*all, page...); len(*all) > maxListed {
			return oci.Invalidf("the list is over the limit of %d entries", maxListed)
		}
		return nil
	}
}
