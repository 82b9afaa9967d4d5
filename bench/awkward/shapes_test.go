package awkward

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
)

// shape is a table with the columns id, grp and n, and perhaps more.
type shape struct {
	name string
	// small and large are its rows in the test and in the benchmark.
	small, large int
	// group and rest are select-list items over id and n.
	group, rest string
}

var shapes = []shape{
	{name: "wide", small: 300, large: 100_000, group: "id // 10", rest: wideColumns(497)},
	{name: "fat", small: 60, large: 20_000, group: "id // 10", rest: ", repeat(array_to_string(list_transform(range(100), lambda i: md5(concat(id, '-', n, '-', i))), ''), 32) AS body"},
	{name: "skewed", small: 20_000, large: 20_000_000, group: "CASE WHEN id % 2 = 0 THEN 0 ELSE id // 10 END", rest: note},
	{name: "tall", small: 20_000, large: 20_000_000, group: "id // 10", rest: note},
}

const note = ", concat('a note of some length on ', id, ', which is now at ', n) AS note"

func wideColumns(n int) (items string) {
	for i := range n {
		items += fmt.Sprintf(", %s AS c%d", fmt.Sprintf([]string{"n + %d", "concat('v', n, '-', %d)", "(n + %d) / 4"}[i%3], i), i)
	}
	return items
}

// round is a state of the provider's data.
type round struct {
	name string
	// n is that column's value, and kept says which ids are there.
	n, kept string
	// overwrites is set if the upstream pipeline runs in batch.
	overwrites bool
}

var rounds = []round{
	{name: "first", n: "id", kept: "id % 1000 <> 1"},
	{name: "change", n: "CASE WHEN id % 100 = 4 THEN id + 1 ELSE id END", kept: "id % 1000 <> 2"},
	{name: "overwrite", n: "id + 2", kept: "TRUE", overwrites: true},
}

func (s shape) query(rows int, r round) string {
	return fmt.Sprintf("SELECT id, %s AS grp, n%s FROM (SELECT id, %s AS n FROM range(%d) AS t(id) WHERE %s)", s.group, s.rest, r.n, rows, r.kept)
}

func keyed(name, key string) pipeline.Table { return pipeline.Table{Name: name, Key: []string{key}} }

var (
	upstream = pipeline.Pipeline{Name: "upstream", Blocks: []pipeline.Block{
		blocks.Ingest{From: source.Parquet{Path: "rows.parquet"}, Into: keyed("raw", "id")},
	}}
	history = blocks.History{From: "raw", Into: pipeline.Table{Name: "past"}}
)

func downstream(received *receiver) pipeline.Pipeline {
	total := []blocks.Column{{Name: "total", Type: "BIGINT"}}
	return pipeline.Pipeline{Name: "downstream", Blocks: []pipeline.Block{
		blocks.Validate{From: "raw", Into: keyed("good", "id"), Checks: []check.Check{check.SQL("not a seventh", "n % 7 <> 0"), check.Func("any", "1", passAll)}},
		blocks.Transform{SQL: "SELECT * FROM raw WHERE id % 3 <> 0", Into: pipeline.Table{Name: "filtered"}},
		blocks.Transform{SQL: "SELECT grp, CAST(sum(n) AS BIGINT) AS total FROM raw GROUP BY grp", Into: keyed("totals", "grp")},
		blocks.GoTransform{From: "raw", Func: eachN, Version: "1", Columns: total, Into: pipeline.Table{Name: "go_rows"}},
		blocks.GoTransform{From: "raw", GroupBy: []string{"grp"}, Func: sumN, Version: "1", Columns: total, Into: keyed("go_totals", "grp")},
		history,
		blocks.Replicate{From: "raw", To: sink.Custom{Name: "receiver", Writer: received}},
		blocks.Sidecar{From: "raw", Checks: []check.Check{check.Unique("id")}},
	}}
}

// expected has, for each table, the same rows in terms of the provider's, which are called delivered.
var expected = map[string]string{
	"raw":       "SELECT * FROM delivered",
	"good":      "SELECT * FROM delivered WHERE n % 7 <> 0",
	"filtered":  "SELECT * FROM delivered WHERE id % 3 <> 0",
	"totals":    "SELECT grp, CAST(sum(n) AS BIGINT) FROM delivered GROUP BY grp",
	"go_rows":   "SELECT n FROM delivered",
	"go_totals": "SELECT grp, CAST(sum(n) AS BIGINT) FROM delivered GROUP BY grp",
}

func passAll(_ context.Context, rows arrow.Record) ([]bool, error) {
	return slices.Repeat([]bool{true}, int(rows.NumRows())), nil
}

func column(in arrow.Record, i int) []int64 { return in.Column(i).(*array.Int64).Int64Values() }

func eachN(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
	out.Field(0).(*array.Int64Builder).AppendValues(column(in, 2), nil)
	return nil
}

func sumN(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
	var sum int64
	for _, n := range column(in, 2) {
		sum += n
	}
	out.Field(0).(*array.Int64Builder).Append(sum)
	return nil
}

// receiver keeps n plus one for each id, and zero for one that it does not have.
type receiver struct{ values []int32 }

func (r *receiver) Write(_ context.Context, load sink.Load) error {
	if load.Replace {
		clear(r.values)
	}
	for record, err := range load.Deletes {
		if err != nil {
			return err
		}
		for _, id := range column(record, 0) {
			r.values[id] = 0
		}
	}
	for record, err := range load.Upserts {
		if err != nil {
			return err
		}
		for i, id := range column(record, 0) {
			r.values[id] = int32(column(record, 2)[i]) + 1
		}
	}
	return nil
}
