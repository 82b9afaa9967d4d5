package plan

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Call is a call of an aggregate or a window function.
type Call struct {
	Column
	Function string
	Args     []*Expr
	Distinct bool
	// Filter may be nil.
	Filter *Expr
	// Order is that of the arguments.
	Order       []Order
	IgnoreNulls bool
	// Over is the ORDER BY of a window, and Frame its frame.
	Over  []Order
	Frame *Expr
}

func (c Call) sql() string {
	text := sqltext.List(Spell(c.Args)) + OrderBy(c.Order)
	if c.Distinct {
		text = "DISTINCT " + text
	}
	if c.IgnoreNulls {
		text += " IGNORE NULLS"
	}
	text = sqltext.Name(c.Function) + "(" + text + ")"
	if c.Filter != nil {
		text += " FILTER (WHERE " + c.Filter.SQL() + ")"
	}
	return text
}

func (c Call) reads() []*Expr {
	return slices.DeleteFunc(slices.Concat(c.Args, valuesOf(c.Order), valuesOf(c.Over), []*Expr{c.Filter, c.Frame}), func(e *Expr) bool { return e == nil })
}

// where narrows the call's filter.
func (c Call) where(condition *Expr) Call {
	if c.Filter != nil {
		condition = connect(opAnd, []*Expr{c.Filter, condition})
	}
	c.Filter = condition
	return c
}

var (
	// counters and selectors give one result for a multiset, in whatever order it comes. A selector, or a sum,
	// does so only if its values are exact.
	counters  = strings.Fields(`approx_count_distinct bit_and bit_or bit_xor bool_and bool_or count count_if count_star countif regr_count`)
	selectors = strings.Fields(`avg histogram mad max mean median min quantile quantile_cont quantile_disc sum`)
	// rankings give rows that tie the same value.
	rankings = strings.Fields(`cume_dist dense_rank percent_rank rank rank_dense`)
	choosers = strings.Fields(`any_value approx_top_k arbitrary arg_max arg_max_null arg_max_nulls_last arg_min arg_min_null
		arg_min_nulls_last argmax argmin array_agg first first_value group_concat json_group_array json_group_object lag last
		last_value lead list listagg max_by min_by mode nth_value ntile row_number string_agg variant_group_array variant_group_object`)
)

// Chooses reports whether a function picks rows, or lines them up, by an order.
func Chooses(function string) bool { return slices.Contains(choosers, function) }

// Ranks reports whether a window function takes no notice of its frame, and gives rows that tie the same value.
func Ranks(function string) bool { return slices.Contains(rankings, function) }

// Repeatable reports whether the call gives the same result for the same rows in any order.
func (c Call) Repeatable() bool {
	switch {
	case Ranks(c.Function):
		return len(c.Order) == 0
	case c.countsRows():
		return false
	case slices.Contains(selectors, c.Function):
		return Exact(c.Args[0].Type)
	default:
		return slices.Contains(counters, c.Function)
	}
}

// countsRows reports whether the call has a frame that ends so many rows away.
func (c Call) countsRows() bool { return c.Frame != nil && c.Frame.op == frameOfRows }

var accumulating = strings.Fields(`arg_max arg_min argmax argmin avg bool_and bool_or count count_if count_star countif max max_by mean
	min min_by stddev stddev_pop stddev_samp sum var_pop var_samp variance`)

// Accumulates reports whether an aggregate function can be kept up to date from the changes of its arguments, for some types.
// Each such function leaves out the rows in which an argument is NULL.
func Accumulates(function string) bool { return slices.Contains(accumulating, function) }
