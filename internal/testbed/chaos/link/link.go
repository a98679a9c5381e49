// Package link stands between a client and a server, and makes the trouble that networks and servers make.
package link

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/fleet/fleet/internal/testbed/controlplane"
	"github.com/fleet/fleet/internal/testbed/process"
)

// Link passes requests on unchanged, until it is cut or troubled.
type Link struct {
	Name string
	// Server serves the handler that Wrap returned.
	Server *process.Server

	spell    atomic.Pointer[spell]
	requests atomic.Int64

	mu   sync.Mutex
	cuts int
}

// spell is a trouble while it lasts.
type spell struct {
	Trouble
	over context.Context
}

// ToAPIServer starts a proxy with the API server's own certificate. The caller closes its Server.
func ToAPIServer(name string, to *controlplane.Cluster) (*Link, error) {
	certificate, err := tls.LoadX509KeyPair(to.CAFile, to.KeyFile())
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(to.URL)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(to.TokenConfig(""))
	if err != nil {
		return nil, err
	}
	l := &Link{Name: name}
	l.Server, err = process.ServeTLS(l.Wrap(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}), certificate)
	return l, err
}

// Wrap puts the link in front of a handler.
func (l *Link) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number := l.requests.Add(1)
		delay := func() {
			if s := l.spell.Load(); s != nil && s.Delay > 0 {
				s.wait(r.Context())
			}
		}
		delay()
		w = &editingWriter{ResponseWriter: w, write: delayed(w, delay)}
		// Work that fails at its first request never gets to the others, so every third one passes.
		if s := l.spell.Load(); s != nil && s.Answer != nil && number%3 != 0 {
			s.Answer(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func delayed(w io.Writer, delay func()) func([]byte) (int, error) {
	return func(data []byte) (int, error) {
		delay()
		return w.Write(data)
	}
}

func (s *spell) wait(request context.Context) {
	delay, cancel := context.WithTimeout(s.over, s.Delay)
	defer cancel()
	select {
	case <-delay.Done():
	case <-request.Done():
	}
}

// Requests counts the requests so far.
func (l *Link) Requests() int64 { return l.requests.Load() }

// Trouble begins a trouble, which lasts until heal is called. Troubles of one link must not overlap.
func (l *Link) Trouble(trouble Trouble) (heal func()) {
	over, end := context.WithCancel(context.Background())
	l.spell.Store(&spell{Trouble: trouble, over: over})
	return func() {
		l.spell.Store(nil)
		end()
	}
}

// Cut closes all connections, and refuses new ones until each Cut has had its Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cuts++
	l.Server.Down()
}

// Mend undoes one Cut.
func (l *Link) Mend() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cuts--; l.cuts > 0 {
		return nil
	}
	return l.Server.Up()
}
