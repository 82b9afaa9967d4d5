package incremental

import (
	"regexp"
	"strings"

	"github.com/atlas/atlas/internal/sql/tree"
)

// The lists in this file are checked against the bundled DuckDB's catalog by a test.
var (
	// volatileFunctions read the clock, randomness or the session. DuckDB's own stability column misses several.
	volatileFunctions = set(`age ago current_catalog current_connection_id current_database current_date current_localtime
		current_localtimestamp current_query current_query_id current_schema current_schemas current_setting
		current_transaction_id currval format_type gen_random_uuid get_block_size get_current_time get_current_timestamp getenv
		getvariable in_search_path nextval now pg_conf_load_time pg_get_constraintdef pg_get_viewdef pg_postmaster_start_time pg_sleep random reservoir_quantile
		setseed setval sleep_ms stats today transaction_timestamp txid_current uuid uuidv4 uuidv7 vector_type version write_log`)
	// clockColumns are calls that parse as columns.
	clockColumns = set(`current_catalog current_date current_schema current_time current_timestamp localtime localtimestamp`)
	// pureTableFunctions make rows from their arguments alone.
	pureTableFunctions = set(`generate_series json_each json_tree range repeat repeat_row unnest`)

	pivots = regexp.MustCompile(`(?i)\b(un)?pivot(_wider|_longer)?\b`)
	calls  = regexp.MustCompile(`(\w+)\s*(\(?)`)
)

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// volatility says why a query can give other rows from the same tables, or returns "".
func volatility(root *tree.Node) string {
	var reason string
	root.Walk(func(n *tree.Node) bool {
		name, word := n.Function(), keyword(n)
		switch {
		case reason != "":
		case word != "" && !readsFixedClock(word):
			reason = "the query reads " + word
		case name == "age" && (len(n.Arguments()) == 2 || len(n.Arguments()) == 1 && isMethodCall(n)):
		case callsFixedClock(n):
		case volatileFunctions[name]:
			reason = "the query calls " + name + "()"
		case n.Type() == "TABLE_FUNCTION" && !pureTableFunctions[n.Get("function").Function()]:
			reason = "the query reads from " + n.Get("function").Function() + "()"
		case n.Get("sample") != nil:
			reason = "the query takes a sample"
		}
		return reason == ""
	})
	return reason
}

// volatileWord is volatility for a statement without a tree. It errs towards finding a reason.
func volatileWord(statement string) string {
	for _, match := range calls.FindAllStringSubmatch(strings.ToLower(statement), -1) {
		word, called := match[1], match[2] != ""
		reader := strings.HasPrefix(word, "read_") || strings.HasSuffix(word, "_scan") || word == "glob"
		if clockColumns[word] || word == "sample" || word == "tablesample" || called && (volatileFunctions[word] || reader) {
			return "the query mentions " + word
		}
	}
	return ""
}

// keyword returns which of clockColumns a node is, or calls a method of. It returns "" for none.
func keyword(n *tree.Node) string {
	path := n.ColumnPath()
	if isMethodCall(n) {
		path = []string{n.Text("schema")}
	}
	if len(path) == 1 && clockColumns[strings.ToLower(path[0])] {
		return strings.ToLower(path[0])
	}
	return ""
}

// isMethodCall reports whether a call is written x.f(), where the column x parses as a schema and so goes unseen.
func isMethodCall(n *tree.Node) bool {
	return n.Class() == "FUNCTION" && n.Text("schema") != "" && n.Text("schema") != "main"
}
