package steer

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatAnUndoGoesBackTo(t *testing.T) {
	// Each word is a revision: its digest, then t for target, s for stable, w for was stable, r for rejected.
	for _, c := range []struct {
		history string
		to      int64
		want    string
	}{
		{"a b cts", 0, "2"},
		{"as b ct", 0, "1"},
		{"aw b cts", 0, "1"},
		{"aw bw cts", 0, "2"},
		{"a br cts", 0, "1"},
		{"a b bts", 0, "1"},
		{"a bts c", 0, "1"},
		{"a b cts", 1, "1"},
		{"ats", 0, "it has no earlier revision with other content"},
		{"ar bts", 1, "revision 1 was rolled back"},
		{"a bts", 2, "revision 2 is what its source says, which fleet rollout retry returns to"},
		{"a bts", 9, "it has no revision 9"},
	} {
		var history History
		for i, word := range strings.Fields(c.history) {
			revision := Revision{Number: int64(i + 1), Digest: word[:1], Target: strings.Contains(word, "t"), Stable: strings.Contains(word, "s")}
			revision.WasStable = strings.Contains(word, "w")
			if strings.Contains(word, "r") {
				revision.Rejected = "it failed"
			}
			history = append(history, revision)
		}
		revision, err := chooseRevision(history, c.to, history[len(history)-1].Digest)
		got := fmt.Sprint(revision.Number)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%q to %d: got %q, want %q", c.history, c.to, got, c.want)
		}
	}
}
