package agent_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

// forger publishes artifacts part by part, to a registry that serves some digests changed.
type forger struct {
	*site
	repository *registry.Repository
	changes    sync.Map
}

func newForger(s *site) *forger {
	f := &forger{site: s}
	s.registry = registryserver.New(s.TB, registryserver.Options{Referrers: true, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			change, changed := f.changes.Load(filepath.Base(r.URL.Path))
			if !changed || r.Method != http.MethodGet || strings.Contains(r.URL.Path, "/referrers/") {
				next.ServeHTTP(w, r)
				return
			}
			honest := httptest.NewRecorder()
			next.ServeHTTP(honest, r)
			w.Header().Set("Content-Type", honest.Header().Get("Content-Type"))
			w.Header().Set("Docker-Content-Digest", filepath.Base(r.URL.Path))
			_, _ = w.Write(change.(func([]byte) []byte)(honest.Body.Bytes()))
		})
	}})
	f.repository = must.Get(registry.NewClient(registry.Options{})).Repository(oci.Repository{Host: s.registry.Host, Path: "fleet/app"})
	return f
}

func (f *forger) push(a *artifact.Artifact) {
	for _, blob := range a.Blobs {
		must.OK(f, f.repository.PushBlob(f.Context(), blob))
	}
	must.OK(f, f.repository.PushManifest(f.Context(), a.Manifest, ""))
}

func (f *forger) sign(into *registry.Repository, a *artifact.Artifact, scope string, signers ...*signing.Signer) {
	for _, signer := range signers {
		must.Get(signer.Sign(f.Context(), into, signing.Request{Subject: a.Manifest.Descriptor, Scope: f.expand(scope)}))
	}
}

func (f *forger) approve(a *artifact.Artifact) { f.sign(f.repository, a, "$NS", trusted, stranger) }

func (f *forger) serveChanged(a *artifact.Artifact, part oci.Blob, change func([]byte) []byte) {
	f.approve(a)
	f.changes.Store(part.Descriptor.Digest.String(), change)
}

// transplant gives an artifact the signatures that were made for of, after an edit of each.
func (f *forger) transplant(a, of *artifact.Artifact, edit func(*signature.Signed)) {
	elsewhere := must.Get(registry.NewClient(registry.Options{})).Repository(oci.Repository{Host: f.registry.Host, Path: "elsewhere"})
	must.OK(f, elsewhere.PushManifest(f.Context(), of.Manifest, ""))
	f.sign(elsewhere, of, "$NS", trusted, stranger)
	var moved []signature.Stored
	for _, stored := range must.Get(signature.List(f.Context(), elsewhere, of.Manifest.Descriptor.Digest, signature.SignatureTag)) {
		signed := must.Get(stored.Decode())
		edit(&signed)
		moved = append(moved, must.Get(signed.InTag()))
	}
	must.OK(f, signature.Attach(f.Context(), f.repository, a.Manifest.Descriptor.Digest, moved))
}

func (f *forger) repack(a *artifact.Artifact, edit func(*ocispec.Manifest)) {
	var manifest ocispec.Manifest
	must.OK(f, json.Unmarshal(a.Manifest.Data, &manifest))
	edit(&manifest)
	a.Manifest = must.Get(oci.NewManifest(manifest.MediaType, manifest))
	f.push(a)
	f.approve(a)
}

func flipBit(data []byte) []byte {
	data = bytes.Clone(data)
	data[len(data)/2] ^= 1
	return data
}

func TestEachKindOfTamperingLeavesTheRunningReleaseUntouched(t *testing.T) {
	s := newSite(t)
	f := newForger(s)
	s.options.TrustFile = filepath.Join(t.TempDir(), "trust.yaml")
	rules := fmt.Sprintf("rules: [{threshold: 2, signers: [{key: %q}, {key: %q}]}]", trusted.PublicKey(), stranger.PublicKey())
	must.OK(s, os.WriteFile(s.options.TrustFile, []byte(rules), 0o600))
	pack := func(value string) *artifact.Artifact {
		packed := must.Get(artifact.Pack(s.read(raw("", configMap("a", "v: "+value)))))
		f.push(packed)
		return packed
	}
	point := func(a *artifact.Artifact) v1alpha1.Entry {
		return s.write(v1alpha1.Entry{Bundle: s.ns + "/app", Artifact: f.repository.Name().At(a.Manifest.Descriptor.Digest).String()})
	}
	good := pack("good")
	f.approve(good)
	s.start().await(point(good), "Ready")
	s.takeWrites()

	type A = *artifact.Artifact
	for _, test := range []struct {
		name, reason, message string
		tamper                func(A)
	}{
		{"layer", "InvalidArtifact", "its layer of files", func(a A) { f.serveChanged(a, a.Blobs[1], flipBit) }},
		{"config", "InvalidArtifact", "its config", func(a A) { f.serveChanged(a, a.Blobs[0], flipBit) }},
		{"manifest", "InvalidArtifact", "read manifest", func(a A) { f.serveChanged(a, a.Manifest, flipBit) }},
		{"truncated", "InvalidArtifact", "its layer of files", func(a A) {
			f.serveChanged(a, a.Blobs[1], func(data []byte) []byte { return data[:len(data)-9] })
		}},
		{"signature", "UntrustedSigner", "altered", func(a A) { f.transplant(a, a, func(s *signature.Signed) { s.Signature()[20] ^= 1 }) }},
		{"moved", "UntrustedSigner", "made for another digest", func(a A) { f.transplant(a, good, func(*signature.Signed) {}) }},
		{"key", "UntrustedSigner", "key", func(a A) { f.sign(f.repository, a, "$NS", must.Get(newSigner())) }},
		{"scope", "UntrustedSigner", "another scope", func(a A) { f.sign(f.repository, a, "another-tenant", trusted, stranger) }},
		{"twice", "WaitArtifact", "needs 2 different signers and has 1", func(a A) {
			f.sign(f.repository, a, "$NS", trusted)
			f.sign(f.repository, a, "", trusted)
		}},
		{"format", "AgentTooOld", "bundle.v2", func(a A) {
			f.repack(a, func(m *ocispec.Manifest) { m.ArtifactType = strings.Replace(m.ArtifactType, "v1", "v2", 1) })
		}},
	} {
		tampered := pack(test.name)
		test.tamper(tampered)
		s.await(point(tampered), test.reason, test.message)
		if writes := s.releaseWrites(); len(writes) > 0 {
			t.Errorf("%s: the agent wrote %v", test.name, writes)
		}
		s.wantData("a", "[v:good]")
		s.wantRevisions("app", "1:deployed")
	}
}

// releaseWrites returns the agent's writes to the releases' namespace since the last call.
func (s *site) releaseWrites() (writes []string) {
	for _, write := range s.takeWrites() {
		if strings.Contains(write+"/", "/namespaces/"+s.ns+"/") {
			writes = append(writes, write)
		}
	}
	return writes
}
