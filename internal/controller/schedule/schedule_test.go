package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/controller/schedule"
)

func compile(t *testing.T, spec string) *schedule.Calendar {
	t.Helper()
	object := &v1alpha1.Schedule{}
	object.Name = "s"
	if err := yaml.UnmarshalStrict([]byte(spec), &object.Spec); err != nil {
		t.Fatal(err)
	}
	return schedule.Compile(object)
}

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestWindowsFollowTheWallClockThroughDaylightSaving(t *testing.T) {
	for _, c := range []struct{ location, cron, from, starts string }{
		{"Europe/Berlin", "0 0 22 * * ?", "2027-03-27T00:00:00Z", "27T21:00 28T20:00 29T20:00"},
		// 02:30 does not come on 28 March, and comes twice on 31 October.
		{"Europe/Berlin", "0 30 2 * * ?", "2027-03-27T00:00:00Z", "27T01:30 28T01:30 29T00:30"},
		{"Europe/Berlin", "0 30 2 * * ?", "2027-10-30T00:00:00Z", "30T00:30 31T00:30 01T01:30"},
		{"America/New_York", "0 30 2 * * ?", "2027-03-13T00:00:00Z", "13T07:30 14T07:30 15T06:30"},
		{"America/New_York", "0 30 1 * * ?", "2027-11-06T00:00:00Z", "06T05:30 07T05:30 08T06:30"},
		{"Asia/Kolkata", "0 0 9 ? * SAT", "2027-01-01T00:00:00Z", "02T03:30 09T03:30 16T03:30"},
	} {
		calendar := compile(t, fmt.Sprintf("{schedule: %q, duration: 20m, location: %s}", c.cron, c.location))
		var starts []string
		wasOpen, openFor := false, time.Duration(0)
		for now := at(t, c.from); len(starts) < 3 || wasOpen; now = now.Add(10 * time.Minute) {
			open := calendar.At(now).Open
			if open && !wasOpen {
				starts = append(starts, now.Format("02T15:04"))
			}
			if wasOpen = open; open {
				openFor += 10 * time.Minute
			}
		}
		if got := strings.Join(starts, " "); got != c.starts || openFor != time.Hour {
			t.Errorf("%s in %s opens at %s for %s in all, want %s for 1h", c.cron, c.location, got, openFor, c.starts)
		}
	}
}

func TestGates(t *testing.T) {
	const (
		nightly = `{schedule: "0 0 2 * * ?", duration: 2h, location: UTC}`
		noon    = `{schedule: "0 0 12 * * ?", duration: 1h, location: UTC}`
		sale    = `{freezes: [{name: sale, start: "2027-01-02T03:00:00Z", end: "2027-01-04T00:00:00Z"}]}`
	)
	for _, c := range []struct {
		specs     []string
		now, want string
	}{
		{nil, "01T00:00", "open"},
		{[]string{nightly}, "01T02:00", "open until 01T04:00"},
		{[]string{nightly}, "01T04:00", "OffSchedule: waiting for the window of the Schedule s, which opens at 2027-01-02T02:00:00Z"},
		{[]string{nightly, noon}, "01T04:00", "OffSchedule: waiting for the window of the Schedule s, which opens at 2027-01-01T12:00:00Z"},
		{[]string{nightly, noon}, "01T12:30", "open until 01T13:00"},
		{[]string{sale}, "01T12:00", "open until 02T03:00"},
		{[]string{nightly, sale}, "02T02:00", "open until 02T03:00"},
		{[]string{nightly, sale}, "03T02:00", "OffSchedule: the Schedule s freezes changes until 2027-01-04T00:00:00Z (sale)"},
		{[]string{sale}, "04T00:00", "open"},
		{[]string{`{schedule: "0 0 2 * * ? 2020", duration: 1h}`}, "01T02:00", "OffSchedule: the Schedule s has no further window"},
		{[]string{`{schedule: "0 2 * * *", duration: 1h}`}, "01T02:00", `InvalidSchedule: the Schedule s is invalid: spec.schedule "0 2 * * *"`},
		{[]string{`{schedule: "0 0 2 * * ?"}`}, "01T02:00", "InvalidSchedule: the Schedule s is invalid: spec.schedule needs a spec.duration"},
		{[]string{`{schedule: "0 0 2 * * ?", duration: 1h, location: Berlin}`}, "01T02:00", `InvalidSchedule: the Schedule s is invalid: spec.location "Berlin"`},
	} {
		var states []schedule.State
		for _, spec := range c.specs {
			states = append(states, compile(t, spec).At(at(t, "2027-01-"+c.now+":00Z")))
		}
		gate := schedule.Combine(states)
		got := fmt.Sprintf("%s: %s", gate.Reason, gate.Message)
		if gate.Reason == "" {
			if got = "open"; gate.NotAfter != 0 {
				got += " until " + time.Unix(gate.NotAfter, 0).UTC().Format("02T15:04")
			}
		}
		if got != c.want && (gate.Reason == "" || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%v at %s: got %q, want %q", c.specs, c.now, got, c.want)
		}
	}
}

func TestAWindowMayNotOutlastTheGapBetweenTwoStarts(t *testing.T) {
	for _, c := range []struct{ cron, duration, gap string }{
		{"0 0 * * * ?", "1h", ""},
		{"0 0 * * * ?", "61m", "1h0m0s"},
		{"* * * * * ?", "1s", ""},
		{"0 0 22 * * ?", "24h", ""}, // Also on the day that has 23 hours.
		{"0 0 1,23 * * ?", "3h", "2h0m0s"},
		{"0 0 22 ? * MON,FRI", "80h", "72h0m0s"},
		{"0 0 0 1 * ?", "700h", "672h0m0s"},
		{"0 0 0 1 1 ?", "8760h", ""},
		{"0 0 0 1 1 ? 2030", "9999h", ""},
		{"0 0 0 1,2 1 ? 2030", "25h", "24h0m0s"},
	} {
		invalid := compile(t, fmt.Sprintf("{schedule: %q, duration: %s, location: Europe/Berlin}", c.cron, c.duration)).Invalid
		if (invalid == nil) != (c.gap == "") || invalid != nil && !strings.Contains(invalid.Error(), "a window "+c.gap+" after the last") {
			t.Errorf("%s for %s: got %v, want a gap of %q refused", c.cron, c.duration, invalid, c.gap)
		}
	}
}
