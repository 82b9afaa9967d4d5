package sparksql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/bound"
)

// get reads a table or a table function.
func (t *translator) get(op *bound.Operator) relation {
	var r relation
	var passed []value
	switch name := op.Function.Name(); {
	case op.Ordinality == "WITH_ORDINALITY":
		panic(refusal("WITH ORDINALITY"))
	case name == "seq_scan":
		view, err := t.catalog.Table(t.ctx, op.FunctionData.Table)
		check(err)
		if view == "" {
			panic(refusal("a PIVOT that takes its columns from the data: list them with IN"))
		}
		r = t.aliased(view, sqltext.Map(op.ReturnedTypes, resolve))
	case name == "unnest" || name == "range" || name == "generate_series":
		r, passed = t.generate(op, name)
	default:
		panic(refusal("the table function %s", name))
	}
	all := r.columns
	r.columns = nil
	for _, c := range op.Columns {
		switch {
		case len(c.Children) > 0:
			panic(refusal("a scan of part of a column"))
		case c.Index < uint64(len(all)):
			r.columns = append(r.columns, all[c.Index])
		default:
			// DuckDB reads the row id of a table of which it needs no column.
			r.columns = append(r.columns, failure(Text("Spark has no rowid"), bigint))
		}
	}
	if len(op.Columns) == 0 {
		r.columns = all[:1]
	}
	r.columns = append(withBindings(op.TableIndex, r.columns), passed...)
	return r
}

// generate returns the one column of a table function, and the columns of its input that go along with it.
func (t *translator) generate(op *bound.Operator, name string) (r relation, passed []value) {
	var arguments []value
	if len(op.Children) > 0 {
		r = t.input(op)
		arguments = r.columns[:len(r.columns)-len(op.ProjectedInput)]
		r.columns = sqltext.Map(op.ProjectedInput, func(i int) value { return r.columns[i] })
	} else {
		r, arguments = t.oneRow(), sqltext.Map(op.Parameters, t.constant)
	}
	if len(op.ReturnedTypes) != 1 {
		panic(refusal("%s with several columns", name))
	}
	list := arguments[0]
	if name == "range" && len(op.Children) == 0 && !slices.ContainsFunc(arguments, func(v value) bool { _, ok := v.integer(); return !ok }) {
		return t.aliased("range("+texts(arguments)+")", []schema.Type{bigint}), nil
	} else if name != "unnest" {
		list = t.call(name, arguments, schema.ArrayOf(bigint))
	}
	r = t.unnest(r, []value{list}, op.TableIndex)
	last := len(r.columns) - 1
	passed, r.columns = r.columns[:last], r.columns[last:]
	return r, passed
}

// values translates VALUES.
func (t *translator) values(op *bound.Operator) relation {
	if op.Children[0].Type != "LOGICAL_DUMMY_SCAN" {
		panic(refusal("VALUES that refer to another table"))
	}
	var types []schema.Type
	rows := sqltext.Map(decode[[][]*bound.Expression](op.Expressions), func(row []*bound.Expression) []string {
		values := t.expressions(row, nil)
		types = typesOf(values)
		return sqltext.Map(values, value.text)
	})
	// Spark's VALUES takes only what it can fold, which leaves out lambdas.
	source := "(VALUES (" + strings.Join(sqltext.Map(rows, sqltext.List), "), (") + "))"
	if strings.Contains(source, " -> ") || strings.Contains(source, "raise_error(") || isRandom(source) {
		source = "(SELECT inline(array(" + sqltext.List(sqltext.Map(rows, func(row []string) string { return tuple(row...) })) + ")))"
	}
	r := t.aliased(source, types)
	r.columns = withBindings(op.TableIndex, r.columns)
	return r
}

// cte is a query that others refer to. Its columns are followed by the keys of its order.
type cte struct {
	source   string
	types    []schema.Type
	order    []sortKey
	unstable bool
}

// define translates a common table expression. Spark evaluates one for each use, and DuckDB once,
// so one that may not give the same rows twice is evaluated beforehand.
func (t *translator) define(op *bound.Operator) {
	uses := usesOf(op.Children[1], op.TableIndex)
	if uses == 0 {
		return
	}
	before := t.unstable
	r := t.relation(op.Children[0])
	c := cte{order: r.order}
	r.order = nil
	if !slices.ContainsFunc(c.order, func(k sortKey) bool { return k.typ.Nested() }) {
		r.columns = slices.Concat(r.columns, sqltext.Map(c.order, func(k sortKey) value { return k.value }))
	} else {
		c.order = nil
	}
	c.types = typesOf(r.columns)
	if uses > 1 && t.unstable > before {
		var err error
		c.source, err = t.catalog.Evaluate(t.ctx, t.query(r))
		check(err)
		t.unstable = before
	} else {
		c.source = t.name(schema.Reserved + "with")
		items := sqltext.Map(r.columns, func(v value) string { return v.text() + " AS " + t.name("c") })
		t.with = append(t.with, fmt.Sprintf("%s AS (%s)", c.source, r.selecting(items)))
		c.unstable = t.unstable > before
	}
	t.ctes[op.TableIndex] = c
}

func usesOf(op *bound.Operator, index uint64) int {
	if op.Type == "LOGICAL_CTE_REF" && op.CTEIndex == index {
		return 1
	}
	uses := 0
	for _, child := range op.Children {
		uses += usesOf(child, index)
	}
	return uses
}

func (t *translator) refer(op *bound.Operator) relation {
	c, ok := t.ctes[op.CTEIndex]
	if !ok {
		panic(refusal("WITH RECURSIVE"))
	}
	if c.unstable {
		t.unstable++
	}
	r := t.aliased(c.source, c.types)
	own := len(c.types) - len(c.order)
	for i, key := range c.order {
		key.value = r.columns[own+i]
		r.order = append(r.order, key)
	}
	r.columns = withBindings(op.TableIndex, r.columns[:own])
	return r
}

// TableOf returns the name under which a Catalog is asked for the one table of the shadow that a query selects from.
func TableOf(ctx context.Context, shadow engine.Session, query string) (string, error) {
	op, err := bind(ctx, shadow, query)
	if err != nil {
		return "", err
	}
	for len(op.Children) == 1 {
		op = op.Children[0]
	}
	if op.FunctionData.Table == "" {
		return "", fmt.Errorf("%s does not select from one table", query)
	}
	return op.FunctionData.Table, nil
}
