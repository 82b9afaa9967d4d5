package step

import (
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
)

// CheckLatestRun fails as overtaken if another run of the pipeline has succeeded since this one began.
// Positions do not show a run that had nothing to commit, nor which of two definitions is the newer.
func (e *Env) CheckLatestRun(ctx context.Context) error {
	if e.Marks == nil || e.Options.DryRun {
		return nil
	}
	success, generation, err := e.Folder.LastSuccess(ctx)
	if err != nil || success.Run == "" || string(generation) == e.Marks.LastSuccessGeneration {
		return err
	}
	return fault.Overtaken.Errorf("overtaken: run %s of %s succeeded while this one was under way; run again", success.Run, e.Folder.Pipeline)
}

// Confirm is Keep for a step that has looked at something else since it found the output, such as a delivery.
// It fails as overtaken if the position has moved meanwhile, as a commit would.
func (o *Output) Confirm(ctx context.Context) error {
	now, err := o.Table.Log.Latest(ctx)
	if err != nil {
		return fmt.Errorf("table %s: %w", o.decl.Name, err)
	}
	if commit := position.CommitTxn(o.env.Folder.Pipeline); now.Txns[commit] != o.Base.Txns[commit] {
		return fault.Overtaken.Errorf("overtaken: another run of %s wrote %s meanwhile; run again", o.env.Folder.Pipeline, o.decl.Name)
	}
	return o.Keep(ctx)
}

// Stamp identifies the commit of one of the input's versions, or returns "" if the log no longer has it.
func (in *Input) Stamp(ctx context.Context, version int64) (string, error) {
	commits, err := in.Table.Log.Commits(ctx, version, version)
	if errors.Is(err, delta.ErrVersionGone) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("table %s: %w", in.Ref.Name, err)
	}
	return commits[0].Stamp, nil
}

// Lacks reports whether the table does not have a version even now. Whoever has read that version
// is then no newer run: the table was put back to an earlier state.
func (in *Input) Lacks(ctx context.Context, version int64) (bool, error) {
	if version <= in.Ref.Version {
		return false, nil
	}
	latest, err := in.Table.Log.Latest(ctx)
	if err != nil {
		return false, fmt.Errorf("table %s: %w", in.Ref.Name, err)
	}
	return latest.Version < version, nil
}

// at returns the input as a position holds it at a version.
func (in *Input) at(ctx context.Context, version int64) (position.Input, error) {
	at := position.Input{Version: version, ID: position.Hash(in.Ref.ID)}
	stamp, err := in.Stamp(ctx, version)
	if stamp != "" {
		at.Stamp = position.Hash(stamp)
	}
	return at, err
}

// compareHistories finds the inputs whose log is no longer the one that the output was built from,
// as after a restore from a backup.
func (e *Env) compareHistories(ctx context.Context, s *position.Situation) error {
	for _, in := range e.Inputs {
		read, ok := s.Stored.Inputs[in.Ref.Name]
		if !ok || read.ID != position.Hash(in.Ref.ID) {
			continue
		}
		if read.Version > in.Ref.Version {
			rewound, err := in.Lacks(ctx, read.Version)
			if err != nil {
				return err
			}
			if rewound {
				s.Rewound = append(s.Rewound, in.Ref.Name)
			}
			continue
		}
		now, err := in.at(ctx, read.Version)
		if err != nil {
			return err
		}
		if now.Stamp != 0 && read.Stamp != 0 && now.Stamp != read.Stamp {
			s.Stale = fmt.Sprintf("the output was built from another version %d of %s than the lake holds", read.Version, in.Ref.Name)
		}
	}
	return nil
}
