package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes"

	"github.com/fleet/fleet/internal/agent/readiness"
	"github.com/fleet/fleet/internal/manifest"
)

// defaultTimeout bounds each hook, and the wait of an atomic release, unless helm.timeoutSeconds is set.
const defaultTimeout = 10 * time.Minute

var errSuperseded = errors.New("a newer version is waiting")

// helmClient is Helm's client for one action on one release. It differs from the stock one in these ways: it finds
// kinds in the shared cache, patches custom resources three-way, deletes only what the release still owns, and
// records what the API server answered to each write.
type helmClient struct {
	*kube.Client
	ctx    context.Context // Helm's interface passes none.
	access *access
	key    Key

	// earlier holds the objects of revisions that Helm overlooks: failed ones, and those of a release taken over.
	earlier []kube.ResourceList
	// adopted holds the objects that the action finds outside the release. A rollback does not delete them.
	adopted kube.ResourceList
	// passed holds the objects that the action drops and another bundle wants. They are not deleted.
	passed kube.ResourceList
	// waiting and superseded are as in [Request].
	waiting    func(what string)
	superseded <-chan struct{}
	// rerunJobs has Jobs made again that have finished and expired. Otherwise they are kept in expired.
	rerunJobs bool
	expired   kube.ResourceList

	written     map[objectID]readiness.Version
	ranHooks    bool
	deleteError error
}

func (a *access) helmClient(ctx context.Context, key Key) *helmClient {
	return &helmClient{
		Client:  &kube.Client{Factory: clientsetFactory{access: a}, Namespace: key.Namespace, Log: func(string, ...any) {}},
		ctx:     ctx,
		access:  a,
		key:     key,
		written: map[objectID]readiness.Version{},
	}
}

// configuration returns a new one each time, since actions change theirs.
func (h *helmClient) configuration() (*action.Configuration, error) {
	served, err := h.access.cluster.apis.since(time.Time{})
	if err != nil {
		return nil, err
	}
	return &action.Configuration{
		KubeClient:   h,
		Releases:     h.access.storage(h.key.Namespace),
		Capabilities: served.capabilities,
		Log:          h.Log,
	}, nil
}

// clientsetFactory has the one method that Helm still calls once Build is replaced.
type clientsetFactory struct {
	kube.Factory
	access *access
}

func (f clientsetFactory) KubernetesClientSet() (*kubernetes.Clientset, error) {
	return kubernetes.NewForConfigAndClient(f.access.cluster.config, f.access.client)
}

// IsReachable spares a request: the release's history has just been read.
func (h *helmClient) IsReachable() error { return h.ctx.Err() }

// GetPodList finds no pod, which keeps hooks' logs, and any secret in them, out of the agent's.
func (h *helmClient) GetPodList(string, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{}, nil
}

// Build reads a manifest. Helm validates what it is about to write, and not what it has stored.
func (h *helmClient) Build(text io.Reader, validate bool) (kube.ResourceList, error) {
	objects, err := manifest.Parse(text)
	if err != nil {
		return nil, err
	}
	var list kube.ResourceList
	for _, object := range objects {
		info, err := h.access.locate(object, h.key.Namespace)
		switch {
		case meta.IsNoMatchError(err) && !validate:
			// Objects go with their kind, so there is nothing left to compare or delete.
			continue
		case err != nil:
			return nil, err
		case validate:
			info.Client = refuseUnknownFields(info.Client)
		}
		list = append(list, info)
	}
	return list, nil
}

