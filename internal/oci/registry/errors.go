package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/fleet/fleet/internal/oci"
	"github.com/fleet/fleet/internal/text"
)

const maxServerText = 300

var (
	// A blob store's URL carries its credential in the query.
	urlQuery = regexp.MustCompile(`\?[^\s"]+`)
	// A connection's own port would make each failure read differently, and so rewrite a status.
	localAddress = regexp.MustCompile(`\S+:\d+->`)
)

// explain turns the failure of an action such as "read tag v1" into an error of one of oci's kinds.
func (r *Repository) explain(ctx context.Context, action string, err error) error {
	if err == nil {
		return nil
	}
	prefix := fmt.Sprintf("%s in %s", action, r.name)
	switch {
	case ctx.Err() != nil:
		return oci.Missingf("%s: %w", prefix, context.Cause(ctx))
	case errors.Is(err, oci.ErrInvalid):
		return fmt.Errorf("%s: %w", prefix, err)
	case errors.Is(err, errdef.ErrNotFound) || statusOf(err) == http.StatusNotFound:
		return fmt.Errorf("%s: %w", prefix, oci.ErrNotFound)
	case errors.Is(err, errdef.ErrSizeExceedsLimit):
		return fmt.Errorf("%s: %w", prefix, oci.DocumentTooLarge(r.MaxDocumentBytes()))
	case statusOf(err) == 0 && isMismatch(err):
		return fmt.Errorf("%s: %w", prefix, altered())
	}
	return oci.Missingf("%s: %w", prefix, &requestError{err})
}

// requestError is a request that failed. It does not wrap its cause, whose text may hold a credential.
type requestError struct{ cause error }

func (e *requestError) Error() string { return cause(e.cause) }

// explainedError is a failure on our side of a request, whose message needs nothing added.
type explainedError struct{ error }

// Explained marks an error of a Guard or a Transport as one that holds no credential and says what to do.
func Explained(err error) error { return &explainedError{err} }

// Cause returns why the request behind an error failed, to be examined and not shown. It is nil if none did.
func Cause(err error) error {
	if request, ok := errors.AsType[*requestError](err); ok {
		return request.cause
	}
	return nil
}

// Denied tells whether an error is a registry's refusal of the credential, or its demand for one.
func Denied(err error) bool {
	status := statusOf(Cause(err))
	return status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(Cause(err), auth.ErrBasicCredentialNotFound)
}

func altered() error {
	return oci.Invalidf("the content does not match its digest, so it was altered or damaged in the registry; " +
		"delete it there and publish it again")
}

// isMismatch recognizes oras's checks of a response's headers against a descriptor, whose errors have no type.
func isMismatch(err error) bool {
	return strings.Contains(err.Error(), "digest mismatch") || strings.Contains(err.Error(), "mismatch Content-Length")
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return response.StatusCode
	}
	return 0
}

// cause says why a request failed, and what to do.
func cause(err error) string {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return refusal(response)
	}
	if explained, ok := errors.AsType[*explainedError](err); ok {
		return explained.Error()
	}
	if paused, ok := errors.AsType[*pausedError](err); ok {
		return paused.Error()
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return scrub(certificate.Err.Error()) + "; give the registry's CA"
	}
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return "the registry asks for a credential, and there is none for it; log in or give one"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "the registry speaks plain HTTP; give it TLS, or allow plain HTTP for it"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "the registry stopped answering; check it and the network"
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return scrub(request.Err.Error()) + "; check the registry's address, and that it is up"
	}
	return scrub(err.Error())
}

func refusal(response *errcode.ErrorResponse) string {
	answer := fmt.Sprintf("the registry answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if len(response.Errors) > 0 {
		answer += " (" + scrub(response.Errors[0].Code+": "+response.Errors[0].Message) + ")"
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return answer + "; check the credential, and that it has this right on this repository"
	case status == http.StatusMethodNotAllowed:
		return answer + "; it may be read-only"
	case status == http.StatusBadRequest && len(response.Errors) == 0 && response.URL.Scheme == "http":
		return answer + "; if it expects TLS, give its CA"
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return answer + "; try again later"
	}
	return answer
}

func scrub(s string) string {
	return text.Line(localAddress.ReplaceAllString(urlQuery.ReplaceAllString(s, ""), ""), maxServerText)
}
