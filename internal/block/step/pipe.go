package step

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine"
)

// Pipe streams the rows of files from Spool, which have the types of from, through Go code, and returns a query for
// the records that it emits, which must have the schema to. A panic in the code becomes an error.
// If finish is not nil, it is called after the last batch.
func (e *Env) Pipe(ctx context.Context, files []string, from, to schema.Schema,
	each func(batch arrow.Record, emit func(arrow.Record) error) error, finish func(emit func(arrow.Record) error) error,
) (engine.Relation, error) {
	path := e.NewPath() + ".parquet"
	w, err := records.NewWriter(path, to)
	if err != nil {
		return engine.Relation{}, err
	}
	err = Protect(func() error {
		err := records.Read(ctx, files, from, func(batch arrow.Record) error { return each(batch, w.Write) })
		if err == nil && finish != nil {
			err = finish(w.Write)
		}
		return err
	})
	if err = errors.Join(err, w.Close()); err != nil {
		return engine.Relation{}, err
	}
	rows, err := e.ScanLocal(ctx, to, path)
	return engine.Relation{SQL: rows, Rows: w.Rows()}, err
}

// Protect calls code that may panic, and returns the panic as an error. The code has a goroutine of its own,
// so that ending it, as a test's Fatal does, is an error too and leaves nobody waiting.
func Protect(code func() error) error {
	done := make(chan error, 1)
	go func() {
		err := errors.New("the code ended its goroutine without returning")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
			done <- err
		}()
		err = code()
	}()
	return <-done
}
