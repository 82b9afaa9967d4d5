package source_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/atlas/atlas/blocks/source"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

const cleanCSV = `order_id,name,price,day,paid
1,Zoë,1234.5,2024-01-31,true
2,"Smith, ""Al""",-0.25,2024-02-01,false
3,"two
lines",,2024-03-04,
`

var (
	cleanRows    = []string{"1|Zoë|1234.5|2024-01-31|true", `2|Smith, "Al"|-0.25|2024-02-01|false`, "3|two\nlines|NULL|2024-03-04|NULL"}
	cleanColumns = []string{"order_id BIGINT", "name VARCHAR", "price DOUBLE", "day DATE", "paid BOOLEAN"}
	anyCSV       = source.CSV{Path: "*"}
	inferred     = delivery.Request{}
)

const cleanTypes = "order_id long, name string, price double, day date, paid boolean"

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	out, err := e.NewEncoder().String(text)
	require.NoError(t, err)
	return out
}

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }

func TestCSVAsPeopleSaveIt(t *testing.T) {
	semicolons := edited(", ", ", ", ",", ";")
	for name, content := range map[string]string{
		"clean":               cleanCSV,
		"byte order mark":     "\ufeff" + cleanCSV,
		"UTF-16 LE":           encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), cleanCSV),
		"UTF-16 BE":           encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), cleanCSV),
		"UTF-16 without mark": encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), cleanCSV),
		"Windows-1252":        encoded(t, charmap.Windows1252, cleanCSV),
		"CRLF":                edited("\n", "\r\n"),
		"CR":                  edited("two\n", "two\n", "\n", "\r"),
		"no last line end":    strings.TrimSuffix(cleanCSV, "\n"),
		"blank rows":          "\n" + edited("true\n", "true\n\n  \n,,,,\n") + "\n,,,,\n",
		"tabs":                edited(", ", ", ", ",", "\t"),
		"pipes":               edited(", ", ", ", ",", "|"),
		"semicolons":          semicolons,
		"decimal commas":      strings.NewReplacer("1234.5", "1.234,5", "0.25", "0,25").Replace(semicolons),
		"sep line":            "sep=;\r\n" + semicolons,
		"spaces":              edited(", ", ", ", ",", " , "),
		"trailing delimiter":  edited("two\n", "two\n", "\n", ",\n"),
		"title":               "Orders, first quarter\n\n" + cleanCSV,
		"title without gap":   "Orders\n" + cleanCSV,
		"padded title":        "Orders,,,,\nExported:,2024-04-01,,,\n,,,,\n" + cleanCSV,
		"comments":            "# Exported 2024-04-01\n# by the shop\n" + cleanCSV,
		"thousands":           edited("1234.5", `"1,234.5"`),
		"other numbers":       edited("1234.5", "1.2345E+03", "-0.25", "(0.25)"),
		"minus sign":          edited("-0.25", "\u22120.25"),
		"day first":           edited("2024-01-31", "31/01/2024", "2024-02-01", "01/02/2024", "2024-03-04", "04/03/2024"),
		"month first":         edited("2024-01-31", "1/31/2024", "2024-02-01", "2/1/2024", "2024-03-04", "3/4/2024"),
		"dotted dates":        edited("2024-01-31", "31.01.2024", "2024-02-01", "1.2.2024", "2024-03-04", "04.03.2024"),
		"month names":         edited("2024-01-31", "31 Jan 2024", "2024-02-01", `"February 1, 2024"`, "2024-03-04", "04-MAR-2024"),
		"capital booleans":    edited("true", "TRUE", "false", "False"),
		"gzip":                gzipped(t, cleanCSV),
		"zstd":                zstdOf(t, cleanCSV),
		"zip":                 zipped(t, tree{"out/orders.csv": cleanCSV, "README.txt": "Hello", "__MACOSX/out/._orders.csv": "x"}),
	} {
		t.Run(name, func(t *testing.T) {
			for _, want := range []delivery.Request{inferred, declared(t, cleanColumns...), stored(t, cleanColumns...)} {
				got := read(t, anyCSV, tree{"orders": content}, want)
				require.Equal(t, cleanTypes, got.columns)
				require.Equal(t, cleanRows, got.rows)
				require.Empty(t, got.Drift)
			}
		})
	}
}

