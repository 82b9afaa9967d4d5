package shapefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/gis"
)

const (
	headerSize = 100
	// entrySize is that of a record's header in the .shp, and of an entry of the .shx.
	entrySize  = 8
	fileCode   = 9994
	multiPatch = 31
	// A measure below noMeasure stands for none.
	noMeasure = -1e38
)

var little = binary.LittleEndian

// words reads a length or an offset, which counts 16-bit words, as bytes.
func words(b []byte) int64 { return 2 * int64(binary.BigEndian.Uint32(b)) }

// shapes reads the records of a .shp. An editor can leave dead bytes between them, which only the .shx tells.
type shapes struct {
	// shx is nil if there is none.
	shp, shx *stream
	// at is the offset in the .shp, and entries counts those of the .shx that are left.
	at, size, entries int64
	content           []byte
	// padded is set if measures that are all 0 only fill a place, as PostGIS has it for shapes with heights.
	padded bool
}

func readHeader(s *stream) (header [headerSize]byte, err error) {
	if head, _ := s.Peek(4); len(head) == 4 && binary.BigEndian.Uint32(head) != fileCode {
		return header, s.blame(errors.New("it does not start as a .shp or .shx file does: Path or Member must match the .shp file"))
	}
	return header, s.fill(header[:])
}

func openShapes(shp, shx *stream) (*shapes, error) {
	header, err := readHeader(shp)
	if err != nil {
		return nil, err
	}
	if little.Uint32(header[32:]) == multiPatch {
		return nil, shp.blame(errors.New("it holds multipatches, which Atlas does not read: have them exported as polygons"))
	}
	s := &shapes{shp: shp, shx: shx, at: headerSize, size: words(header[24:])}
	s.padded = little.Uint32(header[32:])/10 == 1 && number(header[84:], 0) == 0 && number(header[84:], 1) == 0
	if shx != nil {
		header, err = readHeader(shx)
		s.entries = (words(header[24:]) - headerSize) / entrySize
	}
	return s, err
}

func (s *shapes) more() bool {
	if s.shx != nil {
		return s.entries > 0
	}
	return s.at < s.size
}

// next returns a record's content, which is valid until the next call.
func (s *shapes) next() ([]byte, error) {
	var entry, header [entrySize]byte
	mismatch := func() error {
		return s.shp.blame(fmt.Errorf("its records are not where %s says, or not in order: deliver the files of one export together, or export the layer again", s.shx.name))
	}
	if s.shx != nil {
		if err := s.shx.fill(entry[:]); err != nil {
			return nil, err
		}
		offset := words(entry[:])
		if offset < s.at || offset >= s.size {
			return nil, mismatch()
		}
		if err := s.shp.skip(offset - s.at); err != nil {
			return nil, err
		}
		s.at, s.entries = offset, s.entries-1
	}
	if err := s.shp.fill(header[:]); err != nil {
		return nil, err
	}
	size := words(header[4:])
	switch s.at += entrySize + size; {
	case s.shx != nil && size != words(entry[4:]):
		return nil, mismatch()
	case size > source.MaxRecordBytes:
		return nil, s.shp.blame(fmt.Errorf("a shape is larger than the limit of %d MiB, or the file is damaged", source.MaxRecordBytes>>20))
	}
	s.content = slices.Grow(s.content[:0], int(size))[:size]
	return s.content, s.shp.fill(s.content)
}

func (s *shapes) finish() error {
	// Bytes that the index leaves out may be dead, or the shapes of a later export.
	if s.at < s.size {
		return s.shp.blame(errors.New("it goes on after the last shape that its .shx lists: deliver the files of one export together, or export the layer again"))
	}
	_, err := s.shp.finish()
	if s.shx != nil && err == nil {
		_, err = s.shx.finish()
	}
	return err
}

var (
	kinds        = map[uint32]gis.Kind{1: gis.Point, 3: gis.Lines, 5: gis.Rings, 8: gis.Points}
	errMalformed = errors.New("the shape is damaged: its counts do not fit its length")
)

// decode reports whether the record has a shape. Its type is that of kinds, plus 10 with heights or 20 with only measures.
func (s *shapes) decode(b []byte) (_ geom.Geometry, present bool, err error) {
	if len(b) < 4 {
		return geom.Geometry{}, false, errMalformed
	}
	code := little.Uint32(b)
	kind, known := kinds[code%10]
	if code == 0 {
		return geom.Geometry{}, false, nil
	} else if !known || code >= 30 {
		return geom.Geometry{}, false, fmt.Errorf("the shape has the type %d, which is no point, line or polygon", code)
	}
	parts, err := s.decodeParts(b[4:], kind, code/10 == 1, code >= 10)
	if err != nil {
		return geom.Geometry{}, false, err
	}
	g, err := gis.Shape(kind, parts)
	return g, true, err
}

func (s *shapes) decodeParts(b []byte, kind gis.Kind, hasZ, mayHaveM bool) ([]geom.Sequence, error) {
	const boxSize = 32
	short := false
	take := func(n int) []byte {
		if short = short || n > len(b); short {
			return make([]byte, 4)
		}
		taken := b[:n]
		b = b[n:]
		return taken
	}
	count := func() int { return int(little.Uint32(take(4))) }
	// Heights and measures follow their range, except a point's.
	points, rangeSize, starts := 1, 0, make([]byte, 4)
	if kind == gis.Points {
		take(boxSize)
		points, rangeSize = count(), 16
	} else if kind != gis.Point {
		take(boxSize)
		parts := count()
		points, rangeSize = count(), 16
		starts = take(4 * parts)
	}
	xy, layout := take(16*points), geom.DimXY
	var extra [][]byte
	if hasZ && points > 0 {
		take(rangeSize)
		extra, layout = append(extra, take(8*points)), geom.DimXYZ
	}
	if short || points > 0 && (len(starts) == 0 || little.Uint32(starts) != 0) {
		return nil, errMalformed
	}
	if mayHaveM && len(b) >= rangeSize+8*points {
		if measures := b[rangeSize:][:8*points]; s.anyMeasure(measures) {
			extra, layout = append(extra, measures), layout|geom.DimXYM
		}
	}
	numbers := make([]float64, 0, points*layout.Dimension())
	for i := range points {
		numbers = append(numbers, number(xy, 2*i), number(xy, 2*i+1))
		for _, values := range extra {
			numbers = append(numbers, number(values, i))
		}
		if last := &numbers[len(numbers)-1]; layout.IsMeasured() && *last < noMeasure {
			*last = math.NaN()
		}
	}
	all, parts := geom.NewSequence(numbers, layout), make([]geom.Sequence, len(starts)/4)
	for i, end := len(parts)-1, points; i >= 0; i-- {
		start := int(little.Uint32(starts[4*i:]))
		if start > end {
			return nil, errMalformed
		}
		parts[i], end = all.Slice(start, end), start
	}
	return parts, nil
}

func number(b []byte, i int) float64 { return math.Float64frombits(little.Uint64(b[8*i:])) }

func (s *shapes) anyMeasure(b []byte) bool {
	for i := range len(b) / 8 {
		if m := number(b, i); m >= noMeasure && (m != 0 || !s.padded) {
			return true
		}
	}
	return false
}
