package preview

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
)

// Description makes up a cluster, or changes a real one. Labels and annotations are written KEY=VALUE.
type Description struct {
	Name, Namespace     string
	Labels, Annotations []string
	// Groups name the ClusterGroups that it is in, each of which has GroupLabels.
	Groups, GroupLabels []string
}

// Apply returns base as described. A cluster with no name is called "test". One described by no label and no group is
// in the group "default", which a source without targets aims at.
func (d Description) Apply(base v1alpha1.Cluster) (Cluster, error) {
	cluster := Cluster{Cluster: base}
	cluster.Name = cmp.Or(d.Name, base.Name, "test")
	cluster.Namespace = cmp.Or(d.Namespace, base.Namespace, "fleet-default")
	var err error
	if cluster.Labels, err = withPairs(base.Labels, d.Labels); err != nil {
		return Cluster{}, err
	}
	if cluster.Annotations, err = withPairs(base.Annotations, d.Annotations); err != nil {
		return Cluster{}, err
	}
	groupLabels, err := withPairs(nil, d.GroupLabels)
	if err != nil {
		return Cluster{}, err
	}
	for _, name := range d.Groups {
		cluster.Groups = append(cluster.Groups, match.Group{Name: name, Labels: groupLabels})
	}
	switch {
	case len(d.Groups) == 0 && len(groupLabels) > 0:
		cluster.Groups = []match.Group{{Labels: groupLabels}}
	case len(d.Groups) == 0 && len(d.Labels) == 0:
		cluster.Groups = []match.Group{{Name: v1alpha1.DefaultTarget().ClusterGroup}}
	}
	return cluster, nil
}

func withPairs(base map[string]string, pairs []string) (map[string]string, error) {
	all := map[string]string{}
	maps.Copy(all, base)
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("%q is not KEY=VALUE", pair)
		}
		all[key] = value
	}
	return all, nil
}
