package migrate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/text"
)

// Kind sorts findings.
type Kind string

// The kinds of finding.
const (
	// Differs is something that a cluster would get otherwise than it does now.
	Differs Kind = "differs"
	// Attention is something to settle before the move.
	Attention Kind = "attention"
	// Unchecked is a Bundle that could not be compared.
	Unchecked Kind = "unchecked"
)

// Finding is one thing to know before a move. It holds no Helm value.
type Finding struct {
	Kind Kind `json:"kind"`
	// Object is KIND NAMESPACE/NAME.
	Object  string `json:"object"`
	Message string `json:"message"`
	// Clusters are those that it holds for, if it does not for all.
	Clusters []string `json:"clusters,omitempty"`
}

// Report is what a move would change.
type Report struct {
	Bundles  int       `json:"bundles"`
	Clusters int       `json:"clusters"`
	Findings []Finding `json:"findings"`
	// Unread names the clusters whose stored releases could not be read. What the hub sent them stood in.
	Unread []string `json:"unread,omitempty"`
}

// WriteText prints a line for each finding, and the totals.
func (r *Report) WriteText(w io.Writer) error {
	var out strings.Builder
	for _, f := range r.Findings {
		where := ""
		if len(f.Clusters) > 0 {
			where = " on " + text.Some(f.Clusters)
		}
		fmt.Fprintf(&out, "%-9s  %s%s: %s\n", f.Kind, f.Object, where, f.Message)
	}
	fmt.Fprintf(&out, "%s on %s: %s\n", text.Count(r.Bundles, "Bundle"), text.Count(r.Clusters, "Cluster"), text.Count(len(r.Findings), "finding"))
	if len(r.Unread) > 0 {
		fmt.Fprintf(&out, "The fields on %s were compared with what the hub sent; to compare the releases there, give --cluster-kubeconfig\n", text.Some(r.Unread))
	}
	_, err := io.WriteString(w, text.Printable(out.String()))
	return err
}

// checker is one run of [Check].
type checker struct {
	hub      client.Reader
	renderer *render.Renderer
	report   Report
	// kubeconfigs is as in [Check], and sites holds each cluster that has been tried.
	kubeconfigs map[client.ObjectKey]*rest.Config
	sites       map[*v1alpha1.Cluster]*downstream
	// index finds a finding by all but its clusters.
	index map[[3]string]int

	// clusters and groups are by namespace, and homes by that of a cluster's BundleDeployments.
	clusters    map[string][]*v1alpha1.Cluster
	groups      map[string][]v1alpha1.ClusterGroup
	homes       map[string]*v1alpha1.Cluster
	deployments map[client.ObjectKey][]*deployment
}

// Check reads a hub that Rancher Fleet runs, and lists what would be deployed otherwise and what needs attention. It also
// reads each Cluster that is in kubeconfigs or has a kubeConfigSecret.
func Check(ctx context.Context, hub client.Reader, renderer *render.Renderer, kubeconfigs map[client.ObjectKey]*rest.Config) (*Report, error) {
	c := &checker{
		kubeconfigs: kubeconfigs, sites: map[*v1alpha1.Cluster]*downstream{},
		hub: hub, renderer: renderer, report: Report{Findings: []Finding{}}, index: map[[3]string]int{},
		clusters: map[string][]*v1alpha1.Cluster{}, groups: map[string][]v1alpha1.ClusterGroup{},
		homes: map[string]*v1alpha1.Cluster{}, deployments: map[client.ObjectKey][]*deployment{},
	}
	if err := c.readFleet(ctx); err != nil {
		return nil, err
	}
	for key := range kubeconfigs {
		if !slices.ContainsFunc(c.clusters[key.Namespace], func(cluster *v1alpha1.Cluster) bool { return cluster.Name == key.Name }) {
			return nil, fmt.Errorf("--cluster-kubeconfig: the hub has no Cluster %s; name one as NAMESPACE/NAME", key)
		}
	}
	bundles, err := all[*v1alpha1.Bundle](ctx, hub, &v1alpha1.BundleList{})
	if err != nil {
		return nil, err
	}
	for _, b := range bundles {
		// One with an artifact is ours already.
		if !incumbent.DeploysAgent(b) && b.Spec.Artifact == nil {
			if err := c.checkBundle(ctx, b); err != nil {
				return nil, fmt.Errorf("check the Bundle %s: %w", client.ObjectKeyFromObject(b), err)
			}
		}
	}
	slices.SortStableFunc(c.report.Findings, func(a, b Finding) int { return cmp.Compare(a.Object, b.Object) })
	slices.Sort(c.report.Unread)
	return &c.report, nil
}

