package preview

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

const orders = "id,customer,n\n1,acme,2\n2,acme,3\n3,globex,1\n4,initech,-4\n"

func keyed(name string, key ...string) pipeline.Table { return pipeline.Table{Name: name, Key: key} }

// shop is a pipeline that a test edits.
type shop struct {
	ingest   blocks.Ingest
	validate blocks.Validate
	totals   blocks.Transform
	loads    *loads
}

// loads counts what a sink is sent.
type loads struct{ n int }

func (l *loads) Write(context.Context, sink.Load) error {
	l.n++
	return nil
}

func newShop() *shop {
	return &shop{
		ingest:   blocks.Ingest{From: source.CSV{Path: "orders*.csv"}, Into: keyed("bronze.orders", "id")},
		validate: blocks.Validate{From: "bronze.orders", Into: keyed("silver.orders", "id"), Checks: []check.Check{check.SQL("positive", "n > 0")}},
		totals:   blocks.Transform{SQL: "SELECT customer, CAST(sum(n) AS BIGINT) AS items FROM silver.orders GROUP BY customer", Into: keyed("gold.totals", "customer")},
		loads:    &loads{},
	}
}

func (s *shop) use(l *harness.Lake, more ...pipeline.Block) {
	l.Use(append(more, s.ingest, s.validate, s.totals, blocks.Replicate{From: "gold.totals", To: sink.Custom{Name: "app", Writer: s.loads}})...)
}

func (s *shop) double() { s.totals.SQL = strings.Replace(s.totals.SQL, "sum(n)", "sum(2 * n)", 1) }

// built returns a lake that has had one run.
func (s *shop) built(t *testing.T, uri ...string) *harness.Lake {
	l := harness.New(t)
	if len(uri) > 0 {
		l.URI = uri[0]
	}
	s.use(l)
	l.Deliver("orders.csv", orders)
	l.Run()
	return l
}

// refusingWrites opens stores that fail the test on any write below the URIs.
func refusingWrites(t *testing.T, protected ...string) func(context.Context, string) (store.Store, error) {
	return func(ctx context.Context, uri string) (store.Store, error) {
		s, err := backend.Open(ctx, uri)
		if err != nil {
			return nil, err
		}
		return storetest.Hook(s, func(op, name string, call func() error) error {
			for _, prefix := range protected {
				if (op == storetest.Put || op == storetest.Delete) && strings.HasPrefix(store.URIOf(s, name), prefix+"/") {
					t.Errorf("%s %s", op, store.URIOf(s, name))
					return errors.New("permission denied")
				}
			}
			return call()
		}), nil
	}
}

func tryDiff(t *testing.T, l *harness.Lake, o preview.DiffOptions, names ...string) (result diff.Result, err error) {
	t.Helper()
	o.Tolerance = table.DefaultTolerance
	err = l.With(schedule.Options{}, func(r *run.Runner) error {
		result, err = preview.Diff(t.Context(), r, names, o)
		return err
	})
	return result, err
}

func mustDiff(t *testing.T, l *harness.Lake, o preview.DiffOptions, names ...string) diff.Result {
	t.Helper()
	result, err := tryDiff(t, l, o, names...)
	require.NoError(t, errors.Join(err, result.Err()))
	return result
}

// find returns the zero value for a table that the diff does not reach.
func find(r diff.Result, name string) diff.Table {
	for _, t := range r.Tables {
		if t.Table == name {
			return t
		}
	}
	return diff.Table{}
}

func query(t *testing.T, l *harness.Lake, statement string) (lines []string, err error) {
	t.Helper()
	err = l.With(schedule.Options{}, func(r *run.Runner) error {
		return r.InWorkspace(t.Context(), func(ws *table.Workspace) error {
			rows, _, err := preview.Query(t.Context(), r, ws, statement)
			if err == nil {
				lines, err = harness.Lines(t.Context(), ws.Session, rows)
			}
			return err
		})
	})
	return lines, err
}
