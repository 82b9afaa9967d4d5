package source_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/atlas/atlas/blocks/source"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

// Each test here has a file that was reported to some project, and others of its kind.

func reported(t *testing.T, name string) tree {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.Shared(t, "reported"), name))
	require.NoError(t, err)
	return tree{filepath.Base(name): string(content)}
}

func one(content string) tree { return tree{"f": content} }

func TestStrayQuote(t *testing.T) {
	plain := source.CSV{Path: "*", Quote: "none"}
	titles := reported(t, "tsv-literal-quote/a.tsv")
	rejected(t, anyCSV, titles, inferred, "line 2", "set Quote")
	assert.Equal(t, []string{`1|"Rolling Hills|1990`, "2|Plain|1991", `3|The record 12"|1992`, "4|Last|1993"}, read(t, plain, titles, inferred).rows)

	dittos := one("town,county\nAby,Kent\nBro,\"\nCil,\"\n")
	rejected(t, anyCSV, dittos, inferred, "line 3", "set Quote")
	assert.Equal(t, []string{"Aby|Kent", `Bro|"`, `Cil|"`}, read(t, plain, dittos, inferred).rows)
	assert.Len(t, read(t, source.CSV{Path: "*", Quote: `"`}, one("a,b\nx,\"one\ntwo,three\"\n"), inferred).rows, 1)

	rejected(t, anyCSV, one("id\ttitle\tyear\n1\tPlain\t1990\t\n2\t\"Rolling\tn/a\n3\tThe 12\"\tn/a\n"), inferred, "line 3", "set Quote")
	for _, proof := range []string{`"name","note"` + "\nAl,Fine\n", "name,note\nAl,\"say \"\"hi\"\"\"\n"} {
		assert.Len(t, read(t, anyCSV, one(proof+"Bo,\"Hello\nThanks, Bo\"\n"), inferred).rows, 2)
	}

	// The second line is no row, or another row needs its quotes.
	assert.Equal(t, []string{"1|1 High St\nAby, Kent"}, read(t, anyCSV, one("id,address\n1,\"1 High St\nAby, Kent\"\n"), inferred).rows)
	assert.Len(t, read(t, anyCSV, one("name,address\nAl,\"1 High St\nAby, Kent\"\n\"Bo, Jr\",x\n"), inferred).rows, 2)
}

