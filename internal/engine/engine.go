package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/schema"
)

// RowID is the column that Scan.RowIDs adds: a file's ID shifted left by RowBits, plus the row's index in it.
const (
	RowID   = schema.Reserved + "row"
	RowBits = 40
)

// The errors of a query that say nothing of its SQL.
var (
	ErrOutOfMemory = errors.New("out of memory")
	ErrFile        = errors.New("a file cannot be read or written")
)

// LineError is a mistake on one line of a user's statement.
type LineError struct {
	// Line counts from 1. Message is the Problem, with whatever the engine says of its place.
	Line             int
	Problem, Message string
}

func (e *LineError) Error() string { return e.Message }

// Engine runs sessions side by side.
type Engine interface {
	Session(ctx context.Context) (Session, error)
	Close() error
}

// Session is a private namespace in UTC, for use by one goroutine unless it is Traits.Concurrent. Its queries are in DuckDB's SQL on every engine.
type Session interface {
	Dialect
	Traits() Traits
	// Scan returns a query for the rows of Parquet files.
	Scan(ctx context.Context, scan Scan) (string, error)
	// Define lets users' SQL read a query under a table's name, replacing an earlier definition.
	Define(ctx context.Context, table, query string) error
	// Adopt turns a user's whole statement, with any comments and final semicolon, into a query that can be nested.
	Adopt(ctx context.Context, statement string) (string, error)
	// AdoptNative is Adopt for a statement in a cluster's own SQL. Without Traits.Remote it returns ErrNeedsCluster.
	AdoptNative(ctx context.Context, statement string) (string, error)
	// SetClock makes now(), current_date and their synonyms give a fixed time.
	SetClock(ctx context.Context, now time.Time) error
	// Check returns an error that wraps ErrUnsupported if a valid query cannot be run. It reads no data.
	Check(ctx context.Context, query string) error
	// Materialize evaluates a query once, spilling to disk if need be.
	Materialize(ctx context.Context, query string) (Relation, error)
	// Describe returns a query's columns without evaluating it.
	Describe(ctx context.Context, query string) ([]Column, error)
	// Query streams rows, each value as the engine spells it in text, or nil for NULL.
	Query(ctx context.Context, query string, row func([]*string) error) error
	// Write evaluates a query into new files. It returns no empty file.
	Write(ctx context.Context, query string, layout Layout) ([]File, error)
	Close() error
}

// Traits are the ways in which engines differ.
type Traits struct {
	// Remote is set if the work is done on other machines. The paths that the session takes and returns are then URIs,
	// or absolute paths on a file system that those machines share.
	Remote bool
	// Lines, if set, reads plain text files where they were delivered.
	Lines LineReader
	// Spatial is set if the engine has the functions of spatial SQL.
	Spatial Spatial
	// GroupLimit, if set, is how many distinct rows one query can group in its memory, although it spills.
	GroupLimit int64
	// Scratch, if set, is a folder of this machine in which the session can write files for its own use.
	Scratch string
	// Concurrent is set while several goroutines may use the session.
	Concurrent bool
	// Version, unless the engine is Remote, tells apart the engines whose hash() may differ.
	Version string
}

// Dialect spells what engines spell differently.
type Dialect interface {
	// TypeName spells a Delta type.
	TypeName(t schema.Type) string
	// Stored converts a column of a query to the field's Delta type, failing on a value that does not fit.
	Stored(c Column, f schema.Field) string
	// Exposed converts a stored column to the type that users' SQL sees.
	Exposed(f schema.Field) string
	// Series is a select-list expression that repeats its row count times.
	Series(count string) string
	// Fail is an expression that fails the query with a message, itself an expression.
	Fail(message string) string
}

// Parser says what a statement means to DuckDB.
type Parser interface {
	// Parse returns the JSON form of its syntax tree.
	Parse(ctx context.Context, statement string) (json.RawMessage, error)
	// Bind fails if the statement does not fit its tables.
	Bind(ctx context.Context, statement Statement) (Bound, error)
}

// Relation is an evaluated query.
type Relation struct {
	SQL  string
	Rows int64
}

// Column is a column of a query, with its type in SQL spelling.
type Column struct {
	Name, Type string
}

// Scan describes rows in Parquet files. A file's path adds no column.
type Scan struct {
	// Columns are the result's columns, in order.
	Columns []ScanColumn
	Files   []ScanFile
	// ByFieldID matches top-level columns by ScanColumn.FieldID instead of by name.
	ByFieldID bool
	RowIDs    bool
	Among     Among
	// Simple says that no query needs the columns' statistics to order its joins. Otherwise one needs them if the scan
	// has many rows, or if Beside says that another table in it has.
	Simple bool
	Beside int64
}

// Among allows an engine to leave out the rows whose column equals none of a query's values. The zero value allows nothing.
type Among struct {
	// Column is not Constant.
	Column string
	// Values is a query of one column, without NULLs.
	Values string
}

// ScanColumn is a column of a Scan. Where a file lacks it, it is NULL; a narrower stored type is widened.
type ScanColumn struct {
	Field schema.Field
	// Stored has the field's shape, with the names that the files use.
	Stored  schema.Field
	FieldID int32
	// Constant columns are not in the files: they come from ScanFile.Constants, in order.
	Constant bool
}

// ScanFile is a file of a Scan.
type ScanFile struct {
	Path string
	ID   int
	// First, for a file that is an extract of another, is the index of its first row there. RowID, Only and Except count so.
	// It is 0 with Traits.Remote.
	First int64
	// Rows, if known, helps to plan queries.
	Rows int64
	// Constants are spelled as Delta spells partition values.
	Constants []*string
	// Only and Except select rows by index. They must not change while the session is open.
	Only, Except *roaring64.Bitmap
}

// Layout says how Write splits its rows into files.
type Layout struct {
	// Dir is a folder that does not exist yet.
	Dir string
	// Columns are the query's columns, which already have their Delta types.
	Columns schema.Schema
	// PartitionBy names columns that are left out of the files.
	PartitionBy []string
	// SortedBy names the columns by which the query is sorted. Each row group is then sorted, and has a range of its own
	// in its partition. The row groups may be written in another order.
	SortedBy []string
	// FileSize is the size, in bytes, at which another file is begun. Zero asks for one file a partition,
	// which is not a table's, and so is encoded for any reader of Parquet.
	FileSize int64
	// FileRows, if known, is about how many rows make FileSize.
	FileRows int64
	// Plain keeps a table's files to the encodings of Parquet 1.0. Their pages are of that version in any case.
	Plain bool
}

// File is a file that Write made.
type File struct {
	Path string
	Rows int64
	// Partition holds the values of Layout.PartitionBy, as Delta spells them.
	Partition map[string]*string
	// Run is for the caller to say which files it had sorted together.
	Run string
}
