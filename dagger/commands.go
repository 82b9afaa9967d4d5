package main

import (
	"context"

	"github.com/atlas/atlas/dagger/chain"
	"github.com/atlas/atlas/dagger/internal/dagger"
	"github.com/atlas/atlas/internal/protocol/launch"
)

// Show the blocks, and what the next run would do.
//
// +check
// +cache="never"
func (m *Atlas) Plan(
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
	// Show only the graph, without reading the lake.
	// +optional
	graph bool,
	// Print the graph as a Mermaid diagram.
	// +optional
	mermaid bool,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
) (string, error) {
	line := launch.Line{"plan"}.List("engine", engine).Switch("graph", graph).Switch("mermaid", mermaid).Names(pipeline...)
	return m.command(ctx, lake, source, sourceDir, launch.Command{Line: line, Reach: launch.Everything, Spark: true})
}

// Show each pipeline's last runs, and how far its bookmarks are behind.
//
// +cache="never"
func (m *Atlas) Status(
	ctx context.Context,
	// The pipelines (default: all).
	// +optional
	pipeline []string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// Fail if a pipeline's last success is older than this, such as 6h.
	// +optional
	maxAge string,
) (string, error) {
	line := launch.Line{"status"}.Text("max-age", maxAge).Names(pipeline...)
	return m.command(ctx, lake, "", nil, launch.Command{Line: line, Reach: launch.Slots})
}

// Compute every output again, and compare it with its table and replicas.
//
// +cache="never"
func (m *Atlas) Verify(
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
	// How far apart floating-point numbers may be, relative to their size, such as 1e-6.
	// +optional
	tolerance string,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
) (string, error) {
	line := launch.Line{"verify"}.List("engine", engine).Text("tolerance", tolerance).Text("memory", memory).Names(pipeline...)
	return m.command(ctx, lake, source, sourceDir, launch.Command{Line: line, Reach: launch.Everything, Spark: true})
}

// Check whole tables, and write reports on them.
//
// +cache="never"
func (m *Atlas) Sidecar(
	ctx context.Context,
	// The pipelines (default: all).
	// +optional
	pipeline []string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// Print the findings as Markdown.
	// +optional
	markdown bool,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
) (string, error) {
	line := launch.Line{"sidecar"}.List("engine", engine).Text("memory", memory).Print("markdown", markdown)
	return m.command(ctx, lake, "", nil, launch.Command{Line: line.Names(pipeline...), Reach: launch.Lake, Spark: true})
}

// Check that the lake, the sources, the sinks and the engine can be used.
//
// +cache="never"
func (m *Atlas) Doctor(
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
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
	// Also send a test message to each webhook of the pipelines' Alerts.
	// +optional
	sendAlert bool,
) (string, error) {
	line := launch.Line{"doctor"}.List("engine", engine).Switch("send-alert", sendAlert).Names(pipeline...)
	return m.command(ctx, lake, source, sourceDir, launch.Command{Line: line, Reach: launch.Everything, Spark: true})
}

// Repeat a recorded run in a scratch lake, with read access only, and compare the outputs.
//
// +cache="never"
func (m *Atlas) Replay(
	ctx context.Context,
	// The run's id.
	run string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// The providers' files: gs://bucket/prefix, or a folder inside the project.
	// +optional
	source string,
	// The providers' files, from any folder.
	// +optional
	sourceDir *dagger.Directory,
	// Keep the scratch lake as this new lake: cache://NAME.
	// +optional
	keep string,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
) (string, error) {
	line := launch.Line{"replay"}.Text("memory", memory).Names(run)
	return m.command(ctx, lake, source, sourceDir, launch.Command{Line: line, Reach: launch.Sources, Keep: keep})
}

// Run any atlas command in one container, such as a repair.
//
// +cache="never"
func (m *Atlas) Exec(
	ctx context.Context,
	// The command line after "atlas", with commas between its words.
	args []string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// The providers' files: gs://bucket/prefix, or a folder inside the project.
	// +optional
	source string,
	// The providers' files, from any folder.
	// +optional
	sourceDir *dagger.Directory,
) (string, error) {
	return m.command(ctx, lake, source, sourceDir, launch.Command{Line: args, Reach: launch.Everything, Spark: true})
}

// Run any atlas command, and return the outcome as files even if it fails.
//
// The directory holds exit-code, summary.txt, summary.md, and in files/ what the command wrote to relative paths.
//
// +cache="never"
func (m *Atlas) TryExec(
	ctx context.Context,
	// The command line after "atlas", with commas between its words.
	args []string,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// The providers' files: gs://bucket/prefix, or a folder inside the project.
	// +optional
	source string,
	// The providers' files, from any folder.
	// +optional
	sourceDir *dagger.Directory,
	// Also fetch the quality reports written meanwhile.
	// +optional
	reports bool,
) (*dagger.Directory, error) {
	return directory(call(ctx, m, lake, source, sourceDir, func(c *chain.Chain, p chain.Place) (string, error) {
		return c.TryCommand(ctx, p, launch.Command{Line: args, Reach: launch.Everything, Spark: true}, reports)
	}))
}

// Return a copy of the whole lake.
//
// +cache="never"
func (m *Atlas) Lake(
	ctx context.Context,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
) (*dagger.Directory, error) {
	return m.files(ctx, lake, launch.Line{"export", "lake", "."})
}

// Return a copy of the quality reports.
//
// +cache="never"
func (m *Atlas) Reports(
	ctx context.Context,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// Only the reports of these runs.
	// +optional
	run []string,
	// Only the reports written within this time, such as 24h.
	// +optional
	since string,
) (*dagger.Directory, error) {
	return m.files(ctx, lake, launch.Line{"export", "reports", "."}.List("run", run).Text("since", since))
}

func (m *Atlas) command(ctx context.Context, lake, source string, sourceDir *dagger.Directory, command launch.Command) (string, error) {
	return call(ctx, m, lake, source, sourceDir, func(c *chain.Chain, p chain.Place) (string, error) {
		exit, err := c.Command(ctx, p, command)
		return exit.Stdout, err
	})
}

func (m *Atlas) files(ctx context.Context, lake string, line launch.Line) (*dagger.Directory, error) {
	return directory(call(ctx, m, lake, "", nil, func(c *chain.Chain, p chain.Place) (string, error) {
		exit, err := c.Command(ctx, p, launch.Command{Line: line, Files: true})
		return exit.Files, err
	}))
}
