// Package signature owns how signatures and provenance are written down and where a repository keeps them: in the tags
// that cosign 2 uses, and in the referrers that cosign 3 uses. It neither makes nor checks a signature.
package signature

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
)

// Place is where a repository keeps a signature.
type Place string

// The places. The first two are cosign's tag form, and end the tags sha256-HEX.sig and sha256-HEX.att.
const (
	SignatureTag   Place = "sig"
	AttestationTag Place = "att"
	Referrer       Place = "referrer"
)

// Anyone who can write to a repository can attach to its artifacts, so what one place holds is bounded.
const (
	maxCount = 1000
	// maxFullSize is how many documents of the largest size it may hold, or their worth in smaller ones.
	maxFullSize = 8
)

// Source is what signatures are read from, such as a *registry.Repository. What it lacks is oci.ErrNotFound, and what
// it returns matches its digest.
type Source interface {
	Manifest(ctx context.Context, d digest.Digest) (oci.Blob, error)
	Tagged(ctx context.Context, tag string) (oci.Blob, error)
	Blob(ctx context.Context, desc ocispec.Descriptor) ([]byte, error)
	Referrers(ctx context.Context, subject digest.Digest) ([]ocispec.Descriptor, error)
	// MaxDocumentBytes bounds one signature.
	MaxDocumentBytes() int64
}

// Stored is one signature or attestation as a repository holds it. Nothing about it has been checked.
type Stored struct {
	Place Place `json:"place"`
	// Layer describes Data. In the tag form its annotations are part of the signature.
	Layer ocispec.Descriptor `json:"layer"`
	Data  []byte             `json:"data,omitempty"`
	// Manifest is a referrer's own manifest, so that a copy keeps its digest.
	Manifest []byte `json:"manifest,omitempty"`
	// Unreadable says why there is no Data. One damaged signature must not hide the others.
	Unreadable string `json:"unreadable,omitempty"`
}

// Tag returns the tag under which one of the two tag places keeps the signatures of subject.
func (p Place) Tag(subject digest.Digest) string {
	return oci.DigestTag(subject) + "." + string(p)
}

// List reads what is attached to subject in the given places, or in all of them if none is given.
func List(ctx context.Context, source Source, subject digest.Digest, places ...Place) ([]Stored, error) {
	if len(places) == 0 {
		places = []Place{SignatureTag, AttestationTag, Referrer}
	}
	var all []Stored
	for _, place := range places {
		reader := &placeReader{source: source, subject: subject, place: place}
		read := reader.readTag
		if place == Referrer {
			read = reader.readReferrers
		}
		if err := read(ctx); err != nil {
			return nil, err
		}
		all = append(all, reader.found...)
	}
	return all, nil
}

// placeReader reads one place, within its bounds.
type placeReader struct {
	source  Source
	subject digest.Digest
	place   Place
	found   []Stored
	bytes   int64
}

func (r *placeReader) readTag(ctx context.Context) error {
	layers, err := taggedLayers(ctx, r.source, r.place.Tag(r.subject))
	if err != nil {
		return r.noteDamage(err)
	}
	if len(layers) > maxCount {
		return r.tooMany()
	}
	for _, layer := range layers {
		if err := r.readLayer(ctx, layer, nil); err != nil {
			return err
		}
	}
	return nil
}

// taggedLayers returns the layers under a tag, and none if there is no such tag.
func taggedLayers(ctx context.Context, source Source, tag string) ([]ocispec.Descriptor, error) {
	blob, err := source.Tagged(ctx, tag)
	if errors.Is(err, oci.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(blob.Data, &manifest) != nil {
		return nil, oci.Invalidf("tag %s holds no manifest", tag)
	}
	return manifest.Layers, nil
}

func (r *placeReader) readReferrers(ctx context.Context) error {
	referrers, err := r.source.Referrers(ctx, r.subject)
	if err != nil {
		return r.noteDamage(err)
	}
	if len(referrers) > maxCount {
		return r.tooMany()
	}
	// The listed artifact types are of no use: cosign lists its bundles under the type of their empty config.
	for _, referrer := range referrers {
		if err := r.readReferrer(ctx, referrer.Digest); err != nil {
			return err
		}
	}
	return nil
}

func (r *placeReader) readReferrer(ctx context.Context, listed digest.Digest) error {
	if _, err := oci.ParseDigest(listed.String()); err != nil {
		return r.noteDamage(oci.Invalidf("%w", err))
	}
	blob, err := r.source.Manifest(ctx, listed)
	if err != nil {
		return r.noteDamage(err)
	}
	var manifest ocispec.Manifest
	isBundle := json.Unmarshal(blob.Data, &manifest) == nil &&
		manifest.Subject != nil && manifest.Subject.Digest == r.subject &&
		len(manifest.Layers) == 1 && strings.HasPrefix(manifest.Layers[0].MediaType, bundleTypePrefix)
	if !isBundle {
		return nil
	}
	return r.readLayer(ctx, manifest.Layers[0], blob.Data)
}

func (r *placeReader) readLayer(ctx context.Context, layer ocispec.Descriptor, manifest []byte) error {
	if limit := r.source.MaxDocumentBytes(); layer.Size > limit {
		return r.noteDamage(oci.DocumentTooLarge(limit))
	}
	data, err := r.source.Blob(ctx, layer)
	if err != nil {
		return r.noteDamage(err)
	}
	if r.bytes += int64(len(data) + len(manifest)); r.bytes/maxFullSize > r.source.MaxDocumentBytes() {
		return r.tooMany()
	}
	r.found = append(r.found, Stored{Place: r.place, Layer: layer, Data: data, Manifest: manifest})
	return nil
}

// noteDamage skips a part that is absent, records one that is altered, and passes on a failure of the source.
func (r *placeReader) noteDamage(err error) error {
	if !isDamage(err) {
		return err
	}
	if errors.Is(err, oci.ErrInvalid) {
		r.found = append(r.found, Stored{Place: r.place, Unreadable: err.Error()})
	}
	return nil
}

func isDamage(err error) bool {
	return errors.Is(err, oci.ErrNotFound) || errors.Is(err, oci.ErrInvalid)
}

func (r *placeReader) tooMany() error {
	return oci.Invalidf("the signatures of %s are past the limit of %d, or of %d times --max-document-bytes; "+
		"delete those that are not needed", oci.Short(r.subject), maxCount, maxFullSize)
}
