// Package report holds data quality reports, renders them, and stores them in a pipeline's folder.
package report

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/pipeline"
)

// Kind is the kind of block that made a report.
type Kind string

// The kinds.
const (
	Validate Kind = "validate"
	Sidecar  Kind = "sidecar"
)

// Scope says which rows a report covers.
type Scope string

// The scopes.
const (
	Full    Scope = "full"
	Changes Scope = "changes"
)

// Outcome is how a check or a whole report came out.
type Outcome string

// The outcomes. Flagged means that something failed a check, and the block went on.
const (
	Passed  Outcome = "passed"
	Flagged Outcome = "flagged"
	Failed  Outcome = "failed"
)

const (
	// SampleRows is how many failing rows a report shows for each check.
	SampleRows = 5
	// valueLength and errorLength are in characters.
	valueLength = 200
	errorLength = 2000
)

// Report is the outcome of a block's checks in one run.
type Report struct {
	Format   int       `json:"format"`
	Kind     Kind      `json:"kind"`
	Run      string    `json:"run"`
	Pipeline string    `json:"pipeline"`
	Table    string    `json:"table"`
	Time     time.Time `json:"time"`
	Outcome  Outcome   `json:"outcome"`
	// Error says why the block failed.
	Error string `json:"error,omitempty"`
	// Input is the table that was checked, and Total counts all its rows.
	Input pipeline.Ref `json:"input"`
	Total int64        `json:"total"`
	Scope Scope        `json:"scope"`
	// Rows counts the rows checked, Failing those of them that fail any check, and Quarantined those held back.
	Rows        int64 `json:"rows"`
	Failing     int64 `json:"failing"`
	Quarantined int64 `json:"quarantined"`
	// Columns name the values of a sample row.
	Columns []string `json:"columns"`
	Checks  []Check  `json:"checks"`
	// Profiles are in a Full report only.
	Profiles []Profile `json:"profiles,omitempty"`
}

// Check is the outcome of one check.
type Check struct {
	Name    string  `json:"name"`
	Action  string  `json:"action"`
	Outcome Outcome `json:"outcome"`
	// Whole is set for a check on the table as a whole, which counts no rows.
	Whole  bool  `json:"whole,omitempty"`
	Failed int64 `json:"failed"`
	// Found says what was found of the whole table.
	Found string `json:"found,omitempty"`
	// Columns are those that the check mentions.
	Columns []string `json:"columns,omitempty"`
	// Samples are failing rows, with each value as text or null.
	Samples [][]*string `json:"samples,omitempty"`
	// Maps show the samples' geometries on the page.
	Maps []Map `json:"-"`
}

// Profile describes a column's values. A nested or binary column has only its Nulls counted.
type Profile struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nulls    int64  `json:"nulls"`
	Distinct *int64 `json:"distinct,omitempty"`
	// Estimated is set if Distinct is approximate.
	Estimated bool    `json:"estimated,omitempty"`
	Min       *string `json:"min,omitempty"`
	Max       *string `json:"max,omitempty"`
}

// Conclude sets the report's outcome from its checks, and from the block's failure if there is one.
func (r *Report) Conclude(failure error, redact func(string) string) {
	switch {
	case failure != nil:
		r.Outcome, r.Error = Failed, clip(redact(failure.Error()), errorLength)
	case slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Outcome != Passed }):
		r.Outcome = Flagged
	default:
		r.Outcome = Passed
	}
}

// Clip bounds the length of a value.
func Clip(value string) string { return clip(value, valueLength) }

func clip(text string, length int) string {
	for at := range text {
		if length--; length < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// Save stores the report as JSON with a page beside it, and returns the JSON's name within the lake.
// It makes the same few requests however many reports came before.
func Save(ctx context.Context, folder lake.Folder, r Report) (string, error) {
	r.Format = lake.Format
	name := lake.ReportName(folder.StoredName(r.Table), r.Run+".json")
	if err := save(ctx, folder, name, r); err != nil {
		return "", fmt.Errorf("saving the report on %s: %w", r.Table, err)
	}
	return folder.Path + "/" + name, nil
}

func save(ctx context.Context, folder lake.Folder, name string, r Report) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := folder.Replace(ctx, name, append(data, '\n')); err != nil {
		return err
	}
	trend, err := extendTrend(ctx, folder, r)
	if err != nil {
		return err
	}
	page, err := render(r, trend)
	if err != nil {
		return err
	}
	return folder.Replace(ctx, PageOf(name), page)
}

// PageOf returns the name of the page beside a JSON report.
func PageOf(name string) string { return strings.TrimSuffix(name, ".json") + ".html" }

// excerpt returns the indexes of a check's sample columns in the order to show them: the table's first,
// which tends to identify the row, and those that the check mentions. The others follow in rest.
func (r Report) excerpt(c Check) (first, rest []int) {
	for i, column := range r.Columns {
		if i == 0 || slices.Contains(c.Columns, column) {
			first = append(first, i)
		} else {
			rest = append(rest, i)
		}
	}
	return first, rest
}

// Present counts the column's values in a report on so many rows.
func (p Profile) Present(rows int64) int64 { return rows - p.Nulls }
