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

// digestedRows is how many a file must have for digests to cost less than reading it.
var digestedRows int64 = 100_000

func (w *Writer) digesting() indexing {
	ix := indexing{kind: "digests", columns: w.Schema, values: engine.Spellings(w.session, "t", w.Schema)}
	for _, f := range w.Schema {
		value := "t." + sqltext.Name(f.Name)
		// DuckDB gives one hash to a NULL list and an empty one, and to the wide decimals 0.00 and -0.01.
		if f.Type.Nested() || f.Type.Kind == schema.Decimal && f.Type.Precision > 18 {
			if engine.Spelling(value, w.session.TypeName(f.Type)) != "" {
				continue
			}
			value = "CAST(" + value + " AS VARCHAR)"
		}
		ix.values = append(ix.values, value)
	}
	return ix
}

// usesDigests reports whether large files need not be read beyond the key.
func (w *Writer) usesDigests() bool {
	return w.base != nil && w.masks() && w.table.Indexes != nil && len(w.key) < len(w.Schema)
}

func (w *Writer) digested(m member) bool {
	return w.usesDigests() && w.table.indexable(m) && w.table.footers[m.Path].NumRows >= digestedRows
}

// hashed selects the key and the id of some stored rows, and their hash.
func (w *Writer) hashed(rows, hash string) string {
	return fmt.Sprintf("SELECT %s, %s, %s AS %s FROM (%s) AS t", sqltext.Names(w.key), engine.RowID, hash, removedHash, rows)
}

// findByHash is victimsByKey for all the owned rows, and a change that is hashed.
func (w *Writer) findByHash(ctx context.Context, p *pairs) (victims, error) {
	key, read := w.Schema.Only(w.key...), w.Schema
	if w.usesDigests() {
		read = key
	}
	keys := Matching(w.key, p.keys.SQL)
	keys.Distinct = true
	large, err := w.candidates(ctx, read, keys)
	if err != nil {
		return nil, err
	}
	small := large
	small.files = slices.DeleteFunc(slices.Clone(large.files), w.digested)
	large.files = without(large.files, small.files)
	rows, err := w.scanSelection(ctx, w.Schema, small, true)
	if err != nil {
		return nil, err
	}
	near := w.hashed(rows, hashOf(w.digesting().values))
	if len(large.files) > 0 {
		if rows, err = w.scanSelection(ctx, key, large, true); err != nil {
			return nil, err
		}
		near = sqltext.UnionAll(near, w.hashed(rows, "CAST(NULL AS BIGINT)"))
	}
	return w.victimsByHash(ctx, near, p, large.files)
}

// victimsByHash is victimsByKey for rows that are hashed. Those of the files unread have NULL for their hash.
func (w *Writer) victimsByHash(ctx context.Context, near string, p *pairs, unread []member) (victims, error) {
	found, seen, expected, fits := victims{}, make(map[int64]bool, p.Removed.Rows), map[int][]index.Row{}, true
	err := w.session.Query(ctx, fmt.Sprintf("SELECT l.%[1]s, r.%[2]s, l.%[2]s FROM (%[3]s) AS l JOIN (%[4]s) AS r ON %[5]s",
		engine.RowID, removedHash, near, p.keys.SQL, sqltext.SameIn("l", "r", w.key)), func(row []*string) error {
		id, wanted, stored := row[0], row[1], row[2]
		if fits = fits && wanted != nil && (stored == nil || *stored == *wanted); !fits {
			return nil
		}
		hash, err := strconv.ParseInt(*wanted, 10, 64)
		if err != nil {
			return err
		}
		fits, seen[hash] = !seen[hash], true
		file, place, err := found.add(*id)
		if stored == nil {
			expected[file] = append(expected[file], index.Row{Index: place, Hash: hash})
		}
		return err
	})
	if err != nil || !fits || int64(len(seen)) != p.Removed.Rows {
		return nil, err
	}
	if unread = slices.DeleteFunc(unread, func(m member) bool { return expected[m.id] == nil }); len(unread) == 0 {
		return found, nil
	}
	asked := make([]consultation, len(unread))
	for i, name := range w.table.indexNames(w.base, w.digesting(), unread) {
		m := unread[i]
		digests := index.Digests{Rows: w.table.footers[m.Path].NumRows}
		asked[i] = w.table.ofHashes(ctx, w.base, w.digesting(), m, name, digests, func(read index.Read) (bool, error) { return digests.Match(read, expected[m.id]) })
	}
	if fits, err = w.table.consult(ctx, asked); !fits {
		return nil, err
	}
	return found, nil
}
