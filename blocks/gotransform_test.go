package blocks_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

type goFunc = func(context.Context, arrow.Record, *array.RecordBuilder) error

var notes = pipeline.Table{Name: "notes", Key: []string{"id"}}

// noteRows is a query for rows of id, author and text.
func noteRows(values string) string {
	return "SELECT id::BIGINT AS id, author::VARCHAR AS author, text::VARCHAR AS text FROM (VALUES " + values + ") AS t(id, author, text)"
}

// spy lists what a function is given: one entry a row, or with whole set, one a call.
type spy struct {
	whole bool
	seen  []string
}

func (s *spy) on(f goFunc) goFunc {
	return func(ctx context.Context, in arrow.Record, out *array.RecordBuilder) error {
		var rows []string
		for row := range int(in.NumRows()) {
			var values []string
			for i, column := range in.Columns() {
				if in.ColumnName(i) != "_commit_timestamp" {
					values = append(values, column.ValueStr(row))
				}
			}
			rows = append(rows, strings.Join(values, "|"))
		}
		if s.whole {
			rows = []string{strings.Join(rows, "; ")}
		}
		s.seen = append(s.seen, rows...)
		return f(ctx, in, out)
	}
}

func (s *spy) take() []string {
	seen := s.seen
	s.seen = nil
	slices.Sort(seen)
	return seen
}

// splitWords makes a row for each word of the last column.
func splitWords(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
	texts := in.Column(int(in.NumCols()) - 1).(*array.String)
	for row := range texts.Len() {
		for word := range strings.FieldsSeq(texts.Value(row)) {
			out.Field(0).(*array.StringBuilder).Append(word)
		}
	}
	return nil
}

// joinTexts makes one row of a group's first column, in the order given.
func joinTexts(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
	var texts []string
	for row := range int(in.NumRows()) {
		texts = append(texts, in.Column(0).ValueStr(row))
	}
	out.Field(0).(*array.StringBuilder).Append(strings.Join(texts, ","))
	return nil
}

func wordsBlock(f goFunc) blocks.GoTransform {
	return blocks.GoTransform{
		From: "notes", Select: []string{"text"}, Func: f, Version: "1",
		Columns: []blocks.Column{{Name: "word", Type: "VARCHAR"}}, Into: pipeline.Table{Name: "words"},
	}
}

func digestBlock(f goFunc) blocks.GoTransform {
	return blocks.GoTransform{
		From: "notes", Select: []string{"text"}, GroupBy: []string{"author"}, Func: f, Version: "1",
		Columns: []blocks.Column{{Name: "texts", Type: "VARCHAR"}}, Into: pipeline.Table{Name: "digests", Key: []string{"author"}},
	}
}

func verdictsOf(t *testing.T, l *harness.Lake) map[string]step.Verdict {
	t.Helper()
	verdicts := map[string]step.Verdict{}
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		v, err := operate.Verify(t.Context(), r, nil, l.Options(schedule.Options{}), table.DefaultTolerance)
		for _, f := range v.Findings {
			verdicts[f.Target] = f.Verdict
		}
		return err
	}))
	return verdicts
}

func plannedBlocks(t *testing.T, l *harness.Lake) (planned []operate.BlockPlan) {
	t.Helper()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		plan, err := operate.Plan(t.Context(), r, nil, l.Options(schedule.Options{}), false)
		if err == nil {
			planned = plan.Pipelines[0].Blocks
		}
		return err
	}))
	return planned
}

func TestGoFunctionGetsOnlyChangedRows(t *testing.T) {
	var s spy
	block := wordsBlock(s.on(splitWords))
	l := harness.Of(t, block)
	l.Put(notes, noteRows("(1, 'ann', 'a b'), (2, 'ann', 'b'), (3, 'bob', 'c')"))
	l.Run()
	require.Equal(t, []string{"a b", "b", "c"}, s.take())

	l.Put(notes, noteRows("(1, 'ann', 'a d'), (2, 'ann', 'b'), (3, 'cy', 'c')"))
	require.Equal(t, "rows", l.Run().Block("words").Strategy)
	require.Equal(t, []string{"a b", "a d"}, s.take())
	require.Equal(t, []string{"delete|b", "insert|d"}, l.Feed("words", 1, 1))

	l.Put(notes, "SELECT * REPLACE ('dee' AS author), 1 AS extra FROM this")
	require.Equal(t, step.Unchanged, l.Run().Block("words").Strategy)
	require.Empty(t, s.take())

	block.Version = "2"
	l.Use(block)
	require.Equal(t, "the block's definition changed", l.Run().Block("words").Reason)
	require.Len(t, s.take(), 3)
	require.Equal(t, []string{"a", "b", "c", "d"}, l.Rows("words"))
}

