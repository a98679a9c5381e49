package chaos

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// settleTimeout is twice the longest pause between two of an agent's attempts.
const settleTimeout = 4 * time.Minute

// settle waits until every cluster matches git, and the hub says so. It commits nothing, and restarts nothing that runs.
func (r *rig) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, settleTimeout, fmt.Errorf("%s after the last fault, not every cluster matches git", settleTimeout))
	defer cancel()
	if err := wait.Until(ctx, func() error { return r.checkSettled(ctx) }); err != nil {
		return err
	}
	r.restored = false
	return nil
}

func (r *rig) checkSettled(ctx context.Context) error {
	var err error
	for _, workspace := range r.workspaces() {
		var repo v1alpha1.GitRepo
		if err := r.box.Hub.Client.Get(ctx, client.ObjectKey{Namespace: workspace, Name: referee.Name}, &repo); err != nil {
			return err
		}
		err = errors.Join(err, sandbox.CheckReady(&repo, r.author.head))
	}
	for _, s := range r.servers {
		err = errors.Join(err, r.checkRecords(ctx, s))
	}
	if err == nil && r.restored {
		err = r.pruneOrphans(ctx)
	}
	return errors.Join(err, r.checkClusters(ctx))
}

func (r *rig) checkClusters(ctx context.Context) error {
	err := errors.Join(r.watch.hub.catchUp(ctx), r.watch.downstream.catchUp(ctx))
	for _, s := range r.servers {
		if differences := r.referee.Differences(s.Name); len(differences) > 0 {
			err = errors.Join(err, fmt.Errorf("on %s:%s", s.Name, indent(differences)))
		}
	}
	return err
}

// checkRecords wants a Ready entry for each app, and no other.
func (r *rig) checkRecords(ctx context.Context, s *server) error {
	var records v1alpha1.ClusterRecordList
	if err := r.box.Hub.Client.List(ctx, &records, client.InNamespace(s.HubNamespace)); err != nil {
		return err
	}
	var unready []string
	var entries int
	for _, record := range records.Items {
		lines := map[string]v1alpha1.EntryStatus{}
		for _, line := range record.Status.Entries {
			lines[line.Bundle] = line
		}
		for _, entry := range record.Spec.Entries {
			entries++
			if line := lines[entry.Bundle]; line.Stamp != entry.Stamp || line.State != v1alpha1.StateReady {
				unready = append(unready, fmt.Sprintf("%s (stamp %d, remove %t) has the line %+v", entry.Bundle, entry.Stamp, entry.Remove, line))
			}
		}
	}
	if len(unready) > 0 || entries != len(r.author.apps) {
		return fmt.Errorf("%s has %d entries for %d apps:%s", s.ID, entries, len(r.author.apps), indent(unready))
	}
	return nil
}

// pruneOrphans runs `fleet prune --all`. A restored hub knows nothing of an app that came after its backup, so if git
// has dropped that app too, its release stays until a person asks.
func (r *rig) pruneOrphans(ctx context.Context) error {
	for _, s := range r.servers {
		var cluster v1alpha1.Cluster
		if err := r.box.Hub.Client.Get(ctx, s.ID, &cluster); err != nil {
			return err
		}
		orphans, asked := cluster.Status.Agent.Orphans, cluster.Annotations[v1alpha1.PruneAnnotation] != ""
		if len(orphans) == 0 || asked || len(r.referee.Differences(s.Name)) == 0 {
			continue
		}
		prune := exec.CommandContext(ctx, r.box.Program("fleet"), "prune", s.ID.Name, "-n", s.ID.Namespace, "--all", "--kubeconfig", r.box.Hub.Kubeconfig)
		if out, err := prune.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", prune, err, out)
		}
		r.journal.note("prune the orphans on %s: %s", s.Name, strings.Join(orphans, ", "))
		for _, orphan := range orphans {
			r.pruned[fmt.Sprint(s.Name, " ", orphan, " at commit ", r.author.number)] = true
		}
	}
	return nil
}
