package crash

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/pipeline"
)

func named(name string, formerly ...string) pipeline.Table {
	return pipeline.Table{Name: name, Formerly: formerly, Key: byID}
}

// stockWithPast has change files, and a history of their table.
func stockWithPast(table, past pipeline.Table) pipeline.Pipeline {
	past.Key = nil
	return pipeline.Pipeline{Name: "stock", Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.CSV{Path: "stock-*.csv"}, Into: table, Quarantine: true, MaxLoss: 1,
			Columns: []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "amount", Type: "BIGINT"}},
			Changes: &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}},
		},
		blocks.History{From: table.Name, Into: past},
	}}
}

func one(name string, block pipeline.Block) pipeline.Pipeline {
	return pipeline.Pipeline{Name: name, Blocks: []pipeline.Block{block}}
}

func query(name, sql string, into pipeline.Table) pipeline.Pipeline {
	return one(name, blocks.Transform{SQL: sql, Into: into})
}

func (w *world) use(pipelines ...pipeline.Pipeline) *world {
	w.Pipelines = pipelines
	return w
}

func requireNothingRecomputed(t *testing.T, runs []schedule.Record) {
	t.Helper()
	for _, run := range runs {
		for _, block := range run.Blocks {
			require.NotContains(t, []string{"reconcile", "overwrite", "replace"}, block.Strategy, "%s: %s", block.Block, block.Reason)
		}
	}
}

func TestARenameSurvivesAKillAtEachCall(t *testing.T) {
	t.Parallel()
	w := started(t, stockWithPast(named("a"), named("a_past")))
	w.step(2)
	w.use(stockWithPast(named("b", "a"), named("b_past", "a_past")))
	tables, restore := w.Files("tables/"), w.backUp()
	seen := map[string]bool{}
	for _, c := range w.trace(cdc) {
		ways := []failure{crashBefore}
		if c.writes() {
			ways = append(ways, crashAfter)
		}
		for _, how := range ways {
			restore()
			effects, _ := w.inject(cdc, c, how)
			if seen[effects] {
				continue
			}
			seen[effects] = true
			require.NoError(t, os.RemoveAll(filepath.Join(w.URI, "pipelines/stock/lease.json")))
			requireNothingRecomputed(t, w.Must(cdc).Runs)
			require.Equal(t, tables, w.Files("tables/"), "%s %s", how.name, c)
			require.Equal(t, map[string]string{"b": "1"}, w.Bookmarks("stock"), "%s %s", how.name, c)
		}
	}
	require.Greater(t, len(seen), 3)

	// The manifest goes along, so files that have expired are not missed. Formerly has done its work.
	w.deliver(3)
	require.NoError(t, os.Remove(filepath.Join(w.Source, "stock-0001.csv")))
	requireNothingRecomputed(t, w.use(stockWithPast(named("b"), named("b_past"))).Must(cdc).Runs)
	require.Equal(t, []string{"0|3", "2|4", "4|4", "6|4", "7|7"}, w.Rows("b"))
	require.Subset(t, w.Rows("b_past", "id", "amount"), []string{"0|1", "0|2", "0|3", "3|7"})
}

func TestADeclaredRenameShowsBeforeItIsRunAndWritesNothing(t *testing.T) {
	t.Parallel()
	declare := func(table, past pipeline.Table) []pipeline.Pipeline {
		return []pipeline.Pipeline{
			stockWithPast(table, past), query("sum", "SELECT "+table.Name+".id FROM "+table.Name, named("ids")),
			one("copy", blocks.Replicate{From: table.Name, To: sink.Database{Table: "stock"}}),
		}
	}
	w := started(t, declare(named("a"), named("a_past"))...)
	w.use(declare(named("b", "a"), named("b_past", "a_past"))...)
	before := w.Files("")
	require.Equal(t, int64(0), *w.status("sum").Inputs[0].Behind)
	w.with(func(ctx context.Context, r *run.Runner) error {
		names, err := r.Lake.TableNames(ctx)
		require.NoError(t, err)
		require.Equal(t, []string{"b", "b_past", "b_quarantine", "ids"}, names)
		changes, err := preview.Diff(ctx, r, nil, preview.DiffOptions{Source: w.Source})
		require.NoError(t, err)
		for _, table := range changes.Tables {
			require.Equal(t, diff.Unchanged, table.Status, table.Table)
		}
		for _, p := range r.Graph.Pipelines {
			for _, n := range p.Blocks {
				require.NoError(t, r.InEnv(ctx, r.Pipelines[p.Name], n, schedule.Request{Options: w.Options(cdc)}, &schedule.Result{}, func(env *step.Env) error {
					findings, err := r.Pipelines[p.Name].Tasks[n.ID].Verify(ctx, env, 0)
					require.Equal(t, step.Equal, findings[0].Verdict, "%s: %s", n.ID, findings[0].Reason)
					return err
				}))
			}
		}
		return nil
	})
	w.deliver(2)
	requireNothingRecomputed(t, w.Must(schedule.Options{DryRun: true}).Runs)

	branch := w.fork()
	branch.URI = filepath.Join(t.TempDir(), "branch")
	requireNothingRecomputed(t, branch.Must(schedule.Options{Base: w.URI}).Runs)
	require.Equal(t, []string{"0", "2", "4", "5"}, branch.Rows("ids"))
	branch.use(query("other", "SELECT 1 AS id", named("other")))
	_, err := branch.drop("b_past", operate.DropOptions{Remove: true, Retired: []string{"stock"}})
	require.NoError(t, err)
	require.Nil(t, branch.Snapshot("b_past"), "the base's table does not show through")
	require.Equal(t, before, w.Files(""))

	// Steps in separate processes, of which the reader's come first.
	for _, request := range []schedule.Request{{Pipeline: "sum", Block: "ids"}, {Pipeline: "stock", Block: "b"}, {Pipeline: "stock", Block: "b_past"}} {
		request.Step = schedule.Block
		response := w.execute(request)
		require.Nil(t, response.Error)
		require.NotEqual(t, "reconcile", response.Result.Strategy)
	}
	require.Contains(t, w.Files(""), "names.json")
}

