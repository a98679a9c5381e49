// Package publish puts a source's bundles and their set in a registry, signed, and uploads only what is not there. The
// order is content, signatures, tag, so a reader who follows a tag never meets an unsigned artifact.
package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
)

const (
	// parallel is how many bundles are checked or countersigned at once.
	parallel = 6
	// parallelUploads is how many are uploaded at once. Each is some thirty requests in a row, and a write spends most
	// of its time waiting for the registry's storage.
	parallelUploads = 32
)

// Publisher publishes as one signer. It is safe for concurrent use.
type Publisher struct {
	Client *registry.Client
	// Signer signs what is published. If it is nil, nothing is signed.
	Signer *signing.Signer
	// Limits bound what is read back.
	Limits bundle.Limits
	// Progress, if set, is told of each bundle of a set once it is published, one at a time.
	Progress func(Published)
}

// Source says where bundles come from and where they go.
type Source struct {
	Repository oci.Repository
	// Scope is the Bundle namespace that the signatures count for. If it is empty they count for all.
	Scope string
	// URL and Commit go into the provenance, the URL without its credentials. Either may be empty.
	URL, Commit string
	// Earlier, if set, is a set that was lately seen whole. While the registry has it, kept bundles that are in it are
	// not checked one by one.
	Earlier digest.Digest
}

// Bundle is one member of a set.
type Bundle struct {
	// Path is the bundle's place in its source, and is unique in the set.
	Path    string
	Content *bundle.Bundle
	// Keep, in place of Content, is the digest that was published earlier for a bundle that was not built this time.
	Keep digest.Digest
}

// Published is a bundle in the registry.
type Published struct {
	Path string        `json:"path"`
	Ref  oci.DigestRef `json:"ref"`
	// ContentID is empty for a kept bundle.
	ContentID digest.Digest `json:"-"`
	// Uploaded tells whether anything had to be written, content or signature.
	Uploaded bool `json:"-"`

	size int64 // of the manifest
}

// Result is a set in the registry.
type Result struct {
	Set oci.DigestRef `json:"set"`
	// Bundles are in the order that they were given.
	Bundles []Published `json:"bundles"`
	// Lost lists the paths of kept bundles that are no longer Whole. They are in neither Set nor Bundles.
	Lost []string `json:"-"`
}

// errLost is a kept bundle that is no longer whole.
var errLost = oci.Missingf("the registry no longer has the whole of it with our signature; build it again")

// Publish publishes the bundles, then their set, and then moves the tags, if any are given, to the set.
func (p *Publisher) Publish(ctx context.Context, source Source, bundles []Bundle, tags ...string) (*Result, error) {
	for _, tag := range tags {
		if err := artifact.CheckTag(tag); err != nil {
			return nil, err
		}
	}
	if known := p.membersOf(ctx, source); len(known) > 0 {
		if result, err := p.publish(ctx, source, bundles, known, tags); err == nil {
			return result, nil
		}
		// The registry may have refused the set for a member that it has lost.
	}
	return p.publish(ctx, source, bundles, nil, tags)
}

// membersOf returns the size of each manifest in the earlier set, if that is there and ours.
func (p *Publisher) membersOf(ctx context.Context, source Source) map[digest.Digest]int64 {
	sizes := map[digest.Digest]int64{}
	if source.Earlier == "" {
		return sizes
	}
	if set, _ := p.intact(ctx, source.Repository.At(source.Earlier), trust.Namespace(source.Scope)); set != nil {
		for _, entry := range set.Entries {
			sizes[entry.Digest] = entry.Size
		}
	}
	return sizes
}

func (p *Publisher) publish(ctx context.Context, source Source, bundles []Bundle, known map[digest.Digest]int64, tags []string) (*Result, error) {
	published, lost := make([]Published, len(bundles)), make([]bool, len(bundles))
	repository := p.repository(source.Repository).Batch()
	atOnce := parallel
	if slices.ContainsFunc(bundles, func(b Bundle) bool { return b.Content != nil }) {
		atOnce = parallelUploads
	}
	var telling sync.Mutex
	err := concurrently.Each(ctx, atOnce, bundles, func(ctx context.Context, i int, b Bundle) (err error) {
		if size, ok := known[b.Keep]; ok && b.Content == nil {
			published[i] = Published{Path: b.Path, Ref: source.Repository.At(b.Keep), size: size}
		} else {
			published[i], err = p.publishBundle(ctx, repository, source, b)
		}
		if lost[i] = errors.Is(err, errLost); lost[i] {
			return nil
		}
		if err == nil && p.Progress != nil {
			telling.Lock()
			defer telling.Unlock()
			p.Progress(published[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	result := &Result{Bundles: []Published{}}
	var entries []artifact.Entry
	for i, b := range published {
		if lost[i] {
			result.Lost = append(result.Lost, bundles[i].Path)
			continue
		}
		result.Bundles = append(result.Bundles, b)
		entries = append(entries, artifact.Entry{Path: b.Path, Digest: b.Ref.Digest, Size: b.size})
	}
	set, err := (&upload{publisher: p, source: source, repository: repository}).set(ctx, entries, tags)
	if err != nil {
		return nil, fmt.Errorf("publish the set: %w", err)
	}
	result.Set = source.Repository.At(set)
	return result, nil
}

// PublishBundle publishes one bundle, and no set.
func (p *Publisher) PublishBundle(ctx context.Context, source Source, b Bundle) (Published, error) {
	return p.publishBundle(ctx, p.repository(source.Repository), source, b)
}

func (p *Publisher) publishBundle(ctx context.Context, repository *registry.Repository, source Source, b Bundle) (published Published, err error) {
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case (b.Content == nil) == (b.Keep == ""):
		err = errors.New("it needs either content or a digest to keep")
	case b.Content == nil:
		published, err = p.keep(ctx, source, b)
	default:
		published, err = (&upload{publisher: p, source: source, repository: repository}).bundle(ctx, b)
	}
	if err != nil {
		return Published{}, fmt.Errorf("publish %s: %w", b.Path, err)
	}
	return published, nil
}

// keep vouches for an earlier digest only if we signed it for this scope, since it is about to be in a set we sign.
func (p *Publisher) keep(ctx context.Context, source Source, b Bundle) (Published, error) {
	ref := source.Repository.At(b.Keep)
	manifest, err := p.intact(ctx, ref, trust.Namespace(source.Scope))
	if err != nil {
		return Published{}, err
	}
	if manifest == nil || manifest.IsSet() {
		return Published{}, errLost
	}
	return Published{Path: b.Path, Ref: ref, size: manifest.Descriptor.Size}, nil
}

func (p *Publisher) repository(name oci.Repository) *registry.Repository {
	return p.Client.WithMaxDocumentBytes(p.Limits.MaxDocumentBytes).Repository(name)
}
