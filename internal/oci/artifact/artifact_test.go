package artifact

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/trust"
	"github.com/fleet/fleet/internal/testbed/must"
)

var update = flag.Bool("update", false, "write testdata/format1 again; only for a new format")

// blobs is a Source in memory.
type blobs map[digest.Digest][]byte

func (b blobs) Manifest(ctx context.Context, d digest.Digest) (oci.Blob, error) {
	data, err := b.Blob(ctx, ocispec.Descriptor{Digest: d})
	return oci.NewBlob("", data), err
}

func (b blobs) Blob(_ context.Context, desc ocispec.Descriptor) ([]byte, error) {
	if data, ok := b[desc.Digest]; ok {
		return data, nil
	}
	return nil, oci.ErrNotFound
}

func stored(a *Artifact) blobs {
	all := blobs{a.Digest(): a.Manifest.Data}
	for _, blob := range a.Blobs {
		all[blob.Descriptor.Digest] = blob.Data
	}
	return all
}

func read(source Source, d digest.Digest, limits bundle.Limits) (*bundle.Bundle, error) {
	reader, err := Open(context.Background(), source, must.Get(trust.Insecure().Verify(d, nil, trust.AnyNamespace())), limits)
	if err != nil {
		return nil, err
	}
	return reader.Bundle(context.Background())
}

// sample has every part of the format: values, a customization, a lock, a chart, and names that need PAX headers.
func sample() *bundle.Bundle {
	chart := bundle.NewChart([]byte("stands for a chart's archive, which is stored as it is"))
	config := must.Get(bundle.ParseConfig([]byte(`{
		"defaultNamespace": "shop",
		"helm": {"values": {"account": 12345678901234567890123, "ratio": 0.5, "text": "<é>\n", "off": null}},
		"targetCustomizations": [{"name": "prod", "clusterSelector": {"matchLabels": {"env": "prod"}}}],
		"overrideTargets": [],
		"charts": [{"path": ".chart/redis.tgz", "digest": "` + chart.Digest + `"}],
		"lock": [{"source": "oci://charts.example.com/redis", "version": "1.2.3", "digest": "` + chart.Digest + `"}]
	}`)))
	return &bundle.Bundle{Config: config, Charts: []bundle.Chart{chart}, Files: bundle.NewFiles(map[string][]byte{
		"deployment.yaml": []byte("kind: Deployment\n"),
		"empty":           {},
		"größe/" + strings.Repeat("long", 40) + ".yaml": []byte("kind: ConfigMap\r\n"),
	})}
}

// large has 6 MB of text and noise, since compressors that agree on small input differ on large.
func large() *bundle.Bundle {
	files := map[string][]byte{}
	for i := range 300 {
		var data []byte
		for line := 0; len(data) < 20_000; line++ {
			sum := sha256.Sum256(fmt.Append(nil, i, line))
			if i%10 == 0 {
				data = append(data, sum[:]...)
			} else {
				data = fmt.Appendf(data, "  key%d: %x # %s\n", sum[0], sum[:sum[1]%8], strings.Repeat("ab", int(sum[2]%20)))
			}
		}
		files[fmt.Sprintf("templates/%d/file%d.yaml", i%7, i)] = data
	}
	return &bundle.Bundle{Files: bundle.NewFiles(files)}
}

// If a content ID changes, every cluster gets a new digest for every bundle: that needs a new format. A digest alone
// changes with the compressor, after which only newly published content is affected.
func TestGoldenDigests(t *testing.T) {
	for name, test := range map[string]struct {
		bundle            *bundle.Bundle
		contentID, digest digest.Digest
	}{
		"sample": {sample(), "sha256:f4e5d7db7f7781af9cf513c860e4c798409a60a65add7c775517442d59cfed46", "sha256:a76a29145bb3b1e3524fc62f0dab8025592b81a89defdf18e7dfdcc928cb65ef"},
		"large":  {large(), "sha256:c97846868a844c260aba67a069cd6bd1f3ac44963bafb0b3d557980054fa0325", "sha256:ad19e36b9af5806da0c892517cfeb20b6aaa063cc65a302bed75785e97856ad6"},
	} {
		packed := must.Get(Pack(test.bundle))
		if packed.ContentID() != test.contentID || packed.Digest() != test.digest {
			t.Errorf("%s: content ID %s, digest %s; want %s, %s", name, packed.ContentID(), packed.Digest(), test.contentID, test.digest)
		}
		if id := must.Get(ContentID(test.bundle)); id != packed.ContentID() {
			t.Errorf("%s: ContentID gives %s, and Pack %s", name, id, packed.ContentID())
		}
	}
}