func TestOtherProgramsAfterARenameInABucket(t *testing.T) {
	w := newWorld(t)
	w.URI = storetest.GCS(t) + "/lake"
	writer := func(n string, into pipeline.Table) pipeline.Pipeline {
		return query("writer", "SELECT range AS id FROM range("+n+")", into)
	}
	reader := func(from string) pipeline.Pipeline { return query("reader", "FROM "+from, named("copy")) }
	w.use(writer("2", named("a")), reader("a")).Run()
	w.Write("erasures/a/keys.json", "{}")
	w.use(writer("3", named("b", "a"))).Run()

	stale := w.use(reader("a")).Run()
	requireNothingRecomputed(t, stale.Runs)
	require.Contains(t, stale.Block("copy").Notes[0], "a has been renamed: read b")
	_, err := w.use(writer("1", named("a"))).Try(cdc)
	require.ErrorContains(t, err, "table a was renamed to b")

	// A second rename, and a new table under the first name, while the reader does not run.
	w.use(writer("4", named("c", "b"))).Run()
	w.use(writer("4", named("c")), query("second", "SELECT 9 AS id", named("a"))).Run()
	_, err = w.use(reader("a")).Try(cdc)
	require.ErrorContains(t, err, "a was replaced by another table")
	requireNothingRecomputed(t, w.use(reader("c")).Run().Runs)
	require.Equal(t, []string{"0", "1", "2", "3"}, w.Rows("copy"))
	require.Equal(t, []string{"9"}, w.Rows("a"))

	requireNothingRecomputed(t, w.use(writer("4", named("b", "c")), reader("b")).Run().Runs)
	_, err = w.use(query("other", "SELECT 1 AS id", named("other"))).drop("b", operate.DropOptions{Remove: true, Retired: []string{"writer", "reader"}})
	require.NoError(t, err)
	require.Empty(t, w.Files("tables/a/"))
	require.Equal(t, []string{"9"}, w.Rows("a"))
	w.with(func(ctx context.Context, r *run.Runner) error {
		folders, err := r.Lake.AllErasures(ctx, "b")
		require.Len(t, folders, 2)
		require.Contains(t, w.Files(folders[1].Path+"/"), "keys.json")
		return err
	})
}

func TestRenamingSharedAndOutsideTables(t *testing.T) {
	t.Parallel()
	outside := func(table pipeline.Table, uri string) pipeline.Table {
		table.URI = uri
		return table
	}
	uri := t.TempDir()
	w := started(t, stockWithPast(outside(named("a"), filepath.Join(uri, "a")), named("past")))
	for _, moved := range []string{"", filepath.Join(uri, "b")} {
		_, err := w.use(stockWithPast(outside(named("b", "a"), moved), named("past"))).Try(cdc)
		require.ErrorContains(t, err, "a rename moves no files")
	}
	w.use(stockWithPast(outside(named("b", "a"), filepath.Join(uri, "a")), named("past")))
	require.Equal(t, "changes", w.step(2).Block("b").Strategy)

	slice := func(region string, table pipeline.Table) pipeline.Pipeline {
		table.Key, table.PartitionBy, table.Slice = nil, []string{"region"}, pipeline.Slice{Column: "region", Values: []string{region}}
		return query(region, "SELECT 1 AS id, '"+region+"' AS region", table)
	}
	w.use(slice("east", named("x")), slice("west", named("x"))).Run()
	requireNothingRecomputed(t, w.use(slice("east", named("y", "x"))).Run().Runs)
	requireNothingRecomputed(t, w.use(slice("west", named("y"))).Run().Runs)
	require.Equal(t, []string{"east", "west"}, w.Rows("y", "region"))
}

