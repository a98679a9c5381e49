package process

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/fleet/fleet/internal/testbed/wait"
)

// Server is an HTTP server inside this process, on a loopback port that it keeps while it is down.
type Server struct {
	port    *Port
	handler http.Handler
	tls     *tls.Config

	mu      sync.Mutex
	serving *http.Server
	done    chan struct{}
}

// Serve starts a server.
func Serve(handler http.Handler) (*Server, error) { return serve(handler, nil) }

// ServeTLS starts a server of HTTPS, with HTTP/2.
func ServeTLS(handler http.Handler, certificate tls.Certificate) (*Server, error) {
	return serve(handler, &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12})
}

func serve(handler http.Handler, config *tls.Config) (*Server, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	s := &Server{port: port, handler: handler, tls: config}
	if err := s.Up(); err != nil {
		port.Release()
		return nil, err
	}
	return s, nil
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return s.port.Addr }

// Up serves again after [Server.Down].
func (s *Server) Up() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving != nil {
		return nil
	}
	listener, err := net.Listen("tcp", s.port.Addr)
	if err != nil {
		return err
	}
	server, done := &http.Server{Handler: s.handler, ReadHeaderTimeout: time.Minute}, make(chan struct{})
	if s.tls != nil {
		// Each handshake that Down cuts short would be logged.
		listener, server.ErrorLog = tls.NewListener(listener, s.tls), log.New(io.Discard, "", 0)
	}
	s.serving, s.done = server, done
	go func() {
		defer close(done)
		_ = server.Serve(listener) // returns when Down closes it
	}()
	return nil
}

// Down cuts all connections and refuses new ones.
func (s *Server) Down() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving == nil {
		return
	}
	_ = s.serving.Close()
	<-s.done
	s.serving = nil
	// A child that is being started just now still holds a copy of the listener.
	ctx, cancel := context.WithTimeout(context.Background(), wait.Timeout)
	defer cancel()
	_ = wait.Until(ctx, s.port.unused) // Up reports a port that stays in use
}

// Close stops the server for good.
func (s *Server) Close() {
	s.Down()
	s.port.Release()
}
