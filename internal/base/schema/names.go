package schema

import (
	"slices"
	"strings"
)

// HasName reports whether a column's name is among others, ignoring case.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// Repeated returns the first name that is listed twice.
func Repeated(names []string) (string, bool) {
	for i, name := range names {
		if HasName(names[:i], name) {
			return name, true
		}
	}
	return "", false
}

// Within reports whether there are names, and others has them all. Rows that are unique by names are then unique by others.
func Within(names, others []string) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !HasName(others, name) })
}
