package incremental

import (
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
)

// union is UNION ALL. Its change is the sum of its inputs'.
type union struct {
	facts
	node *plan.Union
}

func (*union) describe() (name, reason string) { return "union", "" }

func (u *union) size(e *evaluation) float64 { return u.inputSize(e) }

func (u *union) rows(e *evaluation, when moment, filters []filter) string {
	return u.node.SQL(sqltext.Map(u.inputs, func(in operator) string { return e.rows(in, when, filters...) })...)
}

func (u *union) change(e *evaluation) delta {
	return sum(u.columns, sqltext.Map(u.inputs, e.change)...)
}
