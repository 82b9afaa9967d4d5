package run

import (
	"context"
	"errors"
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

// moveSlots lets the servers forget the log that every table of the pipeline has. The rows are right without that,
// so a failure becomes a warning in one of the results.
func (r *Runner) moveSlots(ctx context.Context, name string, o schedule.Options, results []schedule.Result) {
	read := slices.IndexFunc(results, func(result schedule.Result) bool { return result.Log != nil })
	if read < 0 || o.DryRun {
		return
	}
	// Blocks that this run left out count too.
	err := r.advanceSlots(ctx, r.Pipelines[name], o, results)
	if err != nil && fault.Of(err) != fault.Overtaken {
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
	for _, secret := range p.LogSecrets() {
		err = errors.Join(err, postgres.Database(secret).AdvanceSlot(ctx, r.Getenv, source.Slot{Lake: following.Lake, Pipeline: p.Name}, readers))
	}
	return err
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
	reached := map[string]schedule.Reached{}
	maps.Copy(reached, following.Reached)
	maps.DeleteFunc(reached, func(block string, _ schedule.Reached) bool { return p.Tasks[block] == nil })
	for _, result := range results {
		if result.Log != nil {
			reached[result.Block] = *result.Log
		}
	}
	following.Reached, following.Secrets = reached, slices.Compact(slices.Sorted(slices.Values(slices.Concat(following.Secrets, p.LogSecrets()))))
	return r.Lake.Folder(p.Name).SaveFollowing(ctx, following)
}
