package publish

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/registry"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/oci/signing"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/registryserver"
)

func newSigner() *signing.Signer {
	return must.Get(signing.LoadKey(must.Get(signing.GenerateKey(nil)).Private, nil))
}

var ours, theirs = sync.OnceValue(newSigner), sync.OnceValue(newSigner)

// fixture is a publisher with a source in a registry of its own.
type fixture struct {
	*Publisher
	t      testing.TB
	server *registryserver.Registry
	source Source
	repo   *registry.Repository
}

func newFixture(t testing.TB, options registryserver.Options) *fixture {
	server := registryserver.New(t, options)
	publisher := &Publisher{Client: must.Get(registry.NewClient(registry.Options{})), Signer: ours()}
	name := oci.Repository{Host: server.Host, Path: "fleet/shop"}
	source := Source{Repository: name, Scope: "tenant", URL: "https://me:hunter2@git.example.com/shop", Commit: "first"}
	return &fixture{publisher, t, server, source, publisher.repository(name)}
}

func at(path, text string) Bundle {
	chart := bundle.NewChart([]byte("a chart that they all share"))
	return Bundle{Path: path, Content: &bundle.Bundle{
		Config: bundle.Config{
			Charts: []bundle.ChartRef{{Path: ".chart/a.tgz", Digest: chart.Digest}},
			Lock:   bundle.Lock{{Source: "oci://charts.example.com/a", Pin: bundle.Pin{Digest: chart.Digest}}},
		},
		Files:  bundle.Files{{Path: "map.yaml", Data: []byte(text)}},
		Charts: []bundle.Chart{chart},
	}}
}

// publish also returns the requests that wrote.
func (f *fixture) publish(bundles ...Bundle) (*Result, []registryserver.Request) {
	before := len(f.server.Writes())
	result := must.Get(f.Publish(f.t.Context(), f.source, bundles, "main"))
	return result, f.server.Writes()[before:]
}

func (f *fixture) whole(ref oci.DigestRef) bool {
	return must.Get(f.Whole(f.t.Context(), ref, f.source.Scope))
}

func (f *fixture) tagged(tag string) digest.Digest {
	return must.Get(f.repo.Tagged(f.t.Context(), tag)).Descriptor.Digest
}

func (f *fixture) provenance(ref oci.DigestRef) (all []signature.Provenance) {
	for _, statement := range ours().Verifier().Examine(ref.Digest, must.Get(signature.List(f.t.Context(), f.repo, ref.Digest))) {
		if p := statement.Claim.Provenance(); p != nil && statement.Problem == "" {
			all = append(all, *p)
		}
	}
	return all
}

// lose deletes a manifest or blob, as a registry's clean-up might.
func (f *fixture) lose(kind string, d digest.Digest) {
	address := fmt.Sprintf("http://%s/v2/fleet/shop/%s/%s", f.server.Host, kind, d)
	response, err := http.DefaultClient.Do(must.Get(http.NewRequestWithContext(f.t.Context(), http.MethodDelete, address, http.NoBody)))
	must.OK(f.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		f.t.Fatalf("delete %s: %s", address, response.Status)
	}
}

func TestOnlyWhatChangedIsUploaded(t *testing.T) {
	for _, referrers := range []bool{true, false} {
		f := newFixture(t, registryserver.Options{Referrers: referrers})
		first, _ := f.publish(at("web", "1"), at("db", "2"), at("twin", "2"))
		f.source.Commit = "second"
		again, writes := f.publish(at("web", "1"), at("db", "2"), at("twin", "2"))
		if len(writes) != 0 || again.Set != first.Set || again.Bundles[0].Uploaded || !first.Bundles[0].Uploaded {
			t.Errorf("an unchanged source wrote %v, and gave %+v", writes, again)
		}

		changed, writes := f.publish(at("web", "3"), at("db", "2"), at("twin", "2"))
		if changed.Set == first.Set || f.tagged("main") != changed.Set.Digest || f.tagged(artifact.SetTag(first.Set.Digest)) != first.Set.Digest {
			t.Error("the given tag alone should follow the new set")
		}
		for _, write := range writes {
			if strings.Contains(write.Path, first.Bundles[1].Ref.Digest.Encoded()) {
				t.Errorf("%v is for a bundle that did not change", write)
			}
		}

		want := signature.Provenance{
			Source: "https://git.example.com/shop", Commit: "second", Path: "web", Builder: "dev",
			Inputs: []signature.Input{{URI: "oci://charts.example.com/a", Pin: at("", "").Content.Charts[0].Digest}},
		}
		if diff := cmp.Diff([]signature.Provenance{want, want}, f.provenance(changed.Bundles[0].Ref)); diff != "" {
			t.Error(diff)
		}
		if shared := f.provenance(changed.Bundles[1].Ref); len(shared) != 4 || slices.ContainsFunc(shared, func(p signature.Provenance) bool { return p.Commit != "first" }) {
			t.Errorf("two paths with one content should each name the first commit, in both forms: %+v", shared)
		}
	}
}

