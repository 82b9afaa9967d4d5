package source

import (
	"context"
	"encoding/json"

	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Follower is a Source that can tell what has changed since it was last read, if its Spec says that it Follows.
// Its objects are for Stage.
type Follower interface {
	// Moment takes a moment for one reader. Without hold, it gives the zero Moment where that would need a snapshot.
	Moment(ctx context.Context, env Env, r Reader, hold bool) (_ schedule.Moment, release func(), _ error)
	// Changes saves what lies between r.From and env.Moment. It fails with a *Gap if only Snapshot can get there.
	// With probing, it may stop at the first change.
	Changes(ctx context.Context, env Env, r Reader, want Request, probing bool) (Changes, error)
	// Snapshot saves all the rows. A log needs a snapshot in env.Moment for that.
	Snapshot(ctx context.Context, env Env, want Request) (Object, Mark, error)
	// Check finds what would keep a run from following, and changes nothing.
	Check(ctx context.Context, env Env, r Reader) (string, error)
}

// Reader is a block that reads a database.
type Reader struct {
	Block  string
	Source Source
	// Want is its request for all the rows.
	Want Request
	// From is nil if the block must read all the rows.
	From *Mark
	Slot Slot
	// Passive forbids making or removing anything that outlasts the connection.
	Passive bool
	// WantsSnapshot asks for one even if the changes are to be had.
	WantsSnapshot bool
}

// Slot is the owner of replication slots, one in each database, which are named after it.
type Slot struct {
	Lake, Pipeline string
}

// Mark is how far a Follower has been read.
type Mark struct {
	schedule.LogPosition
	// State is the source's own.
	State json.RawMessage `json:"state"`
}

// Gap says why changes cannot lead from a mark to a moment.
type Gap struct {
	Reason string
}

func (g *Gap) Error() string { return g.Reason }

// Changes are a table's changed rows in their order, with ChangeColumn and UnchangedColumn.
type Changes struct {
	Object Object
	Rows   int64
	Mark   Mark
	// Altered is set if the Mark should be stored even without Rows.
	Altered bool
	// Key names the requested columns that tell the rows apart. Without any, a deletion has the whole row.
	Key []string
	// Unchanged holds, for each requested column that some change leaves out, the text that its UnchangedColumn then contains.
	Unchanged map[string]string
}

// The columns that a change has beside the table's.
const (
	ChangeColumn    = "__log_change"
	UnchangedColumn = "__log_unchanged"
)

// The values of ChangeColumn. A row that has Moved to another key follows its deletion under the old one.
const (
	Written = "written"
	Deleted = "deleted"
	Moved   = "moved"
)
