package table

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/pipeline"
)

// slice is the part of a table that a writer owns. The zero slice is all of it.
type slice struct {
	column schema.Field
	values []string
	keys   *delta.KeySet
	// where narrows an overwrite to some partitions.
	where string
}

func sliceOf(decl pipeline.Slice, s schema.Schema) (slice, error) {
	if decl.Column == "" {
		return slice{}, nil
	}
	fields, err := s.Select([]string{decl.Column})
	if err != nil {
		return slice{}, fmt.Errorf("its Slice: %w", err)
	}
	// A value that the column cannot hold would seem to match every file.
	for _, value := range decl.Values {
		if !canonical(fields[0].Type, value) {
			return slice{}, fmt.Errorf("its Slice: %q is not the plain spelling of a %s; a slice's column is text, an integer, a boolean or a date", value, fields[0].Type)
		}
	}
	return slice{column: fields[0], values: decl.Values, keys: delta.NewKeySet(fields[0], decl.Values, false)}, nil
}

func (s slice) holds(snap *delta.Snapshot, f delta.File) bool {
	return s.keys == nil || snap == nil || snap.MayContain(f, s.keys)
}

// Holds returns a test for whether a file of the snapshot's table lies in the slice.
func Holds(snap *delta.Snapshot, decl pipeline.Slice) func(delta.File) bool {
	s, err := sliceOf(decl, snap.Schema)
	return func(f delta.File) bool { return err != nil || s.holds(snap, f) }
}

// Narrow limits Overwrite to the partitions that match a predicate on the partition columns.
func (w *Writer) Narrow(predicate string) { w.slice.where = "(\n" + predicate + "\n)" }

// matchingFiles returns the owned files in the partitions that Narrow chose.
func (w *Writer) matchingFiles(ctx context.Context) ([]member, error) {
	if len(w.owned) == 0 {
		return nil, nil
	}
	partitions := slices.DeleteFunc(slices.Clone(w.Schema), func(f schema.Field) bool { return !partitioned(w.base, f) })
	rows := make([]string, len(w.owned))
	for i, m := range w.owned {
		items := []string{strconv.Itoa(i)}
		for j, value := range constantsOf(w.base, partitions, m.File) {
			text := "NULL"
			if value != nil {
				text = sqltext.Text(*value)
			}
			items = append(items, fmt.Sprintf("CAST(%s AS %s)", text, w.session.TypeName(partitions[j].Type)))
		}
		rows[i] = "(" + sqltext.List(items) + ")"
	}
	var matching []member
	err := w.session.Query(ctx, fmt.Sprintf("SELECT %[1]s FROM (VALUES %[2]s) AS t(%[1]s, %[3]s) WHERE %[4]s",
		engine.RowID, sqltext.List(rows), sqltext.Names(partitions.Names()), w.slice.where), func(row []*string) error {
		i, err := strconv.Atoi(*row[0])
		matching = append(matching, w.owned[i])
		return err
	})
	return matching, err
}

func canonical(t schema.Type, value string) bool {
	switch {
	case t.Integral():
		n, err := strconv.ParseInt(value, 10, 64)
		return err == nil && strconv.FormatInt(n, 10) == value
	case t.Kind == schema.Date:
		_, err := time.Parse(time.DateOnly, value)
		return err == nil
	case t.Kind == schema.Boolean:
		return value == "true" || value == "false"
	default:
		return t.Kind == schema.String && value != ""
	}
}
