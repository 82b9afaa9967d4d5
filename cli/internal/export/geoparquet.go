// Package export writes rows with geometries in the formats of GIS programs.
package export

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

const wgs84 = 4326

func geometriesOf(columns schema.Schema) schema.Schema {
	return slices.DeleteFunc(slices.Clone(columns), func(f schema.Field) bool {
		_, ok := f.SRID()
		return !ok
	})
}

// MarkGeoParquet makes GeoParquet 1.1 of a Parquet file with those columns, if any is a geometry. It warns of what other programs will miss.
func MarkGeoParquet(ctx context.Context, session engine.Session, path string, columns schema.Schema) (warnings []string, err error) {
	if columns = geometriesOf(columns); len(columns) == 0 {
		return nil, nil
	}
	rows, err := session.Scan(ctx, engine.Plain(columns, path))
	if err != nil {
		return nil, err
	}
	described := map[string]any{}
	for _, f := range columns {
		types, err := typesIn(ctx, session, rows, f)
		if err != nil {
			return nil, err
		}
		column := map[string]any{"encoding": "WKB", "geometry_types": append([]string{}, slices.Sorted(maps.Keys(types))...)}
		if types[beyondStandard] {
			column["geometry_types"] = []string{}
			warnings = append(warnings, fmt.Sprintf("column %q has measures or damaged geometries, which GeoParquet 1.1 does not provide for: other programs may refuse them", f.Name))
		}
		// Without a crs a column is in longitude and latitude, and with null in an unknown system.
		if srid, _ := f.SRID(); srid != wgs84 {
			definition := geometry.PROJJSON(srid)
			if column["crs"] = definition; definition == nil && srid != 0 {
				column["atlas_srid"] = srid
				warnings = append(warnings, fmt.Sprintf("Atlas has no definition of EPSG:%d, so other programs will see column %q in an unknown reference system: assign it there", srid, f.Name))
			}
		}
		described[f.Name] = column
	}
	geo, err := json.Marshal(map[string]any{"version": "1.1.0", "primary_column": columns[0].Name, "columns": described})
	if err != nil {
		return nil, err
	}
	return warnings, parquet.Annotate(path, "geo", string(geo))
}

// typesIn returns the types of a column's geometries, which their first five bytes tell.
func typesIn(ctx context.Context, session engine.Session, rows string, f schema.Field) (map[string]bool, error) {
	types := map[string]bool{}
	query := fmt.Sprintf("SELECT DISTINCT hex(%[1]s[1:5]) FROM (%[2]s) AS t WHERE %[1]s IS NOT NULL", sqltext.Name(f.Name), rows)
	return types, session.Query(ctx, query, func(row []*string) error {
		start, err := hex.DecodeString(*row[0])
		types[typeOf(start)] = true
		return err
	})
}

const beyondStandard = ""

var typeNames = map[uint32]string{1: "Point", 2: "LineString", 3: "Polygon", 4: "MultiPoint", 5: "MultiLineString", 6: "MultiPolygon", 7: "GeometryCollection"}

func typeOf(wkb []byte) string {
	const withZ = 1000
	if len(wkb) < 5 {
		return beyondStandard
	}
	code := binary.LittleEndian.Uint32(wkb[1:])
	if wkb[0] == 0 {
		code = binary.BigEndian.Uint32(wkb[1:])
	}
	if name, ok := typeNames[code-withZ]; ok {
		return name + " Z"
	}
	return typeNames[code]
}
