package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/sidecar"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/block/validate"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/table"
)

// unapplied stands for the checks of a sidecar that fails with an error.
const unapplied = "the sidecar's checks can be applied"

// verdicts holds checks by name. A nil entry is a check whose verdict is not known.
type verdicts map[string]*diff.Verdict

type judge func(ctx context.Context, env *step.Env) ([]report.Check, error)

// judge applies checks to one side of a block's inputs.
func (d *differ) judge(ctx context.Context, a *attempt, side func(*variant) Version, apply judge) (verdicts, error) {
	found := verdicts{}
	r, request := d.on(a, side, nil)
	if len(request.Inputs) < len(a.inputs) {
		return found, nil
	}
	err := r.InEnv(ctx, a.pipeline, a.Node, request, &schedule.Result{}, func(env *step.Env) error {
		checks, err := apply(ctx, env)
		for _, c := range checks {
			found[c.Name] = &diff.Verdict{Outcome: c.Outcome, Failed: c.Failed}
		}
		return err
	})
	return found, err
}

// addChecks compares the verdicts of a Validate block.
func (d *differ) addChecks(ctx context.Context, a *attempt) error {
	checker, ok := a.task().(validate.Checker)
	if !ok || !a.redefined && !a.reached() {
		return nil
	}
	after, err := d.judge(ctx, a, (*variant).after, checker.Tally)
	if err != nil {
		return d.public(schedule.NewError(err)).Err()
	}
	var before verdicts
	if a.redefined {
		before, err = d.recorded(ctx, a, checker, after)
	} else {
		before, err = d.judge(ctx, a, (*variant).before, checker.Tally)
	}
	d.compareVerdicts(checker.Checked(), before, after)
	return d.public(schedule.NewError(err)).Err()
}

// recorded returns the verdicts of checks whose code is gone. The last report names them, and counts their rows if it
// covers the whole table. Otherwise the quarantine counts those of the checks that hold rows back.
func (d *differ) recorded(ctx context.Context, a *attempt, checker validate.Checker, after verdicts) (verdicts, error) {
	before := verdicts{}
	quarantine, err := d.findLatest(ctx, a.Writes[1])
	if err != nil || quarantine.was.Snapshot == nil {
		return before, err
	}
	counts, whole, err := report.LastCounts(ctx, d.Lake.Folder(a.pipeline.Name), a.ID)
	if err != nil {
		return nil, err
	}
	for name := range after {
		if _, existed := counts[name]; existed || counts == nil {
			before[name] = nil
		}
	}
	if !whole {
		if err := d.InWorkspace(ctx, func(ws *table.Workspace) error {
			rows, err := sliceRows(ctx, ws, a.task().Spec().Writes[1], quarantine.was)
			if err == nil {
				counts, err = checker.HeldBack(ctx, ws.Session, rows)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	for name, failed := range counts {
		if before[name] = (&diff.Verdict{Outcome: report.Passed, Failed: failed}); failed > 0 {
			before[name].Outcome = report.Flagged
		}
	}
	return before, nil
}

func (d *differ) compareVerdicts(table string, before, after verdicts) {
	passed := diff.Verdict{Outcome: report.Passed}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, existed := before[name]
		if !existed {
			was = &passed
		}
		is := after[name]
		if is == nil && after[unapplied] != nil {
			continue
		}
		switch {
		case was == nil && is != nil && *is == passed, is == nil && was != nil && *was == passed, was != nil && is != nil && *was == *is:
		default:
			d.result.Checks = append(d.result.Checks, diff.Check{Table: table, Check: name, Before: was, After: is})
		}
	}
}

// addSidecars applies the sidecars of tables that differ to both sides.
func (d *differ) addSidecars(ctx context.Context, names []string) error {
	pipelines, err := d.Choose(names)
	if err != nil {
		return err
	}
	for _, p := range pipelines {
		for _, task := range p.Sidecars {
			if err := d.addSidecar(ctx, p, task); err != nil {
				return fmt.Errorf("the sidecar of %s: %w", task.Spec().ID, err)
			}
		}
	}
	return nil
}

func (d *differ) addSidecar(ctx context.Context, p *run.Pipeline, task *sidecar.Task) error {
	spec := task.Spec()
	a := &attempt{block: block{p, schedule.Node{ID: spec.ID, Reads: spec.Reads}}}
	for _, name := range spec.Reads {
		in, err := d.buildLatest(ctx, name)
		if err != nil || in.failed() {
			return err
		}
		a.inputs = append(a.inputs, in)
	}
	if !a.reached() {
		return nil
	}
	apply := func(ctx context.Context, env *step.Env) ([]report.Check, error) {
		quality, err := task.Run(ctx, env)
		if err != nil && (fault.Of(err) != fault.Rejected || !task.Judged(quality)) {
			// Checks that do not fit the table's columns or values fail as one.
			quality.Checks = append(quality.Checks, report.Check{Name: unapplied, Outcome: report.Failed})
		}
		return quality.Checks, context.Cause(ctx)
	}
	before, err := d.judge(ctx, a, (*variant).before, apply)
	if err != nil {
		return err
	}
	after, err := d.judge(ctx, a, (*variant).after, apply)
	d.compareVerdicts(spec.ID, before, after)
	return err
}
