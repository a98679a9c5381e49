package prune

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/protocol"
)

const pageSize = 200

var anyDigest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

// InUse is what a hub's objects name. Repositories are not compared, since a mirror has the same digests under
// another name.
type InUse struct {
	Digests map[digest.Digest]bool
	// Sets are those among them that OCIRepos name, which [Survey] needs to be given.
	Sets []digest.Digest
}

// ReadHub finds every digest that the hub's sources, Bundles, undo history and records name, in all namespaces and in
// any field, so that one which a newer Fleet adds counts too. It fails unless it could read them all.
func ReadHub(ctx context.Context, hub client.Reader) (*InUse, error) {
	use := &InUse{Digests: map[digest.Digest]bool{}}
	ours := v1alpha1.GroupVersion().WithKind
	// A digest travels through the kinds in this order, so it cannot slip between two lists.
	for _, kind := range []schema.GroupVersionKind{
		ours("OCIRepo"), ours("Bundle"), {Group: "apps", Version: "v1", Kind: "ControllerRevision"}, ours("ClusterRecord"),
	} {
		if err := use.read(ctx, hub, kind); err != nil {
			return nil, fmt.Errorf("list the hub's %ss in all namespaces: %w", kind.Kind, err)
		}
	}
	return use, nil
}

func (u *InUse) read(ctx context.Context, hub client.Reader, kind schema.GroupVersionKind) error {
	options := []client.ListOption{client.Limit(pageSize)}
	if kind.Group != v1alpha1.GroupVersion().Group {
		options = append(options, client.HasLabels{protocol.RevisionLabel})
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	var unreadable error
	err := listing.Each(ctx, hub, list, func(object *unstructured.Unstructured) {
		data, err := json.Marshal(object)
		unreadable = cmp.Or(unreadable, err)
		for _, found := range anyDigest.FindAll(data, -1) {
			d := digest.Digest(found)
			if kind.Kind == "OCIRepo" && !u.Digests[d] {
				u.Sets = append(u.Sets, d)
			}
			u.Digests[d] = true
		}
	}, options...)
	return cmp.Or(err, unreadable)
}
