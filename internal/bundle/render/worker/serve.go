package worker

import (
	"encoding/gob"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	checkInterval = 5 * time.Millisecond
	// maxStack is many times what the deepest job that ends needs.
	maxStack = 32 << 20
)

// Started tells whether a [Pool] started this process.
func Started() bool { return len(os.Args) == 2 && os.Args[1] == flag }

// Serve runs the jobs that arrive on standard input, and exits when that is closed, even in the middle of a job.
// So a worker never outlives its parent.
func Serve[Job, Result any](run func(job *Job, ask Ask) *Result) {
	reports := gob.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // What a library prints must not pass for a report.
	send := func(r report[Result]) {
		if reports.Encode(r) != nil {
			os.Exit(1)
		}
	}
	// One processor for the job, and one to watch it.
	runtime.GOMAXPROCS(2)
	debug.SetMaxStack(maxStack)

	orders := make(chan order[Job])
	go readOrders(orders)
	ask := func(question []byte) []byte {
		send(report[Result]{Question: question})
		return (<-orders).Answer
	}
	idle := memoryHeld()
	send(report[Result]{})
	for next := range orders {
		stop := watch(idle, next.Limits)
		result := run(next.Job, ask)
		stop()
		send(report[Result]{Result: result})
	}
}

func readOrders[Job any](orders chan<- order[Job]) {
	decoder := gob.NewDecoder(os.Stdin)
	for {
		var next order[Job]
		if decoder.Decode(&next) != nil {
			os.Exit(0)
		}
		orders <- next
	}
}

// watch ends the process once the job passes a limit. idle is the memory that the process held before its first job.
func watch(idle int64, limits Limits) (stop func()) {
	// The collector works harder near the limit, so that garbage does not count against it.
	debug.SetMemoryLimit(idle + limits.Memory/4*3)
	started, done := processorTime(), make(chan struct{})
	go func() {
		ticker := time.NewTicker(checkInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if memoryHeld()-idle > limits.Memory {
				os.Exit(exitMemory)
			}
			if processorTime()-started > limits.Processor {
				os.Exit(exitTime)
			}
		}
	}()
	return func() { close(done) }
}

func memoryHeld() int64 {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64() - samples[2].Value.Uint64())
}
