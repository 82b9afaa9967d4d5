package table

import (
	"context"
	"errors"
	"slices"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

const (
	// maxPruneValues bounds the values held in memory to rule out files. More than that match nearly every file.
	maxPruneValues = 250_000
	// cheapFileSize is that of a local file which costs less to read than the keys do to look at.
	cheapFileSize = 256 << 10
)

// Restriction says that only rows matter whose column has one of a query's values, NULL included.
type Restriction struct {
	Column string
	// Values is a query of one column.
	Values string
	// Range says that the values between the least and the greatest of those matter too.
	Range bool
}

// selection is the part of a snapshot to read.
type selection struct {
	files []member
	among engine.Among
}

// prune drops the files that some restriction cannot match, and has the engine skip rows by the one with the most values.
func (t *Table) prune(ctx context.Context, snap *delta.Snapshot, files []member, restrictions []Restriction) (selection, error) {
	s, most := selection{files: files}, 0
	for _, r := range restrictions {
		if len(s.files) == 0 || len(snap.Files) == 1 && snap.Files[0].Size < cheapFileSize && location.IsLocal(t.Log.Store().URI()) {
			break
		}
		field, ok := snap.Schema.Find(r.Column)
		if !ok || field.Type.Nested() || field.Type.Kind == schema.Binary {
			continue
		}
		rows, err := engine.Sample(ctx, t.ws.Session, "SELECT DISTINCT * FROM ("+r.Values+") AS t", maxPruneValues+1)
		if len(rows) > maxPruneValues || errors.Is(err, engine.ErrOutOfMemory) {
			continue
		}
		if err != nil {
			return s, err
		}
		var values []string
		for _, row := range rows {
			if row[0] != nil {
				values = append(values, *row[0])
			}
		}
		null := len(values) < len(rows)
		if !null && !r.Range && len(values) > most && !partitioned(snap, field) {
			s.among, most = engine.Among{Column: field.Name, Values: r.Values}, len(values)
		}
		keys := delta.NewKeySet(field, values, null)
		if r.Range {
			keys = keys.Range()
		}
		s.files = slices.DeleteFunc(slices.Clone(s.files), func(m member) bool { return !snap.MayContain(m.File, keys) })
	}
	return s, nil
}
