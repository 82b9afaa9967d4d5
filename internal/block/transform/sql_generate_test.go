package transform_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// query is a random query, and what is known of it without asking the planner.
type query struct {
	sql    string
	tables []string
	// key, if set, is unique in the result.
	key []string
	// rowwise is set if it only filters and projects.
	rowwise bool
	// large is set if it needs tables of many rows.
	large bool
}

var (
	placeholder = regexp.MustCompile(`\$[a-z]+`)
	choice      = regexp.MustCompile(`\{[^{}]*\}`)
	clockWords  = regexp.MustCompile(`current_date|current_timestamp|today\(|now\(|ago\(`)
	// notOnSpark matches ASOF joins, columns of intervals and spatial SQL.
	notOnSpark = regexp.MustCompile(`ASOF|AS gap|ST_Point|ST_MakeEnvelope`)
)

// mayReadClock is also true of a query with a column that is named like the clock.
func (q query) mayReadClock() bool { return clockWords.MatchString(q.sql) }

// generator fills in shapes.
type generator struct {
	*rand.Rand
	query
	ctes []string
	// cteNames are the unused names that columns, aliases and tables have too.
	cteNames []string
}

func pick[T any](random *rand.Rand, options []T) T { return options[random.IntN(len(options))] }

func generate(random *rand.Rand, onSpark bool) query {
	for {
		g := &generator{Rand: random, query: query{rowwise: true}, cteNames: []string{"k", "v", "x", "y", "a", "id"}}
		if q := g.outermost(); !onSpark || !notOnSpark.MatchString(q.sql) {
			return q
		}
	}
}

func (g *generator) outermost() query {
	depth := pick(g.Rand, []int{0, 0, 1, 1, 1, 2})
	var s shape
	switch n := g.IntN(12); {
	case n == 0:
		s, g.rowwise, g.large = pick(g.Rand, extremeShapes), false, true
	case n < 3:
		s, g.rowwise, depth = pick(g.Rand, outerShapes), false, min(depth, 1)
	default:
		s = g.innerShape()
	}
	g.sql = g.fill(s, depth)
	if len(g.ctes) > 0 {
		g.sql = "WITH " + strings.Join(g.ctes, ",\n") + "\n" + g.sql
	}
	if s.key != "" {
		g.key = strings.Fields(s.key)
	}
	slices.Sort(g.tables)
	g.tables = slices.Compact(g.tables)
	return g.query
}

func (g *generator) innerShape() shape {
	if g.IntN(10) == 0 {
		return pick(g.Rand, rowShapes)
	}
	g.rowwise = false
	return pick(g.Rand, pick(g.Rand, innerShapes))
}

// fill makes a query of a shape, with sources that are nested at most depth deep.
func (g *generator) fill(s shape, depth int) string {
	var first string
	return placeholder.ReplaceAllStringFunc(g.expand(s.sql), func(name string) string {
		switch name {
		case "$keyed":
			return g.table(keyedTables)
		case "$z":
			return g.table(baseTables)
		}
		// Now and then a source meets itself.
		if first == "" || g.IntN(5) > 0 {
			first = g.source(depth)
		}
		return first
	})
}

// expand makes a template's choices and writes out its phrases, which leaves the sources.
func (g *generator) expand(template string) string {
	for choice.MatchString(template) {
		template = choice.ReplaceAllStringFunc(template, func(options string) string {
			return pick(g.Rand, strings.Split(strings.Trim(options, "{}"), ";"))
		})
	}
	return placeholder.ReplaceAllStringFunc(template, func(name string) string {
		if phrase, ok := phrases[name]; ok {
			return g.expand(phrase)
		}
		return name
	})
}

func (g *generator) table(among []string) string {
	name := pick(g.Rand, among)
	g.tables = append(g.tables, name)
	return name
}

// source returns something to put in a FROM clause: a table, a subquery or a CTE.
func (g *generator) source(depth int) string {
	if depth == 0 || g.IntN(4) == 0 {
		return g.table(baseTables)
	}
	sql := "(" + g.fill(g.innerShape(), depth-1) + ")"
	if g.IntN(3) > 0 {
		return sql
	}
	name := fmt.Sprintf("c%d", len(g.ctes))
	if at := g.IntN(12); at < len(g.cteNames) {
		name = g.cteNames[at]
		g.cteNames = slices.Delete(g.cteNames, at, at+1)
	}
	g.ctes = append(g.ctes, name+" AS "+sql)
	return name
}
