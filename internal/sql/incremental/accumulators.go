package incremental

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
)

const (
	// For min and its relatives, a group keeps its fewestKept best values, and one more for every rowsPerKept, up to
	// mostKept. A small group is cheap to read again, and keeping more would make the state as large as the input.
	fewestKept, rowsPerKept, mostKept = 3, 16, 8
	// maxCancellation is how many times the magnitudes that went into a floating-point total may exceed it. The rounding
	// error is about 1e-16 of those magnitudes, so beyond this the group is read again.
	maxCancellation = 1e5

	// outlier is the magnitude from which on values are summed apart, so that one which comes and goes, such as
	// a placeholder or an infinity, leaves the others' sum as it was.
	outlier = 1 << 40

	double = "DOUBLE"
)

// fixedArray matches the types that hold an array of a fixed size. Merging lists of those can crash DuckDB.
var fixedArray = regexp.MustCompile(`\[\d+]`)

// total is a stored column of a group. It is computed alike over a group's rows, over those added and over those removed.
type total struct {
	plan.Column
	// over returns it for the rows that meet a condition.
	over func(condition string) string
	// first computes it from all the rows of a group.
	first string
	// merged computes its new value from the old, added and removed values of any totals.
	merged string
}

// stored is NULL for a new group, and old is 0 then.
func (t *total) stored() string  { return "stored_" + t.Name() }
func (t *total) old() string     { return "coalesce(" + t.stored() + ", 0)" }
func (t *total) added() string   { return "added_" + t.Name() }
func (t *total) removed() string { return "removed_" + t.Name() }

// accumulators are what an aggregate stores of a group. The first total counts its rows.
type accumulators struct {
	totals []*total
	// values computes each call's result from the totals.
	values []string
	// doubts are conditions under which the totals no longer tell a result.
	doubts []string
	// complements maps each count of a column's values to the count of rows. The NULLs between them take less space.
	complements map[string]string
}

// aggregated spells a call over the rows that meet a filter and a condition.
func aggregated(call, filter string) func(string) string {
	return func(condition string) string {
		if filter == "TRUE" && condition == "TRUE" {
			return call
		}
		return fmt.Sprintf("%s FILTER (WHERE %s AND %s)", call, filter, condition)
	}
}

func orZero(over func(string) string) func(string) string {
	return func(condition string) string { return "coalesce(" + over(condition) + ", 0)" }
}

// total returns the one of that kind that is computed so, and reports whether it is new.
func (a *accumulators) total(sqlType, kind string, over func(string) string) (*total, bool) {
	label := kind + over("TRUE")
	if at := slices.IndexFunc(a.totals, func(t *total) bool { return t.Label == label }); at >= 0 {
		return a.totals[at], false
	}
	t := &total{Column: plan.Column{ID: placeID + len(a.totals), Type: sqlType, Label: label}, over: over, first: over("TRUE")}
	t.merged = fmt.Sprintf("(%s + %s - %s)", t.old(), t.added(), t.removed())
	a.totals = append(a.totals, t)
	return t, true
}

func (a *accumulators) count(value, filter string) *total {
	t, _ := a.total(plan.BigInt, "", aggregated("count("+value+")", filter))
	if value != "*" && filter == "TRUE" {
		a.complements[t.Name()] = a.totals[0].Name()
	}
	return t
}

// add makes room for a call, and reports whether it accumulates.
func (a *accumulators) add(c plan.Call) bool {
	if !plan.Accumulates(c.Function) || c.Distinct || len(c.Order) > 0 ||
		slices.ContainsFunc(c.Args, func(x *plan.Expr) bool { return fixedArray.MatchString(x.Type) }) {
		return false
	}
	filter := "TRUE"
	if c.Filter != nil {
		filter = c.Filter.SQL()
	}
	value := a.value(c, filter)
	a.values = append(a.values, value)
	return value != ""
}

