package process

import (
	"os"
	"syscall"
)

// WriteScript writes a file that can be run at once. No child is started meanwhile: it would hold the file open for
// writing until its exec, and running the file would then fail with "text file busy".
func WriteScript(path, text string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(text), 0o700)
}
