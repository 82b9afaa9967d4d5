package source_test

import (
	"compress/gzip"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	delivery "github.com/atlas/atlas/internal/source"
)

var anyGeoPackage = source.GeoPackage{Path: "*.gpkg"}

// editedPackage runs statements on GDAL's file, and leaves it open.
func editedPackage(t *testing.T, statements string) (delivery.Env, *sql.DB) {
	packed, err := gzip.NewReader(strings.NewReader(fixture(t, "zones.gpkg.gz")))
	require.NoError(t, err)
	content, err := io.ReadAll(packed)
	require.NoError(t, err)
	env := tree{"a.gpkg": string(content)}.env(t)
	db, err := sql.Open("sqlite3", filepath.Join(env.Root, "a.gpkg")+"?_synchronous=OFF")
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(statements)
	require.NoError(t, err)
	return env, db
}

func TestGeoPackage(t *testing.T) {
	got := read(t, source.GeoPackage{Path: "f"}, one(fixture(t, "zones.gpkg.gz")), inferred)
	require.Equal(t, "fid long, id long, name string, height double, since date, geometry geometry(25832)", got.columns)
	require.Equal(t, []string{"1|1|Zürich|12345.6789|2024-02-29|POLYGON((0 0,4 0,4 4,0 4,0 0),(1 1,1 2,2 2,1 1))", "2|" + zoneRows[1], "3|" + zoneRows[2]}, asWKT(got))
}

func TestGeoPackageLayers(t *testing.T) {
	env, db := editedPackage(t, `CREATE TABLE "my ""notes" (ok BOOLEAN, at DATETIME, raw BLOB, code TEXT(3));
		INSERT INTO "my ""notes" VALUES (1, '2024-01-31T10:00:00.250+01:00', x'00ff', '01');
		INSERT INTO gpkg_contents (table_name, data_type) VALUES ('my "notes', 'attributes')`)
	require.Len(t, readIn(t, env, anyGeoPackage, inferred).rows, 3)
	require.Equal(t, []string{"true|2024-01-31 09:00:00.25|00ff|01"}, readIn(t, env, source.GeoPackage{Path: "*", Layer: `My "notes`}, inferred).rows)
	_, err := db.Exec(`CREATE VIEW v AS SELECT * FROM zones; INSERT INTO gpkg_contents (table_name, data_type) VALUES ('v', 'features')`)
	require.NoError(t, err)
	for layer, message := range map[string]string{"": `set Layer to one of "my \"notes", "v", "zones"`, "x": `no layer "x"`, "v": "is a view"} {
		_, err = stageIn(t, env, source.GeoPackage{Path: "*", Layer: layer}, inferred)
		requireFault(t, fault.Rejected, err, message)
	}
}

func TestGeoPackageValues(t *testing.T) {
	const system, nan, one = "e8640000", "000000000000f87f", "3ff0000000000000"
	env, _ := editedPackage(t, `DELETE FROM zones; INSERT INTO zones (since, geom) VALUES
		(NULL, x'47500011`+system+`0101000000`+nan+nan+`'),
		(NULL, x'47500004000064e8`+strings.Repeat(one, 6)+`00000003e9`+one+one+one+`'),
		(NULL, x'47500001`+system+`010800000000000000'),
		(NULL, x'47500001e61000000101000000`+nan+nan+`'),
		(NULL, x'47500009`+system+`00'),
		('someday', NULL)`)
	got := readIn(t, env, anyGeoPackage, delivery.Request{Quarantine: true})
	require.Equal(t, []string{"4|NULL|NULL|NULL|NULL|POINT EMPTY", "5|NULL|NULL|NULL|NULL|POINT Z (1 1 1)"}, asWKT(got))
	for i, reason := range []string{"is a curve", "reference system 4326", "cut short", "someday"} {
		require.Contains(t, got.unfit[i], reason)
	}
	require.Contains(t, asWKT(readIn(t, env, source.GeoPackage{Path: "*", DropZ: true}, delivery.Request{Quarantine: true}))[1], "POINT(1 1)")
}

func TestWGS84WithHeights(t *testing.T) {
	env, _ := editedPackage(t, `UPDATE gpkg_spatial_ref_sys SET organization_coordsys_id = 4979 WHERE srs_id = 25832`)
	files := zones(t, tree{"zones.prj": `GEOGCS["WGS_1984_3D",PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433],LINUNIT["Meter",1.0]]`})
	for srid, column := range map[int]string{0: "geometry(4326)", 4326: "geometry(4326)", 4979: "geometry(4979)"} {
		require.Contains(t, readIn(t, env, source.GeoPackage{Path: "*", SRID: srid}, inferred).columns, column)
		require.Contains(t, read(t, source.Shapefile{Path: "*.shp", SRID: srid}, files, inferred).columns, column)
	}
}

func TestGeoPackagesThatAreRefused(t *testing.T) {
	env, db := editedPackage(t, `PRAGMA journal_mode = WAL; UPDATE gpkg_spatial_ref_sys SET organization = 'NONE', definition = 'undefined', srs_name = 'Site grid'`)
	_, err := stageIn(t, env, anyGeoPackage, inferred)
	requireFault(t, fault.Rejected, err, "still in a.gpkg-wal")
	require.NoError(t, db.Close())
	_, err = stageIn(t, env, anyGeoPackage, inferred)
	requireFault(t, fault.Rejected, err, `"Site grid"`, "set SRID")
	require.Contains(t, readIn(t, env, source.GeoPackage{Path: "*", SRID: 2056}, inferred).columns, "geometry(2056)")
	content, err := os.ReadFile(filepath.Join(env.Root, "a.gpkg"))
	require.NoError(t, err)
	for _, damaged := range []string{string(content[:len(content)-4096]), string(content[:len(content)-10]), "a,b\n", ""} {
		rejected(t, source.GeoPackage{Path: "*", SRID: 2056}, tree{"a.gpkg": damaged}, inferred, "cut short")
	}
}
