package controller

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fleet/fleet/internal/controller/model"
)

func TestAWriterWaitsForItsOwnEventButNotForEver(t *testing.T) {
	own, other, refused := model.Key{Namespace: "a", Name: "0"}, model.Key{Namespace: "b", Name: "0"}, errors.New("refused")
	for name, c := range map[string]struct {
		event model.Key
		after time.Duration
		err   error
		want  time.Duration
	}{
		"the event comes first":   {event: own},
		"the answer comes first":  {event: own, after: time.Millisecond, want: time.Millisecond},
		"another record's event":  {event: other, after: time.Millisecond, want: longestEcho},
		"a failed write has none": {event: other, err: refused},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var e echoes
				began := time.Now()
				err := e.around(t.Context(), own, func() error {
					time.AfterFunc(c.after, func() { e.heard(c.event) })
					synctest.Wait()
					return c.err
				})
				if took := time.Since(began); took != c.want || !errors.Is(err, c.err) || len(e.awaited) > 0 {
					t.Errorf("it returned %v after %s, and awaits %v; want %v after %s", err, took, e.awaited, c.err, c.want)
				}
			})
		})
	}
}
