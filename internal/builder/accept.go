package builder

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/hub"
	"github.com/fleet/fleet/internal/builder/problems"
)

const (
	defaultPollingInterval = 15 * time.Second
	minPollingInterval     = 100 * time.Millisecond
)

// acceptedSource is a source whose spec can be acted on. It serves one poll.
type acceptedSource struct {
	upstream
	// host is the server that a poll asks.
	host string
	// interval is the time between polls, or with once set, between attempts.
	interval time.Duration
	// once keeps the source on the revision that was built for its spec, until [builder.pollNow] or a reread.
	once bool
	// close, if set, frees what resolve has kept for fetch.
	close func()
}

// upstream is what a source follows, and all that its kind does its own way. An error is reported as a failed poll.
type upstream interface {
	// resolve returns the revision that the source names now, and is all that an idle poll costs. If pinned is not
	// empty, it is the revision to stay on.
	resolve(ctx context.Context, p *poll, pinned string) (string, error)
	// fetch gets what resolve found.
	fetch(ctx context.Context, p *poll) (*fetched, error)
}

// fetched is one revision of a source, ready to be built.
type fetched struct {
	revision string
	// commit labels the Bundles whose content is new. It may be empty.
	commit string
	// build sees to it that the revision's bundles are in a registry. Its error is one for all of them.
	build func(context.Context, *hub.Bundles) (*release, error)
	// place is the turn that build waits for.
	place *buildPlace
	// close, if set, frees what was fetched.
	close func()
}

// accept returns what a source follows, or the first field that cannot be acted on.
func accept(source v1alpha1.Source) (*acceptedSource, *v1alpha1.Problem) {
	switch source := source.(type) {
	case *v1alpha1.GitRepo:
		return acceptGitRepo(source)
	case *v1alpha1.OCIRepo:
		return acceptOCIRepo(source)
	case *v1alpha1.HelmOp:
		return acceptHelmOp(source)
	default:
		return reject(v1alpha1.ReasonInvalidSpec, "%s is not a kind of source", source.SourceKind())
	}
}

func reject(reason v1alpha1.Reason, format string, args ...any) (*acceptedSource, *v1alpha1.Problem) {
	return nil, new(problems.New(reason, "", fmt.Sprintf(format, args...)))
}

// pollingInterval reads a spec's field of that name.
func pollingInterval(given *metav1.Duration) (time.Duration, error) {
	switch {
	case given == nil || given.Duration == 0:
		return defaultPollingInterval, nil
	case given.Duration < minPollingInterval:
		return 0, fmt.Errorf("spec.pollingInterval is %s; make it at least %s", given.Duration, minPollingInterval)
	}
	return given.Duration, nil
}

// sourceOf returns what a source adds to its bundles.
func sourceOf(object v1alpha1.Source) hub.Source {
	source := hub.Source{Kind: hub.Kind(object.SourceKind()), Namespace: object.GetNamespace(), Name: object.GetName(), Labels: object.GetLabels()}
	switch object := object.(type) {
	case *v1alpha1.HelmOp:
		// Its targets are its bundle's customizations too, as in a Bundle written by hand.
		source.Labels, source.Settings, source.Paused = object.Spec.Labels, helmOpSettings(&object.Spec), object.Spec.Paused
		source.Unrestricted = true
		return source
	case *v1alpha1.GitRepo:
		source.Targets, source.Settings, source.Paused = object.Spec.Targets, object.Spec.Settings, object.Spec.Paused
		source.Bounded = !object.Spec.AllowTargetOverride
	case *v1alpha1.OCIRepo:
		source.Targets, source.Settings, source.Paused = object.Spec.Targets, object.Spec.Settings, object.Spec.Paused
		source.Bounded = !object.Spec.AllowTargetOverride
	}
	if len(source.Targets) == 0 {
		source.Targets = []v1alpha1.Target{v1alpha1.DefaultTarget()}
	}
	return source
}
