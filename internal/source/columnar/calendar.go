package columnar

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/source/value"
)

// Spark 2, and later ones in their legacy mode, count the days before 15 October 1582 by the Julian calendar.

const (
	sparkVersion = "org.apache.spark.version"
	// firstGregorianDay is that day, counted from 1970.
	firstGregorianDay = -141427
	// Before 1900 the two modes also differ in the offsets of the writer's time zone.
	firstSafeSecond = -2208988800
)

// julian reports whether the file's dates and timestamps, or with int96 those of that type, are in the old calendar.
func (ft *footer) julian(int96 bool) bool {
	key, since := "org.apache.spark.legacyDateTime", "3.0.0"
	if int96 {
		key, since = "org.apache.spark.legacyINT96", "3.1.0"
	}
	version := ft.lookup(sparkVersion)
	return version != "" && version < since || slices.ContainsFunc(ft.KeyValueMetadata, func(kv format.KeyValue) bool { return kv.Key == key })
}

// mayBeJulian reports whether a column may hold a value that differs between the calendars.
func (ft *footer) mayBeJulian(l parquet.Leaf) bool {
	converted, isConverted := l.Element.ConvertedType.Get()
	var first int64
	switch {
	case l.Element.Type.V == format.Int96:
		return ft.julian(true)
	case !isConverted || !ft.julian(false):
		return false
	case converted == deprecated.Date:
		first = firstGregorianDay
	case converted == deprecated.TimestampMillis:
		first = firstSafeSecond * 1e3
	case converted == deprecated.TimestampMicros:
		first = firstSafeSecond * 1e6
	default:
		return false
	}
	// Spark shifts no timestamp without a zone.
	if t, ok := l.Element.LogicalType.Value.(*format.TimestampType); ok && !t.IsAdjustedToUTC {
		return false
	}
	return slices.ContainsFunc(ft.RowGroups, func(group format.RowGroup) bool {
		switch least := l.Chunk(&group).Statistics.MinValue; len(least) {
		case 4:
			return int64(int32(binary.LittleEndian.Uint32(least))) < first
		case 8:
			return int64(binary.LittleEndian.Uint64(least)) < first
		}
		return true
	})
}

// rebased gives a Julian date the year, month and day that its writer meant. An early timestamp is refused.
func rebased(get getter) getter {
	return func(a arrow.Array, i int) value.Value {
		v := get(a, i)
		if dates, ok := a.(*array.Date32); ok && dates.Value(i) < firstGregorianDay {
			return timeOf(fromJulian(int64(dates.Value(i))), time.DateOnly)
		} else if !ok && v.Text < "1900" {
			return value.Value{Kind: value.Broken, Text: "Spark wrote " + value.Quote(v.Text) + " in its legacy calendar, where a time before 1900 depends on the writer's zone: " +
				"have it written with the rebase mode CORRECTED"}
		}
		return v
	}
}

func fromJulian(day int64) time.Time {
	// The days are counted from 1 March of the Julian year 0, so that each four years end with their leap day.
	const sinceYearZero, cycle = 719470, 4*365 + 1
	day += sinceYearZero
	year := (4*day + 3) / cycle
	inYear := day - year*cycle/4
	month := (5*inYear + 2) / 153
	return time.Date(int(year), time.Month(month+3), int(inYear-(153*month+2)/5+1), 0, 0, 0, 0, time.UTC)
}
