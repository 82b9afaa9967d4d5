// Package definition holds the opaque value behind pipeline.Block, so that package pipeline needs no engine.
package definition

// Block is implemented by the blocks of package blocks, and by nothing else.
type Block interface {
	// Kind is "ingest", "transform", "validate", "replicate" or "sidecar".
	Kind() string
}
