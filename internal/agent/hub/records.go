package hub

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/agent/informer"
)

// A record's status is written completeDelay after every entry has an answer, and at most partialDelay after any
// line changed, so that a change to many bundles costs few writes.
const (
	completeDelay = 50 * time.Millisecond
	partialDelay  = time.Second
)

// Records follows the cluster's records and writes their status. Its methods are safe for concurrent use.
type Records struct {
	connection *Connection
	changed    func(bundles []string)
	synced     chan struct{}
	// dirty holds the records whose status is to be written. It has a goroutine, and so lasts as long as Run.
	dirty workqueue.TypedDelayingInterface[string]

	mu      sync.Mutex
	records map[string]*record
	entries map[string]*Entry // the union of all records, by bundle
	reports map[string]report
}

// Records prepares to follow the cluster's records. Once all have been read, changed is called with the bundles whose
// entries appeared, changed or went. Calls do not overlap, and must not block.
func (c *Connection) Records(changed func(bundles []string)) *Records {
	return &Records{
		connection: c,
		changed:    changed,
		synced:     make(chan struct{}),
		records:    map[string]*record{},
		reports:    map[string]report{},
	}
}

// Run watches and writes until ctx ends.
func (r *Records) Run(ctx context.Context) error {
	client, err := r.connection.recordClient()
	if err != nil {
		return err
	}
	r.dirty = workqueue.NewTypedDelayingQueue[string]()
	var group sync.WaitGroup
	defer group.Wait()
	defer r.dirty.ShutDown()
	group.Go(func() { r.writeStatuses(ctx) })

	watching := &trouble{log: r.connection.log, step: "watch the records"}
	changed := make(chan struct{}, 1)
	watch := informer.New(client, informer.Options{
		Example: &rawRecord{},
		Listing: r.doubtWrites,
		Failed:  func(err error) { watching.note(ctx, err) },
		Changed: func(event informer.Event) {
			if !r.observe(event) {
				return
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		},
	})
	group.Go(func() { watch.Run(ctx) })
	if err := watch.Wait(ctx); err != nil {
		return err
	}
	r.unite()
	close(r.synced)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
			r.unite()
		}
	}
}

// Synced is closed once all records have been read.
func (r *Records) Synced() <-chan struct{} { return r.synced }

// Entry returns the cluster's entry for a bundle.
func (r *Records) Entry(bundle string) (Entry, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry := r.entries[bundle]; entry != nil {
		return *entry, true
	}
	return Entry{}, false
}

// StoredLine returns the line on the hub that answers an entry, which an earlier process may have written.
func (r *Records) StoredLine(entry Entry) (v1alpha1.EntryStatus, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.records {
		if line, found := record.line(entry.Bundle); found && line.Stamp == entry.Stamp {
			return line, true
		}
	}
	return v1alpha1.EntryStatus{}, false
}

// Reported returns the line that this process has given for an entry.
func (r *Records) Reported(entry Entry) (v1alpha1.EntryStatus, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	given := r.reports[entry.Bundle]
	return given.line, given.answers(&entry)
}

// Bundles names the bundles that have an entry, in no order.
func (r *Records) Bundles() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.entries))
}

// Report sets the status line of an entry, and tells whether that is news. The line is dropped if the entry has been
// replaced, and cut if it is too large.
func (r *Records) Report(entry Entry, line v1alpha1.EntryStatus) bool {
	next := report{line: bounded(line), checksum: entry.checksum}
	r.mu.Lock()
	defer r.mu.Unlock()
	if present := r.entries[line.Bundle]; present == nil || !next.answers(present) || r.reports[line.Bundle].line.Equal(next.line) {
		return false
	}
	r.reports[line.Bundle] = next
	for name, record := range r.records {
		if record.holds(line.Bundle) {
			r.schedule(name)
		}
	}
	return true
}

