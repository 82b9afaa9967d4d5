// Package source declares where an Ingest block's data comes from: files in a folder, in GCS or
// behind a URL, a PostgreSQL table or query, or Go code.
//
// The zero value of every option works the file out from its content. Where that is ambiguous the
// run fails, and its error names the option that settles it. Nothing is rounded or retyped silently.
package source

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/columnar"
	"github.com/atlas/atlas/internal/source/postgres"
)

// Source is one of this package's types. For any other origin of data, use Custom.
type Source interface {
	// Delivery returns an opaque value for Atlas's own use.
	Delivery() source.Source
}

// Column declares a column, so that its type does not depend on what the first delivery holds.
type Column struct {
	// Name matches a delivered name whatever its case, spaces, underscores, hyphens and dots.
	Name string
	// Type is in SQL spelling: BIGINT, INTEGER, VARCHAR, DOUBLE, BOOLEAN, DECIMAL(10,2), DATE,
	// TIMESTAMP (no zone), TIMESTAMPTZ, BLOB, UUID, GEOMETRY(4326), VARCHAR[],
	// STRUCT(a INT, b VARCHAR), MAP(VARCHAR, INT).
	Type string
	// Formerly lists other names under which the column may arrive.
	Formerly []string
	// Layout is how the column's dates or times are spelled, as a Go time layout such as "02/01/06".
	// Without one, any unambiguous spelling is read. "unix", "unixmilli", "unixmicro" and "unixnano" read a count since 1970.
	Layout string
	// Optional lets a delivery lack the column, which is then NULL.
	Optional bool
}

// Postgres is a table, or the result of a query, in PostgreSQL. Without Log or Cursor, every run reads all of it.
// The sources of one database in a pipeline show the same moment.
type Postgres struct {
	// URLSecret names the environment variable that holds the database's URL.
	URLSecret string
	// Table names a table or a view as SQL would, such as sales.orders or "Orders".
	Table string
	// Query is one SELECT statement. Set either this or Table.
	Query string
	// AllowRowSecurity accepts that row-level security hides rows from the role, which then count as deleted.
	// Without it, reading a table whose policies apply to the role fails.
	AllowRowSecurity bool
	// Log follows the Table through logical replication, so that a run reads only what has been committed since the last.
	// The first run makes a publication and a replication slot, and the server keeps its log until a run has read it.
	Log bool
	// Cursor follows the Table on a server that gives no log. It names a column that rises with each write, such as
	// updated_at. A cursor cannot see deletes: deleted rows stay until a batch run.
	Cursor string
}

// Delivery implements Source.
func (p Postgres) Delivery() source.Source {
	return postgres.Source(p)
}

// Custom is data that Go code provides.
type Custom struct {
	// Name stands for the source in messages and run records.
	Name string
	// Revision is any text. Change it when Reader gives other rows for the same version.
	Revision string
	// Secrets names the environment variables whose values Reader is given.
	Secrets []string
	Reader  Reader
}

// Reader provides the data of a Custom source. A panic in one of its methods fails the block like an error.
type Reader interface {
	// Version returns a text that changes whenever the data does, such as a checksum or an export's id.
	// Read is not called for a version that has been ingested. If there is no cheap way to tell,
	// return "": Read is then called on every run.
	Version(ctx context.Context, secrets map[string]string) (string, error)
	// Read passes all the data to emit, one call at a time, as records of one schema. emit does not
	// keep a record. A binary field with the metadata "srid" holds geometries as WKB.
	Read(ctx context.Context, secrets map[string]string, emit func(arrow.Record) error) error
}

// Delivery implements Source.
func (c Custom) Delivery() source.Source {
	return columnar.Custom{Name: c.Name, Revision: c.Revision, Secrets: c.Secrets, Reader: c.Reader}
}
