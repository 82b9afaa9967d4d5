// Package airspace keeps one table of restricted airspace, gold.airspace, from two pipelines that each own a slice of it.
// A third finds where the two kinds of zone overlap.
package airspace

import (
	"embed"
	"io/fs"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
)

// altitude is a value in a unit (ft, m or FL) above a reference (AGL, AMSL or STD).
const altitude = "STRUCT(value DOUBLE, unit VARCHAR, ref VARCHAR)"

// Airfields draws a zone around each of the aviation pipeline's runways that has a position.
var Airfields = pipeline.Pipeline{
	Name: "airspace-airfields",
	Blocks: []pipeline.Block{
		blocks.GoTransform{
			From: "silver.runways",
			Select: []string{
				"id", "airport_ident", "le_ident", "he_ident", "length_ft",
				"le_longitude_deg", "le_latitude_deg", "he_longitude_deg", "he_latitude_deg",
			},
			Func:    runwayZones,
			Version: "1",
			Columns: []blocks.Column{
				{Name: "kind", Type: "VARCHAR"},
				{Name: "uuid", Type: "VARCHAR"},
				{Name: "name", Type: "VARCHAR"},
				{Name: "floor", Type: altitude},
				{Name: "ceiling", Type: altitude},
				{Name: "geometry", Type: "GEOMETRY(4326)"},
			},
			Into: slice(airfieldKind),
		},
		replica,
	},
}

// NoFly reads no-fly zones from GeoJSON files under --source. A zone whose update is invalid stays as it last was,
// since dropping it would lift a restriction.
var NoFly = pipeline.Pipeline{
	Name:   "airspace-no-fly",
	Sample: sample(),
	Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.GeoJSON{Path: "*.geojson*", DropZ: true},
			Into: pipeline.Table{Name: "bronze.no_fly", Key: []string{"uuid"}},
			Columns: []source.Column{
				{Name: "uuid", Type: "VARCHAR"},
				{Name: "name", Type: "VARCHAR", Optional: true},
				{Name: "floor", Type: altitude},
				{Name: "ceiling", Type: altitude},
				{Name: "geometry", Type: "GEOMETRY(4326)"},
			},
		},
		blocks.Validate{
			From: "bronze.no_fly",
			Into: pipeline.Table{Name: "silver.no_fly", Key: []string{"uuid"}},
			Checks: []check.Check{
				check.NotNull("uuid"),
				check.ValidGeometry("geometry").KeepLastGood(),
				check.Func("geometry is an area", "1", areas).KeepLastGood(),
				check.SQL("floor is an altitude", isAltitude("floor")).KeepLastGood(),
				check.SQL("ceiling is an altitude", isAltitude("ceiling")).KeepLastGood(),
				// Altitudes above different references cannot be compared without the terrain and the pressure.
				check.SQL("ceiling is above floor", "(floor.ref = ceiling.ref AND "+feet("ceiling")+" <= "+feet("floor")+") IS NOT TRUE").KeepLastGood(),
			},
		},
		blocks.Transform{
			SQL:  `SELECT 'no_fly' AS kind, uuid, name, floor, ceiling, geometry FROM silver.no_fly`,
			Into: slice("no_fly"),
		},
		replica,
	},
}

// Conflicts lists the airfield zones that share ground with a no-fly zone. It leaves the altitudes to the reader, since
// those above different references cannot be compared.
var Conflicts = pipeline.Pipeline{
	Name: "airspace-conflicts",
	Blocks: []pipeline.Block{
		blocks.Transform{
			SQL: `
				SELECT airfield.uuid AS airfield_uuid, airfield.name AS airfield, airfield.ceiling AS airfield_ceiling,
					no_fly.uuid AS no_fly_uuid, no_fly.name AS no_fly, no_fly.floor AS no_fly_floor,
					ST_Intersection(airfield.geometry, no_fly.geometry) AS geometry,
					round(ST_Area_Meters(ST_Intersection(airfield.geometry, no_fly.geometry)) / 1e6, 3) AS square_km
				FROM gold.airspace AS airfield
				JOIN gold.airspace AS no_fly ON ST_Intersects(airfield.geometry, no_fly.geometry)
				WHERE airfield.kind = 'airfield' AND no_fly.kind = 'no_fly'`,
			Into:        pipeline.Table{Name: "gold.airspace_conflicts", Key: []string{"airfield_uuid", "no_fly_uuid"}},
			Incremental: true,
		},
	},
}

// Both pipelines replicate the whole table. The position is the target's, so each change is loaded once.
var replica = blocks.Replicate{From: "gold.airspace", To: sink.Database{Table: "airspace"}}

func slice(kind string) pipeline.Table {
	return pipeline.Table{
		Name: "gold.airspace", Key: []string{"kind", "uuid"}, PartitionBy: []string{"kind"},
		Slice: pipeline.Slice{Column: "kind", Values: []string{kind}},
	}
}

func isAltitude(column string) string {
	return "isfinite(" + column + ".value) AND " + column + ".unit IN ('ft', 'm', 'FL') AND " + column + ".ref IN ('AGL', 'AMSL', 'STD')"
}

func feet(column string) string {
	return column + ".value * CASE " + column + ".unit WHEN 'm' THEN 1 / 0.3048 WHEN 'FL' THEN 100 ELSE 1 END"
}

// The sample's zones are invented.
//
//go:embed sample
var embedded embed.FS

func sample() fs.FS {
	files, err := fs.Sub(embedded, "sample")
	if err != nil {
		panic(err)
	}
	return files
}
