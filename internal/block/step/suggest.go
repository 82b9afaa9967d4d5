package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
)

// Suggest says where ClusterBy on an input would spare a block's lookups most of their reading. It reads only footers.
func (e *Env) Suggest(ctx context.Context, lookups []incremental.Lookup) (suggestions []string, _ error) {
	for _, l := range lookups {
		in := e.Input(l.Table)
		if in == nil || table.ClusterBy(in.Snapshot) != nil {
			continue
		}
		fields := slices.DeleteFunc(in.Snapshot.Schema.Only(l.Columns...), func(f schema.Field) bool { return !table.Clusters(f.Type) })
		gains := len(fields) > 0
		for i := 0; gains && i < len(fields); i++ {
			var err error
			if gains, err = in.Table.Scattered(ctx, in.Snapshot, fields[i]); err != nil {
				return nil, err
			}
		}
		if gains {
			suggestions = append(suggestions, fmt.Sprintf("it looks up rows of %s by %s, and those lie all over the table: ClusterBy: %#v on that table would let it read less",
				l.Table, sqltext.List(fields.Names()), fields.Names()))
		}
	}
	return suggestions, nil
}
