package table_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// floatShapes are expressions that hold the double x.
var floatShapes = []string{"x", "x::FLOAT", "[x, NULL]", "{'a': [x]}", "MAP {'k': x}", "MAP {x: 1}"}

// shaped has a row (id, v) for each pair of an id and a number's text.
func shaped(shape, pairs string) string {
	return fmt.Sprintf("SELECT id, %s AS v FROM (SELECT id, text::DOUBLE AS x FROM (VALUES %s) AS t(id, text))", shape, pairs)
}

func TestTheSignOfAZeroIsAChange(t *testing.T) {
	for _, decl := range []pipeline.Table{{}, keyed("id"), keyed("v", "id"), {PartitionBy: []string{"v"}}} {
		t.Run(fmt.Sprint(decl.Key, decl.PartitionBy), func(t *testing.T) {
			t.Parallel()
			shapes := floatShapes
			if len(decl.Key) > 1 || len(decl.PartitionBy) > 0 {
				shapes = shapes[:2]
			}
			for _, shape := range shapes {
				f, after := newTable(t, decl), shaped(shape, "(1, '-0.0'), (2, '0.0'), (3, '-0.0')")
				f.put(shaped(shape, "(1, '0.0'), (2, '0.0'), (3, '-0.0')"))
				f.put(after)
				assert.Equal(t, f.eval(after), f.rows(), shape)
				want := f.eval("SELECT *, -1 FROM (" + shaped(shape, "(1, '0.0')") + ") UNION ALL SELECT *, 1 FROM (" + shaped(shape, "(1, '-0.0')") + ")")
				assert.Equal(t, want, f.lines(func(ctx context.Context, t harness.Table) (string, error) {
					change, err := t.Changes(ctx, 0, t.Latest)
					return change.Weighted, err
				}), shape)
				if len(decl.Key) > 0 {
					kinds := sqltext.Map(f.feed(), func(line string) string { return strings.Split(line, "|")[0] })
					assert.Equal(t, []string{"update_postimage", "update_preimage"}, kinds, shape)
				}
			}
		})
	}
}

func TestOfTwoZerosTheOneMeantIsRemoved(t *testing.T) {
	eachLayout(t, pipeline.Table{}, func(t *testing.T, f *fixture) {
		for _, shape := range floatShapes {
			f, left := newTable(t, f.decl), shaped(shape, "(1, '0.0'), (1, '-0.0')")
			f.put(shaped(shape, "(1, '0.0'), (1, '-0.0'), (1, '-0.0'), (1, '-0.0'), (1, '0.0')"))
			f.put(left)
			assert.Equal(t, f.eval(left), f.rows(), shape)
		}
	})
}

func TestRemovingTheOtherZeroIsAMismatch(t *testing.T) {
	t.Parallel()
	for _, decl := range []pipeline.Table{{}, keyed("id"), keyed("v")} {
		f := newTable(t, decl)
		f.put(shaped("x", "(1, '0.0')"))
		_, err := f.tryApply("(1, '-0.0', -1)")
		assert.ErrorIs(t, err, table.ErrMismatch, decl.Key)
	}
}

func TestBothZerosAreOneKey(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("v"))
	f.put(shaped("x", "(1, '0.0')"))
	_, err := f.tryApply("(2, '-0.0', 1)")
	require.ErrorContains(t, err, "key")
}

func TestComparisonsIgnoreTheSignOfAZero(t *testing.T) {
	t.Parallel()
	newTable(t, pipeline.Table{}).with(func(ctx context.Context, in harness.Table) error {
		// Sorted together, these rows would be paired crosswise.
		c, err := in.Workspace.Compare(ctx, columnsOf(t, "a", "DOUBLE", "b", "DOUBLE"),
			values("a, b", "('0.0'::DOUBLE, 5e0), (1e-12, 1e0)"), values("a, b", "('-0.0'::DOUBLE, 5e0), (-1e-12, 1e0)"), table.DefaultTolerance)
		assert.Zero(t, c)
		return err
	})
}
