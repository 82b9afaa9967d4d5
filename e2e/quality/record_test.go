package quality

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestARecordGrowsWithWhatTheRunDid(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: raw, Changes: &blocks.Changes{OrderBy: "seq"}})
	add := func(from, to int) string {
		for i := from; i < to; i++ {
			l.Deliver(fmt.Sprintf("%03d.csv", i), fmt.Sprintf("id,n,seq\n%d,%[2]d,%[2]d\n", i%7, i))
		}
		return l.Run().Runs[0].ID
	}
	first, idle, one := add(0, 60), add(0, 0), add(60, 61)
	add(61, 63)
	size := func(id string) int { return len(stored(t, l, "pipelines/test/runs/"+id+".json")) }
	require.Less(t, size(idle), size(first)/5)
	require.Less(t, size(one), size(first)/5)

	require.Equal(t, step.Unchanged, replayed(t, l, idle, preview.Options{}, preview.Matches).Blocks[0].Result.Strategy)
	result := replayed(t, l, one, preview.Options{}, preview.Matches).Blocks[0].Result
	require.Equal(t, "changes", result.Strategy)
	require.EqualValues(t, 1, result.RowsRead)

	// Nothing lists the files that those runs began with any longer.
	l.Deliver("000.csv", "id,n,seq\n9,9,0\n")
	l.Run()
	replayed(t, l, idle, preview.Options{}, preview.Matches)
	require.Contains(t, details(replayed(t, l, one, preview.Options{}, preview.Gone).Blocks[0]), "the list of the 60 objects")
}

func TestReplayedCommitsKeepTheirTimes(t *testing.T) {
	t.Parallel()
	for name, uri := range map[string]string{"folder": t.TempDir(), "bucket": storetest.GCS(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := harness.Of(t,
				blocks.Ingest{From: source.CSV{Path: "rows.csv"}, Into: raw},
				blocks.History{From: raw.Name, Into: pipeline.Table{Name: "past"}},
				blocks.Transform{SQL: "SELECT max(_valid_from) AS latest FROM past", Into: pipeline.Table{Name: "latest"}})
			l.URI = uri
			for _, n := range []string{"1", "2"} {
				replayed(t, l, deliver(l, schedule.Options{}, "1,"+n, "2,2"), preview.Options{}, preview.Matches, preview.Matches, preview.Matches)
			}
		})
	}
}
