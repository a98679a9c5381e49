package chaos

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

const recentEvents = 60

// journal is the history of a run: a file, with times that match the programs' logs.
type journal struct {
	file *os.File

	mu     sync.Mutex
	recent []string
}

func (j *journal) note(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	line := time.Now().Format("15:04:05.000 ") + fmt.Sprintf(format, args...)
	j.recent = append(j.recent[max(0, len(j.recent)-recentEvents+1):], line)
	fmt.Fprintln(j.file, line)
}

func (j *journal) latest() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.recent)
}
