// Package chaos does harm to a sandbox while commits flow through it, and has a referee judge every write that follows.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
)

const (
	// roundLength is how many faults come between two checks that every cluster matches git.
	roundLength = 8 * waveSize
	// chaosHeartbeat lets a long outage show a cluster as offline, and has orphans reported soon.
	chaosHeartbeat = 4 * time.Second
)

// Options say what to run on.
type Options struct {
	// Dir, Programs and Clusters are the sandbox's. Programs must also hold fleet-sandbox, which serves the registry.
	Dir, Programs string
	Clusters      int
	// Seed decides the faults, their order and length, and the commits. The machine decides how they interleave.
	Seed uint64
	// Only, if set, keeps the faults whose names it matches.
	Only *regexp.Regexp
	// Lease is how long a leader's Lease lasts. At zero, no leaders are elected.
	Lease time.Duration
	// Progress gets the stages of the run, and its result.
	Progress io.Writer

	agentArgs []string
}

// Run injects faults in rounds, and after each waits until every cluster matches git. Faults wait for their targets to
// be at work, as long as the run then takes no more than pace for each. It ends by breaking each rule on purpose, to
// show that its check can fail. An error holds the seed, the latest events and the place of the logs.
func Run(ctx context.Context, options Options, faults int, pace time.Duration) error {
	options.agentArgs = []string{"--heartbeat-interval", chaosHeartbeat.String()}
	return withRig(ctx, options, func(ctx context.Context, r *rig) (string, error) {
		forgeries, err := r.newForger()
		if err != nil {
			return "", err
		}
		backups := &backups{rig: r, hub: r.servers[0]}
		deck, err := r.newDeck(forgeries, backups)
		if err != nil {
			return "", err
		}
		if err := backups.take(ctx); err != nil {
			return "", err
		}
		dealer := &dealer{rig: r, deck: deck, began: time.Now(), pace: pace}
		if err := dealer.play(ctx, faults); err != nil {
			return "", errors.Join(err, r.score.write(options.Progress))
		}
		result := fmt.Sprintf("%d faults in %s, %s, %d forgeries refused, %d orphans pruned",
			faults, time.Since(dealer.began).Round(time.Second), r.summary(), r.referee.Tally().Refusals, len(r.pruned))
		return result, errors.Join(r.proveChecks(ctx, forgeries), r.score.write(options.Progress))
	})
}

func (r *rig) summary() string {
	tally := r.referee.Tally()
	return fmt.Sprintf("%d commits, %d installs, %d upgrades, %d removals, %d claims of Ready checked",
		tally.Commits, tally.Installs, tally.Upgrades, tally.Removals, tally.Claims)
}

func indent(lines []string) string { return "\n  " + strings.Join(lines, "\n  ") }
