package columnar

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
)

// footer is a Parquet file's metadata, restated in the types that the Arrow reader gets right.
// That reader overflows on INT96 dates such as 9999-12-31, and knows neither UUID nor GEOMETRY, so
// those columns are handed to it as plain bytes, and leaves says what they mean.
type footer struct {
	*parquet.Footer
	leaves []leaf
	// restated is set if another reader would see other types in the file.
	restated bool
	geo      geoMetadata
	// forCluster is set if the pages will not be read here. retimed is then set by a column that retime changes.
	forCluster, retimed bool
}

// geoMetadata is GeoParquet's description of the geometry columns.
type geoMetadata struct {
	Columns map[string]struct {
		Encoding string          `json:"encoding"`
		CRS      json.RawMessage `json:"crs"`
		// SRID stands beside a null CRS where Atlas wrote a system that it has no definition of.
		SRID json.Number `json:"atlas_srid"`
	} `json:"columns"`
}

func readFooter(f *os.File) (*footer, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return parseFooter(f, info.Size(), false)
}

func parseFooter(f io.ReaderAt, size int64, forCluster bool) (*footer, error) {
	stored, err := parquet.ReadFooter(f, size)
	if err != nil {
		return nil, err
	}
	ft := &footer{Footer: stored, forCluster: forCluster}
	if geo := ft.lookup("geo"); geo != "" && json.Unmarshal([]byte(geo), &ft.geo) != nil {
		return nil, errors.New("its GeoParquet metadata is not valid")
	}
	for i := 1; i < len(ft.Schema); i++ {
		if err := ft.restate(&ft.Schema[i]); err != nil {
			return nil, err
		}
	}
	ft.restateLists()
	return ft, nil
}

func (ft *footer) lookup(key string) string {
	for _, kv := range ft.KeyValueMetadata {
		if kv.Key == key {
			return kv.Value
		}
	}
	return ""
}

// restate takes the schema's elements in turn.
func (ft *footer) restate(e *format.SchemaElement) error {
	switch _, variant := e.LogicalType.Value.(*format.VariantType); {
	case variant:
		return fmt.Errorf("column %q has the type VARIANT, which Atlas does not read: have it delivered as JSON text", e.Name)
	case e.NumChildren.V > 0:
		return nil
	case e.NumChildren.V < 0 || !e.Type.Valid:
		return parquet.ErrDamaged
	}
	stored := ft.Leaves[len(ft.leaves)]
	if len(stored.Path) > 2*source.MaxDepth { // a list takes two levels
		return fmt.Errorf("its columns nest deeper than the limit of %d levels", source.MaxDepth)
	}
	for i := range ft.RowGroups {
		if chunk := stored.Chunk(&ft.RowGroups[i]); chunk.Type == format.Int96 {
			chunk.Type = format.FixedLenByteArray
		}
	}
	l, err := ft.leaf(e, len(stored.Path) == 1)
	l.julian = ft.mayBeJulian(stored)
	ft.leaves = append(ft.leaves, l)
	return err
}

func (ft *footer) leaf(e *format.SchemaElement, top bool) (l leaf, err error) {
	if ft.forCluster && top {
		ft.retime(e)
	}
	physical, _ := e.Type.Get()
	converted, isConverted := e.ConvertedType.Get()
	crs, isText := "", isConverted && (converted == deprecated.Enum || converted == deprecated.Json)
	switch t := e.LogicalType.Value.(type) {
	case *format.UUIDType:
		l.meaning = asUUID
	case *format.EnumType, *format.JsonType:
		isText = true
	case *format.GeometryType:
		l.meaning, crs = asGeometry, t.CRS
	case *format.GeographyType:
		l.meaning, crs = asGeometry, t.CRS
	}
	switch column, isGeo := ft.geo.Columns[e.Name]; {
	case isGeo && top && column.Encoding == "WKB" && physical == format.ByteArray:
		if l.meaning, crs = asGeometry, string(column.CRS); crs == "null" && column.SRID != "" {
			crs = "EPSG:" + column.SRID.String()
		}
	case physical == format.Int96:
		l.meaning = asInt96
		e.Type.Set(format.FixedLenByteArray)
		e.TypeLength.Set(12)
	case isConverted && converted == deprecated.Interval:
		l.meaning = asInterval
	}
	if l.meaning == asGeometry {
		if l.srid, err = ft.sridOf(crs); err != nil {
			return l, fmt.Errorf("column %q: %w", e.Name, err)
		}
	}
	if l.meaning != asTyped || isText {
		e.LogicalType, ft.restated = format.LogicalType{}, true
		if e.ConvertedType.Reset(); isText {
			e.ConvertedType.Set(deprecated.UTF8)
		}
	}
	return l, nil
}

// sridOf reads a reference system: absent for longitude and latitude, null for unknown, a code, or PROJJSON.
func (ft *footer) sridOf(crs string) (int, error) {
	if key, ok := strings.CutPrefix(crs, "projjson:"); ok {
		crs = cmp.Or(ft.lookup(key), key)
	}
	var projected struct {
		ID struct {
			Authority string          `json:"authority"`
			Code      json.RawMessage `json:"code"`
		} `json:"id"`
	}
	switch {
	case crs == "":
		return 4326, nil
	case crs == "null":
		return 0, nil
	case json.Unmarshal([]byte(crs), &projected) == nil:
		crs = projected.ID.Authority + ":" + string(projected.ID.Code)
	}
	if srid, ok := schema.SRIDOf(strings.TrimPrefix(strings.ReplaceAll(crs, `"`, ""), "srid:")); ok {
		return srid, nil
	}
	return 0, errors.New("its reference system has no EPSG code: have it delivered in one that has")
}

// forArrow encodes the footer without what the Arrow reader does not need.
func (ft *footer) forArrow() (*metadata.FileMetaData, error) {
	bare := ft.FileMetaData
	bare.KeyValueMetadata, bare.ColumnOrders = nil, nil
	raw, err := thrift.Marshal(&thrift.CompactProtocol{}, &bare)
	if err != nil {
		return nil, err
	}
	return metadata.NewFileMetaData(raw, nil)
}
