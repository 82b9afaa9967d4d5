package transform_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// cost orders the strategies as the planner must: a query needs the costliest that any changed table does.
type cost int

const (
	byRows cost = iota
	byJoin
	byKeys
	byReconciling
)

var costNames = []string{"rows", "join", "keys", "reconcile"}

// query is SQL with the columns id, k, s and v, so that any query can read any other.
type query struct {
	sql string
	// costs says what a change to each table that it reads must cost.
	costs map[string]cost
	// key, if set, is unique in the result.
	key []string
	// finisher, if set, is the strategy whatever changed. It may give up on some data.
	finisher string
}

// generator makes random queries, and knows which strategy each deserves without asking the planner.
type generator struct {
	*rand.Rand
	ctes []string
}

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

// over returns a query whose inputs each cost at least the given amounts.
func over(sql string, inputs []query, floors ...cost) query {
	q := query{sql: sql, costs: map[string]cost{}}
	for i, in := range inputs {
		for table, c := range in.costs {
			q.costs[table] = max(q.costs[table], c, floors[i])
		}
	}
	return q
}

func (q query) keyed(key ...string) query {
	q.key = key
	return q
}

// source returns something to put in a FROM clause: a table, a subquery or a CTE.
func (g *generator) source(depth int) query {
	if depth == 0 || g.IntN(4) == 0 {
		table := g.pick(baseTables...)
		return query{sql: table, costs: map[string]cost{table: byRows}}
	}
	q := g.query(depth - 1)
	if g.IntN(3) > 0 {
		q.sql = "(" + q.sql + ")"
		return q
	}
	g.ctes = append(g.ctes, fmt.Sprintf("c%d AS (%s)", len(g.ctes), q.sql))
	q.sql = fmt.Sprintf("c%d", len(g.ctes)-1)
	return q
}

// pair returns two sources, which are sometimes the same one.
func (g *generator) pair(depth int) (x, y query) {
	if x = g.source(depth); g.IntN(5) == 0 {
		return x, x
	}
	return x, g.source(depth)
}

func (g *generator) predicate(t string) string {
	return strings.ReplaceAll(g.pick("@.v > 1", "@.k <> 2", "@.s IS NOT NULL", "@.v % 2 = 0 OR @.s = 'a'", "@.k IS NULL OR @.id < 6", "TRUE"), "@", t)
}

func (g *generator) condition(l, r string) string {
	return strings.NewReplacer("@", l, "#", r).Replace(g.pick(
		"@.k = #.k", "#.k = @.k", "@.k = #.id", "@.id = #.id", "@.s = #.s", "@.k = #.k AND @.s = #.s", "@.k = #.k AND @.v < #.v",
		"@.k + 1 = #.k", "@.id % 3 = #.k", "@.k IS NOT DISTINCT FROM #.k", "@.k = #.k AND #.v > 1", "@.k = #.k AND @.v > 1",
		"coalesce(@.k, 0) = coalesce(#.k, 0)"))
}

func (g *generator) query(depth int) query {
	operators := []func(int) query{g.rowwise, g.join, g.join, g.chain, g.semi, g.group, g.groupedJoin, g.window, g.set}
	return operators[g.IntN(len(operators))](depth)
}

func (g *generator) rowwise(depth int) query {
	x := g.source(depth)
	return over(fmt.Sprintf(g.pick(
		"SELECT * FROM %s x WHERE %s",
		"SELECT x.* FROM %s x WHERE %s",
		"SELECT k AS id, id AS k, s, v FROM %s x WHERE %s",
		"SELECT id, v %% 3 AS k, upper(s) AS s, v + 1 AS v FROM %s x WHERE %s",
		"SELECT * REPLACE (k + 1 AS k) FROM %s x WHERE %s",
		"SELECT id, k, s, unnest([v, v, k]) AS v FROM %s x WHERE %s",
		"SELECT id, u.n AS k, s, v FROM %s x, unnest([x.k, 1]) u(n) WHERE %s",
	), x.sql, g.predicate("x")), []query{x}, byRows)
}

// sides returns what each side of a join costs.
func sides(kind string) (left, right cost) {
	return map[bool]cost{true: byJoin, false: byKeys}[kind == "INNER" || kind == "LEFT"],
		map[bool]cost{true: byJoin, false: byKeys}[kind == "INNER" || kind == "RIGHT"]
}

func (g *generator) joinKind() string {
	return g.pick("INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL")
}

