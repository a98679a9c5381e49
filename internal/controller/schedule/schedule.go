// Package schedule says when Schedules let a cluster change. It does no I/O.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // An image need not hold time zones.

	"github.com/reugn/go-quartz/quartz"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/match"
)

// Calendar is a compiled Schedule.
type Calendar struct {
	// Invalid is what is wrong with the Schedule. Its clusters then do not change at all.
	Invalid error

	name    string
	targets []match.Selector
	freezes []v1alpha1.Freeze
	// cron runs in UTC and stands for the wall clock in location. It is nil if there are only freezes.
	cron     *quartz.CronTrigger
	location *time.Location
	duration time.Duration
}

// Compile prepares a Schedule.
func Compile(object *v1alpha1.Schedule) *Calendar {
	c := &Calendar{name: object.Name, freezes: object.Spec.Freezes, location: time.Local}
	for i, target := range object.Spec.Targets.Clusters {
		selector, err := match.NewSelector(target.Criteria)
		if err != nil {
			c.Invalid = fmt.Errorf("spec.targets.clusters[%d].%w", i, err)
		}
		c.targets = append(c.targets, selector)
	}
	c.Invalid = cmp.Or(c.Invalid, c.compileWindows(&object.Spec))
	for i, freeze := range c.freezes {
		if !freeze.End.After(freeze.Start.Time) {
			c.Invalid = fmt.Errorf("spec.freezes[%d] ends before it starts", i)
		}
	}
	return c
}

func (c *Calendar) compileWindows(spec *v1alpha1.ScheduleSpec) (err error) {
	switch {
	case spec.Schedule == "" && len(spec.Freezes) == 0:
		return errors.New("it has neither spec.schedule nor spec.freezes")
	case spec.Schedule == "":
		return nil
	case spec.Duration == nil || spec.Duration.Duration <= 0:
		return errors.New("spec.schedule needs a spec.duration, such as 2h")
	}
	c.duration = spec.Duration.Duration
	if spec.Location != "" {
		if c.location, err = time.LoadLocation(spec.Location); err != nil {
			return fmt.Errorf("spec.location %q is no time zone; use a name such as Europe/Berlin", spec.Location)
		}
	}
	if c.cron, err = quartz.NewCronTrigger(spec.Schedule); err != nil {
		return fmt.Errorf(`spec.schedule %q: %w; it has seconds first, as in "0 30 2 * * ?"`, spec.Schedule, err)
	}
	return c.checkGaps()
}

// checkGaps refuses a window that outlasts the gap between two starts. It goes by the wall clock, on which a day always
// has 24 hours, and by the first starts alone, since a schedule repeats itself.
func (c *Calendar) checkGaps() error {
	const starts, lastYear = 2000, 2200
	var previous time.Time
	for n, at := 0, time.Unix(0, 0); n < starts && at.Year() < lastYear; n++ {
		next, err := c.cron.NextFireTime(at.UnixNano())
		if at = time.Unix(0, next); err != nil || !at.After(previous) {
			break
		}
		if gap := at.Sub(previous); n > 0 && gap < c.duration {
			return fmt.Errorf("spec.duration is %s, but spec.schedule can start a window %s after the last; shorten the duration, or start less often", c.duration, gap)
		}
		previous = at
	}
	return nil
}

// Matches reports whether the Schedule holds for cluster.
func (c *Calendar) Matches(cluster match.Cluster) bool {
	return slices.ContainsFunc(c.targets, func(target match.Selector) bool { return target.Matches(cluster) })
}

// State is what one Schedule says at one time. A zero time stands for never.
type State struct {
	// Windowed is true if the Schedule has windows, and Open while one is.
	Windowed, Open bool
	// Closes is when the open window ends. NextStart is when the next one opens.
	Closes, NextStart time.Time
	// Frozen says why nothing may change, whatever window is open. Thaws is when that ends.
	Frozen            string
	Thaws, NextFreeze time.Time

	name    string
	invalid bool
}

// At returns what the Schedule says at now.
func (c *Calendar) At(now time.Time) State {
	state := State{name: c.name}
	if c.Invalid != nil {
		state.Frozen, state.invalid = fmt.Sprintf("the Schedule %s is invalid: %s; correct it", c.name, c.Invalid), true
		return state
	}
	if state.Windowed = c.cron != nil; state.Windowed {
		state.NextStart = c.nextStart(now)
		if start := c.nextStart(now.Add(-c.duration)); !start.IsZero() && !start.After(now) {
			state.Open, state.Closes = true, start.Add(c.duration)
		}
	}
	for _, freeze := range c.freezes {
		switch {
		case now.Before(freeze.Start.Time):
			state.NextFreeze = earliest(state.NextFreeze, freeze.Start.Time)
		case freeze.End.After(now) && freeze.End.After(state.Thaws):
			state.Thaws = freeze.End.Time
			state.Frozen = fmt.Sprintf("the Schedule %s freezes changes until %s", c.name, format(state.Thaws))
			if freeze.Name != "" {
				state.Frozen += " (" + freeze.Name + ")"
			}
		}
	}
	return state
}

// Active reports whether the Schedule by itself lets its clusters change.
func (s State) Active() bool { return s.Frozen == "" && (s.Open || !s.Windowed) }

// Until returns when the state next changes.
func (s State) Until() time.Time {
	return earliest(earliest(s.Closes, s.NextStart), earliest(s.Thaws, s.NextFreeze))
}

// Gate is what all the Schedules of one cluster say together. The zero value is that of a cluster with none.
type Gate struct {
	Scheduled bool
	// Reason and Message say why the cluster may not change. They are empty if it may.
	Reason  v1alpha1.Reason
	Message string
	// NotAfter is when it must stop, in Unix seconds, or 0 for never.
	NotAfter int64
}

// Combine opens the gate while any window is open, or there are none, unless any freeze is on.
func Combine(states []State) Gate {
	gate := Gate{Scheduled: len(states) > 0}
	var closes, nextFreeze time.Time
	var next *State
	for i, state := range states {
		if state.Frozen != "" {
			gate.Reason, gate.Message = v1alpha1.ReasonOffSchedule, state.Frozen
			if state.invalid {
				gate.Reason = v1alpha1.ReasonInvalidSchedule
			}
			return gate
		}
		nextFreeze = earliest(nextFreeze, state.NextFreeze)
		if state.Closes.After(closes) {
			closes = state.Closes
		}
		if state.Windowed && (next == nil || !earliest(next.NextStart, state.NextStart).Equal(next.NextStart)) {
			next = &states[i]
		}
	}
	switch end := earliest(closes, nextFreeze); {
	case next != nil && closes.IsZero() && next.NextStart.IsZero():
		gate.Reason, gate.Message = v1alpha1.ReasonOffSchedule, fmt.Sprintf("the Schedule %s has no further window; change or delete it", next.name)
	case next != nil && closes.IsZero():
		gate.Reason, gate.Message = v1alpha1.ReasonOffSchedule, fmt.Sprintf("waiting for the window of the Schedule %s, which opens at %s", next.name, format(next.NextStart))
	case !end.IsZero():
		gate.NotAfter = end.Unix()
	}
	return gate
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func format(t time.Time) string { return t.UTC().Format(time.RFC3339) }
