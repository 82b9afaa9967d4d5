package duckdb

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

// comparison is an expression over the geometries a and b and the number d, and how PostGIS judges Atlas's result.
type comparison struct {
	atlas string
	// postgis is the same for PostGIS, if it differs.
	postgis string
	// agree is a condition on got and want. It is that they are equal, if it is empty.
	agree string
	// only is a condition on the rows, where the two are not meant to agree on all. docs/spatial.md says why.
	only string
}

const (
	// about is for numbers, and alike for geometries that may be spelled differently.
	about = "abs(got - want) <= 1e-9 * greatest(1, abs(want))"
	alike = "near(got, want, 1e-9)"
	same  = "ST_AsBinary(got) = ST_AsBinary(want)"

	validA, validBoth = "ST_IsValid(a)", "ST_IsValid(a) AND ST_IsValid(b)"
	single            = " AND GeometryType(a) <> 'GEOMETRYCOLLECTION' AND GeometryType(b) <> 'GEOMETRYCOLLECTION'"

	judges = `CREATE FUNCTION near(a geometry, b geometry, tolerance float8) RETURNS bool LANGUAGE sql AS $$
		SELECT CASE WHEN ST_IsEmpty(a) OR ST_IsEmpty(b) THEN ST_IsEmpty(a) AND ST_IsEmpty(b) ELSE ST_Dimension(a) = ST_Dimension(b)
			AND abs(ST_Area(a) - ST_Area(b)) <= tolerance * (ST_Perimeter(b) + 1e-9) AND ST_HausdorffDistance(a, b, 0.5) <= tolerance END $$`
)

