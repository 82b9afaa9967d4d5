package transform_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	_ "github.com/atlas/atlas/engines/spark"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// TestCDCEqualsBatch runs ATLAS_HISTORIES random histories, from the seed ATLAS_SEED on.
func TestCDCEqualsBatch(t *testing.T) {
	runHistories(t, schedule.DuckDB, testenv.Number(t, "ATLAS_SEED", 1), testenv.Number(t, "ATLAS_HISTORIES", 40))
}

// TestCDCEqualsBatchOnSpark runs ATLAS_SPARK_HISTORIES of them. DuckDB edits the inputs, and says what the output must be.
func TestCDCEqualsBatchOnSpark(t *testing.T) {
	runHistories(t, sparktest.Address(t), testenv.Number(t, "ATLAS_SEED", 3), testenv.Number(t, "ATLAS_SPARK_HISTORIES", 2))
}

// TestGeneratedQueriesHaveOneAnswer gives the oracle the first rows of each history in two orders.
func TestGeneratedQueriesHaveOneAnswer(t *testing.T) {
	o, first := newOracle(t), testenv.Number(t, "ATLAS_SEED", 1)
	o.setClock(firstClock)
	for seed := first; seed < first+testenv.Number(t, "ATLAS_HISTORIES", 40); seed++ {
		t.Run(fmt.Sprintf("seed %d", seed), func(t *testing.T) {
			h := newHistory(t, o, schedule.DuckDB, seed)
			var answers []answer
			for _, order := range []string{"ASC", "DESC"} {
				for name, m := range h.models {
					h.oracle.exec(fmt.Sprintf("CREATE OR REPLACE TABLE %s AS %s ORDER BY hash(id, k, s, v, f::VARCHAR, d) %s", name, m.sql(), order))
				}
				answers = append(answers, h.oracle.ask(h.query.sql))
			}
			require.Empty(t, answers[0].difference(answers[1].lines), h.query.sql)
		})
	}
}

// tally counts the rounds in which an input or the clock changed.
type tally struct {
	rounds, incremental int
	reasons             map[string]int
}

func runHistories(t *testing.T, engine string, first, count uint64) {
	o, total := newOracle(t), &tally{reasons: map[string]int{}}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprintf("seed %d", seed), func(t *testing.T) { newHistory(t, o, engine, seed).run(total) })
	}
	t.Logf("%d histories: %d of %d rounds with a change were incremental", count, total.incremental, total.rounds)
	for _, reason := range slices.Sorted(maps.Keys(total.reasons)) {
		t.Logf("%5d reconciled: %s", total.reasons[reason], reason)
	}
	// The share of a few histories says nothing.
	if total.rounds >= 50 {
		require.GreaterOrEqual(t, 100*total.incremental/total.rounds, 70, "the percentage of incremental rounds")
	}
}

// history is a query, a lake, and what its base tables should hold.
type history struct {
	*rand.Rand
	t      *testing.T
	seed   uint64
	engine string
	query  query
	oracle oracle
	models map[string]*model
	decls  map[string]pipeline.Table
	now    time.Time

	harness *harness.Lake
	lake    openLake
	state   *stateFolder
	// disturbed is set once the state's files were changed. From then on each step has a new runner, which remembers none of them.
	disturbed bool
	// output holds the rows of the output at its last check.
	output []string
	// events are printed if the history fails.
	events []string
}

func newHistory(t *testing.T, o oracle, engine string, seed uint64) *history {
	h := &history{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seed: seed, engine: engine, oracle: o.in(t),
		models: map[string]*model{}, decls: map[string]pipeline.Table{}, now: firstClock,
	}
	h.query = generate(h.Rand, engine != schedule.DuckDB)
	for _, name := range h.query.tables {
		h.models[name] = newModel(h.Rand, name, h.query.large)
	}
	return h
}

func (h *history) run(total *tally) {
	into := pipeline.Table{Name: "out.cdc", DeletionVectors: h.IntN(2) == 0}
	if h.IntN(3) > 0 {
		into.Key = h.query.key
	}
	defer func() {
		if h.t.Failed() {
			h.t.Logf("ATLAS_SEED=%d, into %+v\n%s\n%s", h.seed, into, h.query.sql, strings.Join(h.events, "\n"))
		}
	}()
	h.harness = harness.New(h.t,
		pipeline.Pipeline{Name: "cdc", Blocks: []pipeline.Block{blocks.Transform{SQL: h.query.sql, Into: into}}},
		pipeline.Pipeline{Name: "batch", Blocks: []pipeline.Block{blocks.Transform{SQL: h.query.sql, Into: pipeline.Table{Name: "out.batch"}}}})
	h.harness.Env["ATLAS_DERIVE"] = "always"
	// The state has random numbers of its own, so that a seed's rows do not depend on which files the planner writes.
	h.state = &stateFolder{t: h.t, random: rand.New(rand.NewPCG(h.seed, 1)), path: filepath.Join(h.harness.URI, "state", "cdc", into.Name)}
	withOpenLake(h.t, h.harness, schedule.Options{}, func(l openLake) {
		h.lake = l
		h.play(total)
	})
}

func (h *history) record(format string, args ...any) {
	h.events = append(h.events, fmt.Sprintf(format, args...))
}

