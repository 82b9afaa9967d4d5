package spark_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var names = blocks.Ingest{
	From: source.CSV{Path: "names.csv"}, Into: keyed("bronze.names"),
	Columns: []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "name", Type: "VARCHAR"}},
}

// duckOnly has a function that Spark lacks.
const duckOnly = "SELECT id, CAST(hamming(name, 'Ann') AS BIGINT) AS distance FROM bronze.names"

func planOf(t *testing.T, l *harness.Lake, o schedule.Options) (plan operate.Plans) {
	t.Helper()
	require.NoError(t, l.With(o, func(r *run.Runner) (err error) {
		plan, err = operate.Plan(t.Context(), r, nil, l.Options(o), false)
		return err
	}))
	return plan
}

func TestWhatAnEngineCannotDoIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	address := sparktest.Address(t)
	for _, c := range []struct {
		block         pipeline.Block
		engine        string
		cause, remedy string
	}{
		{blocks.Transform{SQL: duckOnly, Into: keyed("out")}, address, "hamming", "give the block SparkSQL, or add --engine out=duckdb"},
		{
			blocks.Transform{SQL: "PIVOT bronze.names ON name USING count(*)", From: []string{"bronze.names"}, Into: keyed("out")},
			address, "PIVOT", "--engine out=duckdb",
		},
		{
			blocks.Validate{From: "bronze.names", Into: keyed("out"), Checks: []check.Check{check.SQL("near", "hamming(name, 'Ann') < 2")}},
			address, "hamming", "--engine out=duckdb",
		},
		{
			blocks.Transform{SQL: "SELECT a.id FROM bronze.names a JOIN bronze.names b ON ST_DWithin(ST_Point(a.id, 0), ST_Point(b.id, 1), 2)", Into: keyed("out")},
			address, "spatial SQL", "--engine out=duckdb",
		},
		{
			blocks.Transform{SparkSQL: "SELECT * FROM bronze.names", From: []string{"bronze.names"}, Into: keyed("out")},
			schedule.DuckDB, "it has only SparkSQL", "--engine out=sc://HOST:PORT",
		},
	} {
		l := harness.Of(t, names, c.block)
		l.Deliver("names.csv", "id,name\n1,Ann\n")
		_, refusal := l.Try(on(c.engine))
		for _, err := range []error{planOf(t, l, on(c.engine)).Err(), refusal} {
			assert.Equal(t, fault.Usage, fault.Of(err))
			assert.ErrorContains(t, err, "block out: ")
			assert.ErrorContains(t, err, c.cause)
			assert.ErrorContains(t, err, c.remedy)
		}
		_, err := os.Stat(l.URI)
		assert.ErrorIs(t, err, os.ErrNotExist)
	}
}

func TestSparkSQLRunsInPlaceOfSQLAndReconciles(t *testing.T) {
	variant := blocks.Transform{SQL: duckOnly, SparkSQL: "SELECT id, levenshtein(name, 'Ann') AS distance FROM bronze.names;", Into: keyed("near")}
	// DuckDB cannot parse LATERAL VIEW.
	alone := blocks.Transform{
		SparkSQL: "SELECT id, `letter` FROM bronze.names LATERAL VIEW explode(split(name, '')) AS letter",
		From:     []string{"bronze.names"}, Into: pipeline.Table{Name: "letters"},
	}
	address := sparktest.Address(t)
	l := harness.Of(t, names, variant, alone)
	l.Deliver("names.csv", "id,name\n1,Ann\n2,Ana\n")
	l.Must(on("letters=" + address))
	columns := l.Snapshot("near").Schema

	both := on("letters="+address, "near="+address)
	assert.Equal(t, "unchanged", l.Must(both).Block("near").Strategy)
	plan := planOf(t, l, both)
	require.NoError(t, plan.Err())
	for _, b := range plan.Pipelines[0].Blocks[1:] {
		assert.Equal(t, []string{address, "reconcile"}, []string{b.Engine, b.Strategy}, b.ID)
	}

	l.Deliver("names.csv", "id,name\n1,Ann\n2,Ava\n")
	outcome := l.Must(both)
	assert.Empty(t, outcome.Block("bronze.names").Engine)
	assert.Equal(t, "reconcile", outcome.Block("near").Strategy)
	assert.Equal(t, schedule.Counts{Updated: 1}, outcome.Block("near").Counts)
	assert.Equal(t, []string{"1|0", "2|2"}, l.Rows("near"))
	assert.Equal(t, columns, l.Snapshot("near").Schema, "Spark's INT is stored as DuckDB's BIGINT")
	assert.Equal(t, schedule.Counts{Inserted: 1, Deleted: 1}, outcome.Block("letters").Counts)
	assert.Equal(t, []string{"1|A", "1|n", "1|n", "2|A", "2|a", "2|v"}, l.Rows("letters"))

	variant.SparkSQL = "SELECT id, 0 AS other FROM bronze.names"
	l.Use(names, variant)
	assert.ErrorContains(t, planOf(t, l, on(address)).Err(), `SparkSQL gives the columns ["id" "other"] and SQL gives ["id" "distance"]`)
	alone.SparkSQL = "SELECT id, rand() AS luck FROM bronze.names"
	alone.Into.Name = "luck"
	l.Use(names, alone)
	l.Must(on("luck=" + address))
	assert.Equal(t, "the Spark SQL uses rand", planOf(t, l, on(address)).Pipelines[0].Blocks[1].Reconciles)
	alone.From = nil
	l.Use(names, alone)
	_, err := l.Try(on(address))
	assert.ErrorContains(t, err, "list them in From")
}

func TestHistoryKeepsNestedStatesOnSpark(t *testing.T) {
	address := sparktest.Address(t)
	l := harness.Of(t, blocks.History{From: "src", Into: pipeline.Table{Name: "past"}})
	l.Put(keyed("src"), "SELECT range AS id, MAP {'n': [range]} AS v FROM range(2)")
	l.Run()
	l.Put(keyed("src"), "SELECT range AS id, MAP {'n': [0::BIGINT]} AS v FROM range(2)")
	assert.Equal(t, schedule.Counts{Inserted: 1, Updated: 1}, l.Must(on(address)).Block("past").Counts)
	assert.Equal(t, []string{"0|{n=[0]}|0|NULL", "1|{n=[0]}|1|NULL", "1|{n=[1]}|0|1"}, l.Rows("past", "id", "v", "_from_version", "_to_version"))
}

func TestABackfillOnSparkOverwritesOnlyItsPartitions(t *testing.T) {
	l := harness.Of(t, blocks.Transform{SQL: "SELECT id, id % 2 AS part FROM src", Into: pipeline.Table{Name: "out", PartitionBy: []string{"part"}}})
	l.Put(keyed("src"), "SELECT range AS id FROM range(4)")
	l.Run()
	l.Must(schedule.Options{Batch: true, Where: "part = 1", Engines: []string{sparktest.Address(t)}})
	assert.Equal(t, []string{"0|0", "1|1", "2|0", "3|1"}, l.Rows("out"))
	for _, f := range l.Snapshot("out").Files {
		assert.Equal(t, *f.PartitionValues["part"] == "1", strings.HasPrefix(f.Path, "atlas-"), f.Path)
	}
}
