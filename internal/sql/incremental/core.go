package incremental

import (
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/tree"
)

// core is a FROM clause and its WHERE: the rows of a block before any grouping.
type core struct {
	from   *tree.Node
	leaves []*leaf
	// outer lists, for each leaf of the FROM clause, the joins in which it is not linear, outermost first.
	outer map[*leaf][]*tree.Node
	// routes say how to bound the effect of a leaf in which the core is not linear.
	routes map[*leaf]*route
	// obstacles say, for the remaining leaves, why there is no route.
	obstacles map[*leaf]string
	// edges lead from a column to others that can be limited to the same values without changing the rows.
	edges map[slot][]slot
}

// route bounds the rows that a leaf's change can reach: those whose anchors are among the keys
// that the probe gives for the changed rows.
type route struct {
	probe   *core
	keys    template
	anchors []anchor
}

// anchor is an expression over a core's rows that can be limited to some values.
type anchor struct {
	sql string
	// opposite is the other side of a full join's equality. A row without a partner has its key on one side only.
	opposite string
	// seeds are the leaves' columns that can be limited with it.
	seeds []slot
	// exact is set if limiting the seeds is enough.
	exact bool
}

// pair is the two sides of an equality between a core's rows (near) and a leaf's side of a join or subquery (far).
type pair struct {
	near, far *tree.Node
	// strict is unset if NULL matches NULL.
	strict bool
}

// newCore analyses a FROM and WHERE. others are the block's remaining clauses, which may hold subqueries.
func (a *analyzer) newCore(from, where *tree.Node, others ...*tree.Node) (*core, error) {
	clauses := tree.List(append([]*tree.Node{where}, others...)...)
	c := &core{
		from: from, leaves: a.leavesIn(tree.List(from, clauses)), outer: map[*leaf][]*tree.Node{},
		routes: map[*leaf]*route{}, obstacles: map[*leaf]string{}, edges: map[slot][]slot{},
	}
	a.survey(c, from, nil)
	a.connect(c, from, where)
	for l, joins := range c.outer {
		if len(joins) > 0 {
			if err := a.routeJoin(c, l, joins[0]); err != nil {
				return nil, err
			}
		}
	}
	var err error
	clauses.Walk(func(n *tree.Node) bool {
		if n.IsSubquery() && err == nil {
			err = a.routeSubquery(c, n, slices.Contains(where.Conjuncts(), n))
		}
		return n.Type() != "SELECT_NODE" && n.Type() != "SET_OPERATION_NODE"
	})
	for _, l := range c.leaves {
		if !c.linear(l) && c.routes[l] == nil && c.obstacles[l] == "" {
			c.obstacles[l] = "it is read by a subquery that no equality ties to the rows around it"
		}
	}
	return c, err
}

func (c *core) linear(l *leaf) bool {
	joins, ok := c.outer[l]
	return ok && len(joins) == 0
}

// linearSides reports on which sides each row gives its results whatever the other rows of that side are.
func linearSides(join *tree.Node) (left, right bool) {
	switch join.Text("join_type") {
	case "INNER":
		return true, true
	case "LEFT", "SEMI", "ANTI":
		return true, false
	case "RIGHT":
		return false, true
	}
	return false, false
}

func isPlainJoin(n *tree.Node) bool {
	return n.Type() == "JOIN" && slices.Contains([]string{"REGULAR", "CROSS", "NATURAL"}, n.Text("ref_type")) &&
		slices.Contains([]string{"INNER", "LEFT", "RIGHT", "FULL", "OUTER", "SEMI", "ANTI"}, n.Text("join_type"))
}

// survey finds the leaves of a FROM clause, and the edges of its joins.
func (a *analyzer) survey(c *core, from *tree.Node, outer []*tree.Node) {
	if l := a.leafOf(from); l != nil {
		c.outer[l] = outer
		return
	}
	if !isPlainJoin(from) {
		for _, l := range a.leavesIn(from) {
			c.obstacles[l] = "it is read in a lateral subquery, a PIVOT or a join that is not by equality"
		}
		return
	}
	left, right := from.Get("left"), from.Get("right")
	below := func(linear bool) []*tree.Node {
		if linear {
			return outer
		}
		return append(slices.Clone(outer), from)
	}
	leftLinear, rightLinear := linearSides(from)
	a.survey(c, left, below(leftLinear))
	a.survey(c, right, below(rightLinear))
	for _, p := range a.joinPairs(from, left, right) {
		if leftLinear {
			a.addEdge(c, p, left, right)
		}
		if rightLinear {
			a.addEdge(c, pair{near: p.far, far: p.near, strict: p.strict}, right, left)
		}
	}
}

// connect adds the edges of the equalities in a WHERE clause.
func (a *analyzer) connect(c *core, from, where *tree.Node) {
	for _, p := range equalities(where) {
		a.addEdge(c, p, from, from)
	}
}

func (a *analyzer) addEdge(c *core, p pair, nearScope, farScope *tree.Node) {
	near, nearOK := a.slotOf(nearScope, p.near)
	far, farOK := a.slotOf(farScope, p.far)
	if p.strict && nearOK && farOK && c.obstacles[far.leaf] == "" && alike(near.typeName(), far.typeName()) {
		c.edges[near] = append(c.edges[near], far)
	}
}

// equalities returns the equalities among a condition's conjuncts, each both ways round.
func equalities(condition *tree.Node) []pair {
	var pairs []pair
	for _, n := range condition.Conjuncts() {
		if strict := n.Type() == "COMPARE_EQUAL"; strict || n.Type() == "COMPARE_NOT_DISTINCT_FROM" {
			pairs = append(pairs, pair{n.Get("left"), n.Get("right"), strict}, pair{n.Get("right"), n.Get("left"), strict})
		}
	}
	return pairs
}

