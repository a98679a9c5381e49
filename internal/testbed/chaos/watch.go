package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/chaos/referee"
	"github.com/fleet/fleet/internal/testbed/chaos/store"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const reconnectPause = 50 * time.Millisecond

// watch shows the referee every write, from the hub's etcd and from the one that the other clusters share.
type watch struct {
	referee *referee.Referee
	decoder runtime.Decoder
	// downstream is nil if there is only the hub.
	hub, downstream *follower
	// objected is told of each violation, and of the watch's own failure.
	objected atomic.Pointer[func(error)]
}

// follower is the watch of one etcd.
type follower struct {
	etcd store.Etcd
	// revision is the last that has been judged.
	revision atomic.Int64
	stop     func()
}

func (r *rig) startWatch(ctx context.Context) error {
	var sites []referee.Site
	for _, s := range r.servers {
		sites = append(sites, referee.Site{Name: s.Name, Workspace: s.ID.Namespace, RecordNamespace: s.HubNamespace})
	}
	r.referee = referee.New(sites)
	w := &watch{referee: r.referee, decoder: serializer.NewCodecFactory(r.box.Hub.Client.Scheme()).UniversalDeserializer()}
	w.objected.Store(new(func(err error) { r.fail(err) }))
	w.hub = &follower{etcd: store.Etcd(r.box.Hub.Etcd.URL)}
	followers := []*follower{w.hub}
	if len(r.box.Downstream) > 0 {
		w.downstream = &follower{etcd: store.Etcd(r.box.Downstream[0].Etcd.URL)}
		followers = append(followers, w.downstream)
	}
	for _, f := range followers {
		revision, err := f.etcd.Revision(ctx)
		if err != nil {
			return err
		}
		w.follow(ctx, f, revision)
		r.cleanups.Add(func() { f.stop() })
	}
	r.watch = w
	return nil
}

// follow outlasts ctx, and ends with the follower's stop.
func (w *watch) follow(ctx context.Context, f *follower, after int64) {
	f.revision.Store(after)
	f.stop = background(context.WithoutCancel(ctx), func(ctx context.Context) {
		for wait.Pause(ctx, reconnectPause) == nil {
			err := f.etcd.Watch(ctx, f.revision.Load(), func(changes []store.Change) {
				for _, change := range changes {
					if err := w.judge(ctx, change); err != nil && ctx.Err() == nil {
						(*w.objected.Load())(err)
					}
					f.revision.Store(change.Revision)
				}
			})
			if errors.Is(err, store.ErrCompacted) {
				(*w.objected.Load())(err)
				return
			}
		}
	})
}

// catchUp returns once all writes up to now have been judged.
func (f *follower) catchUp(ctx context.Context) error {
	if f == nil {
		return nil
	}
	now, err := f.etcd.Revision(ctx)
	if err != nil {
		return err
	}
	return wait.Until(ctx, func() error {
		if judged := f.revision.Load(); judged < now {
			return fmt.Errorf("the watch of %s is at revision %d of %d", f.etcd, judged, now)
		}
		return nil
	})
}

func (w *watch) judge(ctx context.Context, change store.Change) error {
	if site, write, err := w.appWrite(change); err != nil {
		return err
	} else if site != "" {
		return w.referee.Wrote(site, write)
	}
	if len(change.Value) == 0 || !strings.HasPrefix(string(change.Key), "/hub/"+v1alpha1.GroupVersion().Group+"/") {
		return nil
	}
	object, err := runtime.Decode(w.decoder, change.Value)
	if err != nil || w.referee.Reported(object) == nil {
		return err
	}
	// What made the claim true may be on its way from the other etcd.
	if err := w.downstream.catchUp(ctx); err != nil {
		return err
	}
	return w.referee.Reported(object)
}

// appWrite returns no site unless the change is to one of the apps' objects.
func (w *watch) appWrite(change store.Change) (site string, write referee.Write, err error) {
	parts := strings.Split(string(change.Key), "/") // /SITE/RESOURCE/NAMESPACE/NAME
	if len(parts) != 5 || parts[3] != referee.Name || parts[2] != "configmaps" && parts[2] != "deployments" && parts[2] != "secrets" {
		return "", write, nil
	}
	if write.Key = parts[2] + "/" + parts[4]; len(change.Value) > 0 {
		write.Object, err = runtime.Decode(w.decoder, change.Value)
	}
	return parts[1], write, err
}

// reloadHub follows the hub's etcd again after a restore, which has rewound the hub's own releases too.
func (w *watch) reloadHub(ctx context.Context, site string) error {
	all, revision, err := w.hub.etcd.All(ctx)
	if err != nil {
		return err
	}
	var objects []referee.Write
	for _, stored := range all {
		if of, write, err := w.appWrite(stored); err != nil {
			return err
		} else if of == site {
			objects = append(objects, write)
		}
	}
	w.referee.Reload(site, objects)
	w.follow(ctx, w.hub, revision)
	return nil
}
