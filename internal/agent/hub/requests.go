package hub

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// requestTimeout bounds every request but a watch.
	requestTimeout = 30 * time.Second
	firstPause     = 100 * time.Millisecond
	longestPause   = 15 * time.Second
	// reminderInterval is how long a lasting error goes without being logged again.
	reminderInterval = time.Hour
)

type writer[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error)
}

// patchOrCreate merges object into the one of its name, in one request unless that is missing.
func patchOrCreate[T metav1.Object](ctx context.Context, client writer[T], object T) (stored T, err error) {
	patch, err := json.Marshal(object)
	if err != nil {
		return stored, err
	}
	stored, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return client.Create(ctx, object, metav1.CreateOptions{})
	}
	return stored, err
}

// trouble follows the failures of one repeated step: it logs each cause once, and spaces the attempts.
type trouble struct {
	log  *slog.Logger
	step string

	cause  string
	logged time.Time
	pause  time.Duration
}

// note records how an attempt went.
func (t *trouble) note(ctx context.Context, err error) {
	if err == nil {
		if t.cause != "" {
			t.log.Info("recovered", "step", t.step)
		}
		t.cause, t.pause = "", 0
		return
	}
	t.pause = min(max(t.pause*3/2, firstPause), longestPause)
	if ctx.Err() == nil && (err.Error() != t.cause || time.Since(t.logged) > reminderInterval) {
		t.cause, t.logged = err.Error(), time.Now()
		t.log.Warn("cannot "+t.step+" yet", "cause", err)
	}
}

// retry calls attempt until it succeeds, and fails only when ctx ends.
func (t *trouble) retry(ctx context.Context, attempt func(context.Context) error) error {
	for {
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		err := attempt(bounded)
		cancel()
		if t.note(ctx, err); err == nil {
			return nil
		}
		if err := sleep(ctx, wait.Jitter(t.pause, 0.2)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
