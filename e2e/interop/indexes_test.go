package interop_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// The output is sorted by another column than its key, which is therefore looked up in an index.
func peerKeepsUpAnIndexedTable(t *testing.T, p *peer, vectors bool) {
	const query = "SELECT (hash(id) >> 1)::BIGINT AS code, id, v FROM numbers"
	j, l := newJudge(t), harness.Of(t, blocks.Transform{
		SQL: query, Into: pipeline.Table{Name: "codes", Key: []string{"code"}, ClusterBy: []string{"id"}, DeletionVectors: vectors},
	})
	path, round := filepath.Join(l.URI, "tables", "codes"), 0
	numbers := func() string {
		return fmt.Sprintf("SELECT range AS id, CASE WHEN range %% 100000 < %d THEN 1 ELSE 0 END AS v FROM range(750000)", round)
	}
	const summary = "SELECT count(*) AS n, CAST(sum(code %% 1000003 * (v + 1) + id) AS BIGINT) AS total FROM %s"
	want := func() string { return fmt.Sprintf(summary, "(WITH numbers AS ("+numbers()+") "+query+")") }
	next := func(what string) (strategy string) {
		round++
		l.WithTable("numbers", func(ctx context.Context, tb harness.Table) error {
			return tb.Put(ctx, pipeline.Table{Name: "numbers", Key: []string{"id"}}, numbers(), false)
		})
		strategy = l.Run().Block("codes").Strategy
		lines, err := harness.Lines(t.Context(), j, want())
		require.NoError(t, err)
		require.Equal(t, lines, l.Rows("codes", "count(*)", "sum(code % 1000003 * (v + 1) + id)"), what)
		return strategy
	}
	next("the first run")
	require.Equal(t, "rows", next("a change"))
	indexes := l.Files("indexes/codes/")
	require.NotEmpty(t, indexes)

	p.do(t, request{Op: "vacuum", Table: path})
	require.Equal(t, indexes, l.Files("indexes/codes/"))
	require.Equal(t, "rows", next("a change after a vacuum"))
	j.same(want(), p.read(t, request{Op: "query", Table: path, SQL: fmt.Sprintf(summary, "t")}), "the rows")
	p.do(t, request{Op: "compact", Table: path})
	require.Equal(t, "rows", next("a change after a compaction"))
}