func TestAQuarantineTakesTheNewNameOfACheck(t *testing.T) {
	t.Parallel()
	declare := func(codes pipeline.Table) pipeline.Pipeline {
		return pipeline.Pipeline{Name: "p", Blocks: []pipeline.Block{
			blocks.Transform{SQL: "SELECT range AS id FROM range(3)", Into: codes},
			blocks.Transform{SQL: "SELECT range AS id FROM range(4)", Into: named("raw")},
			blocks.Validate{From: "raw", Into: named("good"), Checks: []check.Check{check.References("id", codes.Name, "id")}},
			blocks.Validate{From: codes.Name, Into: named("all_good"), Checks: []check.Check{
				check.References("id", codes.Name, "id"), check.SQL("low", codes.Name+".id <= (SELECT max(id) FROM "+codes.Name+")"),
			}},
		}}
	}
	w := newWorld(t, declare(named("a")))
	w.Run()
	require.Equal(t, "unchanged", w.use(declare(named("b", "a"))).Run().Block("all_good").Strategy)
	require.Equal(t, []string{"3|[id is in b.id]"}, w.Rows("good_quarantine", "id", "_reasons"))
	require.Zero(t, w.Version("good"))
}

func TestMistakesInRenaming(t *testing.T) {
	t.Parallel()
	table := func(name string, formerly ...string) pipeline.Pipeline {
		return query(name, "SELECT 1 AS id", named(name, formerly...))
	}
	w := newWorld(t, table("a"), table("b"))
	w.Run()
	before := w.Files("tables/")
	for message, pipelines := range map[string][]pipeline.Pipeline{
		"the lake has both b and a":   {table("b", "a")},
		"the lake has both a and b":   {table("c", "a", "b")},
		"lists its own name":          {table("a", "a")},
		"is not a table name":         {table("c", "../a")},
		"both have a in Formerly":     {table("c", "a"), table("d", "a")},
		"run the rename first":        {table("c", "a"), table("a")},
		"reads a, which has been ren": {table("c", "a"), query("r", "FROM a", named("r"))},
	} {
		_, err := w.use(pipelines...).Try(cdc)
		require.ErrorContains(t, err, message)
	}
	require.Equal(t, before, w.Files("tables/"))
	require.NotContains(t, w.Files(""), "names.json")
}

func TestRenamingAndDroppingInALakeWithCheckpoints(t *testing.T) {
	t.Parallel()
	ingest, validate := items.Blocks[0].(blocks.Ingest), items.Blocks[1].(blocks.Validate)
	ingest.Into.Name, ingest.Into.Formerly, validate.From = "raw.items", []string{"bronze.items"}, "raw.items"
	w := newWorld(t, pipeline.Pipeline{Name: items.Name, Blocks: []pipeline.Block{ingest, validate, items.Blocks[2]}})
	require.NoError(t, os.CopyFS(w.URI, os.DirFS("testdata/lake-1")))
	require.NoError(t, os.Remove(filepath.Join(w.URI, "pipelines/items/paused.json")))
	outcome := w.step(fixtureDeliveries + 1)
	requireNothingRecomputed(t, outcome.Runs)
	require.Equal(t, "upsert", outcome.Block("database:items").Strategy)

	_, err := w.drop("gold.regions", operate.DropOptions{Remove: true, Retired: []string{"east"}})
	require.ErrorContains(t, err, "the pipeline west")
	_, err = w.drop("gold.regions", operate.DropOptions{Remove: true, Retired: []string{"east", "west"}})
	require.NoError(t, err)
	require.Empty(t, w.Files("tables/gold/regions/"))
}

func TestATableCanMoveIntoALayerOfItsName(t *testing.T) {
	t.Parallel()
	orders := func(into pipeline.Table) pipeline.Pipeline { return query("orders", "SELECT 1 AS id", into) }
	w := newWorld(t, orders(named("sales")))
	w.Run()
	w.use(orders(named("sales.orders", "sales")), query("items", "SELECT 2 AS id", named("sales.items"))).Run()
	w.with(func(ctx context.Context, r *run.Runner) error {
		names, err := r.Lake.TableNames(ctx)
		require.Equal(t, []string{"sales.items", "sales.orders"}, names)
		return err
	})
	branch := w.fork()
	branch.URI = filepath.Join(t.TempDir(), "branch")
	requireNothingRecomputed(t, branch.Must(schedule.Options{Base: w.URI}).Runs)
}