func TestCSVFormsThatNeedKnownColumns(t *testing.T) {
	for name, content := range map[string]string{
		"header case and spacing": edited("order_id,name", " Order ID ,NAME"),
		"header over groups":      "Who,,What,When,How\n" + cleanCSV,
		"zero and one":            edited("true", "1", "false", "0"),
		"yes and no":              edited("true", "Yes", "false", "n"),
		"whole with a point":      edited("\n1,", "\n1.0,"),
		"midnight":                edited("2024-01-31", "2024-01-31T00:00:00", "2024-02-01", "20240201"),
		"quoted decimal commas":   edited("1234.5", `"1234,5"`, "-0.25", `"-0,25"`),
		"column order":            "paid,day,price,name,order_id\ntrue,2024-01-31,1234.5,Zoë,1\nfalse,2024-02-01,-.25,\"Smith, \"\"Al\"\"\",2\n,2024-03-04,,\"two\nlines\",3",
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, anyCSV, tree{"orders": content}, declared(t, cleanColumns...))
			require.Equal(t, cleanTypes, got.columns)
			require.Equal(t, cleanRows, got.rows)
		})
	}
}

func TestAmbiguityNamesTheOptionThatSettlesIt(t *testing.T) {
	for _, c := range []struct {
		content string
		message []string
		option  source.CSV
		rows    []string
	}{
		{"id,day\n1,01/02/2024\n", []string{"line 2", `"day"`, "DateOrder"}, source.CSV{DateOrder: source.MonthFirst}, []string{"1|2024-01-02"}},
		{"id;n\n1;7\n2;1.234\n", []string{"line 3", `"n"`, "DecimalMark"}, source.CSV{DecimalMark: ","}, []string{"1|7", "2|1234"}},
		{"id,n\n1,\"1,234\"\n", []string{"line 2", `"n"`, "DecimalMark"}, source.CSV{DecimalMark: ","}, []string{"1|1.234"}},
		{"a;b,c\nd;e,f\n", []string{"line 1", "Delimiter"}, source.CSV{Delimiter: ";"}, []string{"d|e,f"}},
		{"name\nSmith, Al\nDoe, Jo\n", []string{"line 2", "HeaderRow"}, source.CSV{HeaderRow: 1}, []string{"Smith, Al", "Doe, Jo"}},
		{"c0\nv0\na;b;c\nd;e;f\n", []string{"line 3", "HeaderRow"}, source.CSV{HeaderRow: 3}, []string{"d|e|f"}},
		{"1,Al\n2,Jo\n", []string{"line 1", "Header"}, source.CSV{Header: []string{"id", "name"}}, []string{"1|Al", "2|Jo"}},
		{"A,B\nid,n\n1,2\n3,4\n", []string{"line 2", "HeaderRow"}, source.CSV{HeaderRow: 2}, []string{"1|2", "3|4"}},
		{"k,n\na,1\nb,2\nTotal,3\n", []string{"line 4", "Totals"}, source.CSV{Totals: source.SkipTotals}, []string{"a|1", "b|2"}},
		{"k,n\na,1\nTotal,1\n", []string{"line 3", "Totals"}, source.CSV{Totals: source.KeepTotals}, []string{"a|1", "Total|1"}},
		{encoded(t, charmap.Windows1251, "id,city\n1,Москва\n"), []string{"line 2", "Encoding"}, source.CSV{Encoding: "windows-1251"}, []string{"1|Москва"}},
		{encoded(t, japanese.ShiftJIS, "id,city\n1,東京都\n"), []string{"line 2", "Encoding"}, source.CSV{Encoding: "shift_jis"}, []string{"1|東京都"}},
	} {
		files := tree{"f.csv": c.content}
		rejected(t, anyCSV, files, inferred, append(c.message, "f.csv")...)
		c.option.Path = "*"
		require.Equal(t, c.rows, read(t, c.option, files, inferred).rows, c.content)
	}
}

