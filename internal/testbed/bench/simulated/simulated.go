// Package simulated runs many agents in one process. Each registers, beats, watches and reports with the real agent's
// code, over a connection and under a credential of its own. It skips only the pull and Helm: every entry is Ready
// as soon as it is seen.
package simulated

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/protocol"
	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/version"
)

// connectingAtOnce keeps a hub busy, and its answers quick enough that agents seldom have to ask twice.
const connectingAtOnce = 50

// Options configure a [Fleet].
type Options struct {
	// Token is what the agents register with.
	Token    protocol.TokenValues
	Clusters int
	// Objects is the size that they report for each release.
	Objects int
	Log     *slog.Logger
}

// Fleet is a set of agents.
type Fleet struct {
	options Options
	stores  []*memoryStore

	cancel  context.CancelFunc
	running sync.WaitGroup
	closers process.Cleanups
}

// New returns agents that have not registered yet.
func New(options Options) *Fleet {
	f := &Fleet{options: options}
	for i := range options.Clusters {
		f.stores = append(f.stores, &memoryStore{bootstrap: hub.Bootstrap{TokenValues: options.Token, ClientID: fmt.Sprint("site-", i)}})
	}
	return f
}

// Start returns once every agent has connected and read its records, telling progress of each. They then run until
// ctx ends or they are stopped.
func (f *Fleet) Start(ctx context.Context, progress func()) error {
	ctx, f.cancel = context.WithCancel(ctx)
	var connecting errgroup.Group
	connecting.SetLimit(connectingAtOnce)
	for _, store := range f.stores {
		connecting.Go(func() error {
			defer progress()
			return f.start(ctx, store)
		})
	}
	return connecting.Wait()
}

// Stop ends the agents, if they run, and closes their connections.
func (f *Fleet) Stop() {
	if f.cancel != nil {
		f.cancel()
		f.running.Wait()
		// A connection closes only once its watches have wound down, so that is left to the last.
		time.Sleep(100 * time.Millisecond)
		f.closers.Run()
	}
}

// Credentials returns what each agent was granted. All must have registered.
func (f *Fleet) Credentials() []hub.Credential {
	credentials := make([]hub.Credential, len(f.stores))
	for i, store := range f.stores {
		credentials[i] = *store.state.Load().Credential
	}
	return credentials
}

// start holds open all that a real agent does on the hub.
func (f *Fleet) start(ctx context.Context, store *memoryStore) error {
	log := f.options.Log.With("agent", store.bootstrap.ClientID)
	connection, err := hub.Connect(ctx, store, log)
	if err != nil {
		return err
	}
	f.closers.Add(connection.Close)
	var records *hub.Records
	records = connection.Records(func(bundles []string) { f.answer(records, bundles) })
	deliveries, keys := connection.Deliveries(func(string) {}), connection.PublishedKeys(func() {})
	f.running.Go(func() {
		var parts errgroup.Group
		parts.Go(func() error { deliveries.Run(ctx); return nil })
		parts.Go(func() error { keys.Run(ctx); return nil })
		parts.Go(func() error { return records.Run(ctx) })
		parts.Go(func() error { return connection.KeepFresh(ctx) })
		parts.Go(func() error { return connection.Beat(ctx, agent.DefaultHeartbeatInterval, report) })
		if err := parts.Wait(); !errors.Is(err, context.Canceled) {
			log.Error("the agent stopped", "cause", err)
		}
	})
	select {
	case <-records.Synced():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Fleet) answer(records *hub.Records, bundles []string) {
	for _, bundle := range bundles {
		switch entry, found := records.Entry(bundle); {
		case !found:
		case entry.Refusal != nil:
			records.Report(entry, entry.Line(v1alpha1.StateErrApplied, entry.Refusal.Reason, entry.Refusal.Message))
		case entry.Remove:
			records.Report(entry, entry.Line(v1alpha1.StateRemoved, "", ""))
		default:
			line := entry.Line(v1alpha1.StateReady, "", "")
			line.Objects = f.options.Objects
			records.Report(entry, line)
		}
	}
}

func report(context.Context) v1alpha1.AgentReport {
	return v1alpha1.AgentReport{Namespace: v1alpha1.SystemNamespace, Version: version.Get().Version, KubernetesVersion: "simulated"}
}
