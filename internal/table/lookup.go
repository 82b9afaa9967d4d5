package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table/index"
)

const (
	// maxOverlap is how many row groups the statistics may leave for one key before an index is worth having.
	maxOverlap = 4
	// keyCost is what looking up one key in one file's index costs, in bytes of a data file.
	keyCost = 4 << 10
)

// lookUp leaves out the row groups that an index of keys rules out, where statistics cannot. columns are those to be read.
func (t *Table) lookUp(ctx context.Context, snap *delta.Snapshot, files []member, columns schema.Schema, w wanted) ([]member, error) {
	candidates := slices.DeleteFunc(slices.Clone(files), func(m member) bool { return !t.indexable(m) })
	ix, unique := t.keyIndexing(snap, w.fields)
	if len(ix.columns) == 0 || t.overlap(snap, candidates, w) <= maxOverlap {
		return files, nil
	}
	candidates = slices.DeleteFunc(candidates, func(m member) bool {
		f := t.footers[m.Path]
		return 2*min(f.keys("").Size(), keyCost*int64(len(w.rows))) > f.cost(snap, m.groups, columns)
	})
	if len(candidates) == 0 {
		return files, nil
	}
	hashes, err := t.hashKeys(ctx, ix, w)
	if err != nil || hashes == nil {
		return files, err
	}
	found := map[string][]int{}
	if !unique {
		// Where one file has the values in most of its row groups, the others are not worth indexing.
		first := slices.MaxFunc(candidates, func(a, b member) int { return cmp.Compare(len(a.groups), len(b.groups)) })
		if err := t.findKeys(ctx, snap, ix, []member{first}, hashes, found); err != nil || 2*len(found[first.Path]) > len(first.groups) {
			return files, err
		}
		candidates = slices.DeleteFunc(candidates, func(m member) bool { return m.id == first.id })
	}
	if err := t.findKeys(ctx, snap, ix, candidates, hashes, found); err != nil {
		return nil, err
	}
	var kept []member
	for _, m := range files {
		groups, indexed := found[m.Path]
		if indexed {
			m.groups = groups
		}
		if !indexed || len(groups) > 0 {
			kept = append(kept, m)
		}
	}
	return kept, nil
}

// keyIndexing chooses the index for a lookup by some columns, and reports whether few rows are known to share a value.
func (t *Table) keyIndexing(snap *delta.Snapshot, by schema.Schema) (ix indexing, unique bool) {
	names, key := by.Names(), Key(snap)
	if unique = schema.Within(key, names); unique {
		names = key
	}
	// What a query sees of a geometry need not give back the stored bytes.
	columns := slices.DeleteFunc(snap.Schema.Only(names...), func(f schema.Field) bool { return t.ws.Session.Exposed(f) != sqltext.Name(f.Name) })
	return indexing{kind: "keys", columns: columns, values: sqltext.Columns("t", columns.Names())}, unique || len(names) >= len(snap.Schema)
}

// overlap returns how many row groups the statistics leave for a typical one of the wanted rows.
func (t *Table) overlap(snap *delta.Snapshot, files []member, w wanted) int {
	const samples = 5
	var groups, tried int
	for i := 0; i < len(w.rows) && len(files) > 0; i += 1 + len(w.rows)/samples {
		tried++
		one := wanted{bounded: w.bounded, rows: w.rows[i : i+1]}.sets()
		for _, m := range files {
			groups += len(t.footers[m.Path].mayContain(snap, m, one))
		}
	}
	return groups / max(tried, 1)
}

// hashKeys returns nil if there are too many.
func (t *Table) hashKeys(ctx context.Context, ix indexing, w wanted) ([]int64, error) {
	typed := sqltext.Map(ix.columns, func(f schema.Field) string {
		return fmt.Sprintf("TRY_CAST(%s AS %s)", valueName(w.fields.Index(f.Name)), t.ws.Session.TypeName(f.Type))
	})
	rows, err := engine.Sample(ctx, t.ws.Session, fmt.Sprintf("SELECT DISTINCT %s FROM %s", hashOf(typed), w.source), maxPruneValues+1)
	if len(rows) > maxPruneValues || errors.Is(err, engine.ErrOutOfMemory) {
		return nil, nil
	}
	hashes := make([]int64, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		hashes[i], err = strconv.ParseInt(*rows[i][0], 10, 64)
	}
	return hashes, err
}

// findKeys adds to found, by the files' paths, those of their row groups that may hold a key with one of the hashes.
func (t *Table) findKeys(ctx context.Context, snap *delta.Snapshot, ix indexing, files []member, hashes []int64, found map[string][]int) error {
	names := t.indexNames(snap, ix, files)
	asked, hits := make([]consultation, len(files)), make([][]bool, len(files))
	for i, m := range files {
		keys := t.footers[m.Path].keys(names[i])
		asked[i] = t.ofHashes(ctx, snap, ix, m, names[i], keys, func(read index.Read) (_ bool, err error) {
			hits[i], err = keys.Find(read, hashes)
			return true, err
		})
	}
	if _, err := t.consult(ctx, asked); err != nil {
		return err
	}
	for i, m := range files {
		found[m.Path] = slices.DeleteFunc(slices.Clone(m.groups), func(group int) bool { return !hits[i][group] })
	}
	return nil
}
