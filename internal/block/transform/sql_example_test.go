package transform_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// example is queries over tables that change. Each must be right after every change, and incremental.
type example struct {
	// tables creates the inputs in the oracle, and each of the changes edits them there.
	tables  string
	changes []string
	// queries are the SQL of the outputs, by name.
	queries map[string]string
	// whole names the queries that may reconcile.
	whole []string
}

// run puts all the queries in one pipeline. The clock moves by a day with each change.
func (e example) run(t *testing.T) {
	o := newOracle(t)
	o.exec(e.tables)
	var inputs []pipeline.Table
	for _, name := range o.texts("SELECT table_name FROM duckdb_tables()") {
		inputs = append(inputs, pipeline.Table{Name: name, DeletionVectors: true})
	}
	names := slices.Sorted(maps.Keys(e.queries))
	var all []pipeline.Block
	for _, name := range names {
		all = append(all, blocks.Transform{SQL: e.queries[name], Into: pipeline.Table{Name: "out." + name}})
	}
	h := harness.Of(t, all...)
	h.Env["ATLAS_DERIVE"] = "always"
	options := schedule.Options{Memory: "1GB"}
	withOpenLake(t, h, options, func(l openLake) {
		for round := range len(e.changes) + 1 {
			if round > 0 {
				o.exec(e.changes[round-1])
			}
			now := firstClock.AddDate(0, 0, round)
			o.setClock(now)
			l.copyFrom(o, inputs...)
			for _, name := range names {
				t.Run(fmt.Sprintf("%s/round %d", name, round), func(t *testing.T) {
					result := l.in(t).step(harness.Name, "out."+name, options, now)
					assert.Empty(t, o.in(t).ask(e.queries[name]).difference(l.in(t).stored("out."+name)))
					assert.True(t, round == 0 || incremental(result) || slices.Contains(e.whole, name), "%s: %s", result.Strategy, result.Reason)
				})
			}
		}
	})
}
