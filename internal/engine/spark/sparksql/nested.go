package sparksql

import (
	"fmt"
	"strings"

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
	{names: "list_concat list_cat array_concat array_cat", takes: "ll*", build: overLists("concat")},
	{names: "list_zip array_zip", takes: "ll*", build: overLists("arrays_zip")},
	{names: "list_slice array_slice", takes: "lii", build: sliceList},
	{names: "list_sort array_sort", takes: "l", build: func(t *translator, a []value, _ schema.Type) string { return t.sorted(a[0], false) }},
	{names: "list_sort array_sort", takes: "ls", build: func(t *translator, a []value, _ schema.Type) string {
		direction := strings.ToUpper(a[1].constant("a direction of sorting"))
		if direction != "ASC" && direction != "DESC" {
			panic(refusal("sorting in the direction %s", a[1].sql))
		}
		return t.sorted(a[0], direction == "DESC")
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

// overLists calls a function of lists, and gives it an empty one for NULL.
func overLists(function string) func(*translator, []value, schema.Type) string {
	return func(_ *translator, a []value, _ schema.Type) string {
		return function + "(" + sqltext.List(sqltext.Map(a, func(list value) string { return "coalesce(" + list.sql + ", array())" })) + ")"
	}
}

// sliceList keeps the elements between two positions, both included. A negative one counts from the end.
func sliceList(t *translator, a []value, _ schema.Type) string {
	return t.fill(fmt.Sprintf("CASE WHEN $2 IS NOT NULL AND $3 IS NOT NULL THEN filter($1, (%s, %s) -> "+
		"%[2]s + 1 BETWEEN if($2 < 0, size($1) + 1 + $2, $2) AND if($3 < 0, size($1) + 1 + $3, $3)) END", t.name("v"), t.name("v")), a...)
}

// sorted sorts a list, with NULL last in either direction.
func (t *translator) sorted(list value, descending bool) string {
	if !list.typ.Elem.Nested() {
		return fmt.Sprintf(either(descending, "sort_array(%s, FALSE)", "array_sort(%s)"), list.sql)
	}
	keyed := t.each(list, func(element value) string { return tuple(element.sql, t.sortable(element)) })
	return t.sortTuples(keyed, []sortKey{{descending: descending}}) + "._1"
}

// sortTuples sorts a list of tuples by their members after the first, in the directions of the keys.
func (t *translator) sortTuples(list string, keys []sortKey) string {
	l, r := t.name("v"), t.name("v")
	var cases strings.Builder
	for i, k := range keys {
		cases.WriteString(strings.NewReplacer("@", fmt.Sprintf("%s._%d", l, i+2), "#", fmt.Sprintf("%s._%d", r, i+2)).Replace(fmt.Sprintf(
			" WHEN NOT (@ <=> #) THEN if(coalesce(@ %s #, %s IS NULL), -1, 1)", either(k.descending, ">", "<"), either(k.nullsFirst, "@", "#"))))
	}
	return fmt.Sprintf("array_sort(%s, (%s, %s) -> CASE%s ELSE 0 END)", list, l, r, cases.String())
}