// observe takes in an event, and tells whether any entry may have changed.
func (r *Records) observe(event informer.Event) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := event.Name.Name
	raw, ok := event.Object.(*rawRecord)
	if !ok || event.Deleted {
		delete(r.records, name)
		return true
	}
	last := r.records[name]
	next, specChanged, err := readRecord(raw, last)
	if err != nil {
		r.connection.log.Error("ignoring a record", "cause", err)
		if last == nil || last.uid != raw.UID {
			return false
		}
		// The entries that were read last are still deployed, so their lines must go on being written.
		next = &record{uid: last.uid, version: raw.ResourceVersion, spec: last.spec, entries: last.entries, lines: last.lines, delivered: last.lines}
	}
	if last != nil && last.uid == next.uid && older(next.version, last.written) {
		next.lines, next.written = last.lines, last.written
	}
	r.records[name] = next
	r.schedule(name)
	return specChanged
}

// doubtWrites forgets the writes that the watch has not delivered, since a hub from a backup may lack them.
func (r *Records) doubtWrites() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.records {
		r.doubtWrite(name)
	}
}

// doubtWrite does so for one record. The caller holds the lock.
func (r *Records) doubtWrite(name string) {
	record := r.records[name]
	record.lines, record.written = record.delivered, ""
	r.schedule(name)
}

func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// unite works out the union of the records, and announces how it changed. Should two hold one bundle, the higher
// stamp counts.
func (r *Records) unite() {
	r.mu.Lock()
	union := make(map[string]*Entry, len(r.entries))
	for _, name := range slices.Sorted(maps.Keys(r.records)) {
		for i := range r.records[name].entries {
			entry := &r.records[name].entries[i]
			if rival, found := union[entry.Bundle]; !found || entry.Stamp > rival.Stamp {
				union[entry.Bundle] = entry
			}
		}
	}
	var changed []string
	for bundle := range r.entries {
		if _, found := union[bundle]; !found {
			changed = append(changed, bundle)
		}
	}
	for bundle, entry := range union {
		if last, found := r.entries[bundle]; !found || last != entry && !reflect.DeepEqual(last, entry) {
			changed = append(changed, bundle)
		}
	}
	for _, bundle := range changed {
		delete(r.reports, bundle)
	}
	r.entries = union
	r.mu.Unlock()
	if len(changed) > 0 {
		slices.Sort(changed)
		r.changed(changed)
	}
}

// schedule plans a write of a record's status if it has changed. The caller holds the lock.
func (r *Records) schedule(name string) {
	switch lines, complete := r.records[name].answer(r.reports); {
	case slices.EqualFunc(lines, r.records[name].lines, v1alpha1.EntryStatus.Equal):
	case complete:
		r.dirty.AddAfter(name, completeDelay)
	default:
		r.dirty.AddAfter(name, partialDelay)
	}
}

func (r *Records) writeStatuses(ctx context.Context) {
	writing := &trouble{log: r.connection.log, step: "write a record's status"}
	for {
		name, stopped := r.dirty.Get()
		if stopped {
			return
		}
		err := r.writeStatus(ctx, name)
		if writing.note(ctx, err); err != nil {
			r.dirty.AddAfter(name, wait.Jitter(writing.pause, 0.2))
		}
		r.dirty.Done(name)
	}
}

func (r *Records) writeStatus(ctx context.Context, name string) error {
	next, due := r.unwritten(name)
	if !due {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	written, err := r.connection.storeStatus(ctx, next)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch record := r.records[name]; {
	case record == nil || apierrors.IsNotFound(err):
	case apierrors.IsConflict(err):
		// The watch will bring what has become of the record, unless the version was of a write that the hub has lost.
		if record.written != "" {
			r.doubtWrite(name)
		}
	case err != nil:
		return err
	case record.uid == written.UID && !older(written.ResourceVersion, record.version):
		record.lines, record.written = next.Status.Entries, written.ResourceVersion
		r.schedule(name)
	}
	return nil
}

func (r *Records) unwritten(name string) (next recordStatus, due bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := r.records[name]
	if record == nil {
		return next, false
	}
	next.Name, next.ResourceVersion = name, cmp.Or(record.written, record.version)
	next.Status.Entries, _ = record.answer(r.reports)
	return next, !slices.EqualFunc(next.Status.Entries, record.lines, v1alpha1.EntryStatus.Equal)
}
