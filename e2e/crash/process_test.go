package crash

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

const (
	// childPipelines makes the test binary an Atlas binary with the pipelines that it names.
	childPipelines = "CRASHTEST_PIPELINES"
	// childFileLimit is the largest file that such a binary can write.
	childFileLimit = "CRASHTEST_FILE_LIMIT"
	// patience is for what takes a moment, on a machine under any load.
	patience = time.Minute
)

// endless has a query that takes days.
var endless = pipeline.Pipeline{Name: "endless", Blocks: []pipeline.Block{
	blocks.Transform{SQL: "SELECT max(hash(i)) % 7 AS n FROM range(100000000000000) AS t(i)", Into: pipeline.Table{Name: "never"}},
}}

func TestMain(m *testing.M) {
	names := os.Getenv(childPipelines)
	if names == "" {
		os.Exit(m.Run())
	}
	if limit, err := strconv.ParseUint(os.Getenv(childFileLimit), 10, 64); err == nil {
		// The write is to fail, in whichever thread, and not to end the process.
		signal.Ignore(syscall.SIGXFSZ)
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			panic(err)
		}
	}
	var chosen []pipeline.Pipeline
	for _, p := range []pipeline.Pipeline{items, stock, endless, sizes} {
		if strings.Contains(names, p.Name) {
			chosen = append(chosen, p)
		}
	}
	cli.Main(chosen...)
}

// process is the command line, running on a world.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
	ended          chan struct{}
}

func (w *world) start(args ...string) *process {
	w.t.Helper()
	self, err := os.Executable()
	require.NoError(w.t, err)
	if args = append(args, "--lake", w.URI); args[0] == "run" {
		args = append(args, "--source", w.Source)
	}
	p := &process{Cmd: exec.CommandContext(w.t.Context(), self, args...), t: w.t, ended: make(chan struct{})}
	names := childPipelines + "="
	for _, one := range w.Pipelines {
		names += one.Name + " "
	}
	p.Env, p.Stdout, p.Stderr = []string{names}, &p.stdout, &p.stderr
	for name, value := range w.Env {
		p.Env = append(p.Env, name+"="+value)
	}
	require.NoError(w.t, p.Start())
	go func() {
		defer close(p.ended)
		_ = p.Wait()
	}()
	w.t.Cleanup(func() { <-p.ended })
	return p
}

// exit waits for the exit code, which is -1 for a process that a signal ended.
func (p *process) exit() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%v did not end", p.Args[1:])
	}
	return p.ProcessState.ExitCode()
}

// atlas runs a command that must exit with the code, and returns all that it printed.
func (w *world) atlas(code int, args ...string) string {
	w.t.Helper()
	p := w.start(args...)
	got := p.exit()
	output := p.stdout.String() + p.stderr.String()
	require.Equal(w.t, code, got, "%v printed:\n%s", args, output)
	return output
}

