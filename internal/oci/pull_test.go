package oci_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/pull"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
)

// mustPull checks that a pull gives the bundle that content(text) made.
func mustPull(t *testing.T, puller *pull.Puller, ref oci.DigestRef, text string) {
	t.Helper()
	pulled, err := puller.Pull(t.Context(), ref, ci().Verifier(), trust.Namespace(tenant))
	if err != nil {
		t.Errorf("pull: %v", err)
	} else if got := string(pulled.Bundle.Files[0].Data); got != text || len(pulled.Bundle.Charts) != 1 {
		t.Errorf("pulled %q with %d charts, want %q", got, len(pulled.Bundle.Charts), text)
	}
}

func (s site) requestsDuring(work func()) int {
	before := len(s.server.Requests())
	work()
	return len(s.server.Requests()) - before
}

func TestTheCacheNeedsNoRegistryAndStillVerifies(t *testing.T) {
	t.Parallel()
	s, options := inMemory(t), pull.Options{CacheDir: t.TempDir()}
	_, ref := s.publish(ci().Signer, tenant, "a")
	// The signature's manifest and payload, and the bundle's manifest, config, files and chart.
	if n := s.requestsDuring(func() { mustPull(t, must.Get(pull.New(options)), ref, "a") }); n != 6 {
		t.Errorf("the first pull took %d requests", n)
	}
	restarted := must.Get(pull.New(options))
	if n := s.requestsDuring(func() { mustPull(t, restarted, ref, "a") }); n != 0 {
		t.Errorf("a pull after a restart took %d requests", n)
	}
	_, err := restarted.Pull(t.Context(), ref, manager().Verifier(), trust.Namespace(tenant))
	wantError(t, err, oci.ErrUntrusted, "not trusted")
	_, err = restarted.Pull(t.Context(), ref, ci().Verifier(), trust.Namespace("tenant-b"))
	wantError(t, err, oci.ErrUntrusted, "another scope")

	// Two namespaces that share a digest do not push each other's signature out.
	s.sign(ci().Signer, ref.Digest, "tenant-b")
	must.Get(restarted.Pull(t.Context(), ref, ci().Verifier(), trust.Namespace("tenant-b")))
	s.server.Down()
	mustPull(t, restarted, ref, "a")

	// A denial is not a wait, even with the registry away.
	denying := rules(trust.Rule{Signers: []trust.Signer{ci().as("ci")}, DeniedDigests: []string{ref.Digest.String()}})
	_, err = restarted.Pull(t.Context(), ref, denying, trust.Namespace(tenant))
	wantError(t, err, oci.ErrUntrusted, "denies this digest")
}

func TestTheCacheHealsItself(t *testing.T) {
	t.Parallel()
	s, dir := inMemory(t), filepath.Join(t.TempDir(), "cache")
	_, ref := s.publish(ci().Signer, tenant, "a")
	puller := must.Get(pull.New(pull.Options{CacheDir: dir}))
	mustPull(t, puller, ref, "a")
	heals := func(damage string) {
		t.Helper()
		if s.requestsDuring(func() { mustPull(t, puller, ref, "a") }) == 0 {
			t.Errorf("%s went unnoticed", damage)
		}
		if n := s.requestsDuring(func() { mustPull(t, puller, ref, "a") }); n != 0 {
			t.Errorf("after %s, a second pull still took %d requests", damage, n)
		}
	}
	entries := must.Get(os.ReadDir(dir))
	if len(entries) != 5 {
		t.Fatalf("the cache has %v", entries)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		intact := must.Get(os.ReadFile(path))
		for _, damaged := range [][]byte{flipBit(intact), intact[:len(intact)/2], nil} {
			must.Do(os.WriteFile(path, damaged, 0o600))
			heals("damage to " + entry.Name())
		}
	}
	must.Do(os.RemoveAll(dir))
	heals("the loss of the directory")
}

func TestTheCacheKeepsWhatWasUsedLastWithinItsSize(t *testing.T) {
	t.Parallel()
	const limit = 14 * 4096 // Three bundles of four files, and the chart that they share.
	s, dir := inMemory(t), t.TempDir()
	must.Do(os.WriteFile(filepath.Join(dir, "not-ours"), nil, 0o600))
	must.Do(os.WriteFile(filepath.Join(dir, "partial-1"), make([]byte, 2*limit), 0o600))
	puller := must.Get(pull.New(pull.Options{CacheDir: dir, CacheBytes: limit}))
	var refs []oci.DigestRef
	for i := range 8 {
		_, ref := s.publish(ci().Signer, tenant, fmt.Sprint(i))
		refs = append(refs, ref)
		mustPull(t, puller, ref, fmt.Sprint(i))
		if n := s.requestsDuring(func() { mustPull(t, puller, refs[0], "0") }); n != 0 {
			t.Errorf("the bundle in constant use took %d requests", n)
		}
	}
	if entries := must.Get(os.ReadDir(dir)); len(entries) != 14+1 {
		t.Errorf("the cache has %d files", len(entries))
	}
	var group sync.WaitGroup
	for i, ref := range refs {
		group.Go(func() { mustPull(t, puller, ref, fmt.Sprint(i)) })
	}
	group.Wait()
	must.Get(pull.New(pull.Options{CacheDir: dir, CacheBytes: 1}))
	if left := must.Get(fs.Glob(os.DirFS(dir), "*")); len(left) != 1 || left[0] != "not-ours" {
		t.Errorf("a smaller limit leaves %v", left)
	}
}

