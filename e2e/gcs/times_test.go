package gcs_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var (
	history = blocks.History{From: "t", Into: pipeline.Table{Name: "history"}}
	stamped = blocks.GoTransform{
		From: "t", Select: []string{"v"}, GroupBy: []string{"id"}, Feed: true, Version: "1", Into: pipeline.Table{Name: "stamped"},
		Columns: []blocks.Column{{Name: "changed", Type: "TIMESTAMPTZ", Stamp: true}},
		Func: func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
			out.Field(0).(*array.TimestampBuilder).Append(in.Column(3).(*array.Timestamp).Value(0))
			return nil
		},
	}
)

func verify(t *testing.T, l *harness.Lake) map[string]step.Finding {
	t.Helper()
	findings := map[string]step.Finding{}
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		verification, err := operate.Verify(t.Context(), r, nil, l.Options(schedule.Options{}), table.DefaultTolerance)
		for _, f := range verification.Findings {
			findings[f.Target] = f.Finding
		}
		return err
	}))
	return findings
}

func TestACommitHasTheTimeAtWhichItWasWritten(t *testing.T) {
	l, bucket := harness.Of(t, history, stamped), storetest.StrictGCS(t)
	l.URI = bucket.URI
	var spans []string
	for version := range 2 {
		before := time.Now()
		l.Put(keyed, fmt.Sprintf("SELECT 1 AS id, %d AS v", version))
		spans = append(spans, fmt.Sprintf("BETWEEN %d AND %d", before.UnixMilli(), time.Now().UnixMilli()))
		bucket.Touch("")
		l.Run()
	}
	assert.Equal(t, []string{"0|true|true", "1|false|NULL"}, l.Rows("history", "v", "epoch_ms(_valid_from) "+spans[0], "epoch_ms(_valid_to) "+spans[1]))
	assert.Equal(t, []string{"true"}, l.Rows("stamped", "epoch_ms(changed) "+spans[1]))
}

func TestATableInGCSIsFresh(t *testing.T) {
	l := harness.Of(t, blocks.Sidecar{From: "t", Checks: []check.Check{check.Fresh(time.Hour)}})
	l.URI = storetest.StrictGCS(t).URI
	l.Put(keyed, "SELECT 1 AS id")
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		found, err := operate.Sidecars(t.Context(), r, nil, schedule.Options{})
		assert.Equal(t, schedule.Succeeded, found.Status, "%+v", found)
		return err
	}))
}

// timeless gives objects no time, as the first release did with commits in GCS.
type timeless struct{ store.Store }

func (s timeless) List(ctx context.Context, r store.Range) ([]store.Info, error) {
	infos, err := s.Store.List(ctx, r)
	for i := range infos {
		infos[i].Modified = time.Time{}
	}
	return infos, err
}

func TestVerifyFindsRowsThatLackTheirTime(t *testing.T) {
	l := harness.Of(t, history, stamped)
	l.Open = func(ctx context.Context, uri string) (store.Store, error) {
		s, err := backend.Open(ctx, uri)
		return timeless{s}, err
	}
	l.Put(keyed, "SELECT 1 AS id, 1 AS v")
	l.Run()
	l.Open = nil
	l.Put(keyed, "FROM this UNION ALL SELECT 2, 2")
	l.Run()
	found := verify(t, l)
	for _, name := range []string{"history", "stamped"} {
		assert.Equal(t, step.Different, found[name].Verdict, name)
		assert.Contains(t, found[name].Reason, "1 row is dated 1970 or earlier", name)
	}

	restamped := stamped
	restamped.Version = "2"
	l.Use(history, restamped)
	l.Run()
	l.Must(schedule.Options{Batch: true, AllowShrink: []string{"history"}})
	found = verify(t, l)
	assert.Equal(t, []step.Verdict{step.Equal, step.Equal}, []step.Verdict{found["history"].Verdict, found["stamped"].Verdict})
}
