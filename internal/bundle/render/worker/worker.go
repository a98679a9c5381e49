// Package worker runs jobs that cannot be cancelled in child processes, which it kills when a job takes too much time
// or memory. A child is the running program, started again with an empty environment, and serves many jobs in turn.
package worker

import (
	"errors"
	"time"
)

// Why a job was stopped.
var (
	ErrTimeout = errors.New("the job ran out of time")
	ErrMemory  = errors.New("the job ran out of memory")
	ErrStack   = errors.New("the job's calls nest too deep")
)

// flag is the only argument of a worker. A program that forgot [Serve] stops at it, as at any unknown flag.
const flag = "--fleet-render-worker"

// The exit codes of a worker that passed a limit.
const (
	exitTime   = 72
	exitMemory = 73
)

// Limits bound each job.
type Limits struct {
	// Processor is the processor time that a job may use, so that a busy machine fails no job.
	Processor time.Duration
	// Elapsed also ends a job that waits.
	Elapsed time.Duration
	// Memory is the number of bytes that a job may add to an idle worker.
	Memory int64
}

// Ask carries a running job's question to the caller of [Pool.Run], and its answer back.
type Ask func(question []byte) (answer []byte)

// order goes to a worker: a job, or else the answer to its question.
type order[Job any] struct {
	Job    *Job
	Limits Limits
	Answer []byte
}

// report comes from a worker: a result, or else a question. The first is empty, and says that the worker is up.
type report[Result any] struct {
	Result   *Result
	Question []byte
}
