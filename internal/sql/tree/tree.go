// Package tree reads DuckDB's syntax trees, which it keeps as generic JSON. They tell what a statement
// mentions before the columns of its tables are known.
package tree

import (
	"encoding/json"
	"maps"
	"slices"
)

// Node is a JSON value. A nil *Node is null, and every method that reads accepts one.
type Node struct {
	fields map[string]*Node
	items  []*Node
	// scalar is the JSON text of a string, number or boolean.
	scalar string
}

func decode(d *json.Decoder) (*Node, error) {
	token, err := d.Token()
	if err != nil {
		return nil, err
	}
	switch token {
	case nil:
		return nil, nil
	case json.Delim('{'), json.Delim('['):
	default:
		encoded, err := json.Marshal(token)
		return &Node{scalar: string(encoded)}, err
	}
	n := &Node{}
	if token == json.Delim('{') {
		n.fields = map[string]*Node{}
	}
	for d.More() {
		var key json.Token
		if n.fields != nil {
			if key, err = d.Token(); err != nil {
				return nil, err
			}
		}
		child, err := decode(d)
		if err != nil {
			return nil, err
		}
		if name, ok := key.(string); !ok {
			n.items = append(n.items, child)
		} else {
			n.fields[name] = child
		}
	}
	_, err = d.Token()
	return n, err
}

// Get follows a path of members.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		n = n.fields[key]
	}
	return n
}

// Text returns the string at a path, or "".
func (n *Node) Text(path ...string) string {
	var text string
	if n = n.Get(path...); n != nil && json.Unmarshal([]byte(n.scalar), &text) == nil {
		return text
	}
	return ""
}

// True reports whether the value at a path is true.
func (n *Node) True(path ...string) bool {
	n = n.Get(path...)
	return n != nil && n.scalar == "true"
}

// Items returns the array at a path.
func (n *Node) Items(path ...string) []*Node {
	if n = n.Get(path...); n != nil {
		return n.items
	}
	return nil
}

// Texts returns the array of strings at a path.
func (n *Node) Texts(path ...string) []string {
	var texts []string
	for _, item := range n.Items(path...) {
		texts = append(texts, item.Text())
	}
	return texts
}

// Children returns an object's values, in order of their keys, or an array's items.
func (n *Node) Children() []*Node {
	if n == nil {
		return nil
	}
	children := slices.Clone(n.items)
	for _, key := range slices.Sorted(maps.Keys(n.fields)) {
		children = append(children, n.fields[key])
	}
	return children
}

// Walk visits every object, parents first. It skips what is inside one for which visit returns false.
func (n *Node) Walk(visit func(*Node) bool) {
	if n == nil || n.scalar != "" || n.fields != nil && !visit(n) {
		return
	}
	for _, child := range n.Children() {
		child.Walk(visit)
	}
}

// Has reports whether any object in the tree matches.
func (n *Node) Has(match func(*Node) bool) bool {
	found := false
	n.Walk(func(n *Node) bool {
		found = found || match(n)
		return !found
	})
	return found
}