func plane() (all []comparison) {
	each := func(names, arguments, agree, only string) {
		for name := range strings.FieldsSeq(names) {
			all = append(all, comparison{atlas: name + "(" + arguments + ")", agree: agree, only: only})
		}
	}
	each("ST_GeometryType ST_Dimension ST_IsEmpty ST_NPoints ST_NumGeometries ST_NumInteriorRings ST_IsValid ST_SRID ST_XMin ST_XMax ST_YMin ST_YMax", "a", "", "")
	each("ST_X ST_Y ST_Z", "a", "", "GeometryType(a) = 'POINT'")
	each("ST_Area ST_Length ST_Perimeter", "a", about, "")
	each("ST_StartPoint ST_EndPoint ST_ExteriorRing ST_Force2D ST_FlipCoordinates", "a", same, "")
	each("ST_Multi ST_Envelope ST_ConvexHull", "a", alike, validA)
	each("ST_Centroid", "a", alike, validA)
	each("ST_Boundary", "a", alike, validA+single)
	each("ST_GeometryN ST_PointN ST_InteriorRingN", "a, 2", same, "")
	each("ST_PointN", "a, -1", same, "")
	each("ST_Simplify", "a, d", same, "")
	each("ST_Intersects ST_Disjoint", "a, b", "", validBoth)
	each("ST_Intersects ST_Within", "a, b", "", "GeometryType(a) = 'POINT' AND ST_NPoints(b) = 5 AND GeometryType(b) = 'POLYGON'")
	each("ST_Contains ST_Within ST_Covers ST_CoveredBy ST_Touches ST_Crosses ST_Overlaps ST_Equals ST_Relate", "a, b", "", validBoth+single)
	each("ST_Equals ST_Contains", "a, a", "", validA+single)
	each("ST_Distance", "a, b", about, validBoth)
	each("ST_DWithin", "a, b, d", "", validBoth)
	each("ST_Intersection ST_Union ST_Difference ST_SymDifference", "a, b", alike, validBoth+single)
	each("ST_Collect", "a, b", same, "")
	each("ST_MakeLine", "a, b", same, "GeometryType(a) IN ('POINT', 'LINESTRING') AND GeometryType(b) IN ('POINT', 'LINESTRING')")
	each("ST_Point ST_MakePoint", "d, 2 * d", same, "")
	each("ST_MakePoint", "d, 2, 3", same, "")
	each("ST_MakeEnvelope", "d, 1, 5, 7", same, "")
	each("ST_MakePolygon", "ST_ExteriorRing(a)", same, "NOT ST_IsEmpty(a)")
	each("ST_GeomFromText", "ST_AsText(a)", alike, "")
	for _, text := range []string{"POINT(1 2 3)", "POINTM(1 2 3)", "MULTIPOINT(1e-3 2 3 4,5 6 7 8)", "GEOMETRYCOLLECTION(POINT(1 2 3),LINESTRING(0 0 1,1 1 2))", "SRID=4326;POINT(1 2)"} {
		each("ST_GeomFromText", sqltext.Text(text), same, "n = 0")
	}
	each("ST_GeomFromGeoJSON", "ST_AsGeoJSON(a)", "near(got, ST_SetSRID(want, 0), 1e-8)", "")
	each("ST_GeomFromWKB", "ST_AsBinary(a)", same, "")
	each("ST_SRID", "ST_SetSRID(a, 3857)", "", "")
	// Each lies within the other, grown by a hundredth of the distance.
	const buffered = "ST_IsValid(got) AND ST_Covers(ST_Buffer(a, %[1]s + abs(%[1]s) / 100, 64), got) IS NOT FALSE OR ST_IsEmpty(got)"
	for _, distance := range []string{"d", "-d / 3"} {
		all = append(all, comparison{
			atlas: "ST_Buffer(a, " + distance + ")", postgis: fmt.Sprintf("ST_Buffer(a, %[1]s - abs(%[1]s) / 100, 64)", distance),
			agree: "(" + fmt.Sprintf(buffered, distance) + ") AND (ST_IsEmpty(want) OR ST_Covers(got, want))", only: validA,
		})
	}
	return append(all,
		comparison{atlas: "ST_Buffer(a, d, 3)", agree: alike, only: "GeometryType(a) = 'POINT'"},
		comparison{atlas: "ST_Buffer(a, 0)", agree: alike, only: validA},
		comparison{atlas: "ST_MakeValid(a)", agree: "ST_IsValid(got) AND " + alike},
		comparison{atlas: "ST_PointOnSurface(a)", agree: "ST_IsEmpty(got) = ST_IsEmpty(want) AND (ST_IsEmpty(got) OR ST_DWithin(a, got, 1e-9))", only: validA},
		comparison{atlas: "ST_IsValidReason(a) = 'Valid Geometry'"},
		comparison{atlas: "len(ST_Dump(a))", postgis: "(SELECT count(*) FROM ST_Dump(a))"},
		comparison{atlas: "(SELECT ST_Union(g) FROM (VALUES (a), (NULL), (b), (a)) v(g))", agree: alike, only: validBoth + single},
		comparison{atlas: "(SELECT ST_Extent(g) FROM (VALUES (a), (NULL), (b)) v(g))", postgis: "(SELECT ST_Extent(g)::geometry FROM (VALUES (a), (b)) v(g))", agree: alike},
		comparison{atlas: "(SELECT ST_Collect(g) FROM (VALUES (a), (NULL), (a)) v(g))", agree: same},
		comparison{atlas: "(SELECT ST_Collect(g) FROM (VALUES (a), (b)) v(g))", postgis: "(SELECT ST_Collect(g ORDER BY ST_AsBinary(g)) FROM (VALUES (a), (b)) v(g))", agree: same},
		comparison{atlas: "ST_MakeLine([a, NULL, b])", postgis: "ST_MakeLine(ARRAY[a, b])", agree: same, only: "GeometryType(a) = 'POINT' AND NOT ST_IsEmpty(a) AND ST_Dimension(b) = 0"},
	)
}

