package duckdb

import (
	"context"
	"errors"
	"fmt"
	"os"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// DuckDB takes a Parquet scan that is given its schema for one row, and would build its hash tables from the
// largest tables. So such a scan is united with a table function that has no rows, and claims to have the scan's.
const (
	estimateFunction = schema.Reserved + "estimate"
	// fewRows are too few for the side of a join to matter.
	fewRows = 2048
	// bytesPerRow is the guess for a file whose rows have not been counted.
	bytesPerRow = 32
)

func rowsOf(files []engine.ScanFile) (rows int64) {
	for _, f := range files {
		if f.Rows > 0 {
			rows += f.Rows
		} else if info, err := os.Stat(f.Path); err == nil {
			rows += info.Size() / bytesPerRow
		}
	}
	return rows
}

// estimated tells the planner how many rows a query has, which gives those columns.
func (s *session) estimated(query string, columns schema.Schema, rows int64) string {
	if rows < fewRows {
		return query
	}
	// With constants in their place, a filter would show the rows to be none.
	items := sqltext.Map(columns, func(f schema.Field) string { return "CAST(unknown AS " + s.TypeName(f.Type) + ")" })
	return sqltext.UnionAll(query, fmt.Sprintf("SELECT %s FROM %s(%d)", sqltext.List(items), estimateFunction, rows))
}

// claim is a call of estimateFunction.
type claim struct {
	rows int64
	text driver.TypeInfo
}

func (c claim) ColumnInfos() []driver.ColumnInfo {
	return []driver.ColumnInfo{{Name: "unknown", T: c.text}}
}
func (claim) Init()                            {}
func (claim) FillRow(driver.Row) (bool, error) { return false, nil }

func (c claim) Cardinality() *driver.CardinalityInfo {
	return &driver.CardinalityInfo{Cardinality: uint(c.rows)}
}

func (e *Engine) registerEstimate() error {
	text, textErr := driver.NewTypeInfo(driver.TYPE_VARCHAR)
	count, countErr := driver.NewTypeInfo(driver.TYPE_BIGINT)
	conn, err := e.db.Conn(context.Background())
	if err = errors.Join(textErr, countErr, err); err != nil {
		return err
	}
	return errors.Join(driver.RegisterTableUDF(conn, estimateFunction, driver.RowTableFunction{
		Config: driver.TableFunctionConfig{Arguments: []driver.TypeInfo{count}},
		BindArguments: func(_ map[string]any, arguments ...any) (driver.RowTableSource, error) {
			rows, _ := arguments[0].(int64)
			return claim{rows: rows, text: text}, nil
		},
	}), conn.Close())
}
