//go:build !linux

package process

import "syscall"

// boundToParent leaves the child in its parent's process group, so that the terminal's interrupt ends both.
// Only Linux can end a child when its parent is killed.
func boundToParent() *syscall.SysProcAttr { return nil }
