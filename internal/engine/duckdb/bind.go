package duckdb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/bound"
)

// Bind implements engine.Parser.
func (e *Engine) Bind(ctx context.Context, statement engine.Statement) (b engine.Bound, err error) {
	s, err := e.session(ctx)
	if err != nil {
		return b, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	b.Tables = map[string]string{}
	// With these, a correlated subquery is a join, and a PIVOT of many values is an aggregate like one of few.
	setup := []string{"SET SESSION delim_join_as_cte = false", "SET SESSION pivot_filter_threshold = 1000"}
	define := func(table, query string) {
		layer, name, layered := strings.Cut(table, ".")
		if !layered {
			layer, name = "main", table
		}
		b.Tables[layer+"."+name] = table
		setup = append(setup, "CREATE SCHEMA IF NOT EXISTS "+sqltext.Name(layer), fmt.Sprintf("CREATE TABLE %s AS %s", sqltext.Table(table), query))
	}
	for table, query := range statement.Tables {
		define(table, query)
	}
	if statement.ReadsClock {
		define(engine.ClockTable, engine.ClockRow(time.Now()))
	}
	if err := s.exec(ctx, strings.Join(setup, "; ")); err != nil {
		return b, err
	}
	if b.Columns, err = s.Describe(ctx, statement.SQL); err != nil {
		return b, err
	}
	if statement.ReadsClock {
		// DuckDB would put the time itself in the plan, where it could not be told from any other constant.
		if err := s.defineClock(ctx, "(SELECT max(now) FROM "+engine.ClockTable+")"); err != nil {
			return b, err
		}
	}
	err = s.Query(ctx, bound.Query(statement.SQL), func(row []*string) (err error) {
		if b.Root, err = bound.Decode(*row[0]); err != nil {
			b.Refusal, _, _ = strings.Cut(err.Error(), "\n")
		}
		return nil
	})
	return b, err
}

func (s *session) SetClock(ctx context.Context, now time.Time) error {
	return s.defineClock(ctx, engine.Moment(now))
}

// defineClock hides DuckDB's functions that read the clock behind macros. Its keywords and ago() call those too.
func (s *session) defineClock(ctx context.Context, now string) error {
	var macros []string
	for _, m := range []struct{ name, returns string }{
		{"now", "TIMESTAMPTZ"}, {"get_current_timestamp", "TIMESTAMPTZ"}, {"transaction_timestamp", "TIMESTAMPTZ"},
		{"current_localtimestamp", "TIMESTAMP"}, {"current_date", "DATE"}, {"today", "DATE"},
	} {
		macros = append(macros, fmt.Sprintf("CREATE OR REPLACE MACRO %s() AS CAST(%s AS %s)", sqltext.Name(m.name), now, m.returns))
	}
	return s.exec(ctx, strings.Join(macros, "; "))
}
