package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/testbed/chaos/link"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const slowness = 300 * time.Millisecond

// newDeck returns 40 cards, or those of them that were asked for.
func (r *rig) newDeck(ctx context.Context) (*deck, error) {
	forgeries, err := r.newForger()
	if err != nil {
		return nil, err
	}
	backups := &backups{rig: r, hub: r.servers[0]}
	if err := backups.take(ctx); err != nil {
		return nil, err
	}
	d := &deck{random: rand.New(rand.NewPCG(r.options.Seed, 1)), only: r.options.Only, forgeries: forgeries}
	api, content, registry := r.apiWires(), []*wire{r.registry, r.git}, []*wire{r.registry}
	caching, agents := r.programs[1:], r.programs[2:]

	d.add(2, each(r.programs[:1], kill))
	d.add(2, each(r.programs[1:2], kill))
	d.add(4, each(agents, kill))
	d.add(1, each(r.servers, (*server).kill))
	d.add(1, each(registry, cut))
	d.add(3, each(append(r.apiWires(), r.git), cut))
	d.add(2, each(r.wires(), troubled("silence", link.Trouble{Delay: time.Hour})))
	d.add(2, each(r.wires(), troubled("slowness", link.Trouble{Delay: slowness})))
	for _, kind := range []func(*wire) fault{
		troubled("429s", link.Refusing(http.StatusTooManyRequests)), troubled("500s", link.Refusing(http.StatusInternalServerError)),
		troubled("lost answers", link.LosingAnswers()), troubled("truncated bodies", link.Truncating()),
	} {
		d.add(2, each(api, kind))
		d.add(1, each(content, kind))
	}
	d.add(1, each(registry, troubled("flipped bits", link.Corrupting())))
	d.add(1, []fault{forgeries.substitution()})
	d.add(3, forgeries.plantings())
	d.add(1, []fault{{name: "wipe the registry", inflict: func(ctx context.Context, _ time.Duration) error { return wipe(ctx, r.state("registry")) }}})
	d.add(1, each(caching, r.wipeCache))
	d.add(2, each(caching, r.replace))
	d.add(1, []fault{backups.backup()})
	d.add(1, []fault{backups.restore(false), backups.restore(true)})
	if len(d.cards) == 0 {
		return nil, fmt.Errorf("no fault has a name that matches %q; the chaos.log of another run shows some", r.options.Only)
	}
	return d, nil
}

func each[T any](targets []T, of func(T) fault) (faults []fault) {
	for _, target := range targets {
		faults = append(faults, of(target))
	}
	return faults
}

func kill(p *program) fault {
	return fault{name: "kill " + p.Name, holds: []*sync.Mutex{&p.Mutex}, cue: p.cue, inflict: func(ctx context.Context, lasts time.Duration) error {
		p.Kill()
		return wait.Pause(ctx, lasts)
	}}
}

// replace is what a program suffers when its pod moves to another node.
func (r *rig) replace(p *program) fault {
	return fault{name: "kill " + p.Name + " and wipe its cache", holds: []*sync.Mutex{&p.Mutex}, cue: p.cue, inflict: func(ctx context.Context, lasts time.Duration) error {
		p.Kill()
		return errors.Join(wipe(ctx, r.state(p.Name+"-cache")), wait.Pause(ctx, lasts))
	}}
}

func (r *rig) wipeCache(p *program) fault {
	return fault{name: "wipe the cache under " + p.Name, inflict: func(ctx context.Context, _ time.Duration) error {
		return wipe(ctx, r.state(p.Name+"-cache"))
	}}
}

// wipe empties a directory that may be in use.
func wipe(ctx context.Context, dir string) error {
	return wait.Until(ctx, func() error {
		entries, err := os.ReadDir(dir)
		for _, entry := range entries {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
		return err
	})
}

func cut(w *wire) fault {
	return fault{name: "cut " + w.Name, holds: []*sync.Mutex{&w.Mutex}, cue: w.cue, inflict: func(ctx context.Context, lasts time.Duration) error {
		w.Cut()
		return errors.Join(wait.Pause(ctx, lasts), w.Mend())
	}}
}

func troubled(name string, trouble link.Trouble) func(*wire) fault {
	return func(w *wire) fault {
		return fault{name: name + " on " + w.Name, holds: []*sync.Mutex{&w.Mutex}, cue: w.cue, inflict: func(ctx context.Context, lasts time.Duration) error {
			defer w.Trouble(trouble)()
			return wait.Pause(ctx, lasts)
		}}
	}
}