func spheroid() []comparison {
	const meters = "abs(got - want) <= 0.001"
	// Each position of the buffer's edge lies at the distance, and the shape lies inside.
	const buffered = `ST_IsValid(got) AND ST_IsEmpty(got) = ST_IsEmpty(a) AND coalesce((SELECT bool_and(ST_Distance(p.geom::geography, a::geography) BETWEEN 0.99 * want AND 1.01 * want)
		FROM ST_DumpPoints(got) p WHERE abs(ST_X(p.geom)) < 180), true) AND coalesce((SELECT bool_and(ST_Intersects(p.geom, got)) FROM ST_DumpPoints(a) p), true)`
	return []comparison{
		{atlas: "ST_Distance_Meters(a, b)", postgis: "ST_Distance(a::geography, b::geography)", agree: meters},
		{atlas: "ST_DWithin_Meters(a, b, d * 10000)", postgis: "ST_DWithin(a::geography, b::geography, d * 10000)"},
		{atlas: "ST_Length_Meters(a)", postgis: "ST_Length(a::geography)", agree: meters, only: "GeometryType(a) <> 'GEOMETRYCOLLECTION'"},
		{atlas: "ST_Perimeter_Meters(a)", postgis: "ST_Perimeter(a::geography)", agree: meters},
		{atlas: "ST_Area_Meters(a)", postgis: "ST_Area(a::geography)", agree: "abs(got - want) <= 1e-6 * want"},
		{atlas: "ST_Buffer_Meters(a, d * 5000)", postgis: "d * 5000", agree: buffered},
		{atlas: "ST_Distance_Meters(ST_Buffer_Meters(a, d * 5000), b)", postgis: "greatest(ST_Distance(a::geography, b::geography) - d * 5000, 0)", agree: "abs(got - want) <= d * 50 + want / 1000", only: "NOT ST_IsEmpty(a) AND NOT ST_IsEmpty(b)"},
		{atlas: "ST_Area_Meters(ST_Buffer_Meters(a, 1000))", postgis: "16e6 * sin(pi() / 16)", agree: "abs(got - want) <= want / 1000", only: "GeometryType(a) = 'POINT' AND NOT ST_IsEmpty(a)"},
	}
}

type judge struct {
	*testing.T
	db      *pgx.Conn
	session engine.Session
}

func newJudge(t *testing.T) judge {
	db, err := pgx.Connect(t.Context(), testenv.PostGIS(t))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close(t.Context()) })
	e, err := Open(Options{SpillDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { e.Close() })
	j := judge{T: t, db: db}
	j.session, err = e.Session(t.Context())
	require.NoError(t, err)
	j.exec(judges + "; SET client_min_messages = error; SET jit = off")
	return j
}

func (j judge) exec(statements string) {
	j.Helper()
	require.NoError(j, j.db.PgConn().Exec(j.Context(), statements).Close(), statements[:min(len(statements), 300)])
}

func (j judge) texts(query string) []string {
	j.Helper()
	rows, _ := j.db.Query(j.Context(), query)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(j, err, query[:min(len(query), 300)])
	return texts
}

// compare has both compute each expression for the rows, which are VALUES of n, a, b and d.
func (j judge) compare(rows []string, comparisons []comparison) {
	j.Helper()
	pairs := "SELECT n, CAST(a AS GEOMETRY) AS a, CAST(b AS GEOMETRY) AS b, CAST(d AS FLOAT8) AS d FROM (VALUES " + sqltext.List(rows) + ") v(n, a, b, d)"
	j.exec("DROP TABLE IF EXISTS pairs; CREATE TABLE pairs AS " + pairs)
	stored, err := j.session.Materialize(j.Context(), pairs)
	require.NoError(j, err)
	for _, c := range comparisons {
		chosen := j.texts("SELECT n::text FROM pairs WHERE " + cmp.Or(c.only, "true"))
		require.NotEmpty(j, chosen, c.atlas)
		query, err := j.session.Adopt(j.Context(), fmt.Sprintf("SELECT n, %s AS got FROM (%s) WHERE n IN (%s)", c.atlas, stored.SQL, sqltext.List(chosen)))
		require.NoError(j, err, c.atlas)
		columns, err := j.session.Describe(j.Context(), query)
		require.NoError(j, err)
		spelled, kind := "got", map[string]string{"DOUBLE": "float8", "VARCHAR": "text"}[columns[1].Type]
		if kind = cmp.Or(kind, columns[1].Type); strings.HasPrefix(kind, "GEOMETRY") {
			spelled, kind = "hex(st_aswkb(got))", "geometry"
		}
		var results []string
		if !assert.NoError(j, j.session.Query(j.Context(), "SELECT n, "+spelled+" FROM ("+query+")", func(row []*string) error {
			value := "NULL"
			if row[1] != nil {
				value = sqltext.Text(*row[1])
			}
			results = append(results, fmt.Sprintf("(%s, %s::%s)", *row[0], value, kind))
			return nil
		}), c.atlas) {
			continue
		}
		shown := func(name string) string {
			return fmt.Sprintf("CASE WHEN pg_typeof(%[1]s) = 'geometry'::regtype THEN left(ST_AsText(%[1]s::text::geometry, 6), 250) ELSE %[1]s::text END", name)
		}
		assert.Empty(j, j.texts(fmt.Sprintf(`WITH judged AS MATERIALIZED (SELECT *, %s AS want FROM pairs JOIN (VALUES %s) r(n, got) USING (n))
			SELECT format(E'a %%s, b %%s, d %%s: %%L, and PostGIS has %%L\n', %s, %s, d, %s, %s) FROM judged
			WHERE NOT coalesce(%s, got IS NULL AND want IS NULL) ORDER BY length(a::text) + length(b::text) LIMIT 2`,
			cmp.Or(c.postgis, c.atlas), sqltext.List(results), shown("a"), shown("b"), shown("got"), shown("want"), cmp.Or(c.agree, "got = want"))), c.atlas)
	}
}

