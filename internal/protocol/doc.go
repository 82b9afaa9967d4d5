// Package protocol groups what the binary and the Dagger module share: schedule has the graph, its walk and the steps'
// JSON, launch runs steps in other processes, summary words the outcome, and definition is the value behind a block.
// The module imports them, so they use no cgo.
package protocol
