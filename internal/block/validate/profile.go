package validate

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
)

const (
	// profiledAtOnce is how many columns a query profiles. Its memory grows with them, whatever the rows.
	profiledAtOnce = 32
	// exactCells is the size of a table, in rows times columns, up to which distinct values are counted and not estimated.
	exactCells = 1_000_000
	// profileWidth is how many profileItems a column has.
	profileWidth = 4
)

// profiles describes the columns of an input with so many rows. It reads each column once.
func profiles(ctx context.Context, env *step.Env, in *step.Input, count int64) ([]report.Profile, error) {
	rows, err := in.Rows(ctx)
	if err != nil {
		return nil, err
	}
	columns := in.Snapshot.Schema.Bare()
	exact := len(columns) <= profiledAtOnce && count*int64(len(columns)) <= exactCells
	var all []report.Profile
	for some := range slices.Chunk(columns, profiledAtOnce) {
		var items []string
		for _, f := range some {
			for _, item := range profileItems(f, exact) {
				items = append(items, fmt.Sprintf("%s AS %s%d", item, schema.Reserved, len(items)))
			}
		}
		found, err := engine.Sample(ctx, env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), rows), 1)
		if err != nil {
			return nil, err
		}
		for i, f := range some {
			values := found[0][i*profileWidth:]
			present := integer(*values[0])
			p := report.Profile{Name: f.Name, Type: f.TypeName(), Nulls: count - present, Min: report.Shown(f, values[2], env.Redact), Max: report.Shown(f, values[3], env.Redact)}
			if values[1] != nil {
				p.Distinct, p.Estimated = new(min(integer(*values[1]), present)), !exact
			}
			all = append(all, p)
		}
	}
	return all, nil
}

// profileItems selects a column's count of values, count of distinct ones, minimum and maximum.
func profileItems(f schema.Field, exact bool) [profileWidth]string {
	name := sqltext.Name(f.Name)
	present, distinct := "count("+name+")", "approx_count_distinct("+name+")"
	if f.Type.Nested() || f.Type.Kind == schema.Binary {
		return [...]string{present, "NULL", "NULL", "NULL"}
	}
	if exact {
		distinct = "count(DISTINCT " + name + ")"
	}
	return [...]string{present, distinct, report.Spelled(f, "min("+name+")"), report.Spelled(f, "max("+name+")")}
}

// integer reads a count that the engine has spelled.
func integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
