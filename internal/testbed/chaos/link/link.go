// Package link stands between a client and a server, and makes the trouble that networks and servers make.
package link

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"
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
	work     chan struct{}

	mu   sync.Mutex
	cuts int
}

// spell is a trouble while it lasts.
type spell struct {
	Trouble
	over context.Context
}

// New returns a link, whose Server the caller sets.
func New(name string) *Link { return &Link{Name: name, work: make(chan struct{})} }

// Proxy passes requests on to a server. Where the server's connection breaks, so does the client's.
func Proxy(to *url.URL, transport http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(to)
			r.Out.Host = r.In.Host // A registry puts it in the URLs of uploads.
		},
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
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
	l := New(name)
	l.Server, err = process.ServeTLS(l.Wrap(Proxy(target, transport)), certificate)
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
		next.ServeHTTP(w, l.announcing(r, next))
	})
}

// announcing fires Work for a request that is a part of some work. Behind a proxy, it does so once the server has the request.
func (l *Link) announcing(r *http.Request, next http.Handler) *http.Request {
	write := r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases")
	if !write && !strings.HasPrefix(r.URL.Path, "/v2/") {
		return r
	}
	fire := func() {
		select {
		case l.work <- struct{}{}:
		default:
		}
	}
	if _, proxied := next.(*httputil.ReverseProxy); !proxied {
		fire()
		return r
	}
	return r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { fire() }}))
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

// Work wakes one receiver for each write but a Lease's, each fetch from git, and each request to a registry.
func (l *Link) Work() <-chan struct{} { return l.work }

// Whole tells whether the link is not cut.
func (l *Link) Whole() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cuts == 0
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
