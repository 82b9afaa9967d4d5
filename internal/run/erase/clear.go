package erase

import (
	"context"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
)

// clearOutputs takes the erased rows out of the present files of a block's outputs, and seals them. A dry run only counts.
func (e *erasure) clearOutputs(ctx context.Context, b *block) error {
	if built, err := e.built(ctx, b); !built || err != nil {
		return err
	}
	for i := range b.Writes {
		if err := e.inEnv(ctx, b, func(env *step.Env) error { return e.clear(ctx, env, b, i) }); err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) clear(ctx context.Context, env *step.Env, b *block, output int) error {
	name := b.Writes[output].Name
	t, err := e.open(ctx, env.Workspace, name)
	if t.snap == nil {
		return err
	}
	if !e.DryRun {
		// A branch erases from a copy of its own.
		if _, err = env.Lake.Own(ctx, name, t.snap, env.Scratch); err == nil {
			t, err = e.open(ctx, env.Workspace, name)
		}
		if err != nil {
			return err
		}
	}
	pick, err := e.picker(ctx, env, b, output, t.snap)
	if err != nil {
		return err
	}
	// Only in the erased table itself can a row behind a deletion vector always be attributed.
	expunction, err := t.Expunction(ctx, t.snap, pick, name != e.Table)
	if err != nil {
		return err
	}
	done := e.receipt.table(name)
	if done.Rows, done.FilesRewritten = done.Rows+expunction.Rows, done.FilesRewritten+expunction.Files(); e.DryRun {
		return nil
	}
	if expunction.Files() > 0 {
		if t.snap, err = e.commit(ctx, env, t, expunction.Commit); err != nil {
			return err
		}
	}
	if done.FirstVersion > 0 && done.FirstVersion == t.snap.Version {
		// An earlier pass has sealed it, and its readers may have read that version.
		return nil
	}
	sealed, err := e.commit(ctx, env, t, func(ctx context.Context, txns map[string]int64) (*delta.Snapshot, error) {
		return t.Seal(ctx, t.snap, txns)
	})
	if err == nil {
		done.FirstVersion = sealed.Version
	}
	return err
}

// picker returns what selects the erased rows among those of an output, or nil if running its block has removed them all.
func (e *erasure) picker(ctx context.Context, env *step.Env, b *block, output int, snap *delta.Snapshot) (func(rows string) (string, error), error) {
	o, err := e.origin(ctx, env.Workspace)
	switch {
	case err != nil:
		return nil, err
	case b.Erasure.Ingests && output == 0:
		return func(rows string) (string, error) {
			_, gone, err := o.Sift(ctx, rows)
			return gone.SQL, err
		}, nil
	case b.Erasure.Ingests:
		return func(rows string) (string, error) {
			_, gone, err := o.SiftUnfit(ctx, rows)
			return gone, err
		}, nil
	case output > 0 || len(b.ways) == 0:
		return nil, nil
	}
	return func(rows string) (string, error) {
		rows, err := e.attributed(ctx, o, b.ways, owned(rows, b.Writes[0]), snap.Schema)
		if err != nil || e.DryRun {
			// The block has not run, so it has yet to give up the present rows.
			return rows, err
		}
		return b.Erasure.Remembered(ctx, env, rows, snap.Schema)
	}, nil
}

// commit makes the next version of a table the one at which its blocks left it, unless somebody else has edited their rows.
// They would otherwise take the erasure for such an edit, and compute every row again.
func (e *erasure) commit(ctx context.Context, env *step.Env, t opened, commit func(context.Context, map[string]int64) (*delta.Snapshot, error)) (*delta.Snapshot, error) {
	txns := map[string]int64{}
	for _, b := range e.writers(t.Name) {
		for _, decl := range b.Writes {
			if decl.Name != t.Name {
				continue
			}
			own := *env
			own.Folder = env.Lake.Folder(b.pipeline.Name)
			out, err := own.Find(ctx, decl)
			if err != nil {
				return nil, err
			}
			intact, err := out.Intact(ctx)
			if err != nil {
				return nil, err
			}
			if intact {
				txns[position.CommitTxn(b.pipeline.Name)] = t.snap.Version + 1
			}
		}
	}
	return commit(ctx, txns)
}
