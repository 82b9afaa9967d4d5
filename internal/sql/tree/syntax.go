package tree

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/engine"
)

// ErrNoTree means that a statement is valid, but not one that DuckDB gives a tree for.
var ErrNoTree = errors.New("not a plain SELECT")

// Parse returns the query node of one SELECT.
func Parse(ctx context.Context, parser engine.Parser, statement string) (*Node, error) {
	data, err := parser.Parse(ctx, statement)
	if err != nil {
		return nil, err
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	root, err := decode(d)
	statements := root.Items("statements")
	switch {
	case err != nil:
		return nil, err
	case root.True("error") && root.Text("error_type") == "parser":
		at, _ := strconv.Atoi(root.Text("position"))
		return nil, fmt.Errorf("%s, on line %d", root.Text("error_message"), 1+strings.Count(statement[:min(at, len(statement))], "\n"))
	case root.True("error"):
		return nil, ErrNoTree
	case len(statements) != 1:
		return nil, fmt.Errorf("it holds %d statements, and must be one SELECT", len(statements))
	}
	return statements[0].Get("node"), nil
}

// Render returns the text of a query node.
func Render(ctx context.Context, parser engine.Parser, query *Node) (string, error) {
	return parser.Unparse(ctx, json.RawMessage(`{"error":false,"statements":[{"named_param_map":[],"node":`+query.JSON()+`}]}`))
}

// RenderExpression returns the text of an expression, without its alias.
func RenderExpression(ctx context.Context, parser engine.Parser, expression *Node) (string, error) {
	text, err := Render(ctx, parser, Select([]*Node{Aliased(expression, "")}, nil, nil))
	return strings.TrimPrefix(text, "SELECT "), err
}

// Type returns the kind of a query node, a table reference, a modifier or an expression.
func (n *Node) Type() string { return n.Text("type") }

// Class returns the family of an expression, or "" for any other node.
func (n *Node) Class() string { return n.Text("class") }

// IsTable reports whether the node is a reference to a table or a CTE by name.
func (n *Node) IsTable() bool { return n.Type() == "BASE_TABLE" }

// IsDerivedTable reports whether the node is a subquery in a FROM clause.
func (n *Node) IsDerivedTable() bool { return n.Type() == "SUBQUERY" && n.Class() == "" }

// IsSubquery reports whether the node is a subquery in an expression.
func (n *Node) IsSubquery() bool { return n.Class() == "SUBQUERY" }

// Inner returns the query node of either kind of subquery.
func (n *Node) Inner() *Node { return n.Get("subquery", "node") }

// ColumnPath returns the parts of a column reference, or nil for any other node.
func (n *Node) ColumnPath() []string {
	if n.Class() != "COLUMN_REF" {
		return nil
	}
	return n.Texts("column_names")
}

// Function returns the lower-case name of the function or window function that the node calls, or "".
func (n *Node) Function() string { return strings.ToLower(n.Text("function_name")) }

// Arguments returns the arguments of a call.
func (n *Node) Arguments() []*Node {
	var arguments []*Node
	for _, a := range n.Items("arguments") {
		arguments = append(arguments, a.Get("expression"))
	}
	return arguments
}

// Integer returns the value of a whole-number constant.
func (n *Node) Integer() (int64, bool) {
	value, err := strconv.ParseInt(n.Text("literal", "text"), 10, 64)
	return value, err == nil && n.Text("literal", "kind") == "INTEGER"
}

// Modifier returns a query's ORDER_MODIFIER, LIMIT_MODIFIER or DISTINCT_MODIFIER, or nil.
func (n *Node) Modifier(kind string) *Node {
	for _, m := range n.Items("modifiers") {
		if m.Type() == kind {
			return m
		}
	}
	return nil
}

// Without returns a copy of a query without the modifiers of those kinds.
func (n *Node) Without(kinds ...string) *Node {
	n = n.Clone()
	return n.Set("modifiers", List(slices.DeleteFunc(n.Items("modifiers"), func(m *Node) bool { return slices.Contains(kinds, m.Type()) })...))
}

// Conjuncts splits a condition at its ANDs.
func (n *Node) Conjuncts() []*Node {
	if n == nil {
		return nil
	}
	if n.Type() != "CONJUNCTION_AND" {
		return []*Node{n}
	}
	var all []*Node
	for _, child := range n.Items("children") {
		all = append(all, child.Conjuncts()...)
	}
	return all
}

// And is the inverse of Conjuncts.
func And(conditions ...*Node) *Node {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return expression("CONJUNCTION", "CONJUNCTION_AND", Fields{"children": List(conditions...)})
}

// Column returns a column reference.
func Column(path ...string) *Node {
	return expression("COLUMN_REF", "COLUMN_REF", Fields{"column_names": Strings(path...)})
}

// Aliased returns a copy of an expression under another name, or under none.
func Aliased(expression *Node, alias string) *Node {
	return expression.Clone().Set("alias", String(alias))
}

func expression(class, kind string, fields Fields) *Node {
	return Object(fields).Set("class", String(class)).Set("type", String(kind)).Set("alias", String(""))
}

// Table returns a reference to a table without a schema.
func Table(name, alias string, columns []string) *Node {
	return Object(Fields{
		"type": String("BASE_TABLE"), "table_name": String(name), "qualified_name": Object(Fields{"path": Strings(name)}),
		"alias": String(alias), "column_name_alias": Strings(columns...),
	})
}

// DerivedTable returns a subquery for a FROM clause.
func DerivedTable(query *Node, alias string, columns []string) *Node {
	return Object(Fields{
		"type": String("SUBQUERY"), "subquery": Object(Fields{"node": query, "named_param_map": List()}),
		"alias": String(alias), "column_name_alias": Strings(columns...),
	})
}

// Select returns a query. from and where may be nil.
func Select(items []*Node, from, where *Node) *Node {
	if from == nil {
		from = Object(Fields{"type": String("EMPTY")})
	}
	return Object(Fields{
		"type": String("SELECT_NODE"), "modifiers": List(), "cte_map": Object(Fields{"map": List()}), "select_list": List(items...),
		"from_table": from, "where_clause": where, "aggregate_handling": String("STANDARD_HANDLING"),
	})
}

// One returns the constant 1.
func One() *Node {
	return expression("CONSTANT", "VALUE_CONSTANT", Fields{"literal": Object(Fields{"kind": String("INTEGER"), "text": String("1")})})
}
