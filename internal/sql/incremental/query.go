package incremental

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/tree"
)

// Query is a parsed statement.
type Query struct {
	SQL string
	// Tables lists the tables that it reads, in order.
	Tables []string
	// Volatile, if set, says why it can give other rows from the same tables.
	Volatile string
	// Clock says whether it reads the clock in a way that can be fixed for a run. Any other way is Volatile.
	Clock ClockUse

	// tree is nil for a statement that has none.
	tree *tree.Node
}

// Parse finds the tables of one SELECT. For a statement without a syntax tree, from must list them.
func Parse(ctx context.Context, parser engine.Parser, statement string, from []string) (*Query, error) {
	q := &Query{SQL: statement, Tables: slices.Clone(from)}
	var err error
	q.tree, err = tree.Parse(ctx, parser, statement)
	switch {
	case errors.Is(err, tree.ErrNoTree) && !pivots.MatchString(statement):
		return nil, errors.New("it must be a SELECT")
	case errors.Is(err, tree.ErrNoTree) && len(from) == 0:
		return nil, errors.New("the tables that a PIVOT reads cannot be found by parsing: list them in From")
	case errors.Is(err, tree.ErrNoTree):
		q.Volatile, err = volatileWord(statement), nil
	case err == nil:
		q.Volatile, q.Clock = volatility(q.tree), clockUse(q.tree)
		visitTables(q.tree, nil, func(ref, cte *tree.Node) {
			if cte != nil {
				return
			}
			if name := ref.Text("table_name"); strings.ContainsAny(name, "./") {
				err = fmt.Errorf("%q is quoted as one name: write a table as layer.name, and read a file with Ingest", name)
			}
			q.Tables = append(q.Tables, ref.TableName())
		})
	}
	slices.Sort(q.Tables)
	q.Tables = slices.Compact(q.Tables)
	return q, err
}

// Unrepeatable says why the statement can give other rows from the same tables at another time, or returns "".
func (q *Query) Unrepeatable() string { return cmp.Or(q.Volatile, q.Clock.Reason) }

// HasTree reports whether the statement's columns can be known without its inputs' rows.
func (q *Query) HasTree() bool { return q.tree != nil }

// PredicateColumns returns the columns that a condition reads. It refuses one that reads anything else.
func PredicateColumns(ctx context.Context, parser engine.Parser, predicate string) ([]string, error) {
	root, err := tree.Parse(ctx, parser, "SELECT "+predicate)
	if err != nil {
		return nil, err
	}
	items := root.Items("select_list")
	if len(items) != 1 || root.Get("from_table").Type() != "EMPTY" || root.Has((*tree.Node).IsSubquery) {
		return nil, errors.New("it must be one condition, without subqueries")
	}
	var columns []string
	items[0].Walk(func(n *tree.Node) bool {
		if path := n.ColumnPath(); path != nil && !clockColumns[strings.ToLower(path[0])] {
			columns = append(columns, strings.Join(path, "."))
		}
		return true
	})
	return columns, nil
}

// visitTables calls visit for every table reference, with the definition of the CTE that it names, if it names one.
// A CTE's own references are visited before any reference to it.
func visitTables(n *tree.Node, ctes map[string]*tree.Node, visit func(ref, cte *tree.Node)) {
	if n.IsTable() {
		visit(n, ctes[strings.TrimPrefix(n.TableName(), "recurring.")])
		return
	}
	with := func(name string, definition *tree.Node) {
		wider := map[string]*tree.Node{}
		maps.Copy(wider, ctes)
		wider[strings.ToLower(name)] = definition
		ctes = wider
	}
	if n.Type() == "RECURSIVE_CTE_NODE" {
		with(n.Text("cte_name"), n)
	}
	for _, cte := range n.Items("cte_map", "map") {
		visitTables(cte.Get("value"), ctes, visit)
		with(cte.Text("key"), cte.Get("value"))
	}
	for _, child := range n.Children() {
		if child != nil && child != n.Get("cte_map") {
			visitTables(child, ctes, visit)
		}
	}
}
