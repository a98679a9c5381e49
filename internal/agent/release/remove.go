package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/kube"
	helmrelease "helm.sh/helm/v3/pkg/release"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Removal asks for a release to be uninstalled. Its options add to those that the release was deployed with.
type Removal struct {
	Owner Owner
	Key   Key
	// ServiceAccount, if set, uninstalls in place of the account that deployed.
	ServiceAccount  string
	KeepResources   bool
	DeleteNamespace bool
	// Restrictions are those of the Bundle's namespace on the hub, or nil.
	Restrictions *v1alpha1.Restrictions
	// Replaced says that the Bundle lives on in another release, so its namespace stays.
	Replaced bool
	// Waiting, if set, is told when Helm starts to wait for a hook.
	Waiting func(what string)
}

type removal struct {
	Removal
	agent, deployer *access
	// stray is true if the restrictions no longer allow the release's namespace.
	stray bool
}

// Remove uninstalls a release if it names the owner, and does nothing otherwise. It needs only what the cluster
// stores, and spares the objects that another release now owns. The error is an [*Error].
func (c *Cluster) Remove(ctx context.Context, request Removal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unlock, err := c.lock(ctx, request.Key)
	if err == nil {
		defer unlock()
		r := &removal{Removal: request}
		if r.agent, err = c.access(ctx, ""); err == nil {
			err = r.run(ctx)
		}
	}
	if err != nil {
		return asError(err, v1alpha1.ReasonRemovalFailed, "uninstall the Helm release "+request.Key.String(),
			fmt.Sprintf(`correct that, or run "helm -n %s uninstall --no-hooks %s" in the cluster`, request.Key.Namespace, request.Key.Name))
	}
	return nil
}

// run deletes the history last: until then, a removal that is cut short can be run again.
func (r *removal) run(ctx context.Context) error {
	options := r.agent.cluster.options
	revisions, err := r.agent.mendedHistory(ctx, r.Key, r.Owner)
	if owner, ours := revisions.owner(options.AgentNamespace); err != nil || !ours || owner != r.Owner {
		return err
	}
	stored := marksOf(revisions.last())
	if !r.KeepResources && !stored.keepResources {
		account := cmp.Or(r.ServiceAccount, stored.serviceAccount)
		if r.stray, err = r.checkBounds(ctx, account); err != nil {
			return err
		}
		if r.deployer, err = r.agent.as(ctx, account); err != nil {
			return err
		}
		if err := r.uninstall(ctx, revisions); err != nil {
			return err
		}
		if err := r.agent.dropCopies(ctx, r.agent, r.Key, nil); err != nil {
			return err
		}
		r.agent.cluster.copyUsers.forget(r.Key)
		if (r.DeleteNamespace || stored.deleteNamespace) && !r.Replaced && !r.stray {
			if err := r.deleteNamespace(ctx); err != nil {
				return err
			}
		}
	}
	// The deployer's permissions may have gone with the release or its namespace.
	if err := r.agent.forget(revisions); err != nil {
		return err
	}
	options.Log.Info("removed", "bundle", r.Owner.String(), "release", r.Key.String())
	return nil
}

func (r *removal) uninstall(ctx context.Context, revisions history) error {
	client := r.deployer.helmClient(ctx, r.Key)
	client.waiting = r.Waiting
	inEffect, err := r.deployer.objectsOf(ctx, revisions.inEffect())
	if err != nil {
		return err
	}
	last := inEffect[len(inEffect)-1]
	if revisions.last().Info.Status != helmrelease.StatusUninstalled {
		config, err := client.configuration()
		if err != nil {
			return err
		}
		helm := action.NewUninstall(config)
		helm.KeepHistory, helm.Timeout = true, defaultTimeout
		// Delete hooks clean up after a workload, and one that has passed to another release is still running.
		if helm.DisableHooks = r.stray; !r.stray && len(revisions.last().Hooks) > 0 {
			if helm.DisableHooks, err = r.passedOn(last); err != nil {
				return err
			}
		}
		if _, err := helm.Run(r.Key.Name); err != nil {
			return cmp.Or(client.deleteError, err) // Helm's own error leaves out why a deletion failed.
		}
	}
	// Helm knows only the last revision, which may have failed before it replaced the one that runs.
	_, leftovers := split(slices.Concat(inEffect...), last)
	return client.deleteOwned(leftovers, r.Key)
}

// passedOn tells whether another release has taken any of the objects.
func (r *removal) passedOn(objects kube.ResourceList) (bool, error) {
	for _, info := range objects {
		live, err := readLive(info)
		if err != nil {
			return false, err
		}
		if live != nil && releaseOf(live) != r.Key && releaseOf(live) != (Key{}) {
			return true, nil
		}
	}
	return false, nil
}
