package transform_test

import (
	"testing"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

// In each round, about one row in a hundred changes in every table but nation and region.
var tpch = tpcSuite{
	generator: "dbgen", queries: "tpch_queries", count: 22,
	keys: map[string][]string{
		"orders": {"o_orderkey"}, "lineitem": {"l_orderkey", "l_linenumber"}, "customer": {"c_custkey"}, "part": {"p_partkey"},
		"partsupp": {"ps_partkey", "ps_suppkey"}, "supplier": {"s_suppkey"},
	},
	change: `
		DELETE FROM lineitem WHERE l_orderkey % 211 = @;
		DELETE FROM orders WHERE o_orderkey % 211 = @;
		INSERT INTO orders SELECT * REPLACE (o_orderkey + @000000 AS o_orderkey) FROM orders WHERE o_orderkey % 199 = @;
		INSERT INTO lineitem SELECT * REPLACE (l_orderkey + @000000 AS l_orderkey, l_discount / 2 AS l_discount) FROM lineitem WHERE l_orderkey % 199 = @;
		UPDATE lineitem SET l_quantity = l_quantity + 3, l_shipdate = l_shipdate + 40, l_returnflag = 'R' WHERE l_partkey % 173 = @;
		UPDATE orders SET o_orderdate = o_orderdate + 100, o_custkey = o_custkey + 1, o_orderpriority = '1-URGENT' WHERE o_orderkey % 181 = @;
		UPDATE customer SET c_acctbal = c_acctbal + 500, c_nationkey = (c_nationkey + 1) % 25, c_mktsegment = 'BUILDING' WHERE c_custkey % 97 = @;
		DELETE FROM customer WHERE c_custkey % 301 = @;
		UPDATE partsupp SET ps_supplycost = ps_supplycost + 7, ps_availqty = ps_availqty // 2 WHERE ps_partkey % 101 = @;
		UPDATE part SET p_size = 15, p_type = 'PROMO PLATED BRASS', p_brand = 'Brand#23' WHERE p_partkey % 103 = @;
		UPDATE supplier SET s_acctbal = s_acctbal + 100, s_nationkey = (s_nationkey + 1) % 25 WHERE s_suppkey % 89 = @;`,
}

func TestTPCH(t *testing.T) {
	testenv.Slow(t)
	tpch.test(t, 0.02, 0)
}