func TestGoFunctionGetsOnlyChangedGroups(t *testing.T) {
	s := spy{whole: true}
	l := harness.Of(t, digestBlock(s.on(joinTexts)))
	l.Put(notes, noteRows("(1, 'ann', 'z'), (2, 'ann', 'a'), (3, 'bob', 'c'), (4, NULL, 'n'), (5, 'cy', 'x')"))
	l.Run()
	require.Equal(t, []string{"a; z", "c", "n", "x"}, s.take())

	l.Put(notes, noteRows("(1, 'ann', 'z'), (2, 'ann', 'a'), (3, NULL, 'c'), (4, NULL, 'n'), (5, 'cy', 'x')"))
	result := l.Run().Block("digests")
	require.Equal(t, "keys", result.Strategy)
	require.EqualValues(t, 2, result.Keys)
	require.Equal(t, []string{"c; n"}, s.take())
	require.Equal(t, []string{"NULL|c,n", "ann|a,z", "cy|x"}, l.Rows("digests"))
}

func TestGoTransformsEqualTheirSQL(t *testing.T) {
	testenv.Slow(t)
	keylessGroups, partitioned := digestBlock(splitWords), digestBlock(splitWords)
	keylessGroups.Into = pipeline.Table{Name: "spoken", DeletionVectors: true}
	partitioned.Into = pipeline.Table{Name: "parted", PartitionBy: []string{"author"}}
	l := harness.Of(t, wordsBlock(splitWords), digestBlock(joinTexts), keylessGroups, partitioned)
	const words = "unnest(list_filter(string_split(text, ' '), lambda w: w <> ''))"
	oracles := map[string]string{
		"words":   "SELECT " + words + " FROM (%s)",
		"digests": "SELECT author, string_agg(coalesce(text, '(null)'), ',' ORDER BY text) FROM (%s) GROUP BY author",
		"spoken":  "SELECT author, " + words + " FROM (%s)",
		"parted":  "SELECT nullif(author, ''), " + words + " FROM (%s)",
	}
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	row := func() string {
		return "(0, " + pick("'ann'", "'bob'", "'cy'", "''", "NULL") + ", " + pick("'a'", "'a a'", "'a b'", "''", "NULL") + ")"
	}
	rows := []string{row(), row(), row(), row(), row(), row()}
	for round := range 6 {
		for range 1 + round%2 {
			at := random.IntN(len(rows))
			rows = append(slices.Delete(rows, at, at+1), row(), rows[0])[:4+random.IntN(len(rows)-2)]
			l.WithTable("notes", func(ctx context.Context, in harness.Table) error {
				return in.Put(ctx, pipeline.Table{Name: "notes"}, noteRows(strings.Join(rows, ", ")), round == 4)
			})
		}
		outcome := l.Run()
		for name, oracle := range oracles {
			if round > 0 && name != "parted" {
				require.NotEqual(t, step.Reconcile, outcome.Block(name).Strategy, outcome.Block(name).Reason)
			}
			l.WithTable(name, func(ctx context.Context, out harness.Table) error {
				want, err := harness.Lines(ctx, out.Workspace.Session, fmt.Sprintf(oracle, noteRows(strings.Join(rows, ", "))))
				require.NoError(t, err)
				stored, err := out.Rows(ctx, out.Latest)
				require.NoError(t, err)
				got, err := harness.Lines(ctx, out.Workspace.Session, stored)
				require.Equal(t, want, got, "%s in round %d", name, round)
				return err
			})
		}
	}
}

func TestGoGroupsSpanBatchesWithNestedValues(t *testing.T) {
	l := harness.Of(t, blocks.GoTransform{
		From: "big", Select: []string{"n", "s", "m"}, GroupBy: []string{"g"}, Version: "1", Into: pipeline.Table{Name: "copied"},
		Columns: []blocks.Column{
			{Name: "n", Type: "BIGINT"}, {Name: "s", Type: "STRUCT(a BIGINT, b VARCHAR[])"}, {Name: "m", Type: "MAP(VARCHAR, BIGINT)"}, {Name: "place", Type: "BIGINT"},
		},
		Func: func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
			for row := range int(in.NumRows()) {
				for i, column := range in.Columns() {
					if err := out.Field(i).AppendValueFromString(column.ValueStr(row)); err != nil {
						return err
					}
				}
				out.Field(3).(*array.Int64Builder).Append(int64(row))
			}
			return nil
		},
	})
	l.Put(pipeline.Table{Name: "big"}, `SELECT n // 9000 AS g, n, CASE WHEN n % 7 > 0 THEN {'a': n, 'b': [n::VARCHAR, NULL]} END AS s, MAP {'k': n} AS m
		FROM range(19000) AS t(n) ORDER BY hash(n)`)
	l.Run()
	require.Equal(t, l.Rows("big", "*", "n % 9000"), l.Rows("copied"))
}

