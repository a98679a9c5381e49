package dashboard

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// Listener is a loopback socket, with the key that one run of the dashboard asks for.
type Listener struct {
	socket net.Listener
	key    string
}

// Listen takes HOST:PORT, and refuses any host that another machine could reach.
func Listen(ctx context.Context, address string) (*Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%w; write HOST:PORT, as in 127.0.0.1:7480", err)
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%q is not a loopback address, and the dashboard shows all that your kubeconfig may read; "+
			"use 127.0.0.1, ::1 or localhost, and ssh -L from another machine", address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1" // No resolver has a say.
	}
	socket, err := (&net.ListenConfig{}).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port, or 0 for any", err)
	}
	return &Listener{socket: socket, key: rand.Text()}, nil
}

// URL opens the dashboard. The key is in the fragment, which a browser sends to no server, and the page takes it out.
func (l *Listener) URL() string { return "http://" + l.socket.Addr().String() + "/#key=" + l.key }

// Close is for a listener that is not given to [Serve].
func (l *Listener) Close() error { return l.socket.Close() }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
