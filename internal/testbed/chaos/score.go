package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"
)

// score counts the faults that are over. It is safe for concurrent use.
type score struct {
	mu     sync.Mutex
	byKind map[string]count
}

// count is of one kind of fault. Of those that had a cue, atWork came while their target was at work.
type count struct{ faults, cued, atWork int }

func (c count) plus(other count) count {
	return count{c.faults + other.faults, c.cued + other.cued, c.atWork + other.atWork}
}

func (c count) columns() string {
	if c.cued == 0 {
		return fmt.Sprintf("%d\t-", c.faults)
	}
	return fmt.Sprintf("%d\t%d of %d", c.faults, c.atWork, c.cued)
}

func (s *score) add(f fault, atWork bool) {
	one := count{faults: 1}
	if f.cue != nil {
		one.cued = 1
	}
	if atWork {
		one.atWork = 1
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKind == nil {
		s.byKind = map[string]count{}
	}
	s.byKind[f.kind] = s.byKind[f.kind].plus(one)
}

func (s *score) write(w io.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KIND\tFAULTS\tWITH THE TARGET AT WORK")
	var total count
	for _, kind := range slices.Sorted(maps.Keys(s.byKind)) {
		fmt.Fprintf(table, "%s\t%s\n", kind, s.byKind[kind].columns())
		total = total.plus(s.byKind[kind])
	}
	fmt.Fprintf(table, "all\t%s\n", total.columns())
	return table.Flush()
}
