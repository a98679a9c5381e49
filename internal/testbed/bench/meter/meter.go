// Package meter measures what a piece of work costs a set of processes: time, memory, API writes and storage. It
// reads /proc, so it works on Linux alone.
package meter

import (
	"context"
	"errors"
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/internal/testbed/process"
)

// Self names the measuring process in a [Usage].
const Self = "bench"

const sampleInterval = 200 * time.Millisecond

// Usage is what some work cost.
type Usage struct {
	WallSeconds float64 `json:"wallSeconds"`
	// SettledSeconds is how long the rest was counted for. That goes on past the work, until its last write.
	SettledSeconds float64 `json:"settledSeconds"`
	// CPUSeconds and PeakMiB are by process, each with its children.
	CPUSeconds map[string]float64 `json:"cpuSeconds"`
	PeakMiB    map[string]float64 `json:"peakMiB"`
	// OtherCPUSeconds is what the rest of the machine used. Unless it is small, the wall time means little.
	OtherCPUSeconds float64 `json:"otherCPUSeconds"`
	// Writes are the hub's, failed ones too, and ClusterWrites those of the other API servers.
	Writes        int    `json:"writes"`
	WritesByKind  Writes `json:"writesByKind,omitempty"`
	ClusterWrites int    `json:"clusterWrites,omitempty"`
	Storage
}

// Subjects are what a [Meter] looks at. Any may be left out.
type Subjects struct {
	Processes map[string]*process.Process
	// Forking names those that have children. Their memory is sampled; the kernel knows the peak of the others.
	Forking  []string
	Hub      rest.Interface
	Clusters []rest.Interface
	EtcdURL  string
}

// Meter is one measurement.
type Meter struct {
	subjects Subjects
	began    time.Time
	before   counters
	baseline map[string]cpuTime
	machine  float64
	stop     func()

	mu       sync.Mutex
	wall     time.Duration
	peaks    map[string]float64
	commands map[string]int
	spent    map[string]float64
}

// Start begins a measurement, which the caller stops. Only one may run at a time, since it resets each process's
// record of its peak.
func Start(ctx context.Context, subjects Subjects) (_ *Meter, err error) {
	m := &Meter{subjects: subjects, peaks: map[string]float64{}, commands: map[string]int{}, spent: map[string]float64{}}
	// Asking a server costs it time, so that comes before the clocks are read here, and after them in Read.
	if m.before, err = subjects.count(ctx); err != nil {
		return nil, err
	}
	for _, pid := range m.pids() {
		if err := resetPeak(pid); err != nil {
			return nil, err
		}
	}
	if m.baseline, m.machine, err = readCPU(m.pids()); err != nil {
		return nil, err
	}
	m.began = time.Now()
	sampling, cancel := context.WithCancel(ctx)
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ticks := time.Tick(sampleInterval); sampling.Err() == nil; {
			select {
			case <-ticks:
				pids := m.pids()
				maps.DeleteFunc(pids, func(name string, _ int) bool { return !slices.Contains(subjects.Forking, name) })
				m.sample(pids)
			case <-sampling.Done():
			}
		}
	})
	m.stop = func() { cancel(); sampler.Wait() }
	return m, nil
}

// Stop ends the measurement.
func (m *Meter) Stop() { m.stop() }

// Done stops the wall clock. All else is counted until [Meter.Read].
func (m *Meter) Done() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wall = time.Since(m.began)
}

// Run runs a command, and counts it under its program's name. Calls must not overlap.
func (m *Meter) Run(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	name := filepath.Base(cmd.Path)
	m.mu.Lock()
	m.commands[name] = cmd.Process.Pid
	m.mu.Unlock()
	err := cmd.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.commands, name)
	m.spent[name] += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return err
}

// Read returns the cost so far.
func (m *Meter) Read(ctx context.Context) (Usage, error) {
	elapsed := time.Since(m.began)
	now, machine, cpuErr := readCPU(m.pids())
	m.sample(m.pids())
	after, err := m.subjects.count(ctx)
	if err := errors.Join(cpuErr, err); err != nil {
		return Usage{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	u := Usage{
		WallSeconds: Round(elapsed.Seconds()), SettledSeconds: Round(elapsed.Seconds()), CPUSeconds: maps.Clone(m.spent), PeakMiB: maps.Clone(m.peaks),
		WritesByKind: after.hub.since(m.before.hub), ClusterWrites: after.clusters - m.before.clusters, Storage: after.storage,
	}
	if m.wall != 0 {
		u.WallSeconds = Round(m.wall.Seconds())
	}
	u.Writes, u.WrittenBytes = u.WritesByKind.Total(), u.WrittenBytes-m.before.storage.WrittenBytes
	for name, used := range now {
		u.CPUSeconds[name] = used.since(m.baseline[name])
	}
	others := machine - m.machine
	for name, seconds := range u.CPUSeconds {
		others -= seconds
		u.CPUSeconds[name] = Round(seconds)
	}
	u.OtherCPUSeconds = Round(max(others, 0))
	return u, nil
}

func (m *Meter) pids() map[string]int {
	pids := map[string]int{Self: selfPID()}
	for name, p := range m.subjects.Processes {
		if pid := p.PID(); pid != 0 {
			pids[name] = pid
		}
	}
	return pids
}

func (m *Meter) sample(pids map[string]int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.Copy(pids, m.commands)
	for name, pid := range pids {
		m.peaks[name] = max(m.peaks[name], math.Round(float64(peakBytes(pid))/(1<<20)))
	}
}

// Round keeps three decimals.
func Round(value float64) float64 { return math.Round(value*1000) / 1000 }
