package interop_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// things selects rows of most types for the ids that meet a condition. Its partition column p has awkward values.
func things(condition, v string) string {
	return `SELECT id, ['a/b c', 'é:%+', NULL][id % 3 + 1] AS p, (` + v + `)::VARCHAR AS v,
		id::TINYINT AS tiny, id % 2 = 0 AS even, (id / 4)::FLOAT AS quarter, (id * 1000000000000000000001.25)::DECIMAL(30,2) AS amount,
		DATE '2024-02-28' + id::INTEGER AS day, TIMESTAMPTZ '1969-12-31 23:59:59.999999Z' + to_days(id::INTEGER) AS moment, encode('b' || id) AS bytes,
		CASE WHEN id % 4 > 0 THEN {n: id, tags: ['x', NULL]} END AS nested, MAP {'k' || id: [id]} AS lookup
		FROM range(40) AS r(id) WHERE ` + condition
}

// difference is the feed that leads from one query's rows to another's. Rows are told apart by id, and change only in v.
func difference(before, after string, version int) string {
	side := func(rows, other, alone, paired string) string {
		return fmt.Sprintf(`SELECT a.*, CASE WHEN b.id IS NULL THEN '%s' ELSE '%s' END AS _change_type, %d::BIGINT AS _commit_version
			FROM (%s) AS a LEFT JOIN (%s) AS b ON a.id = b.id WHERE b.id IS NULL OR a.v IS DISTINCT FROM b.v`, alone, paired, version, rows, other)
	}
	return sqltext.UnionAll(side(before, after, "delete", "update_preimage"), side(after, before, "insert", "update_postimage"))
}

func peerReadsAtlas(t *testing.T, p *peer, vectors bool) {
	l, j := harness.New(t), newJudge(t)
	decl := pipeline.Table{Name: "things", Key: []string{"id"}, PartitionBy: []string{"p"}, DeletionVectors: vectors}
	path, none := filepath.Join(l.URI, "tables", decl.Name), "FALSE"
	state := func(condition, v string) string {
		// A zone-less timestamp, like vectors, needs the newer protocol. The other table has the oldest that serves.
		if vectors {
			return "SELECT *, moment::TIMESTAMP AS wall FROM (" + things(condition, v) + ")"
		}
		return things(condition, v)
	}
	current, feeds := state(none, "NULL"), []string{}
	put := func(next string) {
		l.Put(decl, next)
		current, feeds = next, append(feeds, difference(current, next, len(feeds)))
	}
	check := func(from int64, what string) {
		j.same(current, p.read(t, request{Op: "query", Table: path, SQL: "SELECT * FROM t"}), "the snapshot "+what)
		got := p.read(t, request{Op: "changes", Table: path, Version: &from})
		j.same(sqltext.UnionAll(feeds[from:]...),
			"SELECT * EXCLUDE (_commit_timestamp) REPLACE (_commit_version::BIGINT AS _commit_version) FROM ("+got+")", "the feed "+what)
	}

	put(state("id < 12", "'first'"))
	put(state("id BETWEEN 1 AND 13", "CASE WHEN id IN (2, 4) THEN NULL ELSE 'first' END"))
	put(state("id BETWEEN 1 AND 15", "CASE WHEN id IN (2, 4) THEN NULL ELSE 'first' END"))
	l.WithTable(decl.Name, func(ctx context.Context, t harness.Table) error { return t.Put(ctx, decl, current, true) })
	feeds = append(feeds, sqltext.UnionAll(difference(current, state(none, "NULL"), 3), difference(state(none, "NULL"), current, 3)))
	put(state("id BETWEEN 1 AND 16", "CASE WHEN id IN (2, 4) THEN NULL ELSE 'first' END"))
	l.WithTable(decl.Name, func(ctx context.Context, t harness.Table) error {
		_, err := t.Compact(ctx, t.Latest, table.Thorough, func(delta.File) bool { return true })
		return err
	})
	feeds = append(feeds, difference(current, current, 5))
	put(state("id BETWEEN 3 AND 16", "'first'"))
	check(0, "before a checkpoint")

	for len(feeds) <= 11 {
		put(state(fmt.Sprintf("id BETWEEN %d AND 20", len(feeds)-3), fmt.Sprintf("CASE WHEN id = 12 THEN 'v%d' ELSE 'first' END", len(feeds))))
	}
	// A column is added, with a value in one row.
	for i := range feeds {
		feeds[i] = "SELECT *, NULL::BIGINT AS added FROM (" + feeds[i] + ")"
	}
	next := "SELECT * REPLACE (CASE WHEN id = 13 THEN 'last' ELSE v END AS v), CASE WHEN id = 13 THEN id END AS added FROM (" + current + ")"
	current = "SELECT *, NULL::BIGINT AS added FROM (" + current + ")"
	l.Put(decl, next)
	feeds = append(feeds, "SELECT * EXCLUDE (added), added FROM ("+difference(current, next, len(feeds))+")")
	current = next
	atlas(t, "table", "vacuum", path, "--log-retention", "0")
	require.NoFileExists(t, filepath.Join(path, "_delta_log", "00000000000000000009.json"))
	check(10, "when the log starts at a checkpoint")
}

