package chaos

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleet/fleet/internal/testbed/process"
	"github.com/fleet/fleet/internal/testbed/sandbox"
	"github.com/fleet/fleet/internal/testbed/standin"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// server is a cluster's API server, with what depends on it.
type server struct {
	*sandbox.Cluster
	sync.Mutex
	wires []*wire
	agent *program
	// managers holds kube-controller-manager, if that runs.
	managers []*program
	nodes    *standin.StandIn
}

// program describes one that runs on the server's cluster.
func (s *server) program(child *process.Process, role string) *program {
	own := slices.IndexFunc(s.wires, func(w *wire) bool { return w.Name == child.Name+" to "+s.Name })
	return &program{Process: child, role: role, cue: s.wires[own].Work()}
}

func (s *server) kill() fault {
	return fault{kind: "kill an API server", name: "kill " + s.APIServer.Name, holds: []*sync.Mutex{&s.Mutex}, cue: s.agent.cue, inflict: func(ctx context.Context, lasts time.Duration) error {
		s.down()
		return errors.Join(wait.Pause(ctx, lasts), s.up(ctx))
	}}
}

// down cuts the links too, since a client tells a refused connection from a proxy's error.
func (s *server) down() {
	for _, w := range s.wires {
		w.Cut()
	}
	s.APIServer.Kill()
}

// up lets clients in as soon as the server listens, so that they get the answers of one that is not ready.
func (s *server) up(ctx context.Context) error {
	starting, ctx := errgroup.WithContext(ctx)
	starting.Go(func() error { return s.APIServer.Start(ctx) })
	starting.Go(func() error {
		err := wait.Until(ctx, func() error {
			connection, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.URL, "https://"))
			if err != nil {
				return err
			}
			return connection.Close()
		})
		for _, w := range s.wires {
			err = errors.Join(err, w.Mend())
		}
		return err
	})
	err := starting.Wait()
	// The last stand-in may be in a long pause, or watching a history that a restore has undone.
	if s.stopNodes(); err == nil {
		s.nodes, err = standin.Start(s.Config(), slog.New(slog.DiscardHandler))
	}
	return err
}

func (s *server) stopNodes() {
	if s.nodes != nil {
		s.nodes.Stop()
		s.nodes = nil
	}
}
