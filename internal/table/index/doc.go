// Package index is the format of the two indexes that a data file can have. Both are made from a hash of each row,
// in the file's order, and are read a few spans at a time.
package index