func TestEscapes(t *testing.T) {
	escaped := source.CSV{Path: "*", Escape: `\`}
	mills := reported(t, "csv-backslash-escape/a.csv")
	rejected(t, anyCSV, mills, inferred, "line 2", "Escape")
	assert.Equal(t, []string{`1|the "Old" mill|2`, "2|Bro|NULL"}, read(t, escaped, mills, inferred).rows)
	for _, files := range []tree{mills, one("id,name,fee\r\n1,\"12\" pipe\",2\r\n2,Bro,3"), one("id,name,fee\n2,Bro,3\n1,\"Al\" Smith,2")} {
		r := read(t, anyCSV, files, delivery.Request{Quarantine: true})
		assert.Len(t, r.rows, 1)
		assert.Len(t, r.unfit, 1)
	}
	// Where the row ends is not known.
	rejected(t, anyCSV, one("a,b\nx,\"say \"hi\" and\nmore,text\"\n"), delivery.Request{Quarantine: true}, "line 2")

	dump := one("id\tnote\n1\ta\\tb\\nc\\\\\n2\t\\N\n3\t\\\\N\n")
	assert.Equal(t, []string{"1|a\tb\nc\\", "2|NULL", `3|\N`}, read(t, source.CSV{Path: "*", Escape: `\`, Quote: "none"}, dump, inferred).rows)
	rejected(t, escaped, one("id,path\n1,C:\\data\n"), inferred, "is Escape right?")
}

func TestHeaderThatNamesFewColumns(t *testing.T) {
	for _, files := range []tree{reported(t, "header-row-misplaced/a.csv"), one("first;last;;\nAl;Smith;red;big\nBo;Jones;blue;big\nCy;Brown;red;small\n")} {
		rejected(t, anyCSV, files, inferred, "line 1", "set HeaderRow")
		assert.Len(t, read(t, source.CSV{Path: "*", HeaderRow: 1}, files, inferred).rows, 3)
	}
	assert.Equal(t, []string{"AA|Aby|1|2"}, read(t, anyCSV, one("Fees,Spring,,\ncode,name,a,b\nAA,Aby,1,2\n"), inferred).rows)
}

func TestNoteBelowTheTable(t *testing.T) {
	fees := reported(t, "footnote-as-row/a.xlsx")
	rejected(t, anyXLSX, fees, inferred, "row 7", "set Footer to 1")
	r := read(t, source.XLSX{Path: "*", Footer: 1}, fees, inferred)
	assert.Equal(t, "code long, town string, fee long", r.columns)
	assert.Equal(t, []string{"11|Aby|2", "12|Bro|3"}, r.rows)

	for _, notes := range []string{",,\nProvisional,,\n,,\nAsk the office,,\n", "\nProvisional\nAsk the office", "Provisional,,\nAsk the office,,\n"} {
		files := one("id,town,fee\n1,Aby,2\n2,Bro,3\n" + notes)
		rejected(t, anyCSV, files, inferred, "set Footer to 2")
		assert.Equal(t, []string{"1|Aby|2", "2|Bro|3"}, read(t, source.CSV{Path: "*", Footer: 2}, files, inferred).rows)
	}
	rejected(t, anyCSV, one("town,a,b\nAby,1,2\nTotal,1,2\n\nProvisional,,\n"), inferred, "line 3", "Totals")
	assert.Len(t, read(t, anyCSV, one("name,mail,phone,fax\r\r\nAl,a@x,,\r\r\nBo,b@x,,\r\r\n"), inferred).rows, 2)
	assert.Len(t, read(t, anyCSV, one("\" \"\nx\ny\n"), inferred).rows, 2)
	sparse := one("town,a,b\nAby,1,2\n\nBro,,\n")
	assert.Len(t, read(t, source.CSV{Path: "*", Footer: source.NoFooter}, sparse, inferred).rows, 2)
	assert.Len(t, read(t, anyCSV, one(sparse["f"]+"Cil,3,4\nDal,,\n"), inferred).rows, 4)
}

func TestRowOfUnits(t *testing.T) {
	readings := reported(t, "units-row/a.csv")
	rejected(t, anyCSV, readings, inferred, "line 2", "set FirstRow to the first row of data, such as 3")
	r := read(t, source.CSV{Path: "*", FirstRow: 3}, readings, inferred)
	assert.Equal(t, "time timestamp, lat double, temp double", r.columns)
	assert.Len(t, r.rows, 2)

	loads := workbook(t, func(b book) {
		for i, row := range [][]any{{"Loads"}, {}, {"mass", "length"}, {"kg", "m"}, {1, 2}, {3, 4}} {
			b.row("Sheet1", "A"+string(rune('1'+i)), row...)
		}
	})
	rejected(t, anyXLSX, loads, inferred, "such as 5")
	assert.Equal(t, []string{"1|2", "3|4"}, read(t, source.XLSX{Path: "*", FirstRow: 5}, loads, inferred).rows)
	rejected(t, source.XLSX{Path: "*", FirstRow: 2}, loads, inferred, "FirstRow is not below it")
}

func TestFormulasThatWereNeverCalculated(t *testing.T) {
	rejected(t, anyXLSX, reported(t, "xlsx-uncalculated-zero/a.xlsx"), inferred, "row 2", "never calculated")

	formulas := func(recalculate bool, results ...int) tree {
		return workbook(t, func(b book) {
			b.row("Sheet1", "A1", "id", "rest")
			for i, result := range results {
				row := string(rune('2' + i))
				b.row("Sheet1", "A"+row, i+1, result)
				b.ok(b.SetCellFormula("Sheet1", "B"+row, "A"+row+"-1"))
			}
			b.ok(b.SetCalcProps(&excelize.CalcPropsOptions{FullCalcOnLoad: &recalculate}))
		})
	}
	rejected(t, anyXLSX, formulas(true, 0, 0), inferred, "never calculated")
	assert.Equal(t, []string{"1|0", "2|1"}, read(t, anyXLSX, formulas(true, 0, 1), inferred).rows)
	assert.Equal(t, []string{"1|0"}, read(t, anyXLSX, formulas(false, 0), inferred).rows)
}

func TestReplyThatSaysItIsCutShort(t *testing.T) {
	geo := source.GeoJSON{Path: "*"}
	rejected(t, geo, reported(t, "geojson-says-truncated/run2/a.geojson"), inferred, "cut short", "AllowPartial")

	page := func(members string) string {
		return `{"type":"FeatureCollection","features":[{"type":"Feature","properties":{"n":1},"geometry":null}],` + members + "}\n"
	}
	for _, members := range []string{`"exceededTransferLimit":true`, `"numberMatched":2`, `"totalFeatures":7`, `"links":[{"rel":"self"},{"rel":"next"}]`} {
		rejected(t, geo, one(page(members)), inferred, "cut short")
		rejected(t, source.JSON{Path: "*", Records: "features"}, one(page(members)), inferred, "cut short")
		assert.Len(t, read(t, source.GeoJSON{Path: "*", AllowPartial: true}, one(page(members)), inferred).rows, 1)
		assert.Len(t, read(t, geo, one(page(members)+page(`"numberMatched":2`)), inferred).rows, 2)
	}
	assert.Len(t, read(t, geo, one(page(`"totalFeatures":"unknown","exceededTransferLimit":false`)), inferred).rows, 1)
}

func TestKeysThatDifferByCase(t *testing.T) {
	json := source.JSON{Path: "*"}
	for _, files := range []tree{reported(t, "keys-differ-by-case/a.jsonl"), one(`{"id":1,"username":"a"}` + "\n" + `{"id":1,"userName":"b"}`)} {
		rejected(t, json, files, inferred, "differ only in case")
		want := declared(t, "id BIGINT")
		want.New = delivery.IgnoreNew
		assert.Equal(t, "1", read(t, json, files, want).rows[0])

		want = declared(t, "username VARCHAR", "shown VARCHAR")
		want.Columns[1].Formerly = []string{"userName"}
		assert.Regexp(t, `^a\|(NULL\|1 NULL\|)?b\|1$`, strings.Join(read(t, json, files, want).rows, " "))
	}
}

func TestSparksLegacyCalendar(t *testing.T) {
	assert.Equal(t, []string{"1|0001-01-01", "2|2022-01-08"}, read(t, anyParquet, reported(t, "parquet-legacy-calendar/a.parquet"), inferred).rows)

	type dated struct {
		Day int32 `parquet:"day,date"`
	}
	type timed struct {
		At int64 `parquet:"at,timestamp(microsecond)"`
	}
	spark := func(version string) parquet.WriterOption {
		return parquet.KeyValueMetadata("org.apache.spark.version", version)
	}
	// The last Julian day was followed by the first Gregorian one.
	days := []dated{{-141428}, {-141427}, {-354280}}
	assert.Equal(t, []string{"1582-10-04", "1582-10-15", "1000-01-01"}, read(t, anyParquet, one(parquetOf(t, days, spark("2.4.8"))), inferred).rows)
	assert.Equal(t, "1582-10-14", read(t, anyParquet, one(parquetOf(t, days, spark("3.5.0"))), inferred).rows[0])
	rejected(t, anyParquet, one(parquetOf(t, []timed{{-3e15}}, spark("2.4.8"))), inferred, "legacy calendar")
	assert.NotEmpty(t, read(t, anyParquet, one(parquetOf(t, []timed{{1e15}}, spark("2.4.8"))), inferred).rows)
}

// The rows are those that pyarrow reads.
func TestUnusualParquet(t *testing.T) {
	r := read(t, anyParquet, reported(t, "parquet-testing/column_chunk_key_value_metadata.parquet"), inferred)
	assert.Equal(t, "column1 integer, column2 integer", r.columns)
	assert.Empty(t, r.rows)
	assert.Equal(t, []string{"[[1,2],[3,4]]"}, read(t, anyParquet, reported(t, "parquet-testing/old_list_structure.parquet"), inferred).rows)
	r = read(t, anyParquet, reported(t, "parquet-testing/map_no_value.parquet"), inferred)
	require.Len(t, r.rows, 3)
	assert.Equal(t, `[{"key":7,"value":null},{"key":8,"value":null},{"key":9,"value":null}]|[7,8,9]|[7,8,9]`, r.rows[2])

	// The same omission in the file's own metadata: the key's empty value is taken out of the footer.
	content := parquetOf(t, []order{{1, "a"}}, parquet.KeyValueMetadata("flag", ""))
	require.Contains(t, content, "flag\x18\x00")
	bare := []byte(strings.Replace(content, "flag\x18\x00", "flag", 1))
	length := bare[len(bare)-8:]
	binary.LittleEndian.PutUint32(length, binary.LittleEndian.Uint32(length)-2)
	assert.Equal(t, []string{"1|a"}, read(t, anyParquet, one(string(bare)), inferred).rows)
}

func TestArchiveInsideAnArchive(t *testing.T) {
	nasr := reported(t, "nested-zip/nasr.zip")
	rejected(t, anyCSV, nasr, inferred, "APT_BASE.csv", "set Member")
	assert.Equal(t, []string{"2025-01-23|00103.|0J0"}, read(t, source.CSV{Path: "*", Member: "APT_BASE.csv"}, nasr, inferred).rows)
	rejected(t, source.CSV{Path: "*", Member: "APT_BSAE.csv"}, nasr, inferred, `no file that matches the Member "APT_BSAE.csv"`)

	inner := zipped(t, tree{"orders.csv": cleanCSV})
	assert.Equal(t, cleanRows, read(t, anyCSV, one(zipped(t, tree{"a.zip": inner, "read me.txt": "x"})), inferred).rows)
	assert.Equal(t, cleanRows, read(t, source.CSV{Path: "*", Member: "b.*"}, one(zipped(t, tree{"a.zip": inner, "b.dat": inner})), inferred).rows)
	for range 3 {
		inner = zipped(t, tree{"a.zip": inner})
	}
	rejected(t, anyCSV, one(inner), inferred, "deeper than the limit")
}

func TestWorkbookOfEmptySheets(t *testing.T) {
	rejected(t, anyXLSX, reported(t, "xlsx-empty-sheets/a.xlsx"), inferred, "every visible sheet is empty")
	rejected(t, anyXLSX, workbook(t, func(b book) {
		b.sheet("Blank")
		b.orders(b.sheet("Data"))
		b.ok(b.SetSheetVisible("Data", false))
	}), inferred, "every visible sheet is empty", `"Data"`)
}

func TestInferredKeyIsNeverAFloat(t *testing.T) {
	keyed := delivery.Request{Key: []string{"Version"}}
	assert.Equal(t, []string{"3.1|3.1", "3.10|3.1"}, read(t, anyCSV, one("version,n\n3.1,3.1\n3.10,3.10\n"), keyed).rows)
	assert.Equal(t, []string{"1.0", "1.00"}, read(t, source.JSON{Path: "*"}, one(`[{"version":1.0},{"version":1.00}]`), keyed).rows)
	assert.Equal(t, "version long", read(t, anyCSV, one("version\n1\n"), keyed).columns)
}