func (g *generator) join(depth int) query {
	x, y := g.pair(depth)
	kind := g.joinKind()
	left, right := sides(kind)
	items := g.pick("x.id, y.k, x.s, y.v", "y.id, x.k, y.s, x.v", "coalesce(x.id, y.id) AS id, x.k, x.s, coalesce(x.v, 0) + coalesce(y.v, 0) AS v")
	where := g.pick(g.predicate("x"), g.predicate("y"), "TRUE", "y.id IS NULL")
	sql := fmt.Sprintf("SELECT %s FROM %s x %s JOIN %s y ON %s WHERE %s", items, x.sql, kind, y.sql, g.condition("x", "y"), where)
	switch g.IntN(5) {
	case 0:
		sql = fmt.Sprintf("SELECT x.id, k, y.s, x.v FROM %s x %s JOIN %s y USING (k) WHERE %s", x.sql, kind, y.sql, where)
	case 1:
		left, right = byJoin, byJoin
		sql = fmt.Sprintf("SELECT %s FROM %s x, %s y WHERE %s AND (%s)", items, x.sql, y.sql, g.pick(g.condition("x", "y"), "x.id < y.k"), where)
	}
	return over(sql, []query{x, y}, left, right)
}

// chain joins three sources, nested either way.
func (g *generator) chain(depth int) query {
	x, y := g.pair(depth)
	z := g.source(0)
	inner, outer := g.joinKind(), g.joinKind()
	innerLeft, innerRight := sides(inner)
	outerLeft, outerRight := sides(outer)
	items := g.pick("x.id, y.k, z.s, z.v", "z.id, x.k, y.s, y.v", "y.id, z.k, x.s, x.v")
	on := g.condition(g.pick("x", "y"), "z")
	pair := fmt.Sprintf("%s x %s JOIN %s y ON %s", x.sql, inner, y.sql, g.condition("x", "y"))
	if g.IntN(2) == 0 {
		outerLeft, outerRight = outerRight, outerLeft
		return over(fmt.Sprintf("SELECT %s FROM %s z %s JOIN (%s) ON %s", items, z.sql, outer, pair, on),
			[]query{x, y, z}, max(innerLeft, outerLeft), max(innerRight, outerLeft), outerRight)
	}
	return over(fmt.Sprintf("SELECT %s FROM %s %s JOIN %s z ON %s", items, pair, outer, z.sql, on),
		[]query{x, y, z}, max(innerLeft, outerLeft), max(innerRight, outerLeft), outerRight)
}

func (g *generator) semi(depth int) query {
	x, y := g.pair(depth)
	return over(fmt.Sprintf(g.pick(
		"SELECT x.* FROM %[1]s x SEMI JOIN %[2]s y ON %[3]s",
		"SELECT * FROM %[1]s x ANTI JOIN %[2]s y ON %[3]s",
		"SELECT * FROM %[1]s x WHERE EXISTS (SELECT 1 FROM %[2]s y WHERE %[3]s)",
		"SELECT * FROM %[1]s x WHERE v > 3 OR NOT EXISTS (SELECT 1 FROM %[2]s y WHERE %[3]s)",
		"SELECT * FROM %[1]s x WHERE k IN (SELECT k FROM %[2]s y WHERE v > 1)%.0[3]s",
		"SELECT * FROM %[1]s x WHERE x.v IN (SELECT y.v FROM %[2]s y WHERE %[3]s)",
		"SELECT id, k, s, (SELECT count(*) FROM %[2]s y WHERE %[3]s) AS v FROM %[1]s x",
		"SELECT * FROM %[1]s x WHERE v >= (SELECT max(y.v) FROM %[2]s y WHERE %[3]s)",
	), x.sql, y.sql, g.condition("x", "y")), []query{x, y}, byJoin, byKeys)
}

func (g *generator) aggregate() string {
	return g.pick("sum(v)", "count(*)", "count(DISTINCT v)", "max(v)", "sum(v) FILTER (WHERE s = 'a')", "bit_or(v)", "quantile_disc(v, 0.5)") + "::BIGINT"
}

func (g *generator) group(depth int) query {
	x := g.source(depth)
	having := g.pick("", "", " HAVING count(*) > 1", " HAVING max(x.v) > 2")
	shapes := []struct {
		sql string
		key []string
	}{
		{"SELECT min(id) AS id, k, max(s) AS s, %s AS v FROM %s x GROUP BY k", []string{"k"}},
		{"SELECT count(*) AS id, k, s, %s AS v FROM %s x GROUP BY ALL", []string{"k", "s"}},
		{"SELECT max(id) AS id, x.id %% 3 AS k, min(s) AS s, %s AS v FROM %s x GROUP BY 2", []string{"k"}},
		{"SELECT max(id) AS id, min(k) AS k, s, %s AS v FROM %s x GROUP BY s, k", nil},
		{"SELECT 1 AS id, 2 AS k, 'c' AS s, %s AS v FROM %s x WHERE v > 0 GROUP BY x.k", nil},
	}
	shape := shapes[g.IntN(len(shapes))]
	return over(fmt.Sprintf(shape.sql, g.aggregate(), x.sql)+having, []query{x}, byKeys).keyed(shape.key...)
}

func (g *generator) groupedJoin(depth int) query {
	x, y := g.pair(depth)
	by := g.pick("x", "y")
	return over(fmt.Sprintf("SELECT count(x.id) AS id, %[1]s.k, min(y.s) AS s, sum(y.v)::BIGINT AS v FROM %[2]s x %[3]s JOIN %[4]s y ON %[5]s GROUP BY %[1]s.k",
		by, x.sql, g.joinKind(), y.sql, g.condition("x", "y")), []query{x, y}, byKeys, byKeys).keyed("k")
}

