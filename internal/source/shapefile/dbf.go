package shapefile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/value"
)

// descriptorSize is that of the start of a dBase header, and of each field's entry in it.
const descriptorSize = 32

// table reads the records of a dBase file.
type table struct {
	*stream
	charset charset
	fields  []field
	columns schema.Schema
	count   int64
	record  []byte
}

type field struct {
	kind      byte
	at, width int
}

func openTable(s *stream, encoding, cpg string) (*table, error) {
	var head [descriptorSize]byte
	if err := s.fill(head[:]); err != nil {
		return nil, err
	}
	damaged := s.blame(errors.New("it is not a dBase III or IV file, or its header is damaged: export the layer again"))
	size := int(little.Uint16(head[8:]))
	if size <= descriptorSize {
		return nil, damaged
	}
	descriptors := make([]byte, size-descriptorSize)
	if err := s.fill(descriptors); err != nil {
		return nil, err
	}
	t := &table{stream: s, count: int64(little.Uint32(head[4:])), record: make([]byte, little.Uint16(head[10:]))}
	var err error
	if t.charset, err = chooseCharset(encoding, cpg, head[29]); err != nil {
		return nil, s.blame(err)
	}
	at := 1 // after the mark of a deleted record
	for d := descriptors; len(d) >= descriptorSize && d[0] != '\r'; d = d[descriptorSize:] {
		spelled, _, _ := bytes.Cut(d[:11], []byte{0})
		name, err := t.charset.fieldName(bytes.TrimSpace(spelled))
		if err != nil {
			return nil, s.blame(fmt.Errorf("the name of field %d: %w", len(t.fields)+1, err))
		}
		f := field{kind: d[11], at: at, width: int(d[16])}
		t.fields, t.columns, at = append(t.fields, f), append(t.columns, schema.Field{Name: name, Type: f.typeWith(d[17])}), at+f.width
	}
	if at != len(t.record) {
		return nil, damaged
	}
	return t, nil
}

func (f field) typeWith(decimals byte) schema.Type {
	const widestLong = 20
	switch {
	case f.kind == 'F', f.kind == 'N' && decimals > 0:
		return schema.Of(schema.Double)
	case f.kind == 'N' && f.width > widestLong:
		return schema.DecimalOf(schema.MaxPrecision, 0)
	case f.kind == 'N':
		return schema.Of(schema.Long)
	case f.kind == 'D':
		return schema.Of(schema.Date)
	case f.kind == 'L':
		return schema.Of(schema.Boolean)
	}
	return schema.Of(schema.String)
}

// next reads a record into the row, and reports whether it is live.
func (t *table) next(row *stage.Row) (bool, error) {
	if err := t.fill(t.record); err != nil || t.record[0] == '*' {
		return false, err
	}
	if t.record[0] != ' ' && t.record[0] != 0 {
		return false, t.blame(fmt.Errorf("record %d does not start as a record does, so the file is damaged: have it delivered again", row.Line))
	}
	row.Values = row.Values[:0]
	for i, f := range t.fields {
		v, err := t.cell(f, t.columns[i].Type)
		if err != nil {
			return false, t.blame(fmt.Errorf("record %d, field %s: %w", row.Line, value.Quote(t.columns[i].Name), err))
		}
		row.Values = append(row.Values, v)
	}
	return true, nil
}

func (t *table) cell(f field, as schema.Type) (value.Value, error) {
	raw := t.record[f.at:][:f.width]
	if f.kind == 'C' {
		raw, _, _ = bytes.Cut(raw, []byte{0})
		if raw = bytes.TrimRight(raw, " "); len(raw) == 0 {
			return value.Value{}, nil
		}
		text, err := t.charset.decode(raw)
		if err != nil && t.charset.stated {
			return gis.Broken("%v", err), nil
		}
		return value.Value{Kind: value.String, Text: text}, err
	}
	text := string(bytes.Trim(raw, " \x00"))
	only := func(characters string) bool { return strings.Trim(text, characters) == "" }
	// GDAL pads a year below 1000 with spaces. Six digits may be a year without its century.
	if f.kind == 'D' && f.width == 8 && (len(text) == 5 || len(text) == 7) && bytes.HasSuffix(raw, []byte(text)) && only("0123456789") {
		text = strings.Repeat("0", f.width-len(text)) + text
	}
	switch numeric := f.kind == 'N' || f.kind == 'F'; {
	// Stars once meant overflow. GDAL, QGIS and PostGIS write them for every NULL.
	case text == "", numeric && only("*"), f.kind == 'D' && only("0"), f.kind == 'L' && only("?"):
		return value.Value{}, nil
	case numeric && as.Kind == schema.Double:
		return gis.Double(text), nil
	case numeric:
		return value.Value{Kind: value.Number, Text: text}, nil
	case f.kind == 'D' && len(text) == 8 && only("0123456789"):
		return value.Value{Kind: value.String, Text: text[:4] + "-" + text[4:6] + "-" + text[6:]}, nil
	case f.kind == 'D', f.kind == 'L':
		return value.Value{Kind: value.String, Text: text}, nil
	}
	return gis.Broken("the field has the dBase type %q, which Atlas does not read: have it exported as text, or ignore the column", f.kind), nil
}

// end allows for the byte that marks the end.
func (t *table) end() error {
	left, err := t.finish()
	if err == nil && left > max(1, int64(len(t.record))-1) {
		return t.blame(fmt.Errorf("it holds more than the %d records that its header states: export the layer again", t.count))
	}
	return err
}
