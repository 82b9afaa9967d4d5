// Package diff holds what a change of code would do to a lake, and presents it as text, Markdown and a page.
package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Result is what `atlas diff --json` prints.
type Result struct {
	Format   int    `json:"format"`
	Lake     string `json:"lake"`
	Revision string `json:"revision"`
	// Tables are those that the change reaches, in dependency order. Untouched counts the others.
	Tables    []Table   `json:"tables"`
	Untouched int       `json:"untouched"`
	Checks    []Check   `json:"checks"`
	Replicas  []Replica `json:"replicas"`
	// Kept is the folder of the branch that holds the outcome.
	Kept string `json:"kept,omitempty"`
}

// Status is what would become of a table.
type Status string

// The states.
const (
	New       Status = "new"
	Changed   Status = "changed"
	Unchanged Status = "unchanged"
	Failed    Status = "failed"
	// Skipped means that something which it reads failed.
	Skipped Status = "skipped"
	// Abandoned means that no block writes it any longer. Its rows stay.
	Abandoned Status = "abandoned"
)

// Table is the difference in one table.
type Table struct {
	Table  string `json:"table"`
	Status Status `json:"status"`
	// Edited is set if its own block has changed, and not just what that reads.
	Edited   bool   `json:"edited"`
	Strategy string `json:"strategy,omitempty"`
	schedule.Counts
	RowsBefore int64 `json:"rows_before"`
	RowsAfter  int64 `json:"rows_after"`
	// Rounded counts the rows that differ only within the tolerance, and are in no other count.
	Rounded int64 `json:"rounded,omitempty"`
	// Columns are those that differ in the updated rows.
	Columns []Column       `json:"columns,omitempty"`
	Schema  []SchemaChange `json:"schema,omitempty"`
	Samples *Samples       `json:"samples,omitempty"`
	// NotIncremental says why the block's later runs would compute it whole.
	NotIncremental string `json:"not_incremental,omitempty"`
	Remarks
}

// Remarks are what a block had to say.
type Remarks struct {
	// Refusals say why a run would stop, where the diff went on.
	Refusals []string        `json:"refusals,omitempty"`
	Notes    []string        `json:"notes,omitempty"`
	Error    *schedule.Error `json:"error,omitempty"`
}

// Column counts the updated rows in which a column differs.
type Column struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
}

