package hub

import (
	"bytes"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleet/fleet/api/v1alpha1"
)

// record is what the agent knows of one ClusterRecord.
type record struct {
	uid     types.UID
	version string
	// spec is the text that entries were read from.
	spec    []byte
	entries []Entry
	lines   []v1alpha1.EntryStatus
	// written is the resourceVersion of a status write that the watch has yet to deliver.
	written string
	// delivered holds the lines without that write.
	delivered []v1alpha1.EntryStatus
}

// readRecord takes the entries from last, which may be nil, if the spec is the same, as it is after each status write.
func readRecord(raw *rawRecord, last *record) (_ *record, specChanged bool, err error) {
	var status v1alpha1.ClusterRecordStatus
	if len(raw.Status) > 0 {
		err = json.Unmarshal(raw.Status, &status)
	}
	r := &record{uid: raw.UID, version: raw.ResourceVersion, spec: raw.Spec, lines: status.Entries, delivered: status.Entries}
	if specChanged = last == nil || !bytes.Equal(last.spec, raw.Spec); !specChanged {
		r.entries = last.entries
	} else if err == nil && len(raw.Spec) > 0 {
		r.entries, err = readEntries(raw.Spec)
	}
	if err != nil {
		return nil, false, fmt.Errorf("read the ClusterRecord %s: %w; upgrade the agent", raw.Name, err)
	}
	return r, specChanged, nil
}

func (r *record) holds(bundle string) bool {
	for i := range r.entries {
		if r.entries[i].Bundle == bundle {
			return true
		}
	}
	return false
}

func (r *record) line(bundle string) (v1alpha1.EntryStatus, bool) {
	for i := range r.lines {
		if r.lines[i].Bundle == bundle {
			return r.lines[i], true
		}
	}
	return v1alpha1.EntryStatus{}, false
}

// report is a line that this process has given, and the checksum of the entry that it was for. The stamp alone would
// not do, as a hub from a backup may give it to another entry.
type report struct {
	line     v1alpha1.EntryStatus
	checksum uint64
}

func (r report) answers(entry *Entry) bool {
	return r.line.Bundle != "" && r.line.Stamp == entry.Stamp && r.checksum == entry.checksum
}

// answer returns the lines that a record should hold, and whether they answer all its entries. An entry with no
// report keeps the line it has.
func (r *record) answer(reports map[string]report) (lines []v1alpha1.EntryStatus, complete bool) {
	complete = true
	for i := range r.entries {
		entry := &r.entries[i]
		given := reports[entry.Bundle]
		line, found := given.line, given.answers(entry)
		if !found {
			line, found = r.line(entry.Bundle)
		}
		if found && lines == nil {
			lines = make([]v1alpha1.EntryStatus, 0, len(r.entries)-i)
		}
		if found {
			lines = append(lines, line)
		}
		complete = complete && found && line.Stamp == entry.Stamp
	}
	return lines, complete
}
