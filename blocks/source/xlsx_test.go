package source_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/atlas/atlas/blocks/source"
	delivery "github.com/atlas/atlas/internal/source"
)

var anyXLSX = source.XLSX{Path: "*"}

// book builds a workbook in a test.
type book struct {
	*excelize.File
	t *testing.T
}

func (b book) ok(err error) { require.NoError(b.t, err) }

func (b book) row(sheet, at string, cells ...any) { b.ok(b.SetSheetRow(sheet, at, &cells)) }

func (b book) format(sheet, from, to, code string) {
	style, err := b.NewStyle(&excelize.Style{CustomNumFmt: &code})
	b.ok(err)
	b.ok(b.SetCellStyle(sheet, from, to, style))
}

func (b book) sheet(name string) string {
	_, err := b.NewSheet(name)
	b.ok(err)
	return name
}

func (b book) orders(sheet string) {
	day := func(month, day int) time.Time { return time.Date(2024, time.Month(month), day, 0, 0, 0, 0, time.UTC) }
	b.row(sheet, "A1", "order_id", "name", "price", "day", "paid")
	b.row(sheet, "A2", 1, "Zoë", 1234.5, day(1, 31), true)
	b.row(sheet, "A3", 2, `Smith, "Al"`, -0.25, day(2, 1), false)
	b.row(sheet, "A4", 3, "two\nlines", nil, day(3, 4))
	b.format(sheet, "D2", "D4", `[$-409]d\-mmm\-yy;@`)
	b.format(sheet, "C2", "C4", `#,##0.00 "USD";[Red]-#,##0.00`)
}

func workbook(t *testing.T, fill func(b book)) tree {
	t.Helper()
	b := book{excelize.NewFile(), t}
	fill(b)
	content, err := b.WriteToBuffer()
	require.NoError(t, err)
	return tree{"f.xlsx": content.String()}
}

