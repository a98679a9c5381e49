package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/text"
	"github.com/fleet/fleet/internal/version"
)

// Entry is an entry of a record, with the facts that it refers to.
type Entry struct {
	v1alpha1.Entry
	ClusterFacts v1alpha1.Facts
	// Refusal, if set, is why the agent must not act on the entry.
	Refusal *v1alpha1.Problem
}

// Line returns the entry's status line for a state.
func (e *Entry) Line(state v1alpha1.State, reason v1alpha1.Reason, message string) v1alpha1.EntryStatus {
	return v1alpha1.EntryStatus{Bundle: e.Bundle, Stamp: e.Stamp, State: state, Reason: reason, Message: message}
}

// bounded returns a line as the hub accepts it.
func bounded(line v1alpha1.EntryStatus) v1alpha1.EntryStatus {
	line.Message = text.Line(line.Message, v1alpha1.MaxMessageLength)
	named := min(len(line.Troubled), v1alpha1.MaxTroubledObjects)
	line.MoreTroubled += len(line.Troubled) - named
	line.Troubled = slices.Clone(line.Troubled[:named])
	for i, object := range line.Troubled {
		line.Troubled[i].Message = text.Line(object.Message, v1alpha1.MaxObjectMessage)
	}
	return line
}

type record struct {
	uid     types.UID
	version string
	entries []Entry
	lines   []v1alpha1.EntryStatus
	// written is the resourceVersion of a status write that the watch has yet to deliver.
	written string
	// delivered holds the lines without that write.
	delivered []v1alpha1.EntryStatus
}

// readRecord decodes each entry alone, so that one which this agent cannot read does not hold up the others.
func readRecord(object *unstructured.Unstructured) (*record, error) {
	var raw struct {
		Spec struct {
			Entries []json.RawMessage          `json:"entries"`
			Facts   map[string]json.RawMessage `json:"facts"`
		} `json:"spec"`
		Status v1alpha1.ClusterRecordStatus `json:"status"`
	}
	data, err := json.Marshal(map[string]any{"spec": object.Object["spec"], "status": object.Object["status"]})
	if err == nil {
		err = json.Unmarshal(data, &raw)
	}
	if err != nil {
		return nil, fmt.Errorf("read the ClusterRecord %s: %w; upgrade the agent", object.GetName(), err)
	}
	r := &record{uid: object.GetUID(), version: object.GetResourceVersion(), lines: raw.Status.Entries, delivered: raw.Status.Entries}
	for _, entry := range raw.Spec.Entries {
		r.entries = append(r.entries, readEntry(entry, raw.Spec.Facts))
	}
	return r, nil
}

func readEntry(data json.RawMessage, facts map[string]json.RawMessage) Entry {
	var entry Entry
	err := decodeStrictly(data, &entry.Entry)
	if err == nil && facts[entry.Facts] != nil {
		err = decodeStrictly(facts[entry.Facts], &entry.ClusterFacts)
	}
	const next = "delete the ClusterRecord, which the controller then writes anew"
	namespace, name, _ := strings.Cut(entry.Bundle, "/")
	switch {
	case err != nil:
		entry.Refusal = &v1alpha1.Problem{Reason: v1alpha1.ReasonAgentTooOld, Message: fmt.Sprintf(
			"agent %s cannot read the entry for %s: %v; upgrade the agent", version.Get().Version, entry.Bundle, err)}
	case namespace == "" || name == "":
		entry.Refusal = &v1alpha1.Problem{Reason: v1alpha1.ReasonInvalidEntry, Message: fmt.Sprintf(
			"the entry's bundle %q is not NAMESPACE/NAME; %s", entry.Bundle, next)}
	case entry.Facts != "" && facts[entry.Facts] == nil && !entry.Remove:
		entry.Refusal = &v1alpha1.Problem{Reason: v1alpha1.ReasonInvalidEntry, Message: fmt.Sprintf(
			"the entry for %s refers to the facts %q, which its record lacks; %s", entry.Bundle, entry.Facts, next)}
	}
	return entry
}

// decodeStrictly fills in what it can, even when it fails.
func decodeStrictly(data []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	return errors.Join(append(unknown, err)...)
}

// answer returns the lines that a record should hold, and whether they answer all its entries. An entry with no
// report for its stamp keeps the line it has.
func (r *record) answer(reports map[string]v1alpha1.EntryStatus) (lines []v1alpha1.EntryStatus, complete bool) {
	stored := make(map[string]v1alpha1.EntryStatus, len(r.lines))
	for _, line := range r.lines {
		stored[line.Bundle] = line
	}
	complete = true
	for _, entry := range r.entries {
		line, found := reports[entry.Bundle]
		if !found || line.Stamp != entry.Stamp {
			line, found = stored[entry.Bundle]
		}
		if found {
			lines = append(lines, line)
		}
		complete = complete && found && line.Stamp == entry.Stamp
	}
	return lines, complete
}
