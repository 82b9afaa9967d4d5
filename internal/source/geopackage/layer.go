package geopackage

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/value"
)

// layer is a table of features, or of attributes only.
type layer struct {
	name, query string
	// columns end with the geometry if the layer is spatial.
	columns schema.Schema
	spatial bool
	// system is the file's own number for the reference system.
	system, srid int
}

// kinds has the standard's types. A column of any other is inferred. SQLite stores every number in 64 bits, whatever its type.
var kinds = map[string]schema.Kind{
	"BOOLEAN": schema.Boolean, "TINYINT": schema.Long, "SMALLINT": schema.Long, "MEDIUMINT": schema.Long, "INT": schema.Long, "INTEGER": schema.Long,
	"FLOAT": schema.Double, "DOUBLE": schema.Double, "REAL": schema.Double, "TEXT": schema.String, "BLOB": schema.Binary,
	"DATE": schema.Date, "DATETIME": schema.Timestamp,
}

// pairs returns the rows of a query of two texts.
func pairs(ctx context.Context, db *sql.DB, query string, args ...any) (all [][2]string, err error) {
	result, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	for result.Next() {
		var a, b sql.NullString
		if err := result.Scan(&a, &b); err != nil {
			return nil, err
		}
		all = append(all, [2]string{a.String, b.String})
	}
	return all, result.Err()
}

func describe(ctx context.Context, db *sql.DB, f Format) (l layer, err error) {
	if err := refuseViews(ctx, db, "gpkg_contents", "gpkg_geometry_columns", "gpkg_spatial_ref_sys"); err != nil {
		return l, err
	}
	if l.name, l.spatial, err = choose(ctx, db, f.Layer); err != nil {
		return l, err
	}
	if err := refuseViews(ctx, db, l.name); err != nil {
		return l, err
	}
	var shape string
	if l.spatial {
		if shape, err = l.locate(ctx, db, f.Options); err != nil {
			return l, err
		}
	}
	declared, err := pairs(ctx, db, "SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid", l.name)
	if err != nil {
		return l, err
	}
	for _, column := range declared {
		if !l.spatial || !strings.EqualFold(column[0], shape) {
			typeName, _, _ := strings.Cut(strings.ToUpper(column[1]), "(")
			l.columns = append(l.columns, schema.Field{Name: column[0], Type: schema.Of(kinds[strings.TrimSpace(typeName)])})
		}
	}
	names := l.columns.Names()
	if l.spatial {
		names, l.columns = append(names, shape), gis.Columns(l.columns, l.srid)
	}
	if len(names) != len(declared) || len(names) == 0 {
		return l, fmt.Errorf("the layer %s is listed, but its table or its geometry column is missing: export it again", value.Quote(l.name))
	}
	// The plus hides the declared type from the driver, which would turn a date that it cannot read into a zero time.
	l.query = fmt.Sprintf("SELECT %s FROM %s NOT INDEXED", sqltext.List(sqltext.Map(names, func(name string) string { return "+" + quoted(name) })), quoted(l.name))
	return l, nil
}

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// refuseViews keeps a delivered query from running: it could take for ever, or give other rows each time.
func refuseViews(ctx context.Context, db *sql.DB, names ...string) error {
	for _, name := range names {
		if views, err := pairs(ctx, db, "SELECT name, type FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE", name); err != nil {
			return err
		} else if len(views) > 0 {
			return fmt.Errorf("%s is a view, which Atlas does not read: have it exported as a table", value.Quote(name))
		}
	}
	return nil
}

// choose returns the wanted layer, or else the only one. Tables of attributes, such as QGIS's styles, count only where there are no features.
func choose(ctx context.Context, db *sql.DB, wanted string) (name string, spatial bool, err error) {
	all, err := pairs(ctx, db, "SELECT table_name, data_type FROM gpkg_contents WHERE data_type IN ('features', 'attributes', 'aspatial') ORDER BY 1")
	if err != nil {
		return "", false, err
	}
	found := slices.DeleteFunc(slices.Clone(all), func(l [2]string) bool {
		return wanted == "" && l[1] != "features" || wanted != "" && !strings.EqualFold(l[0], wanted)
	})
	if len(found) == 0 && wanted == "" {
		found = all
	}
	names := sqltext.List(sqltext.Map(all[:min(len(all), 30)], func(l [2]string) string { return value.Quote(l[0]) }))
	switch {
	case len(all) == 0:
		return "", false, errors.New("it has no layer of features or attributes, and Atlas does not read tiles")
	case len(found) == 0:
		return "", false, fmt.Errorf("it has no layer %q: set Layer to one of %s", wanted, names)
	case len(found) > 1:
		return "", false, fmt.Errorf("it has %d layers: set Layer to one of %s", len(all), names)
	}
	return found[0][0], found[0][1] == "features", nil
}

// locate finds the layer's reference system, and returns its geometry column.
func (l *layer) locate(ctx context.Context, db *sql.DB, o gis.Options) (column string, err error) {
	var name, authority, code, definition sql.NullString
	err = db.QueryRowContext(ctx, `SELECT column_name, srs_id, srs_name, organization, organization_coordsys_id, definition
		FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id) WHERE table_name = ? COLLATE NOCASE`, l.name).
		Scan(&column, &l.system, &name, &authority, &code, &definition)
	if errors.Is(err, sql.ErrNoRows) {
		return "", fmt.Errorf("the layer %s has no entry in gpkg_geometry_columns: export it again", value.Quote(l.name))
	} else if err != nil {
		return "", err
	}
	found, _ := geometry.RecognisePRJ(definition.String)
	if n, _ := strconv.ParseInt(code.String, 10, 32); strings.EqualFold(authority.String, "EPSG") && n > 0 {
		found = int(n)
	}
	l.srid, err = o.Settle(found, gis.Unrecognised(name.String))
	return column, err
}