func TestXLSXAsPeopleSaveIt(t *testing.T) {
	const s = "Sheet1"
	for name, fill := range map[string]func(b book){
		"clean": func(b book) { b.orders(s) },
		"title and margins": func(b book) {
			b.orders(s)
			b.ok(b.InsertRows(s, 1, 3))
			b.ok(b.InsertCols(s, "A", 1))
			b.row(s, "B2", "Orders of the quarter")
		},
		"blank rows": func(b book) { b.orders(s); b.ok(b.InsertRows(s, 3, 2)); b.format(s, "A9", "H12", "0.0") },
		"notes first": func(b book) {
			b.row(s, "A1", "Exported by the shop")
			b.orders(b.sheet("Orders"))
			b.sheet("Empty")
		},
		"hidden sheet": func(b book) { b.orders(s); b.orders(b.sheet("Old")); b.ok(b.SetSheetVisible("Old", false)) },
		"dates from 1904": func(b book) {
			b.ok(b.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
			b.orders(s)
		},
		"typed as text": func(b book) { b.orders(s); b.row(s, "C2", "1,234.5", "31 Jan 2024"); b.row(s, "B1", " name ") },
		"rich text": func(b book) {
			b.orders(s)
			b.ok(b.SetCellRichText(s, "B2", []excelize.RichTextRun{{Text: "Z", Font: &excelize.Font{Bold: true}}, {Text: "oë"}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := workbook(t, fill)
			files["in.zip"] = zipped(t, files)
			for _, want := range []delivery.Request{inferred, declared(t, cleanColumns...)} {
				got := read(t, anyXLSX, files, want)
				require.Equal(t, cleanTypes, got.columns)
				require.Equal(t, append(cleanRows, cleanRows...), got.rows)
			}
		})
	}
}

func TestSheetsThatCouldEachBeTheTable(t *testing.T) {
	files := workbook(t, func(b book) {
		b.orders("Sheet1")
		b.row(b.sheet("Rates"), "A1", "code", "rate")
		b.row("Rates", "A2", "EUR", 1)
	})
	rejected(t, anyXLSX, files, inferred, "set Sheet", "Rates")
	require.Equal(t, cleanRows, read(t, anyXLSX, files, declared(t, cleanColumns...)).rows)
	require.Equal(t, []string{"EUR|1"}, read(t, source.XLSX{Path: "*", Sheet: "rates"}, files, inferred).rows)
	rejected(t, source.XLSX{Path: "*", Sheet: "Costs"}, files, inferred, `no sheet "Costs"`)
	rejected(t, anyCSV, files, inferred, "source.XLSX")
	rejected(t, anyXLSX, tree{"f.xlsx": cleanCSV}, inferred, "xlsx workbook")
}

func TestCellsMeanWhatTheyShow(t *testing.T) {
	files := workbook(t, func(b book) {
		b.row("Sheet1", "A1", "zip", "code", "at", "clock", "sum")
		b.row("Sheet1", "A2", 2134, "123", 45322.500011574077, 1.5, 0.30000000000000004)
		b.format("Sheet1", "A2", "A2", "00000")
		b.format("Sheet1", "C2", "C2", "yyyy-mm-dd hh:mm:ss")
		b.format("Sheet1", "D2", "D2", "[h]:mm")
	})
	got := read(t, anyXLSX, files, declared(t, "sum DECIMAL(5,2)"))
	require.Equal(t, "sum decimal(5,2), zip string, code string, at timestamp_ntz, clock string", got.columns)
	require.Equal(t, []string{"0.30|02134|123|2024-01-31 12:00:01|36:00:00"}, got.rows)
}

// byHand is a workbook as simple exporters write it: no styles, no cell references, texts inline.
func byHand(t *testing.T, sheet string) tree {
	t.Helper()
	link := func(kind, target string) string {
		return `<Relationships><Relationship Id="a" Type="http://example.com/` + kind + `" Target="` + target + `"/></Relationships>`
	}
	return tree{"f.xlsx": zipped(t, tree{
		"[Content_Types].xml":        "<Types/>",
		"_rels/.rels":                link("officeDocument", "xl/workbook.xml"),
		"xl/_rels/workbook.xml.rels": link("worksheet", "/xl/s.xml"),
		"xl/workbook.xml":            `<workbook xmlns:r="r"><sheets><sheet name="S" r:id="a"/></sheets></workbook>`,
		"xl/s.xml":                   `<x:worksheet><x:sheetData><x:row><x:c t="inlineStr"><x:is><x:t>v</x:t></x:is></x:c></x:row>` + sheet,
	})}
}

func TestErrorsFormulasAndDamageInASheet(t *testing.T) {
	cell := func(xml string) tree { return byHand(t, "<row>"+xml+"</row></x:sheetData></x:worksheet>") }
	require.Equal(t, []string{"2"}, read(t, anyXLSX, cell(`<c><f>1+1</f><v>2</v></c>`), inferred).rows)
	require.Equal(t, []string{"a\tb"}, read(t, anyXLSX, cell(`<c t="inlineStr"><is><t>a_x0009_b</t><rPh><t>x</t></rPh></is></c>`), inferred).rows)
	require.Equal(t, []string{"NULL"}, read(t, source.XLSX{Path: "*", NullTexts: []string{"#N/A"}}, cell(`<c t="e"><v>#N/A</v></c>`), inferred).rows)
	rejected(t, anyXLSX, cell(`<c t="e"><v>#N/A</v></c>`), inferred, `sheet "S", row 2`, `column "v"`, "#N/A")
	rejected(t, anyXLSX, cell(`<c><f>1+1</f></c>`), inferred, "never calculated")
	rejected(t, anyXLSX, cell(`<c t="s"><v>9</v></c>`), inferred, "lacks")
	rejected(t, anyXLSX, cell(`<c r="ZZZZ2"><v>9</v></c>`), inferred, "16384 columns")
	rejected(t, anyXLSX, byHand(t, "<row><c><v>1</v></c></row>"), inferred, "cut short")
}
