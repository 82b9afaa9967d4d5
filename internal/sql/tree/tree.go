// Package tree reads and edits DuckDB's syntax trees, which it keeps as generic JSON so that
// syntax it knows nothing about survives an edit.
package tree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Node is a JSON value. A nil *Node is null, and every method that reads accepts one.
type Node struct {
	fields map[string]*Node
	items  []*Node
	// scalar is the JSON text of a string, number or boolean.
	scalar string
}

// Fields are the members of an object.
type Fields = map[string]*Node

// Object returns an object.
func Object(fields Fields) *Node { return &Node{fields: fields} }

// List returns an array.
func List(items ...*Node) *Node { return &Node{items: append([]*Node{}, items...)} }

// String returns a string.
func String(text string) *Node {
	encoded, _ := json.Marshal(text)
	return &Node{scalar: string(encoded)}
}

// Strings returns an array of strings.
func Strings(texts ...string) *Node {
	list := List()
	for _, text := range texts {
		list.items = append(list.items, String(text))
	}
	return list
}

// decode leaves out source locations, so that equal syntax gives equal trees.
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
	n := List()
	if token == json.Delim('{') {
		n = Object(Fields{})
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
		} else if !strings.HasPrefix(name, "query_location") {
			n.fields[name] = child
		}
	}
	_, err = d.Token()
	return n, err
}

// JSON encodes the tree. Equal trees have equal encodings.
func (n *Node) JSON() string {
	var out bytes.Buffer
	n.encode(&out)
	return out.String()
}

func (n *Node) encode(out *bytes.Buffer) {
	switch {
	case n == nil:
		out.WriteString("null")
	case n.scalar != "":
		out.WriteString(n.scalar)
	case n.fields != nil:
		out.WriteByte('{')
		for i, key := range slices.Sorted(maps.Keys(n.fields)) {
			if i > 0 {
				out.WriteByte(',')
			}
			fmt.Fprintf(out, "%q:", key)
			n.fields[key].encode(out)
		}
		out.WriteByte('}')
	default:
		out.WriteByte('[')
		for i, item := range n.items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.encode(out)
		}
		out.WriteByte(']')
	}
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

// Set replaces a member of an object, and returns the object.
func (n *Node) Set(key string, value *Node) *Node {
	n.fields[key] = value
	return n
}

// Become gives the node another's content, in every tree that holds it.
func (n *Node) Become(other *Node) { *n = *other }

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

// Clone returns a copy that shares no object or array with the original.
func (n *Node) Clone() *Node {
	if n == nil || n.scalar != "" {
		return n
	}
	if n.fields != nil {
		fields := make(Fields, len(n.fields))
		for key, child := range n.fields {
			fields[key] = child.Clone()
		}
		return Object(fields)
	}
	list := List(n.items...)
	for i, item := range list.items {
		list.items[i] = item.Clone()
	}
	return list
}
