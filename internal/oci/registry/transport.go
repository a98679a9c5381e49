package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

const (
	connectTimeout = 15 * time.Second
	firstBackoff   = 200 * time.Millisecond
	// A fault gets few retries, since a mirror may be next in line. A registry that asks for patience gets more.
	faultRetries    = 3
	throttleRetries = 6
	// longestPause keeps one wild Retry-After from shutting a long-running client out for good.
	longestPause = time.Hour
)

func newTransport(tlsConfig *tls.Config, timeout time.Duration) http.RoundTripper {
	dialer := &net.Dialer{Timeout: min(connectTimeout, timeout)}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &watchedConn{Conn: conn, timeout: timeout}, nil
		},
		TLSClientConfig:     tlsConfig,
		MaxIdleConnsPerHost: 32, // As many as a push uses.
		IdleConnTimeout:     timeout / 2,
	}
}

func withRetries(base http.RoundTripper, timeout time.Duration) http.RoundTripper {
	return &retry.Transport{
		Base:   &throttle{next: base, longestWait: timeout, until: map[string]time.Time{}},
		Policy: func() retry.Policy { return retryPolicy{} },
	}
}

// watchedConn fails once nothing has moved in either direction for a while.
type watchedConn struct {
	net.Conn
	timeout time.Duration
}

func (c *watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // It fails only on a closed connection, as the read then does.
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}

// retryPolicy backs off with jitter. It leaves Retry-After to the throttle beneath it.
type retryPolicy struct{}

func (retryPolicy) Retry(attempt int, resp *http.Response, err error) (time.Duration, error) {
	if attempt >= allowedRetries(resp, err) {
		return -1, nil
	}
	backoff := firstBackoff << attempt
	return backoff/2 + rand.N(backoff), nil // Jitter needs no secrecy.
}

// errResetOnWindows is WSAECONNRESET, which Go does not take for ECONNRESET.
const errResetOnWindows = syscall.Errno(10054)

func allowedRetries(resp *http.Response, err error) int {
	if err != nil {
		if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, errResetOnWindows) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
			return faultRetries
		}
		return 0
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		return throttleRetries
	case http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return faultRetries
	}
	return 0
}

// throttle holds back every request to a host that has answered with Retry-After, not only the one that was refused.
type throttle struct {
	next        http.RoundTripper
	longestWait time.Duration

	mu    sync.Mutex
	until map[string]time.Time
}

func (t *throttle) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.wait(req.Context(), req.URL.Host); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	resp, err := t.next.RoundTrip(req)
	if err == nil && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable) {
		now := time.Now()
		t.pause(req.URL.Host, now.Add(retryAfter(resp.Header.Get("Retry-After"), now)))
	}
	return resp, err
}

func (t *throttle) pause(host string, until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until.After(t.until[host]) {
		t.until[host] = until
	}
}

func (t *throttle) wait(ctx context.Context, host string) error {
	t.mu.Lock()
	until := t.until[host]
	t.mu.Unlock()
	wait := time.Until(until)
	if wait <= 0 {
		return nil
	}
	if wait > t.longestWait {
		return &pausedError{until}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// retryAfter reads the header in both its forms, seconds and a date. It is zero if the header is absent or malformed.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestPause)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), longestPause)
	}
	return 0
}

type pausedError struct{ until time.Time }

func (e *pausedError) Error() string {
	return fmt.Sprintf("the registry asked for no requests until %s; try again then", e.until.UTC().Format(time.RFC3339))
}
