package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
)

// addTable reports on a table, if a block had work to do for it.
func (d *differ) addTable(ctx context.Context, v *variant) error {
	t := diff.Table{Table: v.name}
	for _, name := range slices.Sorted(maps.Keys(v.attempts)) {
		a := v.attempts[name]
		if a == nil {
			continue
		}
		t.Status, t.Edited = diff.Skipped, t.Edited || a.edited && v.was.Snapshot != nil
		// What a block has to say stands once, with its main output.
		if a.result != nil && a.ID == v.name {
			if err := d.addAttempt(ctx, a, &t); err != nil {
				return fmt.Errorf("block %s: %w", a.ID, err)
			}
		} else if a.failed() && !d.reported[a.cause().Message] {
			// It is the error of an earlier version, which has no entry of its own.
			d.reported[a.cause().Message] = true
			t.Error = new(*d.public(a.cause()))
			t.Error.Message = "an input, at the version that it was built from, cannot be computed: " + t.Error.Message
		}
	}
	switch {
	case t.Status == "":
		d.result.Untouched++
		return nil
	case t.Error != nil:
		t.Status = diff.Failed
	case !v.failed():
		if err := d.InWorkspace(ctx, func(ws *table.Workspace) error { return d.measure(ctx, ws, v, &t) }); err != nil {
			return fmt.Errorf("comparing the rows of %s: %w", v.name, d.public(schedule.NewError(err)).Err())
		}
	}
	d.result.Tables = append(d.result.Tables, t)
	return nil
}

func (d *differ) addAttempt(ctx context.Context, a *attempt, t *diff.Table) (err error) {
	remarks := d.remarks(a)
	t.Strategy, t.Error = a.result.Strategy, cmp.Or(t.Error, remarks.Error)
	t.Refusals, t.Notes = slices.Concat(t.Refusals, remarks.Refusals), slices.Concat(t.Notes, remarks.Notes)
	if a.failed() {
		d.reported[a.cause().Message] = true
		return nil
	}
	why, err := d.stopsBeingIncremental(ctx, a)
	if t.NotIncremental = cmp.Or(t.NotIncremental, why); err != nil {
		return err
	}
	return d.addChecks(ctx, a)
}

func (d *differ) measure(ctx context.Context, ws *table.Workspace, v *variant, t *diff.Table) (err error) {
	was, is, opened := v.was.Snapshot, v.is.Snapshot, ws.Open(v.name, v.is.Log)
	if t.RowsAfter, err = opened.Count(ctx, is); err != nil {
		return err
	}
	difference, err := opened.Difference(ctx, was, is, d.Tolerance)
	if err != nil {
		return err
	}
	t.Counts = schedule.Counts{Inserted: difference.Inserted.Rows, Updated: difference.New.Rows, Deleted: difference.Deleted.Rows}
	t.RowsBefore, t.Rounded, t.Schema = t.RowsAfter-t.Inserted+t.Deleted, difference.Rounded, schemaChanges(was, is)
	for i, rows := range difference.ByColumn {
		if rows > 0 {
			t.Columns = append(t.Columns, diff.Column{Name: difference.Columns[i].Name, Rows: rows})
		}
	}
	quiet := t.Counts == schedule.Counts{}
	switch {
	case was == nil:
		t.Status = diff.New
	case quiet && len(t.Schema) == 0:
		t.Status = diff.Unchanged
	default:
		t.Status = diff.Changed
	}
	if d.Samples > 0 && !quiet {
		t.Samples, err = d.sample(ctx, ws.Session, difference)
	}
	return err
}