func TestABrokenCacheFailsNoPullAndIsLoggedOnce(t *testing.T) {
	t.Parallel()
	s, dir := inMemory(t), filepath.Join(t.TempDir(), "cache")
	_, ref := s.publish(ci().Signer, tenant, "a")
	var log bytes.Buffer
	puller := must.Get(pull.New(pull.Options{CacheDir: dir, Log: slog.New(slog.NewTextHandler(&log, nil))}))
	must.Do(os.Remove(dir))
	must.Do(os.WriteFile(dir, nil, 0o600))
	mustPull(t, puller, ref, "a")
	mustPull(t, puller, ref, "a")
	if lines := strings.Count(log.String(), "\n"); lines != 1 {
		t.Errorf("logged:\n%s", &log)
	}
}

func TestALaterSignatureLiftsAConfinement(t *testing.T) {
	t.Parallel()
	s, puller := inMemory(t), must.Get(pull.New(pull.Options{CacheDir: t.TempDir()}))
	_, ref := s.publish(ci().Signer, "", "a")
	verifier := rules(
		trust.Rule{Signers: []trust.Signer{ci().as("ci"), manager().as("manager")}, Threshold: 2},
		trust.Rule{Signers: []trust.Signer{ci().as("ci")}, ServiceAccount: "confined"},
	)
	account := func() string {
		return must.Get(puller.Pull(t.Context(), ref, verifier, trust.Namespace(tenant))).Verified.ServiceAccount()
	}
	before := account()
	s.sign(manager().Signer, ref.Digest, "")
	if after := account(); before != "confined" || after != "" {
		t.Errorf("the account went from %q to %q", before, after)
	}
}

func TestWhatIsMissingIsToldApart(t *testing.T) {
	t.Parallel()
	onBothRegistries(t, func(t *testing.T, s site) {
		_, ref := inMemory(t).publish(nil, "", "a")
		ref.Repository = s.Name()
		_, err := pullOnce(ref, ci().Verifier())
		wantError(t, err, oci.ErrMissing, "read manifest", "not found", "publish or mirror it")

		s.publish(nil, "", "a")
		_, err = pullOnce(ref, ci().Verifier())
		wantError(t, err, oci.ErrMissing, "it has no signature")
		if _, err := pullOnce(ref, trust.Insecure()); err != nil {
			t.Errorf("with verification off: %v", err)
		}

		s.server.Down()
		_, err = pullOnce(ref, ci().Verifier())
		wantError(t, err, oci.ErrMissing, s.server.Host, "that it is up")
	})
}

func TestTheDocumentLimitHasItsFlag(t *testing.T) {
	t.Parallel()
	_, ref := inMemory(t).publish(ci().Signer, tenant, "a")
	puller := must.Get(pull.New(pull.Options{Limits: bundle.Limits{MaxDocumentBytes: 200}}))
	for _, verifier := range []*trust.Verifier{ci().Verifier(), trust.Insecure()} {
		if _, err := puller.Pull(t.Context(), ref, verifier, trust.Namespace(tenant)); err == nil || !strings.Contains(err.Error(), "--max-document-bytes") {
			t.Errorf("err = %v", err)
		}
	}
}

func mirrorOf(origin, copied site) pull.Mirror {
	return pull.Mirror{From: origin.server.Host + "/fleet", To: copied.server.Host + "/fleet"}
}

