package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/release"
)

// remove uninstalls the releases of an entry that is a removal, once those that come before it are done.
func (w *worker) remove(ctx, current context.Context, entry hub.Entry) *setback {
	w.session.setInstalled(w.bundle, installation{})
	w.keeper.close()
	w.values.keep(nil)
	held := &turn{}
	defer held.end()
	if trouble := w.awaitRemovalTurn(ctx, current, entry, held); trouble != nil {
		return trouble
	}
	if trouble := w.remember(ctx, memory{Bundle: w.bundle, Stamp: entry.Stamp, Entry: entry.Digest()}); trouble != nil {
		return trouble
	}
	trouble := w.uninstall(ctx, w.releases(), release.Removal{
		ServiceAccount: entry.ServiceAccount, KeepResources: entry.KeepResources, DeleteNamespace: entry.DeleteNamespace,
		Restrictions: entry.Restrictions, Waiting: func(string) { held.end() },
	})
	if trouble != nil {
		return trouble
	}
	if err := w.session.ledger.retire(ctx, w.memory); err != nil {
		return ledgerSetback(err)
	}
	return nil
}

// awaitRemovalTurn returns once the removal may go ahead. One that has begun is finished, whatever has happened since.
// Any other may wait long behind others, so it must still be wanted and allowed when its turn comes.
func (w *worker) awaitRemovalTurn(ctx, current context.Context, entry hub.Entry, held *turn) *setback {
	take := func(ctx context.Context) *setback {
		if err := held.take(ctx, w.session.removals); err != nil {
			return ledgerSetback(err)
		}
		return nil
	}
	if entry.Stamp == w.memory.Stamp || len(w.releases()) == 0 {
		return take(ctx)
	}
	if trouble := w.checkRemoval(entry); trouble != nil {
		return trouble
	}
	if trouble := take(current); trouble != nil {
		return trouble
	}
	return w.checkRemoval(entry)
}

func (w *worker) checkRemoval(entry hub.Entry) *setback {
	if awaited, waiting := w.session.awaited(entry.After); waiting {
		return &setback{reason: v1alpha1.ReasonWaitReplacement, final: true, message: fmt.Sprintf(
			"%s is uninstalled once %s is installed, which may take over its objects; if this lasts, see that bundle's status",
			w.bundle, awaited)}
	}
	return cmp.Or(w.session.checkDependents(entry), checkWindow(entry))
}

// releases returns those that may be the bundle's.
func (w *worker) releases() []release.Key {
	keys := w.session.inventory.Releases(w.owner)
	for _, key := range w.touched {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (w *worker) uninstall(ctx context.Context, keys []release.Key, removal release.Removal) *setback {
	for _, key := range keys {
		// The hub must not lift a confinement by naming another account for the hooks of an uninstall.
		if w.session.trust.mayConfine(w.owner.Namespace) {
			removal.ServiceAccount = ""
		}
		removal.Owner, removal.Key = w.owner, key
		if err := w.session.releases.Remove(ctx, removal); err != nil {
			return setbackOf(err)
		}
		w.touched = slices.DeleteFunc(w.touched, func(other release.Key) bool { return other == key })
	}
	return nil
}
