package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// ConflictError means that another writer's commit invalidates a change, which was not made.
type ConflictError struct {
	// Version is the other writer's.
	Version int64
	Reason  string
	// OwnTxn is set if another writer used one of the change's transaction ids.
	OwnTxn bool
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("the commit conflicts with version %d: %s", e.Version, e.Reason)
}

// rebase returns the latest snapshot, if the proposal made on base still holds there.
// It always lists the log: creating a version if absent would also succeed where clean-up has deleted it.
func (t *Table) rebase(ctx context.Context, base *Snapshot, p *proposal) (*Snapshot, error) {
	l, err := t.list(ctx, base.Version)
	if err != nil {
		return nil, err
	}
	if base.Version < 0 {
		if l.latest < 0 {
			t.forget()
			return base, nil
		}
		return nil, t.lostTrack(ctx, base, p, "the table was created meanwhile")
	}
	if !l.holds(base) {
		same, err := t.sameHistory(ctx, l, base)
		if err != nil {
			return nil, err
		}
		if !same {
			return nil, t.lostTrack(ctx, base, p, fmt.Sprintf("the log was cleaned or replaced since version %d", base.Version))
		}
	}
	if l.latest == base.Version {
		return base, nil
	}
	winners, err := t.commitRange(ctx, base.Version+1, l.latest)
	if errors.Is(err, ErrVersionGone) {
		return nil, t.lostTrack(ctx, base, p, fmt.Sprintf("the log was cleaned since version %d", base.Version))
	}
	if err != nil {
		return nil, err
	}
	if conflict := p.conflict(base, winners); conflict != nil {
		return nil, conflict
	}
	return t.advance(ctx, base, l.latest)
}

// sameHistory reports whether base is still part of the log, though its commit file is not the one seen before.
func (t *Table) sameHistory(ctx context.Context, l *listing, base *Snapshot) (bool, error) {
	t.forget()
	if l.latest < base.Version {
		return false, nil
	}
	if _, ok := l.commits[base.Version]; ok && base.stamp != "" {
		c, err := t.readCommit(ctx, base.Version)
		return err == nil && c.Stamp == base.stamp, err
	}
	latest, err := t.latest(ctx)
	return err == nil && latest.Metadata.ID == base.Metadata.ID, err
}

// lostTrack returns the conflict for when the commits since base cannot be examined one by one.
func (t *Table) lostTrack(ctx context.Context, base *Snapshot, p *proposal, reason string) error {
	latest, err := t.latest(ctx)
	if errors.Is(err, ErrNoTable) {
		return &ConflictError{Version: base.Version + 1, Reason: "the table was deleted"}
	}
	if err != nil {
		return err
	}
	own := slices.ContainsFunc(p.txnIDs(), func(id string) bool {
		is, set := latest.txns[id]
		was, wasSet := base.txns[id]
		rewritten := is.LastUpdated != nil && was.LastUpdated != nil && *is.LastUpdated != *was.LastUpdated
		return set && (!wasSet || is.Version != was.Version || rewritten)
	})
	return &ConflictError{Version: latest.Version, Reason: reason, OwnTxn: own}
}

// conflict returns the reason why the proposal cannot follow the winners, or nil.
func (p *proposal) conflict(base *Snapshot, winners []Commit) *ConflictError {
	ids := p.txnIDs()
	for _, w := range winners {
		for _, id := range ids {
			if _, ok := w.Txns[id]; ok {
				return &ConflictError{Version: w.Version, Reason: fmt.Sprintf("it wrote transaction %q too", id), OwnTxn: true}
			}
		}
	}
	// A remove need not have partition values or statistics, so Reads is shown the file as it was added.
	known := make(map[string]File, len(base.Files))
	for _, f := range base.Files {
		known[f.Path] = f
	}
	for _, w := range winners {
		if reason := p.objection(base, &w, known); reason != "" {
			return &ConflictError{Version: w.Version, Reason: reason}
		}
	}
	return nil
}

func (p *proposal) objection(base *Snapshot, w *Commit, known map[string]File) string {
	switch {
	case w.Protocol != nil && !w.Protocol.equal(base.Protocol):
		return "it changed the table's protocol"
	case w.Metadata != nil && (w.Metadata.ID != base.Metadata.ID || !w.Metadata.sameDefinition(base.Metadata) || p.newMetadata):
		return "it changed the table's schema or properties"
	case p.exclusive && len(w.Adds) > 0:
		return "it added files under the definition that this commit replaces"
	}
	for id := range w.Txns {
		if p.ReadsTxn != nil && p.ReadsTxn(id) {
			return fmt.Sprintf("it wrote transaction %q, which this commit depends on", id)
		}
	}
	for _, a := range w.Removes {
		f, ok := known[a.Path]
		switch {
		case p.paths[a.Path]:
			return fmt.Sprintf("it removed %s, which this commit changes too", a.Path)
		case a.DataChange && p.Reads != nil && (!ok || p.Reads(f)):
			return fmt.Sprintf("it removed rows in %s, which this commit depends on", a.Path)
		}
	}
	for _, a := range w.Adds {
		known[a.Path] = a.File
		switch {
		case p.paths[a.Path]:
			return fmt.Sprintf("it added %s, which this commit changes too", a.Path)
		case a.DataChange && p.Reads != nil && p.Reads(a.File):
			return fmt.Sprintf("it added rows in %s, where this commit depends on there being no others", a.Path)
		}
	}
	return ""
}
