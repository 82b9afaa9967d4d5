package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

func isGone(err error) bool {
	return slices.ContainsFunc([]error{step.ErrGone, store.ErrNotFound, delta.ErrVersionGone, delta.ErrFutureVersion},
		func(target error) bool { return errors.Is(err, target) })
}

func (p *replayer) replayBlock(ctx context.Context, node schedule.Node) (Block, error) {
	recorded := p.record.Block(node.ID)
	block := Block{Block: node.ID, Verdict: Skipped}
	if len(node.Writes) == 0 {
		block.Details = []string{"a replay touches no sink"}
		if recorded.Error != nil {
			block.Details = append(block.Details, "in the run it failed: "+recorded.Error.Message)
		}
		return block, nil
	}
	// left holds what the run left of each output, where that is known.
	left, err := p.rewind(ctx, node, recorded)
	if err == nil {
		err = p.repeat(ctx, node, recorded, left, &block)
	}
	if !isGone(err) {
		return block, err
	}
	block.Verdict, block.Details = Gone, []string{err.Error()}
	if block.Result != nil && block.Result.Status == schedule.Succeeded {
		return block, nil
	}
	block.Result = nil
	return block, p.standIn(ctx, node, left, &block)
}

// rewind makes each output end where the block found it. It returns the versions that the run left.
func (p *replayer) rewind(ctx context.Context, node schedule.Node, recorded schedule.Result) (map[string]pipeline.Ref, error) {
	left := map[string]pipeline.Ref{}
	for _, out := range recorded.Outputs {
		left[out.Name] = out.Ref
	}
	for _, name := range node.Writes {
		before := pipeline.Ref{Name: name}
		var known bool
		var err error
		if at := slices.IndexFunc(recorded.Outputs, func(o schedule.Output) bool { return o.Name == name }); at >= 0 {
			before.ID, before.Version = recorded.Outputs[at].ID, recorded.Outputs[at].Before
		} else if before.Version, known = recorded.Found[name]; !known {
			before.Version, err = p.versionAt(ctx, name, p.record.Started)
		}
		if err == nil && killed(p.record) {
			err = p.findCommitted(ctx, before, left)
		}
		if err == nil {
			_, err = p.end(ctx, before)
		}
		if err != nil {
			return left, err
		}
	}
	return left, nil
}

func (p *replayer) versionAt(ctx context.Context, name string, moment time.Time) (int64, error) {
	log, err := p.Lake.Table(ctx, name)
	if err != nil {
		return 0, err
	}
	version, err := versionBefore(ctx, log, moment)
	if err != nil && !errors.Is(err, delta.ErrNoTable) {
		return 0, fmt.Errorf("table %s: %w", name, err)
	}
	return version, nil
}

// findCommitted adds to left what a killed run committed to a table: whatever came before the next run began.
func (p *replayer) findCommitted(ctx context.Context, before pipeline.Ref, left map[string]pipeline.Ref) error {
	folder := p.Lake.Folder(p.pipeline.Name)
	ids, err := folder.RunIDs(ctx, p.record.ID)
	if err != nil {
		return err
	}
	// Clocks differ, and nothing follows the last run.
	next := schedule.Record{Header: schedule.Header{Started: time.Now().AddDate(1, 0, 0)}}
	if len(ids) > 1 {
		if next, err = folder.Run(ctx, ids[1]); err != nil {
			return err
		}
	}
	version, err := p.versionAt(ctx, before.Name, next.Started)
	if err == nil && version > before.Version {
		left[before.Name] = pipeline.Ref{Name: before.Name, Version: version}
	}
	return err
}

// present reads a recorded version from the lake as it is.
func (p *replayer) present(ctx context.Context, ref pipeline.Ref) (v Version, err error) {
	if v.Log, err = p.Lake.Table(ctx, ref.Name); err != nil || ref.Version < 0 {
		return v, err
	}
	v.Snapshot, err = v.Log.At(ctx, ref.Version)
	switch {
	case isGone(err) || errors.Is(err, delta.ErrNoTable):
		return v, fmt.Errorf("version %d of %s is %w: %w", ref.Version, ref.Name, step.ErrGone, err)
	case err == nil && ref.ID != "" && ref.ID != v.Snapshot.Metadata.ID:
		return v, fmt.Errorf("version %d of %s is %w: another table has taken its place", ref.Version, ref.Name, step.ErrGone)
	}
	return v, err
}

// end makes a table of the scratch lake end at a recorded version, and returns the reference to it there.
func (p *replayer) end(ctx context.Context, ref pipeline.Ref) (pipeline.Ref, error) {
	v, err := p.present(ctx, ref)
	if err != nil {
		return ref, err
	}
	p.past.End(v.Log.Store(), ref.Version)
	p.tables = append(p.tables, ref.Name)
	return pipeline.Ref{Name: ref.Name, Version: ref.Version}, nil
}