// ATLAS_SHAPES sets how many pairs there are, and ATLAS_SEED which.
func randomPairs(share int, valid bool, place func(x, y float64) (float64, float64)) (rows []string) {
	count, _ := strconv.Atoi(os.Getenv("ATLAS_SHAPES"))
	seed, _ := strconv.ParseUint(os.Getenv("ATLAS_SEED"), 10, 64)
	s := shapes{rand.New(rand.NewPCG(seed, uint64(share))), place}
	for n := range cmp.Or(count, 200) / share {
		rows = append(rows, fmt.Sprintf("(%d, '%s', '%s', %v)", n, s.any(valid), s.any(valid), 0.1+3*s.Float64()))
	}
	return rows
}

func TestSpatialFunctionsAgreeWithPostGIS(t *testing.T) {
	t.Parallel()
	newJudge(t).compare(randomPairs(1, false, func(x, y float64) (float64, float64) { return x, y }), plane())
}

func TestShapesWhoseEdgesDoNotMeetAgreeWithPostGIS(t *testing.T) {
	t.Parallel()
	square := func(low, high int) string {
		return fmt.Sprintf("(%[1]d %[1]d,%[2]d %[1]d,%[2]d %[2]d,%[1]d %[2]d,%[1]d %[1]d)", low, high)
	}
	all := []string{
		"POLYGON(" + square(0, 20) + ")", "POLYGON(" + square(1, 19) + "," + square(8, 12) + ")", "POLYGON(" + square(6, 14) + ")",
		"POLYGON(" + square(5, 15) + "," + square(7, 13) + ")", "POLYGON(" + square(9, 11) + ")", "MULTIPOLYGON((" + square(2, 3) + "),(" + square(30, 31) + "))",
		"LINESTRING(16 16,17 18)", "MULTILINESTRING((16 2,17 3),(10 10,10.5 10))", "MULTIPOINT(4 4,10 10.5)", "POINT(4 17)",
	}
	var rows []string
	for _, a := range all {
		for _, b := range all {
			rows = append(rows, fmt.Sprintf("(%d, '%s', '%s', 0)", len(rows), a, b))
		}
	}
	comparisons := []comparison{{atlas: "ST_Distance(a, b)", agree: about}}
	for name := range strings.FieldsSeq("ST_Intersects ST_Contains ST_Covers ST_Touches ST_Crosses ST_Overlaps ST_Equals") {
		comparisons = append(comparisons, comparison{atlas: name + "(a, b)"})
	}
	newJudge(t).compare(rows, comparisons)
}

