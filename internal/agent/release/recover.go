package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	helmrelease "helm.sh/helm/v3/pkg/release"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// interruptedWhile starts the description of a revision that failed by being cut short.
const interruptedWhile = "Interrupted while "

// FailInterrupted marks as failed each pending revision that no action is working on, in the releases of one owner or,
// with nil, in all of ours. It touches no object: the next [Cluster.Deploy] finishes the work.
func (c *Cluster) FailInterrupted(ctx context.Context, only *Owner) error {
	pending, err := c.secrets.List(ctx, metav1.ListOptions{LabelSelector: fmt.Sprintf("%s,status in (%s,%s,%s)", c.ourRevisions(),
		helmrelease.StatusPendingInstall, helmrelease.StatusPendingUpgrade, helmrelease.StatusPendingRollback)})
	if err != nil {
		return fmt.Errorf("list the pending releases: %w", err)
	}
	var errs []error
	for i := range pending.Items {
		if found := revisionOf(&pending.Items[i]); only == nil || found.owner == only.labelled() {
			errs = append(errs, c.failPending(ctx, found.key))
		}
	}
	return errors.Join(errs...)
}

func (c *Cluster) failPending(ctx context.Context, key Key) error {
	unlock, err := c.lock(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	agent, err := c.access(ctx, "")
	if err != nil {
		return err
	}
	revisions, err := agent.history(key)
	if _, ours := revisions.owner(c.options.AgentNamespace); err != nil || !ours {
		return err
	}
	for _, revision := range revisions {
		if revision.Info.Status.IsPending() {
			if err := agent.markInterrupted(revision); err != nil {
				return err
			}
			c.options.Log.Info("marked an interrupted revision as failed", "release", key.String(), "revision", revision.Version)
		}
	}
	return nil
}

func (a *access) markInterrupted(revision *helmrelease.Release) error {
	revision.SetStatus(helmrelease.StatusFailed, interruptedWhile+revision.Info.Status.String())
	if err := a.storage(revision.Namespace).Update(revision); err != nil {
		return fmt.Errorf("recover %s/%s from an interrupted action: %w", revision.Namespace, revision.Name, err)
	}
	return nil
}

// mendedHistory returns a release's history, and deletes each of its Secrets that is labelled as the owner's but cannot
// be decoded. Helm overlooks such a Secret, and then fails for ever to store a revision under its name.
func (a *access) mendedHistory(ctx context.Context, key Key, owner Owner) (history, error) {
	revisions, stored, err := a.historyWithSecrets(key)
	if err != nil {
		return nil, err
	}
	for _, secret := range stored {
		number := revisionOf(&secret).number
		if !includes(secret.Labels, ownerLabels(owner, a.cluster.options.AgentNamespace)) ||
			slices.ContainsFunc(revisions, func(revision *helmrelease.Release) bool { return revision.Version == number }) {
			continue
		}
		err := a.core.Secrets(key.Namespace).Delete(ctx, secret.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &secret.ResourceVersion}})
		if ignoreNotFound(err) != nil {
			return nil, fmt.Errorf("delete the unreadable Secret %s/%s: %w", key.Namespace, secret.Name, err)
		}
		if err == nil {
			a.cluster.options.Log.Warn("deleted a revision that cannot be read", "release", key.String(), "revision", number)
		}
	}
	return revisions, nil
}
