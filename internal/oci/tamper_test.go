package oci_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
)

// hostile is a registry that can be made to serve other bytes under a digest.
type hostile struct {
	site
	good  *artifact.Artifact
	alter atomic.Pointer[alteration]
}

type alteration struct {
	digest digest.Digest
	change func([]byte) []byte
}

func newHostile(t testing.TB) *hostile {
	h := &hostile{good: must.Get(artifact.Pack(content("good")))}
	h.site = newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		alter := h.alter.Load()
		if alter == nil || r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, alter.digest.String()) ||
			strings.Contains(r.URL.Path, "/referrers/") {
			next.ServeHTTP(w, r)
			return
		}
		honest := httptest.NewRecorder()
		next.ServeHTTP(honest, r)
		body := alter.change(honest.Body.Bytes())
		w.Header().Set("Content-Type", honest.Header().Get("Content-Type"))
		w.Header().Set("Docker-Content-Digest", alter.digest.String())
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	}))
	return h
}

func flipBit(data []byte) []byte {
	data = bytes.Clone(data)
	data[len(data)/2] ^= 1
	return data
}

// signedThenAltered publishes the good artifact, and then serves one of its parts changed.
func (h *hostile) signedThenAltered(part oci.Blob, change func([]byte) []byte) oci.DigestRef {
	ref := h.signed(h.good)
	h.alter.Store(&alteration{part.Descriptor.Digest, change})
	return ref
}

func (h *hostile) signed(a *artifact.Artifact) oci.DigestRef {
	ref := h.push(a)
	h.sign(ci().Signer, ref.Digest, tenant)
	return ref
}

// repacked returns the good artifact with a manifest that was edited, and the blobs that the edit added.
func (h *hostile) repacked(edit func(*ocispec.Manifest), added ...oci.Blob) *artifact.Artifact {
	var manifest ocispec.Manifest
	must.Do(json.Unmarshal(h.good.Manifest.Data, &manifest))
	edit(&manifest)
	return &artifact.Artifact{Manifest: must.Get(oci.NewManifest(manifest.MediaType, manifest)), Blobs: append(added, h.good.Blobs...)}
}

func (h *hostile) withLayer(i int, layer oci.Blob) *artifact.Artifact {
	return h.repacked(func(m *ocispec.Manifest) { m.Layers[i] = layer.Descriptor }, layer)
}

// forged attaches to the good artifact the signatures that another registry has for it, after an edit of each.
func (h *hostile) forged(t *testing.T, scope string, edit func(*signature.Signed)) oci.DigestRef {
	elsewhere := inMemory(t)
	elsewhere.sign(ci().Signer, elsewhere.push(h.good).Digest, scope)
	ref := h.push(h.good)
	h.attach(ref.Digest, h.restored(ref, elsewhere.signatures(ref.Digest), edit))
	return ref
}

// restored stores signatures anew, as those of ref.
func (h *hostile) restored(ref oci.DigestRef, signatures []signature.Stored, edit func(*signature.Signed)) (out []signature.Stored) {
	for _, stored := range signatures {
		signed := must.Get(stored.Decode())
		edit(&signed)
		if stored.Place == signature.Referrer {
			signed.Bundle.GetDsseEnvelope().Payload = signed.Payload
			out = append(out, must.Get(signed.AsReferrer(ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, Digest: ref.Digest, Size: 1})))
		} else {
			out = append(out, must.Get(signed.InTag()))
		}
	}
	return out
}

