package incremental

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/tree"
)

// template is the text of a query, with its leaves' tokens and a hole for one more condition.
type template struct {
	text, hole string
	leaves     []*leaf
}

func (a *analyzer) template(query *tree.Node) (template, error) {
	t := template{hole: a.marker + "_hole", leaves: a.leavesIn(query)}
	if query.Type() == "SELECT_NODE" {
		query = query.Clone()
		query.Set("where_clause", tree.And(append(query.Get("where_clause").Conjuncts(), tree.Column(t.hole))...))
	}
	var err error
	t.text, err = tree.Render(a.ctx, a.parser, query)
	return t, err
}

// limit keeps the rows whose anchors hold one of the keys.
type limit struct {
	anchors []anchor
	keys    keySet
}

func (l limit) condition() string {
	among := func(side func(anchor) string) string {
		const alias = schema.Reserved + "keys"
		return fmt.Sprintf("EXISTS (SELECT 1 FROM (%s) AS %s WHERE %s)", l.keys.sql, alias,
			sqltext.Same(sqltext.Columns(alias, l.keys.names()), sqltext.Map(l.anchors, side)))
	}
	own := among(func(a anchor) string { return a.sql })
	if l.anchors[0].opposite == "" {
		return own
	}
	return "(" + own + " OR " + among(func(a anchor) string { return a.opposite }) + ")"
}

// substitution says what stands in for each leaf in one evaluation of a template.
type substitution struct {
	// states holds the leaves that are not in their new state.
	states map[*leaf]state
	// changed, if set, is the leaf that is replaced by the rows given.
	changed *leaf
	rows    string
	// among selects those rows and perhaps more. Terms that agree on it read the same of the other leaves, which an engine can then read once.
	among  string
	limits []limit
}

// in returns a substitution with every leaf in one state.
func (c *core) in(s state, limits ...limit) substitution {
	states := map[*leaf]state{}
	for _, l := range c.leaves {
		states[l] = s
	}
	return substitution{states: states, limits: limits}
}

// fill evaluates a template over the core. Each limit, and the changed rows, are passed on along the edges
// to the leaves, which pass them down to the files.
func (c *core) fill(e *evaluation, t template, s substitution) (string, error) {
	filters := map[*leaf][]filter{}
	spread := func(reached []slot, keys keySet) {
		for _, to := range reached {
			filters[to.leaf] = append(filters[to.leaf], filter{columns: []int{to.column}, keys: keys})
		}
	}
	conditions := []string{"TRUE"}
	for _, l := range s.limits {
		settled := false
		for i, bound := range l.anchors {
			for _, seed := range bound.seeds {
				if alike(seed.typeName(), l.keys.types[i]) {
					spread(c.reach(seed), l.keys.column(i))
					settled = bound.exact && len(l.anchors) == 1
				}
			}
		}
		if !settled {
			conditions = append(conditions, l.condition())
		}
	}
	if s.changed != nil {
		for i, column := range s.changed.facts().columns {
			values := fmt.Sprintf("SELECT %s AS %s FROM (%s) AS t", sqltext.Name(column.Name), keyName(0), s.among)
			spread(c.reach(slot{s.changed, i})[1:], keySet{sql: values, types: []string{column.Type}})
		}
	}
	replacements := []string{t.hole, "(" + strings.Join(conditions, " AND ") + ")"}
	for _, l := range t.leaves {
		rows := s.rows
		if l != s.changed {
			var err error
			if rows, err = l.rows(e, s.states[l], filters[l]); err != nil {
				return "", err
			}
		}
		replacements = append(replacements, l.token, "("+rows+")")
	}
	return strings.NewReplacer(replacements...).Replace(t.text), nil
}

// term is rows that all count once, for or against.
type term struct {
	rows   string
	weight int
}

func rowsOf(terms []term) []string { return sqltext.Map(terms, func(t term) string { return t.rows }) }

// terms returns the change of a template that has no grouping, as the leaves change one after another.
func (c *core) terms(e *evaluation, t template) ([]term, error) {
	states := c.in(before).states
	var all []term
	for _, l := range c.leaves {
		d, err := e.delta(l.relation)
		if err != nil {
			return nil, err
		}
		if d.Rows() > 0 {
			terms, err := c.step(e, t, states, l, d)
			if err != nil {
				return nil, err
			}
			all = append(all, terms...)
		}
		states[l] = after
	}
	return all, nil
}

// step returns the terms for one leaf's change, with the others in the given states.
func (c *core) step(e *evaluation, t template, states map[*leaf]state, l *leaf, d engine.Delta) ([]term, error) {
	var terms []term
	add := func(s substitution, weight int) error {
		rows, err := c.fill(e, t, s)
		terms = append(terms, term{rows, weight})
		return err
	}
	if c.linear(l) {
		for i, side := range []engine.Relation{d.Removed, d.Added} {
			if side.Rows > 0 {
				if err := add(substitution{states: states, changed: l, rows: side.SQL, among: d.Weighted}, 2*i-1); err != nil {
					return nil, err
				}
			}
		}
		return terms, nil
	}
	r := c.routes[l]
	probed, err := r.probe.step(e, r.keys, states, l, d)
	if err != nil {
		return nil, err
	}
	keys, found, err := e.keySet(rowsOf(probed), len(r.anchors))
	if !found {
		return nil, err
	}
	for i, s := range []state{before, after} {
		own := maps.Clone(states)
		own[l] = s
		if err := add(substitution{states: own, limits: []limit{{r.anchors, keys}}}, 2*i-1); err != nil {
			return nil, err
		}
	}
	return terms, nil
}

// method returns the costliest strategy that the core's changed leaves need, or why one has none.
func (c *core) method(changed tableSet) (Strategy, string) {
	strategy := Rows
	if len(c.leaves) > 1 {
		strategy = Join
	}
	for _, l := range c.leaves {
		if !changed.touches(l) {
			continue
		}
		if why := c.obstacles[l]; why != "" {
			at := slices.IndexFunc(changed, func(table string) bool { return tableSet{table}.touches(l) })
			return "", changed[at] + " changed, and " + why
		}
		own, obstacle := l.method(changed)
		if obstacle != "" {
			return "", obstacle
		}
		if strategy = costlier(strategy, own); !c.linear(l) {
			strategy = Keys
		}
	}
	return strategy, ""
}
