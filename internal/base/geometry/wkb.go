package geometry

import (
	"encoding/binary"
	"errors"
)

// maxDepth bounds how deeply collections nest.
const maxDepth = 64

// The codes of WKB. Those between Polygon and Collection are the three Multi types.
const (
	Point      = 1
	Line       = 2
	Polygon    = 3
	Collection = 7
)

// ISO turns WKB, or the extended WKB of PostGIS, into ISO WKB and an SRID. It keeps Z and M.
func ISO(b []byte) (wkb []byte, srid int32, err error) {
	w := wkbWalker{in: b, out: make([]byte, 0, len(b))}
	if !w.geometry(0) || len(w.in) > 0 {
		return nil, 0, errors.New("the geometry is not WKB of points, lines or polygons")
	}
	return w.out, w.srid, nil
}

type wkbWalker struct {
	in, out []byte
	srid    int32
}

func (w *wkbWalker) copy(size uint64) bool {
	if size > uint64(len(w.in)) {
		return false
	}
	w.out, w.in = append(w.out, w.in[:size]...), w.in[size:]
	return true
}

func (w *wkbWalker) geometry(depth int) bool {
	const hasZ, hasM, hasSRID = 1 << 31, 1 << 30, 1 << 29
	if len(w.in) < 9 || w.in[0] > 1 || depth > maxDepth {
		return false
	}
	var order binary.ByteOrder = binary.LittleEndian
	if w.in[0] == 0 {
		order = binary.BigEndian
	}
	flags := order.Uint32(w.in[1:])
	code := flags&^(hasZ|hasM|hasSRID) + flags/hasZ*1000 + flags&hasM/hasM*2000
	w.copy(5)
	order.PutUint32(w.out[len(w.out)-4:], code)
	if flags&hasSRID != 0 {
		w.srid, w.in = int32(order.Uint32(w.in)), w.in[4:]
	}
	kind := code % 1000
	if code >= 4000 || kind < Point || kind > Collection {
		return false
	}
	position := [...]uint64{16, 24, 24, 32}[code/1000]
	each := func(part func() bool) bool {
		if !w.copy(4) {
			return false
		}
		for range order.Uint32(w.out[len(w.out)-4:]) {
			if !part() {
				return false
			}
		}
		return true
	}
	point := func() bool { return w.copy(position) }
	switch kind {
	case Point:
		return point()
	case Line:
		return each(point)
	case Polygon:
		return each(func() bool { return each(point) })
	}
	return each(func() bool { return w.geometry(depth + 1) })
}
