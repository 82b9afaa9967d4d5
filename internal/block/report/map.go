package report

import (
	"encoding/hex"
	"slices"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/base/schema"
)

// These bound a map to about 150 KB, and a page to MaxMaps of them.
const (
	MaxMaps          = 10
	maxMarks         = 100
	maxCloseUps      = 6
	mapPositions     = 4000
	closeUpPositions = 800
	labelLength      = 40
)

// Mark is a sampled row's geometry.
type Mark struct {
	// Row tells rows apart, and Label names the row for a reader.
	Row   int
	Label string
	// Tone is the class that colours it, and its name in the legend.
	Tone string
	// Spelled is what the SQL of that name selected.
	Spelled *string
}

// Map shows the sampled geometries of a column, all together and then row by row. The template "map" draws it.
type Map struct {
	Column string
	SRID   int
	Tones  []string
	Views  []View
	// Missing counts the geometries that are not drawn.
	Missing int
}

// View is one drawing of a Map. Label is "" for that of all rows.
type View struct {
	geometry.Drawing
	Label  string
	Shapes []Shape
}

// Shape is a drawn Mark.
type Shape struct {
	geometry.Figure
	Label, Tone string
}

// AppendMap adds a map of the marks, unless the column is no geometry, nothing can be drawn, or there are enough maps.
func AppendMap(maps []Map, f schema.Field, marks []Mark) []Map {
	srid, ok := f.SRID()
	if !ok || len(maps) >= MaxMaps {
		return maps
	}
	marks = slices.DeleteFunc(slices.Clone(marks), func(m Mark) bool { return m.Spelled == nil })
	all := newView(marks[:min(len(marks), maxMarks)], srid, 420, 264, mapPositions)
	if len(all.Shapes) == 0 {
		return maps
	}
	m := Map{Column: f.Name, SRID: srid, Views: []View{all}, Missing: len(marks) - len(all.Shapes)}
	for _, s := range all.Shapes {
		if !slices.Contains(m.Tones, s.Tone) {
			m.Tones = append(m.Tones, s.Tone)
		}
	}
	// Rows that lie far apart are only dots on one map.
	for left := marks[:min(len(marks), maxMarks)]; len(left) > 0 && len(m.Views) <= maxCloseUps; {
		n := slices.IndexFunc(left, func(next Mark) bool { return next.Row != left[0].Row })
		if n < 0 {
			n = len(left)
		}
		if v := newView(left[:n], srid, 190, 110, closeUpPositions); v.Extended && n < len(marks) {
			v.Label, v.Columns, v.Rows = v.Shapes[0].Label, nil, nil
			m.Views = append(m.Views, v)
		}
		left = left[n:]
	}
	return append(maps, m)
}

func newView(marks []Mark, srid int, width, height float64, positions int) View {
	wkbs := make([][]byte, len(marks))
	for i, m := range marks {
		wkbs[i], _ = hex.DecodeString(*m.Spelled) // one that was cut short does not parse
	}
	v := View{Drawing: geometry.Draw(wkbs, srid, width, height, positions)}
	for i, figure := range v.Figures {
		if figure != (geometry.Figure{}) {
			v.Shapes = append(v.Shapes, Shape{figure, clip(marks[i].Label, labelLength), marks[i].Tone})
		}
	}
	return v
}

// Label names a sampled row by some of its values, as Shown returned them.
func Label(columns schema.Schema, row []*string, by []string) (label string) {
	for i, f := range columns {
		if _, spatial := f.SRID(); !spatial && row[i] != nil && (schema.HasName(by, f.Name) || len(by) == 0 && label == "") {
			label += ", " + f.Name + " = " + *row[i]
		}
	}
	if label == "" {
		return "a row"
	}
	return label[len(", "):]
}
