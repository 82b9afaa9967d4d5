package diff

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/atlas/atlas/internal/base/schema"
)

// What the three presentations have in common.

var overviewHeadings = []string{"table", "status", "inserted", "updated", "deleted", "rows before", "rows after"}

// Computed reports whether the table's counts are known.
func (t Table) Computed() bool {
	return t.Status == New || t.Status == Changed || t.Status == Unchanged
}

// State is the status, with its cause.
func (t Table) State() string {
	if t.Edited {
		return "edited, " + string(t.Status)
	}
	return string(t.Status)
}

func (t Table) overview() []string {
	cells := []string{t.Table, t.State()}
	for _, n := range []int64{t.Inserted, t.Updated, t.Deleted, t.RowsBefore, t.RowsAfter} {
		if t.Computed() {
			cells = append(cells, humanize.Comma(n))
		} else {
			cells = append(cells, "-")
		}
	}
	return cells
}

// Warning is something that a reviewer must not miss.
type Warning struct {
	Subject, Kind, Text string
}

// Warnings returns the errors, then the refusals, then the blocks that would stop being incremental.
func (r Result) Warnings() []Warning {
	var errs, refusals, others []Warning
	add := func(subject string, remarks Remarks) {
		if remarks.Error != nil {
			errs = append(errs, Warning{subject, "fails", remarks.Error.Message})
		}
		for _, text := range remarks.Refusals {
			refusals = append(refusals, Warning{subject, "would be refused", text})
		}
	}
	for _, t := range r.Tables {
		if add(t.Table, t.Remarks); t.NotIncremental != "" {
			others = append(others, Warning{t.Table, "would not be incremental", t.NotIncremental})
		}
	}
	for _, replica := range r.Replicas {
		add(replica.Replica, replica.Remarks)
	}
	return slices.Concat(errs, refusals, others)
}

// Facts returns what there is to say of the table besides its counts, columns and samples.
func (t Table) Facts() []string {
	var facts []string
	for _, c := range t.Schema {
		facts = append(facts, c.String())
	}
	if t.Rounded > 0 {
		facts = append(facts, fmt.Sprintf("not counted: %s within the tolerance for floating-point numbers", rows(t.Rounded)))
	}
	return append(facts, t.Notes...)
}

// Detailed reports whether there is more to the table than its counts.
func (t Table) Detailed() bool { return len(t.Facts())+len(t.Columns) > 0 || t.Samples != nil }

// Grid is some sample rows of one kind.
type Grid struct {
	// Kind is inserted, updated or deleted, and Total counts all such rows.
	Kind     string
	Total    int64
	Headings []string
	Rows     [][]Cell
}

// Cell is a value, which is nil for NULL. If it is Changed, Before is what it was.
type Cell struct {
	Value, Before *string
	Key, Changed  bool
}

// Grids lays out the samples in at most so many columns, with the key first and then the columns that differ.
func (t Table) Grids(width int) (grids []Grid) {
	s := t.Samples
	if s == nil {
		return nil
	}
	add := func(kind string, total int64, updates []Update) {
		rank := func(column int) int {
			switch name := s.Columns[column]; {
			case schema.HasName(s.Key, name):
				return 0
			case slices.ContainsFunc(updates, func(u Update) bool { return slices.Contains(u.Changed, name) }):
				return 1
			}
			return 2
		}
		order := make([]int, len(s.Columns))
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(a, b int) int { return rank(a) - rank(b) })
		g := Grid{Kind: kind, Total: total, Rows: make([][]Cell, len(updates))}
		for _, column := range order[:min(width, len(order))] {
			g.Headings = append(g.Headings, s.Columns[column])
			for i, u := range updates {
				cell := Cell{Value: u.After[column], Key: rank(column) == 0, Changed: slices.Contains(u.Changed, s.Columns[column])}
				if cell.Changed {
					cell.Before = u.Before[column]
				}
				g.Rows[i] = append(g.Rows[i], cell)
			}
		}
		if len(updates) > 0 {
			grids = append(grids, g)
		}
	}
	whole := func(rows [][]*string) (updates []Update) {
		for _, row := range rows {
			updates = append(updates, Update{After: row})
		}
		return updates
	}
	add("updated", t.Updated, s.Updated)
	add("inserted", t.Inserted, whole(s.Inserted))
	add("deleted", t.Deleted, whole(s.Deleted))
	return grids
}

// Caption says which rows the grid holds.
func (g Grid) Caption() string {
	if int64(len(g.Rows)) == g.Total {
		return rows(g.Total) + " " + g.Kind
	}
	return fmt.Sprintf("%d of %s %s", len(g.Rows), rows(g.Total), g.Kind)
}
