package pull

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
)

func TestManySmallFilesDoNotGrowTheIndexWithoutEnd(t *testing.T) {
	c := must.Get(openCache(t.TempDir(), defaultCacheBytes, slog.Default()))
	c.put("oldest", []byte("a"))
	c.put("kept", []byte("b"))
	for i := range maxEntries - 1 {
		c.admit(strconv.Itoa(i), 1)
	}
	_, hasOldest := c.get("oldest", 1)
	_, hasKept := c.get("kept", 1)
	if hasOldest || !hasKept || len(c.entries) != maxEntries {
		t.Errorf("%d entries; the oldest is there: %t, and the next: %t", len(c.entries), hasOldest, hasKept)
	}
}
