package release

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"

	helmrelease "helm.sh/helm/v3/pkg/release"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v1"
	"k8s.io/client-go/util/retry"

	"github.com/fleet/fleet/internal/agent/drift"
	"github.com/fleet/fleet/internal/agent/readiness"
)

// ErrOutdated means that a release has been rolled back, upgraded or uninstalled since its [Outcome] was made.
var ErrOutdated = errors.New("the release has changed")

// asStored rewrites the two kinds of field that an object never holds as they are written.
func asStored(object *unstructured.Unstructured) *unstructured.Unstructured {
	switch object.GroupVersionKind().GroupKind().String() {
	case "Secret":
		texts, _ := object.Object["stringData"].(map[string]any)
		data, ok := object.Object["data"].(map[string]any)
		if !ok {
			data = map[string]any{}
		}
		for key, value := range texts {
			text, _ := value.(string)
			data[key], object.Object["data"] = base64.StdEncoding.EncodeToString([]byte(text)), data
		}
		delete(object.Object, "stringData")
	case "ClusterRole.rbac.authorization.k8s.io":
		if object.Object["aggregationRule"] != nil {
			delete(object.Object, "rules")
		}
	}
	delete(object.Object, "status")
	return object
}

// comparison is one look at one object of a release.
type comparison struct {
	*Outcome
	ref   readiness.Ref
	agent *access
	// live is nil if the object is missing.
	live, want *unstructured.Unstructured
	changes    []drift.Change
}

func (o *Outcome) compare(ctx context.Context, ref readiness.Ref) (c *comparison, err error) {
	c = &comparison{Outcome: o, ref: ref, want: &unstructured.Unstructured{}}
	if err := c.want.UnmarshalJSON(o.wanted[ref]); err != nil {
		return nil, err
	}
	if c.agent, err = o.cluster.access(ctx, ""); err != nil {
		return nil, err
	}
	c.live, err = c.agent.objects.Resource(ref.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		c.live = nil
		return c, ignoreNotFound(err)
	}
	if drift.Matches(c.live, c.want) {
		return c, nil
	}
	changes, err := c.dryRun(ctx)
	if err != nil {
		return nil, err
	}
	if c.changes, err = o.Watch.ComparePatches.Visible(c.live, changes); err != nil {
		return nil, err
	}
	return c, c.spareAutoscaling(ctx)
}

// writer returns the object's resource as the bundle's service account reaches it.
func (c *comparison) writer(ctx context.Context) (dynamic.ResourceInterface, error) {
	deployer, err := c.agent.as(ctx, c.serviceAccount)
	if err != nil {
		return nil, err
	}
	return deployer.objects.Resource(c.ref.Resource).Namespace(c.ref.Namespace), nil
}

// dryRun asks the API server what an apply would change.
func (c *comparison) dryRun(ctx context.Context) ([]drift.Change, error) {
	var applied *unstructured.Unstructured
	writer, err := c.writer(ctx)
	if err == nil {
		object := c.want.DeepCopy()
		object.SetResourceVersion(c.live.GetResourceVersion())
		applied, err = writer.Apply(ctx, c.ref.Name, object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}})
	}
	_, refused := errors.AsType[*apierrors.StatusError](err)
	if _, noAccount := errors.AsType[*Error](err); noAccount || refused && !apierrors.IsConflict(err) {
		return drift.Guess(c.live, c.want, fieldManager), nil
	}
	if err != nil {
		return nil, err
	}
	return drift.Between(c.live, applied, fieldManager), nil
}

// spareAutoscaling drops a change of replicas that lies within the range of the object's autoscaler.
func (c *comparison) spareAutoscaling(ctx context.Context) error {
	i := slices.IndexFunc(c.changes, func(change drift.Change) bool { return change.Pointer() == "/spec/replicas" })
	if i < 0 {
		return nil
	}
	client, err := autoscalingclient.NewForConfigAndClient(c.cluster.config, c.agent.client)
	if err != nil {
		return err
	}
	scalers, err := client.HorizontalPodAutoscalers(c.ref.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	replicas, _, _ := unstructured.NestedInt64(c.live.Object, "spec", "replicas")
	if slices.ContainsFunc(scalers.Items, func(scaler autoscalingv1.HorizontalPodAutoscaler) bool {
		spec := scaler.Spec
		return spec.ScaleTargetRef.Kind == c.ref.Kind && spec.ScaleTargetRef.Name == c.ref.Name &&
			spec.MinReplicas != nil && int64(*spec.MinReplicas) <= replicas && replicas <= int64(spec.MaxReplicas)
	}) {
		c.changes = slices.Delete(c.changes, i, i+1)
	}
	return nil
}

func (o *Outcome) driftedFields(ctx context.Context, ref readiness.Ref) (fields []string, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		c, err := o.compare(ctx, ref)
		if err == nil {
			for _, change := range c.changes {
				fields = append(fields, change.Pointer())
			}
		}
		return err
	})
	return fields, err
}

// Repair makes one object as the release has it, with no new revision, and returns the version that it then has.
// The error is [ErrOutdated], or else quotes no value.
func (o *Outcome) Repair(ctx context.Context, ref readiness.Ref) (version readiness.Version, err error) {
	unlock, err := o.cluster.lock(ctx, o.Key)
	if err != nil {
		return version, err
	}
	defer unlock()
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		c, err := o.compare(ctx, ref)
		if err != nil {
			return err
		}
		// This follows the look at the object, since Helm marks a release before it touches any.
		if err := c.checkCurrent(ctx); err != nil {
			return err
		}
		repaired, err := c.repair(ctx)
		if err == nil {
			version = readiness.VersionOf(repaired)
		}
		return err
	})
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		err = fmt.Errorf("the API server answers %d %s", refusal.ErrStatus.Code, refusal.ErrStatus.Reason)
	}
	return version, err
}

func (c *comparison) checkCurrent(ctx context.Context) error {
	stored, err := c.agent.core.Secrets(c.Key.Namespace).List(ctx, metav1.ListOptions{
		LabelSelector: fmt.Sprintf("owner=helm,name=%s,version in (%d,%d)", c.Key.Name, c.Revision, c.Revision+1),
	})
	if err != nil {
		return err
	}
	if len(stored.Items) == 1 && stored.Items[0].Labels["version"] == strconv.Itoa(c.Revision) && stored.Items[0].Labels["status"] == "deployed" {
		return nil
	}
	// Labels can mislead, as those of a Secret that cannot be decoded do. The history decides, as it does for Deploy.
	revisions, err := c.agent.history(c.Key)
	if err == nil && (len(revisions) == 0 || revisions.last().Version != c.Revision || revisions.last().Info.Status != helmrelease.StatusDeployed) {
		return ErrOutdated
	}
	return err
}

func (c *comparison) repair(ctx context.Context) (*unstructured.Unstructured, error) {
	writer, err := c.writer(ctx)
	switch {
	case err != nil:
		return nil, err
	case c.live == nil:
		return writer.Create(ctx, c.want, metav1.CreateOptions{})
	case releaseOf(c.live) != c.Key && releaseOf(c.live) != Key{}:
		return nil, fmt.Errorf("it has passed to the Helm release %s", releaseOf(c.live))
	case len(c.changes) == 0:
		return c.live, nil
	case c.Watch.CorrectDrift.Force:
		c.want.SetResourceVersion(c.live.GetResourceVersion())
		return writer.Update(ctx, c.want, metav1.UpdateOptions{})
	}
	patch, err := drift.Patch(append(c.changes, drift.Precondition(c.live))...)
	if err != nil {
		return nil, err
	}
	return writer.Patch(ctx, c.ref.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
}
