// Package delta implements the Delta Lake protocol: the log, snapshots, checkpoints, deletion vectors,
// change feeds, commits and upkeep. It knows no SQL engine and never reads rows: callers scan and
// write the data files, and this package says which ones to scan and commits the ones written.
//
// Snapshots and commits are shared through a cache, so callers must not modify them.
package delta