func TestInferenceKeepsEveryValue(t *testing.T) {
	for values, want := range map[string]string{
		"09 27":                            "string: 09 27",
		"NA EU":                            "string: NA EU",
		"1 NA":                             "string: 1 NA",
		"1E5 2E3":                          "string: 1E5 2E3",
		"+4420 +331":                       "string: +4420 +331",
		"192.168.100.200":                  "string: 192.168.100.200",
		"yes no":                           "string: yes no",
		"0 1":                              "long: 0 1",
		"20240131":                         "long: 20240131",
		"12345678901234567890123456789012": "string: 12345678901234567890123456789012",
		"9223372036854775807 -1":           "long: 9223372036854775807 -1",
		"9223372036854775808":              "decimal(38,0): 9223372036854775808",
		"9007199254740993 0.5":             "decimal(38,1): 9007199254740993.0 0.5",
		"0.1234567890123456789":            "decimal(38,19): 0.1234567890123456789",
		"0.10000000000000001 1e-3":         "double: 0.1 0.001",
		"1.5 NaN -inf":                     "double: 1.5 NaN -Inf",
		"1e+400":                           "string: 1e+400",
		"2024-02-30":                       "string: 2024-02-30",
		"2024-01-31 2024-01-31T10:00":      "timestamp_ntz: 2024-01-31 00:00:00 2024-01-31 10:00:00",
		"2024-01-31T10:00:00.5+05:30":      "timestamp: 2024-01-31 04:30:00.5",
		"2024-01-31T10:00:00.123456789Z":   "string: 2024-01-31T10:00:00.123456789Z",
		"2024-01-31T10:00Z 2024-01-31":     "string: 2024-01-31T10:00Z 2024-01-31",
	} {
		got := read(t, anyCSV, tree{"f": "v\n" + strings.ReplaceAll(values, " ", "\n")}, inferred)
		require.Equal(t, "v "+want, got.columns+": "+strings.Join(got.rows, " "))
	}
	require.Equal(t, "id long, note string", read(t, anyCSV, tree{"f": "id,note\n1,\n"}, inferred).columns)
}

// A reader that infers from a sample rounds a late fraction, or takes a late delimiter for the
// real one and skips the rows above it.
func TestALateValueIsNeitherRoundedNorSkipped(t *testing.T) {
	files := tree{"f.csv": "n\n" + strings.Repeat("7\n", 20480) + "1.5\n"}
	got := read(t, anyCSV, files, inferred)
	require.Equal(t, "n double", got.columns)
	require.Equal(t, "1.5", got.rows[20480])
	rejected(t, anyCSV, files, declared(t, "n BIGINT"), "f.csv, line 20482", `column "n"`, "rounded")

	require.Equal(t, []string{"v0", "a;b"}, read(t, anyCSV, tree{"f": "c0\nv0\na;b\n"}, inferred).rows)
	require.Equal(t, []string{"1", "02"}, read(t, anyCSV, tree{"a": "n\n1\n", "b": "n\n02\n"}, inferred).rows)
	rejected(t, anyCSV, tree{"f": "n\n1\n02\n"}, stored(t, "n BIGINT"), "line 3", `"02"`)
}

