package crash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

const (
	replicaURL  = "ATLAS_REPLICA_URL"
	receiverURL = "RECEIVER_FILE"
)

var (
	cdc   = schedule.Options{Parallel: 1}
	batch = schedule.Options{Parallel: 1, Batch: true}
	byID  = []string{"id"}

	// items has a full delivery, checks with their keyless quarantine, and a keyed replica.
	items = pipeline.Pipeline{Name: "items", Blocks: []pipeline.Block{
		blocks.Ingest{From: source.CSV{Path: "items.csv"}, Into: pipeline.Table{Name: "bronze.items", Key: byID, DeletionVectors: true}, MaxLoss: 1},
		blocks.Validate{
			From: "bronze.items", Into: pipeline.Table{Name: "silver.items", Key: byID}, MaxLoss: 1,
			Checks: []check.Check{check.SQL("positive", "size > 0")},
		},
		blocks.Replicate{From: "silver.items", To: sink.Database{Table: "items"}},
	}}

	// stock has change files with unfit rows, a keyless table of repeated rows with its replica, and a sink without transactions.
	stock = pipeline.Pipeline{Name: "stock", Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.CSV{Path: "stock-*.csv"}, Into: pipeline.Table{Name: "bronze.stock", Key: byID}, Quarantine: true, MaxLoss: 1,
			Columns: []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "amount", Type: "BIGINT"}},
			Changes: &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}},
		},
		blocks.Transform{SQL: "SELECT amount % 3 AS bin FROM bronze.stock", Into: pipeline.Table{Name: "gold.bins"}},
		blocks.Replicate{From: "gold.bins", To: sink.Database{Table: "bins"}},
		blocks.Replicate{From: "bronze.stock", To: stockSink},
	}}

	stockSink = sink.Custom{Name: "receiver", Secrets: []string{receiverURL}, Writer: receiver{}}
)

// world is a lake with numbered deliveries. The receiver's file lies in a local lake, so that a copy has all the state.
type world struct {
	*harness.Lake
	t *testing.T
}

func newWorld(t *testing.T, pipelines ...pipeline.Pipeline) *world {
	t.Helper()
	w := &world{Lake: harness.New(t, pipelines...), t: t}
	w.Env[receiverURL] = filepath.Join(w.URI, "receiver.json")
	return w
}

// started returns a world that has run on the first delivery.
func started(t *testing.T, pipelines ...pipeline.Pipeline) *world {
	t.Helper()
	w := newWorld(t, pipelines...)
	w.step(1)
	return w
}

// step runs on delivery n.
func (w *world) step(n int) harness.Outcome {
	w.t.Helper()
	w.deliver(n)
	return w.Must(cdc)
}

// deliver makes the source what it is at delivery n. Each one inserts, updates, deletes and keeps rows, and has bad ones.
func (w *world) deliver(n int) {
	w.t.Helper()
	full := "id,size\n"
	for id := n; id < n+8; id++ {
		size := id * 10
		switch {
		case (id+n)%4 == 0:
			size = -n
		case id%3 == 0:
			size += n
		}
		full += fmt.Sprintf("%d,%d\n", id, size)
	}
	w.Deliver("items.csv", full)
	files, err := filepath.Glob(filepath.Join(w.Source, "stock-*.csv"))
	require.NoError(w.t, err)
	for _, file := range files[min(n, len(files)):] {
		require.NoError(w.t, os.Remove(file))
	}
	for i := len(files) + 1; i <= n; i++ {
		w.Deliver(fmt.Sprintf("stock-%04d.csv", i), fmt.Sprintf(
			"id,amount,seq,op\n0,%[1]d,%[1]d,U\n%[2]d,4,%[1]d,I\n%[3]d,7,%[1]d,I\n%[4]d,0,%[1]d,D\n99,many,%[1]d,I\n", i, 2*i, 2*i+1, 2*i-1))
	}
}

