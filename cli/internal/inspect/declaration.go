package inspect

import (
	"archive/zip"
	"cmp"
	"fmt"
	"go/format"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
)

// declaration is a source as its user would write it.
type declaration struct {
	format, label, root, envelope string
	// options is a struct of package source.
	options  reflect.Value
	delivery delivery.Source
}

var (
	formats = map[string]source.Source{
		"csv": source.CSV{}, "xlsx": source.XLSX{}, "json": source.JSON{}, "geojson": source.GeoJSON{}, "parquet": source.Parquet{},
		"shapefile": source.Shapefile{}, "geopackage": source.GeoPackage{},
	}

	wildcard   = regexp.MustCompile(`[*?[\\]`)
	notInNames = regexp.MustCompile(`[^a-z0-9]+`)
)

// formatOf goes by the last extension in the name that a format has.
func formatOf(name string) string {
	for _, extension := range slices.Backward(strings.Split(strings.ToLower(path.Base(name)), ".")[1:]) {
		for _, format := range []string{"csv", "xlsx", "json", "geojson", "parquet", "shapefile", "geopackage"} {
			if slices.Contains(formats[format].Delivery().(files.Source).Format.Extensions(), "."+extension) {
				return format
			}
		}
	}
	return ""
}

// formatInside recognises a local zip archive of GIS files, whose name seldom tells.
func formatInside(file string) string {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return ""
	}
	defer archive.Close()
	for _, entry := range archive.File {
		if format := map[string]string{".shp": "shapefile", ".gpkg": "geopackage"}[strings.ToLower(path.Ext(entry.Name))]; format != "" {
			return format
		}
	}
	return ""
}

func declare(o Options) (d declaration, err error) {
	pattern := o.File
	if !location.HoldsURI(o.File) {
		d.root, pattern = filepath.Dir(o.File), wildcard.ReplaceAllString(filepath.Base(o.File), `\$0`)
	}
	var member string
	for _, setting := range o.Settings {
		if name, text, _ := strings.Cut(setting, "="); strings.EqualFold(name, "Member") {
			member = text
		}
	}
	name, _, _ := strings.Cut(o.File, "?")
	if d.format = cmp.Or(o.Format, formatOf(member), formatOf(name), formatInside(o.File), "csv"); formats[d.format] == nil {
		return d, fault.Usage.Errorf("--format is %q, and must be csv, xlsx, json, geojson, parquet, shapefile or geopackage", o.Format)
	}
	d.options = reflect.New(reflect.TypeOf(formats[d.format])).Elem()
	d.options.FieldByName("Path").SetString(pattern)
	for _, setting := range o.Settings {
		if err := d.set(setting); err != nil {
			return d, fault.Usage.Errorf("--set: %w", err)
		}
	}
	from := d.options.Interface().(source.Source).Delivery()
	if d.envelope != "" {
		var ok bool
		if from, ok = from.(delivery.Enveloped).Debezium(nil); !ok || d.envelope != "debezium" {
			return d, fault.Usage.Errorf("--set: the only Envelope is debezium, in JSON")
		}
	}
	spec, err := from.Spec()
	if d.delivery, d.label = from, o.File; location.IsWeb(o.File) {
		d.label = spec.Label
	}
	return d, err
}

func (d *declaration) set(setting string) (err error) {
	name, text, _ := strings.Cut(setting, "=")
	switch field := d.options.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) && field != "Path" }); field.Kind() {
	case reflect.String:
		field.SetString(strings.ReplaceAll(text, `\t`, "\t"))
	case reflect.Slice:
		field.Set(reflect.Append(field, reflect.ValueOf(text)))
	case reflect.Int:
		var n int64
		n, err = strconv.ParseInt(text, 10, 32)
		field.SetInt(n)
	case reflect.Bool:
		var on bool
		on, err = strconv.ParseBool(cmp.Or(text, "true"))
		field.SetBool(on)
	default:
		if !strings.EqualFold(name, "Envelope") {
			names := sqltext.Map(reflect.VisibleFields(d.options.Type())[1:], func(f reflect.StructField) string { return f.Name })
			return fmt.Errorf("source.%s has no option %q (it has %s)", d.options.Type().Name(), name, sqltext.List(names))
		}
		d.envelope = text
	}
	if err != nil {
		return fmt.Errorf("%q is no value for %s", text, name)
	}
	return nil
}

// code returns the Go text of an Ingest block.
func (d declaration) code(r Report) string {
	var options []string
	for field, v := range d.options.Fields() {
		if !v.IsZero() {
			options = append(options, fmt.Sprintf("%s: %#v", field.Name, v.Interface()))
		}
	}
	stem, _, _ := strings.Cut(strings.ToLower(path.Base(d.label)), ".")
	name := strings.Trim(notInNames.ReplaceAllString(stem, "_"), "_0123456789")
	into := fmt.Sprintf("Name: %q", "bronze."+cmp.Or(name, "delivery"))
	if len(r.Keys) > 0 {
		into += fmt.Sprintf(", Key: %#v", r.Keys[0])
	} else if d.envelope != "" {
		into += ", Key: []string{ /* the source table's primary key */ }"
	}
	var code strings.Builder
	fmt.Fprintf(&code, "blocks.Ingest{\nFrom: source.%s{%s},\nInto: pipeline.Table{%s},\n", d.options.Type().Name(), sqltext.List(options), into)
	if d.envelope != "" {
		fmt.Fprintf(&code, "Changes: &blocks.Changes{Envelope: %q},\n", d.envelope)
	}
	if len(r.Columns) > 0 {
		code.WriteString("Columns: []source.Column{\n")
		for _, c := range r.Columns {
			fmt.Fprintf(&code, "{Name: %q, Type: %q},\n", c.Name, c.Type)
		}
		code.WriteString("},\n")
	}
	formatted, _ := format.Source([]byte(code.String() + "}\n")) // All its texts are quoted.
	return string(formatted)
}

var sqlTypes = map[schema.Kind]string{
	schema.Byte: "TINYINT", schema.Short: "SMALLINT", schema.Long: "BIGINT", schema.String: "VARCHAR", schema.Binary: "BLOB",
	schema.Timestamp: "TIMESTAMPTZ", schema.TimestampNTZ: "TIMESTAMP",
}

// sqlType spells a type as source.Column takes it.
func sqlType(f schema.Field) string {
	inner := func(t *schema.Type) string { return sqlType(schema.Field{Type: *t}) }
	if srid, ok := f.SRID(); ok {
		return fmt.Sprintf("GEOMETRY(%d)", srid)
	}
	switch t := f.Type; t.Kind {
	case schema.Array:
		return inner(t.Elem) + "[]"
	case schema.Map:
		return fmt.Sprintf("MAP(%s, %s)", inner(t.Key), inner(t.Elem))
	case schema.Struct:
		return "STRUCT(" + sqltext.List(sqltext.Map(t.Fields, func(f schema.Field) string { return sqltext.Name(f.Name) + " " + sqlType(f) })) + ")"
	default:
		return cmp.Or(sqlTypes[t.Kind], strings.ToUpper(t.String()))
	}
}
