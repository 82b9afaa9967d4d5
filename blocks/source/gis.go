package source

import (
	"errors"
	"fmt"
	"math"
	"net/url"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/geopackage"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/jsonrows"
	"github.com/atlas/atlas/internal/source/service"
	"github.com/atlas/atlas/internal/source/shapefile"
)

// UnknownSRID is the SRID for coordinates in a system that has no EPSG code. The column is then a GEOMETRY(0).
const UnknownSRID = gis.UnknownSRID

// Shapefile is ESRI shapefiles, loose or zipped. The columns are the attributes, and "geometry" in the file's own
// reference system. Lines are always MultiLineStrings, and polygons MultiPolygons.
type Shapefile struct {
	// Path, Marker, Member and HeaderSecret are as in CSV. They match the .shp file, or a zip archive.
	// The .dbf, .shx, .prj and .cpg beside it are part of the delivery.
	Path, Marker, Member, HeaderSecret string
	// SRID is the EPSG code of the coordinates, for a file whose reference system is missing or not recognised.
	// It converts nothing, and a file that states another is refused.
	SRID int
	// DropZ leaves out heights and measures.
	DropZ bool
	// Encoding is a name such as "windows-1252". It overrides the .cpg file.
	Encoding string
}

// Delivery implements Source.
func (s Shapefile) Delivery() source.Source {
	o := newOptions("shapefile")
	format := shapefile.Format{Options: o.geometry(s.SRID, s.DropZ), Encoding: o.encoding(s.Encoding)}
	return o.source(format, s.Path, s.Marker, s.Member, s.HeaderSecret)
}

// GeoPackage is one layer of a GeoPackage. Its geometry column is named "geometry", whatever the file calls it.
type GeoPackage struct {
	// Path, Marker, Member and HeaderSecret are as in CSV.
	Path, Marker, Member, HeaderSecret string
	// Layer names a table of features or attributes. By default it is the only one with features.
	Layer string

	// The other options are as in Shapefile.
	SRID  int
	DropZ bool
}

// Delivery implements Source.
func (g GeoPackage) Delivery() source.Source {
	o := newOptions("geopackage")
	format := geopackage.Format{Options: o.geometry(g.SRID, g.DropZ), Layer: o.text("layer", g.Layer)}
	return o.source(format, g.Path, g.Marker, g.Member, g.HeaderSecret)
}

// ArcGIS is a layer or a table of an ArcGIS feature service or map service. Every run reads all of it.
// The columns are its fields, and "geometry" as in Shapefile.
type ArcGIS struct {
	// URL ends with the layer's number, as in "https://host/arcgis/rest/services/Roads/FeatureServer/0".
	URL string
	// TokenSecret names an environment variable that holds a token or an API key.
	TokenSecret string
	// Where is a condition in the service's SQL, such as "STATE = 'OR'".
	Where string
	// SRID is the EPSG code of a system for the service to convert to. The default is the layer's own.
	SRID int
	// DropZ leaves out heights and measures.
	DropZ bool
	// PageSize is the most features to ask for at once. The default is 1,000.
	PageSize int
}

// Delivery implements Source.
func (a ArcGIS) Delivery() source.Source {
	o := newOptions("arcgis")
	o.service(a.URL, a.PageSize, service.CheckArcGIS)
	format := service.ArcGIS{Options: o.geometry(a.SRID, a.DropZ), Where: o.text("where", a.Where), PageSize: a.PageSize}
	from := o.source(format, a.URL, "", "", a.TokenSecret)
	from.TokenPrefix = service.ArcGISToken
	return from
}

// OGCFeatures is a collection of an OGC API - Features service. Every run reads all of it. The columns are as in GeoJSON.
type OGCFeatures struct {
	// URL is that of the collection or of its items, as in "https://host/collections/roads". Its query, such as a bbox, is sent along.
	URL string
	// HeaderSecret is as in CSV.
	HeaderSecret string
	// DropZ and PageSize are as in ArcGIS.
	DropZ    bool
	PageSize int

	// The other options are as in JSON.
	DecimalMark string
	DateOrder   DateOrder
	TimeZone    string
	NullTexts   []string
}

// Delivery implements Source.
func (f OGCFeatures) Delivery() source.Source {
	o := newOptions("ogc-features")
	o.service(f.URL, f.PageSize, service.CheckOGC)
	style := o.style(f.DecimalMark, f.DateOrder, f.TimeZone)
	features := jsonrows.GeoJSON{Options: o.json("", f.NullTexts, style), DropZ: o.flag("drop-z", f.DropZ)}
	return o.source(service.OGC{GeoJSON: features, PageSize: f.PageSize}, f.URL, "", "", f.HeaderSecret)
}

func (o *options) geometry(srid int, dropZ bool) gis.Options {
	if o.flag(fmt.Sprintf("srid=%d", srid), srid != 0); srid < UnknownSRID || srid > math.MaxInt32 {
		o.fail(fmt.Errorf("the SRID %d must be an EPSG code, or source.UnknownSRID", srid))
	}
	return gis.Options{SRID: srid, DropZ: o.flag("drop-z", dropZ)}
}

// service leaves the page size out of the definition, since it changes no row.
func (o *options) service(address string, pageSize int, check func(*url.URL) error) {
	if u, err := url.Parse(address); err != nil || !location.IsWeb(address) || u.Host == "" {
		o.fail(errors.New("the URL must be valid, and start with http:// or https://"))
	} else {
		o.fail(check(u))
	}
	if pageSize < 0 {
		o.fail(errors.New("the PageSize must not be negative"))
	}
}
