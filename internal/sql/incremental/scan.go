package incremental

import (
	"context"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
)

// Clock is the name of the input that holds the time: one row, with the column now.
const Clock = engine.ClockTable

// Input is a table that a query reads. A rehearsal needs only its counts.
type Input struct {
	// Size counts its rows, and Changed those removed and added.
	Size, Changed int64
	// Removed and Added are queries for those rows. None is in both.
	Removed, Added string
	// Rows returns a query for at least the named columns of its old or its new rows. Rows that do not meet the restrictions may be left out.
	Rows func(ctx context.Context, old bool, columns []string, restrictions []table.Restriction) (string, error)
}

// scan reads an input. Its old rows are those of the version in the output's position.
type scan struct {
	facts
	node *plan.Scan
}

func (s *scan) describe() (name, reason string) {
	if s.node.Table == Clock {
		return "clock", "fixed once a run"
	}
	return "table " + s.node.Table, ""
}

func (s *scan) size(e *evaluation) float64 { return float64(e.inputs[s.node.Table].Size) }

func (s *scan) effort(e *evaluation) float64 { return scanCost + e.size(s) }

func (s *scan) rows(e *evaluation, when moment, filters []filter) string {
	if len(filters) == 0 && e.changed(s) && s.readsTables() {
		e.readWhole(s.node.Table)
	}
	name := func(c plan.Column) string { return s.node.Names[c.ID] }
	restricted := restrictions(filters, name)
	if !e.running() {
		for _, r := range restricted {
			e.lookups = append(e.lookups, Lookup{Table: s.node.Table, Columns: r.Columns})
		}
		if e.cost += scanCost + e.size(s); len(filters) > 0 {
			e.cost -= e.size(s) * (1 - filteredShare)
		}
		return empty(s.columns)
	}
	rows, err := e.inputs[s.node.Table].Rows(e.ctx, when == before, sqltext.Map(s.columns, name), restricted)
	e.fail(err)
	return apply(s.node.SQL(rows), filters)
}

func (s *scan) change(e *evaluation) delta {
	in := e.inputs[s.node.Table]
	d := delta{rows: float64(in.Changed), sql: replacing(s.columns, s.node.SQL(in.Removed), s.node.SQL(in.Added))}
	d.netted = len(s.columns) == len(s.node.Names)
	return d
}

// constant gives the same rows always.
type constant struct {
	facts
	node *plan.Values
}

func (*constant) describe() (name, reason string) { return "constant rows", "" }

func (c *constant) size(*evaluation) float64 { return float64(c.node.Rows) }

func (c *constant) rows(_ *evaluation, _ moment, filters []filter) string {
	return apply(c.node.SQL(), filters)
}

func (*constant) change(*evaluation) delta { return delta{} }
