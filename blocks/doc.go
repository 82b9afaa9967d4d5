// Package blocks has the building blocks of a pipeline: Ingest, Transform, GoTransform, History, Validate,
// Replicate and Sidecar.
//
// By default each handles only the changes since it last ran. In a batch run each starts over.
// Both give the same rows, except where a block says that it keeps something of the past.
package blocks
