package diff

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/git"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/listing"
	"github.com/fleet/fleet/internal/report/preview"
	"github.com/fleet/fleet/internal/text"
)

// Site is a source, and the clusters that it can reach.
type Site struct {
	source   source
	clusters []cluster
	mappings []v1alpha1.BundleNamespaceMapping
	// paths has the path of each of the source's Bundles on the hub, by name.
	paths map[string]string
}

// source is a GitRepo or an OCIRepo.
type source struct {
	hub.Source
	url string
	// scan is nil unless the source says where its bundles are.
	scan *bundle.Scan
}

type cluster struct {
	*v1alpha1.Cluster
	// id is the name, or NAMESPACE/NAME outside the source's namespace.
	id              string
	matchable       match.Cluster
	namespaceLabels map[string]string
}

// Query finds a source. Without a name, it is the GitRepo that follows URL. An empty namespace stands for all.
type Query struct{ Namespace, Name, URL string }

// ReadHub finds the source on a hub, and lists its clusters.
func ReadHub(ctx context.Context, reader client.Reader, query Query) (*Site, error) {
	var gitRepos v1alpha1.GitRepoList
	var ociRepos v1alpha1.OCIRepoList
	for _, list := range []client.ObjectList{&gitRepos, &ociRepos} {
		if err := reader.List(ctx, list, client.InNamespace(query.Namespace)); err != nil {
			return nil, fmt.Errorf("list the hub's sources: %w", err)
		}
	}
	where := "the hub"
	if query.Namespace != "" {
		where = "the hub's namespace " + query.Namespace
	}
	found, err := query.choose(sourcesOf(gitRepos.Items, ociRepos.Items), where)
	if err != nil {
		return nil, err
	}
	site := &Site{source: found, paths: map[string]string{}}
	err = listing.Each(ctx, reader, &v1alpha1.BundleList{}, func(b *v1alpha1.Bundle) {
		if found.Owns(b) {
			site.paths[b.Name] = b.Annotations[v1alpha1.PathAnnotation]
			// A Policy may have filled these in.
			built, settings := b.Spec.Settings(), &site.source.Settings
			settings.ServiceAccount = cmp.Or(settings.ServiceAccount, built.ServiceAccount)
			settings.TargetNamespace = cmp.Or(settings.TargetNamespace, built.TargetNamespace)
		}
	}, client.InNamespace(found.Namespace))
	if err != nil {
		return nil, fmt.Errorf("list the Bundles in %s: %w", found.Namespace, err)
	}
	return site, site.readClusters(ctx, reader)
}

func (s *Site) readClusters(ctx context.Context, reader client.Reader) error {
	var mappings v1alpha1.BundleNamespaceMappingList
	if err := reader.List(ctx, &mappings, client.InNamespace(s.source.Namespace)); err != nil {
		return fmt.Errorf("list the BundleNamespaceMappings in %s: %w", s.source.Namespace, err)
	}
	s.mappings = mappings.Items
	namespaces := corev1.NamespaceList{Items: []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: s.source.Namespace}}}}
	if len(s.mappings) > 0 {
		if err := reader.List(ctx, &namespaces); err != nil {
			return fmt.Errorf("list the namespaces that BundleNamespaceMappings may select: %w", err)
		}
	}
	// Which bundles a mapping takes is decided later, for each.
	forAll := slices.Clone(s.mappings)
	for i := range forAll {
		forAll[i].BundleSelector = &metav1.LabelSelector{}
	}
	reachable := match.MappedNamespaces(forAll, nil)
	for _, namespace := range namespaces.Items {
		if namespace.Name != s.source.Namespace && !reachable.Include(namespace.Labels) {
			continue
		}
		fleet, err := preview.ReadFleet(ctx, reader, namespace.Name)
		if err != nil {
			return err
		}
		s.add(fleet, namespace.Labels)
	}
	return nil
}

