// Package interop holds the tests that involve other programs: tables that other engines wrote, Spark and
// delta-rs themselves, and several Atlas processes on one table. .ci/interop installs what they need.
package interop
