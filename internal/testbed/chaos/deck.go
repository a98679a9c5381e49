package chaos

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"
)

// fault is one thing that can be done to one target.
type fault struct {
	name string
	// holds keeps other faults off the target meanwhile.
	holds []*sync.Mutex
	// cue, if set, fires when the target is in the middle of a release. The fault waits a little for that.
	cue <-chan struct{}
	// inflict returns once the fault has healed.
	inflict func(ctx context.Context, lasts time.Duration) error
}

// deck deals kinds of fault like cards, so that even a short run has a fair share of each.
type deck struct {
	random *rand.Rand
	only   *regexp.Regexp
	// A card is the faults of one kind.
	cards     [][]fault
	dealt     int
	forgeries *forger
}

func (d *deck) add(copies int, kind []fault) {
	kind = slices.DeleteFunc(kind, func(f fault) bool { return d.only != nil && !d.only.MatchString(f.name) })
	if len(kind) == 0 {
		return
	}
	for range copies {
		d.cards = append(d.cards, kind)
	}
}

func (d *deck) deal() (next fault, gap, lasts time.Duration) {
	if d.dealt%len(d.cards) == 0 {
		d.random.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
	}
	kind := d.cards[d.dealt%len(d.cards)]
	d.dealt++
	return kind[d.random.IntN(len(kind))], upTo(d.random, longestGap), upTo(d.random, longestFault)
}

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest))).Round(time.Millisecond)
}
