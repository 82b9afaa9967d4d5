package incremental

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
)

// filter passes the rows that agree, in all its parts, with some row of a query.
type filter struct {
	// keys is a query that is cheap to evaluate again. Without one, the filter has one part, whose value is a condition.
	keys  string
	parts []part
}

// part compares a value of the row with a column of the keys.
type part struct {
	value *plan.Expr
	key   string
	// nullSafe is set if NULL matches NULL.
	nullSafe bool
	// upTo, if set, is another column of the keys: any value from key up to it matches.
	upTo string
	// region is set if the condition is that a geometry is near it.
	region *spatial.Region
	number int64
}

func keyName(i int) string { return fmt.Sprintf("key%d", i) }

// matching returns the filter for the rows whose Right values equal the Left values of some of the given rows.
// Without pairs there is none.
func matching(pairs []plan.Pair, rows string) []filter {
	if len(pairs) == 0 {
		return nil
	}
	var f filter
	var items []string
	for i, p := range pairs {
		items = append(items, p.Left.SQL()+" AS "+keyName(i))
		f.parts = append(f.parts, part{value: p.Right, key: keyName(i), nullSafe: p.NullSafe})
	}
	f.keys = plan.Select(items, rows)
	return []filter{f}
}

// sameAs returns the filter for the rows that have the same values as some of the given rows.
func sameAs(values []*plan.Expr, rows string) []filter {
	return matching(sqltext.Map(values, func(v *plan.Expr) plan.Pair { return plan.Pair{Left: v, Right: v, NullSafe: true} }), rows)
}

func flipped(pairs []plan.Pair) []plan.Pair {
	return sqltext.Map(pairs, func(p plan.Pair) plan.Pair { return plan.Pair{Left: p.Right, Right: p.Left, NullSafe: p.NullSafe} })
}

// settled evaluates the distinct keys of filters that are not cheap yet, and reports how many there are.
func (e *evaluation) settled(filters []filter, guess float64) ([]filter, float64) {
	if len(filters) == 0 {
		return nil, 1
	}
	keys := e.materialize("SELECT DISTINCT * FROM ("+filters[0].keys+") AS t", guess)
	return []filter{{keys: keys.sql, parts: filters[0].parts}}, keys.rows
}

func (p part) condition() string {
	switch {
	case p.upTo != "":
		return fmt.Sprintf("%[1]s >= k.%[2]s AND %[1]s <= k.%[3]s", p.value.SQL(), p.key, p.upTo)
	case p.nullSafe:
		return p.value.SQL() + " IS NOT DISTINCT FROM k." + p.key
	}
	return p.value.SQL() + " = k." + p.key
}

// apply filters a query.
func apply(rows string, filters []filter) string {
	for _, f := range filters {
		if f.keys == "" {
			rows = sqltext.Where(rows, f.parts[0].value.SQL())
			continue
		}
		rows = fmt.Sprintf("SELECT * FROM (%s) AS t SEMI JOIN (%s) AS k ON %s", rows, f.keys, strings.Join(sqltext.Map(f.parts, part.condition), " AND "))
	}
	return rows
}

// divide returns the filters with only the parts that can be handed down, and those that must be applied afterwards all the same.
func divide(filters []filter, can func(*plan.Expr) bool) (handed, kept []filter) {
	for _, f := range filters {
		parts := slices.DeleteFunc(slices.Clone(f.parts), func(p part) bool { return !can(p.value) })
		if len(parts) > 0 {
			handed = append(handed, filter{keys: f.keys, parts: parts})
		}
		if len(parts) < len(f.parts) {
			kept = append(kept, f)
		}
	}
	return handed, kept
}

// of is the test for values of some columns that can be computed for rows which the query leaves out.
func of(columns []plan.Column) func(*plan.Expr) bool {
	set := plan.SetOf(columns...)
	return func(value *plan.Expr) bool { return value.Of(set) && !value.Fallible() }
}

// ofKeys is the test for values that are equal in all rows of a group.
func ofKeys(keys []plan.Column) func(*plan.Expr) bool {
	all, exact := plan.SetOf(keys...), of(slices.DeleteFunc(slices.Clone(keys), func(c plan.Column) bool { return !plan.Exact(c.Type) }))
	return func(value *plan.Expr) bool { return value.Column != nil && value.Of(all) || exact(value) }
}

// restrictions says what the filters mean for stored columns. name returns "" for a column that cannot rule out files.
func restrictions(filters []filter, name func(plan.Column) string) (found []table.Restriction) {
	for _, f := range filters {
		var equal table.Restriction
		var values, present []string
		for _, p := range f.parts {
			if near := p.value.NearColumn(); near != nil && name(*near) != "" {
				found = append(found, table.Restriction{Columns: []string{name(*near)}, Region: p.region, Number: p.number})
			}
			source := p.value.Source()
			if f.keys == "" || source == nil || name(*source) == "" {
				continue
			}
			value := func(key string) string {
				if source.Type != p.value.Type {
					return "TRY_CAST(" + key + " AS " + source.Type + ") AS " + key
				}
				return key
			}
			if p.upTo != "" {
				ends := sqltext.Map([]string{p.key, p.upTo}, func(key string) string { return plan.Select([]string{value(key)}, f.keys) })
				found = append(found, table.Restriction{Columns: []string{name(*source)}, Values: sqltext.UnionAll(ends...), Range: true})
				continue
			}
			if equal.Columns, values = append(equal.Columns, name(*source)), append(values, value(p.key)); !p.nullSafe {
				present = append(present, "t."+p.key+" IS NOT NULL")
			}
		}
		if equal.Values = plan.Select(values, f.keys); present != nil {
			equal.Values += " WHERE " + strings.Join(present, " AND ")
		}
		if values != nil {
			found = append(found, equal)
		}
	}
	return found
}
