package sweep

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/names"
	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/oci/prune"
)

// maxOrphans is how many an agent reports. One that reports as many may have more, of any namespace.
const maxOrphans = 20

// view is what the hub says at one time.
type view struct {
	*prune.InUse
	// owners holds the source or inline Bundle that each repository is for.
	owners map[oci.Repository]types.NamespacedName
	// held are the repositories of which the hub may not know the newest content.
	held map[oci.Repository]bool
	// lagging holds the time up to which some cluster may have got a digest that no record names any longer.
	lagging map[oci.Repository]time.Time
	// orphans holds when each orphan was first seen.
	orphans map[orphan]time.Time
}

// orphan is a release that has no entry. Its namespace is empty if even that is not known.
type orphan struct {
	cluster         types.NamespacedName
	namespace, name string
}

// readHub fails unless it has read everything. known holds the orphans of the last view.
func readHub(ctx context.Context, hub client.Reader, known map[orphan]time.Time) (*view, error) {
	use, err := prune.ReadHub(ctx, hub)
	if err != nil {
		return nil, err
	}
	v := &view{
		InUse: use, owners: map[oci.Repository]types.NamespacedName{}, held: map[oci.Repository]bool{},
		lagging: map[oci.Repository]time.Time{}, orphans: map[orphan]time.Time{},
	}
	return v, errors.Join(
		listing.Each(ctx, hub, &v1alpha1.GitRepoList{}, func(repo *v1alpha1.GitRepo) { v.addSource(repo) }),
		listing.Each(ctx, hub, &v1alpha1.HelmOpList{}, func(op *v1alpha1.HelmOp) { v.addSource(op) }),
		listing.Each(ctx, hub, &v1alpha1.BundleList{}, v.addBundle),
		listing.Each(ctx, hub, &v1alpha1.ClusterRecordList{}, v.addRecord),
		listing.Each(ctx, hub, &v1alpha1.ClusterList{}, func(cluster *v1alpha1.Cluster) { v.addCluster(cluster, known) }),
	)
}

// claim notes a repository if it has the name that the builder gives it.
func (v *view) claim(owner client.Object, reference string) (ref oci.DigestRef) {
	ref, err := oci.ParseDigestRef(reference)
	if err == nil && strings.HasSuffix("/"+ref.Repository.Path, "/"+owner.GetNamespace()+"/"+names.Concat(owner.GetName())) {
		v.owners[ref.Repository] = client.ObjectKeyFromObject(owner)
	}
	return ref
}

func (v *view) addSource(source v1alpha1.Source) {
	status := source.SharedStatus()
	build := status.Build
	if build == nil {
		return
	}
	set := v.claim(source, build.Set)
	v.Digests[set.Digest] = true
	if build.Rejected != nil || build.FetchError != nil || status.Reread != "" && status.Reread != build.Reread {
		v.held[set.Repository] = true
	}
}

func (v *view) addBundle(b *v1alpha1.Bundle) {
	if b.Spec.Inline() && b.Spec.Artifact != nil {
		v.claim(b, b.Spec.Artifact.Reference())
	}
}

func (v *view) addRecord(record *v1alpha1.ClusterRecord) {
	for _, entry := range record.Spec.Entries {
		ref, err := oci.ParseDigestRef(entry.Artifact)
		i := slices.IndexFunc(record.Status.Entries, func(line v1alpha1.EntryStatus) bool { return line.Bundle == entry.Bundle })
		if err != nil || i < 0 {
			continue
		}
		line := record.Status.Entries[i]
		installed := line.State != v1alpha1.StateWaitApplied && line.State != v1alpha1.StateErrApplied
		switch answered := time.UnixMicro(line.Stamp); {
		case line.Reason == v1alpha1.ReasonHubRewound || line.Stamp > entry.Stamp:
			v.held[ref.Repository] = true
		case line.State == v1alpha1.StateReady && entry.LastGood != "":
			// The entry names what the cluster runs.
		case (!installed || line.Stamp != entry.Stamp) && answered.After(v.lagging[ref.Repository]):
			v.lagging[ref.Repository] = answered
		}
	}
}

func (v *view) addCluster(cluster *v1alpha1.Cluster, known map[orphan]time.Time) {
	bundles := cluster.Status.Agent.Orphans
	if len(bundles) >= maxOrphans {
		bundles = append(bundles, "/")
	}
	for _, key := range bundles {
		o := orphan{cluster: client.ObjectKeyFromObject(cluster)}
		o.namespace, o.name = v1alpha1.SplitBundleKey(key)
		if v.orphans[o] = known[o]; known[o].IsZero() {
			v.orphans[o] = time.Now()
		}
	}
}

// horizon returns the time up to which any artifact of a repository may be running without the hub's naming it. The
// hub knows an orphan's Bundle and not its source, so an orphan counts for its whole namespace.
func (v *view) horizon(repository oci.Repository) time.Time {
	horizon := v.lagging[repository]
	for o, seen := range v.orphans {
		if (o.namespace == "" || o.namespace == v.owners[repository].Namespace) && seen.After(horizon) {
			horizon = seen
		}
	}
	return horizon
}