// input returns a table that a block reads, and whether it is there to be read.
func (p *replayer) input(ctx context.Context, name string) (ref pipeline.Ref, ok bool, err error) {
	if ref, ok := p.refs[name]; ok || slices.Contains(p.pipeline.Nodes.Writes(), name) {
		return ref, ok, nil
	}
	if at := slices.IndexFunc(p.record.Inputs, func(r pipeline.Ref) bool { return r.Name == name }); at >= 0 {
		ref = p.record.Inputs[at]
	} else if ref.Version, err = p.versionAt(ctx, name, p.record.Started); err != nil || ref.Version < 0 {
		return ref, false, err
	}
	ref.Name = name
	if ref, err = p.end(ctx, ref); err == nil {
		p.refs[name] = ref
	}
	return ref, err == nil, err
}

// repeat runs the block and fills in its verdict.
func (p *replayer) repeat(ctx context.Context, node schedule.Node, recorded schedule.Result, left map[string]pipeline.Ref, block *Block) error {
	request := schedule.Request{Block: node.ID, Options: p.options, Run: &schedule.Run{Header: p.record.Header, Marks: p.record.Marks}}
	for _, name := range node.Reads {
		ref, ok, err := p.input(ctx, name)
		if !ok {
			block.Details = []string{"it reads " + name + ", which the replay does not have"}
			return err
		}
		request.Inputs = append(request.Inputs, ref)
	}
	if _, err := p.SourceLabel(ctx, p.pipeline, p.options); err != nil && node.UsesSource && p.record.Source != schedule.SampleSource {
		return fmt.Errorf("the source is %w (%w); if there is a copy, name its place with --source", step.ErrGone, err)
	}
	result, err := p.scratch.Block(ctx, p.pipeline, request)
	block.Result = result
	// A run that failed for want of a file is repeated by failing so again.
	if isGone(err) && (recorded.Error == nil || recorded.Error.Message != result.Error.Message) {
		return err
	}
	block.Details = slices.Clone(result.Notes)
	if result.Error == nil {
		for _, ref := range result.Refs() {
			p.refs[ref.Name] = ref
		}
	}
	switch was, is := recorded.Error, result.Error; {
	case was == nil && is == nil:
		return p.compare(ctx, node, recorded, left, block)
	case is == nil:
		block.Verdict, block.Details = Differs, append(block.Details, "it succeeds; in the run it failed: "+was.Message)
	case was == nil && len(left) == 0:
		block.Verdict, block.Details = Unrecorded, append(block.Details, "it fails: "+is.Message)
	case was == nil:
		block.Verdict, block.Details = Differs, append(block.Details, "it fails, and did not in the run: "+is.Message)
	default:
		if block.Verdict, block.Details = FailsAgain, append(block.Details, is.Message); was.Class != is.Class {
			block.Verdict = Differs
		}
		if was.Message != is.Message {
			block.Details = append(block.Details, "in the run the error was: "+was.Message)
		}
	}
	return nil
}

// compare holds the outputs of a block that succeeded against those that the run left.
func (p *replayer) compare(ctx context.Context, node schedule.Node, recorded schedule.Result, left map[string]pipeline.Ref, block *Block) error {
	block.Verdict = Matches
	if len(left) == 0 {
		block.Verdict = Unrecorded
	}
	if was, is := recorded.Strategy, block.Result.Strategy; was != "" && was != is {
		block.Details = append(block.Details, fmt.Sprintf("the run's strategy was %s, and the replay's is %s (%s)", was, is, block.Result.Reason))
	}
	for _, decl := range p.pipeline.Tasks[node.ID].Spec().Writes {
		ref, ok := left[decl.Name]
		at := slices.IndexFunc(block.Result.Outputs, func(o schedule.Output) bool { return o.Name == decl.Name })
		if !ok || at < 0 {
			continue
		}
		// If neither committed, both are the same version of one table.
		if out := block.Result.Outputs[at]; !out.Committed && out.Version == ref.Version {
			continue
		}
		difference, err := p.difference(ctx, decl, ref, block.Result.Outputs[at].Version)
		if err != nil {
			return fmt.Errorf("comparing with version %d of %s: %w", ref.Version, ref.Name, err)
		}
		if difference != "" {
			block.Verdict, block.Details = Differs, append(block.Details, decl.Name+": "+difference)
		}
	}
	return nil
}

func (p *replayer) difference(ctx context.Context, decl pipeline.Table, ref pipeline.Ref, version int64) (difference string, err error) {
	recorded, err := p.present(ctx, ref)
	if err != nil {
		return "", err
	}
	var replayed Version
	if replayed.Log, err = p.scratch.Lake.Table(ctx, decl.Name); err != nil {
		return "", err
	}
	if replayed.Snapshot, err = replayed.Log.At(ctx, version); err != nil {
		return "", err
	}
	err = p.InWorkspace(ctx, func(ws *table.Workspace) (err error) {
		difference, err = compareRows(ctx, ws, decl, recorded, replayed)
		return err
	})
	return difference, err
}

// standIn lets later blocks read what the run left, in place of the outputs of a block that cannot be repeated.
func (p *replayer) standIn(ctx context.Context, node schedule.Node, left map[string]pipeline.Ref, block *Block) error {
	for _, name := range node.Writes {
		if _, ok := left[name]; !ok {
			continue
		}
		ref, err := p.end(ctx, left[name])
		if isGone(err) {
			continue
		}
		if err != nil {
			return err
		}
		p.refs[name] = ref
		block.Details = append(block.Details, fmt.Sprintf("later blocks read version %d of %s, as the run left it", ref.Version, name))
	}
	return nil
}
