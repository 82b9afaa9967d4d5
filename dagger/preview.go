package main

import (
	"context"
	"strconv"

	"github.com/atlas/atlas/dagger/internal/dagger"
	"github.com/atlas/atlas/internal/protocol/launch"
)

// Show what the project's code would do to the lake's tables, checks and replicas, with read access only.
//
// +cache="never"
func (m *Atlas) Diff(
	ctx context.Context,
	// The pipelines (default: all).
	// +optional
	pipeline []string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// The providers' files: gs://bucket/prefix, or a folder inside the project.
	// +optional
	source string,
	// The providers' files, from any folder.
	// +optional
	sourceDir *dagger.Directory,
	// Only these blocks; NAME+ adds what reads one, and +NAME what it reads.
	// +optional
	blocks []string,
	// Keep the outcome as this new branch: cache://NAME.
	// +optional
	keep string,
	// Fail if anything would change.
	// +optional
	exitCode bool,
	// Print a comment for a pull request.
	// +optional
	markdown bool,
	// Print a page.
	// +optional
	html bool,
	// How many rows of each kind to show. With 0, no value from a row is shown.
	// +default=5
	samples int,
	// How far apart floating-point numbers may be, relative to their size, such as 1e-6.
	// +optional
	tolerance string,
	// Memory for SQL before it spills to disk, such as 2GB.
	// +optional
	memory string,
) (string, error) {
	line := launch.Line{"diff"}.List("select", blocks).Switch("exit-code", exitCode).Print("markdown", markdown).Print("html", html).
		Text("samples", strconv.Itoa(samples)).Text("tolerance", tolerance).Text("memory", memory).Names(pipeline...)
	return m.command(ctx, lake, source, sourceDir, launch.Command{Line: line, Reach: launch.Sources, Keep: keep})
}

// Run a read-only query over the lake's tables, and print its rows as CSV.
//
// +cache="never"
func (m *Atlas) SQL(
	ctx context.Context,
	// One SELECT, in DuckDB's dialect.
	query string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// Memory for SQL before it spills to disk, such as 2GB.
	// +optional
	memory string,
) (string, error) {
	return m.command(ctx, lake, "", nil, launch.Command{Line: launch.Line{"sql"}.Text("memory", memory).Names(query), Reach: launch.Lake})
}

// List the lake's tables.
//
// +cache="never"
func (m *Atlas) Tables(
	ctx context.Context,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
) (string, error) {
	return m.command(ctx, lake, "", nil, launch.Command{Line: launch.Line{"table", "list"}, Reach: launch.Lake})
}
