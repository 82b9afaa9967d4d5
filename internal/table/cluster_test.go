package table_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// visits selects rows that are bulky enough for 20,000 of them to be no small file.
func visits(from, to int) string {
	return fmt.Sprintf("SELECT range AS id, range %% 2 AS side, (hash(range) %% 5000)::BIGINT AS customer, "+
		"array_to_string(list_transform(range(16), lambda i: md5(range || '/' || i)), '') AS note FROM range(%d, %d)", from, to)
}

// unsorted counts the files whose row groups overlap, or have a row with a lesser customer than the one before.
func (f *fixture) unsorted() (count int) {
	f.t.Helper()
	f.with(func(ctx context.Context, t harness.Table) error {
		for _, file := range t.Latest.Files {
			path := filepath.Join(f.store.URI(), file.Path)
			footer, err := parquet.LocalFooter(path)
			require.NoError(f.t, err)
			var groups []delta.File
			for group := range footer.RowGroups {
				groups = append(groups, delta.File{Stats: delta.Describe(footer.Group(group), t.Latest.Schema)})
			}
			descents, err := engine.Count(ctx, t.Workspace.Session,
				"SELECT 1 FROM read_parquet("+sqltext.Text(path)+") QUALIFY customer < lag(customer) OVER (ORDER BY file_row_number)")
			require.NoError(f.t, err)
			if int(descents) >= len(groups) || t.Latest.Overlap(groups, t.Latest.Schema.Only("customer")[0]) > 1 {
				count++
			}
		}
		return nil
	})
	return count
}

func TestWritesKeepAClusteredTableSorted(t *testing.T) {
	for _, partitionBy := range [][]string{nil, {"side"}} {
		t.Run(fmt.Sprint(partitionBy), func(t *testing.T) {
			eachLayout(t, pipeline.Table{Key: []string{"id"}, PartitionBy: partitionBy, ClusterBy: []string{"CUSTOMER"}}, func(t *testing.T, f *fixture) {
				f.put("SELECT range AS id, range % 2 AS side, (hash(range) % 5000)::BIGINT AS customer FROM range(300000)")
				require.Equal(t, []string{"customer"}, table.ClusterBy(f.latest()))
				require.Zero(t, f.unsorted())
				f.put("SELECT id, side, CASE WHEN id % 1000 = 7 THEN 5000 - customer ELSE customer END AS customer FROM this")
				require.Zero(t, f.unsorted())
				f.compact(table.Thorough)
				require.Zero(t, f.unsorted())
				require.Zero(t, f.compact(table.Thorough).Removed)
			})
		})
	}
}

func TestCompactionSortsWhatWasWrittenOtherwiseAndMergesSortedRuns(t *testing.T) {
	t.Parallel()
	f := newTable(t, pipeline.Table{})
	f.put(visits(0, 20_000))
	require.Positive(t, f.unsorted())
	f.decl.ClusterBy = []string{"customer"}
	add := func(batch int) {
		_, err := f.change(func(ctx context.Context, w *table.Writer) (*table.Pending, error) {
			return w.ApplyWeighted(ctx, engine.Weigh(visits(batch*20_000, (batch+1)*20_000), 1))
		})
		require.NoError(t, err)
	}
	add(1)
	require.Equal(t, 1, f.compact(table.Routine).Removed)
	require.Zero(t, f.unsorted())
	for batch := 2; batch < 4; batch++ {
		add(batch)
		require.Zero(t, f.compact(table.Routine).Removed)
	}
	add(4)
	require.Equal(t, 5, f.compact(table.Routine).Removed)
	snap := f.latest()
	require.Zero(t, f.unsorted())
	rows, _ := snap.Rows(snap.Files)
	require.EqualValues(t, 100_000, rows)
	require.Zero(t, f.compact(table.Thorough).Removed)

	f.decl.ClusterBy = nil
	add(5)
	require.Nil(t, table.ClusterBy(f.latest()))
}

func TestClusterByNamesColumnsWithStatistics(t *testing.T) {
	t.Parallel()
	for column, message := range map[string]string{"nothing": `its ClusterBy: there is no column "nothing"`, "list": "no statistics", "side": "is a partition column"} {
		f := newTable(t, pipeline.Table{PartitionBy: []string{"side"}, ClusterBy: []string{column}})
		f.refusesRows(message, "SELECT 1 AS side, [1] AS list")
	}
}
