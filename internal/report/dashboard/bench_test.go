package dashboard

import (
	"fmt"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/testbed/must"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must.OK(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkChange times a change to one record, until a page has been sent it. The hub is in memory.
func BenchmarkChange(b *testing.B) {
	for _, clusters := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprintf("%dx100", clusters), func(b *testing.B) {
			f := makeUpFleet("fleet-default", clusters, 100)
			hub, record := f.inMemory(), f.records[0]
			runtime.GC()
			before := cpuTime(b)
			v := serve(b, anyPort, Options{Hub: hub}).view(b)
			first, started := len(v.last), cpuTime(b)
			hub.objects = nil // The heap is to hold the dashboard's copy alone.
			for i := 0; b.Loop(); i++ {
				record = record.DeepCopy()
				record.ResourceVersion = strconv.Itoa(i + 1)
				line := &record.Status.Entries[4]
				line.State, line.Message = v1alpha1.StateNotReady, strconv.Itoa(i)
				hub.records.Modify(record.DeepCopy())
				v.until("the change", v.has(line.Message))
			}
			b.ReportMetric(float64((cpuTime(b)-started).Milliseconds())/float64(b.N), "cpu-ms/op")
			b.ReportMetric((started - before).Seconds(), "start-cpu-s")
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "held-MB")
			b.ReportMetric(float64(first)/1e3, "first-kB")
			b.ReportMetric(float64(len(v.last))/1e3, "change-kB")
		})
	}
}

// BenchmarkPage times the page's own work on 10,000 clusters by 100 bundles: all that follows a new frame or filter,
// and a key that moves the map by a screen. Each figure is CPU time, and includes the drawing.
func BenchmarkPage(b *testing.B) {
	page := open(b, startBrowser(b), serve(b, anyPort, Options{Hub: makeUpFleet("fleet-default", 10_000, 100).inMemory()}).link)
	page.Resize(1920, 1080)
	const times = 20
	const repeat = `Array.from({length: %d}, () => [%s, document.querySelector('canvas').getContext('2d').getImageData(0, 0, 1, 1)]).length`
	const (
		render = "dispatchEvent(new Event('hashchange'))"
		move   = "document.getElementById('grid').dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight', shiftKey: true}))"
	)
	for b.Loop() {
		for _, measure := range []struct{ unit, route, action string }{
			{"whole-fleet-ms", "group=env", render},
			{"one-state-ms", "state=ErrApplied", render},
			{"failures-ms", "view=failures", render},
			{"scroll-ms", "zoom=clusters", move},
		} {
			page.Eval(fmt.Sprintf("[history.replaceState(null, '', '#%s'), %s]", measure.route, render))
			b.ReportMetric(page.Cost(fmt.Sprintf(repeat, times, measure.action)).Seconds()*1000/times, measure.unit)
		}
	}
}
