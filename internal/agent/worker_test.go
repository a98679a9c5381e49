package agent

import "testing"

func TestAnEntryThatWasNeverActedOnLeavesNoKeeper(t *testing.T) {
	a := &Agent{}
	a.keepers = newKeepers(a)
	newWorker(newSession(a, nil), "team/refused").leave()
	if len(a.keepers.all) > 0 {
		t.Errorf("these keepers are left: %v", a.keepers.all)
	}
}
