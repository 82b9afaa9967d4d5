// Package block groups what each kind of block does: ingest, transform, validate, history, replicate and sidecar.
//
// Package step is their contract and what they do alike, position says how far an output has got, rule is the value
// behind a check, and report stores what checks found. Blocks reach engines, sources and sinks only through their contracts.
package block
