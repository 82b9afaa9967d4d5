package incremental

import (
	"github.com/atlas/atlas/internal/sql/plan"
)

// shared is an operator that several others read, as a CTE is. It evaluates once what they ask for alike.
type shared struct {
	facts
	node *plan.Shared
	// cheap is set if reading its input again costs less than keeping the rows.
	cheap bool
}

// rereadable reports whether an operator only passes on rows that are stored or evaluated.
func rereadable(op operator) bool {
	if r, ok := op.(*rowwise); ok {
		return rereadable(r.inputs[0])
	}
	_, isShared := op.(*shared)
	return isShared || op.about().state != nil || len(op.about().inputs) == 0
}

func (*shared) describe() (name, reason string) { return "", "" }

func (s *shared) rows(e *evaluation, when moment, filters []filter) string {
	asked := reading{op: s, when: when, filters: apply("", filters), building: e.building > 0}
	if rows, ok := e.evaluated[asked]; ok {
		return rows
	}
	rows := s.node.SQL(e.rows(s.inputs[0], when, filters...))
	if !s.cheap {
		rows = e.materialize(rows, 1).sql
		e.evaluated[asked] = rows
	}
	return rows
}

func (s *shared) change(e *evaluation) delta {
	return e.net(s.columns, sum(s.columns, e.change(s.inputs[0])))
}
