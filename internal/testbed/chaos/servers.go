package chaos

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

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

func (s *server) kill() fault {
	return fault{name: "kill " + s.APIServer.Name, holds: []*sync.Mutex{&s.Mutex}, cue: s.agent.cue, inflict: func(ctx context.Context, lasts time.Duration) error {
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

// backups copies the data directory of the hub's etcd, and puts the copy back. Objects then have their old resource
// versions, as after any real restore.
type backups struct {
	rig *rig
	hub *server
	// highest is the highest revision that any client may have seen.
	highest int64
}

func (b *backups) dir() string { return b.rig.state("hub-backup") }

func (b *backups) backup() fault {
	return fault{name: "kill the hub's etcd, and back it up", holds: []*sync.Mutex{&b.hub.Mutex}, inflict: func(ctx context.Context, _ time.Duration) error {
		return b.take(ctx)
	}}
}

func (b *backups) take(ctx context.Context) error {
	b.hub.Etcd.Kill()
	return errors.Join(replaceDir(b.dir(), b.hub.Etcd.Dir), b.hub.Etcd.Start(ctx))
}

// restore also ends the programs that run on the hub, since a restore outlasts their Leases. The other clusters' agents
// run on. Unless the revision is bumped, it goes back, and nothing tells them so.
func (b *backups) restore(bump bool) fault {
	onHub := append([]*program{b.rig.programs[0], b.rig.programs[1], b.hub.agent}, b.hub.managers...)
	f := fault{name: "restore the hub", holds: []*sync.Mutex{&b.hub.Mutex}}
	if bump {
		f.name += " and bump its revision"
	}
	for _, p := range onHub {
		f.holds = append(f.holds, &p.Mutex)
	}
	f.inflict = func(ctx context.Context, _ time.Duration) error {
		b.hub.down()
		for _, p := range onHub {
			p.Kill()
		}
		if err := b.rewind(ctx, bump); err != nil {
			return err
		}
		return b.hub.up(ctx)
	}
	return f
}

func (b *backups) rewind(ctx context.Context, bump bool) error {
	watch := b.rig.watch
	if err := watch.hub.catchUp(ctx); err != nil {
		return err
	}
	watch.hub.stop()
	b.highest, b.rig.restored = max(b.highest, watch.hub.revision.Load()), true
	b.hub.Etcd.Kill()
	if err := errors.Join(replaceDir(b.hub.Etcd.Dir, b.dir()), b.hub.Etcd.Start(ctx)); err != nil {
		return err
	}
	if bump {
		if err := watch.hub.etcd.Bump(ctx, b.highest); err != nil {
			return err
		}
	}
	return watch.reloadHub(ctx, b.hub.Name)
}

func replaceDir(dir, with string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(with))
}
