package quality

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

// diagnose requires the doctor's overall status, and returns "status: detail" by subject.
func diagnose(t *testing.T, l *harness.Lake, want schedule.Status) map[string]string {
	t.Helper()
	lines := map[string]string{}
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		d, err := operate.Doctor(t.Context(), r, nil, l.Options(schedule.Options{}))
		for _, f := range d.Findings {
			lines[f.Subject] = string(f.Status) + ": " + f.Detail
		}
		require.Equal(t, want, d.Status, lines)
		return err
	}))
	return lines
}

func TestDoctorLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, chain(positive, "sum(n)")...)
	parent := t.TempDir()
	l.URI = filepath.Join(parent, "new", "lake")
	l.Deliver("rows.csv", "id,n\n1,1")
	lines := diagnose(t, l, schedule.Succeeded)
	require.Regexp(t, "^warn: .*does not exist", lines["lake"])
	require.Equal(t, "ok: rows.csv has 1 object, 8 B", lines["source of raw"])
	require.Regexp(t, "^warn: is not set", lines["secret ATLAS_REPLICA_URL"])
	entries, err := os.ReadDir(parent)
	require.NoError(t, err)
	require.Empty(t, entries)

	l.Run()
	before := l.Files("")
	require.Regexp(t, "^ok: .*belongs to this lake, at version 0", diagnose(t, l, schedule.Succeeded)["sink database:good"])
	require.Equal(t, before, l.Files(""))
}

func TestDoctorNamesEveryFault(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, append(chain(positive, "sum(n)"),
		blocks.Ingest{From: source.CSV{Path: "rows.csv", Marker: "DONE"}, Into: codes},
		blocks.Replicate{From: "nowhere", To: sink.Database{Table: "other", URLSecret: "OTHER_URL"}})...)
	l.URI = storetest.GCS(t)
	lines := diagnose(t, l, schedule.Failed)
	for subject, want := range map[string]string{
		"lake access": "^ok", "lake preconditions": "^ok", "source of raw": "^fail: nothing matches rows.csv: check --source",
		"source of ref.codes": "^fail: the marker file DONE", "table nowhere": "^fail: there is none", "secret OTHER_URL": "^fail",
		"secret ATLAS_REPLICA_URL": "^fail", "sink database:good": "^fail: .*set it to postgres://",
	} {
		require.Regexp(t, want, lines[subject], subject)
	}
	require.Empty(t, l.Files(""))
}

func TestDoctorTellsWhoseLakeADatabaseBelongsTo(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	l := harness.Of(t, chain(positive, "sum(n)")...)
	url := testenv.Postgres(t)
	l.Env["ATLAS_REPLICA_URL"] = url
	l.Deliver("rows.csv", "id,n\n1,1")
	require.Regexp(t, "^ok: .*not been loaded", diagnose(t, l, schedule.Succeeded)["sink database:good"])
	l.Run()
	require.Regexp(t, "^ok: .*this lake", diagnose(t, l, schedule.Succeeded)["sink database:good"])
	line := diagnose(t, l.Twin(), schedule.Failed)["sink database:good"]
	require.Contains(t, line, "belongs to the lake "+l.URI)
	require.Contains(t, line, "--takeover")

	login, host, _ := strings.Cut(url, "@")
	l.Env["ATLAS_REPLICA_URL"] = login + "wrong@" + host
	line = diagnose(t, l, schedule.Failed)["sink database:good"]
	require.Regexp(t, "^fail", line)
	require.NotContains(t, line, "wrong")
}

func TestDoctorLooksForTheTopic(t *testing.T) {
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	defer server.Close()
	t.Setenv("PUBSUB_EMULATOR_HOST", server.Addr)
	l := harness.Of(t, blocks.Replicate{From: raw.Name, To: sink.PubSub{Project: "project", Topic: "topic"}})
	put(l, "(1, 1)")
	require.Regexp(t, "^fail: .*does not exist", diagnose(t, l, schedule.Failed)["sink pubsub:project/topic"])
	_, err := server.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: "projects/project/topics/topic"})
	require.NoError(t, err)
	diagnose(t, l, schedule.Succeeded)
	require.Empty(t, server.Messages())
}

// careless is a store that lets through the writes whose precondition it ignores.
type careless struct {
	store.Store
	ignores func(store.Generation) bool
}

func (c careless) Put(ctx context.Context, name string, content io.ReadSeeker, expect store.Generation) (store.Info, error) {
	info, err := c.Store.Put(ctx, name, content, expect)
	if errors.Is(err, store.ErrPrecondition) && c.ignores(expect) {
		_, current, _ := store.Read(ctx, c.Store, name)
		return c.Store.Put(ctx, name, content, current.Generation)
	}
	return info, err
}

func TestDoctorFindsWhatAStoreLacks(t *testing.T) {
	t.Parallel()
	s, err := backend.Open(t.Context(), storetest.GCS(t))
	require.NoError(t, err)
	denying := func(denied string) store.Store {
		return storetest.Hook(s, func(op, _ string, call func() error) error {
			if op == denied {
				return errInjected
			}
			return call()
		})
	}
	lacks := func(faulty store.Store, want string, leftBehind int) {
		t.Helper()
		findings := operate.ProbeStore(t.Context(), "lake", faulty)
		var failures string
		for _, f := range findings {
			if f.Status == operate.Fail {
				failures += f.Detail + "\n"
			}
		}
		require.Contains(t, failures, want)
		left, err := s.List(t.Context(), store.Range{})
		require.NoError(t, err)
		require.Len(t, left, leftBehind)
	}
	lacks(careless{s, func(g store.Generation) bool { return g == store.Absent }}, "creating an object that exists was allowed", 0)
	lacks(careless{s, func(g store.Generation) bool { return g != store.Absent }}, "replacing an object that has changed was allowed", 0)
	lacks(denying(storetest.List), "cannot list (injected): grant roles/storage.objectUser", 0)
	lacks(denying(storetest.Put), "cannot write", 0)
	lacks(denying(storetest.Get), "cannot read", 0)
	lacks(denying(storetest.Delete), "which is left behind", 1)
}
