package jsonrows

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/value"
)

const (
	geometryColumn = "geometry"
	wgs84          = 4326
)

// GeoJSON is the format of feature collections, and of features one after another.
type GeoJSON struct {
	Options
	DropZ bool
}

// Extensions implements files.Format.
func (GeoJSON) Extensions() []string { return []string{".geojson", ".json", ".geojsonl", ".geojsons"} }

// Open implements files.Format.
func (g GeoJSON) Open(ctx context.Context, file *files.File, _ stage.Known) (stage.Rows, error) {
	return open(ctx, file, g.Options, g.flatten, features)
}

// features emits the features of a document: a collection, an array of features, or one feature.
func features(w *walker) error {
	if w.peek() == '[' {
		return w.items(w.record)
	}
	line, collection := w.Line(), false
	own := value.Value{Kind: value.Object, Parts: &value.Parts{}}
	err := w.members(func(key string) error {
		switch {
		case key == "features":
			collection = true
			return w.items(w.record)
		case !slices.Contains([]string{"type", "id", "properties", "geometry", "crs"}, key):
			return w.skip(key)
		case slices.Contains(own.Keys, key):
			return fmt.Errorf("the object has the key %q twice", key)
		}
		v, err := w.Value()
		own.Keys, own.Items = append(own.Keys, key), append(own.Items, v)
		if err == nil && key == "crs" {
			return checkCRS(v)
		}
		return err
	})
	if err != nil || collection {
		w.reply.note("properties", own.Get("properties"))
		return err
	}
	w.reply = reply{}
	return w.emit(own, line)
}

// checkCRS refuses the reference systems that GeoJSON once allowed besides longitude and latitude.
func checkCRS(crs value.Value) error {
	properties := crs.Get("properties")
	name := strings.ToUpper(properties.Get("name").Text + properties.Get("code").Text)
	code := name[strings.LastIndexAny(name, ":/")+1:]
	if crs.Kind == value.Null || slices.Contains([]string{"CRS84", "CRS84H", "4326", "4979"}, code) {
		return nil
	}
	return fmt.Errorf("the coordinates are in the reference system %s: have them delivered as longitude and latitude in WGS 84", value.Quote(properties.String()))
}

// flatten turns a feature into its id, its properties and its geometry.
func (g GeoJSON) flatten(feature value.Value) value.Value {
	properties, geometry := feature.Get("properties"), feature.Get("geometry")
	if kind := feature.Get("type").Text; kind != "Feature" && (kind != "" || geometry.Kind == value.Null) {
		return value.Value{Kind: value.Broken, Text: "this is not a GeoJSON Feature or FeatureCollection: its type is " + value.Quote(kind)}
	}
	for _, crs := range []value.Value{feature.Get("crs"), geometry.Get("crs")} {
		if err := checkCRS(crs); err != nil {
			return value.Value{Kind: value.Broken, Text: err.Error()}
		}
	}
	switch {
	case properties.Kind == value.Null, properties.Kind == value.List && len(properties.Items) == 0: // PHP's empty object
		properties.Parts = &value.Parts{}
	case properties.Kind != value.Object:
		return value.Value{Kind: value.Broken, Text: "the feature's properties are not an object"}
	}
	row := &value.Parts{}
	add := func(key string, v value.Value) { row.Keys, row.Items = append(row.Keys, key), append(row.Items, v) }
	if id := feature.Get("id"); id.Kind != value.Null {
		if schema.HasName(properties.Keys, "id") {
			add("feature_id", id)
		} else {
			add("id", id)
		}
	}
	for i, key := range properties.Keys {
		if strings.EqualFold(key, geometryColumn) {
			key = "properties_" + key
		}
		add(key, properties.Items[i])
	}
	add(geometryColumn, value.FromGeoJSON(geometry, g.DropZ))
	return value.Value{Kind: value.Object, Parts: row}
}
