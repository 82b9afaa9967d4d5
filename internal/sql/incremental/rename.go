package incremental

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/sql/tree"
)

const identifier = `(?:"[^"]*"|[\pL_][\pL\pN_]*)`

var (
	namePart   = regexp.MustCompile(identifier)
	dottedName = regexp.MustCompile(`^` + identifier + `(?:\s*\.\s*` + identifier + `)*`)
	// textToken is a comment, a text, or a name with any keyword before it that makes it a table's.
	textToken = regexp.MustCompile(`(?is)--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|(\b(?:FROM|JOIN|PIVOT|UNPIVOT)\s+)?(\w+(?:\.\w+)*)`)
)

// respelling is a statement on its way back to its tables' former names.
type respelling struct {
	sql    string
	former map[string]string
	// edits holds the new text of the names that start at some offsets.
	edits map[int]edit
	// unsure is set if the two statements may differ in more than names.
	unsure bool
}

type edit struct {
	end  int
	text string
}

// Formerly spells the statement as it was when the tables had the names that former gives for them.
// It reports false where that statement may have meant something else. Texts, comments and columns stay as they are.
func (q *Query) Formerly(former map[string]string) (string, bool) {
	if q.tree == nil {
		return FormerText(q.SQL, former)
	}
	r := &respelling{sql: q.SQL, former: former, edits: map[int]edit{}}
	renamed := map[*tree.Node]bool{}
	visitTables(q.tree, nil, func(ref, cte *tree.Node) {
		if was := former[ref.TableName()]; was != "" && cte == nil {
			renamed[ref] = true
			r.replace(ref, ref.TableName(), was)
			// A CTE would have hidden the table.
			r.unsure = r.unsure || q.tree.Has(func(n *tree.Node) bool { return strings.EqualFold(n.Text("key"), was) })
		}
	})
	q.tree.Walk(func(n *tree.Node) bool {
		for _, ref := range bindings(n.Get("from_table")) {
			if renamed[ref] && ref.Text("alias") == "" {
				r.qualifiers(n, ref.TableName())
			}
		}
		return true
	})
	r.checkColumnNames(q.tree)
	sql := q.SQL
	for _, start := range slices.Backward(slices.Sorted(maps.Keys(r.edits))) {
		sql = sql[:start] + r.edits[start].text + sql[r.edits[start].end:]
	}
	return sql, !r.unsure
}

// bindings lists what a FROM clause gives names to.
func bindings(from *tree.Node) []*tree.Node {
	switch {
	case from == nil:
		return nil
	case from.Type() == "JOIN":
		return slices.Concat([]*tree.Node{from}, bindings(from.Get("left")), bindings(from.Get("right")))
	}
	return append([]*tree.Node{from}, bindings(from.Get("source"))...)
}

func shortName(table string) string { return table[strings.LastIndex(table, ".")+1:] }

// qualifiers respells the columns of a SELECT that are qualified by a table without an alias.
func (r *respelling) qualifiers(scope *tree.Node, table string) {
	was := r.former[table]
	short, wasShort := shortName(table), shortName(was)
	var contested bool
	var columns []*tree.Node
	scope.Walk(func(n *tree.Node) bool {
		for _, b := range bindings(n.Get("from_table")) {
			name := strings.ToLower(cmp.Or(b.Text("alias"), b.Text("table_name")))
			same := b.TableName() == table && b.Text("alias") == ""
			contested = contested || !same && (name == short || name == wasShort)
		}
		if len(n.ColumnPath()) > 1 || n.Text("relation_name") != "" {
			columns = append(columns, n)
		}
		return n != scope.Get("cte_map")
	})
	for _, column := range columns {
		switch path := strings.ToLower(cmp.Or(strings.Join(column.ColumnPath(), "."), column.Text("relation_name")+".*")); {
		case table != short && strings.HasPrefix(path, table+"."):
			r.replace(column, table, was)
		case short == wasShort:
		case strings.HasPrefix(path, wasShort+"."), contested && strings.HasPrefix(path, short+"."):
			r.unsure = true
		case strings.HasPrefix(path, short+"."):
			r.replace(column, short, wasShort)
		}
	}
}

// replace changes the name with which a node's text starts. Its parts keep their quotes.
func (r *respelling) replace(n *tree.Node, name, was string) {
	start, _ := n.Span()
	parts, wasParts := strings.Split(name, "."), strings.Split(was, ".")
	written := dottedName.FindString(r.sql[min(max(start, 0), len(r.sql)):])
	spans := namePart.FindAllStringIndex(written, len(parts))
	if r.unsure = r.unsure || len(spans) < len(parts); r.unsure {
		return
	}
	for i, span := range spans {
		r.unsure = r.unsure || !strings.EqualFold(strings.Trim(written[span[0]:span[1]], `"`), parts[i])
	}
	for i, part := range wasParts {
		at := max(i+len(parts)-len(wasParts), 0)
		if text := written[spans[at][0]:spans[at][1]]; parts[at] == part {
			wasParts[i] = text
		} else if text[0] == '"' {
			wasParts[i] = `"` + part + `"`
		}
	}
	r.edits[start] = edit{start + spans[len(parts)-1][1], strings.Join(wasParts, ".")}
}

// checkColumnNames finds a result column that is named after an expression with a respelled name in it.
func (r *respelling) checkColumnNames(root *tree.Node) {
	edited := func(n *tree.Node) bool {
		start, _ := n.Span()
		_, ok := r.edits[start]
		return ok && n.Get("query_location") != nil
	}
	root.Walk(func(n *tree.Node) bool {
		for _, item := range n.Items("select_list") {
			if item.Text("alias") == "" && item.ColumnPath() == nil && item.Class() != "STAR" && item.Has(edited) {
				r.unsure = true
			}
		}
		return !n.IsSubquery()
	})
}

// FormerText is Query.Formerly for SQL that has no syntax tree. It respells only layer.name after FROM, JOIN and PIVOT.
func FormerText(sql string, former map[string]string) (string, bool) {
	// Dialects differ in where a text with these ends.
	sure := !strings.ContainsAny(sql, "\\$`")
	sql = textToken.ReplaceAllStringFunc(sql, func(token string) string {
		match := textToken.FindStringSubmatch(token)
		name := strings.ToLower(cmp.Or(match[2], strings.Trim(token, `"`)))
		if was := former[name]; match[1] != "" && strings.Contains(was, ".") && strings.Contains(name, ".") {
			return match[1] + was
		}
		for table, was := range former {
			words := strings.Split(name, ".")
			sure = sure && (shortName(table) == shortName(was) || !slices.Contains(words, shortName(table)) && !slices.Contains(words, shortName(was)))
		}
		return token
	})
	return sql, sure
}
