//go:build unix

package process

import "syscall"

// Freeze halts the process, as a paused machine would, until thaw is called. It does nothing if none is running.
func (p *Process) Freeze() (thaw func()) {
	p.mu.Lock()
	r := p.current
	p.mu.Unlock()
	if r == nil {
		return func() {}
	}
	// A signal fails only if the process has ended.
	_ = r.cmd.Process.Signal(syscall.SIGSTOP)
	return func() { _ = r.cmd.Process.Signal(syscall.SIGCONT) }
}
