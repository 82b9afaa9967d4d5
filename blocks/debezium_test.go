package blocks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/testkit/harness"
)

var debezium = blocks.Changes{Envelope: "debezium"}

func message(op, row, origin string) string {
	before, after := "null", row
	if op == "d" {
		before, after = after, before
	}
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{%s},"op":%q,"ts_ms":1}`+"\n", before, after, origin, op)
}

func TestDebeziumMessages(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, changesOf(everyJSON, debezium))
	deliverReported(t, l, "changes-envelope/1.jsonl")
	requireRows(t, l, "2|b")

	// A transaction that began earlier commits later.
	l.Deliver("2.jsonl", message("u", `{"id":2,"v":"c"}`, `"lsn":30,"sequence":"[\"20\",\"30\"]"`)+"null\n"+`{"schema":null,"payload":null}`+"\n")
	requireRows(t, l, "2|c")
	l.Deliver("3.jsonl", message("c", `{"id":3,"v":"d"}`, `"lsn":25,"sequence":"[\"31\",\"25\"]"`))
	assert.Equal(t, "changes", requireRows(t, l, "2|c", "3|d").Strategy)
	l.Deliver("4.jsonl", "null\n")
	requireRows(t, l, "2|c", "3|d")

	for content, want := range map[string]string{
		message("t", "null", `"lsn":40`):     "truncated",
		message("c", `{"id":4}`, `"gtid":1`): "no log position",
		`{"id":4,"__op":"c"}`:                "leave out Envelope",
		message("c", `{"id":4}`, `"lsn":41,"table":"a"`) + message("c", `{"id":4}`, `"lsn":42,"table":"b"`): "deliver each table's apart",
	} {
		l.Deliver("5.jsonl", content)
		requireRejected(t, l, want)
	}
}

func TestDebeziumOrdersByEachLogsPosition(t *testing.T) {
	t.Parallel()
	for _, origins := range [][2]string{
		{`"file":"bin.000009","pos":900,"row":1`, `"file":"bin.000010","pos":4,"row":0`},
		{`"commit_lsn":"00000027:000007f8:0005","change_lsn":null`, `"commit_lsn":"00000027:00000800:0002","change_lsn":"00000027:00000800:0001"`},
		{`"commit_lsn":"00000000:0000150f:0000000000048fca"`, `"commit_lsn":"00000000:00001510:0000000000000001"`},
		{`"scn":"999"`, `"scn":"998","commit_scn":"1000"`},
		{`"ts_ms":9,"lsn":2`, `"ts_ms":10,"lsn":1`},
	} {
		changes := debezium
		if origins[0][1:3] == "ts" {
			changes.OrderBy = "source.ts_ms"
		}
		l := harness.Of(t, changesOf(everyJSON, changes))
		l.Deliver("1.json", message("u", `{"id":1,"op":"new"}`, origins[1])+message("r", `{"id":1,"op":"old"}`, origins[0]))
		l.Run()
		assert.Equal(t, []string{"1|new"}, l.Rows("raw"), origins[0])
	}
}

const (
	encodedRow = `{"id":1,"day":19753,"at":1706702400123456,"price":"/s4=","ratio":{"scale":3,"value":"BNI="},"blob":"AP8=","tags":["a"],` +
		`"place":{"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":4326},"opens":32400000000}`
	unchangedRow = `{"id":1,"day":-1,"at":null,"price":null,"ratio":null,"blob":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==","tags":["__debezium_unavailable_value"],` +
		`"place":{"wkb":"AQEAACDmEAAAAAAA/IPXl8EAAAD8g9eXwQ==","srid":4326},"opens":null}`
	rowSchema = `{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"int32"},
		{"field":"day","type":"int32","name":"io.debezium.time.Date"},{"field":"at","type":"int64","name":"io.debezium.time.MicroTimestamp"},
		{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"10"}},
		{"field":"ratio","type":"struct","name":"io.debezium.data.VariableScaleDecimal"},{"field":"blob","type":"bytes"},
		{"field":"tags","type":"array","items":{"type":"string"}},{"field":"place","type":"struct","name":"io.debezium.data.geometry.Geometry"},
		{"field":"opens","type":"int64","name":"io.debezium.time.MicroTime"}]}]}`
)

func TestDebeziumEncodings(t *testing.T) {
	t.Parallel()
	columns := []source.Column{
		{Name: "day", Type: "DATE"}, {Name: "price", Type: "DECIMAL(10,2)"}, {Name: "ratio", Type: "DECIMAL(38,9)"}, {Name: "blob", Type: "BLOB"},
		{Name: "place", Type: "GEOMETRY(4326)"}, {Name: "at", Type: "TIMESTAMP"},
	}
	bare, wrapped := harness.Of(t, changesOf(everyJSON, debezium, columns...)), harness.Of(t, changesOf(everyJSON, debezium))
	for i, c := range []struct{ row, want string }{
		{encodedRow, "2024-01-31|2024-01-31 12:00:00.123456|-3.06|1.234000000|00FF|[a]|0101000000000000000000F03F0000000000000040"},
		{unchangedRow, "1969-12-31|NULL|NULL|NULL|00FF|[a]|0101000000000000000000F03F0000000000000040"},
	} {
		name, payload := fmt.Sprint(i, ".json"), message("u", c.row, fmt.Sprint(`"lsn":`, i+1))
		bare.Deliver(name, payload)
		wrapped.Deliver(name, `{"schema":`+rowSchema+`,"payload":`+payload+"}")
		if i == 0 {
			requireRejected(t, bare, `Layout "unixmilli"`)
			columns[5].Layout = "unixmicro"
			bare.Use(changesOf(everyJSON, debezium, columns...))
		}
		for _, l := range []*harness.Lake{bare, wrapped} {
			l.Run()
			assert.Equal(t, []string{c.want}, l.Rows("raw", "day", `"at"`, "price", "ratio", "hex(blob)", "tags", "hex(place)"))
		}
		assert.Equal(t, []string{[]string{"09:00:00", "NULL"}[i]}, wrapped.Rows("raw", "opens"))
	}
	bare.Deliver("2.json", message("u", `{"id":1,"price":"1234"}`, `"lsn":3`))
	requireRejected(t, bare, "may be digits or base64")
}

func TestDebeziumFloatThatWidens(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, changesOf(everyJSON, debezium))
	for i, kind := range []string{"float", "double"} {
		l.Deliver(fmt.Sprint(i, ".json"), fmt.Sprintf(`{"schema":{"fields":[{"field":"after","fields":[{"field":"f","type":%q}]}]},"payload":%s}`,
			kind, message("c", fmt.Sprintf(`{"id":%d,"f":1.1}`, i), fmt.Sprint(`"lsn":`, i+1))))
		l.Run()
	}
	requireRows(t, l, "0|1.100000023841858", "1|1.1")
}
