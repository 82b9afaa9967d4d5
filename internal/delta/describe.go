package delta

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
)

// statsColumns is how many columns get statistics, counting the members of structs.
const statsColumns = 32

// Describe returns the statistics of a Parquet file that holds the columns s. A bound that the footer does not prove is left out.
func Describe(footer *parquet.Footer, s schema.Schema) string {
	d := describer{footer: footer, duckDB: strings.HasPrefix(footer.CreatedBy, "DuckDB")}
	d.stats.set([]string{"numRecords"}, strconv.FormatInt(footer.NumRows, 10))
	for _, section := range []string{"minValues", "maxValues", "nullCount"} {
		d.stats.set([]string{section}, "")
	}
	d.fields(nil, s)
	return d.stats.String()
}

type describer struct {
	footer *parquet.Footer
	// DuckDB always counts NULLs, and gives no bounds to a column chunk with a NaN. Other writers may just skip NaNs.
	duckDB  bool
	stats   statsTree
	columns int
}

func (d *describer) fields(parent []string, fields schema.Schema) {
	for _, f := range fields {
		path := append(slices.Clip(parent), f.Name)
		if f.Type.Kind == schema.Struct {
			d.fields(path, f.Type.Fields)
			continue
		}
		if d.columns++; d.columns > statsColumns {
			return
		}
		if leaves := d.footer.Under(path...); !f.Type.Nested() && len(leaves) == 1 && leaves[0].Repeated == 0 && len(leaves[0].Path) == len(path) {
			d.column(leaves[0], f.Type)
		}
	}
}

func (d *describer) column(l parquet.Leaf, t schema.Type) {
	stored := storedTypeOf(l)
	bounded := stored.is(t) && (d.duckDB || !stored.floating())
	var nulls int64
	var lows, highs []parquet.Value
	for i := range d.footer.RowGroups {
		group := &d.footer.RowGroups[i]
		stats := l.Chunk(group).Statistics
		if !d.duckDB && stats.NullCount == 0 && stats.MaxValue == nil && group.NumRows > 0 {
			return // the chunk may have no statistics at all
		}
		if nulls += stats.NullCount; stats.NullCount == group.NumRows {
			continue
		}
		low, hasLow := l.Plain(stats.MinValue)
		high, hasHigh := l.Plain(stats.MaxValue)
		// Any NaN or infinity rules out both bounds.
		bounded = bounded && hasLow && hasHigh && stored.bound(low, false) != "" && stored.bound(high, true) != ""
		lows, highs = append(lows, low), append(highs, high)
	}
	d.stats.set(slices.Concat([]string{"nullCount"}, l.Path), strconv.FormatInt(nulls, 10))
	if bounded && len(lows) > 0 {
		d.stats.set(slices.Concat([]string{"minValues"}, l.Path), stored.bound(slices.MinFunc(lows, stored.compare), false))
		d.stats.set(slices.Concat([]string{"maxValues"}, l.Path), stored.bound(slices.MaxFunc(highs, stored.compare), true))
	}
}

// is reports whether the column holds the Delta type, and that type has bounds.
func (t storedType) is(want schema.Type) bool {
	switch want.Kind {
	case schema.String:
		return t.text
	case schema.Date:
		return t.date
	case schema.Decimal:
		return t.decimal && t.scale == want.Scale
	case schema.Timestamp, schema.TimestampNTZ:
		return t.unit > 0 && t.utc == (want.Kind == schema.Timestamp)
	case schema.Float:
		return t.physical == format.Float
	case schema.Double:
		return t.physical == format.Double
	default:
		return want.Integral() && (t == storedType{physical: format.Int32} || t == storedType{physical: format.Int64})
	}
}

func (t storedType) compare(a, b parquet.Value) int {
	switch {
	case t.text:
		return strings.Compare(a.Bytes, b.Bytes)
	case t.floating():
		return cmp.Compare(t.float(a), t.float(b))
	}
	return t.number(a).Cmp(t.number(b))
}
