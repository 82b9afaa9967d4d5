package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

var comparisons = map[string]string{
	"COMPARE_EQUAL": opEqual, "COMPARE_NOTEQUAL": "<>", "COMPARE_NOT_DISTINCT_FROM": opNotDistinct, "COMPARE_DISTINCT_FROM": "IS DISTINCT FROM",
	"COMPARE_LESSTHAN": "<", "COMPARE_GREATERTHAN": ">", "COMPARE_LESSTHANOREQUALTO": "<=", "COMPARE_GREATERTHANOREQUALTO": ">=",
}

// slot is a value that a bound expression can refer to, by its position or by its binding.
type slot struct {
	*Expr
	binding bound.Binding
}

func (b *binder) exprs(list []*bound.Expression, scope []slot) []*Expr {
	return sqltext.Map(list, func(e *bound.Expression) *Expr { return b.expr(e, scope) })
}

// optional is expr for an expression that may be nil.
func (b *binder) optional(e *bound.Expression, scope []slot) *Expr {
	if e == nil {
		return nil
	}
	return b.expr(e, scope)
}

func (b *binder) orders(keys []bound.Ordering, scope []slot) []Order {
	return sqltext.Map(keys, func(o bound.Ordering) Order {
		return Order{Value: b.expr(o.Expression, scope), Direction: strings.TrimSuffix(o.Direction, "ENDING") + " " + o.Nulls}
	})
}

func (b *binder) expr(e *bound.Expression, scope []slot) *Expr {
	switch e.Type {
	case "BOUND_REF":
		return b.reference(e, scope[e.Index])
	case "BOUND_COLUMN_REF":
		return b.reference(e, scope[slices.IndexFunc(scope, func(s slot) bool { return s.binding == e.Binding })])
	case "VALUE_CONSTANT":
		return constant(e.Value)
	case "BOUND_FUNCTION":
		return b.function(e, scope)
	case "CASE_EXPR":
		var args []*Expr
		for _, c := range e.Cases {
			args = append(args, b.expr(c.When, scope), b.expr(c.Then, scope))
		}
		return compose(typeName(e.Returns), "", "CASE"+strings.Repeat(" WHEN ? THEN ?", len(e.Cases))+" ELSE ? END", append(args, b.expr(e.Else, scope))...)
	}
	args := b.exprs(e.Children, scope)
	switch e.Type {
	case "OPERATOR_CAST":
		return conversion(args[0], typeName(e.Returns), e.FunctionData.TryCast)
	case "CONJUNCTION_AND", "CONJUNCTION_OR":
		return connect(strings.TrimPrefix(e.Type, "CONJUNCTION_"), args)
	case "OPERATOR_NOT":
		return compose(Boolean, opNot, "(NOT ?)", args...)
	case "OPERATOR_IS_NULL":
		return compose(Boolean, "", "(? IS NULL)", args...)
	case "OPERATOR_IS_NOT_NULL":
		return compose(Boolean, "", "(? IS NOT NULL)", args...)
	case "OPERATOR_COALESCE":
		return enclose(typeName(e.Returns), "", "coalesce(", ", ", ")", args...)
	case "OPERATOR_TRY":
		return compose(typeName(e.Returns), "", "TRY(?)", args...)
	case "COMPARE_IN":
		return compose(Boolean, "", "(? IN (?"+strings.Repeat(", ?", len(args)-2)+"))", args...)
	case "COMPARE_NOT_IN":
		return compose(Boolean, "", "(? NOT IN (?"+strings.Repeat(", ?", len(args)-2)+"))", args...)
	case "COMPARE_BETWEEN":
		return connect(opAnd, []*Expr{compare(args[0], ">=", args[1]), compare(args[0], "<=", args[2])})
	}
	if op := comparisons[e.Type]; op != "" && len(args) == 2 {
		return compare(args[0], op, args[1])
	}
	panic(refusal("%s", strings.TrimPrefix(e.Type, "OPERATOR_")))
}

// reference checks the value's type too, so that a plan that is misread is refused.
func (b *binder) reference(e *bound.Expression, s slot) *Expr {
	if want := typeName(e.Returns); s.Type != want && (!b.identifies || want != BigInt || s.Type != Varchar) {
		panic(refusal("a reference to a %s where a %s is", want, s.Type))
	}
	return s.Expr
}

func conversion(value *Expr, to string, try bool) *Expr {
	switch {
	case value.Type == to:
		return value
	case value.IsNull():
		return null(to)
	case try:
		return enclose(to, "", "TRY_CAST(", "", " AS "+to+")", value)
	}
	return cast(value, to)
}

// standIns are what to call in the place of functions that only DuckDB's binder may.
var standIns = map[string]string{"unpivot_list": "list_value"}

func (b *binder) function(e *bound.Expression, scope []slot) *Expr {
	name, returns := e.Function.Name(), typeName(e.Returns)
	if other, ok := standIns[name]; ok {
		name = other
	}
	if name == "alias" {
		panic(refusal("alias(), which reads the name of its argument"))
	}
	args := b.arguments(e.Children, scope)
	for i, argument := range e.NamedArguments {
		at := len(args) - len(e.NamedArguments) + i
		args[at] = enclose(args[at].Type, "", sqltext.Name(argument)+" := ", "", "", args[at])
	}
	call := enclose(returns, name+"()", sqltext.Name(name)+"(", ", ", ")", args...)
	if e.Returns.ID == "DECIMAL" {
		// Bound again over arguments that are already widened, it could be wider still.
		return cast(call, returns)
	}
	return call
}

// arguments binds those of a call. If one is a lambda, the values that it captures come last, and are no arguments.
func (b *binder) arguments(children []*bound.Expression, scope []slot) []*Expr {
	at := slices.IndexFunc(children, func(e *bound.Expression) bool { return e.Body != nil })
	if at < 0 {
		return b.exprs(children, scope)
	}
	lambda := children[at]
	types := map[int]string{}
	own := len(children) - max(0, referenced(lambda.Body, types)-lambda.ParameterCount)
	names, inner := make([]string, lambda.ParameterCount), make([]slot, lambda.ParameterCount)
	for i := range names {
		// The body numbers its parameters from the last.
		position := len(names) - 1 - i
		names[i] = fmt.Sprintf("p%d", b.column("", "").ID)
		inner[position] = slot{Expr: literal(types[position], names[i])}
	}
	for _, captured := range b.exprs(children[own:], scope) {
		inner = append(inner, slot{Expr: captured})
	}
	body := enclose("LAMBDA", "", "lambda "+sqltext.List(names)+": ", "", "", b.expr(lambda.Body, inner))
	return slices.Concat(b.exprs(children[:at], scope), []*Expr{body}, b.exprs(children[at+1:own], scope))
}

// referenced returns how many positions a lambda's body needs in its scope, and notes the type at each.
func referenced(e *bound.Expression, types map[int]string) (count int) {
	if e == nil {
		return 0
	}
	if e.Type == "BOUND_REF" {
		types[e.Index] = typeName(e.Returns)
		return e.Index + 1
	}
	parts := append(slices.Clone(e.Children), e.Else)
	for _, c := range e.Cases {
		parts = append(parts, c.When, c.Then)
	}
	for _, part := range parts {
		count = max(count, referenced(part, types))
	}
	return count
}