// docs/artifacts.md gives these counts.
func TestRequestsForAnUnchangedBundle(t *testing.T) {
	f := newFixture(t, registryserver.Options{Referrers: true})
	published := must.Get(f.PublishBundle(t.Context(), f.source, at("web", "1")))
	for want, b := range map[int]Bundle{16: at("web", "1"), 6: {Path: "web", Keep: published.Ref.Digest}} {
		before := len(f.server.Requests())
		must.Get(f.PublishBundle(t.Context(), f.source, b))
		if got := len(f.server.Requests()) - before; got != want {
			t.Errorf("%d requests, want %d", got, want)
		}
	}
}

// docs/artifacts.md gives these counts too. What all bundles share is dealt with once, so is no part of them.
func TestRequestsForANewBundle(t *testing.T) {
	for referrers, want := range map[bool]int{true: 30, false: 32} {
		cost := func(count int) int {
			f := newFixture(t, registryserver.Options{Referrers: referrers})
			var bundles []Bundle
			for i := range count {
				bundles = append(bundles, at(fmt.Sprint(i), fmt.Sprint(i)))
			}
			f.publish(bundles...)
			// How often a registry is asked for an API that it lacks depends on who asks first.
			return len(slices.DeleteFunc(f.server.Requests(), func(r registryserver.Request) bool {
				return !referrers && strings.Contains(r.Path, "/referrers/")
			}))
		}
		if got := cost(4) - cost(1); got != 3*want {
			t.Errorf("with the referrers API %t, 3 more bundles took %d more requests, want %d each", referrers, got, want)
		}
	}
}

// The registry fails at each write in turn. Whatever a tag then names is whole and signed, and a second try finishes.
func TestAnInterruptedPublishLeavesNoTagOnAnUnfinishedArtifact(t *testing.T) {
	var allowed atomic.Int64
	f := newFixture(t, registryserver.Options{Referrers: true, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut && allowed.Add(-1) < 0 {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
	}})
	for limit, finished := int64(0), false; !finished; limit++ {
		f.source.Repository.Path = fmt.Sprint("try", limit)
		f.repo = f.repository(f.source.Repository)
		bundles := []Bundle{at("web", fmt.Sprint(limit))}
		allowed.Store(limit)
		_, err := f.Publish(t.Context(), f.source, bundles, "main")
		if finished = err == nil; finished && limit < 20 {
			t.Fatalf("it took only %d writes", limit)
		}
		tags, _ := f.repo.Tags(t.Context()) // There may be no repository yet.
		for _, tag := range tags {
			if !strings.HasPrefix(tag, "sha256-") && !f.whole(f.source.Repository.At(f.tagged(tag))) {
				t.Errorf("after %d writes, %s names something unfinished", limit, tag)
			}
		}
		allowed.Store(1000)
		result, _ := f.publish(bundles...)
		for _, ref := range []oci.DigestRef{result.Set, result.Bundles[0].Ref} {
			if stored := must.Get(signature.List(t.Context(), f.repo, ref.Digest)); len(stored) != 4 {
				t.Errorf("resumed after %d writes, it has %d signatures and attestations", limit, len(stored))
			}
		}
	}
}

// recompressed is the artifact that another compressor makes of the same content.
func recompressed(b *bundle.Bundle) *artifact.Artifact {
	packed := must.Get(artifact.Pack(b))
	var layer bytes.Buffer
	zipper := must.Get(gzip.NewWriterLevel(&layer, gzip.NoCompression))
	must.Get(io.Copy(zipper, must.Get(gzip.NewReader(bytes.NewReader(packed.Blobs[1].Data)))))
	must.Do(zipper.Close())
	packed.Blobs[1] = oci.NewBlob(artifact.FilesType, layer.Bytes())
	var manifest ocispec.Manifest
	must.Do(json.Unmarshal(packed.Manifest.Data, &manifest))
	manifest.Layers[0] = packed.Blobs[1].Descriptor
	packed.Manifest = must.Get(oci.NewManifest(manifest.MediaType, manifest))
	return packed
}

