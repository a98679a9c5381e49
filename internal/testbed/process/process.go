// Package process runs servers as child processes that log to a file and do not outlive their parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fleet/fleet/internal/testbed/wait"
)

// Process is a program that can be started and stopped many times. Set its fields before the first start.
type Process struct {
	// Name stands for the process in errors.
	Name string
	Path string
	Args []string
	// Env is added to the parent's environment.
	Env []string
	// Log is the file that output is appended to.
	Log string
	// Ready, if set, is polled by Start until it returns nil.
	Ready func(context.Context) error
	// Grace is how long Stop waits after SIGTERM. At zero, it kills at once.
	Grace time.Duration
	// Died, if set, is told when the process ends without having been stopped.
	Died func(*DiedError)

	mu      sync.Mutex
	current *run
}

// DiedError reports a process that ended without having been stopped.
type DiedError struct {
	Process *Process

	state     *os.ProcessState
	lastWords string
}

func (e *DiedError) Error() string {
	return fmt.Sprintf("%s died (%s); %s ends with:\n%s", e.Process.Name, e.state, e.Process.Log, e.lastWords)
}

// run is one life of a Process.
type run struct {
	cmd     *exec.Cmd
	stopped atomic.Bool
	ended   chan struct{}
}

// Start starts the process and waits until it is ready. ctx bounds only that wait.
func (p *Process) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := p.launch(cancel); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	if p.Ready == nil {
		return nil
	}
	if err := wait.Until(ctx, func() error { return p.Ready(ctx) }); err != nil {
		p.Kill()
		if death, ok := errors.AsType[*DiedError](err); ok {
			return death
		}
		return fmt.Errorf("%s did not become ready (its log is %s): %w", p.Name, p.Log, err)
	}
	return nil
}

func (p *Process) launch(abort context.CancelCauseFunc) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		return fmt.Errorf("it is already running, as process %d", p.current.cmd.Process.Pid)
	}
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	r := &run{cmd: exec.Command(p.Path, p.Args...), ended: make(chan struct{})}
	r.cmd.Env = append(r.cmd.Environ(), p.Env...)
	r.cmd.Stdout, r.cmd.Stderr = log, log
	r.cmd.SysProcAttr = boundToParent()
	started := make(chan error)
	go p.supervise(r, started, abort)
	if err := <-started; err != nil {
		return err
	}
	p.current = r
	return nil
}

func (p *Process) supervise(r *run, started chan<- error, abort context.CancelCauseFunc) {
	// Linux kills the child when the thread that started it ends, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := r.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = r.cmd.Wait() // ProcessState says how it ended
	p.mu.Lock()
	p.current = nil
	p.mu.Unlock()
	close(r.ended)
	if r.stopped.Load() {
		return
	}
	death := &DiedError{Process: p, state: r.cmd.ProcessState, lastWords: p.LogTail(10)}
	abort(death)
	if p.Died != nil {
		p.Died(death)
	}
}

// Stop asks the process to end, kills it after its grace, and waits for it. It does nothing if none is running.
func (p *Process) Stop() { p.end(p.Grace) }

// Kill ends the process as a crash would, and waits for it.
func (p *Process) Kill() { p.end(0) }

func (p *Process) end(grace time.Duration) {
	p.mu.Lock()
	r := p.current
	p.mu.Unlock()
	if r == nil {
		return
	}
	r.stopped.Store(true)
	if grace > 0 && r.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-r.ended:
		case <-time.After(grace):
		}
	}
	_ = r.cmd.Process.Kill() // fails only if it has ended
	<-r.ended
}

// Restart stops the process and starts it again.
func (p *Process) Restart(ctx context.Context) error {
	p.Stop()
	return p.Start(ctx)
}

// PID returns the ID of the running process, or 0.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == nil {
		return 0
	}
	return p.current.cmd.Process.Pid
}

// LogTail returns the last lines of the log, or why it cannot be read.
func (p *Process) LogTail(lines int) string {
	const window = 64 << 10
	log, err := os.Open(p.Log)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	_, _ = log.Seek(-window, io.SeekEnd) // a shorter log is read from its start
	data, err := io.ReadAll(log)
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimRight(string(data), "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
