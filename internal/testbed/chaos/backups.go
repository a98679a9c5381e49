package chaos

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/testbed/wait"
)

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
	const name = "kill the hub's etcd, and back it up"
	return fault{kind: name, name: name, holds: []*sync.Mutex{&b.hub.Mutex}, inflict: func(ctx context.Context, _ time.Duration) error {
		return b.take(ctx)
	}}
}

func (b *backups) take(ctx context.Context) error {
	b.hub.Etcd.Kill()
	return errors.Join(replaceDir(b.dir(), b.hub.Etcd.Dir), b.hub.Etcd.Start(ctx), b.rig.author.replaceVisitor(ctx))
}

// restore also ends the programs that run on the hub, since a restore outlasts their Leases. The other clusters' agents
// run on. Unless the revision is bumped, it goes back, and nothing tells them so. One of them is then frozen meanwhile,
// so that it does not even see the hub go.
func (b *backups) restore(bump bool) fault {
	onHub := append([]*program{b.rig.controller, b.rig.builder, b.hub.agent}, b.hub.managers...)
	f := fault{name: "restore the hub", holds: []*sync.Mutex{&b.hub.Mutex}}
	if bump {
		f.name += " and bump its revision"
	}
	f.kind = f.name
	for _, p := range onHub {
		f.holds = append(f.holds, &p.Mutex)
	}
	f.inflict = func(ctx context.Context, _ time.Duration) error {
		if last := b.rig.servers[len(b.rig.servers)-1]; !bump && last != b.hub {
			if err := b.runAhead(ctx); err != nil {
				return err
			}
			defer last.agent.Freeze()()
		}
		b.hub.down()
		for _, p := range onHub {
			p.Kill()
		}
		if err := errors.Join(b.rig.author.replaceVisitor(ctx), b.rewind(ctx, bump)); err != nil {
			return err
		}
		return b.hub.up(ctx)
	}
	return f
}

// runAhead shows the agents a revision that the restored hub will be slow to reach, as a busy hub's would be.
func (b *backups) runAhead(ctx context.Context) error {
	const revisions, commitArrives = 1000, 2 * time.Second
	hub := b.rig.watch.hub
	if _, err := hub.etcd.Advance(ctx, hub.revision.Load()+revisions); err != nil {
		return err
	}
	return errors.Join(b.rig.author.replaceVisitor(ctx), wait.Pause(ctx, commitArrives))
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
