package spark_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
)

func TestCheckReadsNothing(t *testing.T) {
	cluster := toSpark(t)
	s := sessionOf(t, connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.False(t, executes(r))
		cluster.ServeHTTP(w, r)
	})))
	rows, err := s.Scan(t.Context(), engine.Plain(ids, filepath.Join(t.TempDir(), "absent.parquet")))
	require.NoError(t, err)
	require.NoError(t, s.Define(t.Context(), "gold.t", rows))

	require.NoError(t, s.Check(t.Context(), "WITH c AS (SELECT id, random() FROM gold.t) SELECT * FROM c JOIN c d USING (id)"))
	err = s.Check(t.Context(), "SELECT mode(id) FROM gold.t")
	require.ErrorIs(t, err, engine.ErrUnsupported)
	assert.ErrorContains(t, err, "mode(long)")
	require.ErrorIs(t, s.Check(t.Context(), "SELECT sum(random()) FROM gold.t"), engine.ErrUnsupported, "Spark's own refusal")
	err = s.Check(t.Context(), "SELECT absent FROM gold.t")
	require.ErrorContains(t, err, "absent")
	assert.NotErrorIs(t, err, engine.ErrUnsupported, "it is wrong on any engine")
}

type counted struct {
	io.ReadCloser
	bytes *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func TestRowsCrossTheConnectionOnlyWhenAskedFor(t *testing.T) {
	const count = 200_000
	var bytes atomic.Int64
	cluster := toSpark(t)
	cluster.ModifyResponse = func(r *http.Response) error {
		r.Body = counted{r.Body, &bytes}
		return nil
	}
	s := sessionOf(t, connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		r.Body = counted{r.Body, &bytes}
		cluster.ServeHTTP(w, r)
	})))
	ctx := t.Context()
	files, err := s.Write(ctx, fmt.Sprintf("SELECT * FROM range(%d) t(id)", count), engine.Layout{Dir: filepath.Join(t.TempDir(), "rows"), Columns: ids})
	require.NoError(t, err)

	// Masks of this size are joined from files.
	even := roaring64.New()
	for row := uint64(0); row < count; row += 2 {
		even.Add(row)
	}
	scan := engine.Plain(ids, files[0].Path, files[0].Path)
	scan.RowIDs, scan.Files[0].Except, scan.Files[1].Only = true, even, even
	rows, err := s.Scan(ctx, scan)
	require.NoError(t, err)
	kept, err := s.Materialize(ctx, rows)
	require.NoError(t, err)
	assert.EqualValues(t, count, kept.Rows)
	assert.Less(t, bytes.Load(), int64(count/4))

	streamed := 0
	require.NoError(t, s.Query(ctx, fmt.Sprintf("SELECT %s - id, id %% 2 FROM (%s)", engine.RowID, kept.SQL), func(row []*string) error {
		if got := *row[0] + "|" + *row[1]; got != "0|1" && got != fmt.Sprint(1<<engine.RowBits, "|0") {
			return fmt.Errorf("the row %s is masked, or has the wrong id", got)
		}
		streamed++
		return nil
	}))
	assert.Equal(t, count, streamed)
	assert.Greater(t, bytes.Load(), int64(count))
}

func TestSparksOwnSQLReadsTablesByName(t *testing.T) {
	s, ctx := remote(t), t.Context()
	require.NoError(t, s.Define(ctx, "gold.things", "SELECT * FROM (VALUES (1, 'a'), (2, 'b')) t(id, \"the name\")"))
	require.NoError(t, s.Define(ctx, "other", "SELECT 2 AS id, {'things': 7} AS gold"))
	for statement, want := range map[string]string{
		"-- gold.things\nSELECT max_by(`the name`, id), 'from gold.things' FROM Gold.Things; -- end":      "b|from gold.things",
		"SELECT gold.things.id FROM gold.things WHERE things.id > 1":                                      "2",
		"SELECT t.id, gold.things FROM other, `gold`.`things` t WHERE t.id = other.id":                    "2|7",
		"WITH other AS (SELECT 1 AS id) SELECT id FROM other JOIN gold.things USING (id)":                 "1",
		"SELECT count(*) FROM (SELECT * FROM gold.things) WHERE id IN (SELECT id FROM other)":             "1",
		"SELECT array(1.5), named_struct('d', DATE '2024-02-29'), hour(TIMESTAMP '2024-01-01 23:00:00Z')": "[1.5]|{'d': 2024-02-29}|23",
	} {
		rows, err := s.AdoptNative(ctx, statement)
		if assert.NoError(t, err, statement) {
			assert.Equal(t, []string{want}, lines(t, s, rows), statement)
		}
	}
	for statement, want := range map[string]string{
		"SELECT * FROM gold.absent":           "TABLE_OR_VIEW_NOT_FOUND",
		"SET spark.sql.ansi.enabled = false":  "PARSE_SYNTAX_ERROR",
		"SELECT INTERVAL 1 DAY AS length":     `column "length": a table cannot hold`,
		"SELECT 1 AS id, 2 AS ID FROM other ": "two columns are named",
	} {
		_, err := s.AdoptNative(ctx, statement)
		assert.ErrorContains(t, err, want, statement)
	}
}

func TestValuesThatSparkWouldReadOtherwiseFailTheQuery(t *testing.T) {
	w := newTwins(t)
	w.define("edges", "SELECT 'infinity'::DATE AS never, '-infinity'::TIMESTAMPTZ AS ever")
	for query, want := range map[string]string{
		"SELECT x::INTEGER FROM (VALUES ('1_000')) t(x)":               "cannot convert 1_000 to integer as DuckDB would",
		"SELECT TRY_CAST(x AS DATE) FROM (VALUES ('2024/01/02')) t(x)": "cannot convert 2024/01/02 to date",
		"SELECT year(never) FROM edges":                                "infinite date",
		"SELECT ever::DATE FROM edges":                                 "infinite date",
	} {
		assert.NotEmpty(t, lines(t, w.local, query))
		_, err := table(t.Context(), w.spark, query)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPartitionValueThatIsTooLongForAFolder(t *testing.T) {
	s := sessionOf(t, connect(t, spark.Options{Address: sparktest.Address(t)}))
	columns := schema.Schema{{Name: "id", Type: schema.Of(schema.Integer)}, {Name: "label", Type: schema.Of(schema.String)}}
	write := func(length int) error {
		_, err := s.Write(t.Context(), "SELECT 1 AS id, '"+strings.Repeat("x", length)+"' AS label",
			engine.Layout{Dir: filepath.Join(t.TempDir(), "out"), Columns: columns, PartitionBy: []string{"label"}})
		return err
	}
	require.NoError(t, write(251))
	require.ErrorContains(t, write(252), `the partition column "label" is too long`)
}
