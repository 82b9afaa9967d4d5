package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Join is an inner join of any number of inputs.
type Join struct {
	base
	Conditions []*Expr
}

func (j *Join) offers() []Column   { return slices.Concat(sqltext.Map(j.in, Node.Columns)...) }
func (j *Join) narrow(Set) []*Expr { return j.Conditions }

// SQL implements Node.
func (j *Join) SQL(inputs ...string) string { return Joined(Names(j.out), j.Conditions, inputs...) }

// Joined spells an inner join of queries.
func Joined(items []string, conditions []*Expr, inputs ...string) string {
	tables := make([]string, len(inputs))
	for i, rows := range inputs {
		tables[i] = fmt.Sprintf("(%s) AS t%d", rows, i)
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s", SelectList(items), strings.Join(tables, " CROSS JOIN "), All(conditions))
}

// Kind is a kind of Lookup. Its value is for people.
type Kind string

// The kinds.
const (
	Left Kind = "left join"
	Semi Kind = "semi join"
	Anti Kind = "anti join"
	// Mark adds a column that says whether any row matches.
	Mark Kind = "exists"
	// Single is Left for a scalar subquery, and fails if several rows match.
	Single   Kind = "scalar subquery"
	AsOf     Kind = "asof join"
	AsOfLeft Kind = "asof left join"

	// The rules leave none of these.
	full    Kind = "full join"
	lateral Kind = "lateral join"
)

// Lookup is a join in which each row of the left input looks for rows of the right.
type Lookup struct {
	base
	Kind       Kind
	Conditions []*Expr

	mark Column
	// compared are the further conditions of IN or ANY, under which an unknown match makes the mark NULL.
	compared []*Expr
	// correlated, until the rules have dealt with it, has the values of the left row that the right input reads.
	correlated []*Expr
	domains    []*domain
}

// GivesRight reports whether the right input's columns are among the lookup's.
func (l *Lookup) GivesRight() bool { return l.Kind != Semi && l.Kind != Anti && l.Kind != Mark }

// Equalities returns the conditions that equate a value of each side.
func (l *Lookup) Equalities() []Pair {
	return Equalities(l.Conditions, SetOf(l.in[0].Columns()...), SetOf(l.in[1].Columns()...))
}

func (l *Lookup) offers() []Column {
	switch {
	case l.Kind == Mark:
		return append(slices.Clone(l.in[0].Columns()), l.mark)
	case l.GivesRight():
		return slices.Concat(l.in[0].Columns(), l.in[1].Columns())
	}
	return l.in[0].Columns()
}

func (l *Lookup) narrow(Set) []*Expr { return slices.Concat(l.Conditions, l.compared, l.correlated) }

// SQL implements Node.
func (l *Lookup) SQL(inputs ...string) string { return l.Carry(nil, inputs...) }

// Carry implements Linear.
func (l *Lookup) Carry(carried []string, inputs ...string) string {
	left, right, on := inputs[0], inputs[1], All(l.Conditions)
	var guard string
	switch l.Kind {
	case Mark:
		exists := fmt.Sprintf("EXISTS (SELECT 1 FROM (%s) AS r WHERE %s)", right, on)
		return Select(l.listed(map[int]string{l.mark.ID: exists}, carried), left)
	case Single:
		keys := sqltext.Map(l.Equalities(), func(p Pair) *Expr { return p.Right })
		right = Select([]string{"t.*", "count(*) OVER (" + partitionBy(keys) + ") AS matches"}, right)
		guard = " WHERE CASE WHEN r.matches > 1 THEN error('More than one row returned by a subquery used as an expression') ELSE TRUE END"
	}
	words := map[Kind]string{Left: "LEFT", Single: "LEFT", Semi: "SEMI", Anti: "ANTI", AsOf: "ASOF", AsOfLeft: "ASOF LEFT"}
	return fmt.Sprintf("%s %s JOIN (%s) AS r ON %s%s", Select(l.listed(nil, carried), left), words[l.Kind], right, on, guard)
}

// domain stands, in a correlated subquery, for the distinct values that the rows around it supply.
// Any superset of those gives the query the same result.
type domain struct {
	base
	all []Column
}

func (d *domain) offers() []Column   { return d.all }
func (*domain) narrow(Set) []*Expr   { return nil }
func (*domain) SQL(...string) string { panic(refusal("a correlated subquery of this form")) }