func TestGoRemovalThatMatchesNoRowReconciles(t *testing.T) {
	suffix := "-old"
	l := harness.Of(t, wordsBlock(func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
		for row := range int(in.NumRows()) {
			if in.Column(0).ValueStr(row)+suffix == "c-newer" {
				return errors.New("no more c")
			}
			out.Field(0).(*array.StringBuilder).Append(in.Column(0).ValueStr(row) + suffix)
		}
		return nil
	}))
	l.Put(notes, noteRows("(1, 'ann', 'a'), (2, 'ann', 'b'), (3, 'ann', 'c')"))
	l.Run()
	suffix = "-new"
	l.Put(notes, "FROM this WHERE id > 1")
	require.Contains(t, l.Run().Block("words").Reason, "does not match the stored rows")
	require.Equal(t, []string{"b-new", "c-new"}, l.Rows("words"))

	suffix = "-newer"
	l.Put(notes, "FROM this WHERE id = 2")
	require.Equal(t, step.Reconcile, l.Run().Block("words").Strategy)
	require.Equal(t, []string{"b-newer"}, l.Rows("words"))
}

func TestGoFeedColumns(t *testing.T) {
	s := spy{whole: true}
	block := digestBlock(s.on(func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
		var count, version int64
		var at arrow.Timestamp
		for row := range int(in.NumRows()) {
			if kind := in.Column(1).ValueStr(row); kind != "delete" && kind != "update_preimage" {
				count++
			}
			if in.Column(2).IsValid(row) {
				version, at = max(version, in.Column(2).(*array.Int64).Value(row)), max(at, in.Column(3).(*array.Timestamp).Value(row))
			}
		}
		if count > 0 {
			out.Field(0).(*array.Int64Builder).Append(count)
			out.Field(1).(*array.Int64Builder).Append(version)
			out.Field(2).(*array.TimestampBuilder).Append(at)
		}
		return nil
	}))
	block.Feed = true
	block.Columns = []blocks.Column{{Name: "notes", Type: "BIGINT"}, {Name: "version", Type: "BIGINT", Stamp: true}, {Name: "at", Type: "TIMESTAMPTZ", Stamp: true}}
	l := harness.Of(t, block)
	l.Put(notes, noteRows("(1, 'ann', 'a'), (2, 'ann', 'b'), (3, 'bob', 'c'), (4, 'cy', 'd')"))
	l.Run()
	require.Equal(t, []string{"a|insert|0; b|insert|0", "c|insert|0", "d|insert|0"}, s.take())

	l.Put(notes, noteRows("(1, 'ann', 'a'), (2, 'ann', 'x'), (3, 'bob', 'c'), (4, 'cy', 'd')"))
	l.Put(notes, noteRows("(1, 'ann', 'a'), (2, 'ann', 'y'), (4, 'cy', 'd')"))
	l.Put(notes, noteRows("(1, 'ann', 'a'), (2, 'ann', 'y'), (4, 'cy', 'd'), (5, 'dee', 'e')"))
	l.Run()
	require.Equal(t, []string{"a|(null)|(null); b|update_preimage|1; y|update_postimage|2", "c|delete|2", "e|insert|3"}, s.take())
	require.Equal(t, []string{"ann|2|2|" + commitMicros(t, l, "notes", 2), "cy|1|0|" + commitMicros(t, l, "notes", 0), "dee|1|3|" + commitMicros(t, l, "notes", 3)},
		l.Rows("digests", "author", "notes", "version", `epoch_us("at")`))

	// Batch sees every row as inserted at version 3, and must not stamp them so.
	before := l.Rows("digests")
	require.Equal(t, step.Equal, verdictsOf(t, l)["digests"])
	l.Batch()
	require.Equal(t, before, l.Rows("digests"))
	l.Put(notes, "FROM this WHERE id > 1")
	l.Batch()
	require.Equal(t, []string{"ann|1|4", "cy|1|0", "dee|1|3"}, l.Rows("digests", "author", "notes", "version"))

	tombstones := digestBlock(joinTexts)
	tombstones.Feed = true
	l.Use(tombstones)
	l.Run()
	l.Put(notes, "FROM this WHERE author <> 'cy'")
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, "group (author=cy): all its rows were removed")
}

func commitMicros(t *testing.T, l *harness.Lake, table string, version int64) (micros string) {
	t.Helper()
	l.WithTable(table, func(ctx context.Context, in harness.Table) error {
		commits, err := in.Log.Commits(ctx, version, version)
		if err == nil {
			micros = fmt.Sprint(commits[0].Timestamp.UnixMicro())
		}
		return err
	})
	return micros
}

