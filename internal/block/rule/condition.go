package rule

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Kind is one of the conditions of package check.
type Kind int

// The kinds.
const (
	Predicate Kind = iota
	NotNull
	Range
	In
	Pattern
	Unique
	References
)

// Condition is a condition on rows, as it was declared.
type Condition struct {
	Kind    Kind
	Columns []string
	// Values are the predicate, the allowed values, the pattern, or the referenced column.
	Values    []string
	Low, High float64
	// Table is the referenced one.
	Table string
}

// ReferenceName is the name of a check of the kind References, unless it is given another.
func (c Condition) ReferenceName() string {
	return fmt.Sprintf("%s is in %s.%s", c.Columns[0], c.Table, c.Values[0])
}

// SQL is true for a good row of the table. row is the name under which the row's columns can be reached from a subquery.
// No fingerprint depends on its text.
func (c Condition) SQL(table, row string) string {
	if c.Kind == Predicate {
		return c.Values[0]
	}
	column, own := sqltext.Names(c.Columns), sqltext.Columns(row, c.Columns)
	exists := func(rows string, columns []string) string {
		terms := sqltext.Columns("_atlas_other", columns)
		for i := range terms {
			terms[i] += " = " + own[i]
		}
		return fmt.Sprintf("EXISTS (SELECT 1 FROM %s AS _atlas_other WHERE %s)", rows, strings.Join(terms, " AND "))
	}
	var good string
	switch values := sqltext.List(sqltext.Map(c.Values, sqltext.Text)); c.Kind {
	case NotNull:
		return column + " IS NOT NULL"
	case Unique:
		return "NOT " + exists(fmt.Sprintf("(SELECT %[1]s FROM %[2]s GROUP BY %[1]s HAVING count(*) > 1)", column, sqltext.Table(table)), c.Columns)
	case Range:
		good = fmt.Sprintf("%[1]s >= %[2]s AND %[1]s <= %[3]s", column, number(c.Low), number(c.High))
	case In:
		good = fmt.Sprintf("CAST(%s AS STRING) IN (%s)", column, values)
	case Pattern:
		good = fmt.Sprintf("regexp_full_match(CAST(%s AS STRING), %s)", column, values)
	default:
		good = exists(sqltext.Table(c.Table), c.Values)
	}
	return column + " IS NULL OR " + good
}

func number(f float64) string {
	if math.IsInf(f, 0) {
		return "CAST('" + strings.TrimPrefix(fmt.Sprint(f), "+") + "inity' AS DOUBLE)"
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
