package sink

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
)

// Sink is what a value of package sink stands for.
type Sink interface {
	// Spec describes the sink without touching it. An error is a mistake in its declaration.
	Spec() (Spec, error)
	// Open connects to the target. It writes nothing.
	Open(ctx context.Context, env Env) (Target, error)
}

// Spec is what is known of a sink from its declaration alone.
type Spec struct {
	// Name identifies the target within a pipeline, such as "database:airfields".
	Name string
	// Secrets names the environment variables that the sink reads.
	Secrets []string
	// Google is set when the sink needs Google credentials.
	Google bool
	// WriteOnly is set if the target's rows cannot be read back.
	WriteOnly bool
	// ManyTables is set if the target can carry several tables, each with its own position. Any other holds one at a time.
	ManyTables bool
	// Exclusive is set if only one pipeline may load the target, because each has its own receiver behind the name.
	Exclusive bool
}

// Env is where a sink runs.
type Env struct {
	// Lake is the lake's URI: an absolute path, or gs://bucket/prefix.
	Lake string
	// Table names the Delta table that is replicated.
	Table string
	// Getenv returns the value of a secret, or "".
	Getenv func(name string) string
	// Ledger keeps the position of a target that has no place for one.
	Ledger Ledger
}

// Ledger is one position, stored in the lake.
type Ledger interface {
	Load(ctx context.Context) (*Position, error)
	// Swap stores next if the position is still prev, and fails with class fault.Overtaken if not.
	Swap(ctx context.Context, prev *Position, next Position) error
}

// Position says how far a target has got. It belongs to the target and its source table.
type Position struct {
	Lake    string `json:"lake"`
	Table   string `json:"table"`
	TableID string `json:"table_id"`
	Version int64  `json:"version"`
	// Stamp identifies the commit at Version, so that a history that has diverged is noticed.
	Stamp string `json:"stamp"`
	// Definition is a fingerprint of the table name and key that the target was loaded with.
	Definition int64 `json:"definition"`
	// Sending belongs to the targets that use a Ledger, which stores it with the rest. It is zero everywhere else.
	Sending Sending `json:"sending,omitzero"`
}

// Sending describes the latest load that was begun for a target without transactions.
type Sending struct {
	// Sequence numbers the load. It only ever grows.
	Sequence int64 `json:"sequence"`
	// Unfinished identifies the load until all of it has been sent. During a first load, Position.Version is -1.
	Unfinished string `json:"unfinished,omitempty"`
}

// State is what a target holds.
type State struct {
	// Position is nil if Atlas has never loaded the target.
	Position *Position
	// Exists is unset if the target is missing, or is not the one that Position was written for.
	Exists bool
	// Resumes is set when Exists is unset only because a load was sent in part. It reports whether that load
	// held the changes from Position up to the given one. If so they may be sent again, in place of a Replace.
	Resumes func(to Position) bool
}

// Load is one transaction's worth of work. Its files are local Parquet files.
type Load struct {
	Schema schema.Schema
	// Key compares null-safely. Without one, Replace is set, unless the load only moves the position.
	Key []string
	// Replace removes every row first, and adapts the target to Schema. Otherwise Schema can only have gained columns.
	Replace bool
	// Deletes hold the key columns of rows to remove. No key is both deleted and upserted.
	Deletes []string
	// Upserts hold whole rows, at most one for a key.
	Upserts []string
	// Inserted is how many of them have a key that the table lacked at From. It is 0 in a Replace.
	Inserted int64
	// From is the position that State returned, and To the one to store with the rows.
	From *Position
	To   Position
}

// Target is an open sink. No error or description of it contains a secret.
type Target interface {
	// Host says where the target is, for summaries.
	Host() string
	// InLake is set for a target that lies inside the lake, and so moves with it.
	InLake() bool
	State(ctx context.Context) (State, error)
	// Apply makes the load and its position visible together, or neither. It fails with class
	// fault.Overtaken if the position is no longer load.From, and fault.Rejected for a value that does not fit.
	Apply(ctx context.Context, load Load) error
	// Export writes the target's rows as a Parquet file of the schema, and returns the position they belong to.
	// It is not called with Spec.WriteOnly.
	Export(ctx context.Context, s schema.Schema, path string) (*Position, error)
	// Ping reaches the other end, if State does not, and sends nothing.
	Ping(ctx context.Context) error
	Close() error
}

// Counter is a Target that can count its rows, whoever put them there.
type Counter interface {
	// Count returns 0 if the target is missing.
	Count(ctx context.Context) (int64, error)
}

// Scrubber is a Target that can clear itself of what deleted rows have left behind, as far as a query or its file would show that.
type Scrubber interface {
	// Scrub does nothing if the target is missing.
	Scrub(ctx context.Context) error
}

// Converter is a Target that may hold values in types of its own, in which alone they can be compared.
type Converter interface {
	// Convert writes a table's rows to a Parquet file as Export would give them back, and returns the schema to ask Export for.
	// If no column is converted, it returns nil and does not call rows for the table's files.
	Convert(ctx context.Context, s schema.Schema, rows func() ([]string, error), path string) (schema.Schema, error)
}