// until waits for a condition, or for the process to end.
func (p *process) until(condition func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); {
		require.True(p.t, time.Now().Before(deadline), "waited in vain")
		select {
		case <-p.ended:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

// holds reports whether the process has a pipeline's lease.
func (w *world) holds(p *process, name string) func() bool {
	return func() bool {
		lease, _ := os.ReadFile(filepath.Join(w.URI, "pipelines", name, "lease.json"))
		return bytes.Contains(lease, fmt.Appendf(nil, `"pid": %d,`, p.Process.Pid))
	}
}

// ATLAS_TEST_KILLS sets how many runs are killed, and ATLAS_TEST_SEED the moments.
func TestKilledAtRandomMoments(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	total, err := strconv.Atoi(cmp.Or(os.Getenv("ATLAS_TEST_KILLS"), "6"))
	require.NoError(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("ATLAS_TEST_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	for i, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, items, stock)
			if database == "postgres" {
				w.Env[replicaURL] = testenv.Postgres(t)
			}
			killRuns(w, (total+i)/2, rand.New(rand.NewPCG(seed, uint64(i))))
		})
	}
}

// killRuns kills runs that start from one state, whose next commits also write checkpoints, and recovers from each.
func killRuns(w *world, wanted int, dice *rand.Rand) {
	const next = 11
	t := w.t
	for n := 1; n < next; n++ {
		w.step(n)
	}
	base, reset := w.state(nil).versions, w.backUpWithReplica()
	w.step(next + 1)
	leapt := w.state(base)
	reset()
	began := time.Now()
	w.step(next)
	// span follows how long a run takes on this machine just now.
	span, second := time.Since(began), w.state(base)
	w.step(next + 1)
	third := w.state(base)

	tally := map[string]int{}
	for tally["kills"] < wanted {
		reset()
		w.deliver(next)
		isBatch := dice.IntN(4) == 0
		p := w.start("run", "--batch="+strconv.FormatBool(isBatch))
		p.until(w.holds(p, "items"))
		began = time.Now()
		select {
		case <-p.ended:
		case <-time.After(time.Duration(dice.Float64() * float64(span))):
			_ = p.Process.Kill()
		}
		if code := p.exit(); code != -1 {
			require.Zero(t, code, p.stderr.String())
			span = time.Since(began)
			continue
		}
		span += span / 20
		tally["kills"]++
		if isBatch {
			tally["of batch runs"]++
		}
		for _, name := range []string{"items", "stock"} {
			if w.holds(p, name)() {
				tally["holding the lease of "+name]++
			}
		}
		clean := []state{second}
		if dice.IntN(3) == 0 {
			clean = []state{third, leapt}
			w.deliver(next + 1)
			tally["followed by a new delivery"]++
		}
		w.Run()
		w.matches(w.state(base), !isBatch, fmt.Sprintf("after kill %d", tally["kills"]), clean...)
		require.Empty(t, w.scratchFolders(), "a later process collects a killed one's scratch folder")
		if tally["kills"]%10 == 0 || tally["kills"] == wanted {
			t.Log(tally)
		}
	}
}

// backUpWithReplica is backUp for a world whose database may lie outside the lake.
func (w *world) backUpWithReplica() (restore func()) {
	restoreLake := w.backUp()
	if w.Env[replicaURL] == "" {
		return restoreLake
	}
	var statements string
	for _, name := range []string{"items", "bins", "atlas_positions"} {
		w.exec(fmt.Sprintf("CREATE TABLE saved_%[1]s AS TABLE %[1]s", name))
		statements += fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s TABLE saved_%[1]s;", name)
	}
	return func() {
		restoreLake()
		w.exec(statements)
	}
}

func TestSignalStopsALongQuery(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		w := newWorld(t, endless)
		p := w.start("run")
		p.until(func() bool {
			steps, _ := filepath.Glob(filepath.Join(w.Env["ATLAS_SCRATCH"], "atlas-*", "step-*"))
			return len(steps) > 0 && w.holds(p, "endless")()
		})
		time.Sleep(300 * time.Millisecond)
		w.interrupt(p, signal, "endless")
	}
}

func TestSignalStopsALongLoad(t *testing.T) {
	t.Parallel()
	w := newWorld(t, items)
	w.Env[replicaURL] = testenv.Postgres(t)
	w.step(1)
	before := w.target("database:items")
	w.exec(`CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3600); RETURN NULL; END';
		CREATE TRIGGER dawdle AFTER INSERT ON items FOR EACH STATEMENT EXECUTE FUNCTION dawdle()`)
	w.deliver(2)
	p := w.start("run")
	p.until(func() bool {
		return len(w.column("SELECT query FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()")) > 0
	})
	w.interrupt(p, syscall.SIGINT, "items")
	require.Equal(t, before, w.target("database:items"))
	// This waits for the load's locks, so it fails if the server goes on with the statement.
	w.exec("SET lock_timeout = '30s'; DROP TRIGGER dawdle ON items")
	w.Run()
	w.equalsFresh()
}

