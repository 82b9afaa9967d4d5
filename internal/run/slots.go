package run

import (
	"context"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/postgres"
)

// LogSecrets names the secrets through which the pipeline's blocks read a log.
func (p *Pipeline) LogSecrets() (names []string) {
	for _, n := range p.Nodes.Blocks {
		if n.Log {
			names = append(names, n.Secrets...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// ownsSlots reports whether a run of the blocks may have to do with slots.
func (r *Runner) ownsSlots(ctx context.Context, blocks []schedule.Node, o schedule.Options) bool {
	if o.DryRun || !slices.ContainsFunc(blocks, func(n schedule.Node) bool { return n.Log }) {
		return false
	}
	branch, err := r.Lake.Branch(ctx)
	return err == nil && branch == nil
}

// noteSlots records where a run may make a slot before it does, so that one is found whatever becomes of the run and the code.
func (r *Runner) noteSlots(ctx context.Context, p *Pipeline, o schedule.Options) error {
	if !r.ownsSlots(ctx, p.Nodes.Blocks, o) {
		return nil
	}
	following, err := r.Lake.Following(ctx, p.Name)
	if err != nil || !following.Add(p.LogSecrets()) {
		return err
	}
	return r.Lake.Folder(p.Name).SaveFollowing(ctx, following)
}

// moveSlots lets the servers forget the log that every table of the pipeline has. The rows are right without that,
// so a failure becomes a warning in the result of a block that has read the log.
func (r *Runner) moveSlots(ctx context.Context, p *Pipeline, o schedule.Options, results []schedule.Result) {
	ran := slices.DeleteFunc(slices.Clone(p.Nodes.Blocks), func(n schedule.Node) bool {
		return !slices.ContainsFunc(results, func(result schedule.Result) bool { return result.Block == n.ID })
	})
	if !r.ownsSlots(ctx, ran, o) {
		return
	}
	// Blocks that this run left out count too.
	err := r.advanceSlots(ctx, r.Pipelines[p.Name], o, results)
	read := slices.IndexFunc(results, func(result schedule.Result) bool { return result.Log != nil })
	if err != nil && read >= 0 && fault.Of(err) != fault.Overtaken {
		results[read].Warn("the replication slot was not moved, so the server keeps its log: %s", r.PublicError(err).Message)
	}
}

func (r *Runner) advanceSlots(ctx context.Context, p *Pipeline, o schedule.Options, results []schedule.Result) error {
	following, err := r.Lake.Following(ctx, p.Name)
	if err != nil {
		return err
	}
	if !r.Lake.Is(following.Lake) {
		if err := r.takeSlots(ctx, p, o, following.Lake); err != nil {
			return err
		}
		following.Lake = r.Lake.URI()
	}
	// A table must not be found below the slot, so what it has reached is stored first.
	if err := r.saveReached(ctx, p, following, results); err != nil {
		return err
	}
	var readers []source.Reader
	for _, n := range p.Nodes.Blocks {
		if n.Log {
			reader, err := r.reader(ctx, p, n, schedule.Request{Options: o})
			if err != nil {
				return err
			}
			readers = append(readers, reader)
		}
	}
	return postgres.AdvanceSlots(ctx, r.Getenv, source.Slot{Lake: following.Lake, Pipeline: p.Name}, readers)
}

// takeSlots renames the slots after this lake, so that the other one cannot move them any more.
func (r *Runner) takeSlots(ctx context.Context, p *Pipeline, o schedule.Options, from string) error {
	if !o.Takeover {
		return fault.Usage.Errorf("it belongs to the lake %s", from)
	}
	for _, secret := range p.LogSecrets() {
		err := postgres.Database(secret).RenameSlot(ctx, r.Getenv, source.Slot{Lake: from, Pipeline: p.Name}, source.Slot{Lake: r.Lake.URI(), Pipeline: p.Name})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) saveReached(ctx context.Context, p *Pipeline, following lake.Following, results []schedule.Result) error {
	names, err := r.Lake.Names(ctx)
	if err != nil {
		return err
	}
	reached := map[string]schedule.Reached{}
	maps.Copy(reached, following.Reached)
	maps.DeleteFunc(reached, func(stored string, _ schedule.Reached) bool { return p.Tasks[names.At(stored)] == nil })
	for _, result := range results {
		if result.Log != nil {
			reached[names.Stored(result.Block)] = *result.Log
		}
	}
	following.Reached = reached
	following.Add(p.LogSecrets())
	return r.Lake.Folder(p.Name).SaveFollowing(ctx, following)
}
