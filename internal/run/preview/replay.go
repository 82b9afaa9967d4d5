package preview

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/pipeline"
)

// Options are the settings of `atlas replay`.
type Options struct {
	// Keep is a folder for the scratch lake, or "".
	Keep string
	// Source stands in for the recorded one, unless it is "".
	Source string
	// Revision identifies the code, where the binary does not know it.
	Revision string
}

// replayer repeats one run.
type replayer struct {
	// Runner works on the lake as it is, and scratch on the lake as it was.
	*run.Runner
	scratch  *run.Runner
	past     *Past
	pipeline *run.Pipeline
	record   schedule.Record
	options  schedule.Options
	// refs holds the tables that later blocks can read.
	refs map[string]pipeline.Ref
	// tables are those whose past has been chosen.
	tables []string
}

// Replay repeats a recorded run in a scratch lake. It only reads the lake and the source, and opens no sink.
// The error is for a replay that could not be made: how one came out is in the result.
func Replay(ctx context.Context, r *run.Runner, id string, o Options) (result Result, err error) {
	if o.Keep != "" {
		if o.Keep, err = checkKeep(ctx, o.Keep, r.Lake); err != nil {
			return result, err
		}
	}
	record, err := findRun(ctx, r, id)
	if err != nil {
		return result, err
	}
	if len(record.Blocks) == 0 && record.Error != nil && !killed(record) {
		return result, fault.Usage.Errorf("run %s failed before its first block, so there is nothing to replay: %s", id, record.Error.Message)
	}
	dir, err := os.MkdirTemp(r.Scratch, "replay-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(dir)
	p, err := newReplayer(ctx, r, record, o.Source, dir)
	if err != nil {
		return result, err
	}
	result = Result{Format: schedule.Format, Run: record.Header, Status: record.Status, Revision: r.Revision(schedule.Options{Revision: o.Revision})}
	result.Warnings = warnings(record, result.Revision)
	for _, node := range p.pipeline.Nodes.Blocks {
		block, err := p.replayBlock(ctx, node)
		if ctx.Err() != nil {
			return result, context.Cause(ctx)
		}
		if err != nil {
			return result, r.PublicError(fmt.Errorf("block %s: %w", node.ID, err)).Err()
		}
		for i, detail := range block.Details {
			block.Details[i] = r.Redact(detail)
		}
		result.Blocks = append(result.Blocks, block)
	}
	for _, recorded := range record.Blocks {
		if p.pipeline.Tasks[recorded.Block] == nil {
			result.Blocks = append(result.Blocks, Block{Block: recorded.Block, Verdict: Differs, Details: []string{"this code has no such block"}})
		}
	}
	result.conclude()
	if o.Keep != "" {
		err = p.keep(ctx, o.Keep, &result)
	}
	return result, err
}

func findRun(ctx context.Context, r *run.Runner, id string) (schedule.Record, error) {
	for _, p := range r.Graph.Pipelines {
		folder := r.Lake.Folder(p.Name)
		if record, err := folder.Run(ctx, id); !errors.Is(err, store.ErrNotFound) {
			record.Pipeline, record.ID = p.Name, id
			return record, err
		}
	}
	return schedule.Record{}, fault.Usage.Errorf("no pipeline of this binary has a run %s in %s: check --lake, and see `status` for the latest runs", id, r.Lake.URI())
}

// killed reports whether a run never completed its record.
func killed(record schedule.Record) bool {
	return record.Status == schedule.Running || record.Error != nil && *record.Error == lake.Abandoned
}

func warnings(record schedule.Record, revision string) []string {
	var all []string
	switch {
	case revision != record.Revision:
		all = append(all, fmt.Sprintf("the run had the code of revision %s, and this is %s", record.Revision, revision))
	case revision == "unknown" || strings.HasSuffix(revision, "-dirty"):
		all = append(all, fmt.Sprintf("the revision is %s, so the code may not be the run's", revision))
	}
	if engines, _ := schedule.ParseEngines(record.Options.Engines); len(engines.Clusters()) > 0 {
		all = append(all, "the run used Spark, and the replay uses DuckDB, because it must not write to the lake")
	}
	if killed(record) {
		all = append(all, "the run was killed or is still going, so its record names no blocks: its tables' versions are taken from the times of their commits")
	}
	return all
}

func newReplayer(ctx context.Context, r *run.Runner, record schedule.Record, source, dir string) (_ *replayer, err error) {
	p := &replayer{Runner: r, past: newPast(dir), record: record, options: record.Options, refs: map[string]pipeline.Ref{}}
	if p.pipeline, err = r.Selected(record.Pipeline, record.Options.Select); err != nil {
		return nil, err
	}
	// A cluster would write to the lake.
	p.options.Engines = []string{schedule.DuckDB}
	// The options hold the source as it was typed, which may be relative to another folder.
	if p.options.Source = source; source == "" && record.Source != schedule.SampleSource {
		p.options.Source = record.Source
	}
	if source != "" {
		if _, err := r.SourceLabel(ctx, p.pipeline, p.options); err != nil {
			return nil, err
		}
	}
	p.scratch, err = r.Replaying(ctx, record, func(ctx context.Context, uri string) (store.Store, error) {
		present, err := r.Lake.TableAt(ctx, uri)
		if err != nil {
			return nil, err
		}
		return p.past.Of(present.Store()), nil
	})
	return p, err
}

// keep copies the scratch lake to a folder. A table from outside the lake goes where it would be inside.
func (p *replayer) keep(ctx context.Context, dir string, result *Result) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("--keep: %w", err)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(p.tables))) {
		log, err := p.scratch.Lake.Table(ctx, name)
		if err == nil {
			err = p.past.keepTable(ctx, log.Store(), filepath.Join(dir, lake.TablePath(p.scratch.Lake.StoredName(name))))
		}
		switch {
		case errors.Is(err, delta.ErrNoTable):
		case isGone(err):
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s could not be kept whole: %v", name, err))
		case err != nil:
			return fmt.Errorf("--keep: table %s: %w", name, err)
		}
	}
	folder := p.scratch.Lake.Folder(p.pipeline.Name)
	if err := p.past.keepUsed(ctx, folder.Store, filepath.Join(dir, folder.Path)); err != nil {
		return fmt.Errorf("--keep: %w", err)
	}
	kept, err := lake.Open(ctx, dir, backend.Open, nil)
	if err == nil {
		err = kept.CopyNames(ctx, p.Lake)
	}
	if err != nil {
		return fmt.Errorf("--keep: %w", err)
	}
	result.Kept = dir
	return nil
}