func TestMirrorsAreTriedInOrder(t *testing.T) {
	t.Parallel()
	origin, down, lagging, whole, last := inMemory(t), inMemory(t), inMemory(t), inMemory(t), inMemory(t)
	tampered := newHostile(t)
	_, ref := origin.publish(ci().Signer, tenant, "good")
	tampered.signedThenAltered(tampered.good.Blobs[1], flipBit)
	whole.publish(ci().Signer, tenant, "good")
	down.server.Down()
	var mirrors []pull.Mirror
	for _, copied := range []site{down, lagging, tampered.site, whole, last} {
		mirrors = append(mirrors, mirrorOf(origin, copied))
	}
	n := origin.requestsDuring(func() { mustPull(t, must.Get(pull.New(pull.Options{Mirrors: mirrors})), ref, "good") })
	if n != 0 || len(last.server.Requests()) != 0 || len(lagging.server.Requests()) == 0 {
		t.Errorf("requests: %d to the origin, %v to the last mirror, %v to the second", n, last.server.Requests(), lagging.server.Requests())
	}

	// The origin comes last, unless it is forbidden.
	mustPull(t, must.Get(pull.New(pull.Options{Mirrors: mirrors[:3]})), ref, "good")
	only := func(mirrors ...pull.Mirror) (err error) {
		puller := must.Get(pull.New(pull.Options{Mirrors: mirrors, MirrorsOnly: true}))
		if n := origin.requestsDuring(func() { _, err = puller.Pull(t.Context(), ref, ci().Verifier(), trust.Namespace(tenant)) }); n != 0 {
			t.Errorf("with mirrorsOnly the origin got %d requests", n)
		}
		return err
	}
	wantError(t, only(mirrors[:2]...), oci.ErrMissing, down.server.Host, "that it is up", lagging.server.Host, "not found")
	wantError(t, only(mirrors[:3]...), oci.ErrInvalid, "does not match its digest")
	wantError(t, only(pull.Mirror{From: origin.server.Host + "/flee", To: whole.server.Host + "/flee"}), oci.ErrMissing, "no mirror is for")

	// A mirror with the content and no signature yet is a wait, and another's signature completes it.
	lagging.publish(nil, "", "good")
	wantError(t, only(mirrors[:2]...), oci.ErrMissing, "it has no signature", "not every copy answered")
	if err := only(mirrors[1:3]...); err != nil {
		t.Error(err)
	}
}

func TestMirrorsMapPrefixToPrefix(t *testing.T) {
	t.Parallel()
	origin, copied := inMemory(t), inMemory(t)
	_, ref := origin.publish(nil, "", "a")
	for _, test := range []struct{ from, to, path string }{
		{"", "", "fleet/shop"},
		{"/", "/site/a/", "site/a/fleet/shop"},
		{"/fleet", "", "shop"},
		{"/fleet/shop", "/flat", "flat"},
	} {
		copied.Repository = copied.client.Repository(oci.Repository{Host: copied.server.Host, Path: test.path})
		text := test.path
		_, there := copied.publish(ci().Signer, tenant, text)
		mirror := pull.Mirror{From: origin.server.Host + test.from, To: oci.Scheme + copied.server.Host + test.to}
		mustPull(t, must.Get(pull.New(pull.Options{Mirrors: []pull.Mirror{mirror}, MirrorsOnly: true})), ref.Repository.At(there.Digest), text)
	}
}

func TestEachMirrorHasItsOwnCAAndCredential(t *testing.T) {
	t.Parallel()
	origin := newSite(t, intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the origin was sent the mirror's credential")
		}
		next.ServeHTTP(w, r)
	}))
	copied := inMemory(t)
	_, there := copied.publish(ci().Signer, tenant, "a")
	host, ca := behindTLS(t, copied, "site", "secret")
	ref := origin.Name().At(there.Digest)
	credential := registry.Credential{Username: "site", Password: "secret"}
	mirror := pull.Mirror{From: origin.server.Host, To: host, CA: ca}

	// The origin's client is not used for a mirror, though here it has the very credential.
	client := must.Get(registry.NewClient(registry.Options{Credentials: registry.StaticCredentials(host, credential)}))
	_, err := must.Get(pull.New(pull.Options{Client: client, Mirrors: []pull.Mirror{mirror}})).Pull(t.Context(), ref, ci().Verifier(), trust.Namespace(tenant))
	wantError(t, err, oci.ErrMissing, "asks for a credential")

	mirror.Credential = credential
	mustPull(t, must.Get(pull.New(pull.Options{Mirrors: []pull.Mirror{mirror}})), ref, "a")
}

func TestMistakenMirrorsAreRefused(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]pull.Options{
		"there are no mirrors":   {MirrorsOnly: true},
		"mirror 1: from":         {Mirrors: []pull.Mirror{{To: "localhost"}}},
		"the only scheme is oci": {Mirrors: []pull.Mirror{{From: "localhost", To: "https://localhost"}}},
		"holds no certificate":   {Mirrors: []pull.Mirror{{From: "localhost", To: "localhost", CA: "ca.pem"}}},
	} {
		if _, err := pull.New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func BenchmarkPullFromCache(b *testing.B) {
	_, ref := inMemory(b).publish(ci().Signer, tenant, "a")
	puller := must.Get(pull.New(pull.Options{CacheDir: b.TempDir()}))
	for b.Loop() {
		must.Get(puller.Pull(b.Context(), ref, ci().Verifier(), trust.Namespace(tenant)))
	}
}
