// Package concurrently does one job for many items, a bounded number at a time.
package concurrently

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each calls do for each item, and returns the first error. That error, or the end of ctx, ends the context that do is
// given, and no more calls begin. It returns only when those under way have.
func Each[T any](ctx context.Context, atOnce int, items []T, do func(ctx context.Context, index int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return do(ctx, i, item)
		})
	}
	return group.Wait()
}