// Create makes a first revision's objects, or a hook.
func (h *helmClient) Create(list kube.ResourceList) (*kube.Result, error) {
	h.ranHooks = h.ranHooks || slices.ContainsFunc(list, isHook)
	result, err := h.Client.Create(list)
	h.record(list)
	// Helm lists failures as they come in. In that order, each retry would give another message, and so a status write.
	var several interface{ WrappedErrors() []error }
	if errors.As(err, &several) {
		failures := slices.Clone(several.WrappedErrors())
		slices.SortFunc(failures, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
		err = errors.Join(failures...)
	}
	return result, err
}

// Update implements [kube.Interface].
func (h *helmClient) Update(original, target kube.ResourceList, force bool) (*kube.Result, error) {
	return h.UpdateThreeWayMerge(original, target, force)
}

// UpdateThreeWayMerge writes target, and then undoes what only the original or an earlier revision asked for.
func (h *helmClient) UpdateThreeWayMerge(original, target kube.ResourceList, force bool) (*kube.Result, error) {
	if !h.rerunJobs {
		var err error
		if h.expired, err = expiredJobs(original, target); err != nil {
			return &kube.Result{}, err
		}
		_, target = split(target, h.expired)
	}
	earlier, wanted := h.earlier, copyOf(target)
	h.earlier = nil // A rollback starts from what this call wrote.
	kept, dropped := split(original, target)
	// Helm refuses to update an object that exists and is not in the original, as one that a rollback takes back is.
	returned, _ := split(h.passed, target)
	kept = append(kept, returned...)
	result, err := h.Client.UpdateThreeWayMerge(kept, target, force)
	if err != nil {
		return result, err
	}
	h.record(target)
	for _, revision := range earlier {
		shared, gone := split(revision, target)
		dropped = append(dropped, gone...)
		again, _ := split(copyOf(wanted), shared)
		if _, err := h.Client.UpdateThreeWayMerge(shared, again, false); err != nil {
			return result, err
		}
		h.record(again)
	}
	_, dropped = split(dropped, slices.Concat(h.adopted, h.passed))
	slices.Reverse(dropped)
	return result, h.deleteOwned(dropped, Key{})
}

// DeleteWithPropagationPolicy is called by an uninstall alone. Hooks are deleted through Delete.
func (h *helmClient) DeleteWithPropagationPolicy(list kube.ResourceList, _ metav1.DeletionPropagation) (*kube.Result, []error) {
	if h.deleteError = h.deleteOwned(list, h.key); h.deleteError != nil {
		return nil, []error{h.deleteError}
	}
	return &kube.Result{Deleted: list}, nil
}

// deleteOwned spares a Namespace that holds any release but the one that is leaving, since all in it would go too.
func (h *helmClient) deleteOwned(list kube.ResourceList, leaving Key) error {
	var errs []error
	for _, info := range list {
		if isNamespace(info) {
			if inUse, err := h.access.cluster.namespaceInUse(h.ctx, info.Name, leaving); inUse || err != nil {
				errs = append(errs, err)
				continue
			}
		}
		if err := deleteIfOwned(info, h.key); err != nil {
			errs = append(errs, fmt.Errorf("delete %s: %w", refOf(info), err))
		}
	}
	return errors.Join(errs...)
}

func (h *helmClient) record(list kube.ResourceList) {
	for _, info := range list {
		h.written[idOf(info)] = readiness.VersionOf(metadataOf(info))
	}
}

// Wait implements [kube.Interface].
func (h *helmClient) Wait(list kube.ResourceList, timeout time.Duration) error {
	_, list = split(list, h.expired)
	return h.await("its objects to be ready", timeout, h.superseded, func() error { return h.Client.Wait(list, timeout) })
}

// WaitWithJobs implements [kube.Interface].
func (h *helmClient) WaitWithJobs(list kube.ResourceList, timeout time.Duration) error {
	_, list = split(list, h.expired)
	return h.await("its objects to be ready and its Jobs to finish", timeout, h.superseded,
		func() error { return h.Client.WaitWithJobs(list, timeout) })
}

// WatchUntilReady waits for a hook. A newer version does not cut that short, or two migrations could run at once.
func (h *helmClient) WatchUntilReady(list kube.ResourceList, timeout time.Duration) error {
	i := slices.IndexFunc(list, func(info *resource.Info) bool {
		return info.Mapping.GroupVersionKind.Kind == "Job" || info.Mapping.GroupVersionKind.Kind == "Pod"
	})
	if i < 0 {
		return nil
	}
	return h.await("the hook "+refOf(list[i]).String(), timeout, nil, func() error { return h.Client.WatchUntilReady(list, timeout) })
}

// await runs one of Helm's waits, which cannot be cancelled. One that is abandoned can no longer reach the cluster
// once the action has ended.
func (h *helmClient) await(what string, timeout time.Duration, abandon <-chan struct{}, wait func() error) error {
	if h.waiting != nil {
		h.waiting(what)
	}
	done := make(chan error, 1)
	go func() { done <- wait() }()
	var err error
	select {
	case err = <-done:
	case <-abandon:
		err = errSuperseded
	case <-h.ctx.Done():
		err = h.ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("waiting up to %s for %s: %w", timeout, what, err)
	}
	return nil
}
