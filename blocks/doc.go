// Package blocks has the building blocks of a pipeline: Ingest, Transform, Validate, Replicate and Sidecar.
//
// By default each handles only the changes since it last ran. In a batch run each starts over.
// Both give the same rows.
package blocks
