package incremental

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFormerlyRespellsOnlyTheNamesOfTables(t *testing.T) {
	e := open(t)
	const unsure = ""
	former := map[string]string{"gold.sales": "silver.orders", "b": "a"}
	for sql, want := range map[string]string{
		`SELECT 'é gold.sales' AS s, sales FROM gold.sales -- gold.sales`:                `SELECT 'é gold.sales' AS s, sales FROM silver.orders -- gold.sales`,
		`SELECT sales.*, gold.sales.id, "sales".x.y FROM "gold"."sales"`:                 `SELECT orders.*, silver.orders.id, "orders".x.y FROM "silver"."orders"`,
		`SELECT sales.id FROM gold.sales AS sales JOIN b ON b.id = sales.id`:             `SELECT sales.id FROM silver.orders AS sales JOIN a ON a.id = sales.id`,
		`WITH orders AS (FROM gold.sales) SELECT orders.id FROM orders`:                  `WITH orders AS (FROM silver.orders) SELECT orders.id FROM orders`,
		`WITH b AS (FROM b) FROM b`:                                                      `WITH b AS (FROM a) FROM b`,
		`FROM gold.sales WHERE id = (SELECT max(sales.id) FROM gold.sales)`:              `FROM silver.orders WHERE id = (SELECT max(orders.id) FROM silver.orders)`,
		`PIVOT gold.sales ON kind USING max('FROM gold.sales')`:                          `PIVOT silver.orders ON kind USING max('FROM gold.sales')`,
		`WITH a AS (FROM b WHERE id > 1) FROM b`:                                         unsure,
		`FROM t AS orders WHERE EXISTS (FROM gold.sales WHERE orders.id = 1)`:            unsure,
		`FROM gold.sales WHERE EXISTS (FROM t AS orders WHERE sales.id = 1)`:             unsure,
		`SELECT sum(sales.id) FROM gold.sales`:                                           unsure,
		`PIVOT (FROM t sales WHERE EXISTS (FROM gold.sales WHERE sales.id = 1)) ON kind`: unsure,
	} {
		q, err := Parse(t.Context(), e, sql, []string{"gold.sales"})
		require.NoError(t, err, sql)
		got, sure := q.Formerly(former)
		if !sure {
			got = unsure
		}
		assert.Equal(t, want, got, sql)
	}
}
