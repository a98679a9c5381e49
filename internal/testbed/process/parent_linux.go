package process

import "syscall"

// boundToParent has the kernel kill the child with its parent. In a process group of its own, the child does not get
// the terminal's interrupt, so the parent can stop its children in order.
func boundToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
