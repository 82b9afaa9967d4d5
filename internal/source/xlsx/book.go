package xlsx

import (
	"archive/zip"
	"bufio"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/text"
)

// maxSharedBytes bounds the workbook's table of texts, which has to be held in memory.
const maxSharedBytes = 1 << 30

type sheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

// book is an open workbook, with what its sheets refer to.
type book struct {
	*zip.ReadCloser
	sheets   []sheet
	from1904 bool
	// recalculates is set if the workbook asks for its formulas to be calculated on opening, as the libraries do that cannot.
	recalculates bool
	shared       []string
	// formats holds the number format of each cell style.
	formats []numberFormat
}

var errNoWorkbook = errors.New("it is not an xlsx workbook")

func openBook(ctx context.Context, file *files.File) (*book, error) {
	local, err := file.Local(ctx)
	if err != nil {
		return nil, err
	}
	z, err := files.OpenZip(file, local)
	if err != nil {
		return nil, fmt.Errorf("%w; is it an xlsx workbook?", err)
	}
	b := &book{ReadCloser: z}
	if err := b.load(); err != nil {
		return nil, errors.Join(files.Blame(err, file.Name, 0), z.Close())
	}
	return b, nil
}

// tokens reads the XML of a part, within a budget of bytes that its user renews.
type tokens struct {
	*xml.Decoder
	in   *bufio.Reader
	left int
}

var errTooLarge = fmt.Errorf("a row or an element is larger than the limit of %d MiB", source.MaxRecordBytes>>20)

func (t *tokens) renew() { t.left = source.MaxRecordBytes }

func (t *tokens) Read([]byte) (int, error) { return 0, errors.ErrUnsupported } // the decoder prefers ReadByte

func (t *tokens) ReadByte() (byte, error) {
	if t.left--; t.left < 0 {
		return 0, errTooLarge
	}
	return t.in.ReadByte()
}

// open starts on a part. A member of a zip archive holds nothing that needs closing.
func (b *book) open(part string) (*tokens, error) {
	for _, entry := range b.File {
		if !strings.EqualFold(strings.ReplaceAll(entry.Name, `\`, "/"), part) {
			continue
		}
		raw, err := entry.Open()
		if err != nil {
			return nil, err
		}
		decoded, err := text.Decode(raw, "")
		if err != nil {
			return nil, err
		}
		t := &tokens{in: bufio.NewReader(decoded)}
		t.renew()
		t.Decoder = xml.NewDecoder(t)
		t.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
		return t, nil
	}
	return nil, fmt.Errorf("%w: it lacks %s", errNoWorkbook, part)
}

func decode[T relationships | workbook | styles](b *book, part string) (doc T, err error) {
	t, err := b.open(part)
	if err == nil {
		if err = t.Decode(&doc); err != nil {
			err = fmt.Errorf("%w: %s: %s", errNoWorkbook, part, err.Error())
		}
	}
	return doc, err
}

type relationships struct {
	Links []link `xml:"Relationship"`
}

type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

type workbook struct {
	Properties struct {
		From1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Calculation struct {
		OnLoad bool `xml:"fullCalcOnLoad,attr"`
	} `xml:"calcPr"`
	Sheets []sheet `xml:"sheets>sheet"`
}

type styles struct {
	Formats []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Cells []struct {
		Format int `xml:"numFmtId,attr"`
	} `xml:"cellXfs>xf"`
}

// links returns what a part refers to, with short types and whole paths. The package itself is the part "".
func (b *book) links(part string) ([]link, error) {
	dir, name := path.Split(part)
	found, err := decode[relationships](b, dir+"_rels/"+name+".rels")
	for i, l := range found.Links {
		target, absolute := strings.CutPrefix(l.Target, "/")
		if !absolute {
			target = path.Join(dir, target)
		}
		found.Links[i] = link{ID: l.ID, Type: path.Base(l.Type), Target: target}
	}
	return found.Links, err
}

func (b *book) load() error {
	links, err := b.links("")
	if err != nil {
		return err
	}
	main := "xl/workbook.xml"
	for _, l := range links {
		if l.Type == "officeDocument" {
			main = l.Target
		}
	}
	w, err := decode[workbook](b, main)
	if err != nil {
		return err
	}
	if links, err = b.links(main); err != nil {
		return err
	}
	parts := map[string]string{}
	for _, l := range links {
		switch l.Type {
		case "worksheet":
			parts[l.ID] = l.Target
		case "styles":
			err = b.loadStyles(l.Target)
		case "sharedStrings":
			err = b.loadShared(l.Target)
		}
		if err != nil {
			return err
		}
	}
	b.from1904, b.recalculates = w.Properties.From1904, w.Calculation.OnLoad
	for _, s := range w.Sheets {
		if s.part = parts[s.ID]; s.part != "" {
			b.sheets = append(b.sheets, s)
		}
	}
	if len(b.sheets) == 0 {
		return fmt.Errorf("%w: it has no sheets", errNoWorkbook)
	}
	return nil
}

func (b *book) loadStyles(part string) error {
	s, err := decode[styles](b, part)
	custom := map[int]numberFormat{}
	for _, f := range s.Formats {
		custom[f.ID] = parseFormat(f.Code)
	}
	for _, cell := range s.Cells {
		format, ok := custom[cell.Format]
		if !ok {
			format = builtInFormat(cell.Format)
		}
		b.formats = append(b.formats, format)
	}
	return err
}

func (b *book) loadShared(part string) error {
	t, err := b.open(part)
	for size := 0; err == nil; t.renew() {
		var token xml.Token
		if token, err = t.RawToken(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
			return nil
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "si" {
			var s string
			s, err = t.text("si")
			b.shared = append(b.shared, s)
			if size += len(s) + 16; size > maxSharedBytes {
				return fmt.Errorf("its texts take more than the limit of %d MiB", maxSharedBytes>>20)
			}
		}
	}
	return err
}

// inside returns the next token of an element that has not ended yet.
func (t *tokens) inside() (xml.Token, error) {
	token, err := t.RawToken()
	if errors.Is(err, io.EOF) {
		err = errors.New("the workbook is cut short")
	}
	return token, err
}

// text reads to the end of an element that holds a value, or runs of text, leaving out phonetic hints.
func (t *tokens) text(element string) (string, error) {
	var s strings.Builder
	for keep, phonetic := element == "v", false; ; {
		token, err := t.inside()
		if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.StartElement:
			phonetic = phonetic || token.Name.Local == "rPh"
			keep = token.Name.Local == "t" && !phonetic
		case xml.EndElement:
			if token.Name.Local == element {
				return unescape(s.String()), nil
			}
			keep, phonetic = false, phonetic && token.Name.Local != "rPh"
		case xml.CharData:
			if keep {
				s.Write(token)
			}
		}
	}
}

// escapes are how a workbook spells the characters that XML cannot hold.
var escapes = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

func unescape(s string) string {
	if !strings.Contains(s, "_x") {
		return s
	}
	return escapes.ReplaceAllStringFunc(s, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_x000D_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16)
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}
