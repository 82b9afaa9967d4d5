// Package crashtest holds the tests of whole runs under faults, crashes, overlaps and disasters.
package crashtest
