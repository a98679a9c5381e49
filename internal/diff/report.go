// Package diff predicts what a working tree would change on each cluster, against a hub, a git revision or a published
// set. It runs the builder's reader, the controller's matcher and the agent's renderer, and changes nothing.
package diff

// Action is what happens to an object or a release.
type Action string

// The actions.
const (
	Added   Action = "added"
	Changed Action = "changed"
	// Deleted is for an object, and Removed for a release.
	Deleted Action = "deleted"
	Removed Action = "removed"
	// Kept is an object that leaves the bundle, and stays on the cluster.
	Kept Action = "kept"
	// Moved is an object of a removed release that another bundle takes over.
	Moved Action = "moved"
)

// Report is what would change. It holds no value of a Secret.
type Report struct {
	// From says what the working tree was compared with.
	From   string `json:"from"`
	Totals Totals `json:"totals"`
	// Unknown says what may have kept bundles of the earlier state from being found.
	Unknown []string `json:"unknown,omitempty"`
	// Bundles are those that change some cluster, sorted by name.
	Bundles []Bundle `json:"bundles"`
	// Renders counts the variants that were rendered for the comparison.
	Renders int `json:"renders"`
}

// Totals count an object or a release once for each cluster.
type Totals struct {
	Clusters        int `json:"clusters"`
	ClustersTouched int `json:"clustersTouched"`
	ObjectsAdded    int `json:"objectsAdded"`
	ObjectsChanged  int `json:"objectsChanged"`
	ObjectsDeleted  int `json:"objectsDeleted"`
	ReleasesAdded   int `json:"releasesAdded"`
	ReleasesRemoved int `json:"releasesRemoved"`
	// Incomplete is true if some of the earlier state is unknown, so that more may be deleted than is counted.
	Incomplete bool `json:"incomplete"`
}

// Bundle is the changes of one bundle.
type Bundle struct {
	Name string `json:"name"`
	// Partitions are in the order of the rollout. Clusters that lose the bundle are in none.
	Partitions []Partition `json:"partitions,omitempty"`
	// Groups are sorted by size, the largest first.
	Groups []Group `json:"groups"`
}

// Partition is one stage of a rollout.
type Partition struct {
	Name            string `json:"name"`
	Clusters        int    `json:"clusters"`
	ClustersTouched int    `json:"clustersTouched"`
	Approval        bool   `json:"approval,omitempty"`
	Soak            string `json:"soak,omitempty"`
}

// Group is the clusters that get the same change.
type Group struct {
	Clusters []string `json:"clusters"`
	// Label is a KEY=VALUE that these clusters have and no other does, if there is one.
	Label string `json:"label,omitempty"`
	// Paused names the clusters that keep what they have for now, since they or the bundle are paused.
	Paused []string `json:"paused,omitempty"`
	Change
}

// Change is what happens to one bundle on one cluster.
type Change struct {
	// Release is NAMESPACE/NAME, and Action what happens to it.
	Release string `json:"release"`
	Action  Action `json:"action"`
	// Replaces is the release that is uninstalled, if the name or the namespace changes.
	Replaces string `json:"replaces,omitempty"`
	// Options is a diff of the release's options.
	Options string   `json:"options,omitempty"`
	Objects []Object `json:"objects,omitempty"`
	Notes   []string `json:"notes,omitempty"`

	incomplete bool
}

// Object is the change of one object.
type Object struct {
	Action Action `json:"action"`
	Identity
	// Role is "hook" or "crds/" for what is no part of the release itself.
	Role string `json:"role,omitempty"`
	// Diff has printable lines of YAML that start with +, - or a space. One that starts with @@ says where the next are.
	Diff string `json:"diff,omitempty"`

	// bareDiff lacks the unchanged lines.
	bareDiff string
}

// Identity names an object, whatever its API version.
type Identity struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (t *Totals) add(change *Change) {
	t.Incomplete = t.Incomplete || change.incomplete
	if change.Action == Added || change.Replaces != "" {
		t.ReleasesAdded++
	}
	if change.Action == Removed || change.Replaces != "" {
		t.ReleasesRemoved++
	}
	for _, object := range change.Objects {
		switch object.Action {
		case Added:
			t.ObjectsAdded++
		case Changed:
			t.ObjectsChanged++
		case Deleted:
			t.ObjectsDeleted++
		default:
		}
	}
}
