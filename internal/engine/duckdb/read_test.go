package duckdb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
)

// written writes each query's rows to a file of its own, and returns a scan with the last one's columns.
func written(t *testing.T, s engine.Session, queries ...string) (scan engine.Scan) {
	for _, query := range queries {
		described, err := s.Describe(t.Context(), query)
		require.NoError(t, err)
		columns, err := engine.SchemaOf(described)
		require.NoError(t, err)
		files, err := s.Write(t.Context(), query, engine.Layout{Dir: t.TempDir(), Columns: columns})
		require.NoError(t, err)
		scan.Columns = engine.Plain(columns).Columns
		for _, f := range files {
			scan.Files = append(scan.Files, engine.ScanFile{Path: f.Path, Rows: f.Rows})
		}
	}
	return scan
}

// In a bad order, the joins of TPC-DS's query 72 take gigabytes, and there is nowhere to spill them.
func TestManyScansAreJoinedInAGoodOrder(t *testing.T) {
	ctx, s := t.Context(), sessionOf(t, duckdb.Options{MemoryBytes: 200 << 20})
	_, err := s.Materialize(ctx, "FROM dsdgen(sf = 0.01, suffix = '_source')")
	require.NoError(t, err)
	query, err := engine.Sample(ctx, s, "SELECT query FROM tpcds_queries() WHERE query_nr = 72", 1)
	require.NoError(t, err)
	for _, mask := range []*roaring64.Bitmap{nil, roaring64.BitmapOf(0)} {
		for _, name := range []string{"catalog_sales", "catalog_returns", "inventory", "warehouse", "item", "customer_demographics", "household_demographics", "date_dim", "promotion"} {
			scan := written(t, s, "FROM "+name+"_source LIMIT 1", "FROM "+name+"_source OFFSET 1")
			scan.Files[len(scan.Files)-1].Except = mask
			rows, err := s.Scan(ctx, scan)
			require.NoError(t, err)
			require.NoError(t, s.Define(ctx, name, rows))
		}
		adopted, err := s.Adopt(ctx, *query[0][0])
		require.NoError(t, err)
		_, err = s.Materialize(ctx, adopted)
		require.NoError(t, err, "mask %v", mask)
	}
}

// Without the statistics of its small tables, TPC-DS's query 64 at scale 1 takes minutes instead of a second.
func TestASmallTableBesideALargeOneKeepsItsStatistics(t *testing.T) {
	s := sessionOf(t, duckdb.Options{})
	scan := written(t, s, "SELECT range AS id FROM range(5, 8)")
	for _, scan.Beside = range []int64{0, 1_000_000} {
		rows, err := s.Scan(t.Context(), scan)
		require.NoError(t, err)
		stats, err := engine.Sample(t.Context(), s, "SELECT stats(id) FROM ("+rows+")", 1)
		require.NoError(t, err)
		require.Equal(t, scan.Beside > 0, strings.Contains(*stats[0][0], "'max': 7, 'min': 5"), *stats[0][0])
	}
}

// DuckDB decides conditions from the footers, which must not speak for a file that lacks a column or has a narrower one.
func TestConditionsHoldOverFilesOfDifferentColumns(t *testing.T) {
	s := sessionOf(t, duckdb.Options{})
	const older, newer = "SELECT 1 AS id, {'a': 1} AS r", "SELECT 5000000000 AS id, {'a': 2, 'b': 3} AS r, 7 AS added"
	scan := written(t, s, older, newer)
	// Only a scan of many rows is planned from the footers.
	first, second := scan.Files[0], scan.Files[1]
	large := engine.ScanFile{Path: first.Path, Rows: 1 << 20}
	for _, files := range [][]engine.ScanFile{{first, second}, {second, first}, {large, second}, {second, large}} {
		scan.Files = files
		rows, err := s.Scan(t.Context(), scan)
		require.NoError(t, err)
		for _, condition := range []string{"added IS NULL", "added IS NOT NULL", "added = 7", "coalesce(added, 0) = 0", "r.b IS NULL", "r.b = 3", "r.a = 1", "id = 1", "id > 1"} {
			found, err := engine.Count(t.Context(), s, fmt.Sprintf("FROM (%s) WHERE %s", rows, condition))
			require.NoError(t, err)
			assert.EqualValues(t, 1, found, condition)
		}
		totals, err := engine.Integers(t.Context(), s, "SELECT count(added), count(r.b), min(id), max(id) FROM ("+rows+")")
		require.NoError(t, err)
		assert.Equal(t, []int64{1, 1, 1, 5000000000}, totals)
	}
}