func (g *generator) window(depth int) query {
	x := g.source(depth)
	return over(fmt.Sprintf(g.pick(
		"SELECT id, k, s, rank() OVER (PARTITION BY k ORDER BY v) AS v FROM %s x",
		"SELECT id, k, s, (sum(v) OVER (PARTITION BY s, k ORDER BY id))::BIGINT AS v FROM %s x",
		"SELECT * FROM %s x QUALIFY dense_rank() OVER (PARTITION BY k ORDER BY v DESC) <= 2",
		"SELECT count(*) OVER (PARTITION BY k, s) AS id, k, s, max(v) OVER (PARTITION BY k) AS v FROM %s x",
		"SELECT rank() OVER (PARTITION BY k ORDER BY count(*)) AS id, k, s, min(v) AS v FROM %s x GROUP BY k, s",
		"SELECT DISTINCT * FROM %s x",
		"SELECT DISTINCT 1 AS id, k, s, v %% 2 AS v FROM %s x",
	), x.sql), []query{x}, byKeys)
}

func (g *generator) set(depth int) query {
	x, y := g.pair(depth)
	operator := g.pick("UNION ALL", "UNION ALL", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")
	floor := map[bool]cost{true: byRows, false: byKeys}[operator == "UNION ALL"]
	return over(fmt.Sprintf("SELECT id %% 2 AS id, k, s, 0 AS v FROM %s x %s SELECT %s, k, s, 0 FROM %s y", x.sql, operator, g.pick("id % 2", "1::SMALLINT"), y.sql),
		[]query{x, y}, floor, floor)
}

// last returns a query that only makes sense outermost. Those that depend on the order of rows are
// written so that every order gives the same result, which the planner cannot know.
func (g *generator) last(depth int) query {
	x, y := g.source(depth), g.source(0)
	inputs := []query{x, y}
	switch g.IntN(8) {
	case 0:
		return over(fmt.Sprintf("SELECT k, sum(v / 4) AS total, list(s ORDER BY s) AS names FROM %s x GROUP BY k", x.sql), inputs[:1], byKeys).keyed("k")
	case 1:
		return over(fmt.Sprintf("SELECT id, k, s FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY id, s, v) AS n FROM %s x) WHERE n = 1", x.sql),
			inputs[:1], byKeys).keyed("k")
	case 2:
		return over(fmt.Sprintf("SELECT t.k, t.total, y.s FROM (SELECT k, sum(v / 2) AS total FROM %s x GROUP BY k) t LEFT JOIN %s y ON t.k = y.k", x.sql, y.sql),
			inputs, byKeys, byKeys)
	case 3:
		return over(fmt.Sprintf("SELECT DISTINCT ON (s) s, v FROM %s x ORDER BY s, v", x.sql), inputs[:1], byKeys).keyed("s")
	case 4:
		q := over(fmt.Sprintf("SELECT id, k, v FROM %s x ORDER BY v DESC, k NULLS FIRST, 1 LIMIT %d", x.sql, 1+g.IntN(6)), inputs[:1], byRows)
		q.finisher = "top"
		return q
	case 5:
		q := over(fmt.Sprintf("SELECT count(*) AS n, count(s) AS named, sum(v - 2) AS total FROM %s x WHERE %s", x.sql, g.predicate("x")), inputs[:1], byRows)
		q.finisher = "totals"
		return q
	case 6:
		return over(fmt.Sprintf("SELECT * FROM %s x WHERE k NOT IN (SELECT k FROM %s y WHERE v > 3)", x.sql, y.sql), inputs, byJoin, byReconciling)
	default:
		return over(fmt.Sprintf(g.pick(
			"SELECT k, s, count(*) AS n FROM %s x GROUP BY ROLLUP (k, s)",
			"SELECT id, count(*) OVER () AS n FROM %s x",
			"SELECT sum(v / 4) AS total FROM %s x GROUP BY k",
		), x.sql), inputs[:1], byReconciling)
	}
}

func generate(random *rand.Rand) query {
	g := &generator{Rand: random}
	depth := []int{0, 0, 1, 1, 1, 2}[g.IntN(6)]
	var q query
	if g.IntN(5) == 0 {
		q = g.last(min(depth, 1))
	} else {
		q = g.query(depth)
	}
	if len(g.ctes) > 0 {
		q.sql = "WITH " + strings.Join(g.ctes, ",\n") + "\n" + q.sql
	}
	return q
}

func (q query) tables() []string { return slices.Sorted(maps.Keys(q.costs)) }

// strategy returns the strategy that a change to the tables deserves.
func (q query) strategy(changed []string) string {
	if len(changed) == 0 {
		return "unchanged"
	}
	if q.finisher != "" {
		return q.finisher
	}
	return costNames[q.costs[slices.MaxFunc(changed, func(a, b string) int { return int(q.costs[a] - q.costs[b]) })]]
}
