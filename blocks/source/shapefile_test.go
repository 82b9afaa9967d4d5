package source_test

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/geometry"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

var (
	anyShapefile = source.Shapefile{Path: "*.shp"}
	zoneRows     = []string{
		"1|Zürich|12345.6789|2024-02-29|MULTIPOLYGON(((0 0,4 0,4 4,0 4,0 0),(1 1,1 2,2 2,1 1)))",
		"2|007|-0.1|NULL|MULTIPOLYGON(((5 5,6 5,6 6,5 5)),((7 7,8 7,8 8,7 7)))",
		"3|NULL|NULL|1969-12-31|NULL",
	}
)

// fixture returns a file that GDAL's ogr2ogr wrote.
func fixture(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", "gis", name))
	require.NoError(t, err)
	return string(content)
}

// zones returns a shapefile with some of its files replaced, or left out for "".
func zones(t *testing.T, changes tree) tree {
	files := tree{}
	for _, extension := range []string{".shp", ".shx", ".dbf", ".prj", ".cpg"} {
		files["zones"+extension] = fixture(t, "zones"+extension)
	}
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_, content string) bool { return content == "" })
	return files
}

// asWKT spells the geometry at the end of each row.
func asWKT(r result) (rows []string) {
	for _, row := range r.rows {
		cut := strings.LastIndex(row, "|") + 1
		wkb, _ := hex.DecodeString(row[cut:])
		if text, ok := geometry.Text(wkb); ok {
			row = row[:cut] + text
		}
		rows = append(rows, row)
	}
	return rows
}

func patched(content string, at int, with string) string {
	return content[:at] + with + content[at+len(with):]
}

func TestShapefileHoweverItIsPacked(t *testing.T) {
	loose, capitals, nested := zones(t, tree{"zones.shp.xml": "<a/>", "zones.qix": "x"}), tree{}, tree{"readme.txt": "x"}
	for name, content := range zones(t, nil) {
		capitals[strings.Replace(strings.ToUpper(name), "ZONES.DBF", "Zones.Dbf", 1)] = content
		nested["a/"+name], nested["__MACOSX/a/._"+name] = content, "x"
	}
	for _, c := range []struct {
		from  source.Shapefile
		files tree
	}{
		{anyShapefile, loose},
		{source.Shapefile{Path: "*"}, loose},
		{anyShapefile, capitals},
		{anyShapefile, zones(t, tree{"zones.shx": "", "zones.cpg": ""})},
		{anyShapefile, zones(t, tree{"zones.cpg": "\ufeff65001\r\n"})},
		{source.Shapefile{Path: "f"}, one(zipped(t, nested))},
		{source.Shapefile{Path: "f", Member: "zones.*"}, one(zipped(t, loose))},
		{source.Shapefile{Path: "f"}, one(zipped(t, tree{"in.zip": zipped(t, capitals)}))},
	} {
		got := read(t, c.from, c.files, inferred)
		require.Equal(t, "id long, name string, height double, since date, geometry geometry(25832)", got.columns)
		require.Equal(t, zoneRows, asWKT(got))
	}
	rejected(t, source.Shapefile{Path: "f"}, one(zipped(t, zones(t, tree{"b.shp": "x"}))), inferred, `["b.shp" "zones.shp"]`, "Member")
}

func TestASidecarIsPartOfTheDelivery(t *testing.T) {
	inEachPlace(t, func(t *testing.T, env delivery.Env, put func(tree)) {
		put(zones(t, nil))
		env.Previous = list(t, env, anyShapefile)
		require.Len(t, env.Previous, 1)
		require.Equal(t, env.Previous[0].Checksum, list(t, env, anyShapefile)[0].Checksum)
		spec, err := anyShapefile.Delivery().Spec()
		require.NoError(t, err)
		require.NoError(t, spec.Holds(t.Context(), env, env.Previous[0]))

		put(tree{"zones.dbf": strings.Replace(fixture(t, "zones.dbf"), "007 ", "008 ", 1)})
		require.NotEqual(t, env.Previous[0].Checksum, list(t, env, anyShapefile)[0].Checksum)
		require.Contains(t, readIn(t, env, anyShapefile, inferred).rows[1], "|008|")
		_, err = anyShapefile.Delivery().Stage(t.Context(), env, env.Previous, inferred)
		require.ErrorContains(t, err, "zones.dbf changed after it was listed")
	})
}