func TestConversionsAreChecked(t *testing.T) {
	for _, c := range [][3]string{
		{"INTEGER", "2147483648", "out of range"},
		{"DECIMAL(4,2)", "1.005", "rounded"},
		{"DECIMAL(4,2)", "100", "out of range"},
		{"DOUBLE", "9007199254740993", "rounded"},
		{"DOUBLE", "1e-999", "rounded"},
		{"DOUBLE", "n/a", "NullTexts"},
		{"BOOLEAN", "2", "neither true nor false"},
		{"DATE", "2024-01-31 10:00", "time of day"},
		{"DATE", "31/01/24", "Layout"},
		{"DATE", "2023-02-29", "no such day"},
		{"TIMESTAMP", "2024-01-31 10:00+01:00", "offset"},
		{"TIMESTAMPTZ", "2024-01-31 10:00:00.0000001Z", "microsecond"},
		{"INTEGER[]", "[1.5]", "item 1"},
		{"GEOMETRY(4326)", "SRID=3857;POINT(1 2)", "SRID is 3857"},
	} {
		rejected(t, source.CSV{Path: "*", Delimiter: "|"}, tree{"f": "v\n" + c[1]}, declared(t, "v "+c[0]), "line 2", `column "v"`, c[2])
	}
	for _, c := range [][3]string{
		{"DECIMAL(38,2)", "-123456789012345678901234567890123456.7", "-123456789012345678901234567890123456.70"},
		{"BIGINT", "1.2E3", "1200"},
		{"BIGINT", "007", "7"},
		{"BIGINT", "12,34,567", "1234567"},
		{"TIMESTAMP", "1/31/2024 12:05 AM", "2024-01-31 00:05:00"},
		{"TIMESTAMPTZ", "Wed, 31 Jan 2024 10:00:00 -0100", "2024-01-31 11:00:00"},
		{"BLOB", `\x00ff`, "00ff"},
		{"GEOMETRY(4326)", "POINT(1 2)", "0101000000000000000000f03f0000000000000040"},
		{"MAP(VARCHAR,INT)", `{"a": 1}`, `[{"key":"a","value":1}]`},
	} {
		require.Equal(t, []string{c[2]}, read(t, source.CSV{Path: "*", Delimiter: "|"}, tree{"f": "v\n" + c[1]}, declared(t, "v "+c[0])).rows)
	}
}

func TestLayoutNullTextsAndSpaces(t *testing.T) {
	want := declared(t, "day DATE", "n INT", "note VARCHAR")
	want.Columns[0].Layout = "02/01/06"
	files := tree{"f": "day,n,note\n01/02/24,n/a, a \n02/02/24,1,\" b \"\n"}
	from := source.CSV{Path: "*", NullTexts: []string{"n/a"}}
	require.Equal(t, []string{"2024-02-01|NULL|a", "2024-02-02|1|b (spaced)"}, read(t, from, files, want).rows)
	from.KeepSpaces = true
	require.Equal(t, "2024-02-01|NULL|a (spaced)", read(t, from, files, want).rows[0])
}

// Times that are read in the machine's zone give other rows on another machine.
func TestTheMachinesTimeZoneChangesNothing(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	local := time.Local
	time.Local = newYork
	t.Cleanup(func() { time.Local = local })

	files, want := tree{"f": "a,b,c\n2024-03-10 02:30,2024-03-10 02:30,2024-03-10\n"}, declared(t, "a TIMESTAMP", "b TIMESTAMPTZ", "c DATE")
	require.Equal(t, []string{"2024-03-10 02:30:00|2024-03-10 02:30:00|2024-03-10"}, read(t, anyCSV, files, want).rows)
	require.Equal(t, []string{"2024-03-10 02:30:00|2024-03-10 01:30:00|2024-03-10"}, read(t, source.CSV{Path: "*", TimeZone: "Europe/Paris"}, files, want).rows)
	rejected(t, source.CSV{Path: "*", TimeZone: "America/New_York"}, files, want, "clocks changed")

	want = declared(t, "at TIMESTAMPTZ")
	want.Columns[0].Layout = "2006-01-02 15:04 MST"
	rejected(t, anyCSV, tree{"f": "at\n2024-01-31 10:00 EST\n"}, want, "name of a time zone")
}

