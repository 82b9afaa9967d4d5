package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// The SQL types that the rules name.
const (
	Boolean = "BOOLEAN"
	BigInt  = "BIGINT"
	Varchar = "VARCHAR"
)

// Column is a column of a node.
type Column struct {
	ID int
	// Type is spelled in SQL.
	Type string
	// Label is for people: the column's name in a table, or what it is computed from.
	Label string
}

// Name is the column's name in SQL.
func (c Column) Name() string { return fmt.Sprintf("c%d", c.ID) }

// Ref returns the expression that reads the column.
func (c Column) Ref() *Expr { return &Expr{Type: c.Type, Column: &c} }

// Names returns the columns' names in SQL.
func Names(columns []Column) []string { return sqltext.Map(columns, Column.Name) }

// Refs returns the expressions that read the columns.
func Refs(columns []Column) []*Expr { return sqltext.Map(columns, Column.Ref) }

// Exact reports whether values of a type that compare equal are the same.
func Exact(sqlType string) bool { return engine.Spelling("", sqlType) == "" }

// The operations that the rules look for. Any other expression has its function's name, or "".
const (
	opAnd         = "AND"
	opOr          = "OR"
	opNot         = "NOT"
	opCast        = "CAST"
	opNull        = "NULL"
	opEqual       = "="
	opNotDistinct = "IS NOT DISTINCT FROM"
)

// Expr is an immutable expression: a column, or pieces of SQL with an argument between each two.
type Expr struct {
	Type   string
	Column *Column
	op     string
	text   []string
	args   []*Expr
}

// compose builds an expression from a template, in which each ? stands for an argument. The template holds no user's text.
func compose(sqlType, op, template string, args ...*Expr) *Expr {
	return &Expr{Type: sqlType, op: op, text: strings.Split(template, "?"), args: args}
}

// enclose builds an expression whose arguments lie between an opening and a closing, with a separator between them.
func enclose(sqlType, op, opening, separator, closing string, args ...*Expr) *Expr {
	if len(args) == 0 {
		return &Expr{Type: sqlType, op: op, text: []string{opening + closing}}
	}
	text := slices.Concat([]string{opening}, slices.Repeat([]string{separator}, len(args)-1), []string{closing})
	return &Expr{Type: sqlType, op: op, text: text, args: args}
}

func literal(sqlType, text string) *Expr { return enclose(sqlType, "", text, "", "") }

func null(sqlType string) *Expr { return enclose(sqlType, opNull, "CAST(NULL AS "+sqlType+")", "", "") }

func truth(value bool) *Expr { return literal(Boolean, strings.ToUpper(fmt.Sprint(value))) }

func integer(n int) *Expr { return literal(BigInt, fmt.Sprintf("CAST(%d AS BIGINT)", n)) }

func cast(e *Expr, sqlType string) *Expr {
	return enclose(sqlType, opCast, "CAST(", "", " AS "+sqlType+")", e)
}

func compare(left *Expr, op string, right *Expr) *Expr {
	return enclose(Boolean, op, "(", " "+op+" ", ")", left, right)
}

// connect joins conditions with AND or OR.
func connect(op string, conditions []*Expr) *Expr {
	switch len(conditions) {
	case 0:
		return truth(op == opAnd)
	case 1:
		return conditions[0]
	}
	return enclose(Boolean, op, "(", " "+op+" ", ")", conditions...)
}

// SQL spells the expression.
func (e *Expr) SQL() string { return e.spell(Column.Name) }

// Label spells the expression for people, briefly.
func (e *Expr) Label() string {
	const longest = 40
	if e.op == opCast {
		return e.args[0].Label()
	}
	label := e.spell(func(c Column) string { return c.Label })
	if len(label) > longest || e.Column == nil && strings.Contains(label, "CAST(") {
		return "an expression"
	}
	return label
}

func (e *Expr) spell(name func(Column) string) string {
	if e.Column != nil {
		return name(*e.Column)
	}
	var text strings.Builder
	for i, arg := range e.args {
		text.WriteString(e.text[i] + arg.spell(name))
	}
	return text.String() + e.text[len(e.args)]
}

// Spell returns the SQL of each expression.
func Spell(list []*Expr) []string { return sqltext.Map(list, (*Expr).SQL) }

// All spells the condition that all of some conditions hold.
func All(conditions []*Expr) string { return connect(opAnd, conditions).SQL() }

// has reports whether the expression or a part of it matches.
func (e *Expr) has(match func(*Expr) bool) bool {
	return match(e) || slices.ContainsFunc(e.args, func(arg *Expr) bool { return arg.has(match) })
}