func TestTheContentTagIsReusedOnlyIfOursAndTrue(t *testing.T) {
	web := at("web", "1")
	fresh, tag := must.Get(artifact.Pack(web.Content)), artifact.ContentTag(must.Get(artifact.ContentID(web.Content)))
	for name, test := range map[string]struct {
		tagged *artifact.Artifact
		signer *signing.Signer
		reused bool
	}{
		"ours, compressed otherwise": {recompressed(web.Content), ours(), true},
		"a stranger's":               {recompressed(web.Content), theirs(), false},
		"ours, of other content":     {must.Get(artifact.Pack(at("web", "2").Content)), ours(), false},
	} {
		f := newFixture(t, registryserver.Options{Referrers: true})
		for _, blob := range test.tagged.Blobs {
			must.Do(f.repo.PushBlob(t.Context(), blob))
		}
		must.Do(f.repo.PushManifest(t.Context(), test.tagged.Manifest, tag))
		must.Get(test.signer.Sign(t.Context(), f.repo, signing.Request{Subject: test.tagged.Manifest.Descriptor}))

		result, _ := f.publish(web)
		want := test.tagged.Digest()
		if !test.reused {
			want = f.tagged(artifact.BundleTag(fresh.Digest()))
		}
		if got := result.Bundles[0].Ref.Digest; got != want || f.tagged(tag) != test.tagged.Digest() || !f.whole(result.Set) {
			t.Errorf("%s: published %s, want %s with the tag unmoved", name, got, want)
		}
		if _, writes := f.publish(web); len(writes) != 0 {
			t.Errorf("%s: publishing again wrote %v", name, writes)
		}
	}
}

func TestWhatARegistryLosesIsNoticedAndPublishedAgain(t *testing.T) {
	f := newFixture(t, registryserver.Options{})
	web := at("web", "1")
	first, _ := f.publish(web)
	ref, packed := first.Bundles[0].Ref, must.Get(artifact.Pack(web.Content))
	f.source.Commit = "second"
	for name, lose := range map[string]func(){
		"the set":    func() { f.lose("manifests", first.Set.Digest) },
		"a manifest": func() { f.lose("manifests", ref.Digest) },
		"a config":   func() { f.lose("blobs", packed.ContentID()) },
		"a chart":    func() { f.lose("blobs", packed.Blobs[2].Descriptor.Digest) },
		"the signatures": func() {
			for _, stored := range must.Get(signature.List(t.Context(), f.repo, ref.Digest)) {
				if stored.Place != signature.AttestationTag {
					f.lose("blobs", stored.Layer.Digest)
				}
			}
		},
	} {
		lose()
		if f.whole(first.Set) {
			t.Errorf("whole without %s", name)
		}
		if again, _ := f.publish(web); again.Set != first.Set || !f.whole(first.Set) || f.tagged("main") != first.Set.Digest {
			t.Errorf("%s did not come back", name)
		}
	}
	if all := f.provenance(ref); len(all) != 2 || all[0].Commit != "first" || all[1].Commit != "first" {
		t.Errorf("a lost form of the provenance should be made from the other: %+v", all)
	}

	f.server.Down()
	if _, err := f.Whole(t.Context(), first.Set, f.source.Scope); !errors.Is(err, oci.ErrMissing) {
		t.Errorf("a registry that is away has lost nothing: %v", err)
	}
}

