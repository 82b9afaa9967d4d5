package harness

import (
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/trace"
	"github.com/atlas/atlas/internal/table"
)

// Trace follows rows of a table that exists.
func (l *Lake) Trace(name string, request trace.Request) (found trace.Trace, _ error) {
	ctx := l.tb.Context()
	err := l.With(schedule.Options{}, func(r *run.Runner) error {
		log, latest, err := r.Lake.Latest(ctx, name)
		if err != nil {
			return err
		}
		return r.InWorkspaceOn(ctx, schedule.DuckDB, func(ws *table.Workspace) (err error) {
			found, err = trace.Rows(ctx, r.Lake, ws.Open(name, log), ws.Session, latest, request)
			return err
		})
	})
	return found, err
}
