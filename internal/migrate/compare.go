package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/controller/match"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/text"
)

// comparison sets what a Bundle would give each cluster against what Rancher Fleet recorded of it there.
type comparison struct {
	*checker
	object  *v1alpha1.Bundle
	content *bundle.Bundle
	matcher *match.Matcher
	// renders holds the objects for each fingerprint, since most clusters share one.
	renders map[string]rendered
	// contents holds the files of each Content that has been read.
	contents map[string][]v1alpha1.Resource
}

func (c *checker) compare(ctx context.Context, b *v1alpha1.Bundle, spec *v1alpha1.BundleSpec) error {
	content, findings, err := bundle.FromSpec(ctx, spec, bundle.ReadOptions{})
	if err != nil {
		c.add(Unchecked, b, nil, "it cannot be built from what the hub holds: "+err.Error())
		return ctx.Err()
	}
	for _, finding := range findings {
		if finding.Reason == bundle.ReasonDiffersFromFleet {
			c.add(Differs, b, nil, finding.Error())
		}
	}
	p := comparison{checker: c, object: b, content: content, renders: map[string]rendered{}, contents: map[string][]v1alpha1.Resource{}}
	if p.matcher, err = match.Compile(spec); err != nil {
		c.add(Differs, b, nil, "it would not be deployed: "+err.Error())
		return nil
	}
	running := map[*v1alpha1.Cluster]bool{}
	for _, d := range c.deployments[client.ObjectKeyFromObject(b)] {
		if cluster := c.homes[d.Namespace]; cluster != nil {
			running[cluster] = true
			if err := p.compareOn(ctx, cluster, d); err != nil {
				return err
			}
		}
	}
	for _, cluster := range c.clusters[b.Namespace] {
		if !running[cluster] && p.match(cluster).Deploy {
			c.add(Differs, b, cluster, "it is not deployed there, and would be; check its targets")
		}
	}
	return nil
}

func (p comparison) match(cluster *v1alpha1.Cluster) match.Decision {
	return p.matcher.Match(match.Cluster{Name: cluster.Name, Labels: cluster.Labels, Groups: match.GroupsOf(cluster, p.groups[cluster.Namespace])})
}

func (p comparison) compareOn(ctx context.Context, cluster *v1alpha1.Cluster, d *deployment) error {
	differs := func(format string, args ...any) { p.add(Differs, p.object, cluster, fmt.Sprintf(format, args...)) }
	decision := p.match(cluster)
	if !decision.Deploy {
		differs("it would not be targeted, and its release would run on unmanaged; check its targets")
		return nil
	}
	resolved, err := p.content.Resolve(bundle.Selection{Customizations: decision.Customizations, Facts: match.Facts(cluster, protocol.AllFacts())})
	if err != nil {
		differs("its options could not be resolved: %v", err)
		return nil
	}
	release := resolved.ReleaseNamespace() + "/" + resolved.ReleaseName(p.object.Name)
	if stored := d.release(); stored != "" && stored != release {
		differs("its release would be %s, so %s would not be adopted; set helm.releaseName and the namespace", release, stored)
	}
	if keys, err := p.changedValues(ctx, d, resolved.Values); err != nil {
		p.add(Unchecked, p.object, cluster, "its values could not be compared: "+err.Error())
	} else if len(keys) > 0 {
		differs("its Helm values would change under %s", text.Some(keys))
	}
	p.compareObjects(ctx, cluster, d, resolved)
	return ctx.Err()
}

// changedValues returns the top-level keys under which wanted differs from the values that the cluster was sent.
func (p comparison) changedValues(ctx context.Context, d *deployment, wanted map[string]any) ([]string, error) {
	stored, err := p.sentValues(ctx, d)
	if err != nil {
		return nil, err
	}
	// Both pass through JSON, so that equal numbers have one type.
	var before, after map[string]any
	encoded, err := json.Marshal(wanted)
	if err != nil || json.Unmarshal(encoded, &after) != nil || len(stored) > 0 && json.Unmarshal(stored, &before) != nil {
		return nil, fmt.Errorf("those of the BundleDeployment %s are not a JSON object", d.Name)
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return reflect.DeepEqual(before[key], after[key]) }), nil
}

// sentValues returns the Helm values of a BundleDeployment as JSON, or nothing.
func (p comparison) sentValues(ctx context.Context, d *deployment) ([]byte, error) {
	if d.Spec.ValuesHash != "" {
		secret := &corev1.Secret{}
		err := p.hub.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: d.Name}, secret)
		return secret.Data[deploymentValuesKey], err
	}
	if helm := d.Spec.Options.Helm; helm != nil && helm.Values != nil {
		return helm.Values.Raw, nil
	}
	return nil, nil
}
