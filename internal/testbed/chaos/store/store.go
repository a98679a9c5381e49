// Package store reads an etcd through its JSON gateway. A watch there misses no write and keeps their order, across all
// kinds of object, also while an API server is down or starts again.
package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// ErrCompacted means that a watch cannot go on where it was.
var ErrCompacted = errors.New("those changes are gone")

// Etcd is the URL of an etcd.
type Etcd string

// Change is the new state of a key.
type Change struct {
	Key []byte `json:"key"`
	// Value is empty if the key was deleted.
	Value    []byte `json:"value"`
	Revision int64  `json:"mod_revision,string"`
}

type keyRange struct {
	Key           []byte `json:"key"`
	End           []byte `json:"range_end,omitempty"`
	StartRevision int64  `json:"start_revision,omitempty"`
}

func allKeys() keyRange { return keyRange{Key: []byte{0}, End: []byte{0}} }

type rangeAnswer struct {
	Header struct {
		Revision int64 `json:"revision,string"`
	} `json:"header"`
	Keys []Change `json:"kvs"`
}

// All returns every key, and the revision at which they were read.
func (e Etcd) All(ctx context.Context) ([]Change, int64, error) {
	answer, err := e.call(ctx, "kv/range", allKeys())
	return answer.Keys, answer.Header.Revision, err
}

// Revision returns that of the last write.
func (e Etcd) Revision(ctx context.Context) (int64, error) {
	answer, err := e.call(ctx, "kv/range", keyRange{Key: []byte{0}})
	return answer.Header.Revision, err
}

// Advance takes the revision past another, by writes that no API server sees, and returns it.
func (e Etcd) Advance(ctx context.Context, past int64) (revision int64, err error) {
	for revision <= past {
		answer, err := e.call(ctx, "kv/put", keyRange{Key: []byte("bump")})
		if err != nil {
			return 0, err
		}
		revision = answer.Header.Revision
	}
	return revision, nil
}

// Bump does what `etcdutl snapshot restore --bump-revision --mark-compacted` adds to a restore: it takes the revision
// past an earlier one, and forgets all history.
func (e Etcd) Bump(ctx context.Context, past int64) error {
	revision, err := e.Advance(ctx, past)
	if err != nil {
		return err
	}
	_, err = e.call(ctx, "kv/compaction", map[string]int64{"revision": revision})
	return err
}

// Watch hands over the changes after a revision, in order, until it fails or ctx ends.
func (e Etcd) Watch(ctx context.Context, after int64, changed func([]Change)) error {
	keys := allKeys()
	keys.StartRevision = after + 1
	body, err := e.post(ctx, "watch", map[string]keyRange{"create_request": keys})
	if err != nil {
		return err
	}
	defer body.Close()
	type event struct {
		Change Change `json:"kv"`
	}
	for decoder := json.NewDecoder(body); ; {
		var message struct {
			Result struct {
				Events   []event `json:"events"`
				Canceled bool    `json:"canceled"`
			} `json:"result"`
		}
		if err := decoder.Decode(&message); err != nil {
			return err
		}
		if message.Result.Canceled {
			return fmt.Errorf("watch %s after revision %d: %w", e, after, ErrCompacted)
		}
		var changes []Change
		for _, event := range message.Result.Events {
			changes = append(changes, event.Change)
		}
		changed(changes)
	}
}

func (e Etcd) call(ctx context.Context, method string, request any) (answer rangeAnswer, err error) {
	body, err := e.post(ctx, method, request)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	return answer, err
}

func (e Etcd) post(ctx context.Context, method string, request any) (io.ReadCloser, error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, string(e)+"/v3/"+method, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		cause, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s answers %s: %s", post.URL, response.Status, cause)
	}
	return response.Body, nil
}
