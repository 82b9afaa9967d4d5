package step

import (
	"context"
	"errors"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Input is a table pinned to one version.
type Input struct {
	Ref      pipeline.Ref
	Table    *table.Table
	Snapshot *delta.Snapshot
}

// RefOf returns the reference to a snapshot.
func RefOf(name string, log *delta.Table, snap *delta.Snapshot) pipeline.Ref {
	return pipeline.Ref{Name: name, URI: log.Store().URI(), ID: snap.Metadata.ID, Version: snap.Version}
}

// Rows returns a query for the pinned rows.
func (in *Input) Rows(ctx context.Context) (string, error) { return in.Table.Rows(ctx, in.Snapshot) }

// Interval is an input's history between an output's position and the pinned version.
type Interval struct {
	*Input
	// Old is the input at the position.
	Old     *delta.Snapshot
	Changes engine.Delta
}

// Since reads the input's net changes above a version. It returns a *Fallback if they are not to be had,
// or if a column has changed. Columns may have been added only where mayGrow is set.
func (in *Input) Since(ctx context.Context, version int64, mayGrow bool) (Interval, error) {
	span := Interval{Input: in, Old: in.Snapshot}
	var err error
	if version != in.Snapshot.Version {
		if span.Old, err = in.Table.Log.At(ctx, version); err != nil {
			return Interval{}, in.unavailable(err)
		}
	}
	if !table.Extends(in.Snapshot.Schema, span.Old.Schema) || !mayGrow && !in.Snapshot.Schema.Equal(span.Old.Schema) {
		return Interval{}, Fallbackf("the columns of %s changed", in.Ref.Name)
	}
	span.Changes, err = in.Table.Changes(ctx, version, in.Snapshot)
	return span, in.unavailable(err)
}

func (in *Input) unavailable(err error) error {
	if errors.Is(err, delta.ErrFeedUnavailable) || errors.Is(err, delta.ErrVersionGone) {
		return Fallbackf("the changes of %s cannot be read (%v)", in.Ref.Name, err)
	}
	return err
}
