package source_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkb"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/atlas/atlas/blocks/source"
	delivery "github.com/atlas/atlas/internal/source"
)

var anyJSON = source.JSON{Path: "*"}

const cleanLines = `{"order_id":1,"name":"Zoë","price":1234.5,"day":"2024-01-31","paid":true}
{"order_id":2,"name":"Smith, \"Al\"","price":-0.25,"day":"2024-02-01","paid":false}
{"order_id":3,"name":"two\nlines","price":null,"day":"2024-03-04"}
`

func TestJSONAsPeopleSaveIt(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanLines) }
	list := "[" + strings.TrimSuffix(edit("\n", ",\n"), ",\n") + "]"
	first, rest, _ := strings.Cut(list, ",\n")
	for name, c := range map[string]struct{ records, content string }{
		"lines":           {"", cleanLines},
		"array":           {"", list},
		"indented":        {"", strings.NewReplacer(`,"`, ",\r\n\t\"", `":`, `" : `).Replace(list)},
		"blank lines":     {"", edit("\n", "\r\n \r\n")},
		"byte order mark": {"", "\ufeff" + list},
		"UTF-16":          {"", encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), list)},
		"Windows-1252":    {"", encoded(t, charmap.Windows1252, list)},
		"escapes":         {"", edit("ë", `\u00eb`)},
		"exponents":       {"", edit("1234.5", "1.2345e3")},
		"other dates":     {"", edit("2024-01-31", "31/01/2024", "2024-02-01", "01/02/2024")},
		"gzip":            {"", gzipped(t, cleanLines)},
		"wrapped":         {"data.items", `{"meta":{"items":[1]},"data":{"count":3,"items":` + list + `},"next":null}`},
		"pages":           {"items", `[{"items":` + first + `]},{"items":[` + rest + `}]`},
	} {
		t.Run(name, func(t *testing.T) {
			for _, want := range []delivery.Request{inferred, declared(t, cleanColumns...)} {
				got := read(t, source.JSON{Path: "*", Records: c.records}, tree{"f": c.content}, want)
				require.Equal(t, cleanTypes, got.columns)
				require.Equal(t, cleanRows, got.rows)
			}
		})
	}
	asText := edit(`:1,`, `:"1",`, "1234.5", `"1,234.5"`, "true", "1", "null", `""`)
	require.Equal(t, cleanRows, read(t, anyJSON, tree{"f": asText}, declared(t, cleanColumns...)).rows)
}

// A reader that samples the first records loses a key that comes later, and one that guesses at
// strings turns an id of 32 hex digits into a UUID with hyphens.
func TestALateKeyIsKeptAndAnIDStaysAsTyped(t *testing.T) {
	const id = "0123456789ABCDEF0123456789abcdef"
	got := read(t, anyJSON, tree{"f": strings.Repeat(`{"id":"`+id+`","zip":"12345"}`+"\n", 25_000) + `{"late":1}`}, inferred)
	require.Equal(t, "id string, zip string, late long", got.columns)
	require.Equal(t, id+"|12345|NULL", got.rows[0])
	require.Equal(t, "NULL|NULL|1", got.rows[25_000])
}

func TestNestedJSON(t *testing.T) {
	files := tree{
		"a": `{"floor":{"value":1},"tags":[],"mixed":1.50,"empty":{}}` + "\n" + `{"floor":null,"tags":null,"mixed":{"a":[true,"x"]}}`,
		"b": `{"floor":{"unit":"ft","value":2.5},"tags":[{"n":1},null]}` + "\n{}",
	}
	got := read(t, anyJSON, files, inferred)
	require.Equal(t, `floor struct<"value" double, "unit" string>, tags array<struct<"n" long>>, mixed string, empty string`, got.columns)
	require.Equal(t, []string{
		`{"unit":null,"value":1}|[]|1.50|{}`, `NULL|NULL|{"a":[true,"x"]}|NULL`,
		`{"unit":"ft","value":2.5}|[{"n":1},null]|NULL|NULL`, "NULL|NULL|NULL|NULL",
	}, got.rows)

	want := declared(t, "floor STRUCT(value DOUBLE)")
	rejected(t, anyJSON, files, want, "b, line 1", `member "unit" is new`)
	want.New = delivery.IgnoreNew
	require.Equal(t, `{"value":2.5}`, read(t, anyJSON, files, want).rows[2])

	var keyed strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&keyed, `{"by":{"user%d":1}}`, i)
	}
	require.Equal(t, "by string", read(t, anyJSON, tree{"f": keyed.String()}, inferred).columns)
}

func TestAbsentKeys(t *testing.T) {
	want := declared(t, "id INT", "n INT")
	require.Equal(t, []string{"1|NULL", "2|3"}, read(t, anyJSON, tree{"a": `{"id":1}`, "b": `{"id":2,"n":3}`}, want).rows)
	require.Empty(t, read(t, anyJSON, tree{"a": `[]`}, want).rows)
	rejected(t, anyJSON, tree{"a": `{"id":1}`}, want, `lacks the column "n"`)

	want.Changes, want.Continues = true, true
	got := read(t, anyJSON, tree{"a": `{"id":1}`, "b": ""}, want)
	require.Equal(t, []string{"1|NULL"}, got.rows)
	require.Empty(t, got.Drift)
}

