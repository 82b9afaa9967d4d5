package incremental

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
)

// maxReads bounds the work on a graph whose paths multiply, as when each CTE joins the one before to itself.
const maxReads = 5000

// moment says which rows are meant: those at the output's position, or those at the pinned versions.
type moment bool

const (
	before moment = false
	after  moment = true
)

// delta is a query of rows with an engine.Weight of 1 or -1. The zero value changes nothing.
type delta struct {
	sql string
	// rows is a guess.
	rows float64
	// netted is set if no two of its rows cancel.
	netted bool
}

func (d delta) none() bool { return d.sql == "" }

var weight = []string{engine.Weight}

// evaluation is one derivation, or a rehearsal of one. After an error, it runs no more queries.
type evaluation struct {
	ctx context.Context
	// session and store are nil in a rehearsal.
	session engine.Session
	store   Store
	inputs  map[string]Input
	err     error

	changes map[operator]delta
	sizes   map[operator]float64
	// evaluated holds the rows of shared operators.
	evaluated map[reading]string
	states    map[*state]*content
	reads     int
	// building counts the states that are being built.
	building int

	used Strategy
	// whole, if set, says why a changed table is read whole.
	whole string
	// asking is the innermost operator that wants all the rows of an input.
	asking operator
	// recomputed counts the keys whose rows were computed again.
	recomputed int64
	cost       float64
	// lookups are noted in a rehearsal.
	lookups []Lookup
}

type reading struct {
	op       operator
	when     moment
	filters  string
	building bool
}

func newEvaluation(ctx context.Context, session engine.Session, store Store, inputs map[string]Input) *evaluation {
	return &evaluation{
		ctx: ctx, session: session, store: store, inputs: inputs, used: Rows,
		changes: map[operator]delta{}, sizes: map[operator]float64{}, evaluated: map[reading]string{}, states: map[*state]*content{},
	}
}

func (e *evaluation) rehearsing() bool { return e.session == nil }

// running reports whether queries are to be run.
func (e *evaluation) running() bool { return !e.rehearsing() && e.err == nil }

func (e *evaluation) fail(err error) { e.err = cmp.Or(e.err, err) }

// changed reports whether a table below the operator has.
func (e *evaluation) changed(op operator) bool {
	return slices.ContainsFunc(op.about().tables, func(table string) bool { return e.inputs[table].Changed > 0 })
}

func (e *evaluation) size(op operator) float64 {
	if _, ok := e.sizes[op]; !ok {
		e.sizes[op] = max(1, op.size(e))
	}
	return e.sizes[op]
}

func (e *evaluation) change(op operator) delta {
	if _, ok := e.changes[op]; !ok && e.changed(op) {
		defer e.enter(op)()
		e.changes[op] = op.change(e)
	}
	return e.changes[op]
}

// enter notes that an operator's rule for changes is at work, until the function that it returns is called.
func (e *evaluation) enter(op operator) (leave func()) {
	outer := e.asking
	e.asking, e.used = op, later(e.used, op.strategy(e))
	return func() { e.asking = outer }
}

func (e *evaluation) rows(op operator, when moment, filters ...filter) string {
	if e.reads++; e.reads > maxReads {
		e.fail(&Obstacle{"the query's CTEs read each other too often"})
	}
	if e.err != nil {
		return empty(op.about().columns)
	}
	return op.rows(e, when || moment(!e.changed(op)), filters)
}

// readWhole notes that all the rows of a table are read. Unless state is being built, that is no incremental run.
func (e *evaluation) readWhole(table string) {
	if e.building == 0 && e.whole == "" && e.asking != nil {
		name, _ := e.asking.describe()
		e.whole = fmt.Sprintf("the %s needs every row of %s", name, table)
	}
}

// relation is an evaluated query. In a rehearsal its rows are a guess.
type relation struct {
	sql  string
	rows float64
}

