package transform_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	_ "github.com/atlas/atlas/engines/spark"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// The last base table has no key, and holds duplicates.
var baseTables = []string{"t.a", "t.b", "t.c"}

func setting(t *testing.T, name string, fallback uint64) uint64 {
	t.Helper()
	if os.Getenv(name) == "" {
		return fallback
	}
	value, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	require.NoError(t, err, name)
	return value
}

// TestCDCEqualsBatch runs ATLAS_HISTORIES random histories, from the seed ATLAS_SEED on.
func TestCDCEqualsBatch(t *testing.T) {
	runHistories(t, schedule.DuckDB, setting(t, "ATLAS_SEED", 1), setting(t, "ATLAS_HISTORIES", 40))
}

// TestCDCEqualsBatchOnSpark runs ATLAS_SPARK_HISTORIES of them. DuckDB edits the inputs, and says what the output must be.
// The default seeds take the strategies totals, keys, rows and join.
func TestCDCEqualsBatchOnSpark(t *testing.T) {
	runHistories(t, sparktest.Address(t), setting(t, "ATLAS_SEED", 6), setting(t, "ATLAS_SPARK_HISTORIES", 4))
}

func runHistories(t *testing.T, engine string, first, count uint64) {
	used := map[string]int{}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprintf("seed %d", seed), func(t *testing.T) { runHistory(t, engine, seed, used) })
	}
	t.Logf("%d histories, with runs by strategy: %v", count, used)
}

// row holds the SQL of the values of id, k, s and v.
type row [4]string

// history is a lake, and what its base tables should hold.
type history struct {
	*rand.Rand
	t      *testing.T
	engine string
	runner *run.Runner
	ws     *table.Workspace
	decls  map[string]pipeline.Table
	rows   map[string][]row
}

func runHistory(t *testing.T, engine string, seed uint64, used map[string]int) {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, engine: engine, decls: map[string]pipeline.Table{}, rows: map[string][]row{}}
	q := generate(h.Rand)
	into := pipeline.Table{Name: "out.cdc", DeletionVectors: h.IntN(2) == 0}
	if h.IntN(3) > 0 {
		into.Key = q.key
	}
	l := harness.New(t,
		pipeline.Pipeline{Name: "cdc", Blocks: []pipeline.Block{blocks.Transform{SQL: q.sql, Into: into}}},
		pipeline.Pipeline{Name: "batch", Blocks: []pipeline.Block{blocks.Transform{SQL: q.sql, Into: pipeline.Table{Name: "out.batch"}}}})
	defer func() {
		if t.Failed() {
			t.Logf("into %+v\n%s\n%v", into, q.sql, h.rows)
		}
	}()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		return r.InWorkspace(t.Context(), func(ws *table.Workspace) error {
			h.runner, h.ws = r, ws
			h.play(t.Context(), q, used)
			return nil
		})
	}))
}

func (h *history) play(ctx context.Context, q query, used map[string]int) {
	const rounds = 2
	for _, name := range q.tables() {
		h.create(ctx, name)
	}
	require.Equal(h.t, "reconcile", h.step(ctx, "cdc", "out.cdc").Strategy)
	before := h.check(ctx, q)
	for range rounds {
		var changed []string
		for _, name := range q.tables() {
			if was := h.values(name); len(q.costs) == 1 || h.IntN(3) > 0 {
				if h.edit(ctx, name); h.values(name) != was {
					changed = append(changed, name)
				}
			}
		}
		result := h.step(ctx, "cdc", "out.cdc")
		used[result.Strategy]++
		gaveUp := q.finisher != "" && (strings.HasPrefix(result.Reason, "a row left the first") || strings.HasPrefix(result.Reason, "a sum came to zero"))
		if !gaveUp {
			require.Equal(h.t, q.strategy(changed), result.Strategy, "%v changed: %s", changed, result.Reason)
		}
		require.NotContains(h.t, result.Reason, "failed")
		after := h.check(ctx, q)
		h.checkFeed(ctx, result.Outputs[0], before, after)
		before = after
	}
}

func (h *history) step(ctx context.Context, name, block string) schedule.Result {
	options := schedule.Options{Batch: name == "batch", Engines: []string{h.engine}}
	response, err := h.runner.Execute(ctx, schedule.Request{Step: schedule.Block, Pipeline: name, Block: block, Options: options})
	require.NoError(h.t, errors.Join(err, response.Error.Err()))
	require.Equal(h.t, h.engine, cmp.Or(response.Result.Engine, schedule.DuckDB))
	return *response.Result
}

func (h *history) open(ctx context.Context, name string) harness.Table {
	log, err := h.runner.Lake.Table(ctx, name)
	require.NoError(h.t, err)
	latest, err := log.Latest(ctx)
	if !errors.Is(err, delta.ErrNoTable) {
		require.NoError(h.t, err)
	}
	return harness.Table{Table: h.ws.Open(name, log), Workspace: h.ws, Latest: latest}
}

