package deploy

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

var shop = pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
	blocks.Ingest{From: source.Postgres{URLSecret: "DB", Table: "a", Log: true}, Into: pipeline.Table{Name: "a", Key: []string{"id"}}},
	blocks.Ingest{From: source.Postgres{URLSecret: "DB", Table: "b", Log: true}, Into: pipeline.Table{Name: "b", Key: []string{"id"}}},
	blocks.Ingest{From: source.Postgres{URLSecret: "DB", Query: "SELECT * FROM c"}, Into: pipeline.Table{Name: "c", Key: []string{"id"}}},
}}

func TestProcessesShareOneMoment(t *testing.T) {
	h, url := newHost(t), testenv.LogicalPostgres(t)
	h.program, h.secrets["DB"] = shop.Name, url
	db, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer db.Close(t.Context())
	exec := func(statements string) { assert.NoError(t, db.PgConn().Exec(t.Context(), statements).Close()) }
	const bump = "UPDATE a SET n = n + 1; UPDATE b SET n = n + 1; UPDATE c SET n = n + 1"
	exec("CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a VALUES (1, 0); CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO b TABLE a; CREATE TABLE c AS TABLE a")
	lake := harness.New(t, shop)
	lake.URI = h.root + launch.VolumesDir + "/default/lake"
	run := func(selected []string, rows []string, titles ...string) {
		t.Helper()
		require.NoError(t, h.session(t, false).Run(t.Context(), nil, schedule.Options{Parallel: 1, Select: selected}).Err())
		assert.Equal(t, append([]string{"graph", "probe shop"}, titles...), h.titles())
		assert.Equal(t, rows, append(append(lake.Rows("a", "n"), lake.Rows("b", "n")...), lake.Rows("c", "n")...))
	}
	h.before = func(p launch.Process) {
		if strings.HasPrefix(p.Title, "ingest") {
			exec(bump)
		}
	}
	all := []string{"hold shop", "ingest a", "ingest b", "ingest c", "finish shop"}
	run(nil, []string{"0", "0", "0"}, all...)
	run(nil, []string{"3", "3", "3"}, all...)
	// The log alone needs no snapshot.
	run([]string{"a", "b"}, []string{"6", "6", "3"}, "ingest a", "ingest b", "finish shop")
	h.before = nil
	run(nil, []string{"8", "8", "8"}, all...)
	run(nil, []string{"8", "8", "8"})

	slot := func() (position string) {
		require.NoError(t, db.QueryRow(t.Context(), "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE database = current_database() AND NOT temporary").Scan(&position))
		return position
	}
	before := slot()
	exec(bump)
	for _, block := range []string{"a", "b"} {
		assert.Equal(t, before, slot())
		_, err := h.session(t, false).Block(t.Context(), launch.Ingest, "", block, "", schedule.Options{})
		require.NoError(t, err)
	}
	assert.NotEqual(t, before, slot())

	exit, err := h.session(t, false).Command(t.Context(), launch.Command{Line: launch.Line{"status", "--json"}, Reach: launch.Slots})
	require.NoError(t, err)
	var status operate.LakeStatus
	require.NoError(t, json.Unmarshal([]byte(exit.Stdout), &status))
	assert.Equal(t, "ready", status.Pipelines[0].Slots[0].State)
}