func (c *checker) readFleet(ctx context.Context) error {
	clusters, errClusters := all[*v1alpha1.Cluster](ctx, c.hub, &v1alpha1.ClusterList{})
	groups, errGroups := all[*v1alpha1.ClusterGroup](ctx, c.hub, &v1alpha1.ClusterGroupList{})
	deployments, errDeployments := deploymentsIn(ctx, c.hub, "")
	for _, cluster := range clusters {
		c.clusters[cluster.Namespace], c.homes[formerHome(cluster)] = append(c.clusters[cluster.Namespace], cluster), cluster
		c.checkCluster(cluster)
	}
	for _, group := range groups {
		c.groups[group.Namespace] = append(c.groups[group.Namespace], *group)
	}
	for _, d := range deployments {
		c.deployments[d.bundle()] = append(c.deployments[d.bundle()], d)
	}
	return cmp.Or(errClusters, errGroups, errDeployments)
}

// add records a finding about an object, on one more cluster if that is not nil.
func (c *checker) add(kind Kind, object client.Object, cluster *v1alpha1.Cluster, message string) {
	name := reflect.TypeOf(object).Elem().Name() + " " + client.ObjectKeyFromObject(object).String()
	key := [3]string{string(kind), name, message}
	i, seen := c.index[key]
	if !seen {
		i = len(c.report.Findings)
		c.index[key], c.report.Findings = i, append(c.report.Findings, Finding{Kind: kind, Object: name, Message: message})
	}
	if cluster != nil {
		c.report.Findings[i].Clusters = append(c.report.Findings[i].Clusters, client.ObjectKeyFromObject(cluster).String())
	}
}

func (c *checker) checkCluster(cluster *v1alpha1.Cluster) {
	c.report.Clusters++
	attend := func(holds bool, message string) {
		if holds {
			c.add(Attention, cluster, nil, message)
		}
	}
	spec, agentNamespace := cluster.Spec, cluster.Status.Agent.Namespace
	attend(spec.Paused, "it is paused, so its releases are not adopted; set spec.paused to false when its turn comes")
	attend(formerHome(cluster) != home(cluster), "its BundleDeployments are in "+formerHome(cluster)+
		", where fleet migrate does not look; delete them by hand once the cluster has moved")
	attend(spec.KubeConfigSecret == "" && agentNamespace != "" && agentNamespace != v1alpha1.SystemNamespace,
		"its releases belong to the agent in "+agentNamespace+"; install the new agent in that namespace")
	attend(spec.KubeConfigSecret == "" && !equality.Semantic.DeepEqual(spec.AgentSettings, v1alpha1.AgentSettings{}),
		"the agent settings in its spec need spec.kubeConfigSecret; move them to the values of the fleet-agent chart")
	attend(spec.KubeConfigSecretNamespace != "" && spec.KubeConfigSecretNamespace != cluster.Namespace,
		"its kubeconfig is in another namespace; list "+cluster.Namespace+" in that Secret's annotation "+v1alpha1.SharedWithAnnotation)
}

func (c *checker) checkBundle(ctx context.Context, b *v1alpha1.Bundle) error {
	c.report.Bundles++
	repo, err := gitRepoOf(ctx, c.hub, b)
	if err != nil {
		return err
	}
	if repo != nil && len(repo.Spec.Targets) > 0 && !repo.Spec.AllowTargetOverride && !equality.Semantic.DeepEqual(repo.Spec.Targets, b.Spec.TargetRestrictions) {
		c.add(Attention, b, nil, "its overrideTargets will stay within the targets of its GitRepo; to keep them as they are, set spec.allowTargetOverride there")
	}
	spec, err := withValues(ctx, c.hub, b)
	if err != nil {
		c.add(Unchecked, b, nil, err.Error()+"; have Rancher Fleet build the Bundle again")
		return nil
	}
	c.checkExposure(b, spec)
	switch {
	case spec.ContentsID != "":
		c.add(Unchecked, b, nil, incumbent.Incomplete(spec).Message)
	case len(spec.Resources) == 0:
		c.add(Unchecked, b, nil, "its files are not on the hub; compare them with fleet test")
	default:
		return c.compare(ctx, b, spec)
	}
	return nil
}

// checkExposure finds what only some clusters could read so far.
func (c *checker) checkExposure(b *v1alpha1.Bundle, spec *v1alpha1.BundleSpec) {
	hasValues := func(o v1alpha1.Options) bool {
		return o.Helm != nil && o.Helm.Values != nil && len(o.Helm.Values.Raw) > len("{}")
	}
	var private []string
	copies := len(spec.DownstreamResources) > 0
	for _, customization := range spec.Customizations() {
		if hasValues(customization.Options) {
			private = append(private, customization.Name)
		}
		copies = copies || len(customization.DownstreamResources) > 0
	}
	const next = "; move any secret to valuesFrom or a SOPS file first"
	if len(private) > 0 {
		c.add(Attention, b, nil, "every cluster that can pull the bundle could read the values for "+text.Some(private)+next)
	} else if b.Spec.ValuesHash != "" {
		c.add(Attention, b, nil, "its Helm values go from a Secret into the artifact, which the clusters of its namespace can pull"+next)
	}
	if copies {
		c.add(Attention, b, nil, "its downstreamResources are copied only if they have the label "+v1alpha1.ExportableLabel+"=true; check that they do")
	}
}
