package upgrade

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/erase"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var writeErasure = flag.String("write-erasure", "", "write a fixture lake with erased keys into this new folder")

func eraseFrom(t *testing.T, l *harness.Lake, name, where string) {
	t.Helper()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		if _, err := erase.Erase(t.Context(), r, erase.Request{Table: name, Where: where}); err != nil {
			return err
		}
		v, err := operate.Verify(t.Context(), r, nil, l.Options(schedule.Options{}), table.DefaultTolerance)
		require.NoError(t, v.Err())
		return err
	}))
}

func TestKeysAreErasedFromEveryReleasesLake(t *testing.T) {
	emulatePubSub(t)
	lakes, err := filepath.Glob("testdata/lake-*")
	require.NoError(t, err)
	for _, dir := range lakes {
		l := harness.New(t, everyBlock(&loads{}))
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		deliver(l, 2)
		require.NotEmpty(t, l.Traces("many"))
		past := slices.DeleteFunc(l.Rows("gold.sizes"), func(row string) bool { return strings.HasPrefix(row, "4|") })
		eraseFrom(t, l, "bronze.items", "id IN (4, 99)")
		eraseFrom(t, l, "bronze.stock", "id = 4")
		require.Equal(t, past, l.Rows("gold.sizes"))
		deliver(l, 3)
		l.Run()
		require.Empty(t, l.Traces("many"))
		for _, name := range []string{"bronze.items", "silver.items", "gold.sizes", "bronze.stock", "gold.regions", "gold.ids", "gold.events"} {
			require.NotContains(t, l.Rows(name, "id"), "4", name)
		}
	}
}

func TestErasedKeysOfEveryTypeStayOut(t *testing.T) {
	into := pipeline.Table{Name: "all"}
	var columns []source.Column
	for _, name := range []string{"VARCHAR", "BIGINT", "DECIMAL(9,2)", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "BLOB"} {
		c := source.Column{Name: string(rune('a' + len(columns))), Type: name}
		columns, into.Key = append(columns, c), append(into.Key, c.Name)
	}
	l := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "all.csv"}, Into: into, Columns: columns, Quarantine: true})
	const rest = ",1.5,0.1,true,2024-01-31,2024-01-31 10:00:00.5,2024-01-31T10:00:00Z,\\x00ff\n"
	l.Deliver("all.csv", "a,b,c,d,e,f,g,h,i\nkept,1"+rest+"é,-7"+rest+"é,unfit"+rest)
	if *writeErasure != "" {
		l.Run()
		eraseFrom(t, l, "all", "a = 'é'")
		require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines", harness.Name, "runs")))
		moveLake(t, l.URI, *writeErasure, filepath.Dir(l.URI), root)
		return
	}
	fixtures, err := filepath.Glob("testdata/erasure-*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, dir := range fixtures {
		l := l.Twin()
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		require.Equal(t, "unchanged", l.Run().Block("all").Strategy)
		l.Batch()
		require.Equal(t, []string{"kept"}, l.Rows("all", "a"))
		require.Empty(t, l.Rows("all_quarantine"))
	}
}
