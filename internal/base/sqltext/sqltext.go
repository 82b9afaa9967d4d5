// Package sqltext builds pieces of standard SQL in which users' names and values stay text.
package sqltext

import (
	"fmt"
	"strings"
)

// Name quotes an identifier.
func Name(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Text quotes a string constant.
func Text(value string) string {
	quoted := "'" + strings.ReplaceAll(value, "'", "''") + "'"
	if strings.ContainsRune(value, 0) {
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return quoted
}

// Table quotes a table name, which may have a layer before a dot.
func Table(name string) string { return strings.Join(Map(strings.Split(name, "."), Name), ".") }

// Names quotes identifiers and joins them with commas.
func Names(names []string) string { return List(Map(names, Name)) }

// Columns quotes the names as columns of the relation called alias.
func Columns(alias string, names []string) []string {
	return Map(names, func(n string) string { return alias + "." + Name(n) })
}

// List joins expressions with commas.
func List(items []string) string { return strings.Join(items, ", ") }

// Same is the condition that two lists of expressions are equal, with NULL equal to NULL.
func Same(left, right []string) string {
	if len(left) == 0 {
		return "TRUE"
	}
	terms := make([]string, len(left))
	for i := range left {
		terms[i] = fmt.Sprintf("(%s) IS NOT DISTINCT FROM (%s)", left[i], right[i])
	}
	return strings.Join(terms, " AND ")
}

// SameIn is Same for the named columns of two relations.
func SameIn(left, right string, names []string) string {
	return Same(Columns(left, names), Columns(right, names))
}

// Where selects the rows of a query that meet a condition.
func Where(query, condition string) string {
	return fmt.Sprintf("SELECT * FROM (%s) AS t WHERE %s", query, condition)
}

// Project selects the named columns of a query.
func Project(query string, names []string) string {
	return fmt.Sprintf("SELECT %s FROM (%s) AS t", Names(names), query)
}

// UnionAll adds up the rows of queries, matching columns by position.
func UnionAll(queries ...string) string {
	if len(queries) == 1 {
		return queries[0]
	}
	return strings.Join(Map(queries, func(q string) string { return "(" + q + ")" }), " UNION ALL ")
}

// Matching selects the rows of query that agree with some row of other on the named columns.
func Matching(query, other string, names []string) string { return join("SEMI", query, other, names) }

// NotMatching selects the rows of query that agree with no row of other on the named columns.
func NotMatching(query, other string, names []string) string {
	return join("ANTI", query, other, names)
}

func join(kind, query, other string, names []string) string {
	return fmt.Sprintf("SELECT l.* FROM (%s) AS l %s JOIN (%s) AS r ON %s", query, kind, other, SameIn("l", "r", names))
}

// Map applies f to each item.
func Map[T, U any](items []T, f func(T) U) []U {
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}
