package files

import (
	"context"
	"io"

	"github.com/atlas/atlas/internal/source"
)

// Holds fails unless an object can be read as it was once listed. A bucket that keeps versions may hold
// one that List no longer returns.
func (s Source) Holds(ctx context.Context, env source.Env, o source.Object) error {
	at, err := s.place(ctx, env)
	if err != nil {
		return err
	}
	for _, part := range partsOf(o) {
		if err := holds(ctx, at, part); err != nil {
			return err
		}
	}
	return nil
}

func holds(ctx context.Context, at place, o source.Object) error {
	_, inBucket := at.(*bucket)
	if inBucket && o.Generation == "" {
		return changed(o.Name)
	}
	r, err := at.open(ctx, o)
	if err != nil {
		return err
	}
	defer r.Close()
	// Elsewhere only the checksum, at the end, proves the content.
	if !inBucket {
		_, err = io.Copy(io.Discard, r)
	}
	return err
}

// Extends reports whether a listed object starts with all that an earlier one held.
func (s Source) Extends(ctx context.Context, env source.Env, o, earlier source.Object) (bool, error) {
	at, err := s.place(ctx, env)
	if err != nil || o.Size <= earlier.Size || len(partsOf(o)) > 1 {
		return false, err
	}
	r, err := at.open(ctx, o)
	if err != nil {
		return false, err
	}
	defer r.Close()
	sum, err := checksumOf(ctx, io.LimitReader(r, earlier.Size))
	return sum == earlier.Checksum, err
}
