package main

import (
	"context"

	"github.com/atlas/atlas/dagger/chain"
	"github.com/atlas/atlas/dagger/internal/dagger"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Run pipelines: their changes, or with --batch everything.
//
// Prints the summary, and fails with the exit code of "atlas run" if the run does.
//
// +cache="never"
func (m *Atlas) Run(
	ctx context.Context,
	// The pipelines (default: all).
	// +optional
	pipeline []string,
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
	// With --batch, overwrite only the partitions that match this SQL predicate.
	// +optional
	where string,
	// Show drift, counts and check results, and commit nothing.
	// +optional
	dryRun bool,
	// Also run the pipelines that read these pipelines' outputs.
	// +optional
	downstream bool,
	// Tables that may lose most or all of their rows this time.
	// +optional
	allowShrink []string,
	// Delivered files to leave out until their content changes.
	// +optional
	skipFile []string,
	// Take over replicas and tables written from another lake, and slices that another pipeline owns.
	// +optional
	takeover bool,
	// How long to wait for a run in progress to end, such as 10m.
	// +optional
	wait string,
	// How many blocks run at once (default: 4).
	// +optional
	parallel int,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
	// Only these blocks; NAME+ adds what reads one, and +NAME what it reads.
	// +optional
	blocks []string,
	// Make the empty --lake a branch of this lake, which is only read.
	// +optional
	base string,
) (string, error) {
	o := schedule.Options{
		Batch: batch, Where: where, DryRun: dryRun, Downstream: downstream, AllowShrink: allowShrink, SkipFiles: skipFile,
		Takeover: takeover, Wait: wait, Parallel: parallel, Memory: memory, Engines: engine, Select: blocks, Base: base,
	}
	return call(ctx, m, lake, source, sourceDir, func(c *chain.Chain, p chain.Place) (string, error) {
		outcome, err := c.Run(ctx, p, pipeline, o)
		return outcome.Text, err
	})
}

// Run pipelines, and return the outcome as files even if the run fails.
//
// The directory holds exit-code, summary.txt, summary.md, summary.json and reports/.
//
// +cache="never"
func (m *Atlas) TryRun(
	ctx context.Context,
	// The pipelines (default: all).
	// +optional
	pipeline []string,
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
	// With --batch, overwrite only the partitions that match this SQL predicate.
	// +optional
	where string,
	// Show drift, counts and check results, and commit nothing.
	// +optional
	dryRun bool,
	// Also run the pipelines that read these pipelines' outputs.
	// +optional
	downstream bool,
	// Tables that may lose most or all of their rows this time.
	// +optional
	allowShrink []string,
	// Delivered files to leave out until their content changes.
	// +optional
	skipFile []string,
	// Take over replicas and tables written from another lake, and slices that another pipeline owns.
	// +optional
	takeover bool,
	// How long to wait for a run in progress to end, such as 10m.
	// +optional
	wait string,
	// How many blocks run at once (default: 4).
	// +optional
	parallel int,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
	// Only these blocks; NAME+ adds what reads one, and +NAME what it reads.
	// +optional
	blocks []string,
	// Make the empty --lake a branch of this lake, which is only read.
	// +optional
	base string,
) (*dagger.Directory, error) {
	o := schedule.Options{
		Batch: batch, Where: where, DryRun: dryRun, Downstream: downstream, AllowShrink: allowShrink, SkipFiles: skipFile,
		Takeover: takeover, Wait: wait, Parallel: parallel, Memory: memory, Engines: engine, Select: blocks, Base: base,
	}
	return directory(call(ctx, m, lake, source, sourceDir, func(c *chain.Chain, p chain.Place) (string, error) {
		return c.TryRun(ctx, p, pipeline, o)
	}))
}
