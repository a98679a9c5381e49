package controller

import (
	"testing"
	"time"
)

func TestOnlyALeaderThatHasStoppedTickingIsDead(t *testing.T) {
	var p pulse
	now := time.Now()
	if err := p.check(now); err != nil || p.started() {
		t.Errorf("a standby: %v, started %t", err, p.started())
	}
	p.beat(now)
	if slow, stuck := p.check(now.Add(time.Minute)), p.check(now.Add(6*time.Minute)); slow != nil || stuck == nil {
		t.Errorf("after a minute: %v; after six: %v", slow, stuck)
	}
}
