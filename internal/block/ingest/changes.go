package ingest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
)

// Changes describes files that carry only changed rows.
type Changes struct {
	OrderBy      string
	DeleteColumn string
	DeleteValues []string
}

// controls returns the columns that steer a change and are not stored, with their default types.
func (c *Changes) controls() schema.Schema {
	if c == nil {
		return nil
	}
	controls := schema.Schema{{Name: c.OrderBy, Type: schema.Of(schema.Long)}}
	if c.DeleteColumn != "" {
		controls = append(controls, schema.Field{Name: c.DeleteColumn, Type: schema.Of(schema.String)})
	}
	return controls
}

func (c Config) checkChanges(declared schema.Schema) error {
	if c.Changes == nil {
		return nil
	}
	order, isDeclared := declared.Find(c.Changes.OrderBy)
	switch {
	case c.Newest:
		return errors.New("it cannot have both Newest and Changes")
	case len(c.Into.Key) == 0:
		return fmt.Errorf("applying Changes needs a Key on %s", c.Into.Name)
	case c.Changes.OrderBy == "" || strings.EqualFold(c.Changes.OrderBy, c.Changes.DeleteColumn):
		return errors.New("its Changes need an OrderBy column of their own")
	case (c.Changes.DeleteColumn == "") != (len(c.Changes.DeleteValues) == 0):
		return errors.New("its Changes need both a DeleteColumn and DeleteValues, or neither")
	case isDeclared && !order.Type.Integral() && !slices.Contains([]schema.Kind{schema.Date, schema.Timestamp, schema.TimestampNTZ}, order.Type.Kind):
		return fmt.Errorf("the OrderBy column %q is %s, and must be an integer, a date or a timestamp", order.Name, order.Type)
	}
	return nil
}

// decideChanges goes on from the applied files only if they are all still there, unchanged, and come first.
func (r *run) decideChanges() error {
	if r.out.Stored == nil {
		return nil
	}
	offered := r.offered.Objects
	reconcile := func(reason string) {
		if r.out.Action == position.Advance {
			r.out.Decision = position.Decision{Action: position.Reconcile, Reason: reason}
		}
	}
	gone := func(what string) error {
		return fault.Rejected.Errorf("table %[1]s: %[2]s, so the table can no longer be built from its change files; put it back, "+
			"or give up its rows with --allow-shrink %[1]s", r.Into.Name, what)
	}
	if r.applied == nil {
		if int64(len(offered)+len(r.offered.Skipped)) < r.out.Stored.Delivery.Files && !r.out.MayShrink() {
			return gone("a change file that was applied is gone")
		}
		reconcile("the list of applied files is missing")
		return nil
	}
	present := map[string]source.Object{}
	for _, o := range slices.Concat(offered, r.offered.Skipped) {
		present[o.Name] = o
	}
	for i, was := range r.applied.Objects {
		switch is, ok := present[was.Name]; {
		case !ok && !r.out.MayShrink():
			return gone(fmt.Sprintf("the change file %s was applied and is gone", was.Name))
		case !ok || !sameContent(is, was):
			reconcile(fmt.Sprintf("%s is not as it was when it was applied", was.Name))
		case i >= len(offered) || offered[i].Name != was.Name:
			reconcile(fmt.Sprintf("a file arrived late or is skipped, at or before %s", was.Name))
		}
	}
	return nil
}

// loadNew applies the files that follow the applied ones.
func (r *run) loadNew(ctx context.Context) (load, error) {
	l := load{appends: true}
	staged, w, rows, err := r.stage(ctx, r.offered.Objects[len(r.applied.Objects):], true)
	if err != nil {
		return l, err
	}
	batch, err := r.resolve(ctx, rows, staged)
	if err != nil {
		return l, err
	}
	l.staged, l.order = staged, batch.highest
	if was := r.out.Stored.Delivery; was.Files > 0 {
		// Among equal values the later file wins, as it does in batch.
		if batch.lowest < was.Order {
			return l, step.Fallbackf("a change arrived late: its %s is below one already applied", r.Changes.OrderBy)
		}
		l.order = max(l.order, was.Order)
	}
	r.env.Chose(changesStrategy, "")
	columns := r.stored(staged.Schema)
	l.pending, err = w.Replace(ctx, w.Key(), sqltext.Project(w.ConformStored(rows, columns), w.Key()), w.ConformStored(batch.live, columns))
	return l, err
}

// changeBatch is some change files, reduced to the last change of each key.
type changeBatch struct {
	// live selects the last changes that are not deletions.
	live string
	// lowest and highest bound the ordering values. Without rows, nothing is below lowest or above highest.
	lowest, highest int64
}

// resolve finds the superseded rows by their keys alone, so that the others stream through in their delivered order.
func (r *run) resolve(ctx context.Context, rows string, staged source.Staged) (changeBatch, error) {
	batch := changeBatch{live: rows, lowest: math.MaxInt64, highest: math.MinInt64}
	if staged.Rows == 0 {
		return batch, nil
	}
	session := r.env.Session
	order := sqltext.Name(r.Changes.OrderBy)
	if f, _ := staged.Schema.Find(r.Changes.OrderBy); !f.Type.Integral() {
		order = "epoch_us(" + order + ")"
	}
	key := r.Into.Key
	findRepeated := table.Ahead(r.env.Workspace, staged.Rows, func() (engine.Relation, error) { return engine.Repeated(ctx, session, rows, key) })
	bounds, err := engine.Integers(ctx, session, fmt.Sprintf("SELECT min(%[1]s), max(%[1]s), count(*) - count(%[1]s) FROM (%[2]s) AS t", order, rows))
	if err != nil {
		return batch, err
	}
	if batch.lowest, batch.highest = bounds[0], bounds[1]; bounds[2] > 0 {
		return batch, fault.Rejected.Errorf("table %s: %d delivered changes have no %s, so their order is unknown", r.Into.Name, bounds[2], r.Changes.OrderBy)
	}
	repeated, err := findRepeated()
	if err != nil {
		return batch, err
	}
	if repeated.Rows > 0 {
		superseded, err := session.Materialize(ctx, fmt.Sprintf(
			"SELECT %[1]s FROM (SELECT %[1]s, row_number() OVER (PARTITION BY %[2]s ORDER BY %[3]s DESC, %[1]s DESC) AS age FROM (%[4]s) AS t) AS t WHERE age > 1",
			engine.RowID, sqltext.Names(key), order, sqltext.Matching(rows, repeated.SQL, key)))
		if err != nil {
			return batch, err
		}
		batch.live = sqltext.NotMatching(rows, superseded.SQL, []string{engine.RowID})
	}
	if c := r.Changes; c.DeleteColumn != "" {
		batch.live = fmt.Sprintf("SELECT * FROM (%s) AS t WHERE NOT coalesce(CAST(%s AS STRING) IN (%s), FALSE)",
			batch.live, sqltext.Name(c.DeleteColumn), sqltext.List(sqltext.Map(c.DeleteValues, sqltext.Text)))
	}
	return batch, nil
}
