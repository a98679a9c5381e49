package cli

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"

	"github.com/fleet/fleet/internal/builder/publish"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/artifact"
	"github.com/fleet/fleet/internal/oci/prune"
	"github.com/fleet/fleet/internal/oci/signature"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/must"
)

// version publishes a set whose bundle api never changes, and whose bundle web does.
func (d *depot) version(n int, tags ...string) *publish.Result {
	return d.publish(twoBundles(fmt.Sprintf("web:%d", n)), tags...)
}

func webOf(set *publish.Result) digest.Digest { return set.Bundles[1].Ref.Digest }

func (d *depot) wantGone(digests ...digest.Digest) {
	d.t.Helper()
	for _, gone := range digests {
		_, err := d.repository().Manifest(d.t.Context(), gone)
		signatures := must.Get(signature.List(d.t.Context(), d.repository(), gone))
		if err == nil || len(signatures) > 0 || slices.ContainsFunc(d.tags(), func(tag string) bool { return strings.Contains(tag, gone.Encoded()) }) {
			d.t.Errorf("%s is not all gone: reading it gives %v, and it has %d signatures", gone, err, len(signatures))
		}
	}
}

func (d *depot) wantWhole(digests ...digest.Digest) {
	d.t.Helper()
	for _, kept := range digests {
		bundleOK(d.t, "verify", d.repo+"@"+kept.String(), "--key", d.pub)
	}
}

func TestPruneDeletesWhatNoKeptSetNames(t *testing.T) {
	t.Parallel()
	for _, referrers := range []bool{true, false} {
		d := newDepot(t, referrers)
		moved, old, pinned := d.version(1, "main"), d.version(2, "v1.9.0"), d.version(3)
		review, current := d.version(4, "pr-7"), d.version(5, "main", "v1.10.0")
		d.pushImage("fleet/shop", "not-a-bundle")

		before := len(d.Writes())
		keep := "--keep=" + pinned.Set.Digest.String()
		wantSame(t, "a dry run", fmt.Sprintf("set %s\nbundle %s web\n", moved.Set.Digest, webOf(moved)), bundleOK(t, "prune", d.repo, keep, "--dry-run").stdout)
		bundleFails(t, "is not a pattern", "prune", d.repo, "--keep", "sha256:12")
		bundleFails(t, "check the digest", "prune", d.repo, "--keep", digest.FromString("").String())
		bundleFails(t, "check the repository's name", "prune", d.repo+"s")
		wantSame(t, "writes", before, len(d.Writes()))

		bundleOK(t, "prune", d.repo, keep)
		d.wantGone(moved.Set.Digest, webOf(moved))
		d.wantWhole(old.Set.Digest, review.Set.Digest)
		bundleOK(t, "prune", d.repo, keep, "--expire", "pr-*", "--keep-versions", "1")
		d.wantGone(old.Set.Digest, webOf(old), review.Set.Digest, webOf(review))
		d.wantWhole(pinned.Set.Digest, current.Set.Digest)
		wantSame(t, "people's tags", []string{"main", "not-a-bundle", "v1.10.0"},
			slices.DeleteFunc(d.tags(), func(tag string) bool { return artifact.IsFixedTag(tag) || strings.HasPrefix(tag, "sha256-") }))
	}
}

func TestPruneSparesAPushUnderWayAndFinishesAnInterruptedRun(t *testing.T) {
	t.Parallel()
	d := newDepot(t, false)
	old, current := d.version(1, "main"), d.version(2, "main")
	d.failWhen(func(r *http.Request) bool {
		return r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, ".sig")
	})
	bundleFails(t, "not everything was deleted", "prune", d.repo)
	d.failing.Store(nil)
	bundleOK(t, "prune", d.repo)
	d.wantGone(old.Set.Digest)
	d.wantWhole(webOf(old))

	inventory := must.Get(prune.Survey(t.Context(), d.repository()))
	loose := inventory.Unneeded(func(a prune.Artifact) bool { return len(a.Tags) > 0 })
	wantSame(t, "bundles in no set", 1, len(loose))
	again := d.version(1)
	wantSame(t, "removed although a new set names it", 0, len(must.Get(inventory.Remove(t.Context(), loose))))
	must.Do(d.repository().DeleteManifest(t.Context(), again.Set.Digest))
	bundleOK(t, "prune", d.repo, "--loose")
	d.wantGone(webOf(old))
	d.wantWhole(current.Set.Digest)
}

func TestPruneKeepsWhatAHubNames(t *testing.T) {
	t.Parallel()
	hub, d := sharedHub(t), newDepot(t, true)
	var sets []*publish.Result
	for n := range 6 {
		sets = append(sets, d.version(n, "main"))
	}
	// The hub knows the repository by another name, as it does a mirror's origin.
	origin := oci.Repository{Host: "registry.example.com", Path: "shop"}
	must.Do(hub.Apply(t.Context(), fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: pruned}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: Bundle, metadata: {name: a, namespace: pruned}, spec: {artifact: {repository: %[1]s, digest: "%[2]s"}}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: ClusterRecord, metadata: {name: a, namespace: pruned}, spec: {entries: [{bundle: a/a, stamp: 1, artifact: "%[1]s@%[3]s"}]}}
---
{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: a, namespace: pruned, labels: {%[6]s: "true"}}, revision: 1, data: {artifact: {digest: "%[4]s"}}}
---
{apiVersion: fleet.cattle.io/v1alpha1, kind: OCIRepo, metadata: {name: a, namespace: pruned}, spec: {repo: "oci://%[1]s@%[5]s"}}
`, origin, webOf(sets[0]), webOf(sets[1]), webOf(sets[2]), sets[3].Set.Digest, protocol.RevisionLabel)))
	bundleOK(t, "prune", d.repo, "--kubeconfig", hub.Kubeconfig, "--loose")
	d.wantWhole(webOf(sets[0]), webOf(sets[1]), webOf(sets[2]), sets[3].Set.Digest, sets[5].Set.Digest)
	d.wantGone(sets[0].Set.Digest, sets[4].Set.Digest, webOf(sets[4]))
}