func TestEachAlteredPartIsRefusedByName(t *testing.T) {
	t.Parallel()
	const mismatch = "does not match its digest"
	for name, test := range map[string]struct {
		arrange  func(*testing.T, *hostile) oci.DigestRef
		verifier *trust.Verifier // the default trusts ci
		kind     error
		want     []string
	}{
		"layer of files": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef { return h.signedThenAltered(h.good.Blobs[1], flipBit) },
			kind:    oci.ErrInvalid, want: []string{"its layer of files", mismatch},
		},
		"layer of a chart": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef { return h.signedThenAltered(h.good.Blobs[2], flipBit) },
			kind:    oci.ErrInvalid, want: []string{"its chart", mismatch},
		},
		"config": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef { return h.signedThenAltered(h.good.Blobs[0], flipBit) },
			kind:    oci.ErrInvalid, want: []string{"its config", mismatch},
		},
		"manifest": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef { return h.signedThenAltered(h.good.Manifest, flipBit) },
			kind:    oci.ErrInvalid, want: []string{"read manifest", mismatch},
		},
		"layer cut short by the registry": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				return h.signedThenAltered(h.good.Blobs[1], func(data []byte) []byte { return data[:len(data)-9] })
			},
			kind: oci.ErrInvalid, want: []string{"its layer of files", mismatch},
		},
		"signature": {
			arrange: func(t *testing.T, h *hostile) oci.DigestRef {
				return h.forged(t, tenant, func(s *signature.Signed) { s.Signature()[20] ^= 1 })
			},
			kind: oci.ErrUntrusted, want: []string{"does not match what it signs, so it was altered"},
		},
		"scope in the signed payload": {
			arrange: func(t *testing.T, h *hostile) oci.DigestRef {
				return h.forged(t, "tenant-b", func(s *signature.Signed) {
					s.Payload = bytes.ReplaceAll(s.Payload, []byte("tenant-b"), []byte(tenant))
				})
			},
			kind: oci.ErrUntrusted, want: []string{"does not match what it signs, so it was altered"},
		},
		"signature moved from another digest": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				good, evil := h.signed(h.good), h.push(must.Get(artifact.Pack(content("evil"))))
				h.attach(evil.Digest, h.restored(evil, h.signatures(good.Digest), func(*signature.Signed) {}))
				return evil
			},
			kind: oci.ErrUntrusted, want: []string{"was made for another digest"},
		},
		"wrong key": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				_, ref := h.publish(stranger().Signer, tenant, "good")
				return ref
			},
			kind: oci.ErrUntrusted, want: []string{"signed by key " + oci.Short(must.Get(trust.Fingerprint(stranger().Public))) + ", which is not trusted"},
		},
		"another tenant's scope": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				_, ref := h.publish(ci().Signer, "tenant-b", "good")
				return ref
			},
			kind: oci.ErrUntrusted, want: []string{`another scope than the namespace "tenant-a"`},
		},
		"one signer counted twice": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				ref := h.signed(h.good)
				h.sign(ci().Signer, ref.Digest, "")
				return ref
			},
			verifier: rules(trust.Rule{Threshold: 2, Signers: []trust.Signer{ci().as("ci"), manager().as("manager")}}),
			kind:     oci.ErrMissing, want: []string{"needs 2 different signers and has 1 (ci)", "sign it as manager"},
		},
		"no signature": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef { return h.push(h.good) },
			kind:    oci.ErrMissing, want: []string{"it has no signature", "left the signatures behind"},
		},
		"provenance in place of a signature": {
			arrange: func(t *testing.T, h *hostile) oci.DigestRef {
				elsewhere := inMemory(t)
				_, ref := elsewhere.publish(ci().Signer, "", "good")
				h.push(h.good)
				for _, stored := range elsewhere.signatures(ref.Digest) {
					if must.Get(must.Get(stored.Decode()).Claim()).Type == signature.TypeProvenance {
						h.attach(ref.Digest, []signature.Stored{stored})
					}
				}
				misplaced := elsewhere.signatures(ref.Digest, signature.AttestationTag)
				misplaced[0].Place = signature.SignatureTag
				h.attach(ref.Digest, misplaced)
				return h.Name().At(ref.Digest)
			},
			kind: oci.ErrMissing, want: []string{"it has no signature"},
		},
		"truncated archive, signed": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				layer := h.good.Blobs[1].Data
				return h.signed(h.withLayer(0, oci.NewBlob(artifact.FilesType, layer[:len(layer)/2])))
			},
			kind: oci.ErrInvalid, want: []string{"truncated archive"},
		},
		"files that the config does not name, signed": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				return h.signed(h.withLayer(0, must.Get(artifact.Pack(content("evil"))).Blobs[1]))
			},
			kind: oci.ErrInvalid, want: []string{"not the one that its config names"},
		},
		"chart that the config does not name, signed": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				return h.signed(h.withLayer(1, oci.NewBlob(artifact.ChartType, []byte("evil"))))
			},
			kind: oci.ErrInvalid, want: []string{"layers do not match its config", ".chart/a.tgz"},
		},
		"unknown format version, signed": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				return h.signed(h.repacked(func(m *ocispec.Manifest) { m.ArtifactType = "application/vnd.cattle.fleet.bundle.v2" }))
			},
			kind: oci.ErrInvalid, want: []string{`unknown format "application/vnd.cattle.fleet.bundle.v2"`, artifact.ErrUnknownFormat.Error()},
		},
		"container image, signed": {
			arrange: func(_ *testing.T, h *hostile) oci.DigestRef {
				return h.signed(h.repacked(func(m *ocispec.Manifest) { m.ArtifactType, m.Config.MediaType = "", ocispec.MediaTypeImageConfig }))
			},
			kind: oci.ErrInvalid, want: []string{ocispec.MediaTypeImageConfig, "not a Fleet bundle"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHostile(t)
			ref := test.arrange(t, h)
			verifier := test.verifier
			if verifier == nil {
				verifier = ci().Verifier()
			}
			before := len(h.server.Requests())
			_, err := pullOnce(ref, verifier)
			wantError(t, err, test.kind, append(test.want, oci.Short(ref.Digest))...)
			for _, request := range h.server.Requests()[before:] {
				for _, blob := range h.good.Blobs {
					if !errors.Is(test.kind, oci.ErrInvalid) && strings.HasSuffix(request.Path, blob.Descriptor.Digest.String()) {
						t.Errorf("the %s was fetched, though the signature had failed", blob.Descriptor.MediaType)
					}
				}
			}
		})
	}
}

