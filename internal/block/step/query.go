package step

import (
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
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
	if err := q.setClock(ctx, env); err != nil {
		return err
	}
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

func (q Query) setClock(ctx context.Context, env *Env) error {
	if q.Clock.Reason == "" {
		return nil
	}
	return env.Session.SetClock(ctx, env.Now)
}

// empty returns, for each table that the statement reads, a query with the given columns and no rows.
func (q Query) empty(env *Env, schemas map[string]schema.Schema) map[string]string {
	tables := map[string]string{}
	for _, name := range q.Tables {
		tables[name] = q.present(env, schemas[name], engine.Empty(env.Session, schemas[name]))
	}
	return tables
}

// DefineEmpty is DefineInputs for tables with the given columns and no rows.
func (q Query) DefineEmpty(ctx context.Context, env *Env, schemas map[string]schema.Schema) error {
	for name, query := range q.empty(env, schemas) {
		if err := env.Session.Define(ctx, name, query); err != nil {
			return err
		}
	}
	return q.setClock(ctx, env)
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
			return "", nil, Unfit(ctx, err)
		}
	}
	rows, err := q.Query.Whole(ctx, incremental.Setting{Session: env.Session, Parser: env.Parser, Empty: q.empty(env, env.Schemas()), Now: env.Now})
	if err == nil && columns == nil {
		columns, err = env.Session.Describe(ctx, rows)
	}
	return rows, columns, err
}

// Unfit blames a statement for an error in describing it, unless that says nothing of its SQL.
func Unfit(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, engine.ErrOutOfMemory) || errors.Is(err, engine.ErrFile) {
		return err
	}
	return fault.Usage.Errorf("the SQL does not fit the tables: %w", err)
}

// Analyze checks the statement against tables with the given columns, reading no data.
// While planning, it also asks a remote engine whether that can run it.
func (q Query) Analyze(ctx context.Context, env *Env, schemas map[string]schema.Schema) (*incremental.Plan, error) {
	plan, err := q.Query.Analyze(ctx, env.Session, env.Parser, q.empty(env, schemas))
	if err != nil {
		return nil, Unfit(ctx, err)
	}
	plan.StoredName = env.Lake.StoredName
	if env.Planning && env.Session.Traits().Remote {
		if !q.HasTree() {
			return nil, fmt.Errorf("%w: a PIVOT takes its columns from the data, unless IN lists them", engine.ErrUnsupported)
		}
		if err := q.DefineEmpty(ctx, env, schemas); err != nil {
			return nil, err
		}
		rows, err := env.Session.Adopt(ctx, q.SQL)
		if err != nil {
			return nil, err
		}
		return plan, env.Session.Check(ctx, rows)
	}
	return plan, nil
}

// Schemas returns the inputs' columns.
func (e *Env) Schemas() map[string]schema.Schema {
	schemas := map[string]schema.Schema{}
	for _, in := range e.Inputs {
		schemas[in.Ref.Name] = in.Snapshot.Schema
	}
	return schemas
}
