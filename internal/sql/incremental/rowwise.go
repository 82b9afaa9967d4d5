package incremental

import (
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
)

// rowwise is a projection, a filter or an UNNEST. Its change is itself, run on the change of its input.
type rowwise struct {
	facts
	node plan.Linear
}

func (r *rowwise) describe() (name, reason string) {
	switch r.node.(type) {
	case *plan.Filter:
		return "filter", ""
	case *plan.Expand:
		return "unnest", ""
	}
	return "", ""
}

func (r *rowwise) size(e *evaluation) float64 {
	if _, filters := r.node.(*plan.Filter); filters {
		return r.inputSize(e) * passingShare
	}
	return r.inputSize(e)
}

func (r *rowwise) rows(e *evaluation, when moment, filters []filter) string {
	project, projects := r.node.(*plan.Project)
	if !projects {
		handed, kept := divide(filters, of(r.inputs[0].about().columns))
		return apply(r.node.SQL(e.rows(r.inputs[0], when, handed...)), kept)
	}
	definitions := project.Definitions()
	filters = sqltext.Map(filters, func(f filter) filter {
		return filter{keys: f.keys, parts: sqltext.Map(f.parts, func(p part) part {
			p.value = p.value.Replace(definitions)
			return p
		})}
	})
	for _, f := range filters {
		if slices.ContainsFunc(f.parts, func(p part) bool { return p.value.IsNull() && !p.nullSafe }) {
			return empty(r.columns)
		}
	}
	handed, kept := divide(filters, func(value *plan.Expr) bool { return !value.Within(nil) })
	return r.node.SQL(apply(e.rows(r.inputs[0], when, handed...), kept))
}

func (r *rowwise) change(e *evaluation) delta {
	d := e.change(r.inputs[0])
	if d.none() {
		return d
	}
	// Rows that keep all their columns stay distinct. Other nodes may be costly to evaluate again.
	_, filters := r.node.(*plan.Filter)
	whole := len(plan.SetOf(r.columns...).Among(r.inputs[0].about().columns)) == len(r.inputs[0].about().columns)
	return delta{sql: r.node.Carry(weight, d.sql), rows: d.rows, netted: d.netted && filters && whole}
}
