package main

import (
	"context"
	"encoding/json"

	"github.com/atlas/atlas/dagger/chain"
	"github.com/atlas/atlas/dagger/internal/dagger"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// Table is a Delta table at one version.
type Table struct {
	// Its name in the lake.
	Name string
	// Where it is.
	URI string
	// The version.
	Version int
	// +private
	DeltaID string
	// +private
	Lake string
	// +private
	Atlas *Atlas
}

func (m *Atlas) table(ref pipeline.Ref, lake string) *Table {
	return &Table{Name: ref.Name, URI: ref.URI, Version: int(ref.Version), DeltaID: ref.ID, Lake: lake, Atlas: m}
}

// Return a reference to a table, which stays at its version.
//
// +cache="never"
func (m *Atlas) Table(
	ctx context.Context,
	// The table's name.
	name string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// The version, or -1 for the latest.
	// +default=-1
	version int,
) (*Table, error) {
	return call(ctx, m, lake, "", nil, func(c *chain.Chain, p chain.Place) (*Table, error) {
		t, err := c.Table(ctx, p, pipeline.Ref{Name: name, Version: int64(version)})
		return m.table(t.Ref, lake), err
	})
}

// Run pipelines, and return references to the tables that they write, as the run left them.
//
// +cache="never"
func (m *Atlas) Outputs(
	ctx context.Context,
	// The pipelines (default: all).
	// +optional
	pipeline []string,
	// Only these blocks; NAME+ adds what reads one, and +NAME what it reads.
	// +optional
	blocks []string,
	// Read everything and overwrite every output.
	// +optional
	batch bool,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// The providers' files: gs://bucket/prefix, or a folder inside the project.
	// +optional
	source string,
	// The providers' files, from any folder.
	// +optional
	sourceDir *dagger.Directory,
) ([]*Table, error) {
	return call(ctx, m, lake, source, sourceDir, func(c *chain.Chain, p chain.Place) (tables []*Table, _ error) {
		outcome, err := c.Run(ctx, p, pipeline, schedule.Options{Batch: batch, Select: blocks})
		for _, ref := range outcome.Tables {
			tables = append(tables, m.table(ref, lake))
		}
		return tables, err
	})
}

func (t *Table) ref() pipeline.Ref {
	return pipeline.Ref{Name: t.Name, URI: t.URI, ID: t.DeltaID, Version: int64(t.Version)}
}

// Return the reference as the --inputs of a block function.
func (t *Table) Reference() (string, error) {
	text, err := json.Marshal([]pipeline.Ref{t.ref()})
	return string(text) + "\n", err
}

// Count the rows.
//
// +cache="never"
func (t *Table) Rows(ctx context.Context) (int, error) {
	return call(ctx, t.Atlas, t.Lake, "", nil, func(c *chain.Chain, p chain.Place) (int, error) {
		described, err := c.Table(ctx, p, t.ref())
		return int(described.Rows), err
	})
}

// Return the rows as one file.
//
// +cache="never"
func (t *Table) Export(
	ctx context.Context,
	// parquet, csv or jsonl.
	// +default="parquet"
	format string,
) (*dagger.File, error) {
	return file(call(ctx, t.Atlas, t.Lake, "", nil, func(c *chain.Chain, p chain.Place) (string, error) {
		return c.Export(ctx, p, t.ref(), format)
	}))
}
