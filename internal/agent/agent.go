// Package agent keeps one cluster in step with its records on the hub. For each entry it pulls and verifies the
// artifact, has it released, and reports the health of its objects. The subpackages do the steps:
//
//   - hub: registration, the heartbeat, records and their status
//   - release: rendering against the cluster, and Helm
//   - readiness: the health of objects
//   - drift: which fields of an object someone has changed
//   - informer: the watches that these share
//   - outage: whether a failure is the API server's
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/hub"
	"github.com/fleet/fleet/internal/agent/outage"
	"github.com/fleet/fleet/internal/agent/release"
	"github.com/fleet/fleet/internal/bundle"
	"github.com/fleet/fleet/internal/bundle/render"
	"github.com/fleet/fleet/internal/incumbent"
	"github.com/fleet/fleet/internal/oci/pull"
)

// The defaults of [Options].
const (
	DefaultHeartbeatInterval = 30 * time.Second
	DefaultConcurrency       = 8
)

// Options configure an [Agent].
type Options struct {
	// Namespace is where the agent runs. The default is cattle-fleet-system.
	Namespace string
	// Puller and Renderer are required.
	Puller   *pull.Puller
	Renderer *render.Renderer
	Limits   bundle.Limits
	// TrustFile holds the trust rules, and is read again whenever they are needed. Without it the agent pins the
	// hub's keys.
	TrustFile string
	// Strict takes no registry setting from the hub, and refuses rules that the builder's key alone can meet. It
	// needs TrustFile.
	Strict bool
	// SkipVerification installs artifacts whoever signed them. The heartbeat says so.
	SkipVerification bool
	// HeartbeatInterval is the least time between heartbeats. The hub of a large fleet asks for more.
	HeartbeatInterval time.Duration
	// AcceptUpgrades lets the hub change the image in the agent's Deployment.
	AcceptUpgrades bool
	// Concurrency is how many entries are pulled, rendered or written at once. One that waits does not count.
	Concurrency int
	Log         *slog.Logger
	// Metrics, if set, gets the agent's metrics.
	Metrics prometheus.Registerer
}

// Agent is the agent of one cluster. Only one may run there at a time.
type Agent struct {
	options  Options
	releases *release.Cluster
	trust    *trustSource
	ledger   ledger
	keepers  *keepers
	upgrader *upgrader
	// recalls bounds the reads of what the cluster stores, which all bundles begin with at the same time.
	recalls turns

	instruments instruments

	core      corev1client.CoreV1Interface
	objects   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient
}

// New checks the options, and returns the agent of the cluster that config reaches. It makes no request.
func New(config *rest.Config, options Options) (*Agent, error) {
	switch {
	case options.Puller == nil:
		return nil, errors.New("agent.Options has no Puller")
	case options.TrustFile != "" && options.SkipVerification:
		return nil, errors.New("--trust-file and --insecure-skip-verify contradict each other; give one")
	case options.Strict && options.TrustFile == "":
		return nil, errors.New("--strict needs --trust-file, since the hub's keys are not to be trusted alone; give the agent trust rules")
	case options.HeartbeatInterval < 0 || options.Concurrency < 0:
		return nil, errors.New("--heartbeat-interval and --concurrency must be positive")
	}
	options.Namespace = cmp.Or(options.Namespace, v1alpha1.SystemNamespace)
	options.HeartbeatInterval = cmp.Or(options.HeartbeatInterval, DefaultHeartbeatInterval)
	options.Concurrency = cmp.Or(options.Concurrency, DefaultConcurrency)
	options.Log = cmp.Or(options.Log, slog.Default())

	a := &Agent{options: options, recalls: make(turns, options.Concurrency), instruments: newInstruments(options.Metrics)}
	a.options.Puller = options.Puller.WithObserver(a.instruments.pulled)
	if err := a.connect(config); err != nil {
		return nil, err
	}
	a.ledger, a.keepers = ledger{a.core.ConfigMaps(options.Namespace)}, newKeepers(a)
	a.upgrader = newUpgrader(a)
	a.trust = &trustSource{options: options, pins: a.core.ConfigMaps(options.Namespace)}
	if options.TrustFile != "" {
		if _, err := a.trust.fromFile(); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *Agent) connect(config *rest.Config) error {
	config = rest.CopyConfig(config)
	// A watch on a deprecated kind would log a warning each time it is renewed.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Wrap(outage.Watch)
	var errs [5]error
	a.core, errs[0] = corev1client.NewForConfig(config)
	a.objects, errs[1] = dynamic.NewForConfig(config)
	a.metadata, errs[2] = metadata.NewForConfig(config)
	a.discovery, errs[3] = discovery.NewDiscoveryClientForConfig(config)
	a.releases, errs[4] = release.Connect(config, release.Options{
		Renderer: a.options.Renderer, AgentNamespace: a.options.Namespace, Limits: a.options.Limits, Log: a.options.Log,
	})
	if err := cmp.Or(errs[:]...); err != nil {
		return fmt.Errorf("connect to the cluster: %w", err)
	}
	return nil
}

// Start runs the agent until ctx ends. If the hub revokes its credential, it registers again.
func (a *Agent) Start(ctx context.Context) error {
	if a.options.SkipVerification {
		a.options.Log.Warn("signatures are not checked, because of --insecure-skip-verify")
	}
	defer a.keepers.close()
	if incumbent.AwaitAgent(ctx, a.core, a.options.Namespace, a.options.Log) != nil || a.keepers.resume(ctx) != nil {
		return nil // ctx has ended.
	}
	var recovering sync.WaitGroup
	defer recovering.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	recovering.Go(func() { a.failInterrupted(ctx) })
	for {
		connection, err := hub.Connect(ctx, a.store(), a.options.Log)
		if err == nil {
			a.options.Log.Info("connected to the hub", "cluster", connection.Cluster())
			connection.Beaten = a.instruments.heartbeat.SetToCurrentTime
			err = newSession(a, connection).run(ctx)
			connection.Close()
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case !errors.Is(err, hub.ErrRevoked):
			return err
		}
		a.options.Log.Warn("connecting again; the releases keep running", "cause", err)
	}
}

// failInterrupted ends the actions that the last process left pending. It needs neither the hub nor a registry.
func (a *Agent) failInterrupted(ctx context.Context) {
	warn := a.logOnce("cannot recover an interrupted release")
	_ = wait.PollUntilContextCancel(ctx, verdictRetry, true, func(ctx context.Context) (bool, error) {
		err := a.releases.FailInterrupted(ctx, nil)
		if err != nil && ctx.Err() == nil {
			warn(err)
		}
		return err == nil, nil
	})
}

// logOnce returns a function, for one goroutine, that logs an error unless it repeats the last.
func (a *Agent) logOnce(message string) func(error) {
	var last string
	return func(err error) {
		if err.Error() != last {
			last = err.Error()
			a.options.Log.Warn(message, "cause", err)
		}
	}
}

func (a *Agent) store() hub.Store {
	return hub.SecretStore{Client: a.core, Namespace: a.options.Namespace, Strict: a.options.Strict}
}
