package spark_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/cli"
	_ "github.com/atlas/atlas/engines/spark"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/modules/aviation"
	"github.com/atlas/atlas/pipeline"
)

// asAtlas makes this test binary behave as atlas, which saves linking one.
const asAtlas = "ATLAS_TEST_AS_ATLAS"

func TestMain(m *testing.M) {
	if os.Getenv(asAtlas) != "" {
		cli.Main(aviation.Pipeline)
	}
	m.Run()
}

// full widens the tests beyond what CI has time for.
var full = os.Getenv("ATLAS_SPARK_FULL") != ""

func on(engines ...string) schedule.Options { return schedule.Options{Engines: engines} }

func keyed(name string) pipeline.Table { return pipeline.Table{Name: name, Key: []string{"id"}} }

// contentOf returns a table's columns, followed by its rows and its whole change feed.
func contentOf(l harness.Lake, name string) (content []string) {
	l.Pipelines = nil
	l.WithTable(name, func(ctx context.Context, t harness.Table) error {
		if t.Latest == nil {
			return delta.ErrNoTable
		}
		rows, err := t.Rows(ctx, t.Latest)
		if err != nil {
			return err
		}
		feed, err := t.Feed(ctx, 0, t.Latest.Version)
		if err != nil {
			return err
		}
		content = []string{describe(t.Latest.Schema)}
		for _, query := range []string{rows, sqltext.Project(feed.SQL, append(feed.Schema.Names(), table.ChangeType))} {
			lines, err := harness.Lines(ctx, t.Workspace.Session, query)
			if err != nil {
				return err
			}
			content = append(content, lines...)
		}
		return nil
	})
	return content
}

func sameTables(t *testing.T, want, got *harness.Lake, names ...string) {
	t.Helper()
	for _, name := range names {
		assert.Equal(t, contentOf(*want, name), contentOf(*got, name), name)
	}
}

func gzipped(t *testing.T, content string) string {
	t.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.String()
}
