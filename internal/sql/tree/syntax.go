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
		problem, line := root.Text("error_message"), 1+strings.Count(statement[:min(at, len(statement))], "\n")
		return nil, &engine.LineError{Line: line, Problem: problem, Message: fmt.Sprintf("%s, on line %d", problem, line)}
	case root.True("error"):
		return nil, ErrNoTree
	case len(statements) != 1:
		return nil, fmt.Errorf("it holds %d statements, and must be one SELECT", len(statements))
	}
	// A WITH can hold INSERT, COPY and the like.
	if root.Has(func(n *Node) bool {
		return strings.HasSuffix(n.Type(), "_NODE") && !slices.Contains(readingNodes, n.Type())
	}) {
		return nil, errors.New("it must only read, and a part of it writes")
	}
	return statements[0].Get("node"), nil
}

var readingNodes = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}

// Span returns the offsets in the statement between which the node was written.
func (n *Node) Span() (from, to int) {
	number := func(key string) (value int) {
		if field := n.Get(key); field != nil {
			value, _ = strconv.Atoi(field.scalar)
		}
		return value
	}
	return number("query_location"), number("query_location") + number("query_location_length")
}

// TableName returns the name in a table reference, in lower case.
func (n *Node) TableName() string {
	return strings.ToLower(strings.Join(n.Texts("qualified_name", "path"), "."))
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
