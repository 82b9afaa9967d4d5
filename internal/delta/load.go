package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/store"
)

const (
	// maxReplay is how many commits are replayed over a cached snapshot before a checkpoint is looked for.
	maxReplay = 32
	// lookBack is how far before a version the first listing for it starts.
	lookBack = 200
)

// Latest returns the newest snapshot. It always asks the store.
func (t *Table) Latest(ctx context.Context) (*Snapshot, error) {
	s, err := t.latest(ctx)
	return s, t.named(err)
}

func (t *Table) latest(ctx context.Context) (*Snapshot, error) {
	s, err := t.catchUp(ctx)
	if s == nil && err == nil {
		var from int64
		if from, _, err = t.readHint(ctx); err == nil {
			s, err = t.search(ctx, from, -1)
		}
	}
	if err != nil {
		return nil, err
	}
	t.head.Store(s)
	return s, nil
}

// catchUp brings the last known head up to date with one listing. It returns nil if that is not enough.
func (t *Table) catchUp(ctx context.Context) (*Snapshot, error) {
	head := t.head.Load()
	if head == nil {
		return nil, nil
	}
	l, err := t.list(ctx, head.Version)
	if err != nil {
		return nil, err
	}
	if !l.holds(head) {
		t.forget()
		return nil, nil
	}
	if l.latest-head.Version > maxReplay && len(l.checkpoints) > 0 {
		return nil, nil
	}
	s, err := t.advance(ctx, head, l.latest)
	if errors.Is(err, ErrVersionGone) {
		return nil, nil
	}
	return s, err
}

// At returns the snapshot of a version. The error wraps ErrVersionGone if the log has been
// cleaned past it, and ErrFutureVersion if the table has not reached it.
func (t *Table) At(ctx context.Context, version int64) (*Snapshot, error) {
	s, err := t.at(ctx, version)
	return s, t.named(err)
}

func (t *Table) at(ctx context.Context, version int64) (*Snapshot, error) {
	if version < 0 {
		return nil, fmt.Errorf("version %d is not valid: versions start at 0", version)
	}
	if base := t.cachedBefore(version); base != nil {
		if s, err := t.advance(ctx, base, version); !errors.Is(err, ErrVersionGone) {
			return s, err
		}
	}
	return t.search(ctx, version-lookBack, version)
}

// cachedBefore returns a snapshot in memory from which the version is a short replay away, or nil.
func (t *Table) cachedBefore(version int64) *Snapshot {
	for v := version; v >= max(version-maxReplay, 0); v-- {
		if s, ok := t.snapshots.get(v); ok {
			return s
		}
	}
	if _, ok := t.commits.get(0); ok && version < maxReplay {
		return beforeCreation()
	}
	return nil
}

// search builds a version, or the latest for -1, from the log after from, or failing that from the whole log.
func (t *Table) search(ctx context.Context, from, version int64) (*Snapshot, error) {
	l, err := t.list(ctx, from)
	if err != nil {
		return nil, err
	}
	s, err := t.build(ctx, l, version, from <= 0)
	if from > 0 && (damaged(err) || errors.Is(err, ErrNoTable)) {
		return t.search(ctx, 0, version)
	}
	return s, err
}

// damaged reports whether another way through the log may avoid the error.
func damaged(err error) bool {
	return errors.Is(err, ErrVersionGone) || errors.Is(err, ErrCorrupt) || errors.Is(err, store.ErrNotFound)
}

// build starts from the newest checkpoint that can be read, or from nothing if the whole log is listed.
func (t *Table) build(ctx context.Context, l *listing, version int64, whole bool) (*Snapshot, error) {
	switch {
	case l.latest < 0:
		return nil, ErrNoTable
	case version > l.latest:
		return nil, fmt.Errorf("%w: version %d was asked for, but the latest is %d", ErrFutureVersion, version, l.latest)
	case version < 0:
		version = l.latest
	}
	var broken error
	for _, cp := range l.checkpoints {
		if cp.version > version {
			continue
		}
		base, err := t.loadCheckpoint(ctx, cp, l.commits[cp.version].Generation)
		if damaged(err) {
			broken = cmp.Or(broken, err)
			continue
		}
		if err != nil {
			return nil, err
		}
		s, err := t.advance(ctx, base, version)
		return s, errors.Join(err, blame(err, broken))
	}
	if !whole {
		return nil, ErrVersionGone
	}
	s, err := t.advance(ctx, beforeCreation(), version)
	return s, errors.Join(err, blame(err, broken))
}

// blame returns the error of a checkpoint that was passed over, if the way around it has failed too.
func blame(err, broken error) error {
	if damaged(err) {
		return broken
	}
	return nil
}

// advance replays commits over base, up to a version.
func (t *Table) advance(ctx context.Context, base *Snapshot, version int64) (*Snapshot, error) {
	if base.Version == version && base.Schema != nil {
		return base, nil
	}
	r := newReplay(base)
	if err := t.eachCommit(ctx, base.Version+1, version, r.apply); err != nil {
		return nil, fmt.Errorf("cannot rebuild version %d: %w", version, err)
	}
	s := r.result()
	if err := s.interpret(); err != nil {
		return nil, err
	}
	t.remember(s)
	return s, nil
}