func (h *history) lines(ctx context.Context, query string, err error) []string {
	require.NoError(h.t, err)
	lines, err := harness.Lines(ctx, h.ws.Session, query)
	require.NoError(h.t, err)
	return lines
}

func (h *history) stored(ctx context.Context, name string) []string {
	t := h.open(ctx, name)
	rows, err := t.Rows(ctx, t.Latest)
	return h.lines(ctx, rows, err)
}

// check compares the CDC output with a batch run's, and with the query over the model, which no Delta table has held.
func (h *history) check(ctx context.Context, q query) []string {
	for _, name := range q.tables() {
		require.NoError(h.t, h.ws.Session.Define(ctx, name, h.values(name)))
	}
	want := h.lines(ctx, q.sql, nil)
	require.Equal(h.t, want, h.stored(ctx, "out.cdc"))
	h.step(ctx, "batch", "out.batch")
	require.Equal(h.t, want, h.stored(ctx, "out.batch"))
	return want
}

// checkFeed requires that the feed holds the rows that differ between two versions, and no others.
func (h *history) checkFeed(ctx context.Context, out schedule.Output, before, after []string) {
	want := []string{}
	for _, line := range without(after, before) {
		want = append(want, "+|"+line)
	}
	for _, line := range without(before, after) {
		want = append(want, "-|"+line)
	}
	feed, err := h.open(ctx, "out.cdc").Feed(ctx, out.Before+1, out.Version)
	require.Equal(h.t, want, h.lines(ctx, fmt.Sprintf("SELECT CASE WHEN _change_type IN ('insert', 'update_postimage') THEN '+' ELSE '-' END, %s FROM (%s)",
		sqltext.Names(feed.Schema.Names()), feed.SQL), err))
	require.EqualValues(h.t, len(want), out.Inserted+2*out.Updated+out.Deleted)
}

func without(lines, others []string) []string {
	left := slices.Clone(lines)
	for _, line := range others {
		if i, found := slices.BinarySearch(left, line); found {
			left = slices.Delete(left, i, i+1)
		}
	}
	return left
}

func (h *history) values(name string) string {
	tuples := []string{"(0, 0, '', 0, FALSE)"}
	for _, r := range h.rows[name] {
		tuples = append(tuples, "("+strings.Join(r[:], ", ")+", TRUE)")
	}
	slices.Sort(tuples)
	return "SELECT id::BIGINT AS id, k::INTEGER AS k, s, v::BIGINT AS v FROM (VALUES " + strings.Join(tuples, ", ") + ") t(id, k, s, v, real) WHERE real"
}

func (h *history) value(column int) string {
	switch {
	case h.IntN(7) == 0:
		return "NULL"
	case column == 2:
		return []string{"'a'", "'b'", "'A'"}[h.IntN(3)]
	default:
		return strconv.Itoa(h.IntN([]int{12, 4, 0, 6}[column]))
	}
}

// add appends a row, unless that would repeat a key.
func (h *history) add(name string, r row) {
	if h.decls[name].Key == nil || !slices.ContainsFunc(h.rows[name], func(other row) bool { return other[0] == r[0] }) {
		h.rows[name] = append(h.rows[name], r)
	}
}

func (h *history) insert(name string) {
	h.add(name, row{h.value(0), h.value(1), h.value(2), h.value(3)})
}

func (h *history) create(ctx context.Context, name string) {
	decl := pipeline.Table{Name: name, DeletionVectors: h.IntN(2) == 0, PartitionBy: [][]string{nil, nil, {"k"}, {"s"}}[h.IntN(4)]}
	if name != baseTables[len(baseTables)-1] {
		decl.Key = []string{"id"}
	}
	h.decls[name] = decl
	for range h.IntN(11) {
		h.insert(name)
	}
	require.NoError(h.t, h.open(ctx, name).Put(ctx, decl, h.values(name), false))
}

// edit makes a commit or two: inserts, deletes, duplicates and updates, of keys too, merged or overwritten, and compactions.
func (h *history) edit(ctx context.Context, name string) {
	for range 1 + h.IntN(4)/3 {
		for range 1 + h.IntN(4) {
			rows := h.rows[name]
			if len(rows) == 0 || h.IntN(3) == 0 {
				h.insert(name)
				continue
			}
			at, action := h.IntN(len(rows)), h.IntN(7)
			r := rows[at]
			if action > 0 {
				h.rows[name] = slices.Delete(rows, at, at+1)
			}
			if action > 2 {
				r[action-3] = h.value(action - 3)
			}
			if action == 0 || action > 2 {
				h.add(name, r)
			}
		}
		require.NoError(h.t, h.open(ctx, name).Put(ctx, h.decls[name], h.values(name), h.IntN(4) == 0))
		if h.IntN(5) == 0 {
			t := h.open(ctx, name)
			_, err := t.Compact(ctx, t.Latest, table.Thorough, func(delta.File) bool { return true })
			require.NoError(h.t, err)
		}
	}
}