// hook sends the calls of later runs through around.
func (w *world) hook(around func(op, name string, call func() error) error) {
	w.Open = func(ctx context.Context, uri string) (store.Store, error) {
		s, err := backend.Open(ctx, uri)
		return storetest.Hook(s, around), err
	}
}

// fork returns another view of the same lake, as a second process has.
func (w *world) fork() *world {
	l := *w.Lake
	l.Open = nil
	return &world{Lake: &l, t: w.t}
}

// backUp copies a local lake, and returns the function that puts the copy back.
func (w *world) backUp() (restore func()) {
	w.t.Helper()
	saved := w.t.TempDir()
	require.NoError(w.t, os.CopyFS(saved, os.DirFS(w.URI)))
	return func() {
		require.NoError(w.t, os.RemoveAll(w.URI))
		require.NoError(w.t, os.CopyFS(w.URI, os.DirFS(saved)))
	}
}

// with is With for work that must succeed.
func (w *world) with(work func(ctx context.Context, r *run.Runner) error) {
	w.t.Helper()
	require.NoError(w.t, w.With(cdc, func(r *run.Runner) error { return work(w.t.Context(), r) }))
}

// execute runs one step with a runner of its own, as a container does.
func (w *world) execute(request schedule.Request) (response schedule.Response) {
	w.t.Helper()
	request.Options = w.Options(request.Options)
	w.with(func(ctx context.Context, r *run.Runner) (err error) {
		response, err = r.Execute(ctx, request)
		return err
	})
	return response
}

// begin starts a run made of steps.
func (w *world) begin(name string) *schedule.Run {
	w.t.Helper()
	response := w.execute(schedule.Request{Step: schedule.Begin, Pipeline: name})
	require.NoError(w.t, response.Error.Err())
	return response.Run
}

func (w *world) status(name string) (status operate.PipelineStatus) {
	w.t.Helper()
	w.with(func(ctx context.Context, r *run.Runner) error {
		all, err := operate.Status(ctx, r, []string{name})
		if err == nil {
			status = all.Pipelines[0]
		}
		return err
	})
	return status
}

// scratchFolders lists what runs have left in the scratch folder's parent.
func (w *world) scratchFolders() []string {
	found, err := filepath.Glob(filepath.Join(w.Env["ATLAS_SCRATCH"], "atlas-*"))
	require.NoError(w.t, err)
	return found
}

// receiver keeps the rows of a custom sink in a file. As the sink asks, it ignores a load older than one that it has seen.
type receiver struct{}

var receiving sync.Mutex

type received struct {
	Sequence int64
	Rows     map[string]string
}

func readReceived(path string) (received, error) {
	state := received{Rows: map[string]string{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	return state, errors.Join(err, json.Unmarshal(data, &state))
}

func (receiver) Write(_ context.Context, load sink.Load) error {
	path := load.Secrets[receiverURL]
	// Runs that race take turns here, as they would in a server.
	receiving.Lock()
	defer receiving.Unlock()
	state, err := readReceived(path)
	if err != nil || load.Sequence < state.Sequence {
		return err
	}
	if state.Sequence = load.Sequence; load.Replace {
		clear(state.Rows)
	}
	for record, err := range load.Deletes {
		if err != nil {
			return err
		}
		eachRow(record, func(row []string) { delete(state.Rows, row[0]) })
	}
	for record, err := range load.Upserts {
		if err != nil {
			return err
		}
		eachRow(record, func(row []string) { state.Rows[row[0]] = strings.Join(row, "|") })
	}
	data, err := json.Marshal(state)
	if err = errors.Join(err, os.WriteFile(path+".new", data, 0o666)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func eachRow(record arrow.Record, visit func([]string)) {
	for i := range int(record.NumRows()) {
		var row []string
		for _, column := range record.Columns() {
			row = append(row, column.ValueStr(i))
		}
		visit(row)
	}
}
