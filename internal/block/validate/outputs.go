package validate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/rule"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// reasons is the quarantine's extra column: the names of the checks that held the row back.
var reasons = schema.Field{Name: "_reasons", Type: schema.ArrayOf(schema.Of(schema.String))}

func quarantineColumns(input schema.Schema) schema.Schema {
	return append(input.Without(reasons.Name), reasons)
}

// quarantined selects the rows that are held back, with their reasons.
func (v *Verdicts) quarantined() string {
	names := []string{"CAST(NULL AS STRING)"}
	for i, r := range v.rules {
		if r.Action != rule.Warn {
			names = append(names, fmt.Sprintf("CASE WHEN %s THEN %s END", failed(i), sqltext.Text(r.Name)))
		}
	}
	return fmt.Sprintf("SELECT %s, list_filter([%s], lambda reason: reason IS NOT NULL) AS %s, %s AS %s FROM (%s) AS t",
		sqltext.Names(v.columns.Without(reasons.Name).Names()), sqltext.List(names), reasons.Name, v.weight(), engine.Weight, v.where(v.held()))
}

func (v *Verdicts) published() string { return v.where("NOT " + v.held()) }

func (r *run) prepareQuarantine(ctx context.Context, s *side) (_ *table.Pending, err error) {
	columns := quarantineColumns(s.verdicts.columns)
	if s.writer, err = s.Writer(columns); err != nil {
		return nil, err
	}
	if s.Stored == nil && s.verdicts.weighted && !s.verdicts.none() {
		// The rows that failed before the bookmarks were never stored, so their removal is not either.
		added := fmt.Sprintf("SELECT * FROM (%s) AS t WHERE %s > 0", s.verdicts.quarantined(), engine.Weight)
		return s.writer.ApplyWeighted(ctx, s.writer.ConformStored(added, columns, engine.Weight))
	}
	return s.stage(ctx, r.env.Session, s.verdicts.quarantined, columns)
}

func (r *run) prepareCurated(ctx context.Context, s *side) (_ *table.Pending, err error) {
	v := s.verdicts
	if s.writer, err = s.Writer(v.columns); err != nil {
		return nil, err
	}
	if !r.keepsLastGood() || v.none() {
		return s.stage(ctx, r.env.Session, v.published, v.columns)
	}
	w, key := s.writer, s.writer.Key()
	if !v.weighted {
		rows, err := r.withLastGood(ctx, s, v)
		if err != nil {
			return nil, err
		}
		return s.Recompute(ctx, w, rows, true)
	}
	// The added rows are all that the input has for their keys only if it is known to have no two with one key.
	if !schema.Within(table.Key(r.env.Input(r.From).Snapshot), key) {
		return nil, step.Fallbackf("keeping the last good row needs %s to have the key of %s", r.From, r.Into.Name)
	}
	if err := s.SameColumns(w); err != nil {
		return nil, err
	}
	current := *v
	current.rows = v.where(engine.Weight + " > 0")
	rows, err := r.withLastGood(ctx, s, &current)
	if err != nil {
		return nil, err
	}
	return w.Replace(ctx, key, w.ConformStored(v.rows, v.columns), rows)
}

// withLastGood returns the published rows, and the stored rows whose successors are held back.
func (r *run) withLastGood(ctx context.Context, s *side, v *Verdicts) (string, error) {
	w := s.writer
	published := w.ConformStored(v.published(), v.columns)
	held := sqltext.NotMatching(w.ConformStored(v.where(v.failing(rule.KeepLastGood)), v.columns), published, w.Key())
	keys, err := r.env.Session.Materialize(ctx, sqltext.Project(held, w.Key()))
	if err != nil || keys.Rows == 0 {
		return published, err
	}
	if why := w.Rebuilds(); why != "" && !s.MayShrink() {
		return "", fault.Rejected.Errorf("table %[1]s: %[2]s, so the last good rows of %[3]d keys cannot be kept; repair those rows, or give them up with --allow-shrink %[1]s",
			r.Into.Name, why, keys.Rows)
	}
	kept, err := w.StoredMatching(ctx, w.Key(), keys.SQL)
	return sqltext.UnionAll(published, kept), err
}

// lastGood selects, among some stored rows, those that the input no longer has.
func (t *task) lastGood(ctx context.Context, env *step.Env, rows string, columns schema.Schema) (string, error) {
	in := env.Input(t.From)
	present, err := in.Rows(ctx)
	return sqltext.NotMatching(rows, present, columns.Only(in.Snapshot.Schema.Names()...).Names()), err
}

// stage prepares the change to an output whose rows are a selection of the verdicts.
func (s *side) stage(ctx context.Context, session engine.Session, selection func() string, columns schema.Schema) (*table.Pending, error) {
	w := s.writer
	if !s.verdicts.weighted {
		return s.Recompute(ctx, w, w.ConformStored(selection(), columns), true)
	}
	if s.Base != nil {
		if err := s.SameColumns(w); err != nil {
			return nil, err
		}
	}
	if s.verdicts.none() {
		return w.Nothing(ctx)
	}
	rows := w.ConformStored(selection(), columns, engine.Weight)
	// Rows that differ can become equal by losing their old reasons, or an empty text.
	if !s.verdicts.byRow || s.verdicts.columns.Index(reasons.Name) >= 0 || slices.ContainsFunc(columns.Names(), w.MergesEmpty) {
		return w.ApplyWeighted(ctx, rows)
	}
	change, err := engine.Netted(ctx, session, w.Columns().Names(), rows)
	if err != nil {
		return nil, err
	}
	return w.Apply(ctx, change)
}

// checkLimits fails the run if too much of the whole table fails a check. The quarantine holds every such row,
// so a run that reads only changes comes to the same share as one that reads everything.
func (r *run) checkLimits(ctx context.Context, quarantine *side) error {
	if quarantine.pending == nil || !r.hasLimits() {
		return nil
	}
	v := quarantine.verdicts
	var parts []string
	if !v.none() {
		parts = append(parts, sqltext.Project(v.quarantined(), []string{reasons.Name, engine.Weight}))
	}
	if v.weighted {
		stored, err := quarantine.writer.Stored(ctx)
		if err != nil {
			return err
		}
		parts = append(parts, engine.Weigh(sqltext.Project(stored, []string{reasons.Name}), 1))
	}
	sums := sqltext.Map(r.Rules, func(c rule.Rule) string {
		return fmt.Sprintf("sum(%s) FILTER (WHERE array_contains(%s, %s))", engine.Weight, reasons.Name, sqltext.Text(c.Name))
	})
	counts, err := engine.Integers(ctx, r.env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(sums), sqltext.UnionAll(parts...)))
	if err != nil {
		return err
	}
	input := r.env.Input(r.From)
	total, err := input.Table.Count(ctx, input.Snapshot)
	if err != nil {
		return err
	}
	var excesses []string
	for i, c := range r.Rules {
		if c.Exceeded(counts[i], total) {
			r.excess[c.Name] = fmt.Sprintf("%d of the table's %d rows fail", counts[i], total)
			excesses = append(excesses, fmt.Sprintf("%d of %d rows fail the check %q, which allows %.4g%%", counts[i], total, c.Name, 100**c.Limit))
		}
	}
	if len(excesses) == 0 {
		return nil
	}
	return r.env.Refuse(fmt.Sprintf("table %s: %s", r.From, strings.Join(excesses, "; ")), "")
}