// value returns the result of a call, or "".
func (a *accumulators) value(c plan.Call, filter string) string {
	if c.Function == "count_star" {
		return a.count("*", filter).Name()
	}
	x, takes := c.Args[0].SQL(), c.Args[0].Type
	if strings.HasPrefix(c.Function, "arg") || strings.HasSuffix(c.Function, "_by") {
		return a.argument(c, filter)
	}
	if len(c.Args) != 1 {
		return ""
	}
	n := a.count(x, filter)
	unlessEmpty := func(value string) string { return fmt.Sprintf("CASE WHEN %s > 0 THEN %s END", n.Name(), value) }
	trues := func() string { return a.count("*", "("+filter+" AND "+x+")").Name() }
	switch c.Function {
	case "count":
		return n.Name()
	case "count_if", "countif":
		return unlessEmpty(trues())
	case "bool_or":
		return unlessEmpty(trues() + " > 0")
	case "bool_and":
		return unlessEmpty(trues() + " = " + n.Name())
	case "min", "max":
		return a.extreme(c.Function, x, takes, filter, n)
	case "sum", "avg", "mean":
		sum := a.sum(x, takes, filter)
		switch {
		case sum == "":
			return ""
		case c.Function == "sum":
			return unlessEmpty(sum)
		}
		return unlessEmpty("CAST(" + sum + " AS DOUBLE) / " + n.Name())
	}
	divisor := n.Name() + " - 1"
	if strings.HasSuffix(c.Function, "_pop") {
		divisor = n.Name()
	}
	variance := fmt.Sprintf("CASE WHEN %[2]s > 0 THEN %[1]s / (%[2]s) END", a.squares(x, filter), divisor)
	if strings.HasPrefix(c.Function, "stddev") {
		return "sqrt(" + variance + ")"
	}
	return variance
}

// argument returns the result of arg_min or one of its relatives, or "".
func (a *accumulators) argument(c plan.Call, filter string) string {
	if len(c.Args) != 2 || c.Args[0].Type == "INTERVAL" {
		return ""
	}
	x, takes, by := c.Args[0].SQL(), c.Args[0].Type, c.Args[1]
	filter = fmt.Sprintf("(%s AND %s IS NOT NULL AND %s IS NOT NULL)", filter, x, by.SQL())
	best := func(members, types string) string {
		return a.extreme(c.Function, fmt.Sprintf("struct_pack(rank := %s, %s)", by.SQL(), members), fmt.Sprintf(`STRUCT("rank" %s, %s)`, by.Type, types), filter, a.count("*", filter))
	}
	if takes != double {
		return "struct_extract(" + best("value := "+x, `"value" `+takes) + ", 'value')"
	}
	// In ordering structs DuckDB drops the sign of a zero, as it would the spelling of an interval.
	pair := best(fmt.Sprintf("value := CASE WHEN %[1]s = 0 THEN CAST(0 AS DOUBLE) ELSE %[1]s END, negative := %[2]s", x, engine.Spelling(x, double)), `"value" DOUBLE, "negative" BOOLEAN`)
	return fmt.Sprintf("CASE WHEN struct_extract(%[1]s, 'negative') THEN CAST('-0.0' AS DOUBLE) ELSE struct_extract(%[1]s, 'value') END", pair)
}

// sum returns "" for a type whose sums are not kept.
func (a *accumulators) sum(x, takes, filter string) string {
	over := orZero(aggregated("sum("+x+")", filter))
	var width, scale int
	if _, err := fmt.Sscanf(takes, "DECIMAL(%d,%d)", &width, &scale); err == nil {
		t, _ := a.total(fmt.Sprintf("DECIMAL(38,%d)", scale), "", over)
		return t.Name()
	}
	switch takes {
	case "SMALLINT", "INTEGER", plan.BigInt, "HUGEINT":
		t, _ := a.total("HUGEINT", "", over)
		return t.Name()
	case double:
		return a.floatSum(x, filter)
	}
	return ""
}

// classes divides a filter in two: for the usual values, and for outliers.
func classes(x, filter string) []string {
	return sqltext.Map([]string{"<", ">="}, func(comparison string) string {
		return fmt.Sprintf("(%s AND abs(%s) %s %d)", filter, x, comparison, int64(outlier))
	})
}

func (a *accumulators) floatSum(x, filter string) string {
	var sums, masses []string
	for _, class := range classes(x, filter) {
		t, _ := a.total(double, "", orZero(aggregated("sum("+x+")", class)))
		mass := a.guard(t, a.count("*", class), orZero(aggregated("sum(abs("+x+"))", class)), "abs("+t.old()+")")
		sums, masses = append(sums, t.Name()), append(masses, mass.Name())
	}
	sum := "(" + strings.Join(sums, " + ") + ")"
	a.doubt(sum, "("+strings.Join(masses, " + ")+")")
	return sum
}

// guard returns a total of the magnitudes that went into a floating-point one, which bounds its rounding error.
// more are those that merging adds besides the changed rows' own. Both totals start afresh when their n rows are gone.
func (a *accumulators) guard(t, n *total, magnitudes func(string) string, more string) *total {
	mass, fresh := a.total(double, "magnitudes of "+t.Name(), magnitudes)
	if fresh {
		mass.merged = fmt.Sprintf("%s + %s + %s + %s", mass.old(), mass.added(), mass.removed(), more)
		for _, each := range []*total{t, mass} {
			each.merged = fmt.Sprintf("CASE WHEN %s > 0 THEN %s ELSE 0 END", n.merged, each.merged)
		}
	}
	return mass
}

