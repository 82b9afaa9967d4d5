package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
)

// MaxName is the length in bytes above which PostgreSQL silently cuts a name short.
const MaxName = 63

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// types are spelt as format_type does. The first is the one that Atlas makes, and the others hold
// the same values without rounding, so a column that has one of them keeps it.
var types = map[schema.Kind][]string{
	schema.Boolean:      {"boolean"},
	schema.Byte:         {"smallint", "integer", "bigint"},
	schema.Short:        {"smallint", "integer", "bigint"},
	schema.Integer:      {"integer", "bigint"},
	schema.Long:         {"bigint"},
	schema.Float:        {"real"},
	schema.Double:       {"double precision"},
	schema.String:       {"text", "character varying"},
	schema.Binary:       {"bytea"},
	schema.Date:         {"date"},
	schema.Timestamp:    {"timestamp with time zone", "timestamp(6) with time zone"},
	schema.TimestampNTZ: {"timestamp without time zone", "timestamp(6) without time zone"},
	schema.Array:        {"jsonb"},
	schema.Map:          {"jsonb"},
	schema.Struct:       {"jsonb"},
}

func checkNames(s schema.Schema) error {
	for _, f := range s {
		if len(f.Name) > MaxName {
			return fault.Usage.Errorf("the column name %q is longer than PostgreSQL's %d bytes: rename it in a Transform", f.Name, MaxName)
		}
		if slices.Contains(systemColumns, f.Name) {
			return fault.Usage.Errorf("PostgreSQL keeps the column name %q for itself: rename it in a Transform", f.Name)
		}
	}
	return nil
}

// columnType returns the type that a column needs, given the one that it has or "".
// A geometry column with a declared SRID also has fixed dimensions, so Z or M values need a plain one.
func columnType(f schema.Field, has string, beyondXY bool) string {
	allowed := types[f.Type.Kind]
	if f.Type.Kind == schema.Decimal {
		allowed = []string{fmt.Sprintf("numeric(%d,%d)", f.Type.Precision, f.Type.Scale), "numeric"}
	}
	if srid, ok := f.SRID(); ok {
		flat := fmt.Sprintf("geometry(Geometry,%d)", srid)
		switch {
		case has == flat && beyondXY:
			return "geometry"
		case strings.HasPrefix(has, "geometry(") && (strings.HasSuffix(has, fmt.Sprintf(",%d)", srid)) || srid == 0 && !strings.Contains(has, ",")):
			return has // Such as geometry(Point,4326).
		case srid == 0 || beyondXY:
			return "geometry"
		}
		allowed = []string{flat, "geometry"}
	}
	if slices.Contains(allowed, has) {
		return has
	}
	return allowed[0]
}

// beyondXY returns the geometry columns in which the load has a Z or M coordinate.
func beyondXY(ctx context.Context, load sink.Load) (map[string]bool, error) {
	found := map[string]bool{}
	if !slices.ContainsFunc(load.Schema, isGeometry) {
		return found, nil
	}
	return found, records.Read(ctx, load.Upserts, load.Schema, func(rec arrow.Record) error {
		for i, f := range load.Schema {
			if !isGeometry(f) {
				continue
			}
			column := rec.Column(i).(*array.Binary)
			for row := range column.Len() {
				if column.IsValid(row) && hasZOrM(column.Value(row)) {
					found[f.Name] = true
				}
			}
		}
		return nil
	})
}

func isGeometry(f schema.Field) bool {
	_, ok := f.SRID()
	return ok
}

// hasZOrM reads the type code of WKB. ISO adds thousands to it, and PostGIS's dialect sets its two top bits.
func hasZOrM(wkb []byte) bool {
	if len(wkb) < 5 {
		return false
	}
	code := binary.LittleEndian.Uint32(wkb[1:])
	if wkb[0] == 0 {
		code = binary.BigEndian.Uint32(wkb[1:])
	}
	return code&0xC0000000 != 0 || code&0x0FFFFFFF >= 1000
}
