package quality

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/provenance"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/trace"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// traced returns a trace, and a line for each of its changes.
func traced(t *testing.T, l *harness.Lake, name string, key ...string) (found trace.Trace, lines []string) {
	t.Helper()
	found, err := l.Trace(name, trace.Request{Key: key})
	require.NoError(t, err)
	text := func(value *string) string {
		if value == nil {
			return ""
		}
		return *value
	}
	for _, c := range found.Changes {
		line := fmt.Sprint(c.Version, " ", c.Type)
		for _, column := range c.Columns {
			line += fmt.Sprintf(" %s:%s>%s", column.Name, text(column.Before), text(column.After))
		}
		lines = append(lines, line)
	}
	return found, lines
}

func TestTraceFollowsARowThroughEveryKindOfCommit(t *testing.T) {
	t.Parallel()
	into := raw
	into.DeletionVectors = true
	l := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "a.csv"}, Into: into}, gate(positive))
	load := func(rows string, o schedule.Options) string {
		l.Deliver("a.csv", rows)
		return l.Must(o).Runs[0].ID
	}
	load("id,n\n1,5\n2,5\n3,5\n", schedule.Options{})
	second := load("id,n\n1,6\n2,5\n3,5\n", schedule.Options{Revision: "abc"})
	load("id,n\n1,6\n2,7\n3,5\n", schedule.Options{Batch: true})
	load("id,n,note\n1,6,marker\n2,7,\n3,5,\n", schedule.Options{})
	l.Deliver("a.csv", "id,n,note\n2,7,\n3,5,\n4,1,\n")
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		response, _ := r.Execute(t.Context(), schedule.Request{Step: schedule.Block, Pipeline: harness.Name, Block: raw.Name, Options: l.Options(schedule.Options{})})
		return response.Error.Err()
	}))
	l.WithTable(raw.Name, func(ctx context.Context, t harness.Table) error {
		if _, err := t.Compact(ctx, t.Latest, table.Thorough, table.Holds(t.Latest, pipeline.Slice{})); err != nil {
			return err
		}
		commits, err := t.Log.History(ctx, 0)
		for _, c := range commits {
			if strings.Contains(c.Info.UserMetadata, "marker") {
				return fmt.Errorf("version %d names a value", c.Version)
			}
		}
		if err == nil {
			_, err = t.Log.Restore(ctx, 1)
		}
		return err
	})
	require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines", harness.Name, "runs")))

	found, lines := traced(t, l, raw.Name, "ID=1")
	require.Equal(t, []string{"0 insert id:>1 n:>5", "1 update n:5>6", "3 update note:>marker", "4 delete id:1> n:6> note:marker>", "6 insert id:>1 n:>6"}, lines)
	require.Nil(t, found.Cut)
	require.Len(t, found.Rows, 1)
	made := found.Changes[1].Provenance
	require.Equal(t, []string{second, "abc", "cdc", l.Source, "a.csv"}, []string{made.Run, made.Revision, made.Mode, made.Source, made.Files[0].Name})
	require.Len(t, made.Files[0].Checksum, 8)
	require.Equal(t, []string{"", provenance.Alone}, []string{found.Changes[3].Provenance.Run, found.Changes[3].Provenance.Mode})
	require.Nil(t, found.Changes[4].Provenance)
	_, lines = traced(t, l, raw.Name, "id=3")
	require.Equal(t, []string{"0 insert id:>3 n:>5"}, lines)
	found, _ = traced(t, l, good, "id=1")
	require.Equal(t, []provenance.Input{{Table: raw.Name, Version: 1}}, found.Changes[1].Provenance.Inputs)

	found, err := l.Trace(raw.Name, trace.Request{Key: []string{"id=1"}, Limit: 2})
	require.NoError(t, err)
	require.Len(t, found.Changes, 2)
	require.EqualValues(t, 3, found.Cut.Version)

	branch := l.Twin()
	branch.Deliver("a.csv", "id,n\n1,9\n2,5\n3,5\n")
	branch.Must(schedule.Options{Base: l.URI})
	found, lines = traced(t, branch, raw.Name, "id=1")
	require.Equal(t, "7 update n:6>9", lines[len(lines)-1])
	require.EqualValues(t, 3, found.Cut.Version, "a branch copies the versions that have yet to be read")
	require.Contains(t, found.Cut.Reason, l.URI)
}

