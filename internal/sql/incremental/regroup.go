package incremental

import (
	"github.com/atlas/atlas/internal/sql/plan"
)

// regroup is a window, or an aggregate that does not accumulate. It computes again the groups that have a changed row.
// With state, it stores its result, so that its old rows are known.
type regroup struct {
	facts
	node plan.Node
	by   []plan.Column
}

func (r *regroup) keys() []plan.Column { return r.by }

func (r *regroup) describe() (name, reason string) {
	name, clause := "aggregate", "GROUP BY"
	if _, window := r.node.(*plan.Window); window {
		name, clause = "window", "PARTITION BY"
	}
	if len(r.by) == 0 {
		return name + " without " + clause, "runs again over all its input"
	}
	return name + " by " + labels(r.by), "the groups that have a changed row are computed again"
}

func (r *regroup) strategy(*evaluation) Strategy {
	if !r.readsTables() {
		return Rows
	}
	return Keys
}

func (r *regroup) size(e *evaluation) float64 {
	if _, window := r.node.(*plan.Window); window {
		return r.inputSize(e)
	}
	return groups(r.by, r.inputSize(e))
}

func (r *regroup) effort(e *evaluation) float64 { return sortCost * r.inputSize(e) }

func (r *regroup) rows(e *evaluation, when moment, filters []filter) string {
	if r.state != nil {
		return r.state.rows(e, when, filters)
	}
	handed, kept := divide(filters, ofKeys(r.by))
	if _, window := r.node.(*plan.Window); window && len(handed) == 0 && len(r.by) > 0 {
		// The partitions are those in which some row passes the filters.
		if own, _ := divide(filters, of(r.inputs[0].about().columns)); len(own) > 0 {
			handed, _ = e.settled(sameAs(plan.Refs(r.by), e.rows(r.inputs[0], when, own...)), 1)
		}
	}
	return apply(r.node.SQL(e.rows(r.inputs[0], when, handed...)), kept)
}

func (r *regroup) build(e *evaluation) relation {
	return e.materialize(r.node.SQL(e.rows(r.inputs[0], before)), e.size(r))
}

func (r *regroup) renew(e *evaluation) ([]filter, string) {
	in := r.inputs[0]
	d := e.net(in.about().columns, e.change(in))
	if d.none() {
		return nil, ""
	}
	affected, count := e.settled(sameAs(plan.Refs(r.by), d.sql), d.rows)
	if r.readsTables() {
		e.recomputed += int64(count)
	}
	e.cost += sortCost * min(e.size(in), count*groupRows)
	return affected, r.node.SQL(e.rows(in, after, affected...))
}

func (r *regroup) change(e *evaluation) delta {
	affected, rows := r.renew(e)
	if rows == "" {
		return delta{}
	}
	guess := 2 * e.change(r.inputs[0]).rows
	// An order-dependent result is evaluated once.
	renewed := e.materialize(rows, guess)
	d := e.net(r.columns, delta{sql: replacing(r.columns, e.rows(r, before, affected...), renewed.sql), rows: guess})
	if r.state != nil {
		r.state.put(e, d)
	}
	return d
}
