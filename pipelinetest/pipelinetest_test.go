package pipelinetest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

func of(blocks ...pipeline.Block) pipeline.Pipeline {
	return pipeline.Pipeline{Name: "p", Blocks: blocks}
}

// recorder keeps a test's failures instead of failing it.
type recorder struct {
	testing.TB
	failures []string
}

type stopped struct{}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	panic(stopped{})
}

func fatality(t *testing.T, work func(testing.TB)) string {
	t.Helper()
	r := &recorder{TB: t}
	require.PanicsWithValue(t, stopped{}, func() { work(r) })
	return r.failures[0]
}

type forbiddenWriter struct{ t *testing.T }

func (w forbiddenWriter) Write(context.Context, sink.Load) error {
	w.t.Error("the real sink was called")
	return nil
}

func TestNothingRealIsTouched(t *testing.T) {
	outside := t.TempDir()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the real server was called") }))
	defer server.Close()
	t.Setenv("ATLAS_REPLICA_URL", "sqlite:"+filepath.Join(outside, "replica.db"))
	t.Setenv("ATLAS_SCRATCH", filepath.Join(outside, "missing"))
	t.Setenv("STORAGE_EMULATOR_HOST", server.Listener.Addr().String())
	t.Setenv("PUBSUB_EMULATOR_HOST", server.Listener.Addr().String())
	p := of(
		&blocks.Ingest{From: source.CSV{Path: server.URL + "/v1/web.csv?key=1", HeaderSecret: "TOKEN"}, Into: pipeline.Table{Name: "web"}},
		blocks.Ingest{From: source.CSV{Path: "gs://bucket/in/*.csv"}, Into: pipeline.Table{Name: "cloud", URI: "gs://bucket/cloud"}},
		blocks.Transform{
			SQL:  "FROM web UNION ALL FROM cloud UNION ALL FROM theirs",
			Into: pipeline.Table{Name: "both_", Key: []string{"id"}, URI: filepath.Join(outside, "both")},
		},
		blocks.Replicate{From: "both_", To: sink.Database{Table: "all"}},
		blocks.Replicate{From: "both_", To: sink.PubSub{Project: "project", Topic: "topic"}},
		&blocks.Replicate{From: "both_", To: sink.Custom{Name: "mine", Secrets: []string{"KEY"}, Writer: forbiddenWriter{t}}},
	)
	p.Tables = []pipeline.Table{{Name: "theirs", URI: filepath.Join(outside, "theirs")}}
	lake := pipelinetest.New(t, p)
	lake.DeliverAll(fstest.MapFS{"web.csv": {Data: []byte("id\n1\n")}, "in/a.csv": {Data: []byte("id\n2\n")}})
	lake.Put("theirs", "SELECT 3 AS id")
	lake.Run()
	lake.Put("theirs", "FROM theirs UNION ALL SELECT 4")
	lake.Run()
	lake.AssertEqualsBatch()
	lake.Batch()
	require.Equal(t, []string{"1", "2", "3", "4"}, lake.Rows("both_"))
	left, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestSecretsOfTheEnvironmentAreNotSeen(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	t.Setenv("SHOP_URL", "postgres://user@"+server.Listener.Addr().String()+"/shop")
	lake := pipelinetest.New(t, of(
		blocks.Ingest{From: source.Postgres{URLSecret: "SHOP_URL", Table: "orders"}, Into: pipeline.Table{Name: "orders", Key: []string{"id"}}},
		blocks.History{From: "orders", Into: pipeline.Table{Name: "past"}},
		blocks.Replicate{From: "past", To: sink.Database{Table: "past"}, Key: []string{"id"}},
	))
	require.ErrorContains(t, lake.Try(pipelinetest.Options{}), "needs the environment variable SHOP_URL")

	lake.Put("orders", "SELECT 1 AS id, 'new' AS status")
	lake.Run()
	lake.Put("orders", "SELECT id, 'paid' AS status FROM orders")
	require.ErrorContains(t, lake.Try(pipelinetest.Options{}), "duplicate key")
	require.Equal(t, []string{"new|false", "paid|true"}, lake.Rows("SELECT status, _valid_to IS NULL FROM past;"))
	lake.AssertEqualsBatch()
}

func TestAssertEqualsBatchCatchesAFunctionThatDependsOnItsBatch(t *testing.T) {
	r := &recorder{TB: t}
	lake := pipelinetest.New(r, of(blocks.GoTransform{
		From: "numbers", Version: "1", Columns: []blocks.Column{{Name: "total", Type: "BIGINT"}}, Into: pipeline.Table{Name: "totals"},
		Func: func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
			out.Field(0).(*array.Int64Builder).Append(in.NumRows())
			return nil
		},
	}))
	lake.Put("numbers", "FROM range(2)")
	lake.Run()
	lake.AssertEqualsBatch()
	require.Empty(t, r.failures)
	lake.Put("numbers", "FROM range(3)")
	lake.Run()
	lake.AssertEqualsBatch()
	require.Len(t, r.failures, 1)
	require.Contains(t, r.failures[0], "totals differs from what a batch run gives: 1 rows are missing and 2 are extra\n\tmissing: total=3")
	require.Equal(t, []string{"1", "2"}, lake.Rows("totals"))
}

func TestTheGuardHoldsUnlessLifted(t *testing.T) {
	lake := pipelinetest.New(t, of(blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: pipeline.Table{Name: "ids"}}))
	lake.Deliver("a.csv", "id\n1\n2\n")
	lake.Deliver("b.csv", "id\n3\n")
	lake.Run()
	lake.Withdraw("a.csv")
	require.ErrorContains(t, lake.Try(pipelinetest.Options{}), "would remove 2 of its 3 rows")
	require.NoError(t, lake.Try(pipelinetest.Options{AllowShrink: []string{"ids"}}))
	require.Equal(t, []string{"3"}, lake.Rows("ids"))
}

func TestMistakesFailTheTest(t *testing.T) {
	replicate := blocks.Replicate{From: "a", To: sink.Database{Table: "a"}}
	require.Contains(t, fatality(t, func(tb testing.TB) { pipelinetest.New(tb, of(blocks.Replicate{From: "a", To: sink.Database{}})) }), "sink.Database.Table")
	require.Contains(t, fatality(t, func(tb testing.TB) { pipelinetest.New(tb, of(struct{ blocks.Replicate }{replicate})) }), "cannot be cut off")
	require.Contains(t, fatality(t, func(tb testing.TB) { pipelinetest.New(tb, of(replicate)).Run() }), "unknown table a")
	require.Contains(t, fatality(t, func(tb testing.TB) { pipelinetest.New(tb).Rows("gold.none") }), "table gold.none")
	require.Contains(t, fatality(t, func(tb testing.TB) { pipelinetest.New(tb).Deliver("../out.csv", "") }), "escapes")
}

func TestPutStandsInForOneModel(t *testing.T) {
	files := fstest.MapFS{"models/a.sql": {Data: []byte("SELECT 1 AS n")}, "models/b.sql": {Data: []byte("SELECT n + 1 AS n FROM a")}}
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "p", Blocks: []pipeline.Block{blocks.Models{Files: files}}})
	lake.Put("a", "SELECT 5 AS n")
	lake.Run()
	require.Equal(t, []string{"6"}, lake.Rows("b"))
}
