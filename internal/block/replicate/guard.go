package replicate

import (
	"context"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
)

// guard holds a staged load against the rows that the target has.
func (t task) guard(ctx context.Context, r *run) (warning string, err error) {
	counts := r.env.Result.Counts
	if !r.exists && r.counter == nil || !r.load.Replace && counts.Deleted == 0 {
		return "", nil
	}
	loss := step.Loss{After: counts.Inserted, Removed: counts.Deleted}
	known := true
	if r.load.Replace {
		loss.Before, known, err = r.loadedRows(ctx)
		loss.Removed = loss.Before - loss.After
	} else {
		if t.maxLoss == 0 {
			// A warning is not worth fetching files that the log has no counts for.
			loss.After, known = r.input.Snapshot.Rows(r.input.Snapshot.Files)
		} else {
			loss.After, err = r.input.Table.Count(ctx, r.input.Snapshot)
		}
		loss.Before = loss.After - counts.Inserted + counts.Deleted
	}
	guard := step.OptionalGuard(t.maxLoss, t.from)
	if err != nil || !known && t.maxLoss == 0 {
		return "", err
	}
	// Where the target's rows are not known, only emptying it can be told.
	guard.MayStayEmpty = known
	return guard.Check(r.env, t.spec.Name, t.from, loss)
}

// loadedRows asks the target, or else counts the rows of the version that it holds, if the lake's log still can.
func (r *run) loadedRows(ctx context.Context) (rows int64, known bool, err error) {
	if r.counter != nil {
		rows, err = r.counter.Count(ctx)
		return rows, true, err
	}
	at := r.load.From
	if at == nil || at.Lake != r.load.To.Lake {
		return 0, false, nil
	}
	log, err := r.env.Lake.Table(ctx, at.Table)
	if err != nil {
		return 0, false, err
	}
	snap, err := log.At(ctx, at.Version)
	if delta.IsGone(err) || err == nil && snap.Metadata.ID != at.TableID {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	if rows, known = snap.Rows(snap.Files); !known {
		rows = 0
	}
	return rows, known, nil
}
