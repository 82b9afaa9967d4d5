package incremental

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
)

// Strategy is a way to derive a change. The names appear in summaries and run records.
type Strategy string

// The strategies.
const (
	// Rows runs the query on the changed rows.
	Rows Strategy = "rows"
	// Join joins the changed rows to the other inputs.
	Join Strategy = "join"
	// Totals adds the change to what is stored of each group.
	Totals Strategy = "totals"
	// Keys computes the affected groups or join keys again.
	Keys Strategy = "keys"
	// Top merges the change into the stored first rows of an order.
	Top Strategy = "top"
)

// strategies are in the order in which one names a query before another.
var strategies = []Strategy{Rows, Join, Totals, Keys, Top}

func later(a, b Strategy) Strategy {
	return strategies[max(slices.Index(strategies, a), slices.Index(strategies, b))]
}

// Explain says in a few words why the strategy suits a query.
func (s Strategy) Explain() string {
	return map[Strategy]string{
		Rows:   "each row is handled by itself",
		Join:   "changed rows are joined to the other inputs",
		Totals: "the change is added to the stored totals",
		Keys:   "the affected keys are computed again",
		Top:    "the change is merged into the stored first rows",
	}[s]
}

// operator is a node of a plan, with the way in which its change is derived. Only an evaluation calls its rules.
type operator interface {
	about() *facts
	// rows returns exactly the operator's rows that pass all the filters.
	rows(e *evaluation, when moment, filters []filter) string
	// change returns what turns the rows before into the rows after. Each row that it removes was there, and each that it adds is.
	// It takes the change of every input.
	change(e *evaluation) delta
	strategy(e *evaluation) Strategy
	// size guesses how many rows it gives, and effort what computing them from its inputs' costs.
	size(e *evaluation) float64
	effort(e *evaluation) float64
	// describe names the operator, and says how it deals with a change. One that is not worth showing has no name.
	describe() (name, reason string)
}

// keyed is an operator that can say which groups of its rows a change affects.
type keyed interface {
	operator
	keys() []plan.Column
	// renew returns those groups, and all the rows that they have now. It returns "" if there are no such groups.
	renew(e *evaluation) (affected []filter, rows string)
}

// facts are what every operator has.
type facts struct {
	columns []plan.Column
	inputs  []operator
	// tables are those below the operator, in order. The clock is one.
	tables []string
	// signature differs for operators that may give other rows, or name them differently.
	signature string
	// unstable, if set, names what makes the operator's own result depend on the order of its input.
	unstable string
	state    *state
}

func newFacts(n plan.Node, inputs []operator, storedName func(string) string) facts {
	f := facts{columns: n.Columns(), inputs: inputs}
	sources := sqltext.Map(inputs, func(in operator) string { return in.about().signature })
	var text string
	switch n := n.(type) {
	case *plan.Scan:
		f.tables, text = []string{n.Table}, n.SQL(n.Table)
		if storedName != nil {
			text = n.SQL(storedName(n.Table))
		}
	case *plan.Recursion:
		text = fmt.Sprint(sources, spell(n, map[plan.Node]string{}))
	default:
		text = n.SQL(sources...)
	}
	for _, in := range inputs {
		f.tables = append(f.tables, in.about().tables...)
	}
	slices.Sort(f.tables)
	f.tables, f.signature = slices.Compact(f.tables), digest(text, f.columns)
	return f
}

func digest(text string, columns []plan.Column) string {
	types := sqltext.Map(columns, func(c plan.Column) string { return c.Type })
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", text, types)))
}

func (f *facts) about() *facts { return f }

// readsTables reports whether a table other than the clock lies below the operator.
func (f *facts) readsTables() bool {
	return slices.ContainsFunc(f.tables, func(table string) bool { return table != Clock })
}

func (*facts) strategy(*evaluation) Strategy { return Rows }

func (f *facts) size(e *evaluation) float64 { return e.size(f.inputs[0]) }

func (*facts) effort(*evaluation) float64 { return 0 }

// inputSize is the guess for the rows of all inputs.
func (f *facts) inputSize(e *evaluation) (rows float64) {
	for _, in := range f.inputs {
		rows += e.size(in)
	}
	return rows
}

func labels(columns []plan.Column) string {
	return sqltext.List(sqltext.Map(columns, func(c plan.Column) string { return c.Label }))
}
