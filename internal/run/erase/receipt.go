package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
)

// Receipt says what an erasure did, or would do, and holds no value of a row. It is the JSON output of `atlas erase`.
type Receipt struct {
	Lake   string `json:"lake"`
	Table  string `json:"table"`
	DryRun bool   `json:"dry_run"`
	// Resumed is set if an earlier erasure was unfinished. The counts leave out what that had done.
	Resumed bool `json:"resumed"`
	// Keys counts those that the predicate selected, PastKeys those of them that no present row made it select,
	// and Records the unfit rows that it selected and whose key cannot be read.
	Keys     int64     `json:"keys"`
	PastKeys int64     `json:"keys_by_past_rows"`
	Records  int64     `json:"keyless_records"`
	Tables   []*Table  `json:"tables"`
	Replicas []Replica `json:"replicas"`
	// Reports counts the files of reports that were deleted, and Runs the records that lost their messages.
	Reports int `json:"report_files_deleted"`
	Runs    int `json:"run_records_blanked"`
	// Overruled says what guards and checks would have refused of the derived tables' changes.
	Overruled []string `json:"overruled,omitempty"`
	// Beyond names, a phrase each, where the rows may still be.
	Beyond []string `json:"beyond_reach"`

	// keyless counts the other unfit rows whose key cannot be read.
	keyless int64
}

// Table is one table's part of a Receipt.
type Table struct {
	Name string `json:"name"`
	// Rows and FilesRewritten count what the erasure itself removed and wrote, besides what the table's block did.
	Rows           int64 `json:"rows_removed"`
	FilesRewritten int   `json:"files_rewritten"`
	FilesDeleted   int   `json:"files_deleted"`
	// FirstVersion is the oldest that can still be read, also in the change feed.
	FirstVersion int64 `json:"first_version,omitempty"`
	// AttributedBy names the columns, other than the key, by which past rows were taken for the erased keys'.
	AttributedBy []string `json:"attributed_by,omitempty"`
	// PastKept is set if --keep-past spared rows that may be theirs.
	PastKept bool `json:"past_kept,omitempty"`

	foreign []string
}

// Replica is a target that follows the erasure.
type Replica struct {
	Name   string `json:"name"`
	Target string `json:"target,omitempty"`
}

func newReceipt(lake string, r Request) *Receipt {
	return &Receipt{Lake: lake, Table: r.Table, DryRun: r.DryRun, Tables: []*Table{}, Replicas: []Replica{}, Beyond: []string{}}
}

func (r *Receipt) table(name string) *Table {
	if i := slices.IndexFunc(r.Tables, func(t *Table) bool { return t.Name == name }); i >= 0 {
		return r.Tables[i]
	}
	r.Tables = append(r.Tables, &Table{Name: name})
	return r.Tables[len(r.Tables)-1]
}

func (r *Receipt) replica(name, target string) {
	if replica := (Replica{name, target}); !slices.Contains(r.Replicas, replica) {
		r.Replicas = append(r.Replicas, replica)
	}
}

func (r *Receipt) beyond(place string) {
	if place != "" {
		r.Beyond = appendNew(r.Beyond, place)
	}
}

// listBeyond completes the receipt with what the erasure cannot reach.
func (e *erasure) listBeyond(ctx context.Context) error {
	r := e.receipt
	slices.SortFunc(r.Tables, func(a, b *Table) int { return slices.Index(e.tables, a.Name) - slices.Index(e.tables, b.Name) })
	for _, t := range r.Tables {
		switch {
		case t.PastKept:
			r.beyond(fmt.Sprintf("the past rows of %s, which --keep-past spared", t.Name))
		case t.AttributedBy != nil:
			r.beyond(fmt.Sprintf("the past rows of %s under a value of %s that the erased rows had only before a vacuum or an earlier erasure", t.Name, sqltext.List(t.AttributedBy)))
		}
		if len(t.foreign) > 0 {
			r.beyond(fmt.Sprintf("%s in the folder of %s that no Delta writer put there, such as %s", english.Plural(len(t.foreign), "file", ""), t.Name, t.foreign[0]))
		}
	}
	if r.keyless > 0 {
		r.beyond(fmt.Sprintf("%s without a readable key, which the predicate does not select", english.Plural(int(r.keyless), "quarantined row", "")))
	}
	var others []string
	for _, name := range e.tables {
		others = appendNew(others, slices.DeleteFunc(e.sources(name), func(source string) bool { return source == e.Table })...)
	}
	if len(others) > 0 {
		r.beyond("the rows that refer to the keys in other sources (" + sqltext.List(others) + "), and what derives from those alone")
	}
	readers, err := e.otherReaders(ctx)
	if len(readers) > 0 {
		r.beyond("the tables " + sqltext.List(readers) + ", which were built from these and which no block of this binary builds from them now")
	}
	r.beyond("the providers' files and databases, and their names in the lake")
	r.beyond("the tables and replicas of other binaries' pipelines, and the caches of other machines")
	r.beyond("published messages, alerts, exports, and the logs and artifacts of earlier runs")
	r.beyond("branches, their bases, and copies and backups of the lake")
	r.beyond("a database's dead tuples, log and backups")
	if location.IsLocal(r.Lake) {
		r.beyond("the disk's freed blocks and snapshots, or in a bucket its soft delete")
	} else {
		r.beyond("the bucket's soft delete and object versions")
	}
	return err
}

// otherReaders lists the other tables of the lake whose positions lead back to one of the erasure's.
func (e *erasure) otherReaders(ctx context.Context) ([]string, error) {
	names, err := e.runner.Lake.TableNames(ctx)
	if err != nil {
		return nil, err
	}
	renames, err := e.runner.Lake.Names(ctx)
	if err != nil {
		return nil, err
	}
	txns := map[string]map[string]int64{}
	for _, name := range names {
		_, snap, err := e.runner.Lake.Latest(ctx, name)
		if err != nil && !errors.Is(err, delta.ErrUnsupported) && !errors.Is(err, delta.ErrCorrupt) && fault.Of(err) != fault.Usage {
			return nil, err
		}
		if snap != nil {
			txns[name] = snap.Txns
		}
	}
	reached := slices.Clone(e.tables)
	for i := 0; i < len(reached); i++ {
		for _, name := range names {
			if slices.ContainsFunc(append(renames.Past(reached[i]), reached[i]), func(input string) bool { return position.EverRead(txns[name], input) }) {
				reached = appendNew(reached, name)
			}
		}
	}
	return reached[len(e.tables):], nil
}