func TestOnlyOurOwnDigestsAreKeptOrRead(t *testing.T) {
	f := newFixture(t, registryserver.Options{Referrers: true})
	first, _ := f.publish(at("web", "1"), at("db", "2"))
	kept, writes := f.publish(Bundle{Path: "web", Keep: first.Bundles[0].Ref.Digest}, at("db", "2"))
	if kept.Set != first.Set || len(writes) != 0 {
		t.Errorf("keeping a digest wrote %v", writes)
	}
	config := must.Get(f.Config(t.Context(), first.Bundles[0].Ref, f.source.Scope))
	if diff := cmp.Diff(at("", "").Content.Config.Lock, config.Lock); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(at("", "1").Content, must.Get(f.Read(t.Context(), first.Bundles[0].Ref, f.source.Scope))); diff != "" {
		t.Error(diff)
	}

	otherScope := f.source
	otherScope.Scope = "other"
	for name, d := range map[string]digest.Digest{
		"absent":           digest.FromString("absent"),
		"malformed":        "latest",
		"a set":            first.Set.Digest,
		"another key's":    must.Get((&Publisher{Client: f.Client, Signer: theirs()}).PublishBundle(t.Context(), f.source, at("a", "3"))).Ref.Digest,
		"unsigned":         must.Get((&Publisher{Client: f.Client}).PublishBundle(t.Context(), f.source, at("a", "4"))).Ref.Digest,
		"another tenant's": must.Get(f.PublishBundle(t.Context(), otherScope, at("a", "5"))).Ref.Digest,
	} {
		result, _ := f.publish(Bundle{Path: "web", Keep: d}, at("db", "2"))
		if !slices.Equal(result.Lost, []string{"web"}) || len(result.Bundles) != 1 {
			t.Errorf("%s was kept: %+v", name, result)
		}
		if _, err := f.Config(t.Context(), f.source.Repository.At(d), f.source.Scope); err == nil {
			t.Errorf("the lock of %s was read", name)
		}
	}
}

func TestCountersignSignsTheSetAndItsBundles(t *testing.T) {
	f := newFixture(t, registryserver.Options{Referrers: true})
	result, _ := f.publish(at("web", "1"), at("db", "2"))
	second := &Publisher{Client: f.Client, Signer: theirs()}
	for _, added := range []bool{true, false} {
		want := []Countersigned{{result.Bundles[1].Ref, "db", added}, {result.Bundles[0].Ref, "web", added}, {result.Set, "", added}}
		if diff := cmp.Diff(want, must.Get(second.Countersign(t.Context(), result.Set, "tenant"))); diff != "" {
			t.Error(diff)
		}
	}
	if !must.Get(second.Whole(t.Context(), result.Set, "tenant")) || !f.whole(result.Set) {
		t.Error("both signers should find their signatures")
	}
	_, err := theirs().Verifier().VerifyIn(t.Context(), f.repo, result.Set.Digest, trust.Namespace("other"))
	if !errors.Is(err, oci.ErrUntrusted) {
		t.Errorf("in another namespace: %v", err)
	}
}

func TestReservedTagsAreRefusedBeforeAnyRequest(t *testing.T) {
	f := newFixture(t, registryserver.Options{Referrers: true})
	d := digest.FromString("")
	for _, tag := range []string{artifact.ContentTag(d), artifact.SetTag(d), artifact.BundleTag(d), signature.SignatureTag.Tag(d)} {
		if _, err := f.Publish(t.Context(), f.source, []Bundle{at("web", "1")}, tag); err == nil || len(f.server.Requests()) != 0 {
			t.Errorf("%s: %v", tag, err)
		}
	}
	if err := artifact.CheckTag("set-1"); err != nil {
		t.Error(err)
	}
}

func TestProvenanceHasNoCredentials(t *testing.T) {
	for url, want := range map[string]string{
		"https://token@git.example.com/a":         "https://git.example.com/a",
		"https://me:p@ss/w?rd%@git.example.com/a": "https://git.example.com/a",
		"https://git.example.com/a?token=secret":  "https://git.example.com/a",
		"git@git.example.com:a/b.git":             "git@git.example.com:a/b.git",
	} {
		if got := withoutCredentials(url); got != want {
			t.Errorf("%s gives %s", url, got)
		}
	}
}

func BenchmarkPublishUnchanged(b *testing.B) {
	f := newFixture(b, registryserver.Options{Referrers: true})
	var bundles []Bundle
	for i := range 50 {
		bundles = append(bundles, at(fmt.Sprint(i), fmt.Sprint(i)))
	}
	f.publish(bundles...)
	before := len(f.server.Requests())
	for b.Loop() {
		must.Get(f.Publish(b.Context(), f.source, bundles))
	}
	b.ReportMetric(float64(len(f.server.Requests())-before)/float64(b.N*len(bundles)), "requests/bundle")
}
