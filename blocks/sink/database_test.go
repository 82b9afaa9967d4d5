package sink_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	replica "github.com/atlas/atlas/internal/sink"
)

func TestSpecs(t *testing.T) {
	for _, c := range []struct {
		sink sink.Sink
		want replica.Spec
	}{
		{sink.Database{Table: "airfields"}, replica.Spec{Name: "database:airfields", Secrets: []string{"ATLAS_REPLICA_URL"}}},
		{sink.Database{Table: "a.b", URLSecret: "GIS"}, replica.Spec{Name: "database:a.b@GIS", Secrets: []string{"GIS"}}},
		{sink.PubSub{Project: "p", Topic: "topic"}, replica.Spec{Name: "pubsub:p/topic", Google: true, WriteOnly: true, ManyTables: true}},
		{sink.Custom{Name: "c", Secrets: []string{"S"}, Writer: writer(nil)}, replica.Spec{Name: "custom:c", Secrets: []string{"S"}, WriteOnly: true, Exclusive: true}},
	} {
		spec, err := c.sink.Replica().Spec()
		require.NoError(t, err)
		require.Equal(t, c.want, spec)
	}
	const url = "postgres://u:hunter2@127.0.0.1/d"
	for _, mistake := range []sink.Sink{
		sink.Database{}, sink.Database{Table: "a.b.c"}, sink.Database{Table: "a."}, sink.Database{Table: strings.Repeat("é", 32)},
		sink.Database{Table: "atlas_positions"}, sink.Database{Table: url}, sink.Database{Table: "t", URLSecret: url},
		sink.PubSub{Topic: "topic"}, sink.PubSub{Project: "p", Topic: "projects/p/topics/t"},
		sink.Custom{Name: "c"}, sink.Custom{Name: "../c", Writer: writer(nil)}, sink.Custom{Name: "c", Secrets: []string{url}, Writer: writer(nil)},
	} {
		_, err := mistake.Replica().Spec()
		require.Equal(t, fault.Usage, fault.Of(err), "%+v", mistake)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheDefaultIsAFileInALocalLake(t *testing.T) {
	env := secretEnv("")
	env.Lake = filepath.Join(t.TempDir(), "odd ?#%41 lake")
	f := open(t, sink.Database{Table: "t"}, env)
	require.Equal(t, replica.State{}, f.state())
	require.NoDirExists(t, env.Lake)
	f.apply(f.whole("(1, 'a')"))
	require.True(t, f.target.InLake())
	require.Equal(t, filepath.Join(env.Lake, "replica.sqlite"), f.target.Host())
	files, err := os.ReadDir(env.Lake)
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.NoError(t, os.Remove(f.target.Host()))
	require.Equal(t, replica.State{}, f.state())
	require.False(t, openDatabase(t, sqliteURL(t), "t").target.InLake())

	_, err = sink.Database{Table: "t", URLSecret: "GIS"}.Replica().Open(t.Context(), env)
	require.ErrorContains(t, err, "GIS is not set")
	env.Lake = "gs://bucket/lake"
	_, err = sink.Database{Table: "t"}.Replica().Open(t.Context(), env)
	require.ErrorContains(t, err, "ATLAS_REPLICA_URL is not set")
	require.Equal(t, fault.Usage, fault.Of(err))
}

func TestAMalformedURLIsNotRepeated(t *testing.T) {
	for _, url := range []string{
		"hunter2", "mysql://u:hunter2@127.0.0.1/d", "sqlite:", "postgres://u:hunter2@127.0.0.1:port/d", "postgres://u:hunter2%zz@127.0.0.1/d",
		"postgres://u:x@hunter2@127.0.0.1/d", "postgres://127.0.0.1:1/hunter2@127.0.0.1/d", "postgres://127.0.0.1/d?password=hunter2&sslmode=what",
	} {
		_, err := sink.Database{Table: "t"}.Replica().Open(t.Context(), secretEnv(url))
		require.Equal(t, fault.Usage, fault.Of(err), url)
		require.ErrorContains(t, err, "ATLAS_REPLICA_URL")
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSQLiteValues(t *testing.T) {
	f := openDatabase(t, sqliteURL(t), "t")
	f.schema = schema.Schema{
		field("id", schema.DecimalOf(20, 2)), field("at", schema.Of(schema.Timestamp)), field("ok", schema.Of(schema.Boolean)),
		field("tags", schema.ArrayOf(text)), field("nul", text),
	}
	const row = "(123456789012345678.9, '2025-01-02 03:04:05+01', true, ['x'], 'a' || chr(0) || 'b')"
	f.apply(f.whole(row))
	f.shows("123456789012345678.90|2025-01-02 02:04:05|1|x", "SELECT id, datetime(at), ok, tags ->> 0 FROM t")
	f.holds(row)
}

func TestSQLiteKeepsViewsAndTriggersThroughAChangeOfType(t *testing.T) {
	f := openDatabase(t, sqliteURL(t), "t")
	f.apply(f.whole("(1, 'a')"))
	f.exec(`CREATE VIEW v AS SELECT id FROM t; CREATE VIEW w AS SELECT * FROM v; CREATE TABLE log (id);
		CREATE TRIGGER logged AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.id); END`)
	f.schema = schema.Schema{field("id", text), field("name", text)}
	f.apply(f.whole("('007', 'a')"))
	f.shows("007|007", "SELECT * FROM w, log")
}

func TestSQLiteWaitsForAnotherWriterUntilCancelled(t *testing.T) {
	f := openDatabase(t, sqliteURL(t), "t")
	f.apply(f.whole("(1, 'a')"))
	other, err := f.db.Begin()
	require.NoError(t, err)
	_, err = other.Exec("CREATE TABLE other (x)")
	require.NoError(t, err)
	load := f.changes("", "(2, 'b')")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, f.target.Apply(ctx, load), context.DeadlineExceeded)
	time.AfterFunc(1200*time.Millisecond, func() { _ = other.Commit() })
	f.apply(load)
}