func (h *history) play(total *tally) {
	const rounds = 3
	for _, name := range h.query.tables {
		h.create(name)
	}
	require.Equal(h.t, "reconcile", h.step("cdc", false).Strategy)
	h.check()
	for round := 1; round <= rounds; round++ {
		h.record("round %d", round)
		if round > 1 {
			h.disturb()
		}
		h.state.remember()
		h.round(total)
	}
	if h.seed%10 == 0 {
		h.step("batch", true)
		require.Empty(h.t, h.oracle.ask(h.query.sql).difference(h.lake.stored("out.batch")), "the batch pipeline")
	}
}

func (h *history) round(total *tally) {
	edited := h.editSome()
	hours := pick(h.Rand, []time.Duration{0, 1, 19, 24, 72, -24})
	h.now = h.now.Add(hours * time.Hour)
	result := h.step("cdc", false)
	before := h.output
	h.check()
	h.checkFeed(result.Outputs[0], before)

	switch {
	case result.Strategy == "unchanged":
		require.Equal(h.t, before, h.output)
	case !edited && !h.query.mayReadClock():
		require.Fail(h.t, "nothing changed, yet the strategy is "+result.Strategy)
	case h.query.rowwise:
		require.Equal(h.t, "rows", result.Strategy)
	}
	if result.Strategy == "unchanged" {
		return
	}
	total.rounds++
	if incremental(result) {
		total.incremental++
		return
	}
	require.Equal(h.t, "reconcile", result.Strategy)
	require.NotEmpty(h.t, result.Reason)
	total.reasons[result.Reason]++
}

// disturb does, half of the time, what can happen to the state between two runs.
func (h *history) disturb() {
	var event string
	switch h.IntN(12) {
	case 0:
		event = h.state.remove()
	case 1, 2:
		event = h.state.restore()
	case 3, 4:
		event = h.state.damage()
	case 5:
		h.editSome()
		h.step("cdc", true)
		h.check()
	}
	if event != "" {
		h.disturbed = true
		h.record("%s", event)
	}
}

func (h *history) step(name string, batch bool) (result schedule.Result) {
	options := schedule.Options{Batch: batch, Engines: []string{h.engine}}
	h.record("%s run of the pipeline %s at %s", options.Mode(), name, h.now.Format(time.RFC3339))
	step := func(l openLake) { result = l.step(name, "out."+name, options, h.now) }
	if h.disturbed {
		withOpenLake(h.t, h.harness, schedule.Options{}, step)
	} else {
		step(h.lake)
	}
	h.record("  %s %q %q", result.Strategy, result.Reason, result.Notes)
	return result
}

// check compares the output with the query over the models, which no Delta table has held.
func (h *history) check() {
	if h.query.mayReadClock() {
		h.oracle.setClock(h.now)
	}
	h.output = h.lake.stored("out.cdc")
	difference := h.oracle.ask(h.query.sql).difference(h.output)
	if difference == "" {
		return
	}
	for _, name := range h.query.tables {
		require.Empty(h.t, h.oracle.ask("FROM "+name).difference(h.lake.stored(name)), "the input %s was stored wrongly", name)
	}
	require.Fail(h.t, "the output is wrong", difference)
}

// checkFeed requires that the feed holds the rows that differ between two versions, and no others.
func (h *history) checkFeed(out schedule.Output, before []string) {
	want := []string{}
	for _, line := range without(h.output, before) {
		want = append(want, "+|"+line)
	}
	for _, line := range without(before, h.output) {
		want = append(want, "-|"+line)
	}
	feed, err := h.lake.table("out.cdc").Feed(h.t.Context(), out.Before+1, out.Version)
	require.NoError(h.t, err)
	require.Equal(h.t, want, h.lake.lines(fmt.Sprintf("SELECT CASE WHEN _change_type IN ('insert', 'update_postimage') THEN '+' ELSE '-' END, %s FROM (%s)",
		sqltext.Names(feed.Schema.Names()), feed.SQL)), "the change feed")
	require.EqualValues(h.t, len(want), out.Inserted+2*out.Updated+out.Deleted)
}

func (h *history) create(name string) {
	decl := pipeline.Table{Name: name, DeletionVectors: h.IntN(2) == 0, PartitionBy: pick(h.Rand, [][]string{nil, nil, nil, {"k"}, {"s"}})}
	if h.models[name].keyed {
		decl.Key = []string{"id"}
	}
	h.decls[name] = decl
	h.record("%+v", decl)
	h.put(name, false)
}

// put makes a base table equal to its model, in the lake and in the oracle.
func (h *history) put(name string, overwrite bool) {
	m := h.models[name]
	h.record("%s = %v", name, m.rows)
	require.NoError(h.t, h.lake.table(name).Put(h.t.Context(), h.decls[name], m.sql(), overwrite))
	h.oracle.exec(fmt.Sprintf("CREATE OR REPLACE TABLE %s AS %s", name, m.sql()))
}

// editSome edits most of the base tables, and reports whether the rows of any differ.
func (h *history) editSome() (edited bool) {
	for _, name := range h.query.tables {
		if h.IntN(4) > 0 {
			was := h.models[name].sql()
			h.edit(name)
			edited = edited || h.models[name].sql() != was
		}
	}
	return edited
}

// edit makes a commit or two, merged or overwritten, and compactions.
func (h *history) edit(name string) {
	for range 1 + h.IntN(5)/4 {
		h.models[name].edit()
		h.put(name, h.IntN(4) == 0)
		if h.IntN(6) == 0 {
			t := h.lake.table(name)
			_, err := t.Compact(h.t.Context(), t.Latest, table.Thorough, func(delta.File) bool { return true })
			require.NoError(h.t, err)
		}
	}
}
