package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/fleet/fleet/internal/agent/informer"
	"github.com/fleet/fleet/internal/agent/release"
)

// valuesWatches holds the function that stops the watch on each source of a bundle's valuesFrom, and on each copy.
type valuesWatches map[release.ValuesSource]context.CancelFunc

func (v valuesWatches) keep(sources []release.ValuesSource) {
	for source, stop := range v {
		if !slices.Contains(sources, source) {
			stop()
			delete(v, source)
		}
	}
}

// watchValues has the worker woken when one of the sources changes. It returns once the watches stand, so that no
// change after the values are read is missed.
func (w *worker) watchValues(ctx context.Context, sources []release.ValuesSource) error {
	w.values.keep(sources)
	for _, source := range sources {
		if w.values[source] == nil {
			if err := w.watchSource(ctx, source); err != nil {
				return fmt.Errorf("watch the %s: %w; check its name, and the agent's permissions", source, err)
			}
		}
	}
	return nil
}

// watchSource watches the metadata of one object, and never its content.
func (w *worker) watchSource(ctx context.Context, source release.ValuesSource) error {
	resource := corev1.SchemeGroupVersion.WithResource(strings.ToLower(source.Kind()) + "s")
	starting, failed := context.WithCancelCause(ctx)
	defer failed(nil)
	watch := informer.New(w.session.metadata.Resource(resource).Namespace(source.Namespace), informer.Options{
		Example: &metav1.PartialObjectMetadata{},
		Fields:  fields.OneTermEqualSelector("metadata.name", source.Name).String(),
		// kubectl apply keeps a copy of the content in an annotation.
		Trim:   func(object metav1.Object) { object.SetAnnotations(nil) },
		Failed: failed,
		Changed: func(event informer.Event) {
			switch {
			case event.Initial:
			case source.Copied:
				signal(w.copyChanged)
			default:
				w.wake()
			}
		},
	})
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.session.running.Go(func() { watch.Run(running) })
	if watch.Wait(starting) != nil {
		stop()
		return context.Cause(starting)
	}
	w.values[source] = stop
	return nil
}
