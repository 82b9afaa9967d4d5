package main

import (
	"context"

	"github.com/atlas/atlas/dagger/chain"
	"github.com/atlas/atlas/dagger/internal/dagger"
	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Run one Ingest block, and return the reference to its table as JSON.
//
// +cache="never"
func (m *Atlas) Ingest(
	ctx context.Context,
	// The block's name in the plan: its output table, or its sink's target.
	block string,
	// The pipeline, if several have a block of that name.
	// +optional
	pipeline string,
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
	// Tables that may lose most or all of their rows this time.
	// +optional
	allowShrink []string,
	// Delivered files to leave out until their content changes.
	// +optional
	skipFile []string,
	// Take over replicas and tables written from another lake, and slices that another pipeline owns.
	// +optional
	takeover bool,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
) (string, error) {
	o := schedule.Options{Batch: batch, AllowShrink: allowShrink, SkipFiles: skipFile, Takeover: takeover, Memory: memory, Engines: engine}
	return call(ctx, m, lake, source, sourceDir, func(c *chain.Chain, p chain.Place) (string, error) {
		return c.Block(ctx, p, launch.Ingest, pipeline, block, "", o)
	})
}

// Run one Transform block, and return the reference to its table as JSON.
//
// +cache="never"
func (m *Atlas) Transform(
	ctx context.Context,
	// The block's name in the plan: its output table, or its sink's target.
	block string,
	// The references that earlier blocks returned. An input without one is read at its latest version.
	// +optional
	inputs string,
	// The pipeline, if several have a block of that name.
	// +optional
	pipeline string,
	// Read everything and overwrite every output.
	// +optional
	batch bool,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// Take over replicas and tables written from another lake, and slices that another pipeline owns.
	// +optional
	takeover bool,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
	// Tables that may lose most or all of their rows this time.
	// +optional
	allowShrink []string,
) (string, error) {
	o := schedule.Options{Batch: batch, AllowShrink: allowShrink, Takeover: takeover, Memory: memory, Engines: engine}
	return call(ctx, m, lake, "", nil, func(c *chain.Chain, p chain.Place) (string, error) {
		return c.Block(ctx, p, launch.Transform, pipeline, block, inputs, o)
	})
}

// Run one Validate block, and return the references to its tables as JSON.
//
// +cache="never"
func (m *Atlas) Validate(
	ctx context.Context,
	// The block's name in the plan: its output table, or its sink's target.
	block string,
	// The references that earlier blocks returned. An input without one is read at its latest version.
	// +optional
	inputs string,
	// The pipeline, if several have a block of that name.
	// +optional
	pipeline string,
	// Read everything and overwrite every output.
	// +optional
	batch bool,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// Tables that may lose most or all of their rows this time.
	// +optional
	allowShrink []string,
	// Take over replicas and tables written from another lake, and slices that another pipeline owns.
	// +optional
	takeover bool,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
) (string, error) {
	o := schedule.Options{Batch: batch, AllowShrink: allowShrink, Takeover: takeover, Memory: memory, Engines: engine}
	return call(ctx, m, lake, "", nil, func(c *chain.Chain, p chain.Place) (string, error) {
		return c.Block(ctx, p, launch.Validate, pipeline, block, inputs, o)
	})
}

// Run one Replicate block, and return the reference to the table that it delivered as JSON.
//
// +cache="never"
func (m *Atlas) Replicate(
	ctx context.Context,
	// The block's name in the plan: its output table, or its sink's target.
	block string,
	// The references that earlier blocks returned. An input without one is read at its latest version.
	// +optional
	inputs string,
	// The pipeline, if several have a block of that name.
	// +optional
	pipeline string,
	// Read everything and overwrite every output.
	// +optional
	batch bool,
	// The lake: gs://bucket/prefix, or cache://NAME for trying things out (default: cache://default).
	// +optional
	lake string,
	// Take over replicas and tables written from another lake, and slices that another pipeline owns.
	// +optional
	takeover bool,
	// Memory for SQL in each container before it spills to disk, such as 2GB.
	// +optional
	memory string,
	// The engine, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block.
	// +optional
	engine []string,
	// Tables that may lose most or all of their rows this time.
	// +optional
	allowShrink []string,
) (string, error) {
	o := schedule.Options{Batch: batch, AllowShrink: allowShrink, Takeover: takeover, Memory: memory, Engines: engine}
	return call(ctx, m, lake, "", nil, func(c *chain.Chain, p chain.Place) (string, error) {
		return c.Block(ctx, p, launch.Replicate, pipeline, block, inputs, o)
	})
}
