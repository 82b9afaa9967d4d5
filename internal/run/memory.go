package run

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
)

// sharing lets blocks work side by side in the embedded engine's memory, and one of them alone.
type sharing struct {
	turns *semaphore.Weighted
	// begun and ended count the turns.
	begun, ended atomic.Int64
}

const everyone = 1 << 30

func newSharing() *sharing { return &sharing{turns: semaphore.NewWeighted(everyone)} }

// share calls work beside other blocks. If it runs out of memory, it is called again with more to itself: alone if others
// held a part, and then on one thread, since each has buffers that cannot spill. It returns how the last call was made.
func (s *sharing) share(ctx context.Context, embedded *duckdb.Engine, work func() error) (how string, err error) {
	crowded, err := s.turn(ctx, 1, work)
	if crowded && errors.Is(err, engine.ErrOutOfMemory) {
		how = "alone"
		_, err = s.turn(ctx, everyone, work)
	}
	if embedded.Threads() > 1 && errors.Is(err, engine.ErrOutOfMemory) {
		how = "alone, on one thread"
		_, err = s.turn(ctx, everyone, func() error { return embedded.OnOneThread(work) })
	}
	if errors.Is(err, engine.ErrOutOfMemory) {
		// Whatever was being checked at the time is not to blame.
		err = fault.Failed.Wrap(err)
	}
	return how, err
}

// turn reports whether any other turn overlapped it.
func (s *sharing) turn(ctx context.Context, weight int64, work func() error) (crowded bool, err error) {
	if err := s.turns.Acquire(ctx, weight); err != nil {
		return false, err
	}
	defer s.turns.Release(weight)
	defer s.ended.Add(1)
	ended := s.ended.Load()
	s.begun.Add(1)
	err = work()
	return s.begun.Load() > ended+1, err
}
