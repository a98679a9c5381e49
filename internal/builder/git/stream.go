package git

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/fleet/fleet/internal/builder/network"
)

// streamConnection speaks to a service over one TCP connection, for ssh:// and git://. go-git's own clients for
// these have no deadline, and read the home directory and the SSH agent.
type streamConnection struct {
	pool *network.Pool
	url  URL
	// start runs the service at the other end of a new connection.
	start func(net.Conn) (*program, error)

	socket net.Conn
	remote *program
}

// program is a running service.
type program struct {
	in  io.Writer
	out io.Reader
	// complaint returns what the server said apart from its output, once that has ended.
	complaint func() string
}

func (c *Client) connectDaemon(url URL, service service) connection {
	return &streamConnection{pool: &c.Connections, url: url, start: func(socket net.Conn) (*program, error) {
		request := packp.GitProtoRequest{RequestCommand: string(service), Pathname: url.address.Path, Host: url.Host()}
		return &program{in: socket, out: socket, complaint: func() string { return "" }}, request.Encode(socket)
	}}
}

func hostPort(url URL) string {
	return net.JoinHostPort(url.address.Hostname(), network.Port(&url.address))
}

func (s *streamConnection) references(ctx context.Context) (*packp.AdvRefs, error) {
	socket, err := s.pool.Dial(ctx, &s.url.address)
	if err != nil {
		return nil, err
	}
	s.socket = socket
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if s.remote, err = s.start(socket); err != nil {
		return nil, err
	}
	refs := packp.NewAdvRefs()
	err = refs.Decode(limitListing(s.remote.out))
	if refusal, ok := errors.AsType[*pktline.ErrorLine](err); ok {
		return nil, errNoRepository("the server said: " + refusal.Text)
	}
	switch {
	case errors.Is(err, packp.ErrEmptyInput):
		if said := s.remote.complaint(); said != "" {
			return nil, errNoRepository("the server said: " + said)
		}
		return nil, errNoRepository("the server hung up")
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && refs.IsEmpty():
		return nil, errEmpty()
	}
	return refs, err
}

func (s *streamConnection) exchange(ctx context.Context, request []byte) (io.ReadCloser, error) {
	context.AfterFunc(ctx, func() { _ = s.socket.Close() })
	_, err := s.remote.in.Write(request)
	return io.NopCloser(s.remote.out), err
}

func (s *streamConnection) close() {
	if s.socket == nil {
		return
	}
	if s.remote != nil {
		// Saying that nothing more is wanted keeps an error out of the server's log. Closing ends a write that blocks.
		defer time.AfterFunc(time.Second, func() { _ = s.socket.Close() }).Stop()
		_, _ = s.remote.in.Write(pktline.FlushPkt)
	}
	_ = s.socket.Close()
}