// interrupt requires a signal to end a run in good order.
func (w *world) interrupt(p *process, signal syscall.Signal, name string) {
	w.t.Helper()
	sent := time.Now()
	require.NoError(w.t, p.Process.Signal(signal))
	require.Equal(w.t, 1, p.exit(), p.stderr.String())
	w.t.Logf("stopped %s after the signal %q", time.Since(sent).Round(time.Millisecond), signal)
	require.Empty(w.t, w.scratchFolders())
	require.NotContains(w.t, w.Files("pipelines/"+name+"/"), "lease.json")
	last := w.status(name).LastRun
	require.Equal(w.t, schedule.Failed, last.Status)
	require.Contains(w.t, last.Error.Message, "stopped: "+signal.String())
}

// A limit on the size of files makes real writes fail part way, in the engine, the store and SQLite alike.
func TestWritesThatFailPartWay(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	failed := 0
	squeeze(started(t, items, stock), []int{0, 450, 800, 1200, 2000, 5000, 20000}, func(w *world, limit int) {
		w.Env[childFileLimit] = strconv.Itoa(limit)
		defer delete(w.Env, childFileLimit)
		failed += w.runSqueezed()
	})
	require.Greater(t, failed, 4)
}

// ATLAS_TEST_SMALL_DISK names a folder on a file system of a few megabytes, which the test fills.
// Without one, a store that reports a full disk stands in for it.
func TestFullDisk(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	disk := os.Getenv("ATLAS_TEST_SMALL_DISK")
	if disk == "" {
		enumerate(t, items, cdc, func(c call) []failure {
			if c.writes() && strings.Contains(c.name, "_delta_log/") {
				return []failure{diskFull}
			}
			return nil
		})
		return
	}
	var stat syscall.Statfs_t
	require.NoError(t, syscall.Statfs(disk, &stat))
	size := int(stat.Blocks) * int(stat.Bsize)
	require.LessOrEqual(t, size, 64<<20, "%s is too large to fill", disk)
	w := newWorld(t, items, stock)
	w.URI, w.Env["ATLAS_SCRATCH"] = filepath.Join(disk, "lake"), disk
	w.Env[receiverURL] = filepath.Join(w.URI, "receiver.json")
	defer os.RemoveAll(w.URI)
	w.step(1)
	var rooms []int
	for room := 0; room <= 180<<10; room += 12 << 10 {
		rooms = append(rooms, room)
	}
	failed, ballast := 0, filepath.Join(disk, "ballast")
	squeeze(w, rooms, func(w *world, room int) {
		defer os.Remove(ballast)
		require.ErrorIs(t, os.WriteFile(ballast, make([]byte, size), 0o666), syscall.ENOSPC)
		filled, err := os.Stat(ballast)
		require.NoError(t, errors.Join(err, os.Truncate(ballast, filled.Size()-int64(room))))
		failed += w.runSqueezed()
	})
	require.NotZero(t, failed)
	t.Logf("%d of %d runs ran out of space", failed, len(rooms))
}

// squeeze attempts the second delivery within each limit, and then without one.
func squeeze(w *world, limits []int, attempt func(w *world, limit int)) {
	base, reset := w.state(nil).versions, w.backUp()
	w.step(2)
	clean := w.state(base)
	for _, limit := range limits {
		reset()
		attempt(w, limit)
		w.Run()
		w.matches(w.state(base), true, fmt.Sprintf("after a run within %d bytes", limit), clean)
	}
}

// runSqueezed returns 1 if the run failed. Lack of room is neither bad usage nor bad data.
func (w *world) runSqueezed() int {
	p := w.start("run")
	code := p.exit()
	require.Contains(w.t, []int{0, 1}, code, p.stderr.String())
	return code
}
