package engine

import (
	"regexp"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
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
		// A NaN's sign depends on the processor, and files need not keep it.
		return "replace(CAST(" + value + " AS VARCHAR), '-nan', 'nan')"
	default:
		return ""
	}
}

// Spellings returns the Spelling of each column that has one, in the relation called alias.
// Rows are identical if their columns and these are equal.
func Spellings(d Dialect, alias string, columns schema.Schema) []string {
	return spellingsOf(alias, sqltext.Map(columns, func(f schema.Field) Column { return Column{Name: f.Name, Type: d.TypeName(f.Type)} }))
}

func spellingsOf(alias string, columns []Column) (spellings []string) {
	for _, c := range columns {
		if spelling := Spelling(alias+"."+sqltext.Name(c.Name), c.Type); spelling != "" {
			spellings = append(spellings, spelling)
		}
	}
	return spellings
}

// Identity returns the values that are all equal only in identical rows of the relation called alias.
func Identity(d Dialect, alias string, columns schema.Schema) []string {
	return append(sqltext.Columns(alias, columns.Names()), Spellings(d, alias, columns)...)
}
