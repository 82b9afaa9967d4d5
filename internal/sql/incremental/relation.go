package incremental

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/tree"
)

// relation is a part of a query that has rows of its own.
type relation interface {
	facts() *facts
	// method returns the costliest strategy needed when those tables change, or why none will do.
	method(changed tableSet) (Strategy, string)
	// keyed reports whether affected can answer for the columns although the relation is unstable.
	keyed(changed tableSet, columns []int) bool

	// rows returns exactly the rows of one state that pass the filters.
	rows(e *evaluation, s state, filters []filter) (string, error)
	// terms returns rows with a weight that add up to the change. The relation must be stable.
	terms(e *evaluation) ([]string, error)
	// affected returns queries for the values of the columns in any row that may have changed.
	affected(e *evaluation, columns []int) ([]string, error)
}

// facts hold for a relation whatever has changed.
type facts struct {
	columns []engine.Column
	tables  []string
	// unstable, if set, names what makes the rows depend on the order of evaluation,
	// so that the old rows cannot be computed again.
	unstable string
	// ordered is set if an ORDER BY within may be meant for an aggregate above.
	ordered bool
}

func (f *facts) names() []string {
	return sqltext.Map(f.columns, func(c engine.Column) string { return c.Name })
}

func (f *facts) pick(columns []int) []string {
	return sqltext.Map(columns, func(i int) string { return f.columns[i].Name })
}

// absorb takes over what follows from reading another relation.
func (f *facts) absorb(child *facts) {
	f.tables = append(f.tables, child.tables...)
	f.ordered = f.ordered || child.ordered
	if f.unstable == "" {
		f.unstable = child.unstable
	}
}

type tableSet []string

func (s tableSet) touches(r relation) bool {
	return slices.ContainsFunc(r.facts().tables, func(t string) bool { return slices.Contains(s, t) })
}

// state is a relation before or after the change.
type state bool

const (
	before state = true
	after  state = false
)

// analyzer builds relations from a tree without CTEs.
type analyzer struct {
	ctx     context.Context
	session engine.Session
	parser  engine.Parser
	// marker starts every placeholder, and occurs nowhere in the query.
	marker string
	leaves map[string]*leaf
	// built lets equal subqueries, such as the copies of a CTE, be evaluated once.
	built map[string]relation
	// lifted holds the subqueries of IN that now only select from a leaf.
	lifted map[*tree.Node]bool
}

func newAnalyzer(ctx context.Context, session engine.Session, parser engine.Parser, statement string) *analyzer {
	marker := schema.Reserved + "leaf"
	for strings.Contains(strings.ToLower(statement), marker) {
		marker += "x"
	}
	return &analyzer{
		ctx: ctx, session: session, parser: parser, marker: marker,
		leaves: map[string]*leaf{}, built: map[string]relation{}, lifted: map[*tree.Node]bool{},
	}
}

// describe fails for a query that refers to one around it.
func (a *analyzer) describe(query *tree.Node) ([]engine.Column, error) {
	text, err := tree.Render(a.ctx, a.parser, query)
	if err != nil {
		return nil, err
	}
	return a.session.Describe(a.ctx, "SELECT * FROM ("+text+") AS t")
}

// relation builds a query whose columns are known.
func (a *analyzer) relation(query *tree.Node, columns []engine.Column) (r relation, err error) {
	key := query.JSON()
	if r, ok := a.built[key]; ok {
		return r, nil
	}
	if slices.ContainsFunc(columns, func(c engine.Column) bool { return strings.Contains(c.Type, "INTERVAL") }) {
		return nil, errors.New("a subquery gives an INTERVAL, and a month that becomes 30 days would pass for no change")
	}
	distinct := query.Modifier("DISTINCT_MODIFIER")
	limited := hasLimit(query)
	switch {
	case !limited && query.Type() == "SET_OPERATION_NODE" && query.Text("setop_type") != "UNION_BY_NAME":
		r, err = a.setOperation(query, columns)
	case !limited && distinct != nil && len(distinct.Items("distinct_on_targets")) == 0:
		r, err = a.distinct(query, columns)
	default:
		r, err = a.block(query, columns)
	}
	if err != nil {
		return nil, err
	}
	if query.Modifier("ORDER_MODIFIER") != nil {
		r.facts().ordered = true
	}
	a.built[key] = r
	return r, nil
}

func hasLimit(query *tree.Node) bool {
	return slices.ContainsFunc(query.Items("modifiers"), func(m *tree.Node) bool { return strings.HasPrefix(m.Type(), "LIMIT") })
}

// base is an input table.
type base struct {
	known facts
	name  string
}

func (a *analyzer) base(name string) (relation, error) {
	if a.built[name] == nil {
		columns, err := a.session.Describe(a.ctx, "SELECT * FROM "+sqltext.Table(name))
		if err != nil {
			return nil, err
		}
		a.built[name] = &base{name: name, known: facts{columns: columns, tables: []string{name}}}
	}
	return a.built[name], nil
}

func (b *base) facts() *facts                      { return &b.known }
func (b *base) method(tableSet) (Strategy, string) { return Rows, "" }
func (b *base) keyed(tableSet, []int) bool         { return true }

func (b *base) rows(e *evaluation, s state, filters []filter) (string, error) {
	var restrictions []Restriction
	for _, f := range filters {
		for i, column := range f.columns {
			restrictions = append(restrictions, Restriction{Column: b.known.columns[column].Name, Values: f.keys.column(i).sql})
		}
	}
	rows, err := e.inputs[b.name].Rows(e.ctx, s == before, restrictions)
	return applyFilters(rows, &b.known, filters), err
}

func (b *base) terms(e *evaluation) ([]string, error) {
	return []string{e.inputs[b.name].Changes.Weighted}, nil
}

func (b *base) affected(e *evaluation, columns []int) ([]string, error) {
	return e.changedValues(b, columns)
}

// filter passes the rows whose columns hold one of the keys.
type filter struct {
	columns []int
	keys    keySet
}

func applyFilters(rows string, f *facts, filters []filter) string {
	for _, by := range filters {
		rows = fmt.Sprintf("SELECT l.* FROM (%s) AS l SEMI JOIN (%s) AS r ON %s", rows, by.keys.sql,
			sqltext.Same(sqltext.Columns("l", f.pick(by.columns)), sqltext.Columns("r", by.keys.names())))
	}
	return rows
}

// keySet is a small query of key values. Its columns are named by keyName.
type keySet struct {
	sql   string
	types []string
}

func keyName(i int) string { return fmt.Sprintf("%skey%d", schema.Reserved, i) }

func keyNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = keyName(i)
	}
	return names
}

func (k keySet) names() []string { return keyNames(len(k.types)) }

func (k keySet) column(i int) keySet {
	return keySet{sql: fmt.Sprintf("SELECT %s AS %s FROM (%s) AS t", keyName(i), keyName(0), k.sql), types: k.types[i : i+1]}
}

// alike reports whether values of two types are equal exactly when they are spelled the same.
func alike(a, b string) bool {
	integers := []string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}
	return a == b || slices.Contains(integers, a) && slices.Contains(integers, b)
}
