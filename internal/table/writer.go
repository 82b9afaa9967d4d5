package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/pipeline"
)

// ErrMismatch means that a change cannot be applied to the stored rows, and that reconciling is the way out.
var ErrMismatch = errors.New("the change does not match the stored rows")

// Writer prepares a change to the rows that a block owns in a table. Nothing is stored before Pending.Commit.
//
// Its methods take queries that Conform has shaped.
type Writer struct {
	table   *Table
	session engine.Session
	// base is nil if the table does not exist yet.
	base *delta.Snapshot
	shape
	slice slice
	// owned holds the stored files in the slice.
	owned       []member
	constraints []rule
}

// Writer returns a writer of rows with the given columns. base is the table's latest snapshot, or nil.
func (t *Table) Writer(decl pipeline.Table, base *delta.Snapshot, columns schema.Schema) (*Writer, error) {
	if base != nil {
		if err := base.Writable(); err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Name, err)
		}
	}
	s, err := shapeOf(decl, base, columns)
	if err != nil {
		return nil, t.misdeclared(err)
	}
	w := &Writer{table: t, session: t.ws.Session, base: base, shape: s}
	if w.slice, err = sliceOf(decl.Slice, s.Schema); err != nil {
		return nil, t.misdeclared(err)
	}
	if base != nil {
		if w.constraints, err = constraintsOf(base); err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Name, err)
		}
		w.owned = slices.DeleteFunc(everyFile(base), func(m member) bool { return !w.slice.holds(base, m.File) })
	}
	return w, nil
}

// Columns returns the table's columns after the change.
func (w *Writer) Columns() schema.Schema { return w.Schema }

// Key returns the table's key, spelled as its columns are.
func (w *Writer) Key() []string { return w.key }

// Rebuilds says why any change will replace all the stored rows, or returns "".
func (w *Writer) Rebuilds() string { return w.rebuild }

// Conform gives a query with the given columns the table's columns and types.
// The columns named in keep follow them, unchanged.
func (w *Writer) Conform(query string, columns []engine.Column, keep ...string) string {
	items := sqltext.Map(w.Schema, func(f schema.Field) string {
		i := slices.IndexFunc(columns, func(c engine.Column) bool { return schema.HasName([]string{f.Name}, c.Name) })
		if i < 0 {
			return engine.Null(w.session, f)
		}
		value := w.session.Stored(columns[i], f)
		if w.MergesEmpty(f.Name) {
			value = "nullif(" + value + ", '')"
		}
		return value + " AS " + sqltext.Name(f.Name)
	})
	return fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(append(items, sqltext.Map(keep, sqltext.Name)...)), query)
}

// ConformStored is Conform for a query whose columns have Delta types already.
func (w *Writer) ConformStored(query string, s schema.Schema, keep ...string) string {
	return w.Conform(query, sqltext.Map(s, func(f schema.Field) engine.Column {
		return engine.Column{Name: f.Name, Type: w.session.TypeName(f.Type)}
	}), keep...)
}

// MergesEmpty reports whether the column stores an empty value as NULL, as Delta's partition columns do.
func (w *Writer) MergesEmpty(column string) bool {
	f, _ := w.Schema.Find(column)
	return schema.HasName(w.PartitionColumns, column) && (f.Type.Kind == schema.String || f.Type.Kind == schema.Binary)
}

// Stored returns a query for the owned rows, in the table's new columns.
func (w *Writer) Stored(ctx context.Context) (string, error) {
	return w.scan(ctx, w.owned, false)
}

// StoredMatching is Stored for the rows that agree with some row of keys on the given columns.
func (w *Writer) StoredMatching(ctx context.Context, columns []string, keys string) (string, error) {
	rows, err := w.near(ctx, columns, keys)
	return sqltext.Project(rows.SQL, w.Schema.Names()), err
}

func (w *Writer) scan(ctx context.Context, files []member, rowIDs bool) (string, error) {
	return w.scanSelection(ctx, w.Schema, selection{files: files}, rowIDs)
}

func (w *Writer) scanSelection(ctx context.Context, columns schema.Schema, s selection, rowIDs bool) (string, error) {
	if w.base == nil || w.rebuild != "" {
		scan := engine.Plain(columns)
		scan.RowIDs = rowIDs
		return w.session.Scan(ctx, scan)
	}
	return w.table.scanSelection(ctx, w.base, columns, s, rowIDs)
}

// Nothing returns the change that leaves every row as it is.
func (w *Writer) Nothing(ctx context.Context) (*Pending, error) {
	if w.rebuild != "" {
		return nil, fmt.Errorf("%w: %s", ErrMismatch, w.rebuild)
	}
	return w.pending(ctx)
}

// Apply removes and adds exactly the given rows. It fails with ErrMismatch if a row to remove is not stored.
func (w *Writer) Apply(ctx context.Context, change engine.Delta) (*Pending, error) {
	if change.Rows() == 0 || w.rebuild != "" {
		return w.Nothing(ctx)
	}
	return w.merge(ctx, "", change)
}

// ApplyWeighted is Apply for rows with an engine.Weight, which may cancel each other.
func (w *Writer) ApplyWeighted(ctx context.Context, weighted string) (*Pending, error) {
	change, err := w.net(ctx, weighted)
	if err != nil {
		return nil, err
	}
	return w.Apply(ctx, change)
}

func (w *Writer) net(ctx context.Context, weighted string) (engine.Delta, error) {
	return engine.NetSpelled(ctx, w.session, engine.Grouping{Rows: weighted, Columns: w.Schema.Names()}, engine.Spellings(w.session, "t", w.Schema))
}

// Replace swaps the owned rows that agree with some row of keys, on the given columns, for the query's rows.
// Those must agree with keys as well.
func (w *Writer) Replace(ctx context.Context, columns []string, keys, rows string) (*Pending, error) {
	if w.rebuild != "" {
		return w.Nothing(ctx)
	}
	near, err := w.near(ctx, columns, keys)
	if err != nil {
		return nil, err
	}
	change, err := w.net(ctx, engine.Opposed(w.Schema.Names(), near.SQL, rows))
	if err != nil {
		return nil, err
	}
	// Unless the columns are part of the key, an added row's key could belong to a row elsewhere.
	if change.Rows() == 0 || len(w.key) > 0 && !schema.Within(columns, w.key) {
		return w.Apply(ctx, change)
	}
	return w.merge(ctx, near.SQL, change)
}

// near evaluates the owned rows, with their ids, that agree with some row of keys on the columns.
func (w *Writer) near(ctx context.Context, columns []string, keys string) (engine.Relation, error) {
	rows, err := w.scanCandidates(ctx, columns, keys)
	if err != nil {
		return engine.Relation{}, err
	}
	return w.matching(ctx, rows, keys, columns)
}

// scanCandidates selects, with their ids, the rows that near must look at.
func (w *Writer) scanCandidates(ctx context.Context, columns []string, keys string) (string, error) {
	selected, err := w.candidates(ctx, w.Schema, Matching(columns, keys))
	if err != nil {
		return "", err
	}
	return w.scanSelection(ctx, w.Schema, selected, true)
}

// candidates selects the part of the owned files that may meet a restriction. read are the columns to be read.
func (w *Writer) candidates(ctx context.Context, read schema.Schema, r Restriction) (selection, error) {
	if w.base == nil || w.rebuild != "" {
		return selection{}, nil
	}
	return w.table.prune(ctx, w.base, w.owned, read, []Restriction{r})
}
