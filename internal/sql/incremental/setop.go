package incremental

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/tree"
)

const unionAll = "UNION ALL"

// setOperation is UNION, EXCEPT or INTERSECT, or with one operand, DISTINCT.
type setOperation struct {
	known    facts
	operator string
	operands []relation
}

func (a *analyzer) setOperation(query *tree.Node, columns []engine.Column) (relation, error) {
	op := &setOperation{known: facts{columns: columns}, operator: query.Text("setop_type")}
	if query.True("setop_all") {
		op.operator += " ALL"
	}
	for _, child := range query.Items("children") {
		own, err := a.describe(child)
		if err != nil {
			return nil, err
		}
		if err := op.add(a.relation(child, own)); err != nil {
			return nil, err
		}
	}
	return op, nil
}

func (a *analyzer) distinct(query *tree.Node, columns []engine.Column) (relation, error) {
	op := &setOperation{known: facts{columns: columns}}
	return op, op.add(a.relation(query.Without("DISTINCT_MODIFIER", "ORDER_MODIFIER"), columns))
}

func (op *setOperation) add(operand relation, err error) error {
	if err == nil {
		op.operands = append(op.operands, operand)
		op.known.absorb(operand.facts())
	}
	return err
}

func (op *setOperation) facts() *facts { return &op.known }

func (op *setOperation) method(changed tableSet) (Strategy, string) {
	strategy := Keys
	if op.operator == unionAll {
		strategy = Rows
	}
	for _, operand := range op.operands {
		if changed.touches(operand) {
			own, obstacle := operand.method(changed)
			if obstacle != "" {
				return "", obstacle
			}
			strategy = costlier(strategy, own)
		}
	}
	return strategy, ""
}

func (op *setOperation) keyed(changed tableSet, columns []int) bool {
	return !slices.ContainsFunc(op.operands, func(operand relation) bool {
		return !op.sameTypes(operand, columns) || operand.facts().unstable != "" && !operand.keyed(changed, columns)
	})
}

func (op *setOperation) sameTypes(operand relation, columns []int) bool {
	return !slices.ContainsFunc(columns, func(i int) bool { return !alike(operand.facts().columns[i].Type, op.known.columns[i].Type) })
}

// convert gives an operand's rows the operation's names and types. The columns named in keep follow.
func (op *setOperation) convert(operand relation, rows string, keep ...string) string {
	items := make([]string, len(op.known.columns))
	for i, want := range op.known.columns {
		have := operand.facts().columns[i]
		if items[i] = "t." + sqltext.Name(have.Name); have.Type != want.Type {
			items[i] = fmt.Sprintf("CAST(%s AS %s)", items[i], want.Type)
		}
		items[i] += " AS " + sqltext.Name(want.Name)
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(append(items, keep...)), rows)
}

func (op *setOperation) rows(e *evaluation, s state, filters []filter) (string, error) {
	parts := make([]string, len(op.operands))
	for i, operand := range op.operands {
		var pushed, kept []filter
		for _, f := range filters {
			if op.sameTypes(operand, f.columns) {
				pushed = append(pushed, f)
			} else {
				kept = append(kept, f)
			}
		}
		rows, err := operand.rows(e, s, pushed)
		if err != nil {
			return "", err
		}
		parts[i] = "(" + applyFilters(op.convert(operand, rows), &op.known, kept) + ")"
	}
	if len(parts) == 1 {
		return "SELECT DISTINCT * FROM " + parts[0] + " AS t", nil
	}
	return strings.Join(parts, " "+op.operator+" "), nil
}

func (op *setOperation) terms(e *evaluation) ([]string, error) {
	var terms []string
	for _, operand := range op.operands {
		d, err := e.delta(operand)
		if err != nil {
			return nil, err
		}
		if d.Rows() > 0 {
			terms = append(terms, op.convert(operand, d.Weighted, engine.Weight))
		}
	}
	if op.operator == unionAll {
		return terms, nil
	}
	// Whether a row is in the result depends only on its own copies in the operands.
	names := op.known.names()
	keys, found, err := e.keySet(sqltext.Map(terms, func(term string) string { return sqltext.Project(term, names) }), len(names))
	if !found {
		return nil, err
	}
	whole := filter{keys: keys}
	for i := range names {
		whole.columns = append(whole.columns, i)
	}
	return recompute(func(s state) (string, error) { return op.rows(e, s, []filter{whole}) })
}

func (op *setOperation) affected(e *evaluation, columns []int) ([]string, error) {
	if op.known.unstable == "" {
		return e.changedValues(op, columns)
	}
	var all []string
	for _, operand := range op.operands {
		if e.changed.touches(operand) {
			values, err := operand.affected(e, columns)
			if err != nil {
				return nil, err
			}
			all = append(all, values...)
		}
	}
	return all, nil
}
