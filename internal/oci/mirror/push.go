package mirror

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/fleet/fleet/internal/concurrently"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
)

// tally counts what was written.
type tally struct{ parts, bytes atomic.Int64 }

func (t *tally) add(size int64) {
	t.parts.Add(1)
	t.bytes.Add(size)
}

// pusher writes a cargo's sets and bundles to a repository.
type pusher struct {
	load    *cargo
	target  *registry.Repository
	written *tally
}

func (c Copier) push(ctx context.Context, load *cargo, to Destination) (*Result, error) {
	p := pusher{load: load, target: to.repository(), written: &tally{}}
	result := &Result{
		Ref: to.Ref.Repository.At(load.top.Descriptor.Digest), Tag: cmp.Or(to.Ref.Tag, load.tag),
		Bundles: len(load.bundles),
	}
	var err error
	if result.Images, err = c.pushImages(ctx, load.images, to.Client, p.written); err != nil {
		return nil, interrupted(err)
	}
	err = concurrently.Each(ctx, parallel, load.bundles, func(ctx context.Context, _ int, b *part) error { return p.part(ctx, b) })
	if err == nil && load.top.IsSet() {
		err = p.part(ctx, load.top)
	}
	if err == nil && result.Tag != "" {
		err = p.point(ctx, result.Tag, load.top.manifest)
	}
	if err != nil {
		return nil, interrupted(err)
	}
	result.Written, result.Bytes = int(p.written.parts.Load()), p.written.bytes.Load()
	return result, nil
}

func interrupted(err error) error {
	return fmt.Errorf("%w (what was copied is kept: the same command goes on from there)", err)
}

func (p pusher) part(ctx context.Context, part *part) error {
	for _, desc := range part.Blobs() {
		has, err := p.target.Has(ctx, desc)
		if err != nil {
			return err
		}
		if has {
			continue
		}
		data, err := p.load.blob(ctx, part, desc)
		if err != nil {
			return err
		}
		if err := p.target.PushBlob(ctx, oci.Blob{Descriptor: desc, Data: data}); err != nil {
			return err
		}
		p.written.add(desc.Size)
	}
	uploaded, err := p.target.EnsureManifest(ctx, part.manifest)
	if err != nil {
		return err
	}
	if uploaded {
		p.written.add(part.Descriptor.Size)
	}
	_, signed, err := signature.Copy(ctx, part.signatures, p.target, part.Descriptor.Digest)
	if err != nil {
		return err
	}
	p.written.parts.Add(int64(signed))
	return p.fix(ctx, part)
}

// fix gives a part the tag that never moves.
func (p pusher) fix(ctx context.Context, part *part) error {
	tag := part.fixedTag()
	tagged, err := p.target.Tagged(ctx, tag)
	switch {
	case err != nil && !isNotFound(err):
		return err
	case tagged.Descriptor.Digest == part.Descriptor.Digest:
		return nil
	case err == nil && !part.IsSet(): // The same content, compressed otherwise, came first.
		tag = artifact.BundleTag(part.Descriptor.Digest)
	}
	return p.point(ctx, tag, part.manifest)
}

func (p pusher) point(ctx context.Context, tag string, manifest oci.Blob) error {
	moved, err := p.target.EnsureTag(ctx, manifest, tag)
	if moved {
		p.written.add(0)
	}
	return err
}