func (d *differ) sample(ctx context.Context, session engine.Session, of table.Difference) (_ *diff.Samples, failure error) {
	order := "ALL"
	if len(of.Key) > 0 {
		order = sqltext.Names(of.Key)
	}
	first := func(rows engine.Relation, items []string) [][]*string {
		if rows.Rows == 0 || failure != nil {
			return nil
		}
		// Numbering keeps the order while the values become text.
		var values [][]*string
		values, failure = engine.Sample(ctx, session, fmt.Sprintf("SELECT %[1]s FROM (SELECT *, row_number() OVER () AS %[2]s FROM (SELECT * FROM (%[3]s) AS t ORDER BY %[4]s LIMIT %[5]d) AS t) AS t ORDER BY %[2]s",
			sqltext.List(items), schema.Reserved+"place", rows.SQL, order, d.Samples), d.Samples)
		return values
	}
	items := sqltext.Map(of.Columns, func(f schema.Field) string {
		return report.Spelled(f, sqltext.Name(f.Name)) + " AS " + sqltext.Name(f.Name)
	})
	spelled := spelledRows{first(of.Inserted, items), first(of.Deleted, items), first(of.Old, items), first(of.New, items)}
	shown := func(rows [][]*string) [][]*string { return report.ShownRows(of.Columns, rows, d.Redact) }
	s := &diff.Samples{Columns: of.Columns.Names(), Key: of.Key, Inserted: shown(spelled.inserted), Deleted: shown(spelled.deleted)}
	flags := make([]string, len(of.Columns))
	for i := range flags {
		flags[i] = table.Flag(i)
	}
	before, after := shown(spelled.before), shown(spelled.after)
	for i, row := range first(engine.Relation{SQL: of.Updates, Rows: of.New.Rows}, flags) {
		update := diff.Update{Before: before[i], After: after[i]}
		for j, flag := range row {
			if *flag == "true" {
				update.Changed = append(update.Changed, s.Columns[j])
			}
		}
		s.Updated = append(s.Updated, update)
	}
	s.Maps = d.maps(of, s, spelled)
	return s, failure
}

// schemaChanges takes nil for a table that is new.
func schemaChanges(was, is *delta.Snapshot) (changes []diff.SchemaChange) {
	add := func(column, change, before, after string) {
		if before != after {
			changes = append(changes, diff.SchemaChange{Column: column, Change: change, Before: before, After: after})
		}
	}
	var old schema.Schema
	if was != nil {
		old = was.Schema
	}
	for _, f := range is.Schema {
		before, ok := old.Find(f.Name)
		if !ok {
			add(f.Name, "added", "", f.TypeName())
			continue
		}
		add(f.Name, "name", before.Name, f.Name)
		add(f.Name, "type", before.TypeName(), f.TypeName())
		add(f.Name, "description", table.Comment(before), table.Comment(f))
	}
	for _, f := range old.Without(is.Schema.Names()...) {
		add(f.Name, "removed", f.TypeName(), "")
	}
	if was == nil {
		return changes
	}
	if before, after := sqltext.List(old.Only(is.Schema.Names()...).Names()), sqltext.List(is.Schema.Only(old.Names()...).Names()); !strings.EqualFold(before, after) {
		add("", "order", before, after)
	}
	add("", "key", sqltext.List(table.Key(was)), sqltext.List(table.Key(is)))
	add("", "partition_by", sqltext.List(was.Metadata.PartitionColumns), sqltext.List(is.Metadata.PartitionColumns))
	add("", "cluster_by", sqltext.List(table.ClusterBy(was)), sqltext.List(table.ClusterBy(is)))
	add("", "deletion_vectors", fmt.Sprint(was.DeletionVectorsEnabled()), fmt.Sprint(is.DeletionVectorsEnabled()))
	add("", "description", was.Metadata.Description, is.Metadata.Description)
	return changes
}

// recentRuns is how many records are searched for the way in which a block has been handling changes.
const recentRuns = 30

// stopsBeingIncremental says why a block would reconcile every change. It returns "" if it would not, or if its runs already do so for that reason.
func (d *differ) stopsBeingIncremental(ctx context.Context, a *attempt) (string, error) {
	reshaped := func(in *variant) bool {
		return in.differs && (in.was.Snapshot == nil || !in.was.Snapshot.Schema.Equal(in.is.Snapshot.Schema) || !slices.Equal(table.Key(in.was.Snapshot), table.Key(in.is.Snapshot)))
	}
	if len(a.inputs) == 0 || !a.redefined && !slices.ContainsFunc(a.inputs, reshaped) {
		return "", nil
	}
	r, request := d.on(a, (*variant).after, nil)
	r.Lake = a.lake
	plan, err := a.plan(ctx, r, request)
	if err != nil || plan.Strategy != step.Reconcile {
		return "", err
	}
	folder := d.Lake.Folder(a.pipeline.Name)
	ids, err := folder.RunIDs(ctx, "")
	if err != nil {
		return "", err
	}
	for _, id := range slices.Backward(ids[max(0, len(ids)-recentRuns):]) {
		record, err := folder.Run(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return "", err
		}
		switch past := record.Block(a.ID); past.Strategy {
		case "", step.Unchanged, step.Overwrite, step.Backfilled:
		case step.Reconcile:
			if past.Reason != "" && strings.HasPrefix(plan.Reason, past.Reason) {
				return "", nil
			}
		default:
			return plan.Reason, nil
		}
	}
	return plan.Reason, nil
}
