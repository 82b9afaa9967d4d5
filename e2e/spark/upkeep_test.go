package spark_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// compactOn compacts the table t thoroughly.
func compactOn(t *testing.T, address string, l *harness.Lake) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		log, err := r.Lake.Table(ctx, "t")
		require.NoError(t, err)
		return r.InWorkspaceOn(ctx, address, func(ws *table.Workspace) error {
			_, err := ws.Open("t", log).Compact(ctx, l.Snapshot("t"), table.Thorough, func(delta.File) bool { return true })
			return err
		})
	}))
}

// By their types, these rows would fill two files.
func TestCompactionOnSparkGoesByTheRowsTrueSize(t *testing.T) {
	address, l := sparktest.Address(t), harness.New(t)
	for _, rows := range []string{"120000", "120001"} {
		l.Put(keyed("t"), "SELECT range AS id, NULL::VARCHAR[][] AS a, NULL::VARCHAR[][] AS b FROM range("+rows+")")
	}
	require.Len(t, l.Snapshot("t").Files, 2)
	compactOn(t, address, l)
	assert.Len(t, l.Snapshot("t").Files, 1)
}

func TestCompactionOnSparkDropsVectorsAndKeepsRows(t *testing.T) {
	address, l := sparktest.Address(t), harness.New(t)
	decl := pipeline.Table{Name: "t", Key: []string{"id"}, PartitionBy: []string{"part"}, DeletionVectors: true}
	l.Put(decl, "SELECT range AS id, ['a/b', NULL][1 + range % 2] AS part, 0 AS v FROM range(1000)")
	l.Put(decl, "SELECT id, part, if(id < 4, 1, 0) AS v FROM this")
	before := l.Rows("t")
	require.Len(t, l.Snapshot("t").Files, 4)
	compactOn(t, address, l)
	assert.Equal(t, before, l.Rows("t"))
	snap := l.Snapshot("t")
	require.Len(t, snap.Files, 2)
	for _, f := range snap.Files {
		assert.Nil(t, f.DeletionVector)
		assert.Contains(t, f.Path, "/part-", "Spark wrote it")
		assert.Contains(t, f.Stats, `"numRecords":500`)
	}
	assert.Empty(t, l.Feed("t", snap.Version, snap.Version))
}

func TestGoFunctionsSeeRowsFromSpark(t *testing.T) {
	even := check.Func("even", "1", func(_ context.Context, rows arrow.Record) ([]bool, error) {
		good := make([]bool, rows.NumRows())
		for i := range good {
			good[i] = strings.ContainsAny(rows.Column(0).ValueStr(i), "02468")
		}
		return good, nil
	})
	l := harness.Of(t, blocks.Validate{From: "src", Into: pipeline.Table{Name: "out"}, Checks: []check.Check{even}})
	l.Put(keyed("src"), "SELECT range AS id FROM range(5)")
	l.Must(on(sparktest.Address(t)))
	assert.Equal(t, []string{"0", "2", "4"}, l.Rows("out"))
	assert.Equal(t, []string{"1", "3"}, l.Rows("out_quarantine", "id"))
	assert.Empty(t, l.Files("scratch/"))
}

func TestRejectedRowsLeaveNoFiles(t *testing.T) {
	l := harness.Of(t, blocks.Transform{SQL: "SELECT 7 AS id FROM src", Into: keyed("out")})
	l.Put(keyed("src"), "SELECT range AS id FROM range(2)")
	_, err := l.Try(on(sparktest.Address(t)))
	assert.Equal(t, fault.Rejected, fault.Of(err))
	assert.ErrorContains(t, err, "id=7")
	assert.Empty(t, l.Files("tables/out/"))
	assert.Empty(t, l.Files("scratch/"))
}

func TestVacuumRemovesWhatAKilledStepLeft(t *testing.T) {
	for _, uri := range []string{t.TempDir(), storetest.GCS(t)} {
		l := harness.Of(t, blocks.Transform{SQL: "SELECT 1 AS id FROM src", Into: keyed("out")})
		l.URI = uri
		l.Put(keyed("src"), "SELECT 1 AS id")
		l.Run()
		data := "tables/out/" + delta.NewDataFolder()
		left := []string{
			data + "/_temporary/0/_temporary/attempt_0/part-00000.parquet", data + "/_SUCCESS",
			"tables/out/" + delta.NewChangeFolder() + "/p0=va/part-00000.parquet", lake.NewScratch(time.Now()) + "/engine/rows/1/part-00000.parquet",
		}
		kept := []string{"scratch/notes.txt", "tables/out/atlas-notes/a.parquet"}
		for _, name := range append(left, kept...) {
			l.Write(name, "x")
		}
		vacuum := func(days time.Duration) map[string]string {
			require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
				_, err := operate.VacuumLake(t.Context(), r, operate.VacuumOptions{Now: time.Now().Add(days * 24 * time.Hour)}, 90*24*time.Hour)
				return err
			}))
			return l.Files("")
		}
		early, late := vacuum(0), vacuum(8)
		for _, name := range left {
			assert.Contains(t, early, name)
			assert.NotContains(t, late, name)
		}
		for _, name := range kept {
			assert.Contains(t, late, name)
		}
		_, err := os.Stat(filepath.Join(uri, data))
		assert.ErrorIs(t, err, os.ErrNotExist, "the empty folder stays")
		assert.Equal(t, []string{"1"}, l.Rows("out"))
	}
}
