package incremental

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/tree"
)

// root builds a whole query. Its last operator is split off if the stored result can serve as that operator's state.
func (a *analyzer) root(query *tree.Node, columns []engine.Column) (relation, finisher, error) {
	inner, last := topOf(query, columns)
	if last == nil {
		inner, last = a.totalsOf(query, columns)
	}
	if last != nil {
		if own, err := a.describe(inner); err == nil {
			if _, same := last.(top); same {
				own = columns
			}
			if r, err := a.relation(inner, own); err == nil && r.facts().unstable == "" {
				return r, last, nil
			}
		}
	}
	r, err := a.relation(query, columns)
	return r, nil, err
}

// top is ORDER BY with LIMIT, over columns of the result.
type top struct {
	count   int64
	columns []string
	order   string
}

func topOf(query *tree.Node, columns []engine.Column) (*tree.Node, finisher) {
	limit := query.Modifier("LIMIT_MODIFIER")
	count, constant := limit.Get("limit").Integer()
	orders := query.Modifier("ORDER_MODIFIER").Items("orders")
	if !constant || count < 1 || limit.Get("offset") != nil || limit.Text("limit_type") != "ROW_COUNT" || len(orders) == 0 || len(distinctOn(query)) > 0 {
		return nil, nil
	}
	t := top{count: count}
	var terms []string
	for _, o := range orders {
		at := orderedColumn(query, o.Get("expression"), columns)
		// An ENUM is stored as text, which sorts differently.
		if at < 0 || strings.Contains(columns[at].Type, "ENUM") {
			return nil, nil
		}
		term := sqltext.Name(columns[at].Name)
		if o.Type() == "DESCENDING" {
			term += " DESC"
		}
		nulls := " NULLS LAST"
		if strings.Contains(o.Text("null_order"), "FIRST") {
			nulls = " NULLS FIRST"
		}
		t.columns, terms = append(t.columns, columns[at].Name), append(terms, term+nulls)
	}
	t.order = sqltext.List(terms)
	return query.Without("LIMIT_MODIFIER", "ORDER_MODIFIER"), t
}

// orderedColumn returns the result column that an entry of ORDER BY stands for, or -1.
func orderedColumn(query, entry *tree.Node, columns []engine.Column) int {
	if at, ok := entry.Integer(); ok && at >= 1 && int(at) <= len(columns) {
		return int(at) - 1
	}
	items := query.Items("select_list")
	if path := entry.ColumnPath(); len(path) == 1 {
		// A column that is named after a struct's member is not what the bare name means.
		if slices.ContainsFunc(items, func(item *tree.Node) bool { return namedAfterMember(query, item, path[0]) }) {
			return -1
		}
		if at := slices.IndexFunc(columns, func(c engine.Column) bool { return strings.EqualFold(c.Name, path[0]) }); at >= 0 {
			return at
		}
	}
	if len(items) != len(columns) || slices.ContainsFunc(items, isStar) {
		return -1
	}
	return indexOf(sqltext.Map(items, func(item *tree.Node) *tree.Node { return tree.Aliased(item, "") }), entry)
}

// namedAfterMember reports whether a select-list item may give a struct's member under that name.
func namedAfterMember(query, item *tree.Node, name string) bool {
	isTable := func(qualifier string) bool {
		return query.Get("from_table").Has(func(ref *tree.Node) bool { return ref.Class() == "" && strings.EqualFold(aliasOf(ref), qualifier) })
	}
	if path := item.ColumnPath(); len(path) > 1 && item.Text("alias") == "" && strings.EqualFold(path[len(path)-1], name) {
		return len(path) > 2 || !isTable(path[0])
	}
	return expanders[item.Function()] || isStar(item) && item.Text("relation_name") != "" && !isTable(item.Text("relation_name"))
}

func (top) strategy() Strategy { return Top }

