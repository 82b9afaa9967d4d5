package sparksql

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

// value is a Spark expression that can be an operand without more brackets. Its type is exactly TypeName(typ).
type value struct {
	sql string
	typ schema.Type
	// named is set if sql is the name of a column.
	named bool
	// literal is the text of a constant string, number or boolean.
	literal *string
	// span is an interval's parts, in place of sql.
	span    *span
	binding bound.Binding
}

func (v value) text() string {
	if v.span != nil {
		TypeName(v.typ)
	}
	return v.sql
}

func texts(values []value) string { return sqltext.List(sqltext.Map(values, value.text)) }

func null(t schema.Type) value { return converted("NULL", t) }

// converted applies Spark's own cast.
func converted(sql string, t schema.Type) value {
	return value{sql: "CAST(" + sql + " AS " + TypeName(t) + ")", typ: t}
}

// failure is an expression that fails the query. The message is an expression too.
func failure(message string, t schema.Type) value { return converted("raise_error("+message+")", t) }

// integer returns the value of a whole-number constant.
func (v value) integer() (int64, bool) {
	if v.literal == nil || !is(v.typ, "i") {
		return 0, false
	}
	n, err := strconv.ParseInt(*v.literal, 10, 64)
	return n, err == nil
}

// constant returns the text of an argument that must be a constant.
func (v value) constant(what string) string {
	if v.literal == nil {
		panic(refusal("%s that is not a constant", what))
	}
	return *v.literal
}

var placeholder = regexp.MustCompile(`\$[1-9]`)

// fill puts values in the places $1, $2... of a template.
func (t *translator) fill(template string, values ...value) string {
	return t.fillFrom(0, template, sqltext.Map(values, value.text))
}

func (t *translator) fillFrom(i int, template string, operands []string) string {
	if i == len(operands) {
		return placeholder.ReplaceAllStringFunc(template, func(p string) string { return operands[p[1]-'1'] })
	}
	if strings.Count(template, fmt.Sprintf("$%d", i+1)) < 2 {
		return t.fillFrom(i+1, template, operands)
	}
	return t.reuse(operands[i], func(operand string) string {
		operands[i] = operand
		return t.fillFrom(i+1, template, operands)
	})
}

// reuse lets body repeat an operand. One that is long or random is evaluated once.
func (t *translator) reuse(operand string, body func(string) string) string {
	const longestRepeated = 240
	if len(operand) <= longestRepeated && !isRandom(operand) {
		return body(operand)
	}
	return t.let(operand, body)
}

func isRandom(sql string) bool { return strings.Contains(sql, "rand()") }

// let gives an operand a name, for which Spark has no other means than a lambda.
func (t *translator) let(operand string, body func(string) string) string {
	name := t.name("v")
	return fmt.Sprintf("transform(array(%s), %s -> %s)[0]", operand, name, body(name))
}

// each applies a function to the elements of a list.
func (t *translator) each(list value, f func(value) string) string {
	element := value{sql: t.name("v"), typ: *list.typ.Elem}
	return fmt.Sprintf("transform(%s, %s -> %s)", list.sql, element.sql, f(element))
}

// members builds a value from those of a struct's members. It is NULL if the struct is.
func (t *translator) members(v value, build func([]value) string) string {
	return t.reuse(v.sql, func(sql string) string {
		members := make([]value, len(v.typ.Fields))
		for i := range members {
			members[i] = member(value{sql: sql, typ: v.typ}, i)
		}
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", sql, build(members))
	})
}

func member(v value, i int) value {
	return value{sql: "(" + v.sql + ")." + Name(memberName(v.typ, i)), typ: v.typ.Fields[i].Type}
}

func entries(m value) value {
	entry := schema.StructOf(schema.Field{Name: "key", Type: *m.typ.Key}, schema.Field{Name: "value", Type: *m.typ.Elem})
	return value{sql: "map_entries(" + m.sql + ")", typ: schema.ArrayOf(entry)}
}

// tuple makes a struct whose members are named _1, _2...
func tuple(members ...string) string {
	items := make([]string, len(members))
	for i, m := range members {
		items[i] = fmt.Sprintf("'_%d', %s", i+1, m)
	}
	return "named_struct(" + sqltext.List(items) + ")"
}

// equatable returns an expression that Spark finds equal where DuckDB finds the values equal. Spark cannot compare maps.
func (t *translator) equatable(v value) string {
	if v.typ.Contains(schema.Map) {
		return t.sortable(v)
	}
	return v.text()
}

// sortable returns an expression that Spark orders as DuckDB orders the values, with NULL last inside nested ones.
func (t *translator) sortable(v value) string {
	inner := func(v value) string { return tuple("("+v.sql+" IS NULL)", t.sortable(v)) }
	switch v.typ.Kind {
	case schema.Map:
		return t.sortable(entries(v))
	case schema.Array:
		return t.each(v, inner)
	case schema.Struct:
		return t.members(v, func(members []value) string { return tuple(sqltext.Map(members, inner)...) })
	default:
		return v.text()
	}
}

// sortKey is an entry of ORDER BY. Its value is sortable.
type sortKey struct {
	value
	descending, nullsFirst bool
}

func (t *translator) sortKeys(orders []bound.Ordering, scope []value) []sortKey {
	return sqltext.Map(orders, func(o bound.Ordering) sortKey {
		v := t.expression(o.Expression, scope)
		if v.typ.Nested() {
			v = value{sql: t.sortable(v), typ: v.typ}
		}
		return sortKey{value: v, descending: o.Direction == "DESCENDING", nullsFirst: o.Nulls == "NULLS FIRST"}
	})
}

func orderClause(keys []sortKey) string {
	if len(keys) == 0 {
		return ""
	}
	return " ORDER BY " + sqltext.List(sqltext.Map(keys, func(k sortKey) string {
		return k.text() + either(k.descending, " DESC", "") + either(k.nullsFirst, " NULLS FIRST", " NULLS LAST")
	}))
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
