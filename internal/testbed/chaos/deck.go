package chaos

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"time"
)

// A fault lies in wait from up to longestDelay after it is dealt, begins up to longestLag after its cue, and lasts up
// to longestFault.
const (
	longestDelay = 4 * time.Second
	longestLag   = 150 * time.Millisecond
	longestFault = 3 * time.Second
)

// deck deals kinds of fault like cards, so that even a short run has a fair share of each.
type deck struct {
	random *rand.Rand
	only   *regexp.Regexp
	// A card is the faults of one kind.
	cards [][]fault
	dealt int
}

// turn is a fault as it was dealt.
type turn struct {
	fault
	number            int
	delay, lag, lasts time.Duration
}

func (d *deck) add(copies int, kind ...fault) {
	kind = slices.DeleteFunc(kind, func(f fault) bool { return d.only != nil && !d.only.MatchString(f.name) })
	if len(kind) == 0 {
		return
	}
	for range copies {
		d.cards = append(d.cards, kind)
	}
}

func (d *deck) deal() turn {
	if d.dealt%len(d.cards) == 0 {
		d.random.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
	}
	kind := d.cards[d.dealt%len(d.cards)]
	d.dealt++
	return turn{
		fault: kind[d.random.IntN(len(kind))], number: d.dealt,
		delay: upTo(d.random, longestDelay), lag: upTo(d.random, longestLag), lasts: upTo(d.random, longestFault),
	}
}

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest))).Round(time.Millisecond)
}
