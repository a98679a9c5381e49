package worker

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/text"
)

const (
	startTimeout = 2 * time.Minute
	maxStderr    = 16 << 10
)

// The Go runtime's last words. It refuses a huge allocation before the worker's own check can see it.
var (
	outOfMemory   = regexp.MustCompile(`(?m)^fatal error: .*(out of memory|cannot allocate memory)`)
	stackOverflow = regexp.MustCompile(`(?m)^fatal error: stack overflow`)
)

// process is the parent's side of one worker.
type process[Job, Result any] struct {
	cmd     *exec.Cmd
	orders  *gob.Encoder
	reports *gob.Decoder
	stderr  head
}

func start[Job, Result any](ctx context.Context) (*process[Job, Result], error) {
	program, err := ownProgram()
	if err != nil {
		return nil, err
	}
	p := &process[Job, Result]{cmd: &exec.Cmd{Path: program, Args: []string{os.Args[0], flag}, Env: []string{}}}
	p.cmd.Stderr = &p.stderr
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.orders, p.reports = gob.NewEncoder(stdin), gob.NewDecoder(stdout)

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	disarm := context.AfterFunc(ctx, p.kill)
	if err := p.reports.Decode(&report[Result]{}); !disarm() || err != nil {
		p.end()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fmt.Errorf("%s: %s (does main or TestMain call render.ServeIfWorker?)", p.cmd.ProcessState, text.Line(p.stderr.String(), 200))
	}
	return p, nil
}

// ownProgram prefers the name that still leads to the running code after an upgrade has replaced the file.
func ownProgram() (string, error) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err == nil && runtime.GOOS == "linux" {
		return self, nil
	}
	return os.Executable()
}

// kill fails only for a process that has ended.
func (p *process[Job, Result]) kill() { _ = p.cmd.Process.Kill() }

// end kills the process and waits for it. How it ended is then in its ProcessState.
func (p *process[Job, Result]) end() {
	p.kill()
	_ = p.cmd.Wait()
}

// run runs one job. After an error the process has ended.
func (p *process[Job, Result]) run(ctx context.Context, job *Job, limits Limits, answer Answer) (*Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Elapsed, ErrTimeout)
	defer cancel()
	p.stderr.reset()
	disarm := context.AfterFunc(ctx, p.kill)
	result, err := p.converse(ctx, order[Job]{Job: job, Limits: limits}, answer)
	if disarm() && err == nil {
		return result, nil
	}
	p.end()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case p.cmd.ProcessState.ExitCode() == exitTime:
		return nil, ErrTimeout
	case p.cmd.ProcessState.ExitCode() == exitMemory, outOfMemory.MatchString(p.stderr.String()):
		return nil, ErrMemory
	case stackOverflow.MatchString(p.stderr.String()):
		return nil, ErrStack
	}
	// Its last words stay out of the message, since they may quote the job.
	return nil, fmt.Errorf("%w (%s)", errDied, p.cmd.ProcessState)
}

func (p *process[Job, Result]) converse(ctx context.Context, next order[Job], answer Answer) (*Result, error) {
	for {
		if err := p.orders.Encode(next); err != nil {
			return nil, err
		}
		var got report[Result]
		if err := p.reports.Decode(&got); err != nil {
			return nil, err
		}
		if got.Result != nil {
			return got.Result, nil
		}
		next = order[Job]{Answer: answer(ctx, got.Question)}
	}
}

// head keeps the start of what is written to it.
type head struct {
	mu   sync.Mutex
	kept bytes.Buffer
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept.Write(data[:min(len(data), maxStderr-h.kept.Len())])
	return len(data), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.kept.String()
}

func (h *head) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept.Reset()
}
