package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/testbed/chaos/link"
	"github.com/fleet/fleet/internal/testbed/wait"
)

const slowness = 300 * time.Millisecond

// fault is one thing that can be done to one target.
type fault struct {
	// kind is its row in the summary, and name also says which target it has.
	kind, name string
	// holds keeps other faults off the target meanwhile. Faults that have several share their first.
	holds []*sync.Mutex
	// cue, if set, fires when the target is at work. The fault waits for that, and unless it is prompt, then
	// lets the work get some way.
	cue    <-chan struct{}
	prompt bool
	// up, if set, tells whether the target is there to be harmed.
	up func() bool
	// inflict returns once the fault has healed.
	inflict harm
}

type harm func(ctx context.Context, lasts time.Duration) error

// newDeck returns 42 cards, or those of them that were asked for.
func (r *rig) newDeck(forgeries *forger, backups *backups) (*deck, error) {
	d := &deck{random: rand.New(rand.NewPCG(r.options.Seed, 1)), only: r.options.Only}
	api, content, agents := r.apiWires(), []*wire{r.registry.wire, r.git}, r.agents()
	caching := slices.Concat([]*program{r.builder}, agents)

	d.add(2, r.kill(r.controller))
	d.add(2, r.kill(r.builder))
	d.add(4, each(agents, r.kill)...)
	d.add(1, each(r.servers, (*server).kill)...)
	d.add(2, r.registry.kill())
	d.add(1, cut(r.registry.wire))
	d.add(3, each(append(r.apiWires(), r.git), cut)...)
	d.add(2, each(r.wires(), troubled("silence", link.Trouble{Delay: time.Hour}))...)
	d.add(2, each(r.wires(), troubled("slowness", link.Trouble{Delay: slowness}))...)
	for _, kind := range []func(*wire) fault{
		troubled("429s", link.Refusing(http.StatusTooManyRequests)), troubled("500s", link.Refusing(http.StatusInternalServerError)),
		troubled("lost answers", link.LosingAnswers()), troubled("truncated bodies", link.Truncating()),
	} {
		d.add(2, each(api, kind)...)
		d.add(1, each(content, kind)...)
	}
	d.add(1, troubled("flipped bits", link.Corrupting())(r.registry.wire))
	d.add(1, forgeries.substitution())
	d.add(3, forgeries.plantings()...)
	d.add(1, r.wiping("wipe the registry", "wipe the registry", "registry"))
	d.add(1, each(caching, r.wipeCache)...)
	d.add(2, each(caching, r.replace)...)
	d.add(1, backups.backup())
	d.add(1, backups.restore(false), backups.restore(true))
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

func (r *rig) kill(p *program) fault {
	return r.killAnd(p, "", func(context.Context) error { return nil })
}

// replace is what a program suffers when its pod moves to another node.
func (r *rig) replace(p *program) fault {
	return r.killAnd(p, " and wipe its cache", func(ctx context.Context) error { return wipe(ctx, r.state(p.Name+"-cache")) })
}

func (r *rig) killAnd(p *program, suffix string, then func(context.Context) error) fault {
	return fault{
		kind: "kill " + p.role + suffix, name: "kill " + p.Name + suffix,
		holds: []*sync.Mutex{&p.Mutex}, cue: p.cue, up: func() bool { return p.PID() != 0 },
		inflict: func(ctx context.Context, lasts time.Duration) error {
			p.Kill()
			// The successor's wait for the Lease is a part of the outage.
			return errors.Join(then(ctx), wait.Pause(ctx, lasts-r.options.Lease), p.revive(ctx))
		},
	}
}

func (r *rig) wipeCache(p *program) fault {
	f := r.wiping("wipe the cache under "+p.role, "wipe the cache under "+p.Name, p.Name+"-cache")
	f.cue = p.cue
	return f
}

func (r *rig) wiping(kind, name, dir string) fault {
	return fault{kind: kind, name: name, inflict: func(ctx context.Context, _ time.Duration) error { return wipe(ctx, r.state(dir)) }}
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

// fault is named by its verb and the wire.
func (w *wire) fault(kind, verb string, inflict harm) fault {
	return fault{kind: kind, name: verb + " " + w.Name, holds: []*sync.Mutex{&w.Mutex}, cue: w.Work(), up: w.Whole, inflict: inflict}
}

func cut(w *wire) fault {
	return w.fault("cut a link to "+w.leadsTo, "cut", func(ctx context.Context, lasts time.Duration) error {
		w.Cut()
		return errors.Join(wait.Pause(ctx, lasts), w.Mend())
	})
}

func troubled(name string, trouble link.Trouble) func(*wire) fault {
	return func(w *wire) fault {
		return w.fault(name+" from "+w.leadsTo, name+" on", func(ctx context.Context, lasts time.Duration) error {
			defer w.Trouble(trouble)()
			return wait.Pause(ctx, lasts)
		})
	}
}
