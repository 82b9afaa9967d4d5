package incremental

import (
	"cmp"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
)

// manyInputs is the number of changed inputs from which on one sweep for all costs less than a term for each.
const manyInputs = 3

// join is an inner join. Its inputs change one after another, and each gives a term: its change, joined to the new
// rows of those before it and the old rows of those after it. Many changed inputs count as one.
type join struct {
	facts
	node *plan.Join
}

func (j *join) describe() (name, reason string) {
	if isSpatial(j.node) {
		return "spatial join", "changed rows are joined, through an index, to the rows near them"
	}
	for i, in := range j.node.Inputs() {
		if _, _, bounds := j.bound(i); bounds {
			return "join with a bound", "when the bound moves, the rows between its old and its new value are the change"
		}
		if plan.One(in) && len(j.equalities(i, j.others(i))) == 0 {
			return "join with a single value", "row by row while that value stands; when it moves, every row is computed again"
		}
	}
	if _, parents := j.tree(0); len(parents) < len(j.inputs) {
		return "join without an equality", "changed rows are joined to all rows of the other inputs"
	}
	return "join", "changed rows are joined to the other inputs, which are read by key"
}

func (*join) strategy(*evaluation) Strategy { return Join }

func (j *join) size(e *evaluation) float64 { return slices.Max(sqltext.Map(j.inputs, e.size)) }

func (j *join) effort(e *evaluation) float64 { return joinEffort(j.node, j.inputSize(e)) }

func (j *join) columnsOf(i int) []plan.Column { return j.inputs[i].about().columns }

// others returns the columns of all inputs but one.
func (j *join) others(i int) (columns []plan.Column) {
	for other := range j.inputs {
		if other != i {
			columns = append(columns, j.columnsOf(other)...)
		}
	}
	return columns
}

// equalities pairs values of some columns, on the left, with those of an input.
func (j *join) equalities(i int, columns []plan.Column) []plan.Pair {
	return plan.Equalities(j.node.Conditions, plan.SetOf(columns...), plan.SetOf(j.columnsOf(i)...))
}

// proximity is equalities for a spatial predicate. It returns nil if there is none.
func (j *join) proximity(i int, columns []plan.Column) *plan.Proximity {
	if found := plan.Proximities(j.node.Conditions, plan.SetOf(columns...), plan.SetOf(j.columnsOf(i)...)); found != nil {
		return &found[0]
	}
	return nil
}

// walk is a join in the making, which begins with some rows of one input.
type walk struct {
	from int
	rows relation
	// carried names the columns that go along with the rows.
	carried []string
	when    func(input int) moment
	// filters are those to read each input with.
	filters map[int][]filter
}

// extend joins the other inputs one by one, and reads of each only the rows that can match. It returns "" for no rows.
func (j *join) extend(e *evaluation, w walk) string {
	rows, columns, conditions := w.rows, j.columnsOf(w.from), j.node.Conditions
	var remaining []int
	for i := range j.inputs {
		if i != w.from {
			remaining = append(remaining, i)
		}
	}
	for rows.rows > 0 {
		rank := func(i int) int {
			return slices.Index([]bool{len(j.equalities(i, columns)) > 0, j.proximity(i, columns) != nil, len(w.filters[i]) > 0, true}, true)
		}
		next := slices.MinFunc(remaining, func(a, b int) int {
			return cmp.Or(rank(a)-rank(b), cmp.Compare(e.size(j.inputs[a]), e.size(j.inputs[b])))
		})
		remaining = slices.DeleteFunc(remaining, func(i int) bool { return i == next })
		filters := slices.Concat(w.filters[next], matching(j.equalities(next, columns), rows.sql), e.near(j.proximity(next, columns), rows.sql))
		sides := []operand{{rows.sql, columns, w.carried}, {sql: e.rows(j.inputs[next], w.when(next), filters...), columns: j.columnsOf(next)}}

		columns = slices.Concat(columns, j.columnsOf(next))
		present := plan.SetOf(columns...)
		due := slices.DeleteFunc(slices.Clone(conditions), func(c *plan.Expr) bool { return !c.Within(present) })
		conditions = slices.DeleteFunc(slices.Clone(conditions), func(c *plan.Expr) bool { return c.Within(present) })
		columns = plan.SetOf(j.columns...).Add(conditions...).Among(columns)
		joined := e.join(append(plan.Names(columns), w.carried...), due, sides...)
		if len(remaining) == 0 {
			return joined
		}
		rows = e.materialize(joined, rows.rows)
	}
	return ""
}

func (j *join) rows(e *evaluation, when moment, filters []filter) string {
	w := walk{from: -1, when: func(int) moment { return when }, filters: map[int][]filter{}}
	for i, in := range j.inputs {
		// The largest input is likely to have the most values, of which the filters then pass the smallest share.
		if w.filters[i], _ = divide(filters, of(j.columnsOf(i))); len(w.filters[i]) > 0 && (w.from < 0 || e.size(in) > e.size(j.inputs[w.from])) {
			w.from = i
		}
	}
	if w.from < 0 {
		inputs := sqltext.Map(j.inputs, func(in operator) string { return e.rows(in, when) })
		return apply(e.join(plan.Names(j.columns), j.node.Conditions, operandsOf(j.node, inputs)...), filters)
	}
	w.rows = e.materialize(e.rows(j.inputs[w.from], when, w.filters[w.from]...), 1)
	return apply(cmp.Or(j.extend(e, w), empty(j.columns)), filters)
}

