package source

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/columnar"
	"github.com/atlas/atlas/internal/source/csv"
	"github.com/atlas/atlas/internal/source/jsonrows"
	"github.com/atlas/atlas/internal/source/xlsx"
)

// CSV is delimited text: CSV, TSV and the like.
type CSV struct {
	// Path is a pattern under --source, such as "runways.csv*" or "orders/**/*.csv", a gs:// pattern,
	// or an http(s):// URL. Files may be compressed with gzip, zstd or zip.
	Path string
	// Marker names a file, such as "_SUCCESS", that must lie beside the others and be written after them.
	Marker string
	// Member is a pattern for the files to read in a zip archive that holds several.
	Member string
	// HeaderSecret names an environment variable that holds a header for the URL, such as
	// "Authorization: Bearer …".
	HeaderSecret string

	// Delimiter is the character between fields. By default it is whichever of comma, semicolon, tab
	// and | the file uses.
	Delimiter string
	// Quote is the character around values that hold a delimiter or a line end, or "none" if quotes are plain text.
	// By default it is the double quote, and a file is refused if one may have joined several rows.
	Quote string
	// Escape is the character that makes the next one plain text. With `\`, a field \N is NULL, and \n and \t are a line end and a tab.
	Escape string
	// Encoding is a name such as "windows-1251". By default UTF-8, UTF-16 and Windows-1252 are told apart.
	Encoding string
	// HeaderRow is the line, from 1, that names the columns. By default titles above it are passed over.
	HeaderRow int
	// Header names the columns of a file without a header. With HeaderRow, it replaces the file's names.
	Header []string
	// FirstRow is the line where the data starts, if others, such as units, lie between it and the header.
	FirstRow int
	// Footer counts the rows at the end that are no data, blank ones aside. By default a row that looks like a note is unfit.
	Footer int
	// Totals says what becomes of a last row that is labelled "Total". By default it is unfit.
	Totals Totals
	// KeepSpaces keeps the spaces around a value without quotes, and \r\n inside a value.
	KeepSpaces bool

	// DecimalMark is "." or ",". By default the file's numbers must make it plain.
	DecimalMark string
	// DateOrder says how to read 01/02/2024. By default the column's other dates must make it plain.
	DateOrder DateOrder
	// TimeZone is where the times of a TIMESTAMPTZ column are that have no offset, such as
	// "Europe/Paris". The default is UTC.
	TimeZone string
	// NullTexts lists the texts, such as "n/a", that mean NULL in any column. An empty field always does.
	NullTexts []string
}

// Delivery implements Source.
func (c CSV) Delivery() source.Source {
	o := newOptions("csv")
	if o.text("delimiter", c.Delimiter); utf8.RuneCountInString(c.Delimiter) > 1 || strings.ContainsAny(c.Delimiter, "\"\r\n\ufffd") {
		o.fail(fmt.Errorf("the Delimiter %q must be one character, and no quote or line end", c.Delimiter))
	}
	style := o.style(c.DecimalMark, c.DateOrder, c.TimeZone)
	format := csv.Format{
		Options:   o.grid(c.HeaderRow, c.Header, c.Totals, c.NullTexts, style),
		Delimiter: c.Delimiter, Encoding: o.encoding(c.Encoding), KeepSpaces: o.flag("keep-spaces", c.KeepSpaces),
	}
	o.rows(&format.Options, c.FirstRow, c.Footer)
	format.Quote, format.Escape = o.quoting(c.Quote, c.Escape, c.Delimiter)
	return o.source(format, c.Path, c.Marker, c.Member, c.HeaderSecret)
}

// XLSX is one sheet of an Excel workbook.
type XLSX struct {
	// Path, Marker, Member and HeaderSecret are as in CSV.
	Path, Marker, Member, HeaderSecret string
	// Sheet names the sheet. By default it is the only visible one that holds the table.
	Sheet string

	// The other options are as in CSV. Numbers and dates need them only where they were typed as text.
	HeaderRow   int
	Header      []string
	FirstRow    int
	Footer      int
	Totals      Totals
	KeepSpaces  bool
	DecimalMark string
	DateOrder   DateOrder
	TimeZone    string
	NullTexts   []string
}

// Delivery implements Source.
func (x XLSX) Delivery() source.Source {
	o := newOptions("xlsx")
	style := o.style(x.DecimalMark, x.DateOrder, x.TimeZone)
	format := xlsx.Format{
		Options: o.grid(x.HeaderRow, x.Header, x.Totals, x.NullTexts, style),
		Sheet:   o.text("sheet", x.Sheet), KeepSpaces: o.flag("keep-spaces", x.KeepSpaces),
	}
	o.rows(&format.Options, x.FirstRow, x.Footer)
	return o.source(format, x.Path, x.Marker, x.Member, x.HeaderSecret)
}

// JSON is objects in a JSON array, or one after another as in JSON Lines. Their keys are the columns.
type JSON struct {
	// Path, Marker, Member and HeaderSecret are as in CSV.
	Path, Marker, Member, HeaderSecret string
	// Records is the path to the records in a larger document, such as "data.items".
	// "." says that a file of one object is one record.
	Records string
	// AllowPartial is as in GeoJSON, for Records that are called "features".
	AllowPartial bool

	// The other options are as in CSV. All but Encoding apply to strings.
	Encoding    string
	DecimalMark string
	DateOrder   DateOrder
	TimeZone    string
	NullTexts   []string
}

// Delivery implements Source.
func (j JSON) Delivery() source.Source {
	o := newOptions("json")
	style := o.style(j.DecimalMark, j.DateOrder, j.TimeZone)
	format := jsonrows.JSON{Options: o.json(j.Encoding, j.NullTexts, style), Records: o.text("records", j.Records)}
	format.AllowPartial = j.AllowPartial
	return o.source(format, j.Path, j.Marker, j.Member, j.HeaderSecret)
}

// GeoJSON is features. The columns are "id", the properties, and "geometry", a GEOMETRY(4326).
// A feature's own id is in "feature_id" if it has a property "id" too. Geometries arrive as they
// are, valid or not.
type GeoJSON struct {
	// Path, Marker, Member and HeaderSecret are as in CSV.
	Path, Marker, Member, HeaderSecret string
	// DropZ keeps only the longitude and latitude of each position.
	DropZ bool
	// AllowPartial accepts a map service's reply that says it is cut short, as each but the last of several pages does.
	AllowPartial bool

	// The other options are as in JSON.
	Encoding    string
	DecimalMark string
	DateOrder   DateOrder
	TimeZone    string
	NullTexts   []string
}

// Delivery implements Source.
func (g GeoJSON) Delivery() source.Source {
	o := newOptions("geojson")
	style := o.style(g.DecimalMark, g.DateOrder, g.TimeZone)
	format := jsonrows.GeoJSON{Options: o.json(g.Encoding, g.NullTexts, style), DropZ: o.flag("drop-z", g.DropZ)}
	format.AllowPartial = g.AllowPartial
	return o.source(format, g.Path, g.Marker, g.Member, g.HeaderSecret)
}

// Parquet is Parquet files, GeoParquet included.
type Parquet struct {
	// Path, Marker, Member and HeaderSecret are as in CSV.
	Path, Marker, Member, HeaderSecret string
}

// Delivery implements Source.
func (p Parquet) Delivery() source.Source {
	return newOptions("parquet").source(columnar.Parquet{}, p.Path, p.Marker, p.Member, p.HeaderSecret)
}
