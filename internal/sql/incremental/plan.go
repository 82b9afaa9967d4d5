package incremental

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// Strategy is a way to derive a change. The names appear in summaries and run records.
type Strategy string

// The strategies.
const (
	// Rows runs the query on the changed rows.
	Rows Strategy = "rows"
	// Join joins the changed rows to the other inputs.
	Join Strategy = "join"
	// Keys computes the affected groups or join keys again.
	Keys Strategy = "keys"
	// Top merges the change into the stored first rows of an ordered result.
	Top Strategy = "top"
	// Totals adds the change to stored sums and counts.
	Totals Strategy = "totals"
)

func costlier(a, b Strategy) Strategy {
	order := []Strategy{Rows, Join, Keys}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// Explain says in a few words why the strategy suits a query.
func (s Strategy) Explain() string {
	return map[Strategy]string{
		Rows:   "each row is handled by itself",
		Join:   "changed rows are joined to the other inputs",
		Keys:   "the affected keys are computed again",
		Top:    "the change is merged into the stored first rows",
		Totals: "the change is added to the stored totals",
	}[s]
}

// Obstacle is an error that says why a change cannot be derived, so that the query must be run whole.
type Obstacle struct {
	Reason string
}

func (o *Obstacle) Error() string { return o.Reason }

// Plan is a query analysed against its inputs' columns.
type Plan struct {
	// Columns are those of the result.
	Columns []engine.Column

	session engine.Session
	root    relation
	// finish, if set, turns the root's change and the stored rows into the result.
	finish finisher
	// obstacle, if set, applies whatever has changed.
	obstacle string
}

// finisher is a last operator that uses the stored result as its state.
type finisher interface {
	strategy() Strategy
	// finish returns all the result's rows, given the root's change as weighted rows.
	finish(ctx context.Context, p *Plan, weighted string, out Output) (string, error)
}

// Output is the table that holds a query's result.
type Output interface {
	// Conform gives a query with the given columns the table's. The columns named in keep follow them.
	Conform(query string, columns []engine.Column, keep ...string) string
	Stored(ctx context.Context) (string, error)
	// MergesEmpty reports whether a column stores an empty value as NULL.
	MergesEmpty(column string) bool
	Key() []string
}

// Analyze checks the query and prepares its strategies. In the session, its tables must be defined,
// and need have no rows.
func (q *Query) Analyze(ctx context.Context, session engine.Session, parser engine.Parser) (*Plan, error) {
	p := &Plan{session: session}
	root, obstacle := q.flatten()
	if p.obstacle = obstacle; q.tree == nil {
		return p, nil
	}
	var err error
	if p.Columns, err = session.Describe(ctx, q.SQL); err != nil || root == nil {
		return p, err
	}
	a := newAnalyzer(ctx, session, parser, q.SQL)
	rendered, err := a.describe(root)
	if err == nil && !slices.EqualFunc(rendered, p.Columns, func(a, b engine.Column) bool { return a.Type == b.Type }) {
		err = fmt.Errorf("rewriting it changes its columns")
	}
	if err == nil {
		p.root, p.finish, err = a.root(root, p.Columns)
	}
	if err != nil {
		p.obstacle = fmt.Sprintf("the query could not be analysed (%v)", err)
	}
	return p, ctx.Err()
}

// Method returns the strategy for a change to the given tables. The error is an *Obstacle.
// key lists result columns to prefer when stored rows must be replaced by key.
func (p *Plan) Method(changed, key []string) (Strategy, error) {
	strategy, _, err := p.method(changed, key)
	return strategy, err
}

// method also returns the columns by which stored rows are replaced, or nil if the change is exact rows.
func (p *Plan) method(changed tableSet, key []string) (Strategy, []int, error) {
	if p.obstacle != "" {
		return "", nil, &Obstacle{p.obstacle}
	}
	strategy, obstacle := p.root.method(changed)
	if obstacle != "" {
		return "", nil, &Obstacle{obstacle}
	}
	if p.finish != nil {
		return p.finish.strategy(), nil, nil
	}
	unstable := p.root.facts().unstable
	var candidates [][]int
	if b, ok := p.root.(*block); ok {
		// Replacing whole groups spares computing their old rows.
		if columns, all := b.keyColumns(); all || unstable != "" {
			candidates = append(candidates, columns)
		}
	}
	for _, preferred := range []bool{true, false} {
		for i, c := range p.Columns {
			if unstable != "" && slices.Contains(key, c.Name) == preferred {
				candidates = append(candidates, []int{i})
			}
		}
	}
	for _, columns := range candidates {
		if p.root.keyed(changed, columns) {
			return Keys, columns, nil
		}
	}
	if unstable != "" {
		return "", nil, &Obstacle{unstable + " depends on the order of rows, and no key of its groups reaches the output from every changed table"}
	}
	return strategy, nil, nil
}

// Change is what to do to a stored result. At most one of Weighted and Rows is set; with neither, nothing has changed.
type Change struct {
	Strategy Strategy
	// Weighted has rows with an engine.Weight, which may cancel each other.
	Weighted string
	// Rows replace the stored rows that agree with Keys on KeyColumns, or if there are none, all stored rows.
	Rows       string
	KeyColumns []string
	Keys       string
	// Recomputed counts the keys whose rows were computed again.
	Recomputed int64
}

func (p *Plan) evaluation(ctx context.Context, inputs map[string]Input) *evaluation {
	e := &evaluation{ctx: ctx, session: p.session, inputs: inputs, deltas: map[relation]engine.Delta{}}
	for _, table := range slices.Sorted(maps.Keys(inputs)) {
		if inputs[table].Changes.Rows() > 0 {
			e.changed = append(e.changed, table)
		}
	}
	return e
}

// Derive returns the change to an output, in its columns. An *Obstacle says why there is no way.
// Any other error may come from a combination of old and new rows that never existed, so it too calls for
// running the query whole.
func (p *Plan) Derive(ctx context.Context, inputs map[string]Input, out Output) (Change, error) {
	e := p.evaluation(ctx, inputs)
	strategy, columns, err := p.method(e.changed, out.Key())
	if err != nil {
		return Change{}, err
	}
	change := Change{Strategy: strategy}
	if columns != nil {
		err = p.replace(e, columns, out, &change)
	} else if change.Weighted, err = p.weighted(e); err == nil && change.Weighted != "" {
		if p.finish != nil {
			change.Rows, err = p.finish.finish(ctx, p, change.Weighted, out)
			change.Weighted = ""
		} else {
			change.Weighted = out.Conform(change.Weighted, p.Columns, engine.Weight)
		}
	}
	change.Recomputed = e.keys
	return change, err
}

// DeriveRows is Derive for a result that is not stored as it is. It gives only Weighted, in the query's own columns.
func (p *Plan) DeriveRows(ctx context.Context, inputs map[string]Input) (Change, error) {
	e := p.evaluation(ctx, inputs)
	strategy, _, err := p.method(e.changed, nil)
	if err != nil {
		return Change{}, err
	}
	if why := p.root.facts().unstable; why != "" || p.finish != nil {
		return Change{}, &Obstacle{"the old rows cannot be computed again: " + why + " depends on the order of rows"}
	}
	weighted, err := p.weighted(e)
	return Change{Strategy: strategy, Weighted: weighted, Recomputed: e.keys}, err
}

func (p *Plan) weighted(e *evaluation) (string, error) {
	if !e.changed.touches(p.root) {
		return "", nil
	}
	terms, err := p.root.terms(e)
	if err != nil || len(terms) == 0 {
		return "", err
	}
	return sqltext.UnionAll(terms...), nil
}

func (p *Plan) replace(e *evaluation, columns []int, out Output, change *Change) error {
	if !e.changed.touches(p.root) {
		return nil
	}
	values, err := p.root.affected(e, columns)
	if err != nil {
		return err
	}
	keys, found, err := e.keySet(values, len(columns))
	if !found {
		return err
	}
	rows, err := p.root.rows(e, after, []filter{{columns: columns, keys: keys}})
	if err != nil {
		return err
	}
	picked := sqltext.Map(columns, func(i int) engine.Column { return p.Columns[i] })
	change.KeyColumns = p.root.facts().pick(columns)
	change.Rows = out.Conform(rows, p.Columns)
	change.Keys = sqltext.Project(out.Conform(fmt.Sprintf("SELECT * FROM (%s) AS t(%s)", keys.sql, sqltext.Names(change.KeyColumns)), picked), change.KeyColumns)
	for _, name := range slices.DeleteFunc(slices.Clone(change.KeyColumns), func(name string) bool { return !out.MergesEmpty(name) }) {
		merged, err := engine.Count(e.ctx, e.session, fmt.Sprintf("SELECT 1 FROM (%s) AS t WHERE %s IS NULL", change.Keys, sqltext.Name(name)))
		if err != nil {
			return err
		}
		if merged > 0 {
			return &Obstacle{fmt.Sprintf("the partition column %q stores the groups for NULL and for empty text as one", name)}
		}
	}
	return nil
}

// OrderDependence names a part of the query whose result depends on the order of rows, or returns "".
func (p *Plan) OrderDependence() string {
	switch {
	case p.root == nil:
		return ""
	case p.finish != nil && p.finish.strategy() == Top:
		return "LIMIT"
	}
	return p.root.facts().unstable
}
