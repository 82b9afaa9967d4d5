package database

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// meddling is an executor that writes to the database before each block.
type meddling struct {
	*run.Runner
	before func(block string)
}

func (m meddling) Execute(ctx context.Context, request schedule.Request) (schedule.Response, error) {
	if request.Step == schedule.Block {
		m.before(request.Block)
	}
	return m.Runner.Execute(ctx, request)
}

func (f *followed) runMeddled(o schedule.Options, before func(block string)) error {
	o.Parallel = 1
	return f.With(o, func(r *run.Runner) error {
		summary, err := schedule.Walk(f.Context(), r.Graph, nil, f.Options(o), meddling{r, before}, schedule.Silent{})
		require.NoError(f, err)
		return summary.Err()
	})
}

func TestTheTablesOfADatabaseShowOneMoment(t *testing.T) {
	otherSecret := logOf("u", "id")
	otherSecret.From = source.Postgres{URLSecret: "SAME", Table: "u", Log: true}
	query := blocks.Ingest{From: source.Postgres{URLSecret: "DB", Query: "SELECT * FROM u"}, Into: pipeline.Table{Name: "u"}}
	for name, pair := range map[string][]pipeline.Block{
		"logs":             {logOf("t", "id"), logOf("u", "id")},
		"two secrets":      {logOf("t", "id"), otherSecret},
		"log and query":    {logOf("t", "id"), query},
		"cursor and log":   {cursorOf("t", "v", "id"), logOf("u", "id")},
		"two whole tables": {wholeOf("t", "id"), wholeOf("u", "id")},
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, two, pair...)
			f.Env["SAME"] = f.Env["DB"] + "&application_name=other"
			for _, batch := range []bool{false, false, true, false} {
				want := f.value("SELECT '1|' || v FROM t WHERE id = 1")
				require.NoError(t, f.runMeddled(schedule.Options{Batch: batch}, func(string) { _, _ = f.db.Exec(changeBoth) }))
				assert.Contains(t, f.Rows("t"), want)
				assert.Equal(t, f.Rows("t"), f.Rows("u"))
			}
			assert.Eventually(t, func() bool {
				return f.value("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'") == "0"
			}, 10*time.Second, 10*time.Millisecond)
		})
	}
}

func TestWhatSpoilsAMomentFailsTheRun(t *testing.T) {
	f := follow(t, two+"CREATE TABLE days (id int PRIMARY KEY, day date)", wholeOf("t", "id"), wholeOf("u", "id"))
	once := func(statements string) func(string) {
		do := sync.OnceFunc(func() { _, _ = f.db.Exec(statements) })
		return func(string) { do() }
	}
	for _, c := range []struct{ before, between string }{
		{"", "TRUNCATE u; INSERT INTO u TABLE t"},
		{"", "DROP TABLE u; CREATE TABLE u AS TABLE t"},
		{"CREATE TABLE next AS TABLE t LIMIT 1", "INSERT INTO next TABLE t OFFSET 1; DROP TABLE u; ALTER TABLE next RENAME TO u"},
		{"DROP TABLE u; CREATE TABLE u (LIKE t) PARTITION BY RANGE (id); CREATE TABLE a PARTITION OF u DEFAULT; INSERT INTO u TABLE t", "DROP TABLE a"},
	} {
		f.exec(c.before)
		require.ErrorContains(t, f.runMeddled(schedule.Options{}, once(c.between)), "after the run's snapshot; run again", c.between)
	}

	f.Use(logOf("t", "id"), logOf("days", "id"))
	f.Lake.Run()
	require.NoError(t, f.runMeddled(schedule.Options{}, once("ALTER TABLE t ADD n int DEFAULT 1")))
	assert.Contains(t, f.Rows("t"), "1|a")
	f.after("", "columns")

	f.exec("INSERT INTO days VALUES (1, 'infinity'); UPDATE days SET day = '2024-01-01'")
	f.fails(schedule.Options{}, "shows a later moment", "run again")
	f.after("UPDATE t SET n = 2", changes)
}

// childBank makes the test binary an Atlas binary with that pipeline.
const childBank = "DATABASETEST_BANK"

var bank = pipeline.Pipeline{Name: "bank", Blocks: []pipeline.Block{logOf("checking", "id"), logOf("savings", "id")}}

// ATLAS_TEST_KILLS sets how many runs are killed, and ATLAS_TEST_SEED the moments.
func TestMoneyAddsUpThoughRunsAreKilled(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const accounts, total = 50, 2 * 50 * 1000
	f := followAt(t, testenv.OwnPostgres(t, "wal_level=logical").Database(t), fmt.Sprintf(`CREATE TABLE checking (id int PRIMARY KEY, balance bigint);
		INSERT INTO checking SELECT generate_series(1, %d), 1000; CREATE TABLE savings (LIKE checking INCLUDING ALL); INSERT INTO savings TABLE checking`, accounts))
	f.Pipelines = []pipeline.Pipeline{bank}
	kills, err := strconv.Atoi(os.Getenv("ATLAS_TEST_KILLS"))
	if err != nil {
		kills = 100
	}
	seed, _ := strconv.ParseUint(os.Getenv("ATLAS_TEST_SEED"), 10, 64)
	writing, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for writer := range uint64(3) {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, writer)); writing.Err() == nil; {
				_, err := f.db.Exec(fmt.Sprintf("UPDATE checking SET balance = balance - (%d) WHERE id = %d; SELECT pg_sleep(0.02); UPDATE savings SET balance = balance + (%[1]d) WHERE id = %[3]d",
					random.IntN(200)-100, 1+random.IntN(accounts), 1+random.IntN(accounts)))
				assert.NoError(t, err)
			}
		})
	}

	self, err := os.Executable()
	require.NoError(t, err)
	// atlas reports whether the run ended by itself.
	atlas := func(limit time.Duration, args ...string) bool {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		cmd := exec.CommandContext(ctx, self, append(args, "--lake", f.URI)...)
		cmd.Env = []string{childBank + "=1", "DB=" + f.Env["DB"], "ATLAS_CACHE=" + f.Env["ATLAS_CACHE"], "ATLAS_SCRATCH=" + f.Env["ATLAS_SCRATCH"]}
		output, err := cmd.CombinedOutput()
		if ctx.Err() != nil {
			return false
		}
		require.NoError(t, err, "seed %d: %s", seed, output)
		sum := 0
		for _, balance := range append(f.Rows("checking", "balance"), f.Rows("savings", "balance")...) {
			n, err := strconv.Atoi(balance)
			require.NoError(t, err)
			sum += n
		}
		require.Equal(t, total, sum, "seed %d", seed)
		return true
	}
	random, span, whole := rand.New(rand.NewPCG(seed, 99)), 300*time.Millisecond, 0
	for killed := 0; killed < kills; {
		args := []string{"run", "--batch=" + strconv.FormatBool(random.IntN(10) == 0)}
		// The span follows the machine's speed, so that about a quarter of the runs get to the end.
		if atlas(time.Duration(random.Int64N(int64(span))), args...) {
			span, whole = span*85/100, whole+1
		} else {
			span, killed = span*105/100, killed+1
		}
	}
	require.True(t, atlas(time.Minute, "run"))
	require.True(t, atlas(time.Minute, "verify"))
	t.Logf("%d runs were killed, and %d ended by themselves", kills, whole)
	stop()
	writers.Wait()
	f.Lake.Run()
	f.matches()
}
