package interop_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// doctorWarnings returns what the doctor has to say of the tables, a line each.
func doctorWarnings(t *testing.T, l *harness.Lake) string {
	var lines []string
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		d, err := operate.Doctor(t.Context(), r, nil, l.Options(schedule.Options{}))
		for _, f := range d.Findings {
			if f.Status != operate.OK {
				lines = append(lines, f.Subject+": "+f.Detail)
			}
		}
		return err
	}))
	return strings.Join(lines, "\n")
}

// swapFile replaces a table's only file, and says that no row has changed.
func swapFile(l *harness.Lake, name string, change func(delta.File) delta.File) {
	l.WithTable(name, func(ctx context.Context, t harness.Table) error {
		_, err := t.Log.Commit(ctx, t.Latest, delta.Change{Rearrange: true, Remove: t.Latest.Files, Add: []delta.File{change(t.Latest.Files[0])}})
		return err
	})
}

func peerReadsAMendedTable(t *testing.T, p *peer) {
	l, j := harness.Of(t,
		blocks.Transform{SQL: "SELECT * FROM input", Into: pipeline.Table{Name: "wide", Key: []string{"id"}}},
		blocks.Transform{SQL: "SELECT id FROM wide WHERE n > 0", Into: pipeline.Table{Name: "reader", Key: []string{"id"}}},
	), newJudge(t)
	input, path := pipeline.Table{Name: "input"}, filepath.Join(l.URI, "tables", "wide")
	l.Put(input, wideIntegers)
	l.Run()
	require.Empty(t, doctorWarnings(t, l))
	swapFile(l, "wide", func(f delta.File) delta.File {
		// These are the first release's options.
		f.Path = "part-first.parquet"
		db, err := sql.Open("duckdb", "")
		require.NoError(t, err)
		defer db.Close()
		_, err = db.ExecContext(t.Context(), "COPY ("+wideIntegers+") TO "+sqltext.Text(filepath.Join(path, f.Path))+
			" (WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 4096, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION V2)")
		require.NoError(t, err)
		footer, err := parquet.LocalFooter(filepath.Join(path, f.Path))
		require.NoError(t, err)
		f.Size = footer.Size
		return f
	})
	read := request{Op: "query", Table: path, SQL: "SELECT * FROM t", Out: t.TempDir()}
	require.Contains(t, p.try(t, read), "Parquet error")
	assert.Regexp(t, "^table wide: .* 1 file.*atlas table optimize wide$", doctorWarnings(t, l))

	assert.Contains(t, atlas(t, "table", "optimize", "wide", "--lake", l.URI), "rewrote 1 file")
	j.same(wideIntegers, p.read(t, read), "the mended table")
	assert.Empty(t, doctorWarnings(t, l))
	assert.Empty(t, l.Feed("wide", 1, 2))
	l.Put(input, wideIntegers+" WHERE id > 0")
	outcome := l.Run()
	for _, block := range []string{"wide", "reader"} {
		assert.Equal(t, "rows", outcome.Block(block).Strategy, block)
	}
}

func TestRowsCanLeaveAPartitionThatOthersCannotRead(t *testing.T) {
	t.Parallel()
	days := pipeline.Table{Name: "days", Key: []string{"id"}, PartitionBy: []string{"day"}}
	l := harness.Of(t, blocks.Transform{SQL: "SELECT id, DATE '2024-01-01' AS day FROM input", Into: days})
	l.Put(days, "SELECT 1 AS id, DATE '2024-01-01' AS day")
	swapFile(l, days.Name, func(f delta.File) delta.File {
		folder := filepath.Join(l.URI, "tables", days.Name)
		require.NoError(t, os.Link(filepath.Join(folder, f.Path), filepath.Join(folder, "part-first.parquet")))
		f.Path, f.PartitionValues = "part-first.parquet", map[string]*string{"day": new("infinity")}
		return f
	})
	l.Put(pipeline.Table{Name: "input"}, "SELECT 1 AS id")
	assert.Contains(t, doctorWarnings(t, l), `table days: the partition column "day" has the value "infinity"`)
	l.Run()
	assert.Equal(t, []string{"1|2024-01-01"}, l.Rows(days.Name))
	assert.Empty(t, doctorWarnings(t, l))
}

func TestANameThatSparkRefusesIsWarnedOfOnce(t *testing.T) {
	t.Parallel()
	prices := blocks.Ingest{From: source.CSV{Path: "prices.csv"}, Into: pipeline.Table{Name: "prices"}}
	l := harness.Of(t, prices)
	notes := func(rows string) string {
		l.Deliver("prices.csv", "id,Unit Price (EUR)\n"+rows)
		return strings.Join(l.Run().Block("prices").Notes, "\n")
	}
	assert.Regexp(t, `warning: .*Spark.*"Unit Price \(EUR\)".*Formerly`, notes("1,5\n"))
	assert.NotContains(t, notes("1,5\n2,6\n"), "warning")
	assert.Contains(t, doctorWarnings(t, l), `"Unit Price (EUR)"`)

	prices.Columns = []source.Column{{Name: "price", Type: "BIGINT", Formerly: []string{"Unit Price (EUR)"}}}
	l.Use(prices)
	assert.NotContains(t, notes("1,5\n2,6\n"), "warning")
	assert.Empty(t, doctorWarnings(t, l))
	assert.Equal(t, []string{"1|5", "2|6"}, l.Rows("prices", "id", "price"))
}
