package stage

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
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
// Names that are equal but for case are paired first, and then those that fold alike. Several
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
	pair(strings.ToLower, own, false)
	pair(fold, own, false)
	pair(fold, func(c *column) []string { return c.Formerly }, true)
	return feeds
}
