package step

import (
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
)

// A change costs more to derive than the query does to run once it is this large, in rows and as a share of the inputs.
const (
	largeChangeRows  = 20_000
	largeChangeShare = 0.5
)

// Query is a statement over a step's inputs.
type Query struct {
	*incremental.Query
	// Raw shows geometry as WKB, so that a value which does not parse is no error.
	Raw bool
}

func (q Query) present(env *Env, s schema.Schema, rows string, keep ...string) string {
	if q.Raw {
		return rows
	}
	return engine.Exposed(env.Session, s, rows, keep...)
}

// DefineInputs lets SQL read the pinned inputs by their names.
func (q Query) DefineInputs(ctx context.Context, env *Env) error {
	for _, in := range env.Inputs {
		rows, err := in.Rows(ctx)
		if err != nil {
			return err
		}
		if err := env.Session.Define(ctx, in.Ref.Name, q.present(env, in.Snapshot.Schema, rows)); err != nil {
			return err
		}
	}
	return nil
}

// DefineEmpty is DefineInputs for tables with the given columns and no rows.
func (q Query) DefineEmpty(ctx context.Context, env *Env, schemas map[string]schema.Schema) error {
	for _, name := range q.Tables {
		if err := env.Session.Define(ctx, name, q.present(env, schemas[name], engine.Empty(env.Session, schemas[name]))); err != nil {
			return err
		}
	}
	return nil
}

// Whole returns the statement over the pinned inputs as a query that can be nested, and its columns.
func (q Query) Whole(ctx context.Context, env *Env) (string, []engine.Column, error) {
	if err := q.DefineInputs(ctx, env); err != nil {
		return "", nil, err
	}
	var columns []engine.Column
	var err error
	if q.HasTree() {
		// Nesting would rename a duplicate column.
		if columns, err = env.Session.Describe(ctx, q.SQL); err != nil {
			return "", nil, unfit(ctx, err)
		}
	}
	rows, err := env.Session.Adopt(ctx, q.SQL)
	if err == nil && columns == nil {
		columns, err = env.Session.Describe(ctx, rows)
	}
	return rows, columns, err
}

func unfit(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, engine.ErrOutOfMemory) || errors.Is(err, engine.ErrFile) {
		return err
	}
	return fault.Usage.Errorf("the SQL does not fit the tables: %w", err)
}

// Analyze checks the statement against tables with the given columns, reading no data.
// While planning, it also asks a remote engine whether that can run it.
func (q Query) Analyze(ctx context.Context, env *Env, schemas map[string]schema.Schema) (*incremental.Plan, error) {
	if err := q.DefineEmpty(ctx, env, schemas); err != nil {
		return nil, err
	}
	plan, err := q.Query.Analyze(ctx, env.Session, env.Parser)
	if err != nil {
		return nil, unfit(ctx, err)
	}
	if env.Planning && env.Session.Traits().Remote {
		if !q.HasTree() {
			return nil, fmt.Errorf("%w: a PIVOT takes its columns from the data, unless IN lists them", engine.ErrUnsupported)
		}
		rows, err := env.Session.Adopt(ctx, q.SQL)
		if err != nil {
			return nil, err
		}
		return plan, env.Session.Check(ctx, rows)
	}
	return plan, nil
}

// Changes reads every input's changes above the given versions. It returns nil if no row has changed,
// and a *Fallback if the changes are not to be had or not worth using.
func (q Query) Changes(ctx context.Context, env *Env, since map[string]int64) (map[string]incremental.Input, error) {
	inputs := map[string]incremental.Input{}
	var changed, total int64
	counted := true
	for _, in := range env.Inputs {
		span, err := in.Since(ctx, since[in.Ref.Name], false)
		if err != nil {
			return nil, err
		}
		rows, known := in.Snapshot.Rows(in.Snapshot.Files)
		changed, total, counted = changed+span.Changes.Rows(), total+rows, counted && known
		inputs[in.Ref.Name] = q.input(env, span)
	}
	switch {
	case changed == 0:
		return nil, nil
	case counted && changed > largeChangeRows && float64(changed) > largeChangeShare*float64(total):
		return nil, Fallbackf("the change is too large to be worth deriving (%d rows, against %d in the inputs)", changed, total)
	}
	return inputs, nil
}

func (q Query) input(env *Env, span Interval) incremental.Input {
	s, d := span.Snapshot.Schema, span.Changes
	d.Removed.SQL, d.Added.SQL = q.present(env, s, d.Removed.SQL), q.present(env, s, d.Added.SQL)
	d.Weighted = q.present(env, s, d.Weighted, engine.Weight)
	return incremental.Input{Changes: d, Rows: func(ctx context.Context, old bool, restrictions []incremental.Restriction) (string, error) {
		snap := span.Snapshot
		if old && d.Rows() > 0 {
			snap = span.Old
		}
		rows, err := span.Table.Rows(ctx, snap, sqltext.Map(restrictions, func(r incremental.Restriction) table.Restriction { return table.Restriction(r) })...)
		return q.present(env, s, rows), err
	}}
}

// Schemas returns the inputs' columns.
func (e *Env) Schemas() map[string]schema.Schema {
	schemas := map[string]schema.Schema{}
	for _, in := range e.Inputs {
		schemas[in.Ref.Name] = in.Snapshot.Schema
	}
	return schemas
}
