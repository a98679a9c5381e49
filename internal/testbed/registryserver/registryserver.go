// Package registryserver runs real OCI registries on loopback, over plain HTTP, inside the calling process.
package registryserver

import (
	"context"
	"io"
	"log"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem" // registers the driver
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/sirupsen/logrus"

	"github.com/fleet/fleet/internal/testbed/process"
)

// Options say which registry to start.
type Options struct {
	// Referrers picks go-containerregistry's registry, which has the referrers API and keeps its content in memory.
	// Otherwise it is distribution, which lacks that API.
	Referrers bool
	// Dir holds distribution's content. [New] defaults it to a temporary directory.
	Dir string
	// Notify, if set, is the URL that distribution sends its notices to.
	Notify string
	// Wrap, if set, stands in front of the registry, to ask for credentials or inject faults.
	Wrap func(http.Handler) http.Handler
}

// Registry is a running registry. Down and Up simulate an outage.
type Registry struct {
	*process.Server
	// Host is the registry's host:port.
	Host string

	mu       sync.Mutex
	requests []Request
}

// Request is one request that a registry received.
type Request struct {
	Method string
	Path   string
}

// Start starts a registry, which the caller closes.
func Start(options Options) (*Registry, error) {
	var handler http.Handler
	if options.Referrers {
		handler = registry.New(registry.WithReferrersSupport(true), registry.Logger(log.New(io.Discard, "", 0)))
	} else {
		handler = distribution(options.Dir, options.Notify)
	}
	if options.Wrap != nil {
		handler = options.Wrap(handler)
	}
	r := &Registry{}
	server, err := process.Serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, Request{Method: req.Method, Path: req.URL.Path})
		r.mu.Unlock()
		handler.ServeHTTP(w, req)
	}))
	if err != nil {
		return nil, err
	}
	r.Server, r.Host = server, server.Addr()
	return r, nil
}

// New starts a registry that lasts as long as the test.
func New(t testing.TB, options Options) *Registry {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	r, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func distribution(dir, notify string) http.Handler {
	// distribution logs every request through logrus's global logger, and offers no other.
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.PanicLevel)
	config := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem":  {"rootdirectory": dir},
		"delete":      {"enabled": true},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.Catalog.MaxEntries = 1000
	config.Tags.MaxTags = 1000
	if notify != "" {
		// It tries a notice until it is taken, so the long pause quiets a registry that outlives its receiver.
		config.Notifications.Endpoints = []configuration.Endpoint{{Name: "test", URL: notify, Timeout: time.Minute, Threshold: 3, Backoff: time.Hour}}
	}
	return handlers.NewApp(context.Background(), config)
}

// Requests returns every request so far.
func (r *Registry) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Writes returns the requests so far that could change something.
func (r *Registry) Writes() []Request {
	return slices.DeleteFunc(r.Requests(), func(req Request) bool {
		return req.Method == http.MethodGet || req.Method == http.MethodHead
	})
}
