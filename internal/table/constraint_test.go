package table_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
)

func TestNotNullIsEnforcedAtAnyDepth(t *testing.T) {
	t.Parallel()
	s := columnsOf(t, "id", "INTEGER", "s", "STRUCT(a INTEGER)", "l", "STRUCT(a INTEGER)[]", "m", "MAP(VARCHAR, INTEGER)")
	s[0].Required, s[1].Type.Fields[0].Required, s[2].Type.Elem.Fields[0].Required, s[3].Type.ElemRequired = true, true, true, true
	f := newTable(t, keyed())
	f.define(s, nil)
	row := func(values string) string {
		return "SELECT id::INTEGER AS id, s::STRUCT(a INTEGER) AS s, l::STRUCT(a INTEGER)[] AS l, m::MAP(VARCHAR, INTEGER) AS m FROM (VALUES " + values + ") AS v(id, s, l, m)"
	}
	f.put(row("(1, NULL, NULL, NULL), (2, {a: 1}, [{a: 1}, NULL], MAP {'k': 1})"))
	f.refusesRows(`NOT NULL in the column "id"`, row("(NULL, NULL, NULL, NULL)"))
	f.refusesRows(`NOT NULL in the column "id"`, "SELECT 'only' AS other")
	f.refusesRows(`NOT NULL in the column "s"`, row("(1, {a: NULL}, NULL, NULL)"))
	f.refusesRows(`NOT NULL in the column "l"`, row("(1, NULL, [{a: NULL}], NULL)"))
	f.refusesRows(`NOT NULL in the column "m"`, row("(1, NULL, NULL, MAP {'k': NULL})"))
	assert.Equal(t, s, f.latest().Schema)
}

func constrained(t *testing.T, constraint string) *fixture {
	f := newTable(t, keyed())
	f.define(columnsOf(t, "n", "INTEGER", "a b", "VARCHAR", "s", "STRUCT(x INTEGER)"), map[string]string{"delta.constraints.rule": constraint})
	return f
}

func TestCheckConstraintsAreReadAsSparkMeansThem(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ constraint, good, bad string }{
		{"n > 0", "1 AS n", "0 AS n"},
		{"n > 0", "1 AS n", "NULL::INTEGER AS n"},
		{"( n IS NULL ) OR n / 2 >= 1.5D", "3 AS n", "2 AS n"},
		{"NOT (n <=> 10L)", "NULL::INTEGER AS n", "10 AS n"},
		{"s . x BETWEEN 1 AND 2", "{x: 1} AS s", "{x: 3} AS s"},
		{"`a b` IN (\"n\", 'it\\'s;', '\\\\')", `'it''s;' AS "a b", 1 AS n`, `'1' AS "a b", 1 AS n`},
		{"length(upper(`a b`)) = 2 AND `a b` LIKE 'é%'", `'éa' AS "a b"`, `'ea' AS "a b"`},
	} {
		f := constrained(t, c.constraint)
		f.put("SELECT " + c.good)
		f.refusesRows("breaks the constraint rule", "SELECT "+c.bad)
	}
}

func TestConstraintsThatCouldMeanSomethingElseAreRefused(t *testing.T) {
	t.Parallel()
	for _, constraint := range []string{
		"split(`a b`, ',')[0] = 'x'", "n ^ 2 = 3", "concat(`a b`, 'x') = 'x'", "`a b` RLIKE 'x'", "`a b` LIKE 'a\\_'", "n > 0 -- why",
		"n > 0); SELECT (1", "n > 0) OR (1 = 1", "n IN (FROM 'numbers.csv')", "n = (SELECT 1)", "`a b` = 'open", "`error`('x')",
	} {
		f := constrained(t, constraint)
		err := f.refuses("the constraint rule", func() error { return f.tryPut("SELECT 1 AS n") })
		assert.ErrorIs(t, err, delta.ErrUnsupported, constraint)
	}
}

func TestAppendOnlyTableOnlyGrows(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("id"))
	f.define(columnsOf(t, "id", "INTEGER"), map[string]string{"delta.appendOnly": "true"})
	f.put(values("id", "(1)"))
	f.put(values("id", "(1), (2)"))
	f.refusesRows("delta.appendOnly is true", values("id", "(2)"))
	assert.Equal(t, 2, f.compact(table.Thorough).Removed)
}

func TestUnknownWriterFeatureIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("id"))
	f.put(values("id", "(1)"))
	f.put(values("id", "(1), (2)"))
	_, err := store.Write(t.Context(), f.store, "_delta_log/00000000000000000002.json",
		[]byte(`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["changeDataFeed","timeTravelTax"]}}`), store.Absent)
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "2"}, f.rows())
	f.refusesRows("writer feature timeTravelTax", values("id", "(3)"))
	_ = f.refuses("writer feature timeTravelTax", func() error {
		return f.try(func(ctx context.Context, t harness.Table) error {
			_, err := t.Compact(ctx, t.Latest, table.Thorough, func(delta.File) bool { return true })
			return err
		})
	})
}
