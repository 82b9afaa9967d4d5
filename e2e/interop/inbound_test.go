package interop_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// readBack returns a query for a table's rows as `atlas table read` gives them.
func readBack(t *testing.T, l *harness.Lake, name string) string {
	out := filepath.Join(t.TempDir(), "out.parquet")
	atlas(t, "table", "read", name, "--lake", l.URI, "--out", out)
	return parquetFile(out)
}

// peerFeedsAPipeline runs a pipeline after each of the other engine's changes to its input.
func peerFeedsAPipeline(t *testing.T, p *peer, features map[string]string) {
	const totals = "SELECT p, count(*) AS n, max(v) AS v, sum(amount) AS amount FROM theirs GROUP BY p"
	j, path := newJudge(t), filepath.Join(t.TempDir(), "theirs")
	l := harness.New(t, pipeline.Pipeline{Name: "follow", Tables: []pipeline.Table{{Name: "theirs", URI: path}}, Blocks: []pipeline.Block{
		blocks.Transform{SQL: "SELECT * FROM theirs", Into: pipeline.Table{Name: "copy", Key: []string{"id"}}},
		blocks.Transform{SQL: totals, Into: pipeline.Table{Name: "totals", Key: []string{"p"}}},
	}})
	properties := map[string]string{"delta.enableChangeDataFeed": "true"}
	maps.Copy(properties, features)
	merged := "CASE WHEN id IN (3, 5) THEN 'merged' ELSE 'first' END"
	for _, c := range []struct {
		request
		rows, after string
		counts      schedule.Counts
	}{
		{request{Op: "create", PartitionBy: []string{"p"}, Properties: properties}, things("id < 9", "'first'"), things("id < 9", "'first'"), schedule.Counts{Inserted: 9}},
		{request{Op: "append"}, things("id BETWEEN 9 AND 14", "'first'"), things("id < 15", "'first'"), schedule.Counts{Inserted: 6}},
		{request{Op: "delete", SQL: "id = 0"}, "", things("id BETWEEN 1 AND 14", "'first'"), schedule.Counts{Deleted: 1}},
		{request{Op: "compact"}, "", things("id BETWEEN 1 AND 14", "'first'"), schedule.Counts{}},
		{request{Op: "merge"}, things("id BETWEEN 2 AND 16", merged), things("id BETWEEN 2 AND 16", merged), schedule.Counts{Inserted: 2, Updated: 2, Deleted: 1}},
		{request{Op: "checkpoint"}, "", things("id BETWEEN 2 AND 16", merged), schedule.Counts{}},
		{request{Op: "overwrite"}, things("id BETWEEN 4 AND 17", "'first'"), things("id BETWEEN 4 AND 17", "'first'"), schedule.Counts{Inserted: 1, Updated: 1, Deleted: 2}},
	} {
		if c.Table = path; c.rows != "" {
			c.Rows = j.save(c.rows)
		}
		p.do(t, c.request)
		if c.Op == "checkpoint" {
			// From here on, only the checkpoint can say what came before.
			require.NoError(t, os.Remove(filepath.Join(path, "_delta_log", "00000000000000000000.json")))
		}
		result := l.Run().Block("copy")
		assert.Equal(t, c.counts, result.Counts, c.Op)
		assert.Equal(t, c.Op == "create", result.Strategy == step.Reconcile, "%s: %s", c.Op, result.Reason)
		require.NoError(t, j.Define(t.Context(), "theirs", c.after))
		j.same(c.after, readBack(t, l, "copy"), "the copy after "+c.Op)
		j.same(totals, readBack(t, l, "totals"), "the totals after "+c.Op)
	}
}

// peerSharesATable lets the other engine constrain, edit and checkpoint a table that a block writes.
func peerSharesATable(t *testing.T, p *peer, vectors bool) {
	input := pipeline.Table{Name: "input"}
	l := harness.Of(t, blocks.Transform{SQL: "SELECT * FROM input", Into: pipeline.Table{Name: "copy", Key: []string{"id"}, DeletionVectors: vectors}})
	j, path := newJudge(t), filepath.Join(l.URI, "tables", "copy")
	rows := func(condition string) string {
		return "SELECT id, v FROM (" + things(condition, "'it''s ' || id") + ")"
	}
	l.Put(input, rows("id < 9"))
	l.Run()
	l.Put(input, rows("id BETWEEN 1 AND 9"))
	l.Run()

	p.do(t, request{Op: "constrain", Table: path, SQL: "id < 20 AND v <> 'x'"})
	p.do(t, request{Op: "checkpoint", Table: path})
	require.NoError(t, os.Remove(filepath.Join(path, "_delta_log", "00000000000000000000.json")))
	assert.Equal(t, step.Unchanged, l.Run().Block("copy").Strategy, "the position survives the other engine's checkpoint")

	p.do(t, request{Op: "delete", Table: path, SQL: "id = 5"})
	j.same(rows("id BETWEEN 1 AND 9 AND id <> 5"), readBack(t, l, "copy"), "after the other engine's delete")
	l.Put(input, rows("id BETWEEN 2 AND 20"))
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, "breaks the constraint rule")

	l.Put(input, rows("id BETWEEN 2 AND 10"))
	assert.Equal(t, schedule.Counts{Inserted: 2, Deleted: 1}, l.Run().Block("copy").Counts)
	j.same(rows("id BETWEEN 2 AND 10"), p.read(t, request{Op: "query", Table: path, SQL: "SELECT * FROM t"}), "after the block has put the row back")
}
