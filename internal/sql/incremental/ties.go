package incremental

import (
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/sql/tree"
)

// Ties names the parts of the query that can give other rows each time, where rows are equal in the order that they use.
func (q *Query) Ties() (parts []string) {
	if q.tree == nil {
		return TiesInText(q.SQL)
	}
	q.tree.Walk(func(n *tree.Node) bool {
		switch name := n.Function(); {
		case plan.Chooses(name):
			parts = append(parts, name+"()")
		case n.Class() == "WINDOW" && countsRows(n) && !plan.Ranks(name):
			parts = append(parts, name+"() over a frame of ROWS")
		case strings.HasPrefix(n.Type(), "LIMIT"):
			parts = append(parts, "LIMIT")
		case len(n.Items("distinct_on_targets")) > 0:
			parts = append(parts, "DISTINCT ON")
		case n.Type() == "JOIN" && slices.Contains([]string{"ASOF", "POSITIONAL"}, n.Text("ref_type")):
			parts = append(parts, n.Text("ref_type")+" JOIN")
		}
		return true
	})
	slices.Sort(parts)
	return slices.Compact(parts)
}

// choosingWords are the other choosers of a statement that is known only as text, in DuckDB's SQL or in Spark's.
var choosingWords = regexp.MustCompile(`(?i)\b(limit|offset|distinct\s+on|asof\s+join|positional\s+join)\b|\b(rows)\s+(between|unbounded|current|\d)`)

// TiesInText is Ties for a statement without a syntax tree. It may name a word in a string or a comment too.
func TiesInText(statement string) (parts []string) {
	for _, match := range calls.FindAllStringSubmatch(strings.ToLower(statement), -1) {
		if name := match[1]; match[2] != "" && (plan.Chooses(name) || name == "collect_list" || name == "collect_set") {
			parts = append(parts, name+"()")
		}
	}
	for _, match := range choosingWords.FindAllStringSubmatch(statement, -1) {
		parts = append(parts, strings.Join(strings.Fields(strings.ToUpper(match[1]+match[2])), " "))
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func countsRows(window *tree.Node) bool {
	return strings.HasSuffix(window.Text("start"), "_ROWS") || strings.HasSuffix(window.Text("end"), "_ROWS")
}
