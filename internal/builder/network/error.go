// Package network is how the builder reaches git servers and chart repositories: whom it trusts, where a credential
// may go, how much it reads, and what it calls each failure.
package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/fleet/fleet/api/v1alpha1"
)

// Error is a failure to get a remote input. Its message gives the cause and the next step, and holds no credential.
type Error struct {
	Reason  v1alpha1.Reason
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error].
func Errorf(reason v1alpha1.Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ReasonOf returns the reason of the [*Error] in err, or "" if there is none.
func ReasonOf(err error) v1alpha1.Reason {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Reason
	}
	return ""
}

// Explain gives a reason and a next step to an error from talking to host. An [*Error] in err is returned as it is.
func Explain(err error, host string) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	// The text of a url.Error holds the whole URL, and that of a redirect's target may be signed.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "proxyconnect" {
		return errProxy(host, err)
	} else if ok && failure.Op == "remote error" { // So the TLS library marks the server's alerts.
		return Errorf(v1alpha1.ReasonTLSFailed,
			"%s ended the handshake: %v; if it wants a client certificate, give one that it trusts as tls.crt and tls.key", host, failure.Err)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return Errorf(v1alpha1.ReasonHostNotFound, "cannot look up %s: %s; check the host name and the DNS", lookup.Name, lookup.Err)
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Errorf(v1alpha1.ReasonTLSFailed,
			"the certificate of %s is not trusted: %v; check the host name, or give its CA in caBundle", host, invalid.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return Errorf(v1alpha1.ReasonTLSFailed, "%s does not speak TLS; check the URL's scheme and port", host)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return Errorf(v1alpha1.ReasonFetchTimeout, "%s did not answer in time; check the server, and any firewall or proxy on the way", host)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		// Its own text holds the local port, which would make each attempt's message a new one.
		return Errorf(v1alpha1.ReasonConnectionFailed,
			"the connection to %s failed: %v; check the URL's host and port, and that the server is up", host, failure.Err)
	}
	return Errorf(v1alpha1.ReasonFetchFailed, "reading from %s failed: %s; check the URL and the server", host, Redact(err.Error()))
}

var (
	afterScheme = regexp.MustCompile(`://[^\s"]*`)
	// plainHost matches the start of a URL that has no user, so that a later @ is the path's.
	plainHost   = regexp.MustCompile(`^(?:[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?/`)
	secretQuery = regexp.MustCompile(`(?i)([?&][\w.-]*(?:key|token|secret|sig|signature|password|credential|auth)[\w.-]*=)[^&\s"]*`)
)

// Redact removes the credentials from each URL in s: user and password, and the values of secret query options.
func Redact(s string) string {
	s = afterScheme.ReplaceAllStringFunc(s, func(rest string) string { return "://" + withoutUser(rest[len("://"):]) })
	return secretQuery.ReplaceAllString(s, "${1}REDACTED")
}

// withoutUser takes what follows a URL's scheme. A password that was not escaped may hold any character, so all up to
// the last @ goes.
func withoutUser(rest string) string {
	if plainHost.MatchString(rest) {
		return rest
	}
	return rest[strings.LastIndex(rest, "@")+1:]
}

// Display returns a URL as messages show it: with no user, password or query. The URL need not be valid.
func Display(rawURL string) string {
	scheme, rest, hasScheme := strings.Cut(rawURL, "://")
	if !hasScheme {
		rest = rawURL
	}
	rest, _, _ = strings.Cut(withoutUser(rest), "?")
	if !hasScheme {
		return rest
	}
	return scheme + "://" + rest
}