func TestTraceTakesKeysOfAnyType(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	decl := pipeline.Table{Name: "odd", Key: []string{`a="b`, "day", "price", "at", "bytes", "list", "ok", "gap"}, PartitionBy: []string{"day"}}
	for n := range 2 {
		l.Put(decl, fmt.Sprintf(`SELECT 'x'' OR 1=1 --' AS "a=""b", DATE '2024-01-31' AS day, CAST(price AS DECIMAL(5,2)) AS price, TIMESTAMPTZ '2024-01-31 10:00:00+00' AS "at",
			'\xAA'::BLOB AS bytes, [1, 2] AS list, true AS ok, NULL::INT AS gap, %d AS n FROM (VALUES (1.5), (2)) AS t(price)`, n))
	}
	key := []string{`a="b=x' OR 1=1 --`, "day=2024-01-31", "at=2024-01-31T11:00:00+01:00", `bytes=\xAA`, "list=[1,2]", "ok=true", "price=1.5"}
	found, err := l.Trace("odd", trace.Request{Key: key, Null: []string{"gap"}})
	require.NoError(t, err)
	require.Len(t, found.Changes, 2)
	require.Equal(t, []trace.Column{{Name: "n", Before: new("0"), After: new("1")}}, found.Changes[1].Columns)
	found, lines := traced(t, l, "odd", "day=2024-01-31")
	require.Equal(t, []string{"1 update n:0>1", "1 update n:0>1"}, lines[2:])
	require.NotEqual(t, found.Changes[2].Key, found.Changes[3].Key)
	_, lines = traced(t, l, "odd", `a="b=y' OR '1'='1`)
	require.Empty(t, lines)
	for arg, problem := range map[string]string{"price=1.499": "cannot hold", "day=soon": "cannot hold", "n=1": "its key is", "day": "COLUMN=VALUE"} {
		_, err := l.Trace("odd", trace.Request{Key: []string{arg}})
		requireFault(t, err, fault.Usage, problem)
	}

	for _, rows := range []string{"(1, 1), (2, 1)", "(1, 2), (2, 1)", "(1, 2), (1, 2), (2, 1)"} {
		l.Put(codes, "FROM (VALUES "+rows+") AS t(id, n)")
	}
	_, lines = traced(t, l, codes.Name, "id=1")
	require.Equal(t, []string{"0 insert id:>1 n:>1", "1 update n:1>2", "2 insert id:>1 n:>2"}, lines)
}

func TestTraceNeedsOnlyTheKeysFilesAndSaysWhereTheyEnd(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	decl := pipeline.Table{Name: raw.Name, Key: raw.Key, PartitionBy: raw.Key}
	remove := func(pattern string) {
		paths, err := filepath.Glob(filepath.Join(l.URI, "tables", raw.Name, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			require.NoError(t, os.RemoveAll(path))
		}
	}
	l.Put(decl, "FROM (VALUES (1, 0), (2, 0)) AS t(id, n)")
	first := l.Snapshot(raw.Name).Files
	for n := 1; n <= 2; n++ {
		l.Put(decl, fmt.Sprintf("FROM (VALUES (1, %d), (2, %[1]d)) AS t(id, n)", n))
	}
	remove("id=2")
	remove("_change_data")
	found, lines := traced(t, l, raw.Name, "id=1")
	require.Len(t, lines, 3)
	require.Nil(t, found.Cut)

	for _, f := range first {
		require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "tables", raw.Name, f.Path)))
	}
	found, lines = traced(t, l, raw.Name, "id=1")
	require.Equal(t, []string{"2 update n:1>2"}, lines)
	require.Equal(t, &trace.Cut{Version: 1, Reason: "its files have been vacuumed or deleted"}, found.Cut)

	l.WithTable(raw.Name, func(ctx context.Context, t harness.Table) error { return t.Log.Checkpoint(ctx, t.Latest) })
	remove("_delta_log/*0.json")
	found, lines = traced(t, l, raw.Name, "id=1")
	require.Empty(t, lines)
	require.Len(t, found.Rows, 1)
	require.Equal(t, &trace.Cut{Version: 2, Reason: "the log goes back no further"}, found.Cut)
}

