package controller

import (
	"context"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/jsonwatch"
	"github.com/fleet/fleet/internal/protocol"
)

// newCache returns the manager's usual cache, but for a cheaper watch of records.
func newCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	records, err := recordClient(config, options.Scheme, options.HTTPClient)
	if err != nil {
		return nil, err
	}
	watchRecords := func(ctx context.Context, list metav1.ListOptions) (apiwatch.Interface, error) {
		return jsonwatch.Open(ctx, records.Get().Resource(protocol.RecordResource), list, func() runtime.Object { return &v1alpha1.ClusterRecord{} })
	}
	options.NewInformer = func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		if _, ok := kind.(*v1alpha1.ClusterRecord); ok {
			source = &toolscache.ListWatch{ListWithContextFunc: toolscache.ToListerWatcherWithContext(source).ListWithContext, WatchFuncWithContext: watchRecords}
		}
		return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
	}
	return cache.New(config, options)
}

// compactRecord prepares a record for the cache, which is most of the controller's memory. Every cluster's entries
// repeat the same few names and digests, and the decoder leaves room for more entries than there are.
func compactRecord(object any) (any, error) {
	record, ok := object.(*v1alpha1.ClusterRecord)
	if !ok {
		return object, nil
	}
	record.ManagedFields = nil
	record.Spec.Entries, record.Status.Entries = fitted(record.Spec.Entries), fitted(record.Status.Entries)
	for i := range record.Spec.Entries {
		entry := &record.Spec.Entries[i]
		entry.Bundle, entry.Artifact = unique.Make(entry.Bundle).Value(), unique.Make(entry.Artifact).Value()
	}
	for i := range record.Status.Entries {
		line := &record.Status.Entries[i]
		line.Bundle, line.State = unique.Make(line.Bundle).Value(), unique.Make(line.State).Value()
	}
	return record, nil
}

// fitted returns items with no spare capacity.
func fitted[T any](items []T) []T {
	if len(items) == cap(items) {
		return items
	}
	return append(make([]T, 0, len(items)), items...)
}
