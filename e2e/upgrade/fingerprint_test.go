package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// pinned checks a fingerprint against testdata/fingerprints.txt. Lakes hold those values, so no flag rewrites the file:
// a new kind of declaration gets a new line, and no line ever changes.
func pinned(t *testing.T, name, fingerprint string) {
	t.Helper()
	pins, err := os.ReadFile("testdata/fingerprints.txt")
	require.NoError(t, err)
	if line := name + ": " + fingerprint; !strings.Contains("\n"+string(pins), "\n"+line+"\n") {
		t.Errorf("this fingerprint is not the pinned one, so an upgrade would recompute users' tables:\n%s", line)
	}
}

func storedFingerprint(t *testing.T, l *harness.Lake, table string) string {
	t.Helper()
	stored, err := position.Read(l.Snapshot(table).Txns, harness.Name)
	require.NoError(t, err)
	return fmt.Sprint(stored.Definition)
}

func TestFingerprintsOfBlocks(t *testing.T) {
	emulatePubSub(t)
	l := harness.New(t, everyBlock(&loads{}))
	deliver(l, 1)
	for _, block := range l.Run().Runs[0].Blocks {
		for _, out := range block.Outputs {
			pinned(t, "table "+out.Name, storedFingerprint(t, l, out.Name))
		}
	}
	positions := l.Files("replicas/")
	require.Len(t, positions, 2)
	for name, content := range positions {
		var file struct {
			Target   string
			Position struct{ Definition int64 }
		}
		require.NoError(t, json.Unmarshal([]byte(content), &file))
		pinned(t, "sink "+file.Target, fmt.Sprint(file.Position.Definition, " in ", name))
	}
}

func TestFingerprintOfAClusteredTable(t *testing.T) {
	l := harness.Of(t, blocks.Transform{SQL: "SELECT 1 AS id", Into: pipeline.Table{Name: "gold.clustered", ClusterBy: []string{"id"}}})
	l.Run()
	pinned(t, "table gold.clustered", storedFingerprint(t, l, "gold.clustered"))
}

func TestFingerprintsOfChecks(t *testing.T) {
	l := harness.Of(t, sources...)
	for i, c := range checks {
		validate := blocks.Validate{From: "bronze.items", Into: keyed(fmt.Sprint("checked.n", i)), Checks: []check.Check{c}}
		l.Pipelines[0].Blocks = append(l.Pipelines[0].Blocks, validate)
	}
	deliver(l, 1)
	l.Run()
	for i, c := range checks {
		pinned(t, "check "+c.Definition().Name, storedFingerprint(t, l, fmt.Sprint("checked.n", i)))
	}
}

// An Ingest hashes its source's definition as it is.
func TestFingerprintsOfSources(t *testing.T) {
	nulls, header, reader := []string{"n/a", "-"}, []string{"a", "b"}, struct{ source.Reader }{}
	for name, s := range map[string]source.Source{
		"CSV":             source.CSV{Path: "a.csv"},
		"CSV in a bucket": source.CSV{Path: "gs://bucket/a/*.csv", Marker: "_SUCCESS"},
		"CSV at a URL":    source.CSV{Path: "https://example.com/a.csv?day=1", HeaderSecret: "HEADER"},
		"CSV with options": source.CSV{
			Path: "*.zip", Member: "*.csv", Delimiter: "\t", Encoding: "windows-1251", HeaderRow: 2, Header: header, Totals: source.SkipTotals,
			KeepSpaces: true, DecimalMark: ",", DateOrder: source.DayFirst, TimeZone: "Europe/Paris", NullTexts: nulls,
		},
		"CSV with a dialect": source.CSV{Path: "a.csv", Quote: "none", Escape: `\`, FirstRow: 3, Footer: 1},
		"XLSX with notes":    source.XLSX{Path: "a.xlsx", FirstRow: 3, Footer: source.NoFooter},
		"GeoJSON in pages":   source.GeoJSON{Path: "a.geojson", AllowPartial: true},
		"XLSX":               source.XLSX{Path: "a.xlsx"},
		"XLSX with options": source.XLSX{
			Path: "*.zip", Marker: "done", Member: "*.xlsx", Sheet: "Data", HeaderRow: 2, Header: header, Totals: source.KeepTotals,
			KeepSpaces: true, DecimalMark: ".", DateOrder: source.MonthFirst, TimeZone: "Asia/Tokyo", NullTexts: nulls,
		},
		"JSON": source.JSON{Path: "a.json"},
		"JSON with options": source.JSON{
			Path: "*.zip", Marker: "done", Member: "*.json", Records: "data.items", Encoding: "utf-16le",
			DecimalMark: ",", DateOrder: source.DayFirst, TimeZone: "UTC", NullTexts: nulls,
		},
		"GeoJSON": source.GeoJSON{Path: "a.geojson"},
		"GeoJSON with options": source.GeoJSON{
			Path: "*.zip", Marker: "done", Member: "*.json", DropZ: true, Encoding: "utf-8",
			DecimalMark: ".", DateOrder: source.MonthFirst, TimeZone: "UTC", NullTexts: nulls,
		},
		"Shapefile":               source.Shapefile{Path: "a.shp"},
		"Shapefile with options":  source.Shapefile{Path: "*.zip", Marker: "done", Member: "a.shp", SRID: 27700, DropZ: true, Encoding: "utf-8"},
		"GeoPackage":              source.GeoPackage{Path: "a.gpkg"},
		"GeoPackage with options": source.GeoPackage{Path: "a.gpkg", Layer: "roads", SRID: source.UnknownSRID, DropZ: true},
		"ArcGIS":                  source.ArcGIS{URL: "https://example.com/FeatureServer/0", TokenSecret: "TOKEN", PageSize: 10},
		"ArcGIS with options":     source.ArcGIS{URL: "https://example.com/FeatureServer/0", Where: "A = 1", SRID: 4326, DropZ: true},
		"OGCFeatures":             source.OGCFeatures{URL: "https://example.com/collections/a", HeaderSecret: "HEADER", PageSize: 10},
		"OGCFeatures with options": source.OGCFeatures{
			URL: "https://example.com/collections/a", DropZ: true, DecimalMark: ".", DateOrder: source.MonthFirst, TimeZone: "UTC", NullTexts: nulls,
		},
		"Parquet":              source.Parquet{Path: "a.parquet"},
		"Parquet with options": source.Parquet{Path: "*.zip", Marker: "done", Member: "*.parquet"},
		"Postgres table":       source.Postgres{URLSecret: "DB", Table: `sales."Orders"`},
		"Postgres, filtered":   source.Postgres{URLSecret: "DB", Query: "SELECT 1", AllowRowSecurity: true},
		"Postgres log":         source.Postgres{URLSecret: "DB", Table: "t", Log: true},
		"Postgres cursor":      source.Postgres{URLSecret: "DB", Table: "t", Cursor: "at"},
		"Postgres query":       source.Postgres{URLSecret: "DB", Query: "SELECT 1"},
		"Custom":               source.Custom{Name: "api", Reader: reader},
		"Custom with options":  source.Custom{Name: "api", Revision: "2", Secrets: []string{"KEY"}, Reader: reader},
	} {
		spec, err := s.Delivery().Spec()
		require.NoError(t, err, name)
		pinned(t, "source "+name, spec.Definition)
	}
}
