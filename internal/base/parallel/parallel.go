// Package parallel works on items side by side. The first error cancels the rest, and is the one returned.
package parallel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Requests is how many small objects are read or written at once.
const Requests = 16

// Map returns a result for each item, in their order, with at most limit calls under way.
func Map[T, R any](ctx context.Context, limit int, items []T, work func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = work(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}

// Each is Map for work without a result.
func Each[T any](ctx context.Context, limit int, items []T, work func(context.Context, T) error) error {
	_, err := Map(ctx, limit, items, func(ctx context.Context, item T) (struct{}, error) { return struct{}{}, work(ctx, item) })
	return err
}