func TestShapefilesThatAreRefused(t *testing.T) {
	shp, shx, dbf, prj := fixture(t, "zones.shp"), fixture(t, "zones.shx"), fixture(t, "zones.dbf"), fixture(t, "zones.prj")
	for message, changes := range map[string]tree{
		".dbf file is missing":             {"zones.dbf": ""},
		".prj file is missing":             {"zones.prj": ""},
		"no whole definition":              {"zones.prj": prj[:100]},
		`"Site_Grid" is not one that`:      {"zones.prj": `PROJCS["Site_Grid"]`},
		"zones.shp: the file is cut short": {"zones.shp": shp[:len(shp)-2]},
		"zones.dbf: the file is cut short": {"zones.dbf": dbf[:len(dbf)-9]},
		"zones.shx: the file is cut short": {"zones.shx": shx[:len(shx)-8]},
		"more shapes than the 2 records":   {"zones.dbf": patched(dbf, 4, "\x02")},
		"fewer shapes than the 4 records":  {"zones.dbf": patched(dbf, 4, "\x04")},
		"not where zones.shx says":         {"zones.shx": patched(shx, 107, "\x01")},
		"larger than the limit":            {"zones.shx": "", "zones.shp": patched(shp, 104, "\x7f")},
		"counts do not fit":                {"zones.shp": patched(shp, 151, "\x7f")},
		"multipatches":                     {"zones.shp": patched(shp, 32, "\x1f")},
		"must match the .shp":              {"zones.shp": dbf},
		`"System", which Atlas does not`:   {"zones.cpg": "System"},
		`"2024-02-30" does not fit`:        {"zones.dbf": strings.Replace(dbf, "20240229", "20240230", 1)},
	} {
		rejected(t, anyShapefile, zones(t, changes), inferred, message)
	}
	rejected(t, source.Shapefile{Path: "*.shp", SRID: 4326}, zones(t, nil), inferred, "EPSG:25832, but SRID is 4326")
	rejected(t, anyShapefile, zones(t, nil), stored(t, "geometry GEOMETRY(4326)"), "its SRID is 25832")
	for srid, column := range map[int]string{27700: "geometry(27700)", source.UnknownSRID: "geometry(0)"} {
		require.Contains(t, read(t, source.Shapefile{Path: "*.shp", SRID: srid}, zones(t, tree{"zones.prj": ""}), inferred).columns, column)
	}
}

func TestDBaseRecords(t *testing.T) {
	dbf := fixture(t, "zones.dbf")
	first := int(binary.LittleEndian.Uint16([]byte(dbf[8:])))
	require.Equal(t, zoneRows[1:], asWKT(read(t, anyShapefile, zones(t, tree{"zones.dbf": patched(dbf, first, "*")}), inferred)))

	western := strings.Replace(dbf, "Zürich", "Z\xfcrich ", 1)
	name := func(from source.Shapefile, dbf, cpg string) string {
		return strings.Split(read(t, from, zones(t, tree{"zones.dbf": dbf, "zones.cpg": cpg}), inferred).rows[0], "|")[1]
	}
	for cpg, want := range map[string]string{"1252": "Zürich", "88591": "Zürich", "ISO-8859-15": "Zürich", "ANSI 1251": "Zьrich", "OEM 850": "Z³rich"} {
		require.Equal(t, want, name(anyShapefile, western, cpg), cpg)
	}
	require.Equal(t, "Zьrich", name(anyShapefile, patched(western, 29, "\xc9"), ""))
	require.Equal(t, "Zürich", name(source.Shapefile{Path: "*.shp", Encoding: "latin1"}, western, "UTF-8"))
	for _, doubtful := range []string{western, patched(western, 29, "\x57"), patched(dbf, 29, "\x03")} {
		rejected(t, anyShapefile, zones(t, tree{"zones.dbf": doubtful, "zones.cpg": ""}), delivery.Request{Quarantine: true}, "record 1", "set Encoding")
	}
	rejected(t, anyShapefile, zones(t, tree{"zones.dbf": western}), inferred, "not utf-8")
}

