package daemon

import "testing"

func TestTheCollectorRestsOnlyWhileALargeHeapHasLittleGarbage(t *testing.T) {
	for _, c := range []struct {
		name                  string
		usual                 int
		liveMiB, allocatedMiB uint64
		want                  int
	}{
		{"a small heap", 100, 100, 100, 100},
		{"a large heap at rest", 100, 1000, 1490, -1},
		{"halfway to its goal", 100, 1000, 1500, 100},
		{"halfway to a lower GOGC's goal", 20, 1000, 1100, 20},
		{"GOGC=off", -1, 1000, 5000, -1},
	} {
		if got := collectorPercent(c.usual, c.liveMiB<<20, c.allocatedMiB<<20); got != c.want {
			t.Errorf("%s: GOGC is %d, want %d", c.name, got, c.want)
		}
	}
}
