package meter

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// ticksPerSecond is the unit of the times in /proc, on every Linux that Go runs on.
const ticksPerSecond = 100

func selfPID() int { return os.Getpid() }

// cpuTime is what one process has used since it started.
type cpuTime struct {
	pid     int
	seconds float64
}

// since counts from zero if the process has been replaced.
func (c cpuTime) since(before cpuTime) float64 {
	if c.pid != before.pid {
		return c.seconds
	}
	return c.seconds - before.seconds
}

// readCPU returns the time of each process, and of the whole machine.
func readCPU(pids map[string]int) (map[string]cpuTime, float64, error) {
	times := map[string]cpuTime{}
	for name, pid := range pids {
		seconds, err := cpuSeconds(pid)
		if err != nil {
			return nil, 0, fmt.Errorf("read the CPU time of %s: %w", name, err)
		}
		times[name] = cpuTime{pid, seconds}
	}
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, 0, err
	}
	stat, err := fs.Stat()
	all := stat.CPUTotal
	return times, all.User + all.Nice + all.System + all.IRQ + all.SoftIRQ + all.Steal, err
}

// cpuSeconds includes a process's children, living or not. Those of this process are measured by name.
func cpuSeconds(pid int) (float64, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	if err != nil || pid == selfPID() {
		return stat.CPUTime(), err
	}
	seconds := stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
	for _, child := range children(pid) {
		more, _ := cpuSeconds(child) // It may just have ended.
		seconds += more
	}
	return seconds, nil
}

func children(pid int) []int {
	if pid == selfPID() {
		return nil
	}
	var pids []int
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name())) // The thread may just have ended.
		for field := range strings.FieldsSeq(string(data)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

func resetPeak(pid int) error {
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
		return fmt.Errorf("reset a process's peak memory, which needs Linux: %w", err)
	}
	return nil
}

// peakBytes returns the most that a process has had resident, or what it has now with its children if that is more.
// The children are copies of the same program, so its pages count once.
func peakBytes(pid int) uint64 {
	own := status(pid)
	together := own.VmRSS
	for _, child := range children(pid) {
		// Between its fork and its exec, a child shows its parent's memory.
		if s := status(child); s.VmSize != own.VmSize {
			together += s.RssAnon
		}
	}
	return max(own.VmHWM, together)
}

// status is empty for a process that has ended.
func status(pid int) procfs.ProcStatus {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}
	}
	s, _ := proc.NewStatus()
	return s
}

// TotalMemory returns the machine's, in bytes.
func TotalMemory() (int64, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	info, err := fs.Meminfo()
	if err != nil {
		return 0, err
	}
	if info.MemTotalBytes == nil {
		return 0, errors.New("/proc/meminfo has no MemTotal")
	}
	return int64(*info.MemTotalBytes), nil
}

// Processor names the machine's CPU, if it says.
func Processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