func TestBrokenJSONIsRejected(t *testing.T) {
	for content, message := range map[string]string{
		"":                          "empty",
		"[{\"a\":1},\n{\"a\":2}":    "line 2: the JSON ends",
		"{\"a\":1}\n{\"a\":\"x":     "line 2: the JSON ends",
		`[{"a":1},]`:                "not valid JSON",
		`{"a":01}`:                  "not valid JSON",
		`[1,2]`:                     "must be an object",
		`{"a":1,"a":2}`:             "twice",
		`{"a":"\ud83d"}`:            "surrogate",
		`{"d":{"items":[{"a":1}]}}`: `set Records to "d.items"`,
	} {
		rejected(t, anyJSON, tree{"f.json": content}, inferred, "f.json", message)
	}
	rejected(t, source.JSON{Path: "*", Records: "items"}, tree{"f": `{"error":"quota"}`}, inferred, `no key "items"`, `"error"`)
	require.Len(t, read(t, source.JSON{Path: "*", Records: "."}, tree{"f": `{"items":[{"a":1},{"a":2}]}`}, inferred).rows, 1)
}

func collection(geometries ...string) tree {
	var features []string
	for i, g := range geometries {
		features = append(features, fmt.Sprintf(`{"type":"Feature","id":%d,"geometry":%s,"properties":{"name":"z"}}`, i, g))
	}
	return tree{"f": `{"features":[` + strings.Join(features, ",\n") + `],"type":"FeatureCollection"}`}
}

func TestGeometriesArriveAsTheyAre(t *testing.T) {
	for text, g := range map[string]orb.Geometry{
		`{"type":"Point","coordinates":[1.5,2]}`:                                            orb.Point{1.5, 2},
		`{"type":"Polygon","coordinates":[[[0,0],[1,1],[1,0],[0,1]]]}`:                      orb.Polygon{{{0, 0}, {1, 1}, {1, 0}, {0, 1}}},
		`{"type":"MultiPolygon","coordinates":[[[[0,0],[1,1]]],[]]}`:                        orb.MultiPolygon{{{{0, 0}, {1, 1}}}, {}},
		`{"type":"GeometryCollection","geometries":[{"type":"Point","coordinates":[1,2]}]}`: orb.Collection{orb.Point{1, 2}},
	} {
		got := read(t, source.GeoJSON{Path: "*"}, collection(text, "null"), inferred)
		require.Equal(t, "id long, name string, geometry geometry(4326)", got.columns)
		require.Equal(t, []string{"0|z|" + hex.EncodeToString(wkb.MustMarshal(g)), "1|z|NULL"}, got.rows)
	}
	require.Contains(t, read(t, source.GeoJSON{Path: "*"}, collection("null"), inferred).columns, "geometry geometry(4326)")
}

func TestHeightsAreKeptUnlessDropped(t *testing.T) {
	const one, two = "000000000000f03f", "0000000000000040"
	files := collection(`{"type":"Point","coordinates":[1,2,1]}`)
	require.Equal(t, []string{"0|z|01e9030000" + one + two + one}, read(t, source.GeoJSON{Path: "*"}, files, inferred).rows)
	require.Equal(t, []string{"0|z|0101000000" + one + two}, read(t, source.GeoJSON{Path: "*", DropZ: true}, files, inferred).rows)
	rejected(t, source.GeoJSON{Path: "*"}, collection("null", `{"type":"LineString","coordinates":[[1,2],[1,2,3]]}`), inferred, "line 2", "DropZ")
}

func TestGeoJSONForms(t *testing.T) {
	from := source.GeoJSON{Path: "*"}
	got := read(t, from, tree{"f": strings.Repeat("\x1e"+`{"type":"Feature","id":"a","properties":{"id":7},"geometry":null}`+"\n", 2)}, inferred)
	require.Equal(t, "feature_id string, id long, geometry geometry(4326)", got.columns)
	require.Equal(t, []string{"a|7|NULL", "a|7|NULL"}, got.rows)
	crs := func(name string) tree {
		return tree{"f": `{"type":"FeatureCollection","features":[],"crs":{"type":"name","properties":{"name":"` + name + `"}}}`}
	}
	require.Empty(t, read(t, from, crs("urn:ogc:def:crs:OGC:1.3:CRS84"), inferred).rows)
	rejected(t, from, crs("urn:ogc:def:crs:EPSG::3857"), inferred, "WGS 84")
	rejected(t, from, tree{"f": `{"error":"quota"}`}, inferred, "not a GeoJSON Feature")
	rejected(t, from, collection(`{"type":"Polygon","coordinates":[[1,2]]}`), inferred, "malformed")
}
