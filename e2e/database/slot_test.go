package database

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

const (
	two        = three + "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t;"
	changeBoth = "UPDATE t SET v = v || '+'; UPDATE u SET v = v || '+';"
)

func (f *followed) copyLake() string {
	f.Helper()
	copied := filepath.Join(f.TempDir(), "lake")
	require.NoError(f, os.CopyFS(copied, os.DirFS(f.URI)))
	return copied
}

func TestOnlyARunOfItsOwnLakeMovesTheSlot(t *testing.T) {
	f := follow(t, two, logOf("t", "id"), logOf("u", "id"))
	f.Must(schedule.Options{DryRun: true})
	assert.Empty(t, f.doctor())
	assert.Empty(t, f.slots())
	assert.Equal(t, "0", f.value("SELECT count(*) FROM pg_publication"))

	f.Lake.Run()
	changed := f.after(changeBoth, changes)
	idle := f.Lake.Run().Runs[0].ID
	f.exec(changeBoth)
	slots := f.slots()
	assert.Equal(t, changed.Counts, f.Must(schedule.Options{DryRun: true}).Block("t").Counts)
	f.Must(schedule.Options{DryRun: true, Batch: true})
	assert.Equal(t, step.Equal, f.verify().Verdict)
	assert.Empty(t, f.doctor())
	f.with(func(r *run.Runner) error {
		_, err := operate.Plan(f.Context(), r, nil, schedule.Options{}, false)
		return err
	})
	f.with(func(r *run.Runner) error {
		_, err := preview.Replay(f.Context(), r, idle, preview.Options{})
		return err
	})
	edited := logOf("t", "id")
	edited.Columns = []source.Column{{Name: "id", Type: "BIGINT"}}
	trial := *f.Lake
	trial.Use(edited, logOf("u", "id"))
	require.NoError(t, trial.With(schedule.Options{}, func(r *run.Runner) error {
		_, err := preview.Diff(f.Context(), r, nil, preview.DiffOptions{})
		return err
	}))

	branch := f.Twin()
	branch.Must(schedule.Options{Base: f.URI})
	branch.Must(schedule.Options{Batch: true, Takeover: true})
	assert.Contains(t, branch.Rows("t"), "1|a++")
	copied := *f.Lake
	copied.URI = f.copyLake()
	_, err := copied.Try(schedule.Options{})
	require.ErrorContains(t, err, "--takeover")
	assert.Equal(t, slots, f.slots())

	f.after("", changes)
	assert.NotEqual(t, slots, f.slots())
}

func TestTakeoverHandsTheSlotToAMovedLake(t *testing.T) {
	f := follow(t, two, logOf("t", "id"), logOf("u", "id"))
	f.Lake.Run()
	old, before := f.URI, f.status()[0].Name
	f.URI = f.copyLake()
	assert.Equal(t, old, f.status()[0].Owner)
	f.exec(changeBoth)
	assert.Equal(t, changes, f.Must(schedule.Options{Takeover: true}).Block("t").Strategy)
	assert.NotContains(t, f.slots(), before)
	f.after(changeBoth, changes)

	// The old lake cannot move that slot, and starts anew.
	moved := f.slots()
	f.URI = old
	f.after(changeBoth, "is missing")
	assert.Contains(t, f.slots(), moved)
}

func TestTheSlotWaitsForItsSlowestTable(t *testing.T) {
	f := follow(t, two, logOf("t", "id"), logOf("u", "id"))
	f.Lake.Run()
	slots := f.slots()
	f.exec(changeBoth)
	f.Must(schedule.Options{Select: []string{"t"}})
	assert.Equal(t, slots, f.slots())

	f.exec("UPDATE t SET v = 'x'; DELETE FROM u")
	f.fails(schedule.Options{}, "would empty it")
	assert.Equal(t, slots, f.slots())
	f.exec("INSERT INTO u VALUES (1, 'back')")
	assert.Equal(t, changes, f.Lake.Run().Block("u").Strategy)
	f.matches()
	assert.NotEqual(t, slots, f.slots())
}

