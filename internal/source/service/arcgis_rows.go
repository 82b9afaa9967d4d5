package service

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/value"
)

const dateField = "esriFieldTypeDate"

// fieldKinds leaves the types that it lacks to be text.
var fieldKinds = map[string]schema.Kind{
	"esriFieldTypeOID": schema.Long, "esriFieldTypeSmallInteger": schema.Long, "esriFieldTypeInteger": schema.Long, "esriFieldTypeBigInteger": schema.Long,
	"esriFieldTypeSingle": schema.Double, "esriFieldTypeDouble": schema.Double,
	dateField: schema.Timestamp, "esriFieldTypeTimestampOffset": schema.Timestamp, "esriFieldTypeDateOnly": schema.Date,
}

type arcgisRows struct {
	io.Closer
	layout
	name     string
	features *value.Decoder
	header   stage.Header
	line     int64
}

// Extensions implements files.Format.
func (ArcGIS) Extensions() []string { return nil }

// Open implements files.Format.
func (ArcGIS) Open(ctx context.Context, file *files.File, _ stage.Known) (stage.Rows, error) {
	content, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	r := &arcgisRows{Closer: content, name: file.Name, header: stage.Header{Unit: "feature", Style: value.Style{Mark: value.Point}}}
	start := json.NewDecoder(content)
	if err := start.Decode(&r.layout); err != nil {
		return nil, errors.Join(err, content.Close())
	}
	r.features = value.NewDecoder(io.MultiReader(start.Buffered(), content))
	for _, f := range r.Fields {
		kind, typed := fieldKinds[f.Type]
		if !typed {
			kind = schema.String
		} else if f.Type == dateField && r.Zoneless {
			kind = schema.TimestampNTZ
		}
		r.header.Columns = append(r.header.Columns, schema.Field{Name: f.Name, Type: schema.Of(kind)})
	}
	if r.Kind != 0 {
		r.header.Columns = gis.Columns(r.header.Columns, r.SRID)
	}
	return r, nil
}

func (r *arcgisRows) Header() stage.Header { return r.header }

func (r *arcgisRows) Next(row *stage.Row) error {
	if _, err := r.features.Peek(); err != nil {
		return err
	}
	r.line++
	feature, err := r.features.Value()
	if err != nil {
		return files.Blame(err, r.name, 0)
	}
	attributes := feature.Get("attributes")
	if attributes.Kind != value.Object {
		return files.Blame(errors.New("a feature has no attributes"), r.name, 0)
	}
	row.Line, row.Values = r.line, row.Values[:0]
	for i, f := range r.Fields {
		at := i
		if at >= len(attributes.Keys) || attributes.Keys[at] != f.Name {
			at = slices.IndexFunc(attributes.Keys, func(key string) bool { return strings.EqualFold(key, f.Name) })
		}
		var v value.Value
		if at >= 0 {
			v = attribute(attributes.Items[at], f, r.header.Columns[i].Type.Kind)
		}
		row.Values = append(row.Values, v)
	}
	if r.Kind != 0 {
		row.Values = append(row.Values, r.geometry(feature.Get("geometry")))
	}
	return nil
}

func attribute(v value.Value, f field, as schema.Kind) value.Value {
	switch {
	case v.Kind == value.Number && as == schema.Double:
		return gis.Double(v.Text)
	case v.Kind == value.Number && f.Type == dateField:
		milliseconds, err := strconv.ParseInt(v.Text, 10, 64)
		if err != nil {
			return gis.Broken("the date %s is no count of milliseconds", value.Quote(v.Text))
		}
		text := time.UnixMilli(milliseconds).UTC().Format("2006-01-02T15:04:05.999")
		if as == schema.Timestamp {
			text += "Z"
		}
		return value.Value{Kind: value.String, Text: text}
	}
	return v
}

func listOf(items ...value.Value) value.Value {
	return value.Value{Kind: value.List, Parts: &value.Parts{Items: items}}
}

func (l layout) geometry(v value.Value) value.Value {
	if v.Kind == value.Null {
		return v
	}
	parts := v.Get(map[gis.Kind]string{gis.Lines: "paths", gis.Rings: "rings"}[l.Kind])
	switch x := v.Get("x"); {
	case l.Kind == gis.Point && slices.ContainsFunc([]string{"points", "paths", "rings"}, func(key string) bool { return v.Get(key).Kind != value.Null }):
		parts = value.Value{}
	case l.Kind == gis.Points:
		parts = listOf(v.Get("points"))
	case l.Kind == gis.Point && (x.Kind == value.Null || x.Text == "NaN"):
		parts = listOf()
	case l.Kind == gis.Point && l.Z:
		parts = listOf(listOf(listOf(x, v.Get("y"), v.Get("z"), v.Get("m"))))
	case l.Kind == gis.Point:
		parts = listOf(listOf(listOf(x, v.Get("y"), v.Get("m"))))
	}
	if parts.Kind != value.List {
		return gis.Broken("the geometry is a curve, or not of the layer's type")
	}
	sequences := make([]geom.Sequence, len(parts.Items))
	for i, part := range parts.Items {
		var ok bool
		if sequences[i], ok = l.sequence(part); !ok {
			return gis.Broken("a position of the geometry lacks a coordinate; if that is its height, set DropZ")
		}
	}
	g, err := gis.Shape(l.Kind, sequences)
	if err != nil {
		return gis.Broken("%v", err)
	}
	return gis.Options{}.Value(g, l.SRID)
}

// sequence reads a list of positions. Only a measure may be missing.
func (l layout) sequence(part value.Value) (geom.Sequence, bool) {
	dimensions := geom.DimXY
	if l.Z {
		dimensions = geom.DimXYZ
	}
	required := dimensions.Dimension()
	if l.M {
		dimensions |= geom.DimXYM
	}
	if part.Kind != value.List {
		return geom.Sequence{}, false
	}
	var numbers []float64
	for _, position := range part.Items {
		for i := range dimensions.Dimension() {
			n := math.NaN()
			if position.Kind == value.List && i < len(position.Items) && position.Items[i].Kind == value.Number {
				n, _ = strconv.ParseFloat(position.Items[i].Text, 64) // out of range is infinite, and so invalid
			} else if i < required {
				return geom.Sequence{}, false
			}
			numbers = append(numbers, n)
		}
	}
	return geom.NewSequence(numbers, dimensions), true
}