func TestGoFunctionFaultsFailTheBlockAndChangeNothing(t *testing.T) {
	l := harness.Of(t, wordsBlock(splitWords))
	l.Put(notes, noteRows("(1, 'ann', 'a'), (2, 'bob', 'b')"))
	for _, c := range []struct {
		column, want string
		do           func(array.Builder)
	}{
		{"VARCHAR", "panic: boom", func(array.Builder) { panic("boom") }},
		{"VARCHAR", "ended its goroutine", func(array.Builder) { runtime.Goexit() }},
		{"VARCHAR", `1 values to the column "n" and 0 to "v"`, func(array.Builder) {}},
		{"VARCHAR", "is not UTF-8", func(b array.Builder) { b.(*array.StringBuilder).Append("\xff") }},
		{"DECIMAL(3,1)", "100.0 does not fit", func(b array.Builder) { b.(*array.Decimal128Builder).Append(decimal128.FromI64(1000)) }},
		{"STRUCT(a INT)", `0 values to their member "a"`, func(b array.Builder) { b.(*array.StructBuilder).Append(true) }},
		{"VARCHAR", "duplicate key", func(b array.Builder) { b.AppendNull() }},
	} {
		block := digestBlock(func(_ context.Context, _ arrow.Record, out *array.RecordBuilder) error {
			out.Field(0).AppendNull()
			c.do(out.Field(1))
			return nil
		})
		block.Columns, block.Into.Key = []blocks.Column{{Name: "n", Type: "INT"}, {Name: "v", Type: c.column}}, []string{"n"}
		l.Use(block, wordsBlock(splitWords))
		outcome, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, c.want)
		require.ErrorContains(t, err, "block digests")
		require.Equal(t, schedule.Succeeded, outcome.Block("words").Status)
	}
	require.Nil(t, l.Snapshot("digests"))
}

func TestGoTransformDeclarationsAreChecked(t *testing.T) {
	l := harness.Of(t, wordsBlock(splitWords))
	l.Put(notes, noteRows("(1, 'ann', 'a')"))
	for want, change := range map[string]func(*blocks.GoTransform){
		"no Version":           func(b *blocks.GoTransform) { b.Version = "" },
		"no Func":              func(b *blocks.GoTransform) { b.Func = nil },
		"no Columns":           func(b *blocks.GoTransform) { b.Columns = nil },
		"set GroupBy":          func(b *blocks.GoTransform) { b.Feed = true },
		"needs Feed":           func(b *blocks.GoTransform) { b.Columns[0].Stamp = true },
		"INTERVAL":             func(b *blocks.GoTransform) { b.Columns[0].Type = "INTERVAL" },
		"is reserved":          func(b *blocks.GoTransform) { b.Columns[0].Name = "_commit_version" },
		"Atlas fills in":       func(b *blocks.GoTransform) { b.GroupBy = []string{"WORD"} },
		"neither in GroupBy":   func(b *blocks.GoTransform) { b.Into.Key = []string{"id"} },
		`is no column "title"`: func(b *blocks.GoTransform) { b.Select = []string{"title"} },
	} {
		block := wordsBlock(splitWords)
		change(&block)
		l.Use(block)
		_, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.Usage, fault.Of(err), want)
	}
}

func TestGoTransformPlanAndVerify(t *testing.T) {
	var s spy
	l := harness.Of(t, wordsBlock(s.on(splitWords)), digestBlock(joinTexts), blocks.Transform{SQL: "SELECT nothing FROM words", Into: pipeline.Table{Name: "later"}})
	l.Put(notes, noteRows("(1, 'ann', 'a b')"))
	planned := plannedBlocks(t, l)
	require.Equal(t, []string{"rows", "keys", "first run"}, []string{planned[0].Strategy, planned[1].Strategy, planned[0].Reconciles})
	require.ErrorContains(t, planned[2].Error.Err(), "nothing")
	require.Empty(t, s.take())

	l.Use(wordsBlock(splitWords), digestBlock(joinTexts))
	l.Run()
	l.Put(notes, noteRows("(1, 'ann', 'c')"))
	l.Put(pipeline.Table{Name: "words"}, "FROM this WHERE word = 'a'")
	require.Equal(t, map[string]step.Verdict{"words": step.Different, "digests": step.Equal}, verdictsOf(t, l))
}

func TestFeedHasTheChangeOfAZerosSign(t *testing.T) {
	s := &spy{}
	l := harness.Of(t, blocks.GoTransform{
		From: "prices", Select: []string{"price"}, GroupBy: []string{"id"}, Feed: true, Version: "1",
		Func:    s.on(func(context.Context, arrow.Record, *array.RecordBuilder) error { return nil }),
		Columns: []blocks.Column{{Name: "n", Type: "BIGINT"}}, Into: pipeline.Table{Name: "seen"},
	})
	l.Put(prices, zeroPrice(""))
	l.Run()
	s.take()
	l.Put(prices, zeroPrice("-"))
	l.Run()
	require.Equal(t, []string{"-0|update_postimage|1", "0|update_preimage|1"}, s.take())
}
