package preview

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Version is a table at a version.
type Version struct {
	Log      *delta.Table
	Snapshot *delta.Snapshot
}

// compareRows says how the rows of a replayed output's slice differ from the recorded ones, or returns "".
func compareRows(ctx context.Context, ws *table.Workspace, decl pipeline.Table, recorded, replayed Version) (string, error) {
	columns := recorded.Snapshot.Schema
	if !columns.Equal(replayed.Snapshot.Schema) {
		return fmt.Sprintf("its columns were (%s) and are now (%s)", columns, replayed.Snapshot.Schema), nil
	}
	var sides [2]string
	for i, v := range []Version{recorded, replayed} {
		var err error
		if sides[i], err = sliceRows(ctx, ws, decl, v); err != nil {
			return "", err
		}
	}
	c, err := ws.Compare(ctx, columns, sides[0], sides[1], table.DefaultTolerance)
	if err != nil {
		return "", err
	}
	var parts []string
	if c.Missing > 0 {
		parts = append(parts, fmt.Sprintf("%d only in the run, such as (%s)", c.Missing, engine.Show(c.Columns, c.MissingRows[0])))
	}
	if c.Extra > 0 {
		parts = append(parts, fmt.Sprintf("%d only in the replay, such as (%s)", c.Extra, engine.Show(c.Columns, c.ExtraRows[0])))
	}
	if len(parts) == 0 {
		return "", nil
	}
	return "of its rows, " + strings.Join(parts, ", and "), nil
}

// sliceRows selects the rows of a version that a declaration owns.
func sliceRows(ctx context.Context, ws *table.Workspace, decl pipeline.Table, v Version) (string, error) {
	rows, err := ws.Open(decl.Name, v.Log).Rows(ctx, v.Snapshot)
	if decl.Slice.Column == "" {
		return rows, err
	}
	return sqltext.Where(rows, fmt.Sprintf("CAST(%s AS STRING) IN (%s)", sqltext.Name(decl.Slice.Column), sqltext.List(sqltext.Map(decl.Slice.Values, sqltext.Text)))), err
}

// versionBefore returns a table's last version before a time, by its log's timestamps, or -1 if it had none.
// The error wraps delta.ErrVersionGone if the log no longer reaches that far back.
func versionBefore(ctx context.Context, log *delta.Table, moment time.Time) (int64, error) {
	for limit := 16; ; limit *= 8 {
		commits, err := log.History(ctx, limit)
		if err != nil {
			return -1, err
		}
		for _, c := range commits {
			if c.Timestamp.Before(moment) {
				return c.Version, nil
			}
		}
		if len(commits) > 0 && commits[len(commits)-1].Version == 0 {
			return -1, nil
		}
		if len(commits) < limit {
			return -1, fmt.Errorf("the version of %s: %w", moment.Format(time.RFC3339), delta.ErrVersionGone)
		}
	}
}