func TestProvenanceIsBoundedAndHoldsNoVersionOfACustomSource(t *testing.T) {
	objects := []schedule.Object{{Name: "api", Generation: "4711", Checksum: "version 4711"}}
	for range 100 {
		objects = append(objects, schedule.Object{Name: "token/" + strings.Repeat("é", 1000), Checksum: "0000abcd"})
	}
	p := provenance.Provenance{Pipeline: "p", Inputs: []provenance.Input{{Table: "t"}}}
	p.SetFiles(objects)
	text := p.Encode(strings.NewReplacer("token", "[SECRET]").Replace)
	require.LessOrEqual(t, len(text), 8<<10)
	require.Contains(t, text, fmt.Sprintf(`"more_files":%d`, len(objects)-strings.Count(text, `"name"`)))
	require.NotRegexp(t, "4711|token", text)
}

func TestErasureIsNotCreditedToABlock(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	l.Put(raw, "FROM (VALUES (1, 1), (2, 1)) AS t(id, n)")
	l.WithTable(raw.Name, func(ctx context.Context, t harness.Table) error {
		e, err := t.Expunction(ctx, t.Latest, func(rows string) (string, error) { return "SELECT * FROM (" + rows + ") WHERE id = 1", nil }, false)
		if err == nil {
			_, err = e.Commit(ctx, map[string]int64{position.CommitTxn(harness.Name): 1})
		}
		return err
	})
	found, lines := traced(t, l, raw.Name, "id=1")
	require.Equal(t, "1 delete id:1> n:1>", lines[1])
	require.Nil(t, found.Changes[1].Provenance)
}

func TestTraceKeepsItsTimesInACopyOfTheLake(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	l.Put(raw, "SELECT 1 AS id, 1 AS n")
	copied := time.Now().Add(24 * time.Hour)
	require.NoError(t, os.Chtimes(filepath.Join(l.URI, "tables", raw.Name, "_delta_log", "00000000000000000000.json"), copied, copied))
	found, _ := traced(t, l, raw.Name, "id=1")
	require.WithinDuration(t, time.Now(), found.Changes[0].Time, time.Hour)
}

func TestTraceTellsRowsApartUnderAnEarlierKey(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	for n, key := range [][]string{{"id"}, {"id"}, {"region", "id"}} {
		l.Put(pipeline.Table{Name: raw.Name, Key: key}, fmt.Sprintf("FROM (VALUES (1, 'a', %d), (2, 'a', %[1]d)) AS t(id, region, n)", n))
	}
	found, lines := traced(t, l, raw.Name, "region=a")
	require.Equal(t, []string{"1 update n:0>1", "1 update n:0>1"}, lines[2:4])
	require.NotEqual(t, found.Changes[2].Key, found.Changes[3].Key)
}

func TestTraceSeesAColumnDroppedInTheLogAlone(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	l.Put(raw, "SELECT 1 AS id, 5 AS n")
	metadata := l.Snapshot(raw.Name).Metadata
	commit := fmt.Sprintf(`{"metaData":{"id":%q,"format":{"provider":"parquet"},"partitionColumns":[],"configuration":{},"schemaString":%q}}`,
		metadata.ID, `{"type":"struct","fields":[{"name":"id","type":"integer","nullable":true,"metadata":{}}]}`)
	require.NoError(t, os.WriteFile(filepath.Join(l.URI, "tables", raw.Name, "_delta_log", "00000000000000000001.json"), []byte(commit), 0o600))
	_, lines := traced(t, l, raw.Name, "id=1")
	require.Equal(t, []string{"0 insert id:>1 n:>5", "1 update n:5>"}, lines)
}