func TestAQuietTableDoesNotPinTheLog(t *testing.T) {
	f := follow(t, two+"CREATE TABLE noise (n int)", logOf("u", "id"), logOf("t", "id"))
	f.Lake.Run()
	version := f.Version("u")
	for _, statement := range []string{"UPDATE t SET v = 'x'", "INSERT INTO noise SELECT generate_series(1, 5000)"} {
		f.exec(statement)
		end := f.value("SELECT pg_current_wal_lsn()")
		assert.NotZero(t, f.status()[0].LagBytes)
		f.after("", step.Unchanged)
		assert.Equal(t, "true", f.value("SELECT confirmed_flush_lsn >= '"+end+"' FROM pg_replication_slots WHERE database = current_database()"))
	}
	assert.Equal(t, version, f.Version("u"))
	f.after("UPDATE u SET v = 'at last'", changes)
}

func TestAGapLeadsToASnapshot(t *testing.T) {
	f := follow(t, two, logOf("t", "id"))
	f.Lake.Run()
	backup := f.copyLake()
	f.after(changeBoth, changes)

	require.NoError(t, os.RemoveAll(f.URI))
	require.NoError(t, os.Rename(backup, f.URI))
	f.after("UPDATE t SET v = 'x' WHERE id = 1", "below the slot")

	f.exec(changeBoth)
	f.after("SELECT pg_replication_slot_advance('"+f.status()[0].Name+"', pg_current_wal_lsn())", "below the slot")

	f.Use(logOf("t", "id"), logOf("u", "id"))
	f.after(changeBoth, changes)
	f.Use(logOf("t", "id"))
	f.after(changeBoth, changes)
	f.Use(logOf("u", "id"), logOf("t", "id"))
	f.after("", "below the slot")

	require.NoError(t, os.RemoveAll(filepath.Join(f.URI, "pipelines", harness.Name, "deliveries")))
	f.after(changeBoth, "not on record")

	f.with(func(r *run.Runner) error {
		dropped, err := operate.DropSlots(f.Context(), r, harness.Name)
		assert.Len(t, dropped, 1)
		return err
	})
	assert.Empty(t, f.slots())
	assert.Equal(t, "missing", f.status()[0].State)
	f.after(changeBoth, "is missing")
	f.after(changeBoth, changes)

	f.Use(wholeOf("t", "id"))
	assert.True(t, f.status()[0].Unread)
}

func TestARestoredServerOrALostSlotLeadsToASnapshot(t *testing.T) {
	t.Parallel()
	server := testenv.OwnPostgres(t, "wal_level=logical", "max_slot_wal_keep_size=0", "wal_keep_size=0")
	f := followAt(t, server.Database(t), three+"CREATE TABLE noise (n int)", logOf("t", "id"))
	f.db.SetMaxIdleConns(0)
	f.Lake.Run()
	f.after("UPDATE t SET v = 'before the copy'", changes)
	server.Restart(t, "cp -a data copy")
	f.after("UPDATE t SET v = 'lost' WHERE id = 1", changes)
	server.Restart(t, "rm -r data; mv copy data")
	// The log is soon as long as it was, with other changes in it.
	f.after("UPDATE t SET v = 'other' WHERE id = 2; INSERT INTO noise SELECT generate_series(1, 5000)", "may have been restored")

	for range 3 {
		f.exec("UPDATE t SET v = v || '+'; SELECT pg_switch_wal()")
		f.exec("CHECKPOINT")
	}
	assert.Equal(t, "lost", f.status()[0].State)
	f.after("", "is lost")
	f.after("UPDATE t SET v = 'on again'", changes)
}

func TestNoSlotIsForgotten(t *testing.T) {
	f := follow(t, "CREATE TABLE t (id int PRIMARY KEY, day date); INSERT INTO t VALUES (1, 'infinity')", logOf("t", "id"))
	f.fails(schedule.Options{}, "infinity")
	made := f.slots()
	f.exec("INSERT INTO t VALUES (2, NULL)")
	f.fails(schedule.Options{}, "infinity")
	assert.NotEqual(t, made, f.slots(), "no table needs the log")

	f.Pipelines[0].Name = "renamed"
	f.with(func(r *run.Runner) error {
		status, err := operate.Status(f.Context(), r, nil)
		require.NoError(t, err)
		assert.True(t, status.OtherSlots[harness.Name][0].Unread)
		_, err = operate.DropSlots(f.Context(), r, harness.Name)
		return err
	})
	assert.Empty(t, f.slots())
}