func TestALineOfNoLengthIsAPoint(t *testing.T) {
	t.Parallel()
	var rows []string
	for _, a := range []string{
		"LINESTRING(1 1,1 1)", "MULTILINESTRING((1 1,1 1),(2 1,2 1,2 1))", "MULTILINESTRING((1 1,1 1),(7 0,8 1))", "GEOMETRYCOLLECTION(LINESTRING(1 1,1 1),POINT(3 1))",
	} {
		for _, b := range []string{"LINESTRING(5 5,6 6)", "LINESTRING(0 0,6 6)", "POLYGON((0 0,9 0,9 2,0 2,0 0))", "POINT(1 1)", "LINESTRING(1 1,1 1)"} {
			rows = append(rows, fmt.Sprintf("(%d, '%s', '%s', 1)", len(rows), a, b))
		}
	}
	var all []comparison
	for expression, agree := range map[string]string{
		"ST_Distance(a, b)": about, "ST_DWithin(a, b, d)": "", "ST_Intersects(a, b)": "", "ST_Contains(b, a)": "", "ST_Centroid(a)": alike,
		"ST_Area(ST_Buffer(a, d))": "abs(got - want) < want / 100", "ST_Intersection(a, b)": alike, "ST_IsEmpty(ST_PointOnSurface(a))": "",
	} {
		all = append(all, comparison{atlas: expression, postgis: "(SELECT " + expression + " FROM (SELECT ST_MakeValid(a) AS a, ST_MakeValid(b) AS b) v)", agree: agree})
	}
	j := newJudge(t)
	j.compare(rows, append(all, comparison{atlas: "ST_IsValid(a)"}))
	j.compare([]string{
		"(1, 'POLYGON((0 0,1 1,2 2,0 0))', 'POINT(0 0)', 0)", "(2, 'POLYGON((1 1,1 1,1 1,1 1))', 'POINT(0 0)', 0)",
		"(3, 'MULTIPOLYGON(((0 0,1 1,2 2,0 0)),((5 0,8 0,8 3,5 0)))', 'POINT(0 0)', 0)",
	}, []comparison{{atlas: "ST_Centroid(a)", agree: alike}})
}

func TestARepeatedRingIsRepairedAsInPostGIS(t *testing.T) {
	t.Parallel()
	newJudge(t).compare([]string{
		"(1, 'MULTIPOLYGON(((0 0,2 0,2 2,0 2,0 0)),((0 0,2 0,2 2,0 2,0 0)))', 'POLYGON((0 0,2 0,2 2,0 2,0 0),(2 2,2 0,0 0,0 2,2 2))', 0)",
	}, []comparison{{atlas: "ST_MakeValid(a)", agree: alike}, {atlas: "ST_MakeValid(b)", agree: alike}})
}

func TestMetersAgreeWithPostGIS(t *testing.T) {
	t.Parallel()
	j := newJudge(t)
	polar := func(pole float64) func(x, y float64) (float64, float64) {
		return func(x, y float64) (float64, float64) {
			return math.Atan2(y-5.3, x-6.4) * 180 / math.Pi, math.Copysign(90-math.Hypot(x-6.4, y-5.3)/10, pole)
		}
	}
	for _, place := range []func(x, y float64) (float64, float64){
		func(x, y float64) (float64, float64) { return 8 + x/10, 47 + y/10 },
		func(x, y float64) (float64, float64) { return math.Remainder(179.43+x/10, 360), -17 + y/10 },
		polar(90), polar(-90),
	} {
		j.compare(randomPairs(8, true, place), spheroid())
	}

	random, far := rand.New(rand.NewPCG(1, 2)), []string{"(-1, 'POINT(0 0)', 'POINT(180 0)', 0)", "(-2, 'POINT(0 90)', 'POINT(5 -90)', 0)", "(-3, 'POINT(0 0)', 'POINT(179.3 0)', 0)"}
	for n := range 300 {
		x, y, off := 360*random.Float64()-180, (180*random.Float64()-90)*float64(n%5)/4.1, math.Pow(10, 2-8*random.Float64())
		far = append(far, fmt.Sprintf("(%d, 'POINT(%v %v)', 'POINT(%v %v)', 0)", n, x, y, math.Remainder(x+180+off, 360), math.Mod(-y+off*float64(n%3-1), 90)))
	}
	j.compare(far, spheroid()[:1])
}

