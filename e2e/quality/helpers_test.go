package quality

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

const (
	good = "good"
	held = "good_quarantine"
)

var (
	raw      = pipeline.Table{Name: "raw", Key: []string{"id"}}
	codes    = pipeline.Table{Name: "ref.codes"}
	positive = check.SQL("positive", "n > 0")
	modes    = map[string]schedule.Options{"cdc": {}, "batch": {Batch: true}}

	errInjected = errors.New("injected")
)

// gate validates raw into good, with a guard that stops only an empty table.
func gate(checks ...check.Check) blocks.Validate {
	return blocks.Validate{From: raw.Name, Into: pipeline.Table{Name: good, Key: []string{"id"}}, Checks: checks, MaxLoss: 1}
}

// put makes raw equal to rows of (id, n), given as SQL.
func put(l *harness.Lake, rows string) {
	l.Put(raw, "SELECT id, CAST(n AS INTEGER) AS n FROM (VALUES "+rows+") AS t(id, n)")
}

func inBothModes(t *testing.T, test func(*testing.T, schedule.Options)) {
	t.Parallel()
	for name, o := range modes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, o)
		})
	}
}

// derived is a CDC run in which good must follow from the changes alone.
func derived(t *testing.T, l *harness.Lake) schedule.Result {
	t.Helper()
	result := l.Run().Block(good)
	require.NotContains(t, []string{step.Reconcile, step.Overwrite, ""}, result.Strategy, result.Reason)
	return result
}

func requireFault(t *testing.T, err error, class fault.Class, parts ...string) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, class, fault.Of(err), err)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}

// stored returns the content of one object of the lake.
func stored(t *testing.T, l *harness.Lake, name string) string {
	t.Helper()
	data, _, err := store.Read(t.Context(), l.Store(), name)
	require.NoError(t, err)
	return string(data)
}

func reportAt(t *testing.T, l *harness.Lake, name string) (r report.Report) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(stored(t, l, name)), &r))
	return r
}

func hooked(around func(op, name string, call func() error) error) lake.Opener {
	return func(ctx context.Context, uri string) (store.Store, error) {
		s, err := backend.Open(ctx, uri)
		return storetest.Hook(s, around), err
	}
}

// refusing fails every write to a name that contains one of the parts.
func refusing(parts ...string) lake.Opener {
	return hooked(func(op, name string, call func() error) error {
		for _, part := range parts {
			if (op == storetest.Put || op == storetest.Delete) && strings.Contains(name, part) {
				return errInjected
			}
		}
		return call()
	})
}