// ReadFile takes the clusters from a file, and the source too if it has one. Otherwise the source targets every
// cluster, and has the query's name or else defaultName.
func ReadFile(input preview.Input, query Query, defaultName string) (*Site, error) {
	fleet, err := input.Fleet()
	if err != nil {
		return nil, err
	}
	gitRepos, ociRepos, err := input.Sources()
	if err != nil {
		return nil, err
	}
	site := &Site{source: source{Source: hub.Source{
		Kind: hub.GitRepo, Name: cmp.Or(query.Name, defaultName),
		Targets: []v1alpha1.Target{{Criteria: v1alpha1.Criteria{ClusterSelector: &metav1.LabelSelector{}}}},
	}}}
	switch sources := sourcesOf(gitRepos, ociRepos); {
	case len(sources) == 1 && query.Name == "":
		site.source = sources[0]
	case len(sources) > 0:
		if site.source, err = query.choose(sources, input.Name); err != nil {
			return nil, err
		}
	}
	home := cmp.Or(site.source.Namespace, query.Namespace, fleet.Clusters[0].Namespace, "fleet-default")
	site.source.Namespace = home
	for i := range fleet.Groups {
		fleet.Groups[i].Namespace = cmp.Or(fleet.Groups[i].Namespace, home)
	}
	seen := map[string]bool{}
	for i := range fleet.Clusters {
		c := &fleet.Clusters[i]
		c.Namespace = cmp.Or(c.Namespace, home)
		if c.Namespace != home {
			return nil, fmt.Errorf("%s: the Cluster %s is in the namespace %s, not %s; give the clusters of the source's namespace alone", input.Name, c.Name, c.Namespace, home)
		}
		if c.Name == "" || seen[c.Name] {
			return nil, fmt.Errorf("%s: Cluster number %d has the name %q; give each a name of its own", input.Name, i+1, c.Name)
		}
		seen[c.Name] = true
	}
	site.add(fleet, nil)
	return site, nil
}

func (s *Site) add(fleet preview.Fleet, namespaceLabels map[string]string) {
	for i := range fleet.Clusters {
		c := &fleet.Clusters[i]
		id := c.Name
		if c.Namespace != s.source.Namespace {
			id = c.Namespace + "/" + c.Name
		}
		matchable := match.Cluster{Name: c.Name, Labels: c.Labels, Groups: match.GroupsOf(c, fleet.Groups)}
		s.clusters = append(s.clusters, cluster{Cluster: c, id: id, matchable: matchable, namespaceLabels: namespaceLabels})
	}
	slices.SortFunc(s.clusters, func(a, b cluster) int { return strings.Compare(a.id, b.id) })
}

func sourcesOf(gitRepos []v1alpha1.GitRepo, ociRepos []v1alpha1.OCIRepo) []source {
	var sources []source
	for _, r := range gitRepos {
		sources = append(sources, source{url: r.Spec.Repo, scan: &bundle.Scan{Paths: r.Spec.Paths, Bundles: r.Spec.Bundles}, Source: hub.Source{
			Kind: hub.GitRepo, Namespace: r.Namespace, Name: r.Name, Labels: r.Labels,
			Targets: r.Spec.Targets, Bounded: !r.Spec.AllowTargetOverride, Settings: r.Spec.Settings, Paused: r.Spec.Paused,
		}})
	}
	for _, r := range ociRepos {
		sources = append(sources, source{Source: hub.Source{
			Kind: hub.OCIRepo, Namespace: r.Namespace, Name: r.Name, Labels: r.Labels,
			Targets: r.Spec.Targets, Bounded: !r.Spec.AllowTargetOverride, Settings: r.Spec.Settings, Paused: r.Spec.Paused,
		}})
	}
	for i := range sources {
		if len(sources[i].Targets) == 0 {
			sources[i].Targets = []v1alpha1.Target{v1alpha1.DefaultTarget()}
		}
	}
	return sources
}

func (s source) String() string { return fmt.Sprintf("%s %s/%s", s.Kind, s.Namespace, s.Name) }

func (q Query) choose(sources []source, where string) (source, error) {
	var all, matching []string
	var found source
	for _, s := range sources {
		all = append(all, s.String())
		if s.Name == q.Name || q.Name == "" && sameRepository(s.url, q.URL) {
			found, matching = s, append(matching, s.String())
		}
	}
	has := text.Some(all)
	switch {
	case len(all) == 0:
		return source{}, fmt.Errorf("%s has no GitRepo or OCIRepo; check --namespace, or compare with no source by --from and --clusters", where)
	case len(matching) == 1:
		return found, nil
	case len(matching) > 1:
		return source{}, fmt.Errorf("%s has %s that fit (%s); choose one with --name and --namespace", where, text.Count(len(matching), "source"), text.Some(matching))
	case q.Name != "":
		return source{}, fmt.Errorf("%s has no GitRepo or OCIRepo named %q (it has %s); check --name and --namespace", where, q.Name, has)
	}
	return source{}, fmt.Errorf("%s has no GitRepo that follows this checkout's origin (it has %s); choose a source with --name", where, has)
}

func sameRepository(a, b string) bool {
	plain := func(raw string) string {
		url, err := git.ParseURL(raw)
		if err != nil {
			return ""
		}
		return strings.TrimSuffix(strings.TrimSuffix(url.String(), "/"), ".git")
	}
	return plain(a) != "" && plain(a) == plain(b)
}