func (a *accumulators) doubt(value, mass string) {
	a.doubts = append(a.doubts, fmt.Sprintf("NOT (isfinite(%[1]s) AND %[1]s <= %[2]e * abs(%[3]s))", mass, maxCancellation, value))
}

// squares returns the sum of the squared distances from the mean.
func (a *accumulators) squares(x, filter string) string {
	both := sqltext.Map(classes(x, filter), func(class string) spread { return a.spread(x, class) })
	u, o := both[0], both[1]
	sum := fmt.Sprintf("(%s + %s + CASE WHEN least(%[3]s, %[4]s) > 0 THEN %[3]s / (%[3]s + %[4]s) * %[4]s * (%[5]s - %[6]s) * (%[5]s - %[6]s) ELSE 0 END)",
		u.squares.Name(), o.squares.Name(), u.n.Name(), o.n.Name(), u.mean.Name(), o.mean.Name())
	a.doubt(sum, "("+u.mass.Name()+" + "+o.mass.Name()+")")
	return sum
}

// spread is what a variance needs of some values.
type spread struct{ n, mean, squares, mass *total }

// spread merges as Chan, Golub and LeVeque do, with the removed rows counted negatively.
func (a *accumulators) spread(x, filter string) spread {
	n := a.count("*", filter)
	variance := orZero(aggregated("var_pop("+x+")", filter))
	over := func(condition string) string { return variance(condition) + " * " + n.over(condition) }
	squares, fresh := a.total(double, "", over)
	mean, _ := a.total(double, "", orZero(aggregated("avg("+x+")", filter)))
	origin := fmt.Sprintf("CASE WHEN %s > 0 THEN %s ELSE %s END", n.old(), mean.old(), mean.added())
	up, down := "("+mean.added()+" - "+origin+")", "("+mean.removed()+" - "+origin+")"
	shift := fmt.Sprintf("(%s * %s - %s * %s)", n.added(), up, n.removed(), down)
	gained, lost := n.added()+" * "+up+" * "+up, n.removed()+" * "+down+" * "+down
	if fresh {
		mean.merged = fmt.Sprintf("CASE WHEN %[1]s > 0 THEN %[2]s + %[3]s / %[1]s ELSE 0 END", n.merged, origin, shift)
		squares.merged = fmt.Sprintf("greatest(0, %s + %s - %s - %[4]s * %[4]s / %s)", squares.merged, gained, lost, shift, n.merged)
	}
	return spread{n: n, mean: mean, squares: squares, mass: a.guard(squares, n, over, squares.old()+" + "+gained+" + "+lost)}
}

// extreme returns the least or the greatest value. It keeps a list of the best ones, than which no other is better.
func (a *accumulators) extreme(function, x, takes, filter string, n *total) string {
	best, direction, within := "min", "ASC", "<="
	if strings.Contains(function, "max") {
		best, direction, within = "max", "DESC", ">="
	}
	t, fresh := a.total(takes+"[]", "", aggregated(fmt.Sprintf("%s(%s, %d)", best, x, mostKept), filter))
	if fresh {
		same := "u IS NOT DISTINCT FROM v"
		if !plan.Exact(takes) {
			same += " AND " + engine.Spelling("u", takes) + " = " + engine.Spelling("v", takes)
		}
		// The ith value stays if the list has more copies of it up to there than were removed.
		staying := fmt.Sprintf("list_filter(%[1]s, lambda v, i: len(list_filter(%[1]s, lambda u, j: j <= i AND %[3]s)) > coalesce(len(list_filter(%[2]s, lambda u: %[3]s)), 0))",
			t.stored(), t.removed(), same)
		// An added value that is worse than the last listed one counts only if the list had all of the group's.
		joining := fmt.Sprintf("list_filter(%s, lambda v: %s = coalesce(len(%[3]s), 0) OR v %[4]s %[3]s[-1])", t.added(), n.old(), t.stored(), within)
		kept := func(list, count string) string {
			return fmt.Sprintf("list_slice(%s, 1, least(%d + %s // %d, %d))", list, fewestKept, count, rowsPerKept, mostKept)
		}
		t.merged = kept(fmt.Sprintf("list_sort(list_concat(%s, %s), '%s')", staying, joining, direction), n.merged)
		t.first = kept(t.over("TRUE"), n.over("TRUE"))
		a.doubts = append(a.doubts, fmt.Sprintf("(%s > 0 AND coalesce(len(%s), 0) = 0)", n.Name(), t.Name()))
	}
	return t.Name() + "[1]"
}
