package sparksql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/bound"
)

var comparisons = map[string]string{
	"COMPARE_EQUAL": "=", "COMPARE_NOTEQUAL": "<>", notDistinct: "<=>", "COMPARE_DISTINCT_FROM": "IS DISTINCT FROM",
	"COMPARE_LESSTHAN": "<", "COMPARE_GREATERTHAN": ">", "COMPARE_LESSTHANOREQUALTO": "<=", "COMPARE_GREATERTHANOREQUALTO": ">=",
}

func (t *translator) expressions(list []*bound.Expression, scope []value) []value {
	return sqltext.Map(list, func(e *bound.Expression) value { return t.expression(e, scope) })
}

// expression translates an expression over the columns in scope.
func (t *translator) expression(e *bound.Expression, scope []value) value {
	switch e.Type {
	case "BOUND_REF":
		return t.reference(e, scope, e.Index)
	case "BOUND_COLUMN_REF":
		return t.reference(e, scope, slices.IndexFunc(scope, func(v value) bool { return v.binding == e.Binding }))
	case "VALUE_CONSTANT":
		return t.constant(e.Value)
	case "OPERATOR_CAST":
		if child := e.Children[0]; child.Function.Name() == "error" {
			return failure(t.expression(child.Children[0], scope).sql, resolve(e.Returns))
		}
		return t.cast(t.expression(e.Children[0], scope), resolve(e.Returns), e.FunctionData.TryCast)
	case "CASE_EXPR":
		text := "CASE"
		for _, c := range e.Cases {
			text += " WHEN " + t.expression(c.When, scope).sql + " THEN " + t.expression(c.Then, scope).text()
		}
		return value{sql: text + " ELSE " + t.expression(e.Else, scope).text() + " END", typ: resolve(e.Returns)}
	case "BOUND_FUNCTION":
		if strings.HasPrefix(e.Function.Name(), engine.SpatialPrefix) {
			panic(refusal("spatial SQL, whose functions are Atlas's own and run only in its process"))
		}
		if len(e.Children) > 1 && e.Children[1].Body != nil {
			return t.lambda(e, scope)
		}
		return t.call(e.Function.Name(), t.expressions(e.Children, scope), resolve(e.Returns))
	}
	operands := t.expressions(e.Children, scope)
	test := func(sql string) value { return value{sql: "(" + sql + ")", typ: boolean} }
	switch e.Type {
	case "CONJUNCTION_AND", "CONJUNCTION_OR":
		return test(strings.Join(sqltext.Map(operands, value.text), " "+strings.TrimPrefix(e.Type, "CONJUNCTION_")+" "))
	case "OPERATOR_NOT":
		return test("NOT " + operands[0].sql)
	case "OPERATOR_IS_NULL":
		return test(operands[0].text() + " IS NULL")
	case "OPERATOR_IS_NOT_NULL":
		return test(operands[0].text() + " IS NOT NULL")
	case "OPERATOR_COALESCE":
		return value{sql: "coalesce(" + texts(operands) + ")", typ: resolve(e.Returns)}
	case "COMPARE_IN", "COMPARE_NOT_IN":
		if operands[0].typ.Nested() {
			panic(refusal("IN with a list of nested values"))
		}
		list := sqltext.Map(sqltext.Map(operands, compared), value.text)
		return test(list[0] + either(e.Type == "COMPARE_IN", " IN (", " NOT IN (") + sqltext.List(list[1:]) + ")")
	case "COMPARE_BETWEEN":
		if len(operands) == 3 && !operands[0].typ.Nested() {
			return test(t.fill("$1 >= $2 AND $1 <= $3", sqltext.Map(operands, compared)...))
		}
	}
	if comparisons[e.Type] != "" && len(operands) == 2 {
		return t.compare(e.Type, operands[0], operands[1])
	}
	panic(refusal("%s", strings.TrimPrefix(e.Type, "OPERATOR_")))
}

// reference checks the column's type too, so that a plan that is misread is refused.
func (t *translator) reference(e *bound.Expression, scope []value, i int) value {
	if i < 0 || i >= len(scope) || !scope[i].typ.Equal(resolve(e.Returns)) {
		panic(refusal("a reference to a column at this place"))
	}
	return scope[i]
}

func (t *translator) compare(comparison string, left, right value) value {
	operator, form := comparisons[comparison], t.equatable
	switch operator {
	case "":
		panic(refusal("%s", comparison))
	case "<", ">", "<=", ">=":
		form = t.sortable
	}
	return value{sql: fmt.Sprintf("(%s %s %s)", form(compared(left)), operator, form(compared(right))), typ: boolean}
}

// compared returns what stands for a value in a comparison.
func compared(v value) value {
	switch {
	case is(v.typ, "f"):
		// Spark would tell -0.0 from 0.0 in a long IN list, and where it skips parts of a Parquet file.
		return value{sql: "(" + v.sql + " + 0F)", typ: v.typ}
	case v.span != nil:
		return v.span.length()
	default:
		return v
	}
}

var lambdaFunctions = map[string]string{
	"list_transform": "transform", "list_apply": "transform", "array_transform": "transform", "array_apply": "transform", "apply": "transform",
	"list_filter": "filter", "array_filter": "filter", "filter": "filter",
}

// lambda translates a call whose arguments are a list, a lambda, and the values that the lambda captures.
func (t *translator) lambda(e *bound.Expression, scope []value) value {
	function, lambda, list := lambdaFunctions[e.Function.Name()], e.Children[1], t.expression(e.Children[0], scope)
	if function == "" || !is(list.typ, "l") {
		panic(refusal("the function %s", e.Function.Name()))
	}
	element, index := t.name("v"), t.name("v")
	// The body numbers its parameters from the last.
	inner := []value{{sql: element, typ: *list.typ.Elem}}
	if lambda.ParameterCount == 2 {
		inner = []value{converted(index+" + 1", bigint), inner[0]}
	}
	body := t.expression(lambda.Body, append(inner, t.expressions(e.Children[2:], scope)...))
	return value{sql: fmt.Sprintf("%s(%s, (%s, %s) -> %s)", function, list.sql, element, index, body.text()), typ: resolve(e.Returns)}
}
