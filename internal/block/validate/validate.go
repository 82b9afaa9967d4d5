// Package validate publishes the rows that pass a block's checks, and quarantines and reports the rest.
package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/rule"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Config is a Validate block.
type Config struct {
	From             string
	Into, Quarantine pipeline.Table
	Rules            []rule.Rule
	MaxLoss          float64
}

type task struct {
	Config
	judge *Judge
}

// New returns the task of a Validate block.
func New(ctx context.Context, parser engine.Parser, c Config) (step.Task, error) {
	if len(c.Rules) == 0 {
		return nil, errors.New("it has no Checks")
	}
	for _, r := range c.Rules {
		if r.Action == rule.KeepLastGood && len(c.Into.Key) == 0 {
			return nil, fmt.Errorf("check %q: keeping the last good row needs a Key on %s", r.Name, c.Into.Name)
		}
		if r.Whole != nil {
			return nil, fmt.Errorf("check %q: it judges the table as a whole, so it belongs in a Sidecar", r.Name)
		}
	}
	judge, err := NewJudge(ctx, parser, c.From, c.Rules)
	if err != nil {
		return nil, err
	}
	return &task{Config: c, judge: judge}, step.CheckMaxLoss(c.MaxLoss)
}

func (t *task) Spec() step.Spec {
	spec := step.Spec{ID: t.Into.Name, Reads: t.judge.Reads(), Writes: []pipeline.Table{t.Into, t.Quarantine}, Goal: step.Fixed(t.goal)}
	if spec.Erasure.Mirrors = t.From; t.keepsLastGood() {
		spec.Erasure.Remembered = t.lastGood
	}
	return spec
}

func (t *task) goal(of pipeline.Table) step.Goal {
	return step.Goal{
		Table: of, Definition: definition(t.From, t.Rules), Volatile: t.judge.query.Volatile,
		Formerly: t.formerly(of.Name == t.Into.Name), FormerlyIfEmpty: t.formerly(true),
	}
}

// run is one execution of the task. The two outputs usually need the same verdicts, which are then computed once.
type run struct {
	*task
	env            *step.Env
	whole, changes *Verdicts
	// since is what changes, or changesErr, came of.
	since      map[string]int64
	changesErr error
	// filled, if set, gives the report on changes.
	filled func() (report.Report, error)
	// excess says, by a check's name, how the whole table goes over its limit.
	excess map[string]string
}

// side is one of the two outputs on its way to a commit.
type side struct {
	*step.Output
	writer   *table.Writer
	verdicts *Verdicts
	// staged, if set, gives the change by the verdicts on the inputs' changes.
	staged func() (*table.Pending, error)
	// pending is nil if the output is up to date.
	pending *table.Pending
}

func (t *task) Run(ctx context.Context, env *step.Env) error {
	r := &run{task: t, env: env, excess: map[string]string{}}
	curated, quarantine := &side{}, &side{}
	var err error
	if curated.Output, err = env.Output(ctx, t.goal(t.Into)); err != nil {
		return err
	}
	if quarantine.Output, err = env.Output(ctx, t.goal(t.Quarantine)); err != nil {
		return err
	}
	// A curated table that another tool built has no quarantine. One is begun from the same bookmarks,
	// unless a tolerated share must be counted in it.
	if curated.Stored == nil && curated.Action == position.Advance && quarantine.Stored == nil && !t.hasLimits() {
		quarantine.Decision = curated.Decision
	}
	if err := r.prepareBoth(ctx, curated, quarantine); err != nil {
		if r.changes == nil && env.Result.Strategy == step.Unchanged {
			// That was the quarantine's, and the curated table failed before it had one.
			env.Chose("", "")
		}
		return err
	}
	if err := quarantine.Commit(ctx, quarantine.pending); err != nil {
		return err
	}
	return curated.Commit(ctx, curated.pending)
}

// prepareBoth stages both changes, decides whether they may be committed, and writes the report.
func (r *run) prepareBoth(ctx context.Context, curated, quarantine *side) error {
	r.begin(ctx, curated, quarantine)
	failure := r.prepare(ctx, quarantine, r.prepareQuarantine)
	if failure == nil {
		failure = r.checkLimits(ctx, quarantine)
	}
	if failure == nil {
		failure = r.prepare(ctx, curated, r.prepareCurated)
	}
	if failure == nil && curated.pending != nil {
		failure = r.guard(ctx, curated)
	}
	// The report is wanted most when the rows cannot be stored.
	for _, v := range []*Verdicts{curated.verdicts, quarantine.verdicts} {
		if v == nil || v.none() || ctx.Err() != nil || r.env.Preview != nil {
			continue
		}
		err := r.report(ctx, v, failure)
		if err != nil || failure == nil {
			return cmp.Or(failure, err)
		}
		return fmt.Errorf("%w; see %s", failure, r.env.Result.Report)
	}
	return failure
}

// begin has the curated table's change and the report under way, if both outputs advance by the same verdicts.
func (r *run) begin(ctx context.Context, curated, quarantine *side) {
	if curated.Action != position.Advance || quarantine.Action != position.Advance || !maps.Equal(curated.Since, quarantine.Since) {
		return
	}
	if r.judgeChanges(ctx, curated.Since); r.changesErr != nil || r.changes.none() {
		return
	}
	own := &side{Output: curated.Output, verdicts: r.changes}
	curated.staged = table.Ahead(r.env.Workspace, r.changes.changed, func() (*table.Pending, error) { return r.prepareCurated(ctx, own) })
	if blank, err := r.changes.Blank(ctx, r.env, r.Into.Name); err == nil {
		r.filled = table.Ahead(r.env.Workspace, r.changes.changed, func() (report.Report, error) {
			err := own.verdicts.Fill(ctx, r.env, &blank)
			return blank, err
		})
	}
}

func (r *run) judgeChanges(ctx context.Context, since map[string]int64) {
	if r.since == nil || !maps.Equal(r.since, since) {
		r.changes, r.changesErr = r.judge.Changes(ctx, r.env, since)
		r.since = since
	}
}

func (r *run) guard(ctx context.Context, curated *side) error {
	input := r.env.Input(r.From)
	rows, err := input.Table.Count(ctx, input.Snapshot)
	if err != nil {
		return err
	}
	return curated.Check(step.Guard{MaxLoss: r.MaxLoss, MayStayEmpty: rows == 0, Cause: "validation"}, curated.pending)
}

// prepare gives one side the verdicts that its decision calls for, and all of them if those will not do.
func (r *run) prepare(ctx context.Context, s *side, stage func(context.Context, *side) (*table.Pending, error)) (err error) {
	s.pending, err = step.Prepare(r.env, &s.Decision, func() (*table.Pending, error) {
		r.judgeChanges(ctx, s.Since)
		if s.verdicts = r.changes; r.changesErr != nil {
			return nil, r.changesErr
		}
		r.env.Chose(r.changes.strategy, s.Reason)
		r.env.Result.Keys = r.changes.recomputed
		if s.staged != nil {
			return s.staged()
		}
		return stage(ctx, s)
	}, func() (_ *table.Pending, err error) {
		if r.whole == nil {
			if r.whole, err = r.judge.Whole(ctx, r.env); err != nil {
				return nil, err
			}
		}
		s.verdicts = r.whole
		return stage(ctx, s)
	})
	return err
}

func (t *task) keepsLastGood() bool {
	return slices.ContainsFunc(t.Rules, func(r rule.Rule) bool { return r.Action == rule.KeepLastGood })
}

func (t *task) hasLimits() bool {
	return slices.ContainsFunc(t.Rules, func(r rule.Rule) bool { return r.Limit != nil })
}
