package duckdb

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"strings"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/atlas/atlas/internal/base/spatial"
)

// udf is a function in Go. It is called for a chunk of rows at a time, and gives NULL for a NULL argument.
type udf struct {
	// name is the one in SQL, which the registered one has behind engine.SpatialPrefix.
	name string
	// signature has a letter of udfTypes for each parameter, ">", and one for the result.
	signature string
	// call returns what the driver takes for that type, or nil for NULL.
	call func(a *arguments) (any, error)
}

// udfTypes has the types by their letters. A capital is a list.
var udfTypes = map[byte]driver.Type{
	'g': driver.TYPE_GEOMETRY, 'w': driver.TYPE_BLOB, 'd': driver.TYPE_DOUBLE, 'i': driver.TYPE_BIGINT,
	'n': driver.TYPE_INTEGER, 's': driver.TYPE_VARCHAR, 'b': driver.TYPE_BOOLEAN,
}

func (f udf) types() (parameters string, result byte) {
	return f.signature[:len(f.signature)-2], f.signature[len(f.signature)-1]
}

// arguments are those of one row.
type arguments struct {
	values []any
	// shapes has the geometries among them. One that repeats is read, and indexed, once.
	shapes []spatial.Shape
}

func (a *arguments) number(i int) float64 { return a.values[i].(float64) }
func (a *arguments) integer(i int) int64  { return a.values[i].(int64) }
func (a *arguments) text(i int) string    { return a.values[i].(string) }

// list leaves out NULLs.
func (a *arguments) list(i int) (shapes []spatial.Shape, _ error) {
	for _, item := range a.values[i].([]any) {
		if wkb, ok := item.([]byte); ok {
			s, err := spatial.Parse(wkb)
			if err != nil {
				return nil, err
			}
			shapes = append(shapes, s)
		}
	}
	return shapes, nil
}

func (f udf) execute(ctx context.Context, chunk *driver.ChunkIteratorState) (err error) {
	defer func() {
		// The geometry library panics on some shapes that are not valid, and DuckDB's thread could not survive that.
		if stopped := recover(); stopped != nil {
			err = fmt.Errorf("%s: a geometry cannot be handled (%v): check it with ST_IsValid", f.name, stopped)
		}
	}()
	parameters, _ := f.types()
	a := &arguments{values: make([]any, len(parameters)), shapes: make([]spatial.Shape, len(parameters))}
	for row, err := range chunk.Rows() {
		for i := 0; err == nil && i < len(parameters); i++ {
			if a.values[i] = *row.GetValuePtr(i); parameters[i] == 'g' && !bytes.Equal(a.values[i].([]byte), a.shapes[i].WKB()) {
				a.shapes[i], err = spatial.Parse(a.values[i].([]byte))
			}
		}
		var result any
		if err == nil {
			result, err = f.call(a)
		}
		if err == nil {
			err = row.SetResult(result)
		}
		if err != nil && strings.HasPrefix(f.name, "st_") {
			return fmt.Errorf("%s: %w", f.name, err)
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		default:
		}
	}
	return nil
}

// registered is a udf as the driver wants it.
type registered struct {
	udf
	config driver.ScalarFuncConfig
}

func (r *registered) Config() driver.ScalarFuncConfig { return r.config }

func (r *registered) Executor() driver.ScalarFuncExecutor {
	return driver.ScalarFuncExecutor{ChunkContextExecutor: r.execute}
}

func typeInfo(letter byte) (driver.TypeInfo, error) {
	if t, ok := udfTypes[letter]; ok {
		return driver.NewTypeInfo(t)
	}
	element, err := typeInfo(letter - 'A' + 'a')
	if err != nil {
		return nil, err
	}
	return driver.NewListInfo(element)
}

// register makes functions known to every session. Those of one name are its overloads.
func register(conn *sql.Conn, prefix string, functions []udf) error {
	overloads := map[string][]driver.ScalarFunc{}
	for _, f := range functions {
		r := &registered{udf: f}
		parameters, result := f.types()
		for _, letter := range append([]byte(parameters), result) {
			info, err := typeInfo(letter)
			if err != nil {
				return err
			}
			r.config.InputTypeInfos, r.config.ResultTypeInfo = append(r.config.InputTypeInfos, info), info
		}
		r.config.InputTypeInfos = r.config.InputTypeInfos[:len(parameters)]
		overloads[f.name] = append(overloads[f.name], r)
	}
	for name, set := range overloads {
		if err := driver.RegisterScalarUDFSet(conn, prefix+name, set...); err != nil {
			return err
		}
	}
	return nil
}
