package provenance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
)

// overlap is how many of the runs that began last before a commit are asked whether they made it.
const overlap = 4

// Finder finds the provenance of one table's commits.
type Finder struct {
	lake    *lake.Lake
	tableID string
	// runs holds the ids of the recorded runs, by the URI of their pipeline's folder.
	runs map[string][]string
}

// NewFinder returns a Finder for the table with that id, which looks for run records in the lake.
func NewFinder(l *lake.Lake, tableID string) *Finder {
	return &Finder{lake: l, tableID: tableID, runs: map[string][]string{}}
}

// Find returns nil for a commit that no block made. Of one from the first release, which recorded nothing,
// it returns what the position in it and the run's record tell.
func (f *Finder) Find(ctx context.Context, c delta.Commit) (*Provenance, error) {
	if p := of(c); p != nil {
		return p, nil
	}
	// An erasure moves the position without being the block's work.
	name := position.Writer(c.Txns)
	if ours := lake.CheckPipelineName(name) == nil; !ours || c.Operation == table.EraseOperation {
		return nil, nil
	}
	at, err := position.Read(c.Txns, name)
	if err != nil {
		return nil, err
	}
	p := &Provenance{Pipeline: name}
	for _, input := range slices.Sorted(maps.Keys(at.Inputs)) {
		p.Inputs = append(p.Inputs, Input{Table: input, Version: at.Inputs[input].Version})
	}
	if err := f.complete(ctx, f.lake, c, p); err != nil || p.Run != "" {
		return p, err
	}
	branch, err := f.lake.Branch(ctx)
	if branch == nil {
		return p, err
	}
	base, err := f.lake.At(ctx, branch.Base)
	if err != nil {
		return nil, err
	}
	return p, f.complete(ctx, base, c, p)
}

// complete adds what the record of the commit's run says, if the lake has it.
func (f *Finder) complete(ctx context.Context, l *lake.Lake, c delta.Commit, p *Provenance) (err error) {
	folder := l.Folder(p.Pipeline)
	ids, listed := f.runs[folder.Store.URI()]
	if !listed {
		if ids, err = folder.RunIDs(ctx, ""); err != nil {
			return err
		}
		f.runs[folder.Store.URI()] = ids
	}
	// The writer's own clock also named the run, and unlike the file's time it survives a copy.
	end := sort.SearchStrings(ids, lake.NewRunID(c.Info.Written.Add(time.Millisecond)))
	for _, id := range slices.Backward(ids[max(end-overlap, 0):end]) {
		record, err := folder.Run(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		for _, block := range record.Blocks {
			if slices.ContainsFunc(block.Outputs, func(o schedule.Output) bool {
				return o.ID == f.tableID && o.Committed && o.Before < c.Version && c.Version <= o.Version
			}) {
				p.Run, p.Mode, p.Revision = record.ID, record.Mode, record.Revision
				if p.SetFiles(block.Sources); p.Files != nil {
					p.Source = record.Source
				}
				return nil
			}
		}
	}
	return nil
}
