package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

const (
	// maxPruneValues bounds the values held in memory to rule out files. More than that match nearly every file.
	maxPruneValues = 250_000
	// cheapFileSize is that of a local file which costs less to read than the keys do to look at.
	cheapFileSize = 256 << 10
	// boundedColumns is how many of a restriction's columns are compared with statistics.
	boundedColumns = 4
)

// Restriction says that only rows matter whose columns have the values of some row of a query, NULL included.
type Restriction struct {
	Columns []string
	// Values is a query of those columns, in order and under any names.
	Values string
	// Range, for one column, says that the values between the least and the greatest of those matter too.
	Range bool
	// Distinct, if the caller knows it, says that no row of Values repeats.
	Distinct bool
	// Region, if set, takes the place of Values: only the rows matter whose one column is a geometry that meets it.
	Region *spatial.Region
	// Number, if set, is what the session knows that by.
	Number int64
}

// Matching is the restriction to the rows that agree with some row of a query on the named columns.
func Matching(columns []string, rows string) Restriction {
	return Restriction{Columns: columns, Values: sqltext.Project(rows, columns)}
}

// selection is the part of a snapshot to read.
type selection struct {
	files []member
	among engine.Among
	// restricted is set for a lookup.
	restricted bool
}

// wanted is a restriction, with its values at hand.
type wanted struct {
	// source is a FROM item that has the value of each field under its valueName.
	source string
	fields schema.Schema
	// bounded are the fields that statistics can tell about, and rows has their values.
	bounded schema.Schema
	rows    [][]*string
	between bool
}

func valueName(i int) string { return fmt.Sprint("value", i) }

// valueSet is the wanted values of one column.
type valueSet struct {
	field schema.Field
	keys  *delta.KeySet
	null  bool
}

func (w wanted) sets() []valueSet {
	sets := make([]valueSet, len(w.bounded))
	for i, field := range w.bounded {
		values := make([]string, 0, len(w.rows))
		for _, row := range w.rows {
			if row[i] != nil {
				values = append(values, *row[i])
			}
		}
		null := len(values) < len(w.rows)
		if sets[i] = (valueSet{field: field, keys: delta.NewKeySet(field, values, null), null: null}); w.between {
			sets[i].keys = sets[i].keys.Range()
		}
	}
	return sets
}

// want evaluates a restriction. It reports false for one that is of no use.
func (t *Table) want(ctx context.Context, snap *delta.Snapshot, r Restriction) (w wanted, ok bool, err error) {
	var names, items []string
	for i, column := range r.Columns {
		field, ok := snap.Schema.Find(column)
		if !ok {
			names = append(names, fmt.Sprint("unused", i))
			continue
		}
		name := valueName(len(w.fields))
		if names, w.fields = append(names, name), append(w.fields, field); Clusters(field.Type) && len(items) < boundedColumns {
			items, w.bounded = append(items, name), append(w.bounded, field)
		}
	}
	if items == nil && (t.Indexes == nil || t.ws.Shared != nil || r.Range || w.fields == nil) {
		return w, false, nil
	}
	w.source, w.between = fmt.Sprintf("(%s) AS t(%s)", r.Values, sqltext.List(names)), r.Range
	if items == nil {
		// Only an index can help, and it needs their number.
		items = []string{hashOf(names)}
	}
	list := sqltext.List(items)
	if !r.Distinct || len(items) < len(names) {
		list = "DISTINCT " + list
	}
	w.rows, err = engine.Sample(ctx, t.ws.Session, fmt.Sprintf("SELECT %s FROM %s", list, w.source), maxPruneValues+1)
	if len(w.rows) > maxPruneValues || errors.Is(err, engine.ErrOutOfMemory) {
		return w, false, nil
	}
	return w, err == nil, err
}

// prune drops the files and row groups that some restriction cannot match, and has the engine skip rows by the column
// with the most values. columns are those to be read.
func (t *Table) prune(ctx context.Context, snap *delta.Snapshot, files []member, columns schema.Schema, restrictions []Restriction) (selection, error) {
	s, most := selection{files: files, restricted: len(restrictions) > 0}, 0
	for _, r := range restrictions {
		if len(s.files) == 0 || len(snap.Files) == 1 && snap.Files[0].Size < min(cheapFileSize, dividedSize) && location.IsLocal(t.Log.Store().URI()) {
			break
		}
		if r.Region != nil {
			var err error
			if s.files, err = t.byBoxes(ctx, snap, s.files, r); err != nil {
				return s, err
			}
			continue
		}
		w, ok, err := t.want(ctx, snap, r)
		if err != nil {
			return s, err
		} else if !ok {
			continue
		}
		sets := w.sets()
		for _, set := range sets {
			if !set.null && !r.Range && set.keys.Len() > most && !partitioned(snap, set.field) && columns.Index(set.field.Name) >= 0 {
				values := fmt.Sprintf("SELECT %s FROM %s", valueName(w.fields.Index(set.field.Name)), w.source)
				s.among, most = engine.Among{Column: set.field.Name, Values: values}, set.keys.Len()
			}
		}
		if s.files, err = t.byStatistics(ctx, snap, s.files, sets); err == nil && !r.Range {
			s.files, err = t.lookUp(ctx, snap, s.files, columns, w)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// byStatistics keeps the files, and of large ones the row groups, that may have a value of each set.
func (t *Table) byStatistics(ctx context.Context, snap *delta.Snapshot, files []member, sets []valueSet) ([]member, error) {
	files, err := t.loadFooters(ctx, snap, slices.DeleteFunc(slices.Clone(files), func(m member) bool {
		return slices.ContainsFunc(sets, func(s valueSet) bool { return !snap.MayContain(m.File, s.keys) })
	}))
	var kept []member
	for _, m := range files {
		if m.groups != nil {
			if m.groups = t.footers[m.Path].mayContain(snap, m, sets); len(m.groups) == 0 {
				continue
			}
		}
		kept = append(kept, m)
	}
	return kept, err
}
