package transform_test

import (
	"flag"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

var tpcdsScale = flag.Float64("tpcds-scale", 0.01, "the scale factor of BenchmarkTPCDS")

// In each round, about one row in a hundred changes in every fact table and in three dimensions, and so does one store.
var tpcds = tpcSuite{
	generator: "dsdgen", queries: "tpcds_queries", count: 99,
	keys: map[string][]string{
		"store_sales": {"ss_ticket_number", "ss_item_sk"}, "store_returns": {"sr_ticket_number", "sr_item_sk"},
		"catalog_sales": {"cs_order_number", "cs_item_sk"}, "catalog_returns": {"cr_order_number", "cr_item_sk"},
		"web_sales": {"ws_order_number", "ws_item_sk"}, "web_returns": {"wr_order_number", "wr_item_sk"},
		"inventory": {"inv_date_sk", "inv_item_sk", "inv_warehouse_sk"},
		"item":      {"i_item_sk"}, "customer": {"c_customer_sk"}, "customer_address": {"ca_address_sk"}, "store": {"s_store_sk"},
	},
	change: channelChange("store", "ss", "sr", "ticket_number") + channelChange("catalog", "cs", "cr", "order_number") +
		channelChange("web", "ws", "wr", "order_number") + `
		UPDATE inventory SET inv_quantity_on_hand = inv_quantity_on_hand + 50 WHERE (inv_date_sk + inv_item_sk) % 101 = @;
		UPDATE item SET i_current_price = i_current_price + 1, i_category = 'Books', i_manager_id = 1 WHERE i_item_sk % 89 = @;
		UPDATE customer SET c_last_name = 'Name @', c_current_addr_sk = 1 + c_current_addr_sk // 2 WHERE c_customer_sk % 97 = @;
		DELETE FROM customer WHERE c_customer_sk % 499 = 10 + @;
		UPDATE customer_address SET ca_state = 'GA', ca_city = 'Edgewood', ca_gmt_offset = -5 WHERE ca_address_sk % 103 = @;
		UPDATE store SET s_number_employees = s_number_employees + 1, s_company_name = 'Company @' WHERE s_store_sk = 1`,
}

// channelChange deletes, inserts and updates the sales and returns of one channel, given the prefixes of their columns.
func channelChange(channel, sales, returns, number string) string {
	return strings.NewReplacer("$channel", channel, "$s", sales, "$r", returns, "$n", number).Replace(`
		DELETE FROM $channel_sales WHERE $s_$n % 307 = @;
		DELETE FROM $channel_returns WHERE $r_$n % 307 = @;
		INSERT INTO $channel_sales SELECT * REPLACE ($s_$n + @0000000 AS $s_$n) FROM $channel_sales WHERE $s_$n % 293 = 10 + @ AND $s_$n < 10000000;
		INSERT INTO $channel_returns SELECT * REPLACE ($r_$n + @0000000 AS $r_$n) FROM $channel_returns WHERE $r_$n % 293 = 10 + @ AND $r_$n < 10000000;
		UPDATE $channel_sales SET $s_quantity = $s_quantity + 1, $s_sales_price = $s_sales_price + 1, $s_ext_sales_price = $s_ext_sales_price + 20,
			$s_net_profit = $s_net_profit - 5, $s_sold_date_sk = $s_sold_date_sk + 30 WHERE ($s_$n + $s_item_sk) % 211 = @;
		UPDATE $channel_returns SET $r_return_quantity = $r_return_quantity + 1, $r_net_loss = $r_net_loss + 5 WHERE ($r_$n + $r_item_sk) % 101 = @;`)
}

func TestTPCDS(t *testing.T) {
	testenv.Slow(t)
	tpcds.test(t, 0.01, 9)
}

// BenchmarkTPCDS reports the CPU time of the 99 transforms in a CDC round, with the planner choosing by cost, and in a batch run.
// An earlier CDC round builds the state.
func BenchmarkTPCDS(b *testing.B) {
	tpcds.with(b, *tpcdsScale, "auto", func(l *tpcLake) {
		l.timeAll(false)
		var cdc, batch time.Duration
		for b.Loop() {
			l.change()
			l.timeAll(false)
			l.change()
			cdc += l.timeAll(false)
			batch += l.timeAll(true)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(cdc.Seconds()/float64(b.N), "cdc-cpu-s")
		b.ReportMetric(batch.Seconds()/float64(b.N), "batch-cpu-s")
		b.ReportMetric(cdc.Seconds()/batch.Seconds(), "cdc/batch")
	})
}

// timeAll runs every query, and returns the CPU time that the process spent on them.
func (l *tpcLake) timeAll(batch bool) time.Duration {
	options := tpcOptions
	options.Batch = batch
	before := processCPU(l.tb)
	for i := range l.queries {
		l.step(harness.Name, tpcOutput(i), options, firstClock)
	}
	return processCPU(l.tb) - before
}

func processCPU(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	require.NoError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
