package enginetest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// An engine that follows the machine's zone gives other rows on another machine.
func timeIsUTC(t *testing.T, p probe) {
	s := columns(t, "at", "TIMESTAMPTZ")
	query := "SELECT " + p.cast("2024-06-30 23:30:00", s[0])
	type row struct {
		At int64 `parquet:"at,timestamp(microsecond)"`
	}
	assert.Equal(t, []row{{time.Date(2024, 6, 30, 23, 30, 0, 0, time.UTC).UnixMicro()}}, read[row](t, p.write(query, engine.Layout{Columns: s})))
	assert.Equal(t, []string{"2024-06-30|23"}, p.lines(query, `CAST("at" AS DATE)`, `hour("at")`))
}

func sessionsArePrivate(t *testing.T, p, other probe) {
	ctx := t.Context()
	require.NoError(t, p.Define(ctx, "gold.things", "SELECT 0 AS id"))
	require.NoError(t, p.Define(ctx, "gold.things", "SELECT 1 AS id"))
	_, err := other.Describe(ctx, "SELECT * FROM gold.things")
	require.Error(t, err)
	require.NoError(t, other.Define(ctx, "gold.things", "SELECT 2 AS id"))
	for want, session := range map[string]probe{"1": p, "2": other} {
		rows, err := session.Adopt(ctx, "-- before\nSELECT id FROM gold.things; -- after")
		require.NoError(t, err)
		assert.Equal(t, []string{want}, session.lines(rows, "id"))
	}
}

func materializeEvaluatesOnce(t *testing.T, p probe) {
	rows, err := p.Materialize(t.Context(), "SELECT random() AS r FROM ("+p.scan(engine.Plain(columns(t, "id", "BIGINT"), numbers(t, 1, 2, 3)))+") AS t")
	require.NoError(t, err)
	assert.EqualValues(t, 3, rows.Rows)
	first := p.lines(rows.SQL)
	assert.Equal(t, first, p.lines(rows.SQL))
}

func differenceCountsCopies(t *testing.T, p probe) {
	s := columns(t, "id", "BIGINT", "absent", "VARCHAR")
	before, after := p.scan(engine.Plain(s, numbers(t, 1, 1, 1, 2, 3))), p.scan(engine.Plain(s, numbers(t, 1, 2, 4, 4)))
	change, err := engine.Difference(t.Context(), p, s.Names(), before, after)
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "1", "3"}, p.lines(change.Removed.SQL, "id"))
	assert.Equal(t, []string{"4", "4"}, p.lines(change.Added.SQL, "id"))
	assert.EqualValues(t, 5, change.Rows())
	assert.Equal(t, []string{"1|-2", "3|-1", "4|2"}, p.lines(change.Weighted, "id", engine.Weight))
	assert.Equal(t, []string{"1", "2"}, p.lines(sqltext.Matching(after, before, s.Names()), "id"), "NULL matches NULL")
	assert.Equal(t, []string{"3"}, p.lines(sqltext.NotMatching(before, after, s.Names()), "id"))
}

func differenceTellsZerosApart(t *testing.T, p probe) {
	for sqlType, value := range map[string]string{
		"DOUBLE": "x", "FLOAT": "CAST(x AS FLOAT)", "DOUBLE[]": "[x]", "STRUCT(a DOUBLE)": "{'a': x}", "MAP(INTEGER, DOUBLE)": "MAP {1: x}",
	} {
		s := columns(t, "v", sqlType)
		stored := func(numbers ...string) string {
			rows := sqltext.Map(numbers, func(n string) string { return "(CAST('" + n + "' AS DOUBLE))" })
			query := fmt.Sprintf("SELECT %s AS v FROM (VALUES %s) AS t(x)", value, sqltext.List(rows))
			return p.scan(engine.Plain(s, p.write(query, engine.Layout{Columns: s, FileSize: 1 << 20})[0].Path))
		}
		change, err := engine.Difference(t.Context(), p, s.Names(), stored("0.0", "0.0", "-0.0", "nan"), stored("-0.0", "0.0", "-0.0", "-nan"))
		require.NoError(t, err)
		assert.Equal(t, []string{"false|-1", "true|1"}, p.lines(change.Weighted, "contains(CAST(v AS VARCHAR), '-0.0')", engine.Weight), sqlType)
	}
}

func errorsLeaveTheSessionUsable(t *testing.T, p probe) {
	_, err := p.Materialize(t.Context(), "SELECT "+p.Fail(sqltext.Text("it's broken"))+" AS x")
	require.ErrorContains(t, err, "it's broken")

	missing, err := p.Scan(t.Context(), engine.Plain(columns(t, "id", "BIGINT"), numbers(t, 1), numbers(t, 2)+".gone"))
	if err == nil {
		_, err = p.Materialize(t.Context(), missing)
	}
	require.Error(t, err, "a missing file is not an empty one")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = p.Materialize(cancelled, "SELECT 1 AS x")
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, p.Query(t.Context(), "SELECT 1 AS x", func([]*string) error { return assert.AnError }), assert.AnError)
	assert.Equal(t, []string{"1"}, p.lines("SELECT 1 AS x"))
}
