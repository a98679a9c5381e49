package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// Subject is what a query is about: one of these, or a kind of source in lower case.
type Subject string

// The subjects.
const (
	Everything Subject = ""
	Sources    Subject = "source"
	Bundles    Subject = "bundle"
	Clusters   Subject = "cluster"
)

// ParseSubject takes a subject in the singular or the plural, in any case.
func ParseSubject(word string) (Subject, error) {
	subject := Subject(strings.TrimSuffix(strings.ToLower(word), "s"))
	if subject != Everything && (subject == Bundles || subject == Clusters || len(subject.kinds()) > 0) {
		return subject, nil
	}
	return "", fmt.Errorf("%q is not a kind; use source, gitrepo, ocirepo, helmop, bundle or cluster", word)
}

// kinds returns the kinds of source that the subject covers.
func (s Subject) kinds() []v1alpha1.SourceKind {
	return slices.DeleteFunc(v1alpha1.SourceKinds(), func(kind v1alpha1.SourceKind) bool {
		return s != Everything && s != Sources && !strings.EqualFold(string(s), string(kind))
	})
}

// Query chooses what to report on. The zero value is every source, bundle and cluster of the hub.
type Query struct {
	Subject Subject
	// Namespace is empty for all.
	Namespace string
	// Name chooses one object. A source comes with its bundles.
	Name string
	// Deployments adds each deployment of the chosen objects, which takes reading the whole hub.
	Deployments bool
}

// Read reports on namespace, or on the whole hub if that is empty.
func Read(ctx context.Context, hub client.Reader, namespace string) (*Report, error) {
	return Query{Namespace: namespace}.Read(ctx, hub)
}

// Read answers the query. A name that nothing has is an error.
func (q Query) Read(ctx context.Context, hub client.Reader) (*Report, error) {
	r := &Report{Sources: []Source{}, Bundles: []Bundle{}, Clusters: []Cluster{}}
	if err := q.readRows(ctx, hub, r); err != nil {
		return nil, err
	}
	if q.Name != "" {
		var keys []snapshot.Key
		for _, row := range r.subjects() {
			keys = append(keys, row.Key())
		}
		if _, err := snapshot.Find(string(q.Subject), snapshot.Key{Namespace: q.Namespace, Name: q.Name}, slices.Values(keys)); err != nil {
			return nil, err
		}
		for _, source := range r.Sources {
			err := snapshot.Each(ctx, hub, &v1alpha1.BundleList{}, r.addBundle, client.InNamespace(source.Namespace), client.MatchingLabels{source.Kind.NameLabel(): source.Name})
			if err != nil {
				return nil, err
			}
		}
	}
	if q.Deployments {
		return r, q.readDeployments(ctx, hub, r)
	}
	return r, nil
}

func (r *Report) addBundle(b *v1alpha1.Bundle) { r.Bundles = append(r.Bundles, bundleRow(b)) }

func (q Query) readRows(ctx context.Context, hub client.Reader, r *Report) error {
	options := []client.ListOption{client.InNamespace(q.Namespace)}
	if q.Name != "" {
		options = append(options, client.MatchingFields{"metadata.name": q.Name})
	}
	for _, kind := range q.Subject.kinds() {
		if err := snapshot.Each(ctx, hub, kind.NewList(), func(s v1alpha1.Source) { r.Sources = append(r.Sources, sourceRow(s)) }, options...); err != nil {
			return err
		}
	}
	if q.Subject == Everything || q.Subject == Bundles {
		if err := snapshot.Each(ctx, hub, &v1alpha1.BundleList{}, r.addBundle, options...); err != nil {
			return err
		}
	}
	if q.Subject == Everything || q.Subject == Clusters {
		return snapshot.Each(ctx, hub, &v1alpha1.ClusterList{}, func(c *v1alpha1.Cluster) { r.Clusters = append(r.Clusters, clusterRow(c)) }, options...)
	}
	return nil
}

func (q Query) readDeployments(ctx context.Context, reader client.Reader, r *Report) error {
	hub, err := snapshot.Read(ctx, reader)
	if err != nil {
		return err
	}
	chosen, kinds := func(key snapshot.Key) bool {
		return (q.Namespace == "" || q.Namespace == key.Namespace) && (q.Name == "" || q.Name == key.Name)
	}, q.Subject.kinds()
	r.Deployments = []Deployment{}
	for _, d := range hub.Deployments {
		ours := (q.Subject == Everything || q.Subject == Bundles) && chosen(d.Bundle) || (q.Subject == Everything || q.Subject == Clusters) && chosen(d.Cluster)
		if b := hub.Bundles[d.Bundle]; b != nil && !ours {
			kind, name := b.Source()
			ours = slices.Contains(kinds, kind) && chosen(snapshot.Key{Namespace: b.Namespace, Name: name})
		}
		if ours {
			r.Deployments = append(r.Deployments, DeploymentOf(d))
		}
	}
	return nil
}

// subjects returns the health of every source, bundle and cluster of the report.
func (r *Report) subjects() []Health {
	return slices.Concat(
		each(r.Sources, func(s Source) Health { return s.Health }),
		each(r.Bundles, func(b Bundle) Health { return b.Health }),
		each(r.Clusters, func(c Cluster) Health { return c.Health }),
	)
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
