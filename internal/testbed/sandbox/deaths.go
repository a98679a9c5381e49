package sandbox

import (
	"context"
	"fmt"
	"io"

	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/text"
)

// Deaths delivers each process that ends without having been stopped.
func (s *Sandbox) Deaths() <-chan *process.DiedError { return s.deaths }

func (s *Sandbox) noteDeath(death *process.DiedError) {
	select {
	case s.deaths <- death:
	default: // those that wait unread say enough
	}
}

// Guard runs work. If a process dies meanwhile, it cancels the work and returns that death.
func (s *Sandbox) Guard(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error)
	go func() { done <- work(ctx) }()
	select {
	case err := <-done:
		return err
	case death := <-s.deaths:
		cancel()
		<-done
		return death
	}
}

// Supervise reports each process that dies and starts it again, as Kubernetes would. It returns when ctx ends, or
// when one does not come back.
func (s *Sandbox) Supervise(ctx context.Context, report io.Writer) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case death := <-s.deaths:
			fmt.Fprintf(report, "%s\nStarting %s again\n", text.Printable(death.Error()), death.Process.Name)
			if err := death.Process.Start(ctx); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
}
