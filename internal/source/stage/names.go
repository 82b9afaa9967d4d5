package stage

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// fold reduces a column's name to what people keep the same: "Order ID" and "order_id" fold alike.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-' || r == '.' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
	if folded == "" {
		return name
	}
	return folded
}

// Known holds the names under which the requested columns may arrive. Readers use it to find a header.
type Known map[string]bool

// KnownOf returns the names in the request.
func KnownOf(want source.Request) Known {
	known := Known{}
	for _, c := range want.Columns {
		for _, name := range append([]string{c.Field.Name}, c.Formerly...) {
			known[fold(name)] = true
		}
	}
	return known
}

// Has reports whether a delivered name stands for a requested column.
func (k Known) Has(name string) bool { return len(k) > 0 && len(name) < 1024 && k[fold(name)] }

// nameOf returns the name of a delivered column, making one up if it has none.
func nameOf(h Header, i int) string {
	if name := h.Columns[i].Name; name != "" {
		return name
	}
	return "column_" + strconv.Itoa(i+1)
}

func reserved(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, schema.Reserved) ||
		slices.Contains([]string{"_change_type", "_commit_version", "_commit_timestamp"}, name)
}

// match returns, for each delivered column, the position of the column that it feeds, or -1.
// Equal names are paired first, then those that differ in case, and then those that fold alike. Several
// delivered columns feed one column only under its former names, or as spellings of one JSON key.
func match(h Header, columns []*column) []int {
	feeds := slices.Repeat([]int{-1}, len(h.Columns))
	fed := make([]bool, len(columns))
	pair := func(key func(string) string, names func(*column) []string, shared bool) {
		places := map[string]int{}
		for place, c := range slices.Backward(columns) {
			if shared || !fed[place] {
				for _, name := range names(c) {
					places[key(name)] = place
				}
			}
		}
		for i := range feeds {
			if feeds[i] >= 0 {
				continue
			}
			if place, ok := places[key(nameOf(h, i))]; ok {
				feeds[i], fed[place] = place, true
			}
		}
	}
	own := func(c *column) []string { return []string{c.Field.Name} }
	former := func(c *column) []string { return c.Formerly }
	exact := func(name string) string { return name }
	pair(exact, own, false)
	named := slices.Clone(fed)
	pair(exact, former, true)
	// A former name does not keep the present one, in another spelling, from its column.
	fed = named
	pair(strings.ToLower, own, false)
	pair(fold, own, false)
	pair(fold, former, true)
	return feeds
}

// Places returns, for each delivered name, the position of the requested column that it feeds, or -1.
func Places(names []string, want source.Request) []int {
	var h Header
	for _, name := range names {
		h.Columns = append(h.Columns, schema.Field{Name: name})
	}
	return match(h, newPlan(want).columns)
}

// checkNames refuses names that are equal but for case, unless both are ignored, or the request has each in its exact spelling.
func (p *plan) checkNames(t *table, feeds []int) error {
	ignored := func(i int) bool { return feeds[i] < 0 && p.want.New == source.IgnoreNew }
	named := func(i int) bool {
		name := nameOf(t.header, i)
		return feeds[i] >= 0 && (p.columns[feeds[i]].Field.Name == name || slices.Contains(p.columns[feeds[i]].Formerly, name))
	}
	seen := map[string]int{}
	for i := range t.header.Columns {
		name := nameOf(t.header, i)
		first, repeated := seen[strings.ToLower(name)]
		seen[strings.ToLower(name)] = i
		switch other := nameOf(t.header, first); {
		case !repeated, ignored(first) && ignored(i), other != name && named(first) && named(i):
		case other != name:
			return fault.Rejected.Errorf("%s: the names %s and %s differ only in case, which a table's columns cannot: "+
				"to merge them, declare one with the other in Formerly; to keep both, declare each, one under a new name with its own in Formerly",
				t.Name, value.Quote(other), value.Quote(name))
		default:
			return fault.Rejected.Errorf("%s: columns %d and %d are both named %s; have one renamed or, in a CSV file or a sheet, name the columns in Header",
				t.Name, first+1, i+1, value.Quote(name))
		}
	}
	return nil
}
