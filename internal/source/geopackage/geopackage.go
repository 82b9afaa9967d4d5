// Package geopackage reads a layer of an OGC GeoPackage, which is an SQLite database.
package geopackage

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/value"
)

// Format is the format of GeoPackages.
type Format struct {
	gis.Options
	Layer string
}

// Extensions implements files.Format.
func (Format) Extensions() []string { return []string{".gpkg"} }

// Sidecars implements files.SidecarFormat.
func (Format) Sidecars() files.Sidecars {
	return files.Sidecars{Read: []string{".gpkg-wal", ".gpkg-journal"}, Ignored: []string{".gpkg-shm", ".aux.xml"}}
}

type rows struct {
	gis.Options
	layer
	file   string
	db     *sql.DB
	result *sql.Rows
	cells  []any
	line   int64
}

// Open implements files.Format.
func (f Format) Open(ctx context.Context, file *files.File, _ stage.Known) (stage.Rows, error) {
	for _, extension := range f.Sidecars().Read {
		if err := checkLog(ctx, file.Sidecar(extension)); err != nil {
			return nil, files.Blame(err, file.Name, 0)
		}
	}
	path, err := file.Local(ctx)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	// An immutable database is read without a lock, and nothing is written beside it.
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&immutable=1"}).String())
	if err != nil {
		return nil, err
	}
	r := &rows{Options: f.Options, file: file.Name, db: db}
	if err := r.start(ctx, f, path); err != nil {
		return nil, errors.Join(r.blame(err), db.Close())
	}
	return r, nil
}

// checkLog fails if SQLite's write-ahead log or journal is in use. One that is done with is empty or starts with zeros.
func checkLog(ctx context.Context, log *files.File) error {
	if log == nil {
		return nil
	}
	content, err := log.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	head, err := io.ReadAll(io.LimitReader(content, 1))
	if len(head) > 0 && head[0] != 0 {
		return fmt.Errorf("some of its changes are still in %s: close the program that has it open, or open and close it once, and deliver it again", log.Name)
	}
	return err
}

func (r *rows) start(ctx context.Context, f Format, path string) error {
	db := r.db
	db.SetMaxOpenConns(1)
	// SQLite reads zeros for the missing end of a last page.
	var size int64
	if err := db.QueryRowContext(ctx, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").Scan(&size); err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || info.Size() < size {
		return cmp.Or(err, errors.New("the file is cut short: have it delivered again"))
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(conn.Raw(func(driver any) error {
		driver.(*sqlite3.SQLiteConn).SetLimit(sqlite3.SQLITE_LIMIT_LENGTH, source.MaxRecordBytes)
		return nil
	}), conn.Close()); err != nil {
		return err
	}
	if r.layer, err = describe(ctx, db, f); err != nil {
		return err
	}
	r.cells = make([]any, len(r.columns))
	r.result, err = db.QueryContext(ctx, r.query) //nolint:rowserrcheck // Next does.
	return err
}

func (r *rows) blame(err error) error {
	if failure, ok := errors.AsType[sqlite3.Error](err); ok && failure.Code == sqlite3.ErrTooBig {
		err = fmt.Errorf("a value is larger than the limit of %d MiB", source.MaxRecordBytes>>20)
	} else if ok {
		err = fmt.Errorf("it is not a GeoPackage, or is damaged or cut short (%w)", err)
	}
	return files.Blame(err, r.file, 0)
}

func (r *rows) Header() stage.Header {
	h := stage.Header{Columns: r.columns, Unit: "row", Style: value.Style{Mark: value.Point, Zone: time.UTC}, Facts: []source.Fact{{Name: "layer", Value: r.name}}}
	if r.spatial {
		h.Facts = append(h.Facts, gis.Fact(r.srid))
	}
	return h
}

func (r *rows) Close() error { return errors.Join(r.result.Close(), r.db.Close()) }

func (r *rows) Next(row *stage.Row) error {
	if !r.result.Next() {
		if err := r.result.Err(); err != nil {
			return r.blame(err)
		}
		return io.EOF
	}
	into := make([]any, len(r.cells))
	for i := range into {
		into[i] = &r.cells[i]
	}
	if err := r.result.Scan(into...); err != nil {
		return r.blame(err)
	}
	r.line++
	row.Line, row.Values = r.line, row.Values[:0]
	for i, cell := range r.cells {
		if r.spatial && i == len(r.cells)-1 && cell != nil {
			blob, _ := cell.([]byte)
			row.Values = append(row.Values, r.geometry(blob))
		} else {
			row.Values = append(row.Values, valueOf(cell, r.columns[i].Type))
		}
	}
	return nil
}

// valueOf goes by what is stored, since SQLite lets any column hold anything.
func valueOf(cell any, as schema.Type) value.Value {
	switch c := cell.(type) {
	case int64:
		return value.Value{Kind: value.Number, Text: strconv.FormatInt(c, 10)}
	case float64:
		return value.Value{Kind: value.Number, Text: strconv.FormatFloat(c, 'g', -1, 64)}
	case []byte:
		return value.Value{Kind: value.Bytes, Text: string(c)}
	case string:
		if as.Kind != schema.Binary && strings.ToValidUTF8(c, "") != c {
			return gis.Broken("the text is not UTF-8, which a GeoPackage's must be")
		}
		return value.Value{Kind: value.String, Text: c}
	}
	return value.Value{}
}
