package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Change is one action on a cluster's records.
type Change struct {
	Action Action
	// Entry is the entry to write, without a stamp. For a Drop, only its Bundle counts.
	Entry v1alpha1.Entry
	// Facts are those that Entry.Facts is the key of, if it is a Grant and has any.
	Facts *v1alpha1.Facts
	// Stamp, if set, stands in for the present time.
	Stamp int64
}

// Write is a record to store. Without a resourceVersion it is new, and without entries it is to be deleted.
type Write = *v1alpha1.ClusterRecord

// Rewrite applies changes to a cluster's records, which are in the order of their names and are left untouched, and
// returns those that differ. An entry stays in the record that it is in; a new one goes into the first with room.
func Rewrite(records []*v1alpha1.ClusterRecord, changes []Change, now time.Time) []Write {
	edit := newEditor(records)
	// Drops go first, to make room.
	for _, change := range changes {
		if change.Action == Drop {
			edit.drop(change.Entry.Bundle)
		}
	}
	for _, change := range changes {
		if change.Action == Grant || change.Action == Remove {
			edit.put(change, now)
		}
	}
	return edit.writes()
}

// Newest returns each bundle's entry. Should someone have copied an entry into a second record, the newer counts.
func Newest(records []*v1alpha1.ClusterRecord) map[string]Placed {
	newest := map[string]Placed{}
	for r, record := range records {
		for i := range record.Spec.Entries {
			entry := &record.Spec.Entries[i]
			if other, ok := newest[entry.Bundle]; !ok || entry.Stamp > other.Entry.Stamp {
				newest[entry.Bundle] = Placed{Entry: entry, Record: r}
			}
		}
	}
	return newest
}

// Placed is an entry and the index of its record.
type Placed struct {
	Entry  *v1alpha1.Entry
	Record int
}

// editor copies a record when it first changes.
type editor struct {
	records []*v1alpha1.ClusterRecord
	copied  []bool
	placed  map[string]Placed
}

func newEditor(records []*v1alpha1.ClusterRecord) *editor {
	e := &editor{records: slices.Clone(records), copied: make([]bool, len(records)), placed: Newest(records)}
	for r, record := range records {
		var kept []v1alpha1.Entry
		for i := range record.Spec.Entries {
			if entry := &record.Spec.Entries[i]; e.placed[entry.Bundle].Entry == entry {
				kept = append(kept, *entry)
			}
		}
		if len(kept) < len(record.Spec.Entries) {
			e.open(r).Spec.Entries = kept
		}
	}
	return e
}

func (e *editor) open(r int) *v1alpha1.ClusterRecord {
	if !e.copied[r] {
		e.records[r], e.copied[r] = e.records[r].DeepCopy(), true
	}
	return e.records[r]
}

func (e *editor) drop(bundle string) {
	if placed, ok := e.placed[bundle]; ok {
		spec := &e.open(placed.Record).Spec
		spec.Entries = slices.DeleteFunc(spec.Entries, func(entry v1alpha1.Entry) bool { return entry.Bundle == bundle })
		delete(e.placed, bundle)
	}
}

func (e *editor) put(change Change, now time.Time) {
	entry := change.Entry
	entry.Stamp = cmp.Or(change.Stamp, now.UnixMicro())
	placed, replaces := e.placed[entry.Bundle]
	if replaces {
		entry.Stamp = max(entry.Stamp, placed.Entry.Stamp+1)
	}
	for e.answered(entry) {
		entry.Stamp++
	}
	var spec *v1alpha1.ClusterRecordSpec
	if replaces {
		spec = &e.open(placed.Record).Spec
		spec.Entries[slices.IndexFunc(spec.Entries, func(old v1alpha1.Entry) bool { return old.Bundle == entry.Bundle })] = entry
	} else {
		spec = &e.open(e.withRoom()).Spec
		spec.Entries = append(spec.Entries, entry)
	}
	if change.Facts != nil {
		if spec.Facts == nil {
			spec.Facts = map[string]v1alpha1.Facts{}
		}
		spec.Facts[entry.Facts] = *change.Facts
	}
}

// answered tells whether a line would pass for the answer to a new entry. An agent may have written one to a hub from
// a backup, for an entry that the backup lacks.
func (e *editor) answered(entry v1alpha1.Entry) bool {
	return slices.ContainsFunc(e.records, func(record *v1alpha1.ClusterRecord) bool {
		lines := record.Status.Entries
		for i := range lines {
			if lines[i].Stamp == entry.Stamp && lines[i].Bundle == entry.Bundle {
				return true
			}
		}
		return false
	})
}

// withRoom returns the first record that can take another entry, adding one if all are full.
func (e *editor) withRoom() int {
	hasRoom := func(record *v1alpha1.ClusterRecord) bool {
		return len(record.Spec.Entries) < v1alpha1.MaxRecordEntries
	}
	if r := slices.IndexFunc(e.records, hasRoom); r >= 0 {
		return r
	}
	for n := 0; ; n++ {
		name := fmt.Sprintf("record-%03d", n)
		if !slices.ContainsFunc(e.records, func(record *v1alpha1.ClusterRecord) bool { return record.Name == name }) {
			e.records = append(e.records, &v1alpha1.ClusterRecord{ObjectMeta: metav1.ObjectMeta{Name: name}})
			e.copied = append(e.copied, true)
			return len(e.records) - 1
		}
	}
}

func (e *editor) writes() []Write {
	var writes []Write
	for r, record := range e.records {
		if !e.copied[r] {
			continue
		}
		for key := range record.Spec.Facts {
			if !slices.ContainsFunc(record.Spec.Entries, func(entry v1alpha1.Entry) bool { return entry.Facts == key }) {
				delete(record.Spec.Facts, key)
			}
		}
		writes = append(writes, record)
	}
	return writes
}