// The fixture stands for what is already in registries, which every later version has to read.
func TestStoredFormat1IsRead(t *testing.T) {
	const dir = "testdata/format1"
	if *update {
		packed := must.Get(Pack(sample()))
		set := must.Get(PackSet([]Entry{{Path: "shop", Digest: packed.Digest(), Size: packed.Manifest.Descriptor.Size}}))
		must.Do(os.MkdirAll(dir, 0o755))
		for name, blob := range map[string]oci.Blob{
			"set.json": set, "manifest.json": packed.Manifest,
			"config.json": packed.Blobs[0], "files.tar.gz": packed.Blobs[1], "chart": packed.Blobs[2],
		} {
			must.Do(os.WriteFile(filepath.Join(dir, name), blob.Data, 0o644))
		}
	}
	source := blobs{}
	for _, entry := range must.Get(os.ReadDir(dir)) {
		data := must.Get(os.ReadFile(filepath.Join(dir, entry.Name())))
		source[digest.FromBytes(data)] = data
	}
	index := must.Get(os.ReadFile(dir + "/set.json"))
	set := must.Get(ParseManifest(oci.NewBlob("", index)))
	if !set.IsSet() || len(set.Entries) != 1 || set.Entries[0].Path != "shop" {
		t.Fatalf("set = %+v", set)
	}
	if again := must.Get(PackSet(set.Entries)); string(again.Data) != string(index) {
		t.Errorf("the set is now packed as %s", again.Data)
	}
	got := must.Get(read(source, set.Entries[0].Digest, bundle.Limits{}))
	if diff := cmp.Diff(must.Get(Pack(sample())).Blobs[0], must.Get(Pack(got)).Blobs[0]); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(AllFiles(sample()), AllFiles(got), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if got.Config.OverrideTargets == nil {
		t.Error("an empty overrideTargets came back as none, which means something else")
	}
}

func TestRandomBundlesSurvivePacking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "B", "ü", "with space", "a.b", "-", strings.Repeat("x", 120), "日本"}
	for range 100 {
		files := map[string][]byte{}
		for i := range random.IntN(8) {
			name := fmt.Sprintf("%s/%s/%d", parts[random.IntN(len(parts))], parts[random.IntN(len(parts))], i)
			files[name] = []byte(strings.Repeat(parts[random.IntN(len(parts))], random.IntN(600)))
		}
		b := &bundle.Bundle{Files: bundle.NewFiles(files)}
		packed := must.Get(Pack(b))
		got := must.Get(read(stored(packed), packed.Digest(), bundle.Limits{}))
		if diff := cmp.Diff(fmt.Sprintf("%q", b.Files), fmt.Sprintf("%q", got.Files)); diff != "" {
			t.Fatal(diff)
		}
		if again := must.Get(Pack(got)); again.Digest() != packed.Digest() {
			t.Fatalf("packed again, %v has another digest", files)
		}
	}
}

func TestCanonicalJSON(t *testing.T) {
	for input, want := range map[string]string{
		`{ "b": [1, true, null], "a": {} }`: `{"a":{},"b":[1,true,null]}`,
		// The examples of RFC 8785, sections 3.2.2 and 3.2.3.
		`[333333333.33333329, 1E30, 4.50, 2e-3, 0.000000000000000000000000001]`: `[333333333.3333333,1e+30,4.5,0.002,1e-27]`,
		`"\u20ac$\u000F\u000aA'\u0042\u0022\u005c\\\"\/"`:                       `"€$\u000f\nA'B\"\\\\\"/"`,
		`{"\ufb33":1,"\ud83d\ude00":2,"\u20ac":3,"1":4,"\r":5}`:                 "{\"\\r\":5,\"1\":4,\"€\":3,\"😀\":2,\"\ufb33\":1}",

		`[9007199254740993, -123456789012345678901234567890]`: `[9007199254740993,-123456789012345678901234567890]`,
		`[-0, -0.0, 1.0, 1e2, 1e-7]`:                          `[0,0,1,100,1e-7]`,
		`"\u003c\u0026\u2028\u007f"`:                          "\"<&\u2028\u007f\"",
	} {
		if got := must.Get(canonicalize([]byte(input))); string(got) != want {
			t.Errorf("%s gives %s, want %s", input, got, want)
		}
	}
}