func TestTransformAgreesWithPostGIS(t *testing.T) {
	t.Parallel()
	j := newJudge(t)
	for srid, corner := range map[int][2]float64{3857: {-30, 50}, 32632: {3, 45}, 32760: {170, -45}, 25833: {10, 60}, 26910: {-128, 35}, 4258: {3, 45}} {
		there := fmt.Sprintf("ST_Transform(ST_SetSRID(a, 4326), %d)", srid)
		j.compare(randomPairs(10, false, func(x, y float64) (float64, float64) { return corner[0] + x/3, corner[1] + y }), []comparison{
			{atlas: there, agree: "near(got, ST_SetSRID(want, 0), 0.001)"},
			{atlas: "ST_Transform(" + there + ", 4326)", postgis: "a", agree: alike},
		})
	}
}

func TestNestedCallsAreBoundOnce(t *testing.T) {
	t.Parallel()
	nested := "ST_SetSRID(a, 4326)"
	for range 8 {
		nested = "ST_Transform(ST_Simplify(ST_Transform(ST_Collect(ST_Centroid(" + nested + "), NULL), 3857), '1'), 4326)"
	}
	newJudge(t).compare([]string{"(1, 'POINT(8 47)', 'POINT(0 0)', 0)"}, []comparison{{atlas: nested, postgis: "a", agree: alike}})
}

func TestEverySpatialFunctionIsComparedAndListed(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "spatial.md"))
	require.NoError(t, err)
	compared := strings.ToLower(fmt.Sprint(plane(), spheroid())) + "st_transform("
	for _, name := range slices.Sorted(maps.Keys(spatialMacros())) {
		assert.True(t, strings.Contains(compared, name+"("), "%s is not compared", name)
		assert.Regexp(t, "(?i)`"+name+"[`(]", string(page))
	}
}

func TestSpatialMistakesAreNamed(t *testing.T) {
	t.Parallel()
	session := newJudge(t).session
	const tie = "'POLYGON((0 0,2 2,2 0,0 2,0 0))'"
	for expression, want := range map[string]string{
		"ST_Intersects(ST_Point(1, 2, 4326), ST_Point(1, 2, 3857))": "SRID 4326 and the other 3857",
		"ST_Area_Meters(ST_Point(1, 2, 3857))":                      "use ST_Transform",
		"ST_Transform(ST_Point(1, 2, 4326), 27700)":                 "EPSG:27700 is not one",
		"ST_Transform(ST_Point(1, 2), 3857)":                        "ST_SetSRID",
		"ST_Transform(ST_Point(1, 90, 4326), 3857)":                 "has no place in EPSG:3857",
		"ST_Distance_Meters(ST_Point(10, 100), ST_Point(0, 0))":     "x comes first",
		"ST_Buffer_Meters(ST_Point(0, 0), 1e7)":                     "around the globe",
		"ST_DWithin(ST_Point(0, 0), ST_Point(0, 0), -1)":            "negative",
		"ST_Buffer(" + tie + ", 1)":                                 "ST_MakeValid",
		"ST_Intersection(" + tie + ", ST_Point(1, 1))":              "ST_MakeValid",
		"ST_Overlaps(" + tie + ", " + tie + ")":                     "ST_MakeValid",
		"ST_X(" + tie + ")":                                         "st_x: it takes a point",
		"ST_GeomFromText('POLYGON((0 0,1 1,1 0))')":                 "end where it starts",
		"ST_Point(1, 2, i) FROM range(2) r(i)":                      "an SRID must be a constant",
		"ST_MakeLine(ST_Point(1, 2) ORDER BY 1)":                    "list(g ORDER BY",
		"ST_MakeLine(ST_Point(1, 2, 4326))":                         "list(g ORDER BY",
		"ST_Point(1, 2)::geography":                                 "ST_Distance_Meters",
		"ST_LineMerge(ST_Point(0, 0))":                              "docs/spatial.md",
	} {
		query, err := session.Adopt(t.Context(), "SELECT "+expression)
		if err == nil {
			_, err = engine.Sample(t.Context(), session, query, 1)
		}
		if assert.ErrorContains(t, err, want, expression) {
			assert.NotRegexp(t, "_atlas|driver|INSTALL", err.Error())
		}
	}
}
