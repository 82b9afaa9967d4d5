// Package database holds the tests of whole runs against databases as their owners run them.
package database