func (j *join) change(e *evaluation) delta {
	changes := sqltext.Map(j.inputs, func(in operator) delta { return e.net(in.about().columns, e.change(in)) })
	sizes := sqltext.Map(j.inputs, e.size)
	largest := slices.Index(sizes, slices.Max(sizes))
	order, parents := j.tree(largest)
	together := slices.DeleteFunc(slices.Clone(order[1:]), func(i int) bool { return changes[i].none() })
	if len(together) < manyInputs {
		together = nil
	}
	var terms []delta
	var swept float64
	for i, d := range changes {
		guess := d.rows * e.size(j) / sizes[i]
		if slices.Contains(together, i) {
			swept += guess
			continue
		}
		w := walk{from: i, rows: relation{sql: d.sql, rows: d.rows}, carried: weight}
		w.when = func(other int) moment { return moment(other < i && !slices.Contains(together, other)) }
		if !d.none() && j.prepare(e, &w) {
			if plan.One(j.node.Inputs()[i]) {
				guess *= bandShare
			}
			terms = append(terms, delta{sql: j.extend(e, w), rows: guess})
		}
	}
	if together != nil {
		reached := j.reach(e, order, parents, changes)
		for sign, when := range []moment{before, after} {
			rows := relation{sql: weighed(j.columnsOf(largest), reached.sql, 2*sign-1), rows: reached.rows}
			w := walk{from: largest, rows: rows, carried: weight, when: func(i int) moment { return when || moment(!slices.Contains(together, i)) }}
			terms = append(terms, delta{sql: j.extend(e, w), rows: swept})
		}
	}
	if len(terms) == 1 {
		return sum(j.columns, terms...)
	}
	// An old row of one input may have met a new row of another. Such pairs cancel.
	return e.net(j.columns, sum(j.columns, terms...))
}

// prepare narrows the term of an input that has only one row. It reports false if the term is to be left out.
func (j *join) prepare(e *evaluation, w *walk) bool {
	in := j.inputs[w.from]
	if !plan.One(j.node.Inputs()[w.from]) || len(j.equalities(w.from, j.others(w.from))) > 0 || j.proximity(w.from, j.others(w.from)) != nil {
		return true
	}
	if other, pair, ok := j.bound(w.from); ok {
		bounds := plan.Select([]string{pair.Left.SQL() + " AS bound"}, w.rows.sql)
		if e.count(bounds+" WHERE "+pair.Left.SQL()+" IS NULL") == 0 {
			band := filter{keys: plan.Select([]string{"min(bound) AS low", "max(bound) AS high"}, bounds), parts: []part{{value: pair.Right, key: "low", upTo: "high"}}}
			w.filters = map[int][]filter{other: {band}}
		}
		return true
	}
	if slices.Contains(in.about().tables, Clock) && e.inputs[Clock].Changed > 0 && j.readsTables() {
		e.whole = cmp.Or(e.whole, "the query uses the clock other than as a bound, so any row may change")
		return true
	}
	// Only running it tells whether the value has moved.
	return !e.rehearsing()
}

// bound reports whether an input has one row, which serves only as a bound for a value of another input.
// The pair has the bound on its left.
func (j *join) bound(i int) (other int, pair plan.Pair, ok bool) {
	own := plan.SetOf(j.columnsOf(i)...)
	uses := slices.DeleteFunc(slices.Clone(j.node.Conditions), func(c *plan.Expr) bool { return !c.Reads(own) })
	if !plan.One(j.node.Inputs()[i]) || len(uses) != 1 || len(own.Among(j.columns)) > 0 {
		return 0, pair, false
	}
	for other := range j.inputs {
		if pairs := plan.Bounds(uses, own, plan.SetOf(j.columnsOf(other)...)); other != i && len(pairs) > 0 {
			return other, pairs[0], true
		}
	}
	return 0, pair, false
}

// tree lists the inputs that equalities connect with one, nearest first, and says through which each is reached.
func (j *join) tree(root int) (order []int, parents map[int]int) {
	order, parents = []int{root}, map[int]int{root: root}
	for at := 0; at < len(order); at++ {
		for i := range j.inputs {
			if _, seen := parents[i]; !seen && len(j.equalities(i, j.columnsOf(order[at]))) > 0 {
				order, parents[i] = append(order, i), order[at]
			}
		}
	}
	return order, parents
}

// reach evaluates the new rows of a tree's root that a changed row of any other input in it may join. It reads along each edge once.
func (j *join) reach(e *evaluation, order []int, parents map[int]int, changes []delta) relation {
	root := order[0]
	reached := map[int][]string{}
	var rootValues []*plan.Expr
	narrowed := func(i int, rows string) string { return plan.Select(plan.Names(j.columnsOf(i)), rows) }
	for _, i := range slices.Backward(order[1:]) {
		if !changes[i].none() {
			reached[i] = append(reached[i], narrowed(i, changes[i].sql))
		}
		if len(reached[i]) == 0 {
			continue
		}
		parent := parents[i]
		pairs := j.equalities(parent, j.columnsOf(i))
		keys, _ := e.settled(matching(pairs, sqltext.UnionAll(reached[i]...)), 1)
		reached[parent] = append(reached[parent], narrowed(parent, e.rows(j.inputs[parent], after, keys...)))
		if parent == root {
			rootValues = append(rootValues, sqltext.Map(pairs, func(p plan.Pair) *plan.Expr { return p.Right })...)
		}
	}
	// A row that was reached along two edges must count once.
	keys, _ := e.settled(sameAs(rootValues, sqltext.UnionAll(reached[root]...)), 1)
	return e.materialize(e.rows(j.inputs[root], after, keys...), 1)
}