// Set is a set of columns.
type Set map[int]bool

// SetOf returns the set of some columns.
func SetOf(columns ...Column) Set {
	s := Set{}
	for _, c := range columns {
		s[c.ID] = true
	}
	return s
}

// Add puts in the set the columns that the expressions read.
func (s Set) Add(list ...*Expr) Set {
	for _, e := range list {
		if e.Column != nil {
			s[e.Column.ID] = true
		}
		s.Add(e.args...)
	}
	return s
}

// Among returns those of some columns that are in the set.
func (s Set) Among(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !s[c.ID] })
}

// Reads reports whether the expression reads a column of the set.
func (e *Expr) Reads(s Set) bool {
	return e.has(func(part *Expr) bool { return part.Column != nil && s[part.Column.ID] })
}

// Within reports whether the expression reads no column outside the set.
func (e *Expr) Within(s Set) bool {
	return !e.has(func(part *Expr) bool { return part.Column != nil && !s[part.Column.ID] })
}

// Of reports whether the expression reads columns of the set, and no others.
func (e *Expr) Of(s Set) bool { return e.Reads(s) && e.Within(s) }

// IsNull reports whether the expression is the constant NULL.
func (e *Expr) IsNull() bool { return e.op == opNull }

// Fallible reports whether the expression converts text, which may fail on a row that the query would have left out.
func (e *Expr) Fallible() bool {
	return e.has(func(part *Expr) bool {
		return part.op == opCast && part.args[0].Type == Varchar && !part.args[0].Within(nil)
	})
}

// Replace returns the expression with others in the place of some columns.
func (e *Expr) Replace(with map[int]*Expr) *Expr {
	if e.Column != nil {
		if other := with[e.Column.ID]; other != nil {
			return other
		}
		return e
	}
	replaced := *e
	replaced.args = replaceAll(e.args, with)
	return &replaced
}

func replaceAll(list []*Expr, with map[int]*Expr) []*Expr {
	return sqltext.Map(list, func(e *Expr) *Expr { return e.Replace(with) })
}

// widening lists types in chains. A cast along one keeps the order of values, and loses nothing.
var widening = [][]string{{"TINYINT", "SMALLINT", "INTEGER", BigInt, "HUGEINT"}, {"DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"}}

// Source returns the column that the expression reads as it is or widened, or else nil.
func (e *Expr) Source() *Column {
	if e.op != opCast {
		return e.Column
	}
	for _, chain := range widening {
		if from := slices.Index(chain, e.args[0].Type); from >= 0 && from < slices.Index(chain, e.Type) {
			return e.args[0].Source()
		}
	}
	return nil
}

// operands returns the conditions that an AND or an OR connects.
func (e *Expr) operands(op string) (parts []*Expr) {
	if e.op != op {
		return []*Expr{e}
	}
	for _, arg := range e.args {
		parts = append(parts, arg.operands(op)...)
	}
	return parts
}

// Pair is a comparison between a value of one side and a value of another.
type Pair struct {
	Left, Right *Expr
	// NullSafe is set if NULL equals NULL.
	NullSafe bool
}

// Equalities returns those of the conditions that equate a value of the left columns with one of the right columns.
func Equalities(conditions []*Expr, left, right Set) []Pair {
	return pairs(conditions, left, right, opEqual, opNotDistinct)
}

// Bounds is Equalities for the conditions that say which of two values is greater.
func Bounds(conditions []*Expr, left, right Set) []Pair {
	return pairs(conditions, left, right, "<", "<=", ">", ">=")
}

func pairs(conditions []*Expr, left, right Set, ops ...string) (found []Pair) {
	for _, c := range conditions {
		if !slices.Contains(ops, c.op) {
			continue
		}
		for i := range 2 {
			if l, r := c.args[i], c.args[1-i]; l.Of(left) && r.Of(right) {
				found = append(found, Pair{Left: l, Right: r, NullSafe: c.op == opNotDistinct})
			}
		}
	}
	return found
}

// Order is one key of an ORDER BY.
type Order struct {
	Value *Expr
	// Direction is spelled in SQL, with the place of NULL.
	Direction string
}

// OrderBy spells a clause, or returns "" for no keys.
func OrderBy(keys []Order) string {
	if len(keys) == 0 {
		return ""
	}
	return " ORDER BY " + sqltext.List(sqltext.Map(keys, func(o Order) string { return o.Value.SQL() + " " + o.Direction }))
}

func valuesOf(keys []Order) []*Expr { return sqltext.Map(keys, func(o Order) *Expr { return o.Value }) }