// extremes has one file for each value of part. A bound that is too tight loses its file's rows to one of the filters.
var extremes = `SELECT part, id, n::BIGINT AS n, d::DOUBLE AS d, big::DECIMAL(18,0) AS big, small::DECIMAL(2,2) AS small, s,
	moment::TIMESTAMPTZ AS moment, day::DATE AS day, {n: id} AS nested FROM (VALUES
	('low', 1, '-9223372036854775807', '-inf', '-999999999999999999', '-0.01', '', '1969-12-31 23:59:59.999001', '1600-01-01'),
	('nan', 2, '9007199254740993', '1', '1', '0.1', 'a', '2024-01-01 00:00:00.000999', '2024-01-01'),
	('nan', 3, '9007199254740992', 'nan', '1', '0.1', 'a', '2024-01-01 00:00:00', '2024-01-01'),
	('high', 4, '1', '1', '999999999999999999', '0.99', '` + longText + `😀', '2030-01-01 00:00:00.5', '9999-12-31'),
	('high', 5, '1', 'inf', '1', '0.1', 'a', '2030-01-01 00:00:00', '2024-01-01'),
	('null', 6, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	('some', 7, NULL, '1', '1', '0.1', 'a', '2020-01-01 00:00:00', '2024-01-01'),
	('some', 8, '1', '1', '1', '0.1', 'a', '2020-01-01 00:00:00', '2024-01-01')
	) AS v(part, id, n, d, big, small, s, moment, day)`

const longText = "zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz"

var filters = []string{
	"n = 9007199254740993", "n < -9223372036854775806", "n IS NULL", "d > 2 OR d < 0",
	"big = 999999999999999999 OR big = -999999999999999999", "small < 0 OR small > 0.9", "s > '" + longText + "' OR s = ''",
	"moment > TIMESTAMP '2024-01-01 00:00:00.000500' AND moment < TIMESTAMP '2025-01-01 00:00:00'", "moment < TIMESTAMP '1969-12-31 23:59:59.999500'",
	"day > DATE '9999-01-01' OR day < DATE '1601-01-01'", "t.nested.n = 5",
}

func peerUsesStatistics(t *testing.T, p *peer) {
	l, j := harness.New(t), newJudge(t)
	decl := pipeline.Table{Name: "extremes", PartitionBy: []string{"part"}}
	path := filepath.Join(l.URI, "tables", decl.Name)
	l.Put(decl, extremes)
	require.NoError(t, j.Define(t.Context(), "t", extremes))
	var selects []string
	for i, filter := range filters {
		selects = append(selects, fmt.Sprintf("SELECT '%d' AS test, id FROM t WHERE %s", i, filter))
	}
	query := strings.Join(selects, " UNION ALL ")
	j.same(query, p.read(t, request{Op: "query", Table: path, SQL: query}), "with statistics from the log")

	l.WithTable(decl.Name, func(ctx context.Context, t harness.Table) error { return t.Log.Checkpoint(ctx, t.Latest) })
	j.same(query, p.read(t, request{Op: "query", Table: path, SQL: query}), "with statistics from a checkpoint")

	// The statistics are in use if the other engine never opens a file that they rule out.
	files := l.Snapshot(decl.Name).Files
	ruledOut := files[slices.IndexFunc(files, func(f delta.File) bool { return *f.PartitionValues["part"] == "low" })]
	require.NoError(t, os.Remove(filepath.Join(path, ruledOut.Path)))
	j.same(selects[0], p.read(t, request{Op: "query", Table: path, SQL: selects[0]}), "without a file that is ruled out")
}
