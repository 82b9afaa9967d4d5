package check

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/base/records"
)

// ValidGeometry passes WKB that is valid as a simple feature: its coordinates are finite, its rings are closed and
// do not cross, its holes lie inside, and its polygons do not overlap. With SRID 4326 it must also lie on the globe.
func ValidGeometry(column string) Check {
	return Func(column+" is a valid geometry", "geometry 1 of "+column, func(ctx context.Context, rows arrow.Record) ([]bool, error) {
		columns, err := records.SchemaOf(rows.Schema())
		if err != nil {
			return nil, err
		}
		at := columns.Index(column)
		if at < 0 {
			return nil, fmt.Errorf("the table has no column %q", column)
		}
		values, ok := rows.Column(at).(*array.Binary)
		if !ok {
			return nil, fmt.Errorf("the column %q is %s: declare it as a geometry", column, columns[at].TypeName())
		}
		srid, _ := columns[at].SRID()
		good := make([]bool, values.Len())
		for i := range good {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			good[i] = values.IsNull(i) || geometry.Validate(values.Value(i), srid) == nil
		}
		return good, nil
	})
}