// finish needs no row beyond the stored ones as long as enough rows still rank no lower than the last of them did.
func (t top) finish(ctx context.Context, p *Plan, weighted string, out Output) (string, error) {
	if slices.ContainsFunc(t.columns, out.MergesEmpty) {
		return "", &Obstacle{"the query is ordered by a partition column, which stores empty text as NULL"}
	}
	stored, err := out.Stored(ctx)
	if err != nil {
		return "", err
	}
	described, err := p.session.Describe(ctx, stored)
	if err != nil {
		return "", err
	}
	names := (&facts{columns: described}).names()
	d, err := engine.Net(ctx, p.session, names, out.Conform(weighted, p.Columns, engine.Weight))
	if err != nil {
		return "", err
	}
	// Among ties, stored rows come first, then added ones, then the mark of where the stored ones ended.
	const origin, place = schema.Reserved + "origin", schema.Reserved + "place"
	tagged := func(rows string, tag int) string {
		return fmt.Sprintf("SELECT t.*, %d AS %s FROM (%s) AS t", tag, origin, rows)
	}
	ranked := func(rows, order string) string {
		return fmt.Sprintf("SELECT t.*, row_number() OVER (ORDER BY %s) AS %s FROM (%s) AS t", order, place, rows)
	}
	mark := fmt.Sprintf("SELECT %s FROM (%s) AS t WHERE %s = %d", sqltext.Names(names), ranked(stored, t.order), place, t.count)
	candidates, err := p.session.Materialize(ctx, ranked(sqltext.UnionAll(
		tagged("("+stored+") EXCEPT ALL ("+d.Removed.SQL+")", 0), tagged(d.Added.SQL, 1), tagged(mark, 2)), t.order+", "+origin))
	if err != nil {
		return "", err
	}
	first := fmt.Sprintf("SELECT * FROM (%s) AS t WHERE %s <= %d", candidates.SQL, place, t.count)
	short, err := engine.Count(ctx, p.session, fmt.Sprintf("%s AND %s = 2", first, origin))
	if err == nil && short > 0 {
		err = &Obstacle{fmt.Sprintf("a row left the first %d, and the next one is not stored", t.count)}
	}
	return sqltext.Project(first, names), err
}

// totals is a select list of nothing but exact sums and counts, without GROUP BY.
type totals struct {
	// counts says of each column whether it is a count.
	counts []bool
}

// totalsOf returns the query for the aggregates' arguments, one column each.
func (a *analyzer) totalsOf(query *tree.Node, columns []engine.Column) (*tree.Node, finisher) {
	items := query.Items("select_list")
	if len(items) != len(columns) || len(query.Items("group_sets"))+len(query.Items("modifiers")) > 0 || query.Get("having") != nil || query.Get("qualify") != nil {
		return nil, nil
	}
	var t totals
	var arguments []*tree.Node
	for i, item := range items {
		name, own := item.Function(), item.Arguments()
		switch {
		case !isAggregate(item) || item.True("distinct") || item.Get("filter") != nil || !isExact(columns[i].Type):
			return nil, nil
		case name == "count_star":
			own = []*tree.Node{tree.One()}
		case name != "sum" && name != "count" || len(own) != 1 || own[0].Has(isStar):
			return nil, nil
		}
		t.counts, arguments = append(t.counts, name != "sum"), append(arguments, own[0])
	}
	return tree.Select(keyItems(arguments), query.Get("from_table"), query.Get("where_clause")), t
}

func (totals) strategy() Strategy { return Totals }

func (t totals) finish(ctx context.Context, p *Plan, weighted string, out Output) (string, error) {
	stored, err := out.Stored(ctx)
	if err != nil {
		return "", err
	}
	var changes, results, doubts []string
	for i, c := range p.Columns {
		value, was := keyName(i), "s."+sqltext.Name(c.Name)
		count, sum := fmt.Sprintf("count%d", i), fmt.Sprintf("sum%d", i)
		changes = append(changes, fmt.Sprintf("coalesce(sum(%s) FILTER (WHERE %s IS NOT NULL), 0) AS %s", engine.Weight, value, count))
		result := was + " + d." + count
		if !t.counts[i] {
			changes = append(changes, fmt.Sprintf("coalesce(sum(%[1]s) FILTER (WHERE %[2]s > 0), 0) - coalesce(sum(%[1]s) FILTER (WHERE %[2]s < 0), 0) AS %[3]s",
				value, engine.Weight, sum))
			result = fmt.Sprintf("CASE WHEN %[1]s IS NOT NULL OR d.%[2]s > 0 THEN coalesce(%[1]s, 0) + d.%[3]s END", was, count, sum)
			// A sum that has lost values and comes to zero is NULL if none is left.
			doubts = append(doubts, fmt.Sprintf("(d.%s < 0 AND %s + d.%s = 0)", count, was, sum))
		}
		results = append(results, result+" AS "+sqltext.Name(c.Name))
	}
	const doubt = schema.Reserved + "doubt"
	next, err := p.session.Materialize(ctx, fmt.Sprintf("SELECT %s, %s AS %s FROM (%s) AS s CROSS JOIN (SELECT %s FROM (%s) AS t) AS d",
		sqltext.List(results), strings.Join(append(doubts, "FALSE"), " OR "), doubt, stored, sqltext.List(changes), weighted))
	if err != nil {
		return "", err
	}
	doubted, err := engine.Count(ctx, p.session, next.SQL+" WHERE "+doubt)
	if err == nil && (doubted > 0 || next.Rows != 1) {
		err = &Obstacle{"a sum came to zero, which cannot be told from a sum of no rows"}
	}
	return out.Conform(next.SQL, p.Columns), err
}
