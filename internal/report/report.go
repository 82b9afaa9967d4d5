// Package report holds data quality reports, and stores them in a pipeline's folder.
package report

import (
	"context"
	"encoding/json"
	"time"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/pipeline"
)

// Scope says which rows a report covers.
type Scope string

// The scopes.
const (
	Full    Scope = "full"
	Changes Scope = "changes"
)

// SampleRows is how many failing rows a report shows for each check.
const SampleRows = 5

// Report is the outcome of a block's checks in one run.
type Report struct {
	Format   int       `json:"format"`
	Run      string    `json:"run"`
	Pipeline string    `json:"pipeline"`
	Table    string    `json:"table"`
	Time     time.Time `json:"time"`
	// Input is the table that was checked.
	Input pipeline.Ref `json:"input"`
	Scope Scope        `json:"scope"`
	// Rows counts the rows checked, and Quarantined those of them that were not published.
	Rows        int64 `json:"rows"`
	Quarantined int64 `json:"quarantined"`
	// Columns name the values of a sample row.
	Columns []string `json:"columns"`
	Checks  []Check  `json:"checks"`
}

// Check is the outcome of one check.
type Check struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	Failed int64  `json:"failed"`
	// Samples are failing rows, with each value as text or null.
	Samples [][]*string `json:"samples,omitempty"`
}

// Save stores the report, and returns its name within the lake.
func Save(ctx context.Context, folder lake.Folder, r Report) (string, error) {
	r.Format = lake.Format
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return "", err
	}
	name := "reports/" + r.Table + "/" + r.Run + ".json"
	return folder.Path + "/" + name, folder.Replace(ctx, name, append(data, '\n'))
}
