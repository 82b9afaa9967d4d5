package report

import (
	"encoding/hex"
	"fmt"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/base/schema"
)

// More of a value is fetched than shown: a secret must be seen whole to be hidden, and a geometry to be read.
const (
	fetchedText     = 16 << 10
	fetchedGeometry = 1 << 20
)

// Spelled is SQL for the start of a value as text.
func Spelled(f schema.Field, value string) string {
	if _, ok := f.SRID(); ok {
		return fmt.Sprintf("left(hex(%s), %d)", value, 2*fetchedGeometry)
	}
	return fmt.Sprintf("left(CAST(%s AS STRING), %d)", value, fetchedText)
}

// ShownRows applies Shown to a copy of the rows.
func ShownRows(columns schema.Schema, spelled [][]*string, redact func(string) string) (rows [][]*string) {
	for _, values := range spelled {
		row := make([]*string, len(columns))
		for i, f := range columns {
			row[i] = Shown(f, values[i], redact)
		}
		rows = append(rows, row)
	}
	return rows
}

// Shown turns what Spelled selected into what a report holds.
func Shown(f schema.Field, value *string, redact func(string) string) *string {
	if value == nil {
		return nil
	}
	srid, ok := f.SRID()
	if !ok {
		return new(Clip(redact(*value)))
	}
	wkb, _ := hex.DecodeString(*value)
	text, ok := geometry.Text(wkb)
	switch {
	case len(wkb) == fetchedGeometry:
		return new("(a geometry of 1 MiB or more)")
	case !ok:
		return new(fmt.Sprintf("(%d bytes that are not WKB)", len(wkb)))
	}
	text = Clip(text)
	if err := geometry.Validate(wkb, srid); err != nil {
		text += " (invalid: " + Clip(err.Error()) + ")"
	}
	return &text
}
