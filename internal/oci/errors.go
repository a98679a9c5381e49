package oci

import (
	"errors"
	"fmt"
)

// The kinds of failure that tell a caller what happens next. Test for them with errors.Is.
var (
	// ErrMissing is an artifact or signature that is not there, or a registry that does not answer or let us in.
	// Trying again may succeed.
	ErrMissing = errors.New("missing")
	// ErrNotFound is the ErrMissing of a registry that answered, and does not have the thing.
	ErrNotFound = Missingf("not found")
	// ErrUntrusted is an artifact whose signatures do not meet the trust rules.
	ErrUntrusted = errors.New("untrusted")
	// ErrInvalid is content that does not match its digest, breaks the format or passes a limit.
	ErrInvalid = errors.New("invalid")
)

// Missingf formats an error that is ErrMissing.
func Missingf(format string, args ...any) error {
	return &kindError{ErrMissing, fmt.Errorf(format, args...)}
}

// Untrustedf formats an error that is ErrUntrusted.
func Untrustedf(format string, args ...any) error {
	return &kindError{ErrUntrusted, fmt.Errorf(format, args...)}
}

// Invalidf formats an error that is ErrInvalid.
func Invalidf(format string, args ...any) error {
	return &kindError{ErrInvalid, fmt.Errorf(format, args...)}
}

// DocumentTooLarge is the ErrInvalid of a manifest or signature that is over the limit.
func DocumentTooLarge(limit int64) error {
	return Invalidf("it is past the limit of %d bytes; raise --max-document-bytes if it should be that large", limit)
}

// kindError gives an error a kind and leaves its message alone.
type kindError struct{ kind, err error }

func (e *kindError) Error() string   { return e.err.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.err} }
