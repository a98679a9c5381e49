package model

import (
	"maps"
	"slices"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/rollup"
	"github.com/fleet/fleet/internal/controller/schedule"
)

// calendar is a Schedule and what it says now.
type calendar struct {
	*schedule.Calendar
	object *v1alpha1.Schedule
	state  schedule.State

	stale bool
}

// SetSchedule tells the model of a new or changed Schedule.
func (m *Model) SetSchedule(object *v1alpha1.Schedule) {
	m.lock()
	defer m.unlock()
	schedules := m.space(object.Namespace).schedules
	if schedules[object.Name] == nil {
		schedules[object.Name] = &calendar{}
	}
	c := schedules[object.Name]
	old := c.object
	c.object = object
	if old == nil || old.UID != object.UID || old.Generation != object.Generation {
		c.Calendar = schedule.Compile(object)
		c.state = c.At(m.options.Now())
		m.schedulesChanged(object.Namespace)
	}
	m.markSchedules(object.Namespace)
}

// DeleteSchedule tells the model that a Schedule is gone.
func (m *Model) DeleteSchedule(key Key) {
	m.lock()
	defer m.unlock()
	delete(m.space(key.Namespace).schedules, key.Name)
	m.schedulesChanged(key.Namespace)
}

func (m *Model) advanceSchedules(namespace string, now time.Time) {
	changed := false
	for _, c := range m.space(namespace).schedules {
		if until := c.state.Until(); !until.IsZero() && !now.Before(until) {
			c.state, changed = c.At(now), true
		}
	}
	if changed {
		m.schedulesChanged(namespace)
	}
}

func (m *Model) schedulesChanged(namespace string) {
	for _, c := range m.space(namespace).clusters {
		m.regate(c)
	}
}

// regate works out what the Schedules of c say.
func (m *Model) regate(c *cluster) {
	schedules := m.space(c.key.Namespace).schedules
	var states []schedule.State
	for _, name := range slices.Sorted(maps.Keys(schedules)) {
		if schedules[name].Matches(c.view) {
			states = append(states, schedules[name].state)
		}
	}
	if gate := schedule.Combine(states); gate != c.gate {
		c.gate = gate
		m.evaluateCluster(c)
	}
	m.markSchedules(c.key.Namespace)
}

func (m *Model) markSchedules(namespace string) {
	for name, c := range m.space(namespace).schedules {
		m.mark(&c.stale, ScheduleStatus, Key{Namespace: namespace, Name: name})
	}
}

// Schedule returns the roll-up of a Schedule, or nil if there is none.
func (m *Model) Schedule(key Key) *rollup.Schedule {
	m.lock()
	defer m.unlock()
	s := m.space(key.Namespace)
	c := s.schedules[key.Name]
	if c == nil {
		return nil
	}
	c.stale = false
	r := &rollup.Schedule{Object: c.object, Invalid: c.Invalid, State: c.state}
	for name, cluster := range s.clusters {
		if c.Matches(cluster.view) {
			r.Clusters = append(r.Clusters, name)
		}
	}
	return r
}
