package value

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/paulmach/orb/encoding/wkb"
	"github.com/paulmach/orb/encoding/wkt"

	"github.com/atlas/atlas/internal/base/geometry"
)

// The WKB type codes are the positions in geometryTypes. ISO WKB adds 1000 for Z, 2000 for M, or both.
var geometryTypes = []string{"", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"}

// readGeometry returns ISO WKB for WKB, extended WKB, either in hex, WKT or a GeoJSON geometry.
func readGeometry(v Value, srid int) (string, error) {
	if v.Kind == Cell || v.Kind == String {
		v = geometryOfText(strings.TrimSpace(v.Text))
	}
	switch v.Kind {
	case Bytes:
		v = FromWKB([]byte(v.Text))
	case Object:
		v = FromGeoJSON(v, false)
	}
	switch {
	case v.Kind == Broken:
		return "", errors.New(v.Text)
	case v.Kind != Geometry:
		return "", errors.New("it is not WKB, WKT in two dimensions, or GeoJSON")
	case v.SRID != 0 && int(v.SRID) != srid:
		return "", fmt.Errorf("its SRID is %d", v.SRID)
	}
	return v.Text, nil
}

func geometryOfText(text string) Value {
	if b, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil {
		return FromWKB(b)
	}
	if v, err := ParseJSON(text); err == nil {
		return v
	}
	var srid int64
	if prefix, rest, ok := strings.Cut(text, ";"); ok {
		var err error
		if srid, err = strconv.ParseInt(strings.TrimPrefix(prefix, "SRID="), 10, 32); err != nil {
			return Value{}
		}
		text = rest
	}
	g, err := wkt.Unmarshal(text)
	if err != nil {
		return Value{}
	}
	b, err := wkb.Marshal(g)
	if err != nil {
		return Value{}
	}
	return Value{Kind: Geometry, Text: string(b), SRID: int32(srid)}
}

// FromGeoJSON encodes a GeoJSON geometry as it is, valid or not. It keeps heights unless flat is set.
// What WKB cannot express gives a Broken value.
func FromGeoJSON(v Value, flat bool) Value {
	if v.Kind == Null {
		return v
	}
	e := geoEncoder{size: 2, flat: flat}
	if !flat {
		e.size = max(2, min(4, positionSize(v)))
	}
	if err := e.geometry(v); err != nil {
		return Value{Kind: Broken, Text: "the geometry is malformed: " + err.Error()}
	}
	return Value{Kind: Geometry, Text: string(e.out), SRID: 4326}
}

// positionSize returns how many numbers the first position in v has, or 0.
func positionSize(v Value) int {
	switch {
	case v.Kind == Object:
		return max(positionSize(v.Get("coordinates")), positionSize(v.Get("geometries")))
	case v.Kind != List:
		return 0
	}
	for _, item := range v.Items {
		if item.Kind == Number {
			return len(v.Items)
		}
		if size := positionSize(item); size > 0 {
			return size
		}
	}
	return 0
}

type geoEncoder struct {
	out  []byte
	size int
	flat bool
}

func (e *geoEncoder) geometry(v Value) error {
	code := slices.Index(geometryTypes, v.Get("type").Text)
	switch {
	case code < geometry.Point:
		return fmt.Errorf("%s is not a type of geometry", Quote(v.Get("type").Text))
	case code == geometry.Collection:
		return e.shape(code, v.Get("geometries"))
	}
	return e.shape(code, v.Get("coordinates"))
}

func (e *geoEncoder) shape(code int, v Value) error {
	dimensions := [...]int{2: 0, 3: 1000, 4: 3000}[e.size]
	e.out = binary.LittleEndian.AppendUint32(append(e.out, 1), uint32(code+dimensions))
	switch code {
	case geometry.Point:
		if v.Kind == List && len(v.Items) == 0 {
			v.Parts = &Parts{Items: slices.Repeat([]Value{{Kind: Number, Text: "NaN"}}, e.size)}
		}
		return e.position(v)
	case geometry.Line:
		return e.each(v, e.position)
	case geometry.Polygon:
		return e.each(v, func(ring Value) error { return e.each(ring, e.position) })
	case geometry.Collection:
		return e.each(v, e.geometry)
	}
	return e.each(v, func(part Value) error { return e.shape(code-geometry.Polygon, part) })
}

func (e *geoEncoder) each(v Value, encode func(Value) error) error {
	if v.Kind != List {
		return errors.New("its coordinates are missing, or nest wrongly for its type")
	}
	e.out = binary.LittleEndian.AppendUint32(e.out, uint32(len(v.Items)))
	for _, item := range v.Items {
		if err := encode(item); err != nil {
			return err
		}
	}
	return nil
}

func (e *geoEncoder) position(v Value) error {
	if v.Kind != List || len(v.Items) < 2 {
		return fmt.Errorf("%s is not a position", Quote(v.String()))
	}
	if len(v.Items) != e.size && !e.flat {
		return errors.New("its positions differ in their number of coordinates; DropZ keeps the first two")
	}
	for _, item := range v.Items[:e.size] {
		f, err := strconv.ParseFloat(item.Text, 64)
		if err != nil {
			return fmt.Errorf("%s is not a position", Quote(v.String()))
		}
		e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(f))
	}
	return nil
}

// FromWKB turns WKB, or the extended WKB of PostGIS, into a geometry.
func FromWKB(b []byte) Value {
	wkb, srid, err := geometry.ISO(b)
	if err != nil {
		return Value{Kind: Broken, Text: err.Error()}
	}
	return Value{Kind: Geometry, Text: string(wkb), SRID: srid}
}
