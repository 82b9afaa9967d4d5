package engine

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// Fields returns the columns of the scan's result.
func (s Scan) Fields() schema.Schema {
	fields := sqltext.Map(s.Columns, func(c ScanColumn) schema.Field { return c.Field })
	if s.RowIDs {
		fields = append(fields, schema.Field{Name: RowID, Type: schema.Of(schema.Long)})
	}
	return fields
}

// ByMask sorts the files by the bitmap that selects their rows. A file with both is left with a smaller Only.
func (s Scan) ByMask() (whole, only, except []ScanFile) {
	for _, f := range s.Files {
		switch {
		case f.Only != nil:
			if f.Except != nil {
				f.Only = roaring64.AndNot(f.Only, f.Except)
			}
			only = append(only, f)
		case f.Except != nil:
			except = append(except, f)
		default:
			whole = append(whole, f)
		}
	}
	return whole, only, except
}

// FirstRowID is the RowID of the first row of the file with that ID.
func FirstRowID(file int) int64 { return int64(file) << RowBits }

// SameForAll reports whether the expressions, one for each file of a scan, are equal, so that the first can stand for all.
func SameForAll(perFile []string) bool {
	return !slices.ContainsFunc(perFile, func(v string) bool { return v != perFile[0] })
}

// PartitionText spells a column as the Delta protocol spells partition values.
func PartitionText(f schema.Field) string {
	name := sqltext.Name(f.Name)
	switch f.Type.Kind {
	case schema.Timestamp:
		return "strftime(" + name + ", '%Y-%m-%dT%H:%M:%S.%fZ')"
	case schema.TimestampNTZ:
		return "strftime(" + name + ", '%Y-%m-%d %H:%M:%S.%f')"
	case schema.Binary:
		return "decode(" + name + ")"
	case schema.Decimal:
		return `regexp_replace(CAST(` + name + ` AS VARCHAR), '^(-?)\.', '\10.')`
	case schema.Float, schema.Double:
		return "replace(replace(CAST(" + name + " AS VARCHAR), 'inf', 'Infinity'), 'nan', 'NaN')"
	default:
		return "CAST(" + name + " AS VARCHAR)"
	}
}
