package engine

import (
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine/bound"
)

// ClockTable is the table that a bound plan reads in the place of the clock. It has the one row of ClockRow.
const ClockTable = schema.Reserved + "clock"

// ClockRow is a query for the clock at some time.
func ClockRow(now time.Time) string {
	return "SELECT " + Moment(now) + " AS now"
}

// Moment spells a time as a TIMESTAMPTZ.
func Moment(t time.Time) string {
	return "CAST('" + t.UTC().Format("2006-01-02 15:04:05.999999") + "+00' AS TIMESTAMPTZ)"
}

// Statement is a user's query, to be bound.
type Statement struct {
	SQL string
	// Tables has, for each table that it reads, a query with the table's columns and no rows.
	Tables     map[string]string
	ReadsClock bool
}

// Bound is a statement whose names and types are resolved.
type Bound struct {
	Columns []Column
	// Root is nil if DuckDB cannot give the plan, and Refusal says why. A correlated subquery is a DELIM_JOIN in it.
	Root    *bound.Operator
	Refusal string
	// Tables gives the name of each table that the plan knows as SCHEMA.TABLE.
	Tables map[string]string
}