// SchemaChange is a change to a column's definition, or without a Column to the table's.
type SchemaChange struct {
	Column string `json:"column,omitempty"`
	// Change is added, removed, name, type, description, order, key, partition_by, cluster_by or deletion_vectors.
	Change string `json:"change"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Samples are the first differing rows in order of their keys. Each value is text or null.
type Samples struct {
	Columns  []string    `json:"columns"`
	Key      []string    `json:"key,omitempty"`
	Inserted [][]*string `json:"inserted,omitempty"`
	Updated  []Update    `json:"updated,omitempty"`
	Deleted  [][]*string `json:"deleted,omitempty"`
	// Maps show the geometries that differ on the page.
	Maps []report.Map `json:"-"`
}

// Update is a row before and after, with the names of the columns that differ.
type Update struct {
	Before  []*string `json:"before"`
	After   []*string `json:"after"`
	Changed []string  `json:"changed"`
}

// Check is a check whose outcome would change.
type Check struct {
	// Table is the one that is checked.
	Table string `json:"table"`
	Check string `json:"check"`
	// Before is nil where the lake does not tell, and After for a check that is gone.
	Before *Verdict `json:"before"`
	After  *Verdict `json:"after"`
}

// Verdict is a check's outcome over a whole table.
type Verdict struct {
	Outcome report.Outcome `json:"outcome"`
	// Failed counts rows. It is 0 for a check on the table as a whole.
	Failed int64 `json:"failed"`
}

// Replica is what a target would receive.
type Replica struct {
	Replica  string `json:"replica"`
	Table    string `json:"table"`
	Strategy string `json:"strategy,omitempty"`
	Reason   string `json:"reason,omitempty"`
	schedule.Counts
	Remarks
}

// Err is the first error of a block.
func (r Result) Err() error {
	for _, t := range r.Tables {
		if t.Error != nil {
			return fmt.Errorf("table %s: %w", t.Table, t.Error.Err())
		}
	}
	for _, replica := range r.Replicas {
		if replica.Error != nil {
			return fmt.Errorf("block %s: %w", replica.Replica, replica.Error.Err())
		}
	}
	return nil
}

// ErrIfDifferent is an error unless the change would leave every table and check as it is.
func (r Result) ErrIfDifferent() error {
	differs := func(t Table) bool { return t.Status != Unchanged || t.NotIncremental != "" || len(t.Refusals) > 0 }
	if slices.ContainsFunc(r.Tables, differs) || len(r.Checks) > 0 {
		return fault.Rejected.Errorf("%s", r.Headline())
	}
	return nil
}

// Headline says in a few words what the change would do.
func (r Result) Headline() string {
	count := func(states ...Status) (n int) {
		for _, t := range r.Tables {
			if slices.Contains(states, t.Status) {
				n++
			}
		}
		return n
	}
	parts := []string{"No table would change"}
	if n := count(New, Changed, Abandoned); n > 0 {
		parts[0] = english.Plural(n, "table", "") + " would change"
	}
	if n := count(Failed); n > 0 {
		if count(New, Changed, Abandoned) == 0 {
			parts = nil
		}
		parts = append(parts, english.Plural(n, "table", "")+" could not be computed")
	} else if slices.ContainsFunc(r.Tables, func(t Table) bool { return len(t.Refusals) > 0 }) ||
		slices.ContainsFunc(r.Replicas, func(r Replica) bool { return len(r.Refusals) > 0 || r.Error != nil }) {
		parts = append(parts, "a run would be refused")
	}
	return strings.Join(parts, ", and ")
}

// Change says what becomes of the check.
func (c Check) Change() string {
	passes := func(v *Verdict) bool { return v != nil && v.Outcome == report.Passed }
	switch {
	case c.After == nil:
		return "is removed"
	case c.Before == nil:
		return "fails"
	case passes(c.Before):
		return "starts failing"
	case passes(c.After):
		return "stops failing"
	case c.After.Failed > c.Before.Failed:
		return "fails more often"
	case c.After.Failed < c.Before.Failed:
		return "fails less often"
	}
	return "fails with another outcome"
}

// Worse reports whether the check needs a reviewer's attention.
func (c Check) Worse() bool {
	return c.After != nil && c.After.Outcome != report.Passed && (c.Before == nil || c.After.Failed >= c.Before.Failed)
}

// Figures gives the check's verdicts before and after.
func (c Check) Figures() (before, after string) {
	spell := func(v *Verdict, absent string) string {
		switch {
		case v == nil:
			return absent
		case v.Failed == 0:
			return string(v.Outcome)
		case v.Outcome == report.Failed:
			return rows(v.Failed) + ", over its limit"
		}
		return rows(v.Failed)
	}
	return spell(c.Before, "not known"), spell(c.After, "-")
}

func rows(n int64) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), "row", "")
}

// Receives says what the target would be sent.
func (r Replica) Receives() string {
	switch {
	case r.Error != nil:
		return "nothing: it would fail"
	case r.Strategy == "replace":
		return "all " + rows(r.Inserted) + " again, because " + r.Reason
	case r.Counts == schedule.Counts{}:
		return "no row"
	}
	return fmt.Sprintf("%s inserted, %s updated, %s deleted", humanize.Comma(r.Inserted), humanize.Comma(r.Updated), humanize.Comma(r.Deleted))
}

func (c SchemaChange) String() string {
	subject, what := "the table's ", strings.ReplaceAll(c.Change, "_", " ")
	switch {
	case c.Change == "added" || c.Change == "removed":
		return fmt.Sprintf("column %s %s (%s)", c.Column, c.Change, c.Before+c.After)
	case c.Change == "order":
		what = "order of columns"
	case c.Column != "":
		subject = "column " + c.Column + ": "
	}
	spell := func(value string) string {
		if value == "" {
			return "none"
		}
		return report.Clip(value)
	}
	return subject + what + " changes from " + spell(c.Before) + " to " + spell(c.After)
}
