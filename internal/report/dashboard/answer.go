package dashboard

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/fleet/fleet/internal/report/audit"
	"github.com/fleet/fleet/internal/report/explain"
	"github.com/fleet/fleet/internal/report/snapshot"
)

// signerLife is how long the registry's word is kept. An open answer is asked for again with every frame.
const signerLife = time.Minute

// answer is what a cell of the map shows.
type answer struct {
	Explanation *explain.Explanation `json:"explanation"`
	// Facts and Verdicts are the lines that fleet explain prints.
	Facts    [][]string `json:"facts"`
	Verdicts [][]string `json:"verdicts"`
	// Uses are the cell's rows of an audit, not verified. They tell what still runs where an upgrade has failed.
	Uses []audit.Row `json:"uses,omitempty"`
}

// serveAnswer asks the registry for the signers only if the query says so, since that may take long.
func (d *dashboard) serveAnswer(w http.ResponseWriter, r *http.Request, f *frame) {
	query := r.URL.Query()
	e, err := explain.Explain(f.hub, snapshot.ParseName(query.Get("bundle"), ""), snapshot.ParseName(query.Get("cluster"), ""))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	if query.Has("signers") {
		d.signers.add(r.Context(), e)
	}
	a, cluster := answer{Explanation: e}, snapshot.ParseName(e.Cluster, "")
	if e.State == stateUnknown {
		e.Stage, e.Since = "", time.Time{}
	}
	// An error means that the cluster has gone since the frame was made, and the next one says so.
	rows, _ := audit.Read(r.Context(), d.mirror, audit.Filter{Namespace: cluster.Namespace, Cluster: cluster.Name})
	a.Uses = slices.DeleteFunc(rows, func(row audit.Row) bool { return row.Bundle != e.Bundle })
	a.Facts, a.Verdicts = e.Facts(), e.Verdicts()
	writeJSON(w, a)
}

// signerCache spares the registry the same question for each cluster and each frame.
type signerCache struct {
	ask func(context.Context, *explain.Explanation)
	// turn is a lock that a request can give up waiting for.
	turn  chan struct{}
	known map[string]signed
}

type signed struct {
	latest, sent *explain.Version
	at           time.Time
}

func newSignerCache(ask func(context.Context, *explain.Explanation)) *signerCache {
	return &signerCache{ask: ask, turn: make(chan struct{}, 1), known: map[string]signed{}}
}

func (c *signerCache) add(ctx context.Context, e *explain.Explanation) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return
	}
	maps.DeleteFunc(c.known, func(_ string, s signed) bool { return time.Since(s.at) > signerLife })
	question := fmt.Sprintf("%s %v %v", e.Bundle, e.Latest, e.Sent)
	if s, ok := c.known[question]; ok {
		e.Latest, e.Sent = s.latest, s.sent
		return
	}
	if c.ask(ctx, e); ctx.Err() == nil {
		c.known[question] = signed{e.Latest, e.Sent, time.Now()}
	}
}
