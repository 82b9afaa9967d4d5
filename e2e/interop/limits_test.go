package interop_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// wideIntegers has neighbours that differ by more than 32 bits hold, and too many values for a dictionary.
const wideIntegers = "SELECT id, ((hash(id) % 3600000000)::BIGINT - 1800000000)::INTEGER AS n FROM range(10000) AS r(id)"

func peerReadsWideIntegers(t *testing.T, p *peer) {
	l, j, decl := harness.New(t), newJudge(t), pipeline.Table{Name: "wide"}
	l.Put(decl, wideIntegers)
	j.same(wideIntegers, p.read(t, request{Op: "query", Table: filepath.Join(l.URI, "tables", decl.Name), SQL: "SELECT * FROM t"}), "the rows")
}

func peerReadsEveryPartitionType(t *testing.T, p *peer) {
	l, j, decl := harness.New(t), newJudge(t), pipeline.Table{Name: "parts"}
	var items []string
	for i, kind := range primitives {
		name := fmt.Sprint("p", i)
		decl.PartitionBy = append(decl.PartitionBy, name)
		items = append(items, fmt.Sprintf("[%s][id]::%s AS %s", sqltext.List(sqltext.Map(kind.extremes, sqltext.Text)), kind.name, name))
	}
	rows := "SELECT id, " + sqltext.List(items) + " FROM range(9) AS r(id)"
	l.Put(decl, rows)
	j.same(rows, p.read(t, request{Op: "query", Table: filepath.Join(l.URI, "tables", decl.Name), SQL: "SELECT * FROM t"}), "the rows")
	j.same(rows, readBack(t, l, decl.Name), "the rows that Atlas reads")
}

func TestTheParquetVersionOfATable(t *testing.T) {
	t.Parallel()
	l, j, decl := harness.New(t), newJudge(t), pipeline.Table{Name: "numbers"}
	l.Put(decl, "SELECT 0::BIGINT AS id")
	write := func(version string) (err error) {
		l.WithTable(decl.Name, func(ctx context.Context, t harness.Table) error {
			t.Latest, err = t.Log.Commit(ctx, t.Latest, delta.Change{
				Define: &delta.Definition{Schema: t.Latest.Schema, Configuration: map[string]string{"delta.parquet.format.version": version}},
			})
			if err == nil {
				err = t.Put(ctx, decl, "FROM range(10000) AS r(id)", true)
			}
			return nil
		})
		return err
	}
	for version, encoding := range map[string]string{"1.0.0": "PLAIN", "2.12.0": "DELTA_BINARY_PACKED"} {
		require.NoError(t, write(version))
		path := filepath.Join(l.URI, "tables", decl.Name, l.Snapshot(decl.Name).Files[0].Path)
		j.same("SELECT '"+encoding+"' AS encodings", "SELECT encodings FROM parquet_metadata("+sqltext.Text(path)+")", version)
	}
	assert.ErrorContains(t, write("2"), `table numbers: property delta.parquet.format.version is "2"`)
}

func TestPartitionValuesThatOthersCannotReadAreRefused(t *testing.T) {
	t.Parallel()
	for _, value := range []string{
		"TIMESTAMPTZ 'infinity'", "TIMESTAMP '-infinity'", "DATE 'infinity'", "DATE '10000-01-01'", "DATE '0044-03-15 (BC)'",
		"TIMESTAMP '0044-03-15 (BC) 12:00:00'", `'\xFF'::BLOB`,
	} {
		l := harness.Of(t, blocks.Transform{SQL: "SELECT id, " + value + " AS p FROM input", Into: pipeline.Table{Name: "output", PartitionBy: []string{"p"}}})
		l.Put(pipeline.Table{Name: "input"}, "SELECT 1 AS id")
		_, err := l.Try(schedule.Options{})
		assert.ErrorContains(t, err, `partition column "p"`, value)
		assert.ErrorContains(t, err, "partition by", value)
		assert.Nil(t, l.Snapshot("output"), value)
	}
}

func TestLongPartitionValues(t *testing.T) {
	t.Parallel()
	l, decl := harness.New(t), pipeline.Table{Name: "long", Key: []string{"id"}, PartitionBy: []string{"p", "q"}}
	x, east := strings.Repeat("x", 300), strings.Repeat("東", 40)
	l.Put(decl, "FROM (VALUES (1, '"+x+"a', 1), (2, '"+x+"b', NULL), (3, '"+east+"', 1), (4, NULL, 2), (5, 'short', 2)) AS v(id, p, q)")
	l.Put(decl, "FROM this WHERE id > 1")
	assert.Equal(t, []string{"2|" + x + "b|NULL", "3|" + east + "|1", "4|NULL|2", "5|short|2"}, l.Rows(decl.Name))
	assert.Equal(t, []string{"delete|1|" + x + "a|1"}, l.Feed(decl.Name, 1, 1))
}

func TestVoidColumnsReadAsNull(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Transform{SQL: "SELECT * FROM theirs", Into: pipeline.Table{Name: "copy"}})
	l.Put(pipeline.Table{Name: "theirs"}, "SELECT 1 AS id, {n: 2} AS s")
	l.Write("tables/theirs/_delta_log/00000000000000000001.json",
		`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["variantType","variantShredding"],`+
			`"writerFeatures":["variantType","variantShredding","changeDataFeed"]}}`+"\n"+
			`{"metaData":{"id":"x","format":{"provider":"parquet"},"partitionColumns":[],"configuration":{},"schemaString":"`+strings.ReplaceAll(
			`{"type":"struct","fields":[{"name":"id","type":"integer"},{"name":"nothing","type":"void"},`+
				`{"name":"s","type":{"type":"struct","fields":[{"name":"n","type":"integer"},{"name":"m","type":"void"}]}}]}`, `"`, `\"`)+`"}}`)
	l.Run()
	assert.Equal(t, []string{"1|NULL|{'n': 2, 'm': NULL}"}, l.Rows("copy"))
	assert.NoError(t, l.Snapshot("copy").Writable())
	assert.ErrorContains(t, l.Snapshot("theirs").Writable(), `void (column "nothing")`)
}

// peerWritesVoid has the other engine create a table with a column of nothing but NULL.
func peerWritesVoid(t *testing.T, p *peer) {
	l, j := harness.New(t), newJudge(t)
	path := filepath.Join(l.URI, "tables", "theirs")
	p.do(t, request{Op: "create_void", Table: path})
	log, err := os.ReadFile(filepath.Join(path, "_delta_log", "00000000000000000000.json"))
	require.NoError(t, err)
	require.Contains(t, string(log), `\"void\"`)
	j.same("SELECT 1::BIGINT AS id, NULL::VARCHAR AS nothing", readBack(t, l, "theirs"), "the rows")
}
