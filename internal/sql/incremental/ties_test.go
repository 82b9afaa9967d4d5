package incremental

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTiesOfAStatementWithoutATree(t *testing.T) {
	for statement, want := range map[string][]string{
		"PIVOT sales ON year USING FIRST (amount) GROUP BY city":                   {"first()"},
		"PIVOT (SELECT Distinct\n  On (city) * FROM sales LIMIT 5) ON year":        {"DISTINCT ON", "LIMIT"},
		"SELECT collect_list(n), sum(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM t": {"ROWS", "collect_list()"},
		"PIVOT sales ON year USING sum(credit_limit) GROUP BY first, rows":         nil,
	} {
		require.Equal(t, want, (&Query{SQL: statement}).Ties(), statement)
	}
}
