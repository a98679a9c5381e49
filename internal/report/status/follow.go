package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/text"
)

const (
	// shortestPause is about how often the controller writes a status.
	shortestPause = time.Second
	// pausePerRead keeps a follower of a large hub from reading it for more than a fifth of the time.
	pausePerRead = 4
)

// Watch says how a query is followed.
type Watch struct {
	// Wait ends it once all is Ready, and at Revision if that is set. It fails if a Timeout other than 0 passes first.
	Wait     bool
	Revision string
	Timeout  time.Duration
	// Show gets the last report, or with ShowEach every one that differs from the one before.
	Show     func(*Report) error
	ShowEach bool
	// Waiting is told what is not Ready, or why the hub cannot be read, whenever that changes and no report is shown.
	Waiting func(cause error)
}

// Watch follows the query. Unless it is to wait, it goes on until ctx is cancelled, which is then no error.
func (q Query) Watch(ctx context.Context, hub client.Reader, w Watch) error {
	if w.Wait && w.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.Timeout)
		defer cancel()
	}
	var last *Report
	var showErr error
	notReady := errors.New("the hub has not answered")
	err := q.follow(ctx, hub, func(report *Report, err error) bool {
		if last, notReady = report, err; err == nil {
			notReady = report.CheckReady(w.Revision)
		}
		if w.ShowEach && err == nil {
			showErr = w.Show(report)
		} else if notReady != nil {
			w.Waiting(notReady)
		}
		return showErr != nil || w.Wait && notReady == nil
	})
	if last != nil && !w.ShowEach {
		showErr = w.Show(last)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("not Ready after %s: %w", w.Timeout, notReady)
	case errors.Is(err, context.Canceled) && !w.Wait:
		return nil
	}
	return cmp.Or(err, showErr)
}

// follow reads the query again and again, and calls changed whenever the answer differs from the last, with a report
// or with an error that may pass. It ends when changed returns true, when the hub refuses the reader, or when ctx ends.
func (q Query) follow(ctx context.Context, hub client.Reader, changed func(*Report, error) (done bool)) error {
	var last *Report
	var lastErr error
	for {
		started := time.Now()
		report, err := q.Read(ctx, hub)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || meta.IsNoMatchError(err):
			return err
		case err != nil:
			report = nil
		}
		if (!reflect.DeepEqual(report, last) || fmt.Sprint(err) != fmt.Sprint(lastErr)) && changed(report, err) {
			return nil
		}
		last, lastErr = report, err
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(shortestPause, pausePerRead*time.Since(started))):
		}
	}
}

// CheckReady names the first object that is not Ready. With a revision, every source must also be at that one. An empty
// report is not Ready.
func (r *Report) CheckReady(revision string) error {
	subjects := r.subjects()
	if len(subjects) == 0 {
		return errors.New("there is nothing to be Ready; check the namespace")
	}
	var first error
	failing := 0
	for _, h := range subjects {
		if h.State == string(v1alpha1.StateReady) {
			continue
		}
		if failing++; first == nil {
			first = fmt.Errorf("%s is %s: %s", h.Key(), h.State, h.Message)
		}
	}
	if failing > 1 {
		return fmt.Errorf("%w (and %s)", first, text.Count(failing-1, "other"))
	}
	for _, source := range r.Sources {
		if first == nil && revision != "" && !source.at(revision) {
			first = fmt.Errorf("%s %s is at %s, not %s", source.Kind, source.Key(), source.Revision, revision)
		}
	}
	return first
}

// at takes a revision as it is shown, a set's tag or digest, or the start of a commit.
func (s Source) at(revision string) bool {
	const shortestCommit = 7
	tag, digest, _ := strings.Cut(s.Revision, "@")
	return revision == s.Revision || revision == tag || revision == digest ||
		s.Kind == v1alpha1.GitRepoKind && len(revision) >= shortestCommit && strings.HasPrefix(s.Revision, revision)
}
