// Package preview tests the ways of trying a change: diffs, branches, runs of some blocks, and queries. It has only tests.
package preview
