package upgrade

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
)

var writeFeed = flag.String("write-feed", "", "write a fixture lake of deliveries into this new folder")

// feeds returns a lake whose manifests hold all that they can. A release wrote testdata from it, so it may not change.
func feeds(t *testing.T) *harness.Lake {
	t.Helper()
	return harness.Of(t,
		blocks.Ingest{From: source.JSON{Path: "*.json"}, Into: keyed("messages"), Changes: &blocks.Changes{Envelope: "debezium"}},
		blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: keyed("fees"), NewestByTime: true})
}

func TestFeedGoesOnWithoutItsFiles(t *testing.T) {
	message := func(id, lsn string) string {
		return `{"op":"c","after":{"id":` + id + `},"source":{"lsn":` + lsn + `}}`
	}
	const fees = "id;fee\n1;1,5\n"
	if *writeFeed != "" {
		l := feeds(t)
		l.Deliver("1.json", message("1", "10"))
		l.Deliver("1.csv", fees)
		l.Deliver("2.csv", fees)
		l.Run()
		require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines", harness.Name, "runs")))
		moveLake(t, l.URI, *writeFeed, filepath.Dir(l.URI), root)
		return
	}
	fixtures, err := filepath.Glob("testdata/feed-*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, dir := range fixtures {
		l := feeds(t)
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		l.Deliver("2.csv", fees)
		l.Deliver("2.json", message("2", "11"))
		outcome := l.Run()
		require.Equal(t, "changes", outcome.Block("messages").Strategy)
		require.Equal(t, "unchanged", outcome.Block("fees").Strategy)
		require.Equal(t, []string{"1", "2"}, l.Rows("messages"))
		for _, table := range []string{"messages", "fees"} {
			pinned(t, "feed "+table, storedFingerprint(t, l, table))
		}

		l.Deliver("3.csv", "id,fee\n1,1.500\n")
		_, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, "set DecimalMark")
	}
}
