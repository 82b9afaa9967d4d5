package table

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table/index"
)

// A row is removed only if it is the one that the change expects. In a large file that stays, only the key is read,
// and the other columns are compared by the file's digests.

// unread is the column that is true for a stored row of which only the key was read.
const unread = schema.Reserved + "unread"

// find is match for all the owned rows.
func (w *Writer) find(ctx context.Context, change engine.Delta) (match, error) {
	identity, touching := w.identify(change)
	read := w.Schema
	if len(w.key) > 0 && w.base != nil && w.masks() && w.table.Indexes != nil && change.Rows() <= maxPruneValues {
		read = w.Schema.Only(w.key...)
	}
	selected, err := w.candidates(ctx, read, identity, touching)
	if err != nil {
		return match{}, err
	}
	if len(read) < len(w.Schema) && slices.ContainsFunc(selected.files, w.table.indexable) {
		if m, ok, err := w.matchByDigest(ctx, selected, change); ok || err != nil {
			return m, err
		}
	}
	near, err := w.scanSelection(ctx, w.Schema, selected, true)
	if err != nil {
		return match{}, err
	}
	return w.match(ctx, near, change)
}

func (w *Writer) digesting() indexing {
	return indexing{kind: "digests", columns: w.Schema, values: engine.Identity(w.session, "t", w.Schema)}
}

// matchByDigest is matchByKey without reading the values in large files.
func (w *Writer) matchByDigest(ctx context.Context, s selection, change engine.Delta) (m match, ok bool, err error) {
	large, small := s, s
	large.files = slices.DeleteFunc(slices.Clone(s.files), func(m member) bool { return !w.table.indexable(m) })
	small.files = slices.DeleteFunc(slices.Clone(s.files), w.table.indexable)
	keys, err := w.scanSelection(ctx, w.Schema.Only(w.key...), large, true)
	if err != nil {
		return m, false, err
	}
	near := []string{fmt.Sprintf("SELECT *, TRUE AS %s FROM (%s) AS t", unread, w.ConformStored(keys, w.Schema.Only(w.key...), engine.RowID))}
	if len(small.files) > 0 {
		rows, err := w.scanSelection(ctx, w.Schema, small, true)
		if err != nil {
			return m, false, err
		}
		near = append(near, fmt.Sprintf("SELECT *, FALSE AS %s FROM (%s) AS t", unread, rows))
	}
	m, met, ok, err := w.meet(ctx, sqltext.UnionAll(near...), change, "l."+unread,
		fmt.Sprintf("CASE WHEN l.%s THEN %s END", unread, hashOf(engine.Identity(w.session, "r", w.Schema))))
	if !ok || err != nil {
		return m, false, err
	}
	expected := map[int][]index.Row{}
	m.victims = victims{}
	err = w.session.Query(ctx, met.SQL, func(row []*string) error {
		file, place, err := m.victims.add(*row[0])
		if err == nil && row[1] != nil {
			r := index.Row{Index: place}
			r.Hash, err = strconv.ParseInt(*row[1], 10, 64)
			expected[file] = append(expected[file], r)
		}
		return err
	})
	if err != nil {
		return m, false, err
	}
	ok, err = w.checkDigests(ctx, slices.DeleteFunc(large.files, func(m member) bool { return expected[m.id] == nil }), expected)
	return m, ok, err
}

// checkDigests reports whether the files have the rows that are expected under their ids.
func (w *Writer) checkDigests(ctx context.Context, files []member, expected map[int][]index.Row) (bool, error) {
	names, err := w.table.indexNames(ctx, w.base, w.digesting(), files)
	if err != nil {
		return false, err
	}
	asked := make([]consultation, len(files))
	for i, m := range files {
		digests := index.Digests{Rows: w.table.footers[m.Path].NumRows}
		asked[i] = consultation{file: m, name: names[i], format: digests, ask: func(read index.Read) (bool, error) { return digests.Match(read, expected[m.id]) }}
	}
	return w.table.consult(ctx, w.base, w.digesting(), asked)
}
