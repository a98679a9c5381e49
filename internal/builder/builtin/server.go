// Package builtin is the registry that a hub has unless it is given another. Builders write to one port, and all
// others read from a second, where no credential can write. It keeps its CA and passwords in a Secret on the hub.
package builtin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleet/fleet/internal/protocol"
)

const (
	defaultInterval = 10 * time.Second
	shutdownTimeout = 10 * time.Second
)

// Options configure a Server.
type Options struct {
	// Hub must not read from a cache. Namespace holds the registry's Secret.
	Hub       client.Client
	Namespace string
	// Address is HOST[:PORT], as readers reach the registry.
	Address string
	// Dir holds the content.
	Dir string
	// TLSDir, if set, holds the certificate that readers see: tls.crt, tls.key and perhaps ca.crt.
	TLSDir string
	// Readers and Writers are closed when the server ends.
	Readers, Writers net.Listener
	// Interval is the time between looks at the Secret and TLSDir, and for space to free. The default is 10 seconds.
	Interval time.Duration
	Logger   *slog.Logger
}

// Server serves the registry.
type Server struct {
	Options
	host     string
	store    *store
	identity atomic.Pointer[identity]
}

// Open fills in the registry's Secret, and opens its content.
func Open(ctx context.Context, options Options) (_ *Server, err error) {
	address, err := url.Parse("https://" + options.Address)
	if err != nil || address.Host != options.Address || address.Hostname() == "" {
		return nil, fmt.Errorf("--address is %q: give HOST or HOST:PORT, as agents reach the registry", options.Address)
	}
	s := &Server{Options: options, host: address.Hostname()}
	s.Interval = cmp.Or(s.Interval, defaultInterval)
	if s.store, err = openStore(ctx, s.Dir, s.Logger); err != nil {
		return nil, fmt.Errorf("--data-dir: %w", err)
	}
	return s, s.refresh(ctx)
}

// refresh takes up changes to the Secret and to the operator's certificate.
func (s *Server) refresh(ctx context.Context) error {
	var own *tls.Certificate
	var ownCA []byte
	if s.TLSDir != "" {
		var err error
		if own, ownCA, err = loadCertificate(s.TLSDir); err != nil {
			return err
		}
	}
	id, err := s.completeSecret(ctx, ownCA)
	if err != nil {
		return fmt.Errorf("the Secret %s/%s, which the chart creates: %w", s.Namespace, protocol.BuiltInRegistrySecret, err)
	}
	id.forReaders = cmp.Or(own, id.forReaders)
	s.identity.Store(id)
	return nil
}

func (s *Server) completeSecret(ctx context.Context, ownCA []byte) (*identity, error) {
	secret, err := readSecret(ctx, s.Hub, s.Namespace)
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	if err := fillIn(data); err != nil {
		return nil, err
	}
	data[protocol.RegistryTrustKey] = slices.Concat(certificatesIn(data[caKey]), ownCA)
	id, err := newIdentity(data, s.host)
	if err != nil || maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return id, err
	}
	secret.Data = data
	return id, s.Hub.Update(ctx, secret)
}

func readSecret(ctx context.Context, hub client.Reader, namespace string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: protocol.BuiltInRegistrySecret}, secret)
}

// Start serves until ctx ends. While the hub is away, the last passwords and certificates hold.
func (s *Server) Start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return s.serve(ctx, s.Readers, s.read, func(id *identity) *tls.Certificate { return id.forReaders })
	})
	group.Go(func() error {
		return s.serve(ctx, s.Writers, s.write, func(id *identity) *tls.Certificate { return id.forWriters })
	})
	group.Go(func() error { return s.repeat(ctx, "keeping the last passwords and certificates", s.refresh) })
	group.Go(func() error {
		return s.repeat(ctx, "cannot free the space of removed artifacts", func(ctx context.Context) error { return s.store.collect(ctx, s.Interval) })
	})
	return group.Wait()
}

// repeat runs step until ctx ends, and logs each new failure once.
func (s *Server) repeat(ctx context.Context, failure string, step func(context.Context) error) error {
	for logged := ""; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(s.Interval):
		}
		if err := step(ctx); err == nil || ctx.Err() != nil {
			logged = ""
		} else if err.Error() != logged {
			logged = err.Error()
			s.Logger.Warn(failure, "cause", err)
		}
	}
}

func (s *Server) serve(ctx context.Context, listener net.Listener, handler http.HandlerFunc, pick func(*identity) *tls.Certificate) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelDebug),
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pick(s.identity.Load()), nil },
		},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
