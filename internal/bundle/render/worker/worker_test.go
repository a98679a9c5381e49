package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/testbed/must"
)

type task struct{ Do string }

type answer struct {
	PID  int
	Text string
}

func TestMain(m *testing.M) {
	if Started() {
		Serve(perform)
	}
	m.Run()
}

func perform(job *task, ask Ask) *answer {
	result := &answer{PID: os.Getpid()}
	switch job.Do {
	case "environment":
		result.Text = strings.Join(os.Environ(), " ")
	case "ask":
		result.Text = string(ask([]byte("one"))) + string(ask([]byte("two")))
	case "print":
		_, _ = os.Stdout.WriteString("noise")
	case "spin":
		ask([]byte("started"))
		for len(result.Text) == 0 {
			result.PID++
		}
	case "crash":
		panic("secret")
	}
	return result
}

func echo(_ context.Context, question []byte) []byte { return append(question, '!') }

func newPool(t *testing.T, size int, limits Limits) *Pool[task, answer] {
	pool := NewPool[task, answer](size, limits)
	t.Cleanup(pool.Close)
	return pool
}

var generous = Limits{Processor: time.Minute, Elapsed: 2 * time.Minute, Memory: 1 << 30}

func mustRun(t *testing.T, pool *Pool[task, answer], do string) *answer {
	t.Helper()
	result, err := pool.Run(t.Context(), &task{Do: do}, echo)
	must.OK(t, err)
	return result
}

func TestOneWorkerServesManyJobs(t *testing.T) {
	t.Setenv("FLEET_SECRET", "secret")
	pool := newPool(t, 2, generous)
	first := mustRun(t, pool, "environment")
	if first.PID == os.Getpid() || strings.Contains(first.Text, "FLEET_SECRET") || strings.Contains(first.Text, "PATH=") {
		t.Errorf("the job ran in process %d with the environment %q", first.PID, first.Text)
	}
	mustRun(t, pool, "print")
	if got, want := *mustRun(t, pool, "ask"), (answer{PID: first.PID, Text: "one!two!"}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestThePoolHasNoMoreWorkersThanItsSize(t *testing.T) {
	pool := newPool(t, 2, generous)
	var jobs sync.WaitGroup
	var mu sync.Mutex
	workers := map[int]bool{}
	for range 20 {
		jobs.Go(func() {
			result, err := pool.Run(t.Context(), &task{Do: "ask"}, echo)
			if err != nil {
				t.Error(err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			workers[result.PID] = true
		})
	}
	jobs.Wait()
	if len(workers) > 2 {
		t.Errorf("%d workers ran, want at most 2", len(workers))
	}
}

func TestTimeLimits(t *testing.T) {
	spinning, waiting := generous, generous
	spinning.Processor, waiting.Elapsed = 50*time.Millisecond, 50*time.Millisecond
	if _, err := newPool(t, 1, spinning).Run(t.Context(), &task{Do: "spin"}, echo); !errors.Is(err, ErrTimeout) {
		t.Errorf("a job that spins: got %v, want %v", err, ErrTimeout)
	}
	never := func(ctx context.Context, _ []byte) []byte { <-ctx.Done(); return nil }
	if _, err := newPool(t, 1, waiting).Run(t.Context(), &task{Do: "ask"}, never); !errors.Is(err, ErrTimeout) {
		t.Errorf("a job that waits: got %v, want %v", err, ErrTimeout)
	}
}

func TestACrashIsReportedWithoutItsWords(t *testing.T) {
	pool := newPool(t, 1, generous)
	if _, err := pool.Run(t.Context(), &task{Do: "crash"}, echo); !errors.Is(err, errDied) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want %v", err, errDied)
	}
	mustRun(t, pool, "")
}

func TestAWorkerKilledWhileIdleFailsNoJob(t *testing.T) {
	pool := newPool(t, 1, generous)
	first := mustRun(t, pool, "")
	pool.idle[0].process.kill()
	if second := mustRun(t, pool, ""); second.PID == first.PID {
		t.Errorf("the dead worker %d answered", first.PID)
	}
}

func TestIdleWorkersEnd(t *testing.T) {
	for name, end := range map[string]func(*Pool[task, answer]){
		"on expiry": func(pool *Pool[task, answer]) { pool.expire(pool.idle[0].process) },
		"on Close":  (*Pool[task, answer]).Close,
	} {
		pool := newPool(t, 1, generous)
		mustRun(t, pool, "")
		cmd := pool.idle[0].process.cmd
		if end(pool); cmd.ProcessState == nil || len(pool.idle) > 0 {
			t.Errorf("%s: the worker still runs", name)
		}
	}
}

func TestABusyWorkerEndsWithItsParent(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], flag)
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	must.OK(t, errors.Join(stdinErr, stdoutErr, cmd.Start()))
	orders, reports := gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	err := errors.Join(
		reports.Decode(&report[answer]{}),
		orders.Encode(order[task]{Job: &task{Do: "spin"}, Limits: generous}),
		reports.Decode(&report[answer]{}),
		orders.Encode(order[task]{}),
		// This is all that a worker sees of its parent's death.
		stdin.Close(),
		cmd.Wait(),
	)
	if err != nil {
		t.Error(err)
	}
}
