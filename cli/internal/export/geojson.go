package export

import (
	"bufio"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source/value"
)

// GeoJSON writes a query's rows, which have the stored form of the columns, as a feature collection.
func GeoJSON(ctx context.Context, w io.Writer, session engine.Session, rows string, columns schema.Schema) error {
	shape, err := onlyGeometry(columns)
	if err != nil {
		return err
	}
	srid, _ := shape.SRID()
	out, n := bufio.NewWriter(w), 0
	fmt.Fprint(out, `{"type":"FeatureCollection","features":[`)
	query := fmt.Sprintf("SELECT %s, hex(%s) FROM (%s) AS t", properties(columns.Without(shape.Name)), sqltext.Name(shape.Name), rows)
	if err := session.Query(ctx, query, func(row []*string) error {
		if n++; n > 1 {
			fmt.Fprint(out, ",")
		}
		if err := writeFeature(out, *row[0], row[1], srid); err != nil {
			return fmt.Errorf("row %d: %w", n, err)
		}
		return nil
	}); err != nil {
		return err
	}
	fmt.Fprint(out, "\n]}\n")
	return out.Flush()
}

func onlyGeometry(columns schema.Schema) (schema.Field, error) {
	found := geometriesOf(columns)
	if len(found) == 0 {
		return schema.Field{}, fault.Usage.Errorf("GeoJSON needs a geometry column, and the rows have none: select one with `atlas sql`, or write another format")
	} else if len(found) > 1 {
		return schema.Field{}, fault.Usage.Errorf("a GeoJSON feature has one geometry, and the rows have %q: select one with `atlas sql`, or write Parquet", found.Names())
	}
	if srid, _ := found[0].SRID(); srid != 0 && srid != wgs84 {
		return schema.Field{}, fault.Usage.Errorf("GeoJSON is in longitude and latitude, and column %q is in EPSG:%d: select ST_Transform(%s, 4326) with `atlas sql`, or write Parquet",
			found[0].Name, srid, sqltext.Name(found[0].Name))
	}
	return found[0], nil
}

// properties is SQL for the columns as a JSON object, spelled as the sources read them.
func properties(columns schema.Schema) string {
	if len(columns) == 0 {
		return "'{}'"
	}
	return "to_json(" + packed("", columns, 0) + ")"
}

// packed is SQL for a struct of the fields, whose names follow the prefix.
func packed(prefix string, fields schema.Schema, depth int) string {
	return "struct_pack(" + sqltext.List(sqltext.Map(fields, func(f schema.Field) string {
		return sqltext.Name(f.Name) + " := " + spelled(prefix+sqltext.Name(f.Name), f.Type, depth)
	})) + ")"
}

// spelled is SQL for a value with each BLOB in it as hex.
func spelled(v string, t schema.Type, depth int) string {
	item := fmt.Sprintf("%sitem%d", schema.Reserved, depth)
	switch {
	case !t.Contains(schema.Binary):
		return v
	case t.Kind == schema.Array:
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", v, item, spelled(item, *t.Elem, depth+1))
	case t.Kind == schema.Map:
		return fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: %s))", v, item,
			packed("("+item+").", schema.Schema{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Elem}}, depth+1))
	case t.Kind == schema.Struct:
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", v, packed("("+v+").", t.Fields, depth))
	}
	return `'\x' || hex(` + v + ")"
}

func writeFeature(w io.Writer, properties string, hexWKB *string, srid int) error {
	members, shape := []byte(properties), []byte("null")
	if !json.Valid(members) { // the engine leaves NaN and the infinities without quotes
		parsed, err := value.ParseJSON(properties)
		if err != nil {
			return err
		}
		members = parsed.AppendJSON(nil)
	}
	if hexWKB != nil {
		wkb, err := hex.DecodeString(*hexWKB)
		if err == nil {
			shape, err = geometry.GeoJSON(wkb, srid)
		}
		if err != nil {
			return fault.Rejected.Wrap(err)
		}
	}
	_, err := fmt.Fprintf(w, "\n"+`{"type":"Feature","properties":%s,"geometry":%s}`, members, shape)
	return err
}