// joinPairs returns a join's equalities between its two sides.
func (a *analyzer) joinPairs(join, near, far *tree.Node) []pair {
	shared := join.Texts("using_columns")
	if join.Text("ref_type") == "NATURAL" {
		for _, l := range a.leavesIn(near) {
			for _, name := range l.names {
				if a.resolve(near, []string{name}).found && a.resolve(far, []string{name}).found {
					shared = append(shared, name)
				}
			}
		}
	}
	var pairs []pair
	for _, name := range shared {
		pairs = append(pairs, pair{tree.Column(name), tree.Column(name), true})
	}
	for _, p := range equalities(join.Get("condition")) {
		if a.belongs(p.near, near, far) && a.belongs(p.far, far, near) {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

// routeJoin bounds a leaf on the nullable or hidden side of a join, above which the core is linear in it.
func (a *analyzer) routeJoin(c *core, l *leaf, join *tree.Node) error {
	near, far := join.Get("left"), join.Get("right")
	if slices.Contains(a.leavesIn(near), l) {
		near, far = far, near
	}
	leftLinear, rightLinear := linearSides(join)
	var keys []*tree.Node
	var anchors []anchor
	for _, p := range a.joinPairs(join, near, far) {
		bound, err := a.anchor(c, a.qualify(near, p.near))
		if err != nil {
			return err
		}
		if !leftLinear && !rightLinear {
			if bound.opposite, err = tree.RenderExpression(a.ctx, a.parser, a.qualify(far, p.far)); err != nil {
				return err
			}
			for _, side := range [][2]*tree.Node{{near, p.near}, {far, p.far}} {
				if s, ok := a.slotOf(side[0], side[1]); ok && slices.Equal(c.outer[s.leaf], []*tree.Node{join}) {
					bound.seeds = append(bound.seeds, s)
				}
			}
		}
		keys, anchors = append(keys, p.far), append(anchors, bound)
	}
	if len(keys) == 0 {
		c.obstacles[l] = "it is on the far side of an outer, semi or anti join that has no equality"
		return nil
	}
	return a.addRoutes(c, []*leaf{l}, far, nil, keys, anchors)
}

// routeSubquery bounds the leaves of a subquery by the equalities that tie it to the core's rows.
// filters is set if the subquery is a conjunct of the WHERE clause, where NULL and FALSE are alike.
func (a *analyzer) routeSubquery(c *core, subquery *tree.Node, filters bool) error {
	inner := subquery.Inner()
	if inner.Type() != "SELECT_NODE" {
		return nil
	}
	from, where := inner.Get("from_table"), inner.Get("where_clause")
	pairs := slices.DeleteFunc(equalities(where), func(p pair) bool {
		// The subquery's own aliases hide the columns around it.
		return !a.belongs(p.far, from, nil) || !a.belongs(p.near, c.from, from) ||
			p.near.Has(func(n *tree.Node) bool { return selectScope{a, inner}.aliased(n) != nil })
	})
	if items := inner.Items("select_list"); filters && isMembership(subquery) && len(items) == 1 && !grouped(inner) && !hasLimit(inner) &&
		a.belongs(items[0], from, nil) && a.belongs(subquery.Get("child"), c.from, nil) {
		pairs = append(pairs, pair{subquery.Get("child"), items[0], true})
	}
	if len(pairs) == 0 {
		return nil
	}
	local := slices.DeleteFunc(where.Conjuncts(), func(n *tree.Node) bool { return !a.belongs(n, from, nil) })
	scope := &core{outer: map[*leaf][]*tree.Node{}, obstacles: c.obstacles, edges: c.edges}
	a.survey(scope, from, nil)
	var keys []*tree.Node
	var anchors []anchor
	for _, p := range pairs {
		bound, err := a.anchor(c, a.qualify(c.from, p.near))
		if err != nil {
			return err
		}
		a.addEdge(c, p, c.from, from)
		keys, anchors = append(keys, p.far), append(anchors, bound)
	}
	return a.addRoutes(c, a.leavesIn(from), from, tree.And(local...), keys, anchors)
}

func (a *analyzer) addRoutes(c *core, leaves []*leaf, from, where *tree.Node, keys []*tree.Node, anchors []anchor) error {
	probe, err := a.newCore(from, where)
	if err != nil {
		return err
	}
	r := &route{probe: probe, anchors: anchors}
	if r.keys, err = a.template(tree.Select(keyItems(keys), from, where)); err != nil {
		return err
	}
	for _, l := range leaves {
		if c.obstacles[l] = probe.obstacles[l]; c.obstacles[l] == "" {
			c.routes[l] = r
		}
	}
	return nil
}

func keyItems(keys []*tree.Node) []*tree.Node {
	items := make([]*tree.Node, len(keys))
	for i, key := range keys {
		items[i] = tree.Aliased(key, keyName(i))
	}
	return items
}

// anchor prepares an expression over the core's rows for being limited.
func (a *analyzer) anchor(c *core, expression *tree.Node) (anchor, error) {
	if s, ok := a.slotOf(c.from, expression); ok {
		bound := anchor{sql: fmt.Sprintf("%s.%s", sqltext.Name(s.leaf.alias), sqltext.Name(s.leaf.names[s.column]))}
		if c.linear(s.leaf) {
			bound.seeds, bound.exact = []slot{s}, true
		}
		return bound, nil
	}
	text, err := tree.RenderExpression(a.ctx, a.parser, expression)
	return anchor{sql: text}, err
}

// reach returns the columns that can be limited to the same values as the given one, itself first.
func (c *core) reach(start slot) []slot {
	reached := []slot{start}
	for i := 0; i < len(reached); i++ {
		for _, next := range c.edges[reached[i]] {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return reached
}
