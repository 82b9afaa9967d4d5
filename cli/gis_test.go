package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

const placesCSV = `id;a "name;ratio;price;at;raw;tags;geometry
9007199254740993;Zoë <"b">;NaN;12345678901234567890.12;2024-01-31 10:00:00.123456Z;\x00ff5c;["a"];POLYGON((0 0,4 0,4 4,0 0),(2 1,3 2,3 1,2 1))
2;007;0.1;0.10;;;;01e9030000343333333333d33f95d626e80b2e113e0000000000000840
3;;;;;;;
`

func placeColumns(geometry string) []source.Column {
	return []source.Column{
		{Name: "id", Type: "BIGINT"}, {Name: `a "name`, Type: "VARCHAR"}, {Name: "ratio", Type: "DOUBLE"}, {Name: "price", Type: "DECIMAL(22,2)"},
		{Name: "at", Type: "TIMESTAMPTZ"}, {Name: "raw", Type: "BLOB"}, {Name: "tags", Type: "VARCHAR[]"}, {Name: "geometry", Type: geometry},
	}
}

func loaded(t *testing.T, from source.Source, columns []source.Column, content string) *harness.Lake {
	l := harness.Of(t, blocks.Ingest{From: from, Into: pipeline.Table{Name: "places"}, Columns: columns})
	l.Deliver("f", content)
	l.Run()
	return l
}

func places(t *testing.T, geometry string) *harness.Lake {
	return loaded(t, source.CSV{Path: "f", Delimiter: ";", Quote: "none", DecimalMark: "."}, placeColumns(geometry), placesCSV)
}

// exported returns the file's path and content, and what the command printed. The content is "" if it failed.
func exported(t *testing.T, l *harness.Lake, name string, args ...string) (path, content, printed string) {
	path = filepath.Join(t.TempDir(), name)
	out, failure := exec.CommandContext(t.Context(), "atlas", append(args, "--lake", l.URI, "--out", path)...).CombinedOutput()
	written, err := os.ReadFile(path)
	require.Equal(t, failure == nil, err == nil, string(out))
	return path, string(written), string(out)
}

func TestGeoParquetLoadsBack(t *testing.T) {
	t.Parallel()
	for geometry, crs := range map[string]string{
		"GEOMETRY(4326)": `^$`, "GEOMETRY(0)": `^null$`, "GEOMETRY(27700)": `^null$`, "GEOMETRY(25832)": `"name":"ETRS89 / UTM zone 32N"`,
	} {
		l := places(t, geometry)
		path, content, printed := exported(t, l, "a.parquet", "sql", "FROM places")
		require.Equal(t, geometry == "GEOMETRY(27700)", printed != "", printed)
		footer, err := parquet.LocalFooter(path)
		require.NoError(t, err)
		var geo struct {
			Version string
			Primary string `json:"primary_column"`
			Columns map[string]map[string]json.RawMessage
		}
		require.NoError(t, json.Unmarshal([]byte(footer.KeyValueMetadata[0].Value), &geo))
		require.Equal(t, "1.1.0", geo.Version)
		require.JSONEq(t, `["Point Z","Polygon"]`, string(geo.Columns[geo.Primary]["geometry_types"]))
		require.Regexp(t, crs, string(geo.Columns[geo.Primary]["crs"]))
		back := loaded(t, source.Parquet{Path: "f"}, nil, content)
		require.Equal(t, l.Snapshot("places").Schema.String(), back.Snapshot("places").Schema.String())
		require.Equal(t, l.Rows("places"), back.Rows("places"))
	}
}

func TestGeoJSONLoadsBack(t *testing.T) {
	t.Parallel()
	l := places(t, "GEOMETRY(4326)")
	_, content, _ := exported(t, l, "a.GeoJSON", "table", "read", "places")
	require.True(t, json.Valid([]byte(content)), content)
	require.Equal(t, l.Rows("places"), loaded(t, source.GeoJSON{Path: "f"}, placeColumns("GEOMETRY(4326)"), content).Rows("places"))

	for query, want := range map[string]string{
		"FROM places WHERE false":                            `"features":\[\s*\]`,
		"SELECT 'POLYGON((0 0,0 1,1 1,0 0))'::GEOMETRY AS g": `\[\[\[0,0\],\[1,1\],\[0,1\],\[0,0\]\]\]`,
		"SELECT id FROM places":                              "needs a geometry column",
		"SELECT geometry, geometry AS b FROM places":         "has one geometry",
		"SELECT 'POINT(500000 1)'::GEOMETRY AS g":            "row 1: .*ST_Transform",
		"SELECT 'POINT M (1 2 3)'::GEOMETRY AS g":            "has measures",
	} {
		_, content, printed := exported(t, l, "a.geojson", "sql", query)
		require.Regexp(t, want, content+printed)
	}
	_, content, printed := exported(t, l, "a.geojson", "sql",
		`SELECT geometry, [{'a b': [raw, NULL]}, NULL] AS list, MAP {raw: {'n': 1, 'b': raw}} AS map FROM places WHERE raw IS NOT NULL`)
	require.Contains(t, content, `{"list":[{"a b":["\\x00FF5C",null]},null],"map":{"\\x00FF5C":{"n":1,"b":"\\x00FF5C"}}}`, printed)
	_, _, printed = exported(t, places(t, "GEOMETRY(3857)"), "a.geojson", "table", "read", "places")
	require.Regexp(t, "EPSG:3857.*ST_Transform", printed)
}

func TestGeoParquetWithoutRowsOrWithMeasures(t *testing.T) {
	t.Parallel()
	l := harness.New(t)
	_, content, _ := exported(t, l, "a.parquet", "sql", "SELECT 'POINT(1 2)'::GEOMETRY AS g WHERE false")
	require.Contains(t, content, `"geometry_types":[]`)
	_, content, printed := exported(t, l, "a.parquet", "sql", "SELECT 'POINT M (1 2 3)'::GEOMETRY AS g")
	require.Contains(t, content, `"geometry_types":[]`)
	require.Contains(t, printed, "has measures")
}

func TestInspectKnowsGISFiles(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"zones.shp": "source.Shapefile", "zones.gpkg.gz": "source.GeoPackage"} {
		out, err := exec.CommandContext(t.Context(), "atlas", "inspect", "../blocks/source/testdata/gis/"+name).CombinedOutput()
		require.NoError(t, err, string(out))
		require.Regexp(t, `(?s)reference system +EPSG:25832.*`+want, string(out))
	}
}
