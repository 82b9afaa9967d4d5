// Package state keeps what a query's operators remember, in the lake.
//
// Each state is a Delta table of weighted rows, to which changes are appended. A manifest names the version of each
// that belongs to one position of the output. It is written last, after the output's own commit, so a run that stops
// anywhere leaves either the right state or none. State is a cache: whatever does not check out is built again.
package state
