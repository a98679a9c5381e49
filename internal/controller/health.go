package controller

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// longestTick is far more than any change holds the model's lock.
const longestTick = 5 * time.Minute

// pulse tells when the model last took a tick. The first comes once it holds all that the hub has.
type pulse struct{ last atomic.Pointer[time.Time] }

func (p *pulse) beat(now time.Time) { p.last.Store(&now) }

func (p *pulse) started() bool { return p.last.Load() != nil }

// check fails for a leader that is stuck. It would go on renewing its Lease, so no other replica could take over.
func (p *pulse) check(now time.Time) error {
	if last := p.last.Load(); last != nil && now.Sub(*last) > longestTick {
		return fmt.Errorf("it has been stuck for %s", now.Sub(*last).Round(time.Second))
	}
	return nil
}

func (c *controller) addChecks(mgr manager.Manager) error {
	full := func(*http.Request) error {
		select {
		case <-mgr.Elected():
			if !c.pulse.started() {
				return errors.New("it leads, and is reading the hub")
			}
		default:
		}
		return nil
	}
	moving := func(*http.Request) error { return c.pulse.check(time.Now()) }
	return errors.Join(mgr.AddReadyzCheck("model", full), mgr.AddHealthzCheck("model", moving))
}
