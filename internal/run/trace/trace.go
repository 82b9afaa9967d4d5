// Package trace follows the rows of one key back through a table's log. It only reads.
package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/provenance"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
)

// Request says which rows to follow.
type Request struct {
	// Key holds texts of the form COLUMN=VALUE, and Null names the columns that are NULL.
	Key, Null []string
	// Limit, unless it is zero, stops at the commit that brings the number of changes to it.
	Limit int
}

// Trace is what `atlas trace --json` prints.
type Trace struct {
	Format  int    `json:"format"`
	Table   string `json:"table"`
	Version int64  `json:"version"`
	Key     Row    `json:"key"`
	// Changes are oldest first, and Rows are what they have led to.
	Changes []Change `json:"changes"`
	Rows    []Row    `json:"rows"`
	// Cut is nil if the changes go back to the table's creation.
	Cut *Cut `json:"cut,omitempty"`
}

// Cut says that the changes up to a version, that one included, are not shown.
type Cut struct {
	Version int64  `json:"version"`
	Reason  string `json:"reason"`
}

// Change is what one commit did to one row.
type Change struct {
	Version   int64     `json:"version"`
	Time      time.Time `json:"time"`
	Operation string    `json:"operation"`
	Engine    string    `json:"engine,omitempty"`
	// Type is "insert", "update" or "delete".
	Type string `json:"type"`
	// Key is set if the request leaves out some of the table's key.
	Key        Row                    `json:"key,omitempty"`
	Columns    []Column               `json:"columns"`
	Provenance *provenance.Provenance `json:"provenance,omitempty"`
}

// tracer is one request at work.
type tracer struct {
	table   *table.Table
	session engine.Session
	key     []keyPart
}

// Rows traces the rows of a table, up to its latest snapshot, that have a key. The session is that of the table's workspace.
func Rows(ctx context.Context, l *lake.Lake, t *table.Table, session engine.Session, latest *delta.Snapshot, request Request) (Trace, error) {
	key, err := parseKey(t.Name, latest, request)
	if err != nil {
		return Trace{}, err
	}
	tr := tracer{table: t, session: session, key: key}
	now, err := tr.bind(ctx, latest)
	if err != nil {
		return Trace{}, err
	}
	if now.unfit != nil {
		return Trace{}, now.unfit
	}
	result := Trace{Format: schedule.Format, Table: t.Name, Version: latest.Version, Key: now.values, Changes: []Change{}}
	if result.Rows, err = tr.inFiles(ctx, now, latest.Files); err != nil {
		return Trace{}, err
	}
	suspects, cut, err := tr.suspects(ctx, latest.Version)
	if err != nil {
		return Trace{}, err
	}
	finder := provenance.NewFinder(l, latest.Metadata.ID)
	for _, s := range slices.Backward(suspects) {
		if request.Limit > 0 && len(result.Changes) >= request.Limit {
			cut = &Cut{Version: s.Version, Reason: "--limit was reached"}
			break
		}
		changes, err := tr.changes(ctx, s, finder)
		if errors.Is(err, store.ErrNotFound) {
			cut = &Cut{Version: s.Version, Reason: "its files have been vacuumed or deleted"}
			break
		} else if err != nil {
			return Trace{}, fmt.Errorf("version %d: %w", s.Version, err)
		}
		result.Changes = append(changes, result.Changes...)
	}
	result.Cut = cut
	if branch, _ := l.Branch(ctx); branch != nil && cut != nil && cut.Reason == logEnds {
		cut.Reason += ", and the branch's base " + branch.Base + " may have more"
	}
	return result, nil
}

// changes returns what a commit did to the rows, which is often nothing.
func (tr tracer) changes(ctx context.Context, s suspect, finder *provenance.Finder) ([]Change, error) {
	removed, added, err := tr.sides(ctx, s)
	if err != nil {
		return nil, err
	}
	key := table.Key(s.after.snap)
	changes := compare(removed, added, key)
	if len(changes) == 0 {
		return nil, nil
	}
	// In a copy of the lake, a commit's file has the time of the copy.
	at := cmp.Or(s.Info.Written, s.Timestamp)
	made, err := finder.Find(ctx, s.Commit)
	for i := range changes {
		c := &changes[i]
		c.Version, c.Time, c.Operation, c.Engine, c.Provenance = s.Version, at.UTC(), s.Operation, s.Info.Engine, made
		if schema.Within(key, s.after.values.names()) {
			c.Key = nil
		}
	}
	return changes, err
}
