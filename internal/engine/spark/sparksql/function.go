package sparksql

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// form is one translation of a function.
type form struct {
	// names are the function's names, with spaces between.
	names string
	// takes has a letter of classes for each argument. A final * repeats the one before it.
	takes string
	// template is for translator.fill. Without one, build gives the SQL.
	template string
	build    func(t *translator, arguments []value, returns schema.Type) string
}

func (f form) has(name string) bool { return slices.Contains(strings.Fields(f.names), name) }

func (f form) accepts(arguments []value) bool {
	letters, repeats := strings.CutSuffix(f.takes, "*")
	if len(arguments) != len(letters) && (!repeats || len(arguments) < len(letters)-1) {
		return false
	}
	for i, a := range arguments {
		if !is(a.typ, string(letters[min(i, len(letters)-1)])) {
			return false
		}
	}
	return true
}

// forms has the translations of each function. The first that accepts the arguments is used.
var forms = map[string][]form{}

func init() {
	for _, f := range slices.Concat(numberForms, textForms, patternForms, timeForms, nestedForms) {
		for name := range strings.FieldsSeq(f.names) {
			forms[name] = append(forms[name], f)
		}
	}
}

func (t *translator) call(name string, arguments []value, returns schema.Type) value {
	if name != "isfinite" && slices.ContainsFunc(timeForms, func(f form) bool { return f.has(name) }) {
		arguments = sqltext.Map(arguments, t.finite)
	}
	if returns.Kind == interval {
		return t.span(name, arguments)
	}
	for _, f := range forms[name] {
		if !f.accepts(arguments) {
			continue
		}
		var sql string
		if f.build != nil {
			sql = f.build(t, arguments, returns)
		} else {
			sql = t.fill(f.template, arguments...)
		}
		if is(returns, "bs") {
			return value{sql: "(" + sql + ")", typ: returns}
		}
		return converted(sql, returns)
	}
	panic(refusal("the function %s", signature(name, arguments)))
}

func signature(name string, arguments []value) string {
	return name + "(" + sqltext.List(sqltext.Map(typesOf(arguments), schema.Type.String)) + ")"
}

// variadic passes all arguments on to a function of Spark's.
func variadic(opening string) func(*translator, []value, schema.Type) string {
	return func(_ *translator, arguments []value, _ schema.Type) string { return opening + texts(arguments) + ")" }
}
