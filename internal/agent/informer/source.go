package informer

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
)

// longestGap is shorter than any restore.
const longestGap = 5 * time.Second

// errWasAway makes an informer list again.
var errWasAway = errors.New("the API server may have been away")

// source is what a reflector reads from, one call at a time.
type source[List runtime.Object] struct {
	client  Client[List]
	options Options
	// termEnds is when the server is to end the last watch. It is zero if a list has followed that.
	termEnds time.Time
}

func (s *source[List]) list(ctx context.Context, request metav1.ListOptions) (runtime.Object, error) {
	s.termEnds = time.Time{}
	page, err := s.client.List(ctx, s.afresh(request))
	if err != nil {
		return nil, err
	}
	return page, meta.EachListItem(page, func(item runtime.Object) error { s.options.trim(item); return nil })
}

func (s *source[List]) watch(ctx context.Context, request metav1.ListOptions) (events watch.Interface, err error) {
	if request.SendInitialEvents != nil && *request.SendInitialEvents {
		events, err = s.client.Watch(ctx, s.afresh(request))
	} else {
		events, err = s.resume(ctx, s.narrow(request))
	}
	if err == nil && request.TimeoutSeconds != nil {
		s.termEnds = time.Now().Add(time.Duration(*request.TimeoutSeconds) * time.Second)
	}
	return events, err
}

// resume goes on from a list, or from a watch that has just run its term. After any other end the server may be back
// from a backup, however soon it answers: this process may have been frozen or cut off. It would then accept the
// resource version of a history that it never had, and say nothing of what differs.
func (s *source[List]) resume(ctx context.Context, request metav1.ListOptions) (watch.Interface, error) {
	began := time.Now()
	if !s.termEnds.IsZero() && began.Sub(s.termEnds).Abs() > longestGap {
		return nil, errWasAway
	}
	resumed, err := s.client.Watch(ctx, request)
	switch {
	case utilnet.IsConnectionRefused(err):
		return nil, errWasAway
	// The client hides lost connections and timeouts in a slow success.
	case err == nil && time.Since(began) > longestGap:
		resumed.Stop()
		return nil, errWasAway
	}
	return resumed, err
}

func (s *source[List]) narrow(request metav1.ListOptions) metav1.ListOptions {
	request.LabelSelector, request.FieldSelector = s.options.Labels, s.options.Fields
	return request
}

// afresh makes a list a consistent read.
func (s *source[List]) afresh(request metav1.ListOptions) metav1.ListOptions {
	if request.ResourceVersion = ""; s.options.Listing != nil {
		s.options.Listing()
	}
	return s.narrow(request)
}
