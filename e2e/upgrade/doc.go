// Package upgrade tests that what a release stored still means the same: its fingerprints, and a lake with every kind of block.
package upgrade
