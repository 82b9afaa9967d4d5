// Package statstest tests Delta statistics against the files and values of the real DuckDB.
// It is apart so that package delta, tests included, builds without cgo.
package statstest
