// Package crash holds the tests of whole runs under faults, crashes, overlaps and disasters.
package crash