func TestDBaseAsGDALWritesIt(t *testing.T) {
	dbf := fixture(t, "zones.dbf")
	with := func(dbf, cpg string) tree { return zones(t, tree{"zones.dbf": dbf, "zones.cpg": cpg}) }
	const secondName = 64
	for cpg, cut := range map[string]string{"UTF-8": "都道府県"[:10], "932": "a\x93s\x93\xb9\x95{\x8c\xa7\x96"} {
		want := map[string]string{"UTF-8": ", 都道府 string", "932": ", a都道府県 string"}[cpg]
		require.Contains(t, read(t, anyShapefile, with(patched(strings.Replace(dbf, "ü", "ue", 1), secondName, cut), cpg), inferred).columns, want)
	}
	rejected(t, anyShapefile, with(patched(dbf, secondName, "Grundrisa\xdf"), ""), inferred, "the name of field 2", "set Encoding")

	require.Contains(t, read(t, anyShapefile, with(strings.Replace(dbf, "20240229", "   10101", 1), "UTF-8"), inferred).rows[0], "|0001-01-01|")
	rejected(t, anyShapefile, with(strings.Replace(dbf, "20240229", "  240229", 1), "UTF-8"), inferred, `"240229"`)

	for driver, want := range map[string]string{"\x1b": "Z¥rich", "\x37": "ZØrich", "\x1f": "ZŁrich", "\x08": "ZØrich", "\x24": "ZÙrich", "\x1c": "ZÙrich"} {
		require.Contains(t, read(t, anyShapefile, with(patched(strings.Replace(dbf, "Zürich", "Z\x9drich ", 1), 29, driver), ""), inferred).rows[0], want)
	}
}

func TestDamagedShapefilesAreReadOrRejected(t *testing.T) {
	r, whole := rand.New(rand.NewPCG(1, 2)), zones(t, nil)
	env := whole.env(t)
	for range testenv.Number(t, "ATLAS_DAMAGES", 100) {
		name, files := pick(r, "zones.shp", "zones.shp", "zones.dbf", "zones.shx"), maps.Clone(whole)
		for range 1 + r.IntN(3) {
			odd := binary.LittleEndian.AppendUint64(nil, math.Float64bits(pick(r, math.NaN(), math.Inf(1), 1e308, 0)))
			files[name] = patched(files[name], 4*r.IntN(len(files[name])/4-2), pick(r, string(odd), string([]byte{byte(r.IntN(32))}), "\xff\xff\xff\xff"))
		}
		files.write(t, env.Root)
		if _, err := stageIn(t, env, anyShapefile, inferred); err != nil {
			requireFault(t, fault.Rejected, err, "zones.")
		}
	}
}

func TestShapefilesThatPostGISWrites(t *testing.T) {
	if _, err := exec.LookPath("pgsql2shp"); err != nil {
		testenv.Missing(t, "pgsql2shp is not on the PATH")
	}
	address := testenv.PostGIS(t)
	for srid, shape := range map[string]string{
		"4326":  "POINT(1 2)",
		"3857":  "POINT Z (1 2 3)",
		"27700": "POINT M (1 2 4)",
		"4258":  "MULTIPOINT ZM ((1 2 3 4),(5 6 7 8))",
		"26910": "MULTILINESTRING M ((0 0 1,1 1 2),(2 2 3,3 3 4))",
		"32733": "MULTIPOLYGON Z (((0 0 1,9 0 2,9 9 3,0 9 4,0 0 1),(1 1 0,1 8 0,8 8 0,8 1 0,1 1 0)),((2 2 0,7 2 0,7 7 0,2 7 0,2 2 0),(3 3 0,3 4 0,4 4 0,3 3 0)))",
	} {
		dir := t.TempDir()
		query := "SELECT 9007199254740993::int8 AS big, true AS ok, NULL::int AS none, 'Łódź'::text AS city, 'SRID=" + srid + ";" + shape + "'::geometry AS g"
		out, err := pgsql2shp(t, address, filepath.Join(dir, "a"), query).CombinedOutput()
		require.NoError(t, err, string(out))
		env := delivery.Env{Root: dir, Scratch: t.TempDir()}
		got := readIn(t, env, anyShapefile, inferred)
		require.Equal(t, []string{"9007199254740993|true|NULL|Łódź|" + shape}, asWKT(got))
		require.Contains(t, got.columns, "geometry("+srid+")")
		require.NotRegexp(t, ` Z| M `, asWKT(readIn(t, env, source.Shapefile{Path: "*.shp", DropZ: true}, inferred))[0])
	}
}

func pgsql2shp(t *testing.T, address, file, query string) *exec.Cmd {
	c, err := pgconn.ParseConfig(address)
	require.NoError(t, err)
	return exec.CommandContext(t.Context(), "pgsql2shp", "-f", file, "-h", c.Host, "-p", fmt.Sprint(c.Port), "-u", c.User, "-P", c.Password, c.Database, query)
}
