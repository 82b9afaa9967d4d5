package engine

import (
	"context"
	"errors"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/store"
)

// ErrUnsupported means that an engine cannot run a query, or cannot promise the rows that DuckDB would give.
var ErrUnsupported = errors.New("the engine cannot run it")

// ErrNeedsCluster is the embedded engine's answer to a statement in a cluster's own SQL.
var ErrNeedsCluster = errors.New("it has only SparkSQL, which DuckDB cannot run")

// LineReader reads plain text files where they were delivered.
type LineReader interface {
	plain.Cluster
	// ReadLines returns a query for the rows of files whose samples have been found to fit the columns.
	// With rowIDs, they have a RowID that rises through each file, whose id is its Place.
	ReadLines(ctx context.Context, files []plain.File, columns schema.Schema, rowIDs bool) (string, error)
}

// Cluster is an engine on other machines. Nobody is contacted before a session has a query to run or to check.
type Cluster interface {
	// Session opens a session that keeps its own files in scratch, which the caller empties after Close.
	Session(ctx context.Context, scratch store.Store) (Session, error)
	Close() error
}

// Connection says how to reach a Cluster.
type Connection struct {
	// Address is sc://HOST:PORT, perhaps followed by /;use_ssl=true.
	Address string
	// Token is a bearer token, or "".
	Token string
	// Local is the embedded engine, which says what a query means.
	Local Engine
}

// Spark opens a Spark cluster. It is nil unless the binary imports engines/spark.
var Spark func(Connection) (Cluster, error)
