package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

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
	// checksum is of the entry's text. It is cheaper than Digest, and is not stored.
	checksum uint64
}

// Digest tells apart two entries that have one stamp, as a hub from a backup may give out a stamp a second time.
func (e *Entry) Digest() string {
	encoded, _ := json.Marshal(e.Entry) // It was read from JSON.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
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

// readEntries decodes each entry of a spec alone, so that one which this agent cannot read does not hold up the others.
func readEntries(spec []byte) ([]Entry, error) {
	var raw struct {
		Entries []json.RawMessage          `json:"entries"`
		Facts   map[string]json.RawMessage `json:"facts"`
	}
	if err := json.Unmarshal(spec, &raw); err != nil {
		return nil, err
	}
	entries := make([]Entry, len(raw.Entries))
	for i, entry := range raw.Entries {
		entries[i] = readEntry(entry, raw.Facts)
	}
	return entries, nil
}

func readEntry(data json.RawMessage, facts map[string]json.RawMessage) Entry {
	hash := fnv.New64a()
	hash.Write(data)
	entry := Entry{checksum: hash.Sum64()}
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
