package oci_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

func TestEitherFormAloneIsEnough(t *testing.T) {
	t.Parallel()
	origin := inMemory(t)
	_, ref := origin.publish(ci().Signer, tenant, "a")
	onBothRegistries(t, func(t *testing.T, s site) {
		for _, place := range []signature.Place{signature.SignatureTag, signature.Referrer} {
			s.Repository = s.client.Repository(oci.Repository{Host: s.server.Host, Path: string(place)})
			_, copied := s.publish(nil, "", "a")
			s.attach(ref.Digest, origin.signatures(ref.Digest, place))
			if _, err := pullOnce(copied, ci().Verifier()); err != nil {
				t.Errorf("%s: %v", place, err)
			}
		}
	})
}

func TestCopyCarriesBothFormsOfEverySignerOnce(t *testing.T) {
	t.Parallel()
	origin := newSite(t, registryserver.Options{})
	_, ref := origin.publish(ci().Signer, tenant, "a")
	origin.sign(manager().Signer, ref.Digest, "")
	onBothRegistries(t, func(t *testing.T, s site) {
		s.publish(nil, "", "a")
		s.sign(stranger().Signer, ref.Digest, "")
		own := s.signatures(ref.Digest)
		all, written, err := signature.Copy(t.Context(), origin, s, ref.Digest)
		if err != nil || len(all) != 6 || written != 6 {
			t.Fatalf("%d of %d written: %v", written, len(all), err)
		}
		copied := s.signatures(ref.Digest)
		for _, want := range slices.Concat(own, all) {
			if !slices.ContainsFunc(copied, func(got signature.Stored) bool { return got.Equal(want) && slices.Equal(got.Manifest, want.Manifest) }) {
				t.Errorf("the copy lacks %s %s", want.Place, want.Layer.Digest)
			}
		}
		writes := len(s.server.Writes())
		if _, written, err := signature.Copy(t.Context(), origin, s, ref.Digest); err != nil || written != 0 || len(s.server.Writes()) != writes {
			t.Errorf("copying again wrote %v: %v", s.server.Writes()[writes:], err)
		}
	})
}

func TestScopesSignedAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	s := newSite(t, registryserver.Options{})
	_, ref := s.publish(nil, "", "a")
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() { s.sign(ci().Signer, ref.Digest, fmt.Sprint("tenant-", i)) })
	}
	group.Wait()
	for _, place := range []signature.Place{signature.SignatureTag, signature.Referrer} {
		for i := range 4 {
			if _, err := ci().Verifier().Verify(ref.Digest, s.signatures(ref.Digest, place), trust.Namespace(fmt.Sprint("tenant-", i))); err != nil {
				t.Errorf("%s: %v", place, err)
			}
		}
	}
}

// Other tools filter the list by these fields, without reading the manifests.
func TestTheFallbackListSaysWhatTheReferrersAPIWould(t *testing.T) {
	t.Parallel()
	s := newSite(t, registryserver.Options{})
	_, ref := s.publish(ci().Signer, tenant, "a")
	s.attach(ref.Digest, s.signatures(ref.Digest, signature.Referrer))
	var index ocispec.Index
	must.OK(t, json.Unmarshal(must.Get(s.Tagged(t.Context(), oci.DigestTag(ref.Digest))).Data, &index))
	var got []string
	for _, entry := range index.Manifests {
		got = append(got, entry.ArtifactType+" "+entry.Annotations["dev.sigstore.bundle.predicateType"])
	}
	want := []string{signature.BundleType + " " + signature.TypeSignature, signature.BundleType + " " + signature.TypeProvenance}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// "cosign copy" tags each manifest sha256-HEX, which is also where referrers are listed without the API.
func TestTheFallbackTagMayHoldTheArtifactItself(t *testing.T) {
	t.Parallel()
	s := newSite(t, registryserver.Options{})
	set, member := s.publish(nil, "", "a")
	for _, ref := range []oci.DigestRef{set, member} {
		must.Do(s.PushManifest(t.Context(), must.Get(s.Manifest(t.Context(), ref.Digest)), "sha256-"+ref.Digest.Encoded()))
		if found := s.signatures(ref.Digest); len(found) != 0 {
			t.Errorf("found %+v", found)
		}
		s.sign(ci().Signer, ref.Digest, "")
		if _, err := ci().Verifier().Verify(ref.Digest, s.signatures(ref.Digest, signature.Referrer), trust.AnyNamespace()); err != nil {
			t.Error(err)
		}
	}
}

func TestAFloodOfSignaturesIsRefusedUnread(t *testing.T) {
	t.Parallel()
	s := inMemory(t)
	_, ref := s.publish(ci().Signer, "", "a")
	manifest := ocispec.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}}
	must.Do(json.Unmarshal(must.Get(s.Tagged(t.Context(), signature.SignatureTag.Tag(ref.Digest))).Data, &manifest))
	manifest.Layers = slices.Repeat(manifest.Layers, 1001)
	must.Do(s.PushManifest(t.Context(), must.Get(oci.NewManifest(manifest.MediaType, manifest)), signature.SignatureTag.Tag(ref.Digest)))
	before := len(s.server.Requests())
	_, err := pullOnce(ref, ci().Verifier())
	wantError(t, err, oci.ErrInvalid, "past the limit of 1000")
	if requests := len(s.server.Requests()) - before; requests != 1 {
		t.Errorf("it took %d requests", requests)
	}
}

func TestProvenanceReadsBackAsWritten(t *testing.T) {
	t.Parallel()
	want := &signature.Provenance{
		Source: "https://git.example.com/shop", Commit: commit, Path: "web", Builder: "v1.2.3",
	}
	want.Inputs = []signature.Input{{URI: "oci://r.example.com/a", Pin: "sha256:abcd"}, {URI: "https://git.example.com/base", Pin: commit}}
	var statement struct{ Predicate json.RawMessage }
	must.Do(json.Unmarshal(must.Get(want.Payload(oci.DigestRef{Digest: "sha256:00"})), &statement))
	got := signature.Claim{Type: signature.TypeProvenance, Predicate: statement.Predicate}.Provenance()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