func TestSets(t *testing.T) {
	a, b := Entry{"a", digest.FromString("1"), 1}, Entry{"b", digest.FromString("1"), 1}
	if one, other := must.Get(PackSet([]Entry{a, b})), must.Get(PackSet([]Entry{b, a})); !cmp.Equal(one, other) {
		t.Error("the order of the entries changes the set")
	}
	if empty := must.Get(PackSet(nil)); !strings.Contains(string(empty.Data), `"manifests":[]`) {
		t.Errorf("an empty set is %s", empty.Data)
	}
	if _, err := PackSet([]Entry{a, b, a}); err == nil || !strings.Contains(err.Error(), `two bundles at the path "a"`) {
		t.Errorf("a repeated path: %v", err)
	}
	set := must.Get(PackSet([]Entry{a}))
	_, err := read(blobs{set.Descriptor.Digest: set.Data}, set.Descriptor.Digest, bundle.Limits{})
	if !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), "a set of bundles") {
		t.Errorf("a set read as a bundle: %v", err)
	}
}

func TestNothingIsReadWithoutProof(t *testing.T) {
	if _, err := Open(t.Context(), blobs{"": must.Get(Pack(sample())).Manifest.Data}, trust.Verified{}, bundle.Limits{}); !errors.Is(err, oci.ErrUntrusted) {
		t.Errorf("err = %v", err)
	}
}

func TestLimitsAreNamed(t *testing.T) {
	zeros := &bundle.Bundle{Files: bundle.Files{{Path: "a", Data: make([]byte, 1<<20)}, {Path: "b"}}}
	packed := must.Get(Pack(zeros))
	for flag, limits := range map[string]bundle.Limits{"--max-bundle-bytes": {MaxBytes: 1<<20 - 1}, "--max-bundle-files": {MaxFiles: 1}} {
		if _, err := read(stored(packed), packed.Digest(), limits); !errors.Is(err, oci.ErrInvalid) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
	if _, err := read(stored(packed), packed.Digest(), bundle.Limits{MaxBytes: 1 << 20, MaxFiles: 2}); err != nil {
		t.Errorf("at the limits: %v", err)
	}

	// The source has no layers, so only a refusal before the download passes.
	for _, size := range []int64{1 << 30, 1<<63 - 1} {
		var manifest ocispec.Manifest
		must.Do(json.Unmarshal(must.Get(Pack(sample())).Manifest.Data, &manifest))
		manifest.Layers[0].Size, manifest.Layers[1].Size = size, size
		data := must.Get(json.Marshal(manifest))
		if _, err := read(blobs{digest.FromBytes(data): data}, digest.FromBytes(data), bundle.Limits{}); !errors.Is(err, bundle.ErrLimit) {
			t.Errorf("layers of %d bytes: %v", size, err)
		}
	}
}

func TestCompareNamesWhatDiffers(t *testing.T) {
	rebuilt := sample()
	rebuilt.Config.DefaultNamespace, rebuilt.Config.TargetCustomizations[0].Name = "", "other"
	rebuilt.Files = append(bundle.Files{{Path: "added"}, {Path: "deployment.yaml", Data: []byte("edited")}}, rebuilt.Files[2:]...)
	want := []Difference{
		{File: "added", Change: OnlyInRebuilt},
		{File: "deployment.yaml", Change: Differs},
		{File: "empty", Change: OnlyInPublished},
		{Field: "defaultNamespace", Change: OnlyInPublished},
		{Field: "targetCustomizations[0].name", Change: Differs},
	}
	if diff := cmp.Diff(want, must.Get(Compare(sample(), rebuilt))); diff != "" {
		t.Error(diff)
	}
}

func FuzzRead(f *testing.F) {
	packed := must.Get(Pack(sample()))
	f.Add(packed.Manifest.Data, packed.Blobs[0].Data, packed.Blobs[1].Data)
	f.Fuzz(func(t *testing.T, manifest, config, files []byte) {
		source := stored(packed)
		source[packed.Digest()], source[packed.ContentID()], source[packed.Blobs[1].Descriptor.Digest] = manifest, config, files
		b, err := read(source, packed.Digest(), bundle.Limits{MaxBytes: 1 << 20})
		if err == nil {
			err = b.Validate()
		}
		if err != nil && !errors.Is(err, oci.ErrInvalid) && !errors.Is(err, oci.ErrNotFound) {
			t.Errorf("an error of no kind: %v", err)
		}
	})
}

func BenchmarkPack(b *testing.B) {
	content := large()
	b.SetBytes(6_000_000)
	for b.Loop() {
		must.Get(Pack(content))
	}
}

func BenchmarkRead(b *testing.B) {
	packed := must.Get(Pack(large()))
	b.SetBytes(6_000_000)
	for b.Loop() {
		must.Get(read(stored(packed), packed.Digest(), bundle.Limits{}))
	}
}
