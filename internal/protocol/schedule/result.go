package schedule

import (
	"fmt"
	"slices"
	"time"

	"github.com/atlas/atlas/pipeline"
)

// Status is the state of a run or of a block.
type Status string

// The states.
const (
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	// Skipped means not started, because something before it failed.
	Skipped Status = "skipped"
	// Paused means not started, because the pipeline is paused. It is no failure.
	Paused Status = "paused"
)

// Pause says who paused a pipeline, and why.
type Pause struct {
	Since  time.Time `json:"since"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

func (p Pause) String() string {
	text := fmt.Sprintf("paused since %s by %s", p.Since.UTC().Format(time.RFC3339), p.By)
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return text
}

// Summary is what `atlas run --json` prints.
type Summary struct {
	Format int      `json:"format"`
	Status Status   `json:"status"`
	Runs   []Record `json:"runs"`
	// Overwritten lists the tables whose rows were replaced wholesale.
	Overwritten []string `json:"overwritten"`
}

// Record is one run of one pipeline, as it is stored and printed.
type Record struct {
	Format int `json:"format"`
	Header
	Status   Status    `json:"status"`
	Finished time.Time `json:"finished,omitzero"`
	Options  Options   `json:"options"`
	// Marks are the bookmarks that the run began with.
	Marks Marks `json:"marks,omitzero"`
	// Inputs are the versions that the run pinned, and Bookmarks those that it wrote.
	Inputs    []pipeline.Ref   `json:"inputs,omitempty"`
	Bookmarks map[string]int64 `json:"bookmarks,omitempty"`
	Blocks    []Result         `json:"blocks"`
	Error     *Error           `json:"error,omitempty"`
	Pause     *Pause           `json:"pause,omitempty"`
	// Warnings concern no block, such as an alert that was not delivered.
	Warnings []string `json:"warnings,omitempty"`
}

// Block returns a block's part of the record, which has no Status if there is none.
func (r Record) Block(id string) Result {
	for _, result := range r.Blocks {
		if result.Block == id {
			return result
		}
	}
	return Result{}
}

// Wrote reports whether the table with that id was an output of the run, changed or not.
func (r Record) Wrote(tableID string) bool {
	return slices.ContainsFunc(r.Blocks, func(b Result) bool {
		return slices.ContainsFunc(b.Outputs, func(o Output) bool { return o.ID == tableID })
	})
}

// Blank puts a text in the place of each message, note, reason and predicate, all of which may quote rows.
func (r *Record) Blank(text string) {
	replace := func(old *string) {
		if *old != "" {
			*old = text
		}
	}
	errs := []*Error{r.Error}
	replace(&r.Options.Where)
	for i := range r.Blocks {
		b := &r.Blocks[i]
		if replace(&b.Reason); b.Notes != nil {
			b.Notes = []string{text}
		}
		errs = append(errs, b.Error)
	}
	for _, e := range errs {
		if e != nil {
			e.Message = text
		}
	}
}

// Result is what one block did.
type Result struct {
	Block  string `json:"block"`
	Kind   string `json:"kind"`
	Status Status `json:"status"`
	// Engine is the address of the cluster that the block was given to, or "" for DuckDB.
	Engine   string `json:"engine,omitempty"`
	Strategy string `json:"strategy,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// RowsRead counts the rows of the delivery, or the inputs' net changes and the rows of the input files opened.
	RowsRead int64 `json:"rows_read"`
	// Counts are those of the block's main output or its target.
	Counts
	// Keys counts the groups that were computed again.
	Keys    int64   `json:"keys,omitempty"`
	Seconds float64 `json:"seconds"`

	Inputs  []pipeline.Ref `json:"inputs,omitempty"`
	Outputs []Output       `json:"outputs,omitempty"`
	// Found holds, for a block that failed, the version at which it found each output, or -1 if there was no table.
	Found map[string]int64 `json:"found,omitempty"`
	// Sources are the objects that make up the delivery, and SkippedFiles those left out on request.
	Sources      []Object `json:"sources,omitempty"`
	SkippedFiles []Object `json:"skipped_files,omitempty"`
	// EarlierSources counts the objects that come before Sources and are not listed: the table held them already.
	EarlierSources int `json:"earlier_sources,omitempty"`
	// Log says how far a database's log has been read.
	Log *Reached `json:"log,omitempty"`
	// Target says where a replica is.
	Target string  `json:"target,omitempty"`
	Checks []Check `json:"checks,omitempty"`
	// Report names the quality report within the lake.
	Report string   `json:"report,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	Error  *Error   `json:"error,omitempty"`
	// GuardTripped says that the error is the row-loss guard's.
	GuardTripped bool `json:"guard_tripped,omitempty"`
}

// Counts are numbers of rows.
type Counts struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
}

// Output is a table after a block.
type Output struct {
	pipeline.Ref
	// Before is the version that the block found, or -1 if it created the table.
	Before      int64 `json:"before"`
	Committed   bool  `json:"committed"`
	Overwritten bool  `json:"overwritten,omitempty"`
	Counts
}

// Object is a delivered file.
type Object struct {
	Name       string `json:"name"`
	Size       int64  `json:"size"`
	Generation string `json:"generation,omitempty"`
	// Checksum stands for the content: it is the same for the same bytes, wherever they are stored.
	Checksum string    `json:"checksum"`
	Modified time.Time `json:"modified,omitzero"`
}

// Check is how many of the rows examined failed one check.
type Check struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	Failed int64  `json:"failed"`
}

// Note adds a remark for the summary.
func (r *Result) Note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Warn adds a remark that somebody should act on.
func (r *Result) Warn(format string, args ...any) { r.Note("warning: "+format, args...) }

// Find notes the version at which the block found an output.
func (r *Result) Find(table string, version int64) {
	if r.Found == nil {
		r.Found = map[string]int64{}
	}
	r.Found[table] = version
}

// Refs returns the references to the block's outputs.
func (r Result) Refs() []pipeline.Ref {
	refs := make([]pipeline.Ref, len(r.Outputs))
	for i, o := range r.Outputs {
		refs[i] = o.Ref
	}
	return refs
}

// Err returns the error of the first run that failed.
func (s Summary) Err() error {
	for _, r := range s.Runs {
		if r.Error != nil {
			return r.Error.Err()
		}
	}
	return nil
}
