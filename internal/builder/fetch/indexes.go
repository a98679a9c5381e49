package fetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/fleet/fleet/api/v1alpha1"
	"github.com/fleet/fleet/internal/builder/network"
)

const (
	// maxIndexesBytes holds about ten indexes of 50 MB, as they are kept.
	maxIndexesBytes = 128 << 20
	// indexOverhead makes countless empty or failed indexes count too.
	indexOverhead = 16 << 10
)

// Indexes keeps the indexes of Helm repositories between builds. The server is asked each time, but only whether its
// index has changed. An index is shared only where the URL, the credential and the trusted CAs are all the same. The
// zero value works, and it is safe for concurrent use.
type Indexes struct {
	mu    sync.Mutex
	byKey map[indexKey]*sharedIndex
	// parsing lets one index be parsed at a time, which bounds the memory that it takes.
	parsing sync.Mutex
}

type indexKey [sha256.Size]byte

type sharedIndex struct {
	// used and size belong to Indexes.mu.
	used time.Time
	size int

	// turn holds a value while someone asks the server, and guards the fields below.
	turn    chan struct{}
	listing *index
	// asked is when the last request that succeeded began.
	asked time.Time
	// conditions are the headers that ask for the index only if it is not the one whose hash is sum.
	conditions http.Header
	sum        [sha256.Size]byte
}

func (s *Indexes) entry(address *url.URL, access access) *sharedIndex {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %#v %#v", address, access.login, access.trust))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[indexKey]*sharedIndex{}
	}
	if s.byKey[key] == nil {
		s.byKey[key] = &sharedIndex{turn: make(chan struct{}, 1)}
		s.makeRoom(s.byKey[key])
	}
	s.byKey[key].used = time.Now()
	return s.byKey[key]
}

// makeRoom drops the indexes that were not used for the longest, other than spared. The caller holds the lock.
func (s *Indexes) makeRoom(spared *sharedIndex) {
	for len(s.byKey) > 1 {
		total, oldest := 0, indexKey{}
		for key, entry := range s.byKey {
			total += entry.size + indexOverhead
			if entry != spared && (s.byKey[oldest] == nil || entry.used.Before(s.byKey[oldest].used)) {
				oldest = key
			}
		}
		if total <= maxIndexesBytes {
			return
		}
		delete(s.byKey, oldest)
	}
}

// loadIndex returns a repository's index as it was at some time during the call. Those who wait for one request to
// end share the next.
func (f *Fetcher) loadIndex(ctx context.Context, repo *url.URL, access access) (*index, error) {
	address, called := repo.JoinPath("index.yaml"), time.Now()
	shared := f.options.Indexes.entry(address, access)
	var err error
	select {
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
		if !shared.asked.After(called) {
			err = f.refreshIndex(ctx, shared, address, access)
		}
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", network.Display(address.String()), network.Explain(err, address.Host))
	}
	return shared.listing, nil
}

func (f *Fetcher) refreshIndex(ctx context.Context, shared *sharedIndex, address *url.URL, access access) error {
	asked := time.Now()
	response, err := f.open(ctx, address, access, shared.conditions)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusNotModified {
		if err := f.replaceIndex(shared, response.Body); err != nil {
			return err
		}
		shared.conditions = conditionsOf(response.Header)
	}
	shared.asked = asked
	return nil
}

// replaceIndex parses a download by way of a file, unless it is the same as the last.
func (f *Fetcher) replaceIndex(shared *sharedIndex, body io.Reader) error {
	file, err := f.options.Git.TempFile("index-")
	if err != nil {
		return network.Errorf(v1alpha1.ReasonFetchFailed, "cannot write a temporary file: %v; check that --cache-dir is writable", errors.Unwrap(err))
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	_ = os.Remove(file.Name()) // Where an open file can be removed, not even a crash leaves it behind.
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), network.LimitReader(body, f.options.Limits.MaxBytes, f.tooLarge()))
	sum := [sha256.Size]byte(hash.Sum(nil))
	if err != nil || sum == shared.sum {
		return err
	}
	indexes := f.options.Indexes
	indexes.parsing.Lock()
	defer indexes.parsing.Unlock()
	listing, err := readIndex(io.NewSectionReader(file, 0, size))
	switch {
	case errors.Is(err, errIrregular):
		return network.Errorf(v1alpha1.ReasonFetchTooLarge,
			"%v, nor JSON, and such an index may have at most %d bytes; have its owner write it again with Helm", err, maxWholeIndex)
	case err != nil:
		return network.Errorf(v1alpha1.ReasonRemoteNotFound, "it is not the index of a Helm repository; give the URL that helm repo add takes")
	}
	shared.listing, shared.sum = listing, sum
	indexes.mu.Lock()
	defer indexes.mu.Unlock()
	shared.size = listing.size()
	indexes.makeRoom(shared)
	return nil
}

// conditionsOf returns the headers that ask for a file only if it has changed since an answer.
func conditionsOf(answer http.Header) http.Header {
	if tag := answer.Get("ETag"); tag != "" {
		return http.Header{"If-None-Match": {tag}}
	}
	// A date has whole seconds, so it would hide a second change within the one that is still running.
	modified, err := http.ParseTime(answer.Get("Last-Modified"))
	if now, _ := http.ParseTime(answer.Get("Date")); err == nil && now.After(modified) {
		return http.Header{"If-Modified-Since": {answer.Get("Last-Modified")}}
	}
	return nil
}
