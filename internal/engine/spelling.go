package engine

import (
	"regexp"
)

// inexact matches the types that have values which compare equal and yet differ: 0.0 and -0.0, a day and 24 hours.
var inexact = regexp.MustCompile(`(^|[ (])(FLOAT|DOUBLE|INTERVAL)($|[,)\[])`)

// Spelling returns an expression that tells apart the values of an SQL type that compare equal and yet differ.
// It returns "" if the type has none.
func Spelling(value, sqlType string) string {
	switch {
	case sqlType == "FLOAT" || sqlType == "DOUBLE":
		return "(" + value + " = 0 AND signbit(" + value + "))"
	case inexact.MatchString(sqlType):
		return "CAST(" + value + " AS VARCHAR)"
	default:
		return ""
	}
}
