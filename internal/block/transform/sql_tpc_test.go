package transform_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

var tpcOptions = schedule.Options{Memory: "1GB"}

// tpcSuite is one of the TPC's benchmarks, as DuckDB generates it.
type tpcSuite struct {
	// generator and queries name DuckDB's table functions.
	generator, queries string
	count              int
	// keys has the key of each table that changes.
	keys map[string][]string
	// change edits facts and dimensions together. @ stands for the round's number.
	change string
}

// tpcLake holds a suite's tables, and has a block for each of its queries.
type tpcLake struct {
	openLake
	suite   tpcSuite
	oracle  oracle
	queries []string
	rounds  int
}

func tpcOutput(index int) string { return fmt.Sprintf("tpc.q%d", index+1) }

// with calls work with a lake in which no query has run. derive is the value of ATLAS_DERIVE.
func (s tpcSuite) with(tb testing.TB, scale float64, derive string, work func(*tpcLake)) {
	o := newOracle(tb)
	o.exec(fmt.Sprintf("CALL %s(sf = %g)", s.generator, scale))
	l := &tpcLake{suite: s, oracle: o}
	var all []pipeline.Block
	for i, text := range o.texts("SELECT query FROM " + s.queries + "() ORDER BY query_nr") {
		l.queries = append(l.queries, strings.TrimRight(text, "; \n"))
		all = append(all, blocks.Transform{SQL: text, Into: pipeline.Table{Name: tpcOutput(i)}})
	}
	require.Len(tb, all, s.count)
	h := harness.Of(tb, all...)
	h.Env["ATLAS_DERIVE"] = derive
	withOpenLake(tb, h, tpcOptions, func(open openLake) {
		l.openLake = open
		l.copyTables(o.texts("SELECT table_name FROM duckdb_tables()"))
		work(l)
	})
}

func (l *tpcLake) copyTables(names []string) {
	for _, name := range names {
		l.copyFrom(l.oracle, pipeline.Table{Name: name, Key: l.suite.keys[name], DeletionVectors: true})
	}
}

// change makes the next round's change to the inputs.
func (l *tpcLake) change() {
	l.rounds++
	l.oracle.exec(strings.ReplaceAll(l.suite.change, "@", fmt.Sprint(l.rounds)))
	l.copyTables(slices.Sorted(maps.Keys(l.suite.keys)))
}

// test makes a first build and ATLAS_TPC_ROUNDS rounds of CDC. Every query must be right,
// and in each round all but the given number must be incremental.
func (s tpcSuite) test(t *testing.T, scale float64, mayReconcile int) {
	s.with(t, scale, "always", func(l *tpcLake) {
		l.check(t)
		for range testenv.Number(t, "ATLAS_TPC_ROUNDS", 1) {
			l.change()
			others := l.check(t)
			t.Logf("round %d: %d of %d queries were not incremental\n%s", l.rounds, len(others), s.count, strings.Join(others, "\n"))
			assert.LessOrEqual(t, len(others), mayReconcile, "queries that were not incremental in round %d", l.rounds)
		}
	})
}

// check runs each query and compares it with the oracle. It returns the reasons of those that were not incremental.
func (l *tpcLake) check(t *testing.T) (others []string) {
	for i, query := range l.queries {
		t.Run(fmt.Sprintf("q%d/round %d", i+1, l.rounds), func(t *testing.T) {
			result := l.in(t).step(harness.Name, tpcOutput(i), tpcOptions, firstClock)
			if !incremental(result) {
				others = append(others, fmt.Sprintf("q%d: %s: %s", i+1, result.Strategy, result.Reason))
			}
			require.Empty(t, l.oracle.in(t).differenceUpToTies(query, l.in(t).stored(tpcOutput(i))))
		})
	}
	return others
}
