package gcs_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestAReaderGainsFromTheClusterByThatPlanSuggests(t *testing.T) {
	const rows, groupRows = 750_000, 122_880
	visits := blocks.Transform{
		SQL:  "SELECT range AS id, range * 7919 % 10000 AS customer, (hash(range) % 1000)::INTEGER AS seconds FROM range(750000)",
		Into: pipeline.Table{Name: "visits", Key: []string{"id"}},
	}
	named := blocks.Transform{
		SQL:  "SELECT (hash(v.id) >> 1)::BIGINT AS code, name, seconds FROM visits v JOIN customers c ON c.id = v.customer",
		Into: pipeline.Table{Name: "named", Key: []string{"code"}, DeletionVectors: true},
	}
	l := harness.Of(t, visits, named)
	l.URI = storetest.StrictGCS(t).URI
	rename := func(name string) harness.Outcome {
		l.Put(pipeline.Table{Name: "customers", Key: []string{"id"}}, "SELECT range AS id, CASE WHEN range = 7 THEN '"+name+"' ELSE '' END AS name FROM range(10000)")
		outcome := l.Run()
		require.Equal(t, []string{"750000|75"}, l.Rows("named", "count(*)", "count(*) FILTER (name = '"+name+"')"))
		return outcome
	}
	suggestions := func() (found []string) {
		require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
			plans, err := operate.Plan(t.Context(), r, nil, l.Options(schedule.Options{}), false)
			for _, b := range plans.Pipelines[0].Blocks {
				found = append(found, b.Suggestions...)
			}
			return err
		}))
		return found
	}
	rename("a")
	require.Equal(t, []string{`it looks up rows of visits by customer, and those lie all over the table: ClusterBy: []string{"customer"} on that table would let it read less`}, suggestions())
	require.Greater(t, rename("b").Block("named").RowsRead, int64(rows))

	visits.Into.ClusterBy = []string{"customer"}
	l.Use(visits, named)
	require.Zero(t, l.Run().Block("visits").Counts, "no row changes")
	require.Empty(t, suggestions())
	result := rename("c").Block("named")
	require.Equal(t, "join", result.Strategy)
	require.Less(t, result.RowsRead, int64(2*groupRows))

	vacuum := func() (deleted []string) {
		require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
			done, err := operate.VacuumLake(t.Context(), r, operate.VacuumOptions{}, time.Hour)
			deleted = done.Indexes
			return err
		}))
		return deleted
	}
	vacuum()
	kept := slices.Sorted(maps.Keys(l.Files("indexes/named/")))
	require.NotEmpty(t, kept)
	require.Empty(t, vacuum())
	l.Batch()
	require.Len(t, vacuum(), len(kept))
	require.Empty(t, l.Files("indexes/"))
}
