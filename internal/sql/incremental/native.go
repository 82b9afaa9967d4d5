package incremental

import (
	"regexp"
	"strings"
)

// sparkVolatile matches what makes Spark SQL read the clock, randomness or a file. A match in a string does no harm.
var sparkVolatile = regexp.MustCompile(`(?i)\b(?:(current_date|current_time|current_timestamp|localtimestamp|tablesample)\b|` +
	`(now|curdate|rand|randn|random|randstr|uniform|uuid|shuffle|monotonically_increasing_id|reflect|try_reflect|java_method)\s*\(|` +
	`(unix_timestamp)\s*\(\s*\)|(parquet|csv|json|orc|text|avro|delta)\s*\.\s*` + "`)")

// NativeVolatility says why a statement in a cluster's own SQL can give other rows from the same tables, or returns "".
func NativeVolatility(statement string) string {
	if match := sparkVolatile.FindStringSubmatch(statement); match != nil {
		return "the Spark SQL uses " + strings.Join(match[1:], "")
	}
	return ""
}
