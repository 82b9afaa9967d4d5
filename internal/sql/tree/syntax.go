package tree

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// Type returns the kind of a query node, a table reference, a modifier or an expression.
func (n *Node) Type() string { return n.Text("type") }

// Class returns the family of an expression, or "" for any other node.
func (n *Node) Class() string { return n.Text("class") }

// IsTable reports whether the node is a reference to a table or a CTE by name.
func (n *Node) IsTable() bool { return n.Type() == "BASE_TABLE" }

// IsSubquery reports whether the node is a subquery in an expression.
func (n *Node) IsSubquery() bool { return n.Class() == "SUBQUERY" }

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
