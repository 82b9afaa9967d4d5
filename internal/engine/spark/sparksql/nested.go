package sparksql

import (
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

var nestedForms = []form{
	{names: "list_value list_pack unpivot_list", takes: ".*", build: variadic("array(")},
	{names: "len length array_length", takes: "l", template: "size($1)"},
	{names: "array_extract list_extract list_element", takes: "li", template: "try_element_at($1, nullif(" + clamped + ", 0))"},
	{names: "list_contains array_contains list_has array_has contains", takes: "l.", build: func(t *translator, a []value, _ schema.Type) string {
		if a[1].typ.Nested() {
			panic(refusal("a search for a nested value in a list"))
		}
		return t.fill("CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce(array_contains($1, $2), FALSE) END", a...)
	}},
	{names: "||", takes: "ll", template: "concat($1, $2)"},
	{names: "list_concat list_cat array_concat array_cat", takes: "ll", template: "concat(coalesce($1, array()), coalesce($2, array()))"},
	{names: "list_sort array_sort", takes: "l", build: func(_ *translator, a []value, _ schema.Type) string {
		if a[0].typ.Elem.Nested() {
			panic(refusal("sorting a list of nested values"))
		}
		return "array_sort(" + a[0].sql + ")"
	}},
	{names: "list_zip array_zip", takes: "ll*", build: func(_ *translator, a []value, _ schema.Type) string {
		return "arrays_zip(" + sqltext.List(sqltext.Map(a, func(list value) string { return "coalesce(" + list.sql + ", array())" })) + ")"
	}},
	{names: "range", takes: "i", template: "CASE WHEN $1 > 0 THEN sequence(0L, $1 - 1) WHEN $1 <= 0 THEN array() END"},
	{names: "range", takes: "ii", template: "CASE WHEN $2 > $1 THEN sequence($1, $2 - 1) WHEN $2 <= $1 THEN array() END"},
	{names: "generate_series", takes: "ii", template: "CASE WHEN $2 >= $1 THEN sequence($1, $2) WHEN $2 < $1 THEN array() END"},
	{names: "struct_pack row", takes: "..*", build: func(_ *translator, a []value, returns schema.Type) string { return structOf(a, returns) }},
	{names: "struct_extract struct_extract_at array_extract", takes: "r.", build: extractMember},
	{names: "map", takes: "ll", template: "map_from_arrays($1, $2)"},
	{names: "map_from_entries", takes: "l", template: "map_from_entries($1)"},
	{names: "map_entries", takes: "m", template: "map_entries($1)"},
	{names: "map_keys", takes: "m", template: "map_keys($1)"},
	{names: "map_values", takes: "m", template: "map_values($1)"},
	{names: "map_extract_value", takes: "m.", template: "try_element_at($1, $2)"},
	{names: "map_contains", takes: "m.", template: "map_contains_key($1, $2)"},
}

func extractMember(_ *translator, a []value, _ schema.Type) string {
	i := a[0].typ.Fields.Index(a[1].constant("a member's name"))
	if n, ok := a[1].integer(); ok {
		i = int(n) - 1
	}
	if i < 0 || i >= len(a[0].typ.Fields) {
		panic(refusal("the member %s", a[1].sql))
	}
	return member(a[0], i).sql
}
