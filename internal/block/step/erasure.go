package step

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
)

// Erasure is what erasing rows from a table needs to know of the blocks that write and follow it.
// The zero value is that of a block whose outputs are some function of its inputs.
type Erasure struct {
	// Ingests is set for an Ingest, and Declared are its columns. Its second output holds rows of source.UnfitSchema.
	Ingests  bool
	Declared []source.Column
	// Mirrors names the input whose rows the outputs hold, under the same names, if there is one.
	Mirrors string
	// Lineages, if set, follows those of the inputs to the output.
	Lineages func(ctx context.Context, env *Env, of map[string][]plan.Lineage, output *delta.Snapshot) ([]plan.Lineage, error)
	// Remembered is nil unless the main output keeps rows that its inputs no longer give. It selects those among some of its rows.
	Remembered func(ctx context.Context, env *Env, rows string, columns schema.Schema) (string, error)
	// Dated names the columns of that output which say when a row held.
	Dated []string
	// Scrub, if set, clears a target of what its deleted rows have left behind, as far as it can. It names what it cannot.
	Scrub func(ctx context.Context, env *Env) (beyond string, err error)
}

// ByName is Erasure.Lineages for code that cannot be looked into. It is taken to copy the named columns of its inputs,
// and an input's key if the output's has the same names.
func ByName(env *Env, of map[string][]plan.Lineage, output *delta.Snapshot, copied []string) (lineages []plan.Lineage) {
	for _, in := range env.Inputs {
		names := copied
		if key := table.Key(in.Snapshot); schema.Within(key, table.Key(output)) {
			names = slices.Concat(copied, key)
		}
		lineages = append(lineages, sqltext.Map(of[in.Ref.Name], func(l plan.Lineage) plan.Lineage {
			next := plan.Opaque(output.Schema.Names())
			for _, f := range output.Schema.Only(names...) {
				if from, ok := in.Snapshot.Schema.Find(f.Name); ok && l.Copies[from.Name] != "" {
					next.Copies[f.Name] = l.Copies[from.Name]
				}
			}
			return next
		})...)
	}
	return lineages
}

// Intact reports whether the output has a position, and the rows that it was left with there.
func (o *Output) Intact(ctx context.Context) (bool, error) {
	if o.Stored == nil {
		return false, nil
	}
	edit, err := o.laterEdit(ctx)
	return edit == "", err
}
