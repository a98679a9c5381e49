// Package controller runs the hub's controller. It watches the hub, keeps a [model.Model] of it, and writes what
// follows: each cluster's records, and the revisions of Bundles, and every status. It never opens
// an artifact and holds no key.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/delivery"
	"github.com/fleet/fleet/internal/controller/model"
	"github.com/fleet/fleet/internal/controller/plan"
	"github.com/fleet/fleet/internal/controller/registration"
	"github.com/fleet/fleet/internal/protocol"
)

// LeaderLease names the Lease that the leading controller holds.
const LeaderLease = "fleet-controller"

const (
	// statusInterval is the usual time between two writes of one status.
	statusInterval = time.Second
	// recordWriters keep a hub busy. With more, a wide change ends no sooner, and each request for another waits longer.
	recordWriters = 8
	// A hub is busy while more than busyBacklog clusters wait for their records to be written.
	busyBacklog      = 100
	busyClusterDelay = 5 * time.Second
)

// Options configure the controller.
type Options struct {
	Registration    registration.Options
	RemovalLimits   plan.RemovalLimits
	BuiltInRegistry delivery.BuiltIn
	// MaxViews is the number of BundleDeployments past which a Bundle that has none gets none. With 0 there are none.
	MaxViews int
	Logger   *slog.Logger
	// Metrics, if set, gets the controller's metrics.
	Metrics prometheus.Registerer
}

// ManagerOptions returns the cache and client settings that the controller needs. It caches only its own revisions
// and views and the agents' Leases, and no Secret.
func ManagerOptions() manager.Options {
	return manager.Options{
		NewCache: newCache,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&v1alpha1.ClusterRecord{}:    {Transform: compactRecord},
				&appsv1.ControllerRevision{}: {Label: labels.SelectorFromSet(labels.Set{protocol.RevisionLabel: "true"})},
				&v1alpha1.BundleDeployment{}: {Label: labels.SelectorFromSet(labels.Set{v1alpha1.ViewLabel: "true"})},
				&coordinationv1.Lease{}:      {Field: fields.OneTermEqualSelector("metadata.name", v1alpha1.AgentName)},
			},
		},
		Client: client.Options{Cache: &client.CacheOptions{
			DisableFor: []client.Object{&corev1.Secret{}, &corev1.ServiceAccount{}, &rbacv1.RoleBinding{}},
		}},
	}
}

// Add makes mgr run the controller while it leads. mgr must have been made with [ManagerOptions].
func Add(mgr manager.Manager, options Options) error {
	records, err := recordClient(mgr.GetConfig(), mgr.GetScheme(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("add the controller: %w", err)
	}
	c := &controller{hub: mgr.GetClient(), records: records, informers: mgr.GetCache(), events: mgr.GetEventRecorder(LeaderLease)}
	c.makeQueues(options.Logger)
	c.model = model.New(model.Options{
		Stale:         func(subject model.Subject, key model.Key) { c.queues[subject].add(key) },
		Urgent:        c.queues[model.Records].addUrgent,
		Now:           time.Now,
		RemovalLimits: options.RemovalLimits,
		MaxViews:      options.MaxViews,
	})
	if err := errors.Join(mgr.Add(manager.RunnableFunc(c.run)), c.addChecks(mgr), c.addMetrics(options.Metrics, mgr.GetCache())); err != nil {
		return fmt.Errorf("add the controller: %w", err)
	}
	if err := delivery.Add(mgr, options.BuiltInRegistry); err != nil {
		return err
	}
	return registration.Add(mgr, options.Registration, c.model.SetNamespaceError)
}

type controller struct {
	hub       client.Client
	records   rest.Interface
	informers cache.Informers
	events    recorder.EventRecorder
	model     *model.Model
	queues    map[model.Subject]*queue

	echoes     echoes
	pulse      pulse
	deliveries *deliveries
}

func (c *controller) makeQueues(logger *slog.Logger) {
	paced := func(subject model.Subject, workers int) queueOptions {
		return queueOptions{workers: workers, interval: statusInterval, pace: func(key model.Key) time.Duration { return c.model.Pace(subject, key) }}
	}
	c.queues = map[model.Subject]*queue{
		model.Rollout:        newQueue("rollout", c.replan, queueOptions{workers: 1, interval: 100 * time.Millisecond}, logger),
		model.Records:        newQueue("records", c.writeRecords, queueOptions{workers: recordWriters}, logger),
		model.BundleStatus:   newQueue("Bundle", c.tendBundle, paced(model.BundleStatus, 4), logger),
		model.GroupStatus:    newQueue("ClusterGroup", c.writeGroup, paced(model.GroupStatus, 1), logger),
		model.ScheduleStatus: newQueue("Schedule", c.writeSchedule, paced(model.ScheduleStatus, 1), logger),
		model.ClusterStatus:  newQueue("Cluster", c.writeCluster, queueOptions{workers: 2, delay: c.clusterDelay}, logger),
		model.Views:          newQueue("BundleDeployments", c.writeViews, queueOptions{workers: 1, delay: c.clusterDelay}, logger),
	}
	for _, kind := range v1alpha1.SourceKinds() {
		c.queues[model.SourceSubject(kind)] = newQueue(string(kind), c.sourceWriter(kind), paced(model.SourceSubject(kind), 2), logger)
	}
}

// clusterDelay is how long what is written for each cluster waits, to skip the states that a quick deployment passes
// through. Agents' answers take longer to arrive while a wide change keeps the hub busy.
func (c *controller) clusterDelay() time.Duration {
	if c.queues[model.Records].backlog() > busyBacklog {
		return busyClusterDelay
	}
	return statusInterval
}

func (c *controller) run(ctx context.Context) error {
	// Nothing is written before the model holds all that the hub has.
	if err := c.feedModel(ctx); err != nil {
		return err
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	for _, q := range c.queues {
		workers.Go(func() { q.run(ctx) })
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		c.pulse.beat(time.Now())
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			c.model.Tick()
		}
	}
}
