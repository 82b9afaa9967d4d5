package source

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Source is what a value of package source stands for.
type Source interface {
	// Spec describes the source without touching it. An error is a mistake in its declaration.
	Spec() (Spec, error)
	// List returns the objects on offer, in name order. It parses nothing.
	// It fails if a required marker is missing; finding no object is not its error.
	List(ctx context.Context, env Env) ([]Object, error)
	// Stage reads the objects, each at the generation that List saw, into files under env.Scratch.
	// Data that cannot be read as asked gives an error of class fault.Rejected.
	Stage(ctx context.Context, env Env, objects []Object, want Request) (Staged, error)
}

// Spec is what is known of a source from its declaration alone.
type Spec struct {
	// Label says in a few words where the data comes from, such as "runways.csv*".
	Label string
	// Definition changes whenever an option that affects the rows does. It is stored as a hash,
	// so options left at their zero value must not appear in it.
	Definition string
	// Secrets names the environment variables that the source reads.
	Secrets []string
	// UsesRoot is set when the source reads under Env.Root.
	UsesRoot bool
	// Database is set when it reads one, at Env.Moment. Follows is set for a Follower, and Log if that reads the database's log.
	Database, Follows, Log bool
	// Holds, if set, fails unless an object can be read as it was once listed, whether or not List still returns it.
	Holds func(ctx context.Context, env Env, o Object) error
	// Extends, if set, reports whether a listed object starts with all that an earlier one held.
	Extends func(ctx context.Context, env Env, o, earlier Object) (bool, error)
}

// Env is where a source runs.
type Env struct {
	// Root is the value of --source: a folder or a gs:// prefix.
	Root string
	// Scratch is a folder that is removed when the step ends.
	Scratch string
	// Getenv returns the value of a secret, or "".
	Getenv func(name string) string
	// Previous holds the objects of the last delivery that was ingested, for conditional requests.
	Previous []Object
	// Cluster, if set, can be left to read plain files.
	Cluster plain.Cluster
	// Moment is the state in which a database is to be read.
	Moment schedule.Moment
}

// Object is one delivered file, or one query's result.
type Object = schedule.Object

// Column is a column whose type is settled before the delivery is read.
type Column struct {
	Field schema.Field
	// Formerly lists other names under which the column may arrive.
	Formerly []string
	// Layout is how its dates or times are spelled, as a Go time layout. Empty means any unambiguous spelling.
	Layout string
	// Declared is set for a column named in code, and unset for one inferred from an earlier delivery.
	Declared bool
	// Optional lets the column vanish; it is then NULL.
	Optional bool
	// Widens lets it take the type of a delivered column that is a wider one of its family.
	Widens bool
	// Advice, if set, is what to do about a value that does not fit.
	Advice string
}

// NewColumns says what becomes of a delivered column that is not in Request.Columns.
type NewColumns int

// The policies for new columns.
const (
	AddNew NewColumns = iota
	IgnoreNew
	RefuseNew
)

// Request says how to read a delivery.
type Request struct {
	// Columns keep their name, type and order. Other columns are inferred from all the objects.
	Columns []Column
	New     NewColumns
	// Quarantine sets aside rows with an unfit value or a vanished column, where Stage would fail.
	Quarantine bool
	// Changes is set for changes-only files. A file then may not lack a column that an earlier one had.
	Changes bool
	// Continues is set when the objects follow others that were already read with Columns.
	Continues bool
	// First is set when there is no table and no declaration, beside which a column could be new.
	First bool
	// Key names the table's key columns, so that an error about a row can say which row it is.
	Key []string
	// Readings are the Staged.Readings of the last delivery.
	Readings map[string]uint8
	// Convert is set if no delivered file may stand as a staged one, because the engine would not check its values.
	Convert bool
}

// Staged is a delivery as Parquet.
type Staged struct {
	// Schema is Request.Columns followed by the added columns.
	Schema schema.Schema
	// Files are local Parquet files in the order of the objects, rows in their delivered order.
	// A file's columns match Schema by name, and have its types or ones that widen to them exactly.
	// A column that a file lacks is NULL.
	Files []string
	Rows  int64
	// Unfit is a Parquet file of UnfitSchema, or "" if no row was set aside.
	Unfit     string
	UnfitRows int64
	// Drift says, a sentence each, how the delivery's columns differ from the request.
	Drift []string
	// Readings holds, by column, the value.Reading that later deliveries must not contradict.
	Readings map[string]uint8
	// Facts describe how the first file was read.
	Facts []Fact
	// Linked lists the files that may share their bytes with a delivered one.
	Linked []Link
	// Direct lists the files that were left to Env.Cluster. Their entries in Files are their URIs.
	Direct []plain.File
	// Fallbacks says, a sentence each, why other files were not.
	Fallbacks []string
	// Unchanged, if set, fails unless the Direct files are as they were listed.
	Unchanged func(ctx context.Context) error
}

// Fact is something that a reader found out, such as a file's delimiter.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Link is a path that leads to a delivered file, which its provider can still change.
type Link struct {
	Name, Path string
	// Found is the file that the path led to when it was staged.
	Found os.FileInfo
}

// Verify fails if a delivered file was written to, replaced or removed after it was staged. Call it between reading
// Files and committing what was read.
func (s Staged) Verify(ctx context.Context) error {
	for _, link := range s.Linked {
		info, err := os.Stat(link.Path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err != nil || !os.SameFile(info, link.Found) || info.Size() != link.Found.Size() || !info.ModTime().Equal(link.Found.ModTime()) {
			return fmt.Errorf("%s changed while it was being read: run again when the delivery is complete", link.Name)
		}
	}
	if s.Unchanged != nil {
		return s.Unchanged(ctx)
	}
	return nil
}

// QuarantineSuffix follows a table's name in that of its quarantine.
const QuarantineSuffix = "_quarantine"

// UnfitSchema describes rows that were set aside. The record is the row as a JSON object of texts.
var UnfitSchema = schema.Schema{
	{Name: "file", Type: schema.Of(schema.String)},
	{Name: "line", Type: schema.Of(schema.Long)},
	{Name: "reason", Type: schema.Of(schema.String)},
	{Name: "record", Type: schema.Of(schema.String)},
}