// The control of the table above: the same means, with nothing altered, give an artifact that is accepted.
func TestUnalteredPartsPass(t *testing.T) {
	t.Parallel()
	h := newHostile(t)
	ref := h.forged(t, tenant, func(*signature.Signed) {})
	h.alter.Store(&alteration{h.good.Blobs[1].Descriptor.Digest, bytes.Clone})
	if _, err := pullOnce(ref, ci().Verifier()); err != nil {
		t.Error(err)
	}
}

func TestADamagedSignatureHidesNoOther(t *testing.T) {
	t.Parallel()
	h := newHostile(t)
	ref := h.signed(h.good)
	h.alter.Store(&alteration{h.signatures(ref.Digest, signature.SignatureTag)[0].Layer.Digest, flipBit})
	pulled, err := pullOnce(ref, ci().Verifier())
	if err != nil || len(pulled.Verified.Ignored()) != 1 {
		t.Errorf("%+v, %v", pulled, err)
	}
}

func FuzzSignature(f *testing.F) {
	s := inMemory(f)
	_, ref := s.publish(ci().Signer, tenant, "a")
	for _, stored := range s.signatures(ref.Digest) {
		f.Add(must.Get(json.Marshal(stored.Layer)), stored.Data, stored.Place == signature.Referrer)
	}
	f.Fuzz(func(t *testing.T, layer, data []byte, isReferrer bool) {
		stored := signature.Stored{Place: signature.SignatureTag, Data: data}
		if isReferrer {
			stored.Place = signature.Referrer
		}
		_ = json.Unmarshal(layer, &stored.Layer)
		if _, err := ci().Verifier().Verify(ref.Digest, []signature.Stored{stored}, trust.Namespace("tenant-b")); err == nil {
			t.Error("a signature was turned into one for another namespace")
		}
	})
}
