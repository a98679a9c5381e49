package pull

import (
	"context"
	"time"
)

// Step is a part of a pull.
type Step uint8

// The steps, in their order.
const (
	Verifying Step = iota
	Reading
)

// Observer is told of each step as it ends, unless the pull was cancelled.
type Observer func(step Step, started time.Time, err error)

// WithObserver returns a Puller that shares p's cache, and tells observe of its steps.
func (p *Puller) WithObserver(observe Observer) *Puller {
	observed := *p
	observed.observer = observe
	return &observed
}

// begin returns the function that ends a step.
func (p *Puller) begin(ctx context.Context, step Step) func(error) {
	started := time.Now()
	return func(err error) {
		if p.observer != nil && ctx.Err() == nil {
			p.observer(step, started, err)
		}
	}
}
