package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

// Plan is a query as a graph.
type Plan struct {
	Root Node
	// Columns are the query's, in order. The root gives each, and one may come twice.
	Columns []Column
	// Order is that of the result, if it was asked for. It reads columns of the root.
	Order []Order
}

// read returns the columns that are wanted of the root.
func (p *Plan) read() Set { return SetOf(p.Columns...).Add(valuesOf(p.Order)...) }

// New reads a bound plan and rewrites it. tables says which table each of the plan's stands for. ordered asks for Plan.Order.
// The error says what of the query has no operator.
func New(root *bound.Operator, tables map[string]string, ordered bool) (p *Plan, err error) {
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case stop:
			p, err = nil, stopped.error
		default:
			// A plan of a shape that is not foreseen must not end the process.
			p, err = nil, fmt.Errorf("the query's plan cannot be read (%v)", stopped)
		}
	}()
	b := &binder{tables: tables, ctes: map[uint64]func() relation{}}
	r := b.relation(root)
	p = &Plan{Root: r.node, Columns: r.columns()}
	if ordered && r.disordered {
		panic(reliesOnOrder("its result"))
	} else if ordered {
		p.Order = r.order
	}
	for _, rule := range rules {
		p.Root = rule.apply(&b.numbering, p)
	}
	return p, nil
}

// stop is the panic that carries an error from deep in a plan to New.
type stop struct{ error }

func check(err error) {
	if err != nil {
		panic(stop{err})
	}
}

// refusal is what to panic with at a construct that has no operator.
func refusal(format string, arguments ...any) stop {
	return stop{fmt.Errorf("the query has "+format, arguments...)}
}

// numbering makes columns.
type numbering struct{ last int }

func (n *numbering) column(sqlType, label string) Column {
	n.last++
	return Column{ID: n.last, Type: sqlType, Label: label}
}

// copies returns a new column for each of some columns.
func (n *numbering) copies(columns []Column) []Column {
	return sqltext.Map(columns, func(c Column) Column { return n.column(c.Type, c.Label) })
}

func (n *numbering) item(value *Expr) Item {
	return Item{Column: n.column(value.Type, value.Label()), Value: value}
}

func assign(columns []Column, values []*Expr) []Item {
	items := make([]Item, len(columns))
	for i, c := range columns {
		items[i] = Item{Column: c, Value: values[i]}
	}
	return items
}

// renamed gives only the given columns, with the given values.
func renamed(n Node, columns []Column, values []*Expr) Node {
	return over(&Project{Items: assign(columns, values), closed: true}, n)
}

type binder struct {
	numbering
	tables map[string]string
	ctes   map[uint64]func() relation
	// lookups are the correlated joins whose right sides are being read, innermost last.
	lookups []*Lookup
	// identifies is set once text stands in for a row's number.
	identifies bool
}

// relation is a node, and its columns as the bound plan knows them.
type relation struct {
	node  Node
	scope []slot
	// order is that of an ORDER BY below. If disordered is set, there is one whose effect on the rows is not known.
	order      []Order
	disordered bool
}

func (r relation) columns() []Column {
	return sqltext.Map(r.scope, func(s slot) Column { return *s.Column })
}

func (r relation) ordered() bool { return r.disordered || len(r.order) > 0 }

func slots(table uint64, columns []Column) []slot {
	scope := make([]slot, len(columns))
	for i, c := range columns {
		scope[i] = slot{Expr: c.Ref(), binding: bound.Binding{Table: table, Column: i}}
	}
	return scope
}

func picked(scope []slot, positions []int) []slot {
	if len(positions) == 0 {
		return scope
	}
	return sqltext.Map(positions, func(i int) slot { return scope[i] })
}

// compute returns a column for each value, and adds to the relation's node those that are none yet.
func (b *binder) compute(r *relation, values []*Expr) []Column {
	var items []Item
	columns := sqltext.Map(values, func(value *Expr) Column {
		if value.Column != nil {
			return *value.Column
		}
		items = append(items, b.item(value))
		return items[len(items)-1].Column
	})
	if len(items) > 0 {
		r.node = over(&Project{Items: items}, r.node)
	}
	return columns
}

func expressionsOf(op *bound.Operator) []*bound.Expression {
	return decode[[]*bound.Expression](op.Expressions)
}

func (b *binder) relation(op *bound.Operator) relation {
	switch op.Type {
	case "LOGICAL_GET":
		return b.get(op)
	case "LOGICAL_DUMMY_SCAN", "LOGICAL_EMPTY_RESULT", "LOGICAL_EXPRESSION_GET":
		return b.values(op)
	case "LOGICAL_DELIM_GET":
		return b.domain(op)
	case "LOGICAL_PROJECTION":
		r := b.relation(op.Children[0])
		values := b.exprs(expressionsOf(op), r.scope)
		onlyValue(r.node, values)
		r.scope = slots(op.TableIndex, b.compute(&r, values))
		return r
	case "LOGICAL_FILTER":
		r := b.relation(op.Children[0])
		r.node, r.scope = filtered(r.node, b.exprs(expressionsOf(op), r.scope)), picked(r.scope, op.Projection)
		return r
	case "LOGICAL_ORDER_BY":
		r := b.relation(op.Children[0])
		r.order, r.disordered, r.scope = b.orders(op.Orders, r.scope), false, picked(r.scope, op.OrderProjection)
		return r
	case "LOGICAL_UNNEST":
		r := b.relation(op.Children[0])
		lists := sqltext.Map(expressionsOf(op), func(e *bound.Expression) Item {
			return Item{Column: b.column(typeName(e.Returns), "an element"), Value: b.expr(e.Child, r.scope)}
		})
		return relation{node: over(&Expand{lists: lists}, r.node), scope: slices.Concat(r.scope, slots(op.UnnestIndex, columnsOf(lists))), disordered: r.ordered()}
	case "LOGICAL_LIMIT":
		return b.limit(op)
	case "LOGICAL_DISTINCT":
		return b.distinct(op)
	case "LOGICAL_AGGREGATE_AND_GROUP_BY":
		return b.aggregate(op)
	case "LOGICAL_WINDOW":
		return b.window(op)
	case "LOGICAL_CROSS_PRODUCT", "LOGICAL_COMPARISON_JOIN", "LOGICAL_ANY_JOIN", "LOGICAL_ASOF_JOIN", "LOGICAL_DELIM_JOIN":
		return b.join(op)
	case "LOGICAL_UNION", "LOGICAL_EXCEPT", "LOGICAL_INTERSECT":
		return b.setOperation(op)
	case "LOGICAL_MATERIALIZED_CTE":
		b.define(op)
		return b.relation(op.Children[1])
	case "LOGICAL_RECURSIVE_CTE":
		return b.recursion(op)
	case "LOGICAL_CTE_REF":
		r := b.ctes[op.CTEIndex]()
		r.scope = slots(op.TableIndex, r.columns())
		return r
	}
	panic(refusal("a %s", strings.ReplaceAll(strings.TrimPrefix(op.Type, "LOGICAL_"), "_", " ")))
}
