package transform_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

var tpchKeys = map[string][]string{
	"orders": {"o_orderkey"}, "lineitem": {"l_orderkey", "l_linenumber"}, "customer": {"c_custkey"}, "part": {"p_partkey"},
	"partsupp": {"ps_partkey", "ps_suppkey"}, "supplier": {"s_suppkey"}, "nation": {"n_nationkey"}, "region": {"r_regionkey"},
}

// tpchRound changes about one row in a hundred of each table. @ stands for the round's number.
const tpchRound = `
	DELETE FROM lineitem WHERE l_orderkey % 211 = @;
	DELETE FROM orders WHERE o_orderkey % 211 = @;
	INSERT INTO orders SELECT * REPLACE (o_orderkey + @000000 AS o_orderkey) FROM orders WHERE o_orderkey % 199 = @;
	INSERT INTO lineitem SELECT * REPLACE (l_orderkey + @000000 AS l_orderkey, l_discount / 2 AS l_discount) FROM lineitem WHERE l_orderkey % 199 = @;
	UPDATE lineitem SET l_quantity = l_quantity + 3, l_shipdate = l_shipdate + 40, l_returnflag = 'R' WHERE l_partkey % 173 = @;
	UPDATE orders SET o_orderdate = o_orderdate + 100, o_custkey = o_custkey + 1, o_orderpriority = '1-URGENT' WHERE o_orderkey % 181 = @;
	UPDATE customer SET c_acctbal = c_acctbal + 500, c_nationkey = (c_nationkey + 1) % 25, c_mktsegment = 'BUILDING' WHERE c_custkey % 97 = @;
	DELETE FROM customer WHERE c_custkey % 301 = @;
	UPDATE partsupp SET ps_supplycost = ps_supplycost + 7, ps_availqty = ps_availqty // 2 WHERE ps_partkey % 101 = @;`

// tpchStrategies is what docs/incremental-sql.md lists.
var tpchStrategies = map[string][]int{
	"keys":      {1, 4, 5, 7, 8, 9, 12, 13, 16, 20},
	"top":       {2, 3, 10, 18, 21},
	"totals":    {6, 19},
	"reconcile": {11, 14, 15, 17, 22},
}

func TestTPCH(t *testing.T) {
	testenv.Slow(t)
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	require.NoError(t, err)
	defer db.Close()
	exec := func(statement string) {
		_, err := db.Exec(statement)
		require.NoError(t, err)
	}
	exec("CALL dbgen(sf = 0.02)")

	var all []pipeline.Block
	for name, key := range tpchKeys {
		all = append(all, blocks.Ingest{From: source.Parquet{Path: name + ".parquet"}, Into: pipeline.Table{Name: name, Key: key}})
	}
	queries := map[int]string{}
	output := func(n int) string { return fmt.Sprintf("tpch.q%d", n) }
	for n := 1; n <= 22; n++ {
		var text string
		require.NoError(t, db.QueryRow("SELECT query FROM tpch_queries() WHERE query_nr = ?", n).Scan(&text))
		queries[n] = strings.TrimRight(text, "; \n")
		all = append(all, blocks.Transform{SQL: text, Into: pipeline.Table{Name: output(n)}})
	}
	l := harness.Of(t, all...)

	for round := range 4 {
		if round > 0 {
			exec(strings.ReplaceAll(tpchRound, "@", fmt.Sprint(round)))
		}
		for name := range tpchKeys {
			exec(fmt.Sprintf("COPY %s TO %s", name, sqltext.Text(filepath.Join(l.Source, name+".parquet"))))
		}
		outcome := l.Run()
		incremental := 0
		for strategy, numbers := range tpchStrategies {
			for _, n := range numbers {
				assert.Equal(t, rounded(directly(t, db, queries[n])), rounded(l.Rows(output(n))), "query %d, round %d", n, round)
				result := outcome.Block(output(n))
				if result.Strategy != "reconcile" {
					incremental++
				}
				// When one of the first rows drops out, only the whole query knows the next.
				if round > 0 && !strings.HasPrefix(result.Reason, "a row left the first") {
					assert.Equal(t, strategy, result.Strategy, "query %d, round %d: %s", n, round, result.Reason)
				}
			}
		}
		t.Logf("round %d: %d queries without the fallback", round, incremental)
		assert.True(t, round == 0 || incremental >= 16)
	}
}

// directly evaluates a query in the generator's own database, in the form of harness.Lines.
func directly(t *testing.T, db *sql.DB, query string) []string {
	t.Helper()
	rows, err := db.Query("SELECT concat_ws('|', *COLUMNS(*)) FROM (SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM (" + query + "))")
	require.NoError(t, err)
	defer rows.Close()
	lines := []string{}
	for rows.Next() {
		var line string
		require.NoError(t, rows.Scan(&line))
		lines = append(lines, line)
	}
	require.NoError(t, rows.Err())
	slices.Sort(lines)
	return lines
}

var doubles = regexp.MustCompile(`\d+\.\d{9,}`)

// rounded drops the last digits of floating-point numbers, which vary with the query plan.
func rounded(lines []string) []string {
	return sqltext.Map(lines, func(line string) string {
		return doubles.ReplaceAllStringFunc(line, func(number string) string {
			value, _ := strconv.ParseFloat(number, 64)
			return strconv.FormatFloat(value, 'g', 10, 64)
		})
	})
}
