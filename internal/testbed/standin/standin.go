// Package standin takes the place of nodes in a cluster that has none. It runs nothing: it reports workloads as
// available, claims as bound and load balancers as provisioned. A workload with an image tagged "broken" never
// becomes available.
package standin

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// StandIn writes the status of one cluster's workloads.
type StandIn struct {
	log       *slog.Logger
	informers informers.SharedInformerFactory
	cancel    context.CancelFunc
	workers   sync.WaitGroup
}

// Start starts a stand-in, which runs until it is stopped.
func Start(config *rest.Config, log *slog.Logger) (*StandIn, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &StandIn{log: log, informers: informers.NewSharedInformerFactory(client, 0), cancel: cancel}
	apps, core := s.informers.Apps().V1(), s.informers.Core().V1()
	err = errors.Join(
		simulate(ctx, s, apps.Deployments().Informer(), client.AppsV1().Deployments, runDeployment),
		simulate(ctx, s, apps.StatefulSets().Informer(), client.AppsV1().StatefulSets, runStatefulSet),
		simulate(ctx, s, apps.DaemonSets().Informer(), client.AppsV1().DaemonSets, runDaemonSet),
		simulate(ctx, s, s.informers.Batch().V1().Jobs().Informer(), client.BatchV1().Jobs, runJob),
		simulate(ctx, s, core.Pods().Informer(), client.CoreV1().Pods, runPod),
		simulate(ctx, s, core.PersistentVolumeClaims().Informer(), client.CoreV1().PersistentVolumeClaims, bindClaim),
		simulate(ctx, s, core.Services().Informer(), client.CoreV1().Services, provisionLoadBalancer),
	)
	if err != nil {
		s.Stop()
		return nil, err
	}
	s.informers.Start(ctx.Done())
	return s, nil
}

// Stop ends the stand-in and waits for it.
func (s *StandIn) Stop() {
	s.cancel()
	s.workers.Wait()
	s.informers.Shutdown()
}

type object[T any] interface {
	metav1.Object
	DeepCopy() T
}

type statusWriter[T any] interface {
	UpdateStatus(context.Context, T, metav1.UpdateOptions) (T, error)
}

// simulate keeps the status of every object of one kind at what setStatus makes of it.
func simulate[T object[T], W statusWriter[T]](
	ctx context.Context, s *StandIn, informer cache.SharedIndexInformer, writerIn func(namespace string) W, setStatus func(T),
) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	context.AfterFunc(ctx, queue.ShutDown)
	write := func(key string) error {
		stored, exists, err := informer.GetStore().GetByKey(key)
		if err != nil || !exists {
			return err
		}
		wanted := stored.(T).DeepCopy()
		if setStatus(wanted); equality.Semantic.DeepEqual(stored, wanted) {
			return nil
		}
		_, err = writerIn(wanted.GetNamespace()).UpdateStatus(ctx, wanted, metav1.UpdateOptions{FieldManager: "stand-in"})
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return nil // the informer will bring the newer version
		}
		return err
	}
	s.workers.Go(func() {
		for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
			if err := write(key); err != nil && ctx.Err() == nil {
				s.log.Warn("cannot write a status", "object", key, "error", err)
				queue.AddRateLimited(key)
			} else {
				queue.Forget(key)
			}
			queue.Done(key)
		}
	})
	enqueue := func(changed any) { queue.Add(cache.MetaObjectToName(changed.(T)).String()) }
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, changed any) { enqueue(changed) },
	})
	return err
}
