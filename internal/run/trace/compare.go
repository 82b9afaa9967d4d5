package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// Row is values in the order of their columns.
type Row []Value

// Value is a column's value as `table read` spells it, or nil for NULL.
type Value struct {
	Name  string  `json:"name"`
	Value *string `json:"value"`
}

// Column is a column that changed. One that the row, or the table, did not have counts as NULL.
type Column struct {
	Name   string  `json:"name"`
	Before *string `json:"before"`
	After  *string `json:"after"`
}

// The types of change.
const (
	Insert = "insert"
	Update = "update"
	Delete = "delete"
)

func (r Row) names() []string { return sqltext.Map(r, func(v Value) string { return v.Name }) }

func (r Row) value(name string) *string {
	for _, v := range r {
		if strings.EqualFold(v.Name, name) {
			return v.Value
		}
	}
	return nil
}

func (r Row) only(names []string) Row {
	return slices.DeleteFunc(slices.Clone(r), func(v Value) bool { return !schema.HasName(names, v.Name) })
}

// identity is the same for rows that differ only in the order of their columns, or in columns that are NULL.
func (r Row) identity() string {
	var parts []string
	for _, v := range r {
		if v.Value != nil {
			parts = append(parts, fmt.Sprintf("%q%q", strings.ToLower(v.Name), *v.Value))
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, "")
}

func byIdentity(a, b Row) int { return strings.Compare(a.identity(), b.identity()) }

// compare turns the rows that a commit removed and added into changes. Two rows make an update if they alone have their key,
// which in a table without one means that they are the only two.
func compare(removed, added []Row, key []string) (changes []Change) {
	removed, added = without(removed, added), without(added, removed)
	type group struct{ removed, added []Row }
	groups := map[string]*group{}
	var order []*group
	for i, row := range slices.Concat(removed, added) {
		id := row.only(key).identity()
		if groups[id] == nil {
			groups[id] = &group{}
			order = append(order, groups[id])
		}
		if g := groups[id]; i < len(removed) {
			g.removed = append(g.removed, row)
		} else {
			g.added = append(g.added, row)
		}
	}
	for _, g := range order {
		if len(g.removed) == 1 && len(g.added) == 1 {
			changes = append(changes, Change{Type: Update, Key: g.added[0].only(key), Columns: differences(g.removed[0], g.added[0])})
			continue
		}
		for _, row := range g.removed {
			changes = append(changes, Change{Type: Delete, Key: row.only(key), Columns: differences(row, nil)})
		}
		for _, row := range g.added {
			changes = append(changes, Change{Type: Insert, Key: row.only(key), Columns: differences(nil, row)})
		}
	}
	return changes
}

// without subtracts one multiset from another.
func without(rows, others []Row) (left []Row) {
	counts := map[string]int{}
	for _, row := range others {
		counts[row.identity()]++
	}
	for _, row := range rows {
		id := row.identity()
		if counts[id]--; counts[id] < 0 {
			left = append(left, row)
		}
	}
	return left
}

func differences(before, after Row) []Column {
	names := after.names()
	for _, name := range before.names() {
		if !schema.HasName(names, name) {
			names = append(names, name)
		}
	}
	columns := []Column{}
	for _, name := range names {
		was, is := before.value(name), after.value(name)
		if (was == nil) != (is == nil) || was != nil && *was != *is {
			columns = append(columns, Column{Name: name, Before: was, After: is})
		}
	}
	return columns
}
