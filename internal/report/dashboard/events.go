package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"
)

const (
	// beatInterval is the longest that a page hears nothing. It takes a longer silence for a lost connection.
	beatInterval = 5 * time.Second
	// sendTimeout drops a page that has stopped reading.
	sendTimeout = time.Minute
)

// parts holds the JSON of each part of what a page shows, by name.
type parts map[string]json.RawMessage

// serveEvents sends server-sent events, each an object with the parts that have changed since the last. A page that
// reads slowly skips frames.
func (d *dashboard) serveEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	control, beat := http.NewResponseController(w), time.NewTicker(beatInterval)
	defer beat.Stop()
	for sent := (parts{}); ; {
		now, replaced := d.latest()
		all, err := now.parts()
		if err != nil {
			return
		}
		event, err := json.Marshal(all.changedFrom(sent))
		if err != nil || control.SetWriteDeadline(time.Now().Add(sendTimeout)) != nil {
			return
		}
		if _, err := fmt.Fprintf(w, "data: %s\n\n", event); err != nil || control.Flush() != nil {
			return
		}
		sent = all
		select {
		case <-r.Context().Done():
			return
		case <-replaced:
		case <-beat.C:
		}
	}
}

func (p published) parts() (parts, error) {
	link, err := json.Marshal(p.link)
	all := parts{"link": link}
	if p.frame != nil {
		maps.Copy(all, p.frame.parts)
	}
	return all, err
}

func (p parts) changedFrom(old parts) parts {
	changed := maps.Clone(p)
	maps.DeleteFunc(changed, func(name string, part json.RawMessage) bool { return bytes.Equal(part, old[name]) })
	return changed
}