func (e *evaluation) evaluate(guess float64, run func() (engine.Relation, error)) relation {
	if !e.running() {
		e.cost += statementCost + guess*materializeCost
		return relation{sql: "SELECT * FROM rehearsal", rows: guess}
	}
	r, err := run()
	e.fail(err)
	return relation{sql: r.SQL, rows: float64(r.Rows)}
}

func (e *evaluation) materialize(query string, guess float64) relation {
	return e.evaluate(guess, func() (engine.Relation, error) { return e.session.Materialize(e.ctx, query) })
}

// group evaluates, in bounded memory, a query that treats rows apart if they differ in some columns.
func (e *evaluation) group(rows string, keys []plan.Column, guess float64, query func(rows string) string) relation {
	if len(keys) == 0 {
		return e.materialize(query(rows), guess)
	}
	return e.evaluate(guess, func() (engine.Relation, error) {
		return engine.Group(e.ctx, e.session, engine.Grouping{Rows: rows, Columns: plan.Names(keys), Repeatable: true, Query: query})
	})
}

// integers returns the one row of a query of so many whole numbers. In a rehearsal they are 0.
func (e *evaluation) integers(count int, items, rows string) []int64 {
	e.cost += statementCost
	if e.running() {
		numbers, err := engine.Integers(e.ctx, e.session, plan.Select([]string{items}, rows))
		if e.fail(err); err == nil {
			return numbers
		}
	}
	return make([]int64, count)
}

func (e *evaluation) count(rows string) int64 { return e.integers(1, "count(*)", rows)[0] }

// net evaluates a change, without the rows that cancel.
func (e *evaluation) net(columns []plan.Column, d delta) delta {
	if d.none() || d.netted {
		return d
	}
	net := e.group(d.sql, columns, d.rows, func(rows string) string { return netted(columns, rows) })
	if net.rows == 0 {
		return delta{}
	}
	return delta{sql: net.sql, rows: net.rows, netted: true}
}

// netted is the query that cancels weighted rows.
func netted(columns []plan.Column, rows string) string {
	names := plan.Names(columns)
	sums := plan.Select(append(slices.Clone(names), "CAST(sum("+engine.Weight+") AS BIGINT) AS copies"), rows) + plan.GroupBy(identity(columns))
	sign := "CAST(CASE WHEN copies > 0 THEN 1 ELSE -1 END AS BIGINT) AS " + engine.Weight
	return plan.Select(append(names, sign), repeated(sums, "abs(copies)"))
}

// identity lists what to group by, so that only rows that are the same come together.
func identity(columns []plan.Column) []string {
	values := plan.Names(columns)
	for _, c := range columns {
		if spelling := engine.Spelling(c.Name(), c.Type); spelling != "" {
			values = append(values, spelling)
		}
	}
	return values
}

// repeated gives each row of a query so many times.
func repeated(rows, times string) string {
	return plan.Select([]string{"t.*", "unnest(range(" + times + ")) AS repetition"}, rows) + " WHERE " + times + " > 0"
}

// weighed gives some columns of each row the same weight.
func weighed(columns []plan.Column, rows string, sign int) string {
	return plan.Select(append(plan.Names(columns), fmt.Sprintf("CAST(%d AS BIGINT) AS %s", sign, engine.Weight)), rows)
}

// replacing is the change from some rows to others.
func replacing(columns []plan.Column, old, renewed string) string {
	return sqltext.UnionAll(weighed(columns, old, -1), weighed(columns, renewed, 1))
}

// sum adds changes.
func sum(columns []plan.Column, terms ...delta) (total delta) {
	var queries []string
	for _, d := range terms {
		if !d.none() {
			queries, total.rows = append(queries, plan.Select(append(plan.Names(columns), engine.Weight), d.sql)), total.rows+d.rows
		}
	}
	if len(queries) > 0 {
		total.sql = sqltext.UnionAll(queries...)
	}
	return total
}

func empty(columns []plan.Column) string {
	return "SELECT " + plan.SelectList(sqltext.Map(columns, func(c plan.Column) string { return "CAST(NULL AS " + c.Type + ") AS " + c.Name() })) + " WHERE FALSE"
}