func TestTwoSecretsShareASlotAcrossARestart(t *testing.T) {
	t.Parallel()
	server, other := testenv.OwnPostgres(t, "wal_level=logical"), logOf("u", "id")
	other.From = source.Postgres{URLSecret: "SAME", Table: "u", Log: true}
	f := followAt(t, server.Database(t), two, other, logOf("t", "id"))
	f.db.SetMaxIdleConns(0)
	f.Env["SAME"] = f.Env["DB"]
	f.Lake.Run()
	server.Restart(t, "")
	f.exec(changeBoth)
	f.Must(schedule.Options{Select: []string{"t"}})
	f.after("", changes)
}

// The same commands give a new server the same ids and positions.
func TestAServerThatWasSetUpAgainLeadsToASnapshot(t *testing.T) {
	t.Parallel()
	fresh := func(statements string) *followed {
		return followAt(t, testenv.OwnPostgres(t, "wal_level=logical").Database(t), statements, logOf("t", "id"), logOf("u", "id"))
	}
	first := fresh(two)
	first.Lake.Run()
	f := fresh(strings.Replace(two, "'a'", "'z'", 1))
	f.URI = first.URI
	f.Must(schedule.Options{Select: []string{"t"}})
	f.Lake.Run()
	f.matches()
}

// An administrator follows the statements in the message, and nothing else.
func TestMessagesHaveTheSQLThatMends(t *testing.T) {
	t.Parallel()
	server := testenv.OwnPostgres(t)
	f := followAt(t, server.Database(t), `CREATE ROLE reader LOGIN PASSWORD 'a-password'; CREATE TABLE "Odd ""name" (id int, v text);
		INSERT INTO "Odd ""name" VALUES (1, 'a'); REVOKE USAGE ON SCHEMA public FROM PUBLIC`)
	f.db.SetMaxIdleConns(0)
	ingest := logOf(`public."Odd ""name"`)
	ingest.Into = pipeline.Table{Name: "t"}
	f.Use(ingest)
	address, err := url.Parse(f.Env["DB"])
	require.NoError(t, err)
	address.User = url.UserPassword("reader", "a-password")
	f.Env["DB"] = address.String()

	statements := regexp.MustCompile(`(ALTER|GRANT|CREATE) [^;]*;`)
	for _, want := range [][]string{{"GRANT USAGE"}, {"wal_level", "REPLICATION", "GRANT SELECT", "REPLICA IDENTITY FULL"}, {"CREATE PUBLICATION"}} {
		f.fails(schedule.Options{}, want...)
		assert.Equal(t, "0", f.value("SELECT count(*) FROM pg_publication"))
		advice := f.doctor()
		require.Len(t, statements.FindAllString(advice, -1), len(want), advice)
		for _, statement := range statements.FindAllString(advice, -1) {
			if f.exec(statement); strings.Contains(statement, "SYSTEM") {
				server.Restart(t, "")
			}
		}
	}
	assert.Empty(t, f.doctor())
	f.Lake.Run()
	f.after(`UPDATE "Odd ""name" SET v = 'b'`, changes)

	f.exec("SELECT pg_create_physical_replication_slot('s' || n) FROM generate_series(1, 9) n")
	assert.Contains(t, f.doctor(), "max_replication_slots = 11")
	f.after(`UPDATE "Odd ""name" SET v = 'c'`, changes)
	f.fails(schedule.Options{Batch: true}, "raise max_replication_slots")
}

func TestATableWithoutAnIdentityIsNotPublished(t *testing.T) {
	f := follow(t, `CREATE TABLE bare (id int); CREATE TABLE nameless (id int PRIMARY KEY); ALTER TABLE nameless REPLICA IDENTITY NOTHING;
		CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE part PARTITION OF parts DEFAULT; ALTER TABLE part REPLICA IDENTITY NOTHING`)
	for table, mend := range map[string]string{"bare": "bare", "nameless": "nameless", "deferred": "deferred", "parts": "part"} {
		f.Use(logOf(table))
		f.fails(schedule.Options{}, "ALTER TABLE public."+mend+" REPLICA IDENTITY FULL;")
		f.exec("INSERT INTO " + table + " VALUES (1); UPDATE " + table + " SET id = 2")
	}
	assert.Empty(t, f.slots())
}