func TestBrokenCSVIsRejected(t *testing.T) {
	packed := gzipped(t, "a,b\n"+strings.Repeat("1,2\n", 1000))
	for content, message := range map[string]string{
		"":                                 "empty",
		"a,b\n1,\"open\n":                  "line 2: a quote is opened",
		"a,b,c\n1,2,3\n4,5":                "line 3: the file ends after 2",
		"a,b\n1,2\n3,4,5\n6,7\n":           "line 3: the row has 3 fields",
		"a,b\n\"x\ny\",2\n3\n4,5\n":        "line 4: the row has 1 fields",
		"a,b\n\"x\"y,2\n":                  "line 2: text follows a closing quote",
		"a,b\nx,y\na,b\nz,w\n":             "line 3: the header is repeated",
		"a,A\n1,2\n":                       "differ only in case",
		"a,_change_type\n1,2\n":            "reserves",
		"a,_ATLAS_row\n1,2\n":              "reserves",
		"a,b\n1,é\n2,\xe9\n":               "line 3: the text is partly UTF-8",
		"\xff\xfea\x00\n\x001\x00\n":       "cut short",
		"<!DOCTYPE html>\n<html>":          "not delimited text",
		packed[:len(packed)-9]:             "cut short",
		packed[:len(packed)-2]:             "cut short",
		zipped(t, tree{"a.csv": "a"})[:40]: "cut short",
	} {
		rejected(t, anyCSV, tree{"f.csv": content}, inferred, "f.csv", message)
	}
}

func TestAHeaderAloneIsADeliveryOfNoRows(t *testing.T) {
	got := read(t, anyCSV, tree{"f": "id,name\n"}, declared(t, "id BIGINT"))
	require.Equal(t, "id long, name string", got.columns)
	require.Empty(t, got.rows)
}

func TestAColumnWithoutANameIsKeptIfItHasValues(t *testing.T) {
	got := read(t, anyCSV, tree{"f": ",a,,b\n0,x,,y\n1,z,,w\n"}, inferred)
	require.Equal(t, "column_1 long, a string, b string", got.columns)
	require.Equal(t, []string{"0|x|y", "1|z|w"}, got.rows)
}

func TestRealDeliveryKeepsItsCodes(t *testing.T) {
	env := delivery.Env{Root: testenv.Shared(t, "ourairports/2026-08-22"), Scratch: t.TempDir()}
	regions := readIn(t, env, source.CSV{Path: "regions.csv*"}, inferred)
	require.Contains(t, regions.rows[0], "|AD-02|02|")
	require.Contains(t, strings.Join(readIn(t, env, source.CSV{Path: "countries.csv*"}, inferred).rows, "\n"), "|NA|Namibia|")
	runways := readIn(t, env, source.CSV{Path: "runways.csv*"}, inferred)
	require.Contains(t, runways.columns, "le_ident string, le_latitude_deg double")
	require.Contains(t, strings.Join(runways.rows, "\n"), "|09|")
}

func BenchmarkCSV(b *testing.B) {
	var text strings.Builder
	text.WriteString("id,customer,status,quantity,price,latitude,at,note\n")
	for i := range 500_000 {
		fmt.Fprintf(&text, "%d,%d,\"shipped\",%d,%d.%02d,%.6f,2024-01-%02dT10:%02d:00Z,%032x\n", i, i*7919%1000003, i%9, i%500, i%100, float64(i)/7777, i%28+1, i%60, uint64(i)*0x9e3779b97f4a7c15)
	}
	env := tree{"f.csv": text.String()}.env(b)
	for name, want := range map[string]delivery.Request{
		"inferred": inferred,
		"declared": declared(b, "id BIGINT", "customer BIGINT", "status VARCHAR", "quantity INT", "price DECIMAL(10,2)", "latitude DOUBLE", "at TIMESTAMPTZ", "note VARCHAR"),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				staged, err := stageIn(b, env, anyCSV, want)
				require.NoError(b, err)
				require.NoError(b, os.RemoveAll(filepath.Dir(staged.Files[0])))
			}
		})
	}
}
