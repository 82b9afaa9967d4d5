// Package preview runs blocks on a lake that it only reads. A replay shows the lake as a recorded run found it,
// keeps what is written apart, and compares the outcome with the record.
package preview
