package engine_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
)

// cramped is a session with room for few groups, which counts what it evaluates.
type cramped struct {
	engine.Session
	scratch   string
	evaluated int
	// reads counts the statements that read the rows of range().
	reads int
}

func (c *cramped) Traits() engine.Traits { return engine.Traits{GroupLimit: 500, Scratch: c.scratch} }

func (c *cramped) Write(ctx context.Context, query string, layout engine.Layout) ([]engine.File, error) {
	c.reads++
	return c.Session.Write(ctx, query, layout)
}

func (c *cramped) Materialize(ctx context.Context, query string) (engine.Relation, error) {
	if c.evaluated++; strings.Contains(query, "FROM range(") {
		c.reads++
	}
	return c.Session.Materialize(ctx, query)
}

func TestADifferenceInPartsIsTheWholeDifference(t *testing.T) {
	require.Equal(t, 5, differenceInParts(t, ""))
}

func TestADifferenceInManyPartsReadsItsRowsOnce(t *testing.T) {
	scratch := t.TempDir()
	require.Equal(t, 1, differenceInParts(t, scratch))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}

// differenceInParts returns how often the rows were read.
func differenceInParts(t *testing.T, scratch string) (reads int) {
	e, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir()})
	require.NoError(t, err)
	whole, err := e.Session(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(whole.Close(), e.Close())) })
	require.Positive(t, whole.Traits().GroupLimit)

	columns := []string{"id", "zero", "list"}
	const stored = "SELECT nullif(range // 2, 7) AS id, 0.0::DOUBLE AS zero, [range % 2, NULL] AS list FROM range(1000) UNION ALL SELECT 1, 0, [0, NULL]"
	const after = "SELECT nullif(range // 2, 7) AS id, CASE WHEN range % 100 = 1 THEN '-0.0' ELSE '0.0' END::DOUBLE AS zero, [range % 2, CASE WHEN range % 100 = 0 THEN 1 END] AS list FROM range(1005)"
	s := &cramped{Session: whole, scratch: scratch}
	got, err := engine.TableDifference(t.Context(), s, columns, engine.Relation{SQL: stored, Rows: 1001}, after, true)
	require.NoError(t, err)
	require.Greater(t, s.evaluated, 4)
	reads = s.reads
	require.Equal(t, []int64{21, 25}, []int64{got.Removed.Rows, got.Added.Rows})
	want, err := engine.Difference(t.Context(), whole, columns, stored, after)
	require.NoError(t, err)
	left, err := engine.Difference(t.Context(), whole, append(columns, "n"), "SELECT *, "+engine.Weight+" AS n FROM ("+want.Weighted+")", "SELECT *, "+engine.Weight+" AS n FROM ("+got.Weighted+")")
	require.NoError(t, err)
	require.Zero(t, left.Rows())

	drawn, err := engine.TableDifference(t.Context(), s, columns, engine.Relation{SQL: stored, Rows: 1001}, "SELECT range AS id, 1 + random() AS zero, [0] AS list FROM range(1000)", false)
	require.NoError(t, err)
	ids, err := engine.Integers(t.Context(), whole, "SELECT count(*), count(DISTINCT id) FROM ("+drawn.Added.SQL+")")
	require.NoError(t, err)
	require.Equal(t, []int64{1000, 1000}, ids, "each row is drawn once")
	return reads
}
