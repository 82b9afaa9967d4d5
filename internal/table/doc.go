// Package table reads and changes the rows of Delta tables: an engine scans and writes the files,
// and package delta commits them.
package table
