// These tests take the subpackages together, against real registries and the stock cosign programs.
package oci_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

const (
	password = "pass word"
	tenant   = "tenant-a"
	commit   = "0123456789abcdef0123456789abcdef01234567"
)

type key struct {
	signing.KeyPair
	*signing.Signer
}

func newKey() key {
	pair := must.Get(signing.GenerateKey([]byte(password)))
	return key{pair, must.Get(signing.LoadKey(pair.Private, []byte(password)))}
}

// Keys are slow to make, so the tests share them.
var ci, manager, stranger = sync.OnceValue(newKey), sync.OnceValue(newKey), sync.OnceValue(newKey)

func (k key) as(name string) trust.Signer { return trust.Signer{Name: name, Key: string(k.Public)} }

func rules(list ...trust.Rule) *trust.Verifier {
	return must.Get(trust.NewVerifier(trust.Policy{Rules: list}))
}

func content(text string) *bundle.Bundle {
	chart := bundle.NewChart([]byte("a chart"))
	return &bundle.Bundle{
		Config: bundle.Config{
			Charts: []bundle.ChartRef{{Path: ".chart/a.tgz", Digest: chart.Digest}},
			Lock:   bundle.Lock{{Source: "oci://charts.example.com/a", Pin: bundle.Pin{Digest: chart.Digest}}},
		},
		Files:  bundle.Files{{Path: "map.yaml", Data: []byte(text)}},
		Charts: []bundle.Chart{chart},
	}
}

// site is a repository in a registry of its own.
type site struct {
	*registry.Repository
	server *registryserver.Registry
	client *registry.Client
}

func newSite(t testing.TB, options registryserver.Options) site {
	server := registryserver.New(t, options)
	client := must.Get(registry.NewClient(registry.Options{}))
	return site{client.Repository(oci.Repository{Host: server.Host, Path: "fleet/shop"}), server, client}
}

func inMemory(t testing.TB) site { return newSite(t, registryserver.Options{Referrers: true}) }

// onBothRegistries runs a test with the referrers API and without.
func onBothRegistries(t *testing.T, test func(*testing.T, site)) {
	for name, referrers := range map[string]bool{"with referrers": true, "without referrers": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, registryserver.Options{Referrers: referrers}))
		})
	}
}

// publish publishes a set of one bundle. A nil signer leaves it unsigned.
func (s site) publish(signer *signing.Signer, scope, text string) (set, member oci.DigestRef) {
	publisher := publish.Publisher{Client: s.client, Signer: signer}
	source := publish.Source{Repository: s.Name(), Scope: scope, URL: "https://git.example.com/shop", Commit: commit}
	result := must.Get(publisher.Publish(context.Background(), source, []publish.Bundle{{Path: "web", Content: content(text)}}))
	return result.Set, result.Bundles[0].Ref
}

func (s site) push(a *artifact.Artifact) oci.DigestRef {
	for _, blob := range a.Blobs {
		must.Do(s.PushBlob(context.Background(), blob))
	}
	must.Do(s.PushManifest(context.Background(), a.Manifest, ""))
	return s.Name().At(a.Digest())
}

func (s site) sign(signer *signing.Signer, d digest.Digest, scope string) {
	subject := must.Get(s.Manifest(context.Background(), d)).Descriptor
	must.Get(signer.Sign(context.Background(), s.Repository, signing.Request{Subject: subject, Scope: scope}))
}

func (s site) signatures(d digest.Digest, places ...signature.Place) []signature.Stored {
	return must.Get(signature.List(context.Background(), s, d, places...))
}

func (s site) attach(d digest.Digest, signatures []signature.Stored) {
	must.Do(signature.Attach(context.Background(), s, d, signatures))
}

func pullOnce(ref oci.DigestRef, verifier *trust.Verifier) (*pull.Pulled, error) {
	return must.Get(pull.New(pull.Options{})).Pull(context.Background(), ref, verifier, trust.Namespace(tenant))
}

// wantError checks that err is of that kind and no other, and holds each of the texts.
func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %v: %q", kind, texts)
	}
	for _, other := range []error{oci.ErrMissing, oci.ErrUntrusted, oci.ErrInvalid} {
		if errors.Is(err, other) != errors.Is(kind, other) {
			t.Errorf("want %v, but being %v is %t: %v", kind, other, errors.Is(err, other), err)
		}
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q: %v", text, err)
		}
	}
}

// intercept returns options for a registry behind a handler, which passes a request on by calling next.
func intercept(handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) registryserver.Options {
	return registryserver.Options{Referrers: true, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, next) })
	}}
}
