package delta

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/atlas/atlas/internal/store"
)

const (
	// maxAttempts bounds the races lost in one commit. Each one lost is another writer's commit made.
	maxAttempts = 500
	// readBackTime is how long a commit whose reply was lost is looked for, even after cancellation.
	readBackTime = 30 * time.Second
)

// Commit applies a change to the table, whose state the caller read as base, or nil if there was no table.
// Commits that others made since are passed over unless they conflict, in which case the error is a *ConflictError.
// After ErrOutcomeUnknown the commit may exist. After any other error it does not.
func (t *Table) Commit(ctx context.Context, base *Snapshot, c Change) (*Snapshot, error) {
	s, err := t.commit(ctx, cmp.Or(base, beforeCreation()), c, nil)
	return s, t.named(err)
}

func (t *Table) commit(ctx context.Context, base *Snapshot, c Change, metadata *Metadata) (*Snapshot, error) {
	p, err := propose(t.store.URI(), base, c, metadata)
	if err != nil {
		return nil, err
	}
	for attempt := range maxAttempts {
		if base, err = t.rebase(ctx, base, p); err != nil {
			return nil, err
		}
		s, err := t.attempt(ctx, base, p)
		if err != nil {
			return nil, err
		}
		if s != nil {
			t.remember(s)
			t.head.Store(s)
			if s.Version > 0 && s.Version%s.Metadata.checkpointInterval() == 0 {
				// The commit stands without its checkpoint, and the next interval brings another.
				_ = t.checkpoint(ctx, s)
			}
			return s, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(rand.N(time.Millisecond << min(attempt, 7))):
		}
	}
	return nil, &ConflictError{Version: base.Version + 1, Reason: fmt.Sprintf("other writers came first %d times in a row", maxAttempts)}
}

// attempt tries to write the version after base. It returns nil if another writer got there first.
func (t *Table) attempt(ctx context.Context, base *Snapshot, p *proposal) (*Snapshot, error) {
	version, now := base.Version+1, time.Now().UnixMilli()
	var inCommit int64
	if p.target.Protocol.supports(featureInCommit) && p.target.Metadata.enabled(inCommitProperty) {
		if inCommit = now; version > 0 {
			previous, err := t.readCommit(ctx, base.Version)
			if err != nil {
				return nil, err
			}
			inCommit = max(now, previous.Timestamp.UnixMilli()+1)
		}
	}
	data, err := p.encode(version, now, inCommit)
	if err != nil {
		return nil, err
	}
	// Reading the commit before it is written means that nothing unreadable is, and that nothing can fail after.
	c, err := parseCommit(p.root, version, data)
	if err != nil {
		return nil, err
	}
	s, err := base.with(c)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	object, writeErr := store.Write(ctx, t.store, commitName(version), data, store.Absent)
	if writeErr != nil {
		// Even a failed precondition may be a retry that met this very write.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readBackTime)
		defer cancel()
		var found []byte
		if found, object, err = store.Read(ctx, t.store, commitName(version)); err != nil {
			// err is kept out of the chain, where "not found" would read as a missing data file.
			return nil, fmt.Errorf("%w: writing version %d failed (%w), and so did reading it back (%s); run again to find out",
				ErrOutcomeUnknown, version, writeErr, err.Error())
		}
		winner, err := parseCommit(p.root, version, found)
		if err != nil {
			return nil, err
		}
		if winner.Info.TxnID != p.id {
			return nil, nil
		}
	} else {
		// Only a write tells the commit's time.
		t.keep(c, object)
	}
	s.generation = object.Generation
	return s, nil
}
