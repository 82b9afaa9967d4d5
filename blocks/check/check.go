// Package check declares the checks of a Validate or Sidecar block.
//
// Unless the check says otherwise, a row that fails it goes to a Validate block's quarantine, and fails a Sidecar.
// Only NotNull and SQL reject a NULL: the other checks apply where a value is present.
package check

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/block/rule"
)

// Check is a condition on rows, and what happens to a row that fails it.
type Check struct {
	rule rule.Rule
}

// Definition returns a value that only Atlas can use.
func (c Check) Definition() rule.Rule { return c.rule }

// SQL passes the rows for which the predicate is true. One that gives NULL fails. It may query other tables.
func SQL(name, predicate string) Check {
	return condition(name, rule.Condition{Kind: rule.Predicate, Values: []string{predicate}})
}

// NotNull passes the rows that have a value in the column.
func NotNull(column string) Check {
	return condition(column+" is present", rule.Condition{Kind: rule.NotNull, Columns: []string{column}})
}

// Range passes numbers from low to high, both included. Either may be infinite.
func Range(column string, low, high float64) Check {
	c := condition(fmt.Sprintf("%s is between %v and %v", column, low, high), rule.Condition{Kind: rule.Range, Columns: []string{column}, Low: low, High: high})
	if !(low <= high) {
		c.rule.Err = errors.New("no number lies in its range")
	}
	return c
}

// In passes the values that, as text, are among those given.
func In(column string, values ...string) Check {
	c := condition(column+" is one of "+strings.Join(values, ", "), rule.Condition{Kind: rule.In, Columns: []string{column}, Values: slices.Clone(values)})
	if len(values) == 0 {
		c.rule.Err = errors.New("it lists no values")
	}
	return c
}

// Pattern passes the values that, as text, match a regular expression from start to end. The syntax is Go's.
func Pattern(column, expression string) Check {
	c := condition(column+" matches "+expression, rule.Condition{Kind: rule.Pattern, Columns: []string{column}, Values: []string{expression}})
	_, c.rule.Err = regexp.Compile(expression)
	return c
}

// Unique fails every row that shares its values in the columns with another.
func Unique(columns ...string) Check {
	c := condition(strings.Join(columns, ", ")+" is unique", rule.Condition{Kind: rule.Unique, Columns: columns})
	if len(columns) == 0 {
		c.rule.Err = errors.New("it lists no columns")
	}
	return c
}

// References passes the values that occur in a column of another table, which becomes an input of the block.
func References(column, table, tableColumn string) Check {
	c := rule.Condition{Kind: rule.References, Columns: []string{column}, Table: table, Values: []string{tableColumn}}
	return condition(c.ReferenceName(), c)
}

// Func passes the rows for which a Go function returns true. The function sees the rows in batches of any
// size and order, and must judge each by itself, the same way every time. Change version when it changes.
func Func(name, version string, good func(ctx context.Context, rows arrow.Record) ([]bool, error)) Check {
	c := Check{rule.Rule{Name: name, Action: rule.Drop, Func: good, Version: version}}
	if good == nil || version == "" {
		c.rule.Err = errors.New("it needs a function and a version")
	}
	return c
}

// Named gives the check another name in reports and in the quarantine.
func (c Check) Named(name string) Check {
	c.rule.Name = name
	return c
}

// Warn publishes failing rows all the same, and only reports them.
func (c Check) Warn() Check {
	c.rule.Action = rule.Warn
	return c
}

// KeepLastGood quarantines a failing row and leaves the last good row with its key in place.
func (c Check) KeepLastGood() Check {
	c.rule.Action = rule.KeepLastGood
	return c
}

// Fail makes the run fail, and change nothing, if any row fails.
func (c Check) Fail() Check { return c.FailAbove(0) }

// FailAbove makes the run fail if more than a share (0 to 1) of the whole table's rows fail.
// Up to that share they are quarantined.
func (c Check) FailAbove(share float64) Check {
	c.rule.Limit = &share
	if c.rule.Whole != nil && share != 0 {
		c.rule.Err = errors.New("it judges the table as a whole, so it has no share of rows to tolerate")
	}
	if !(share >= 0 && share <= 1) {
		c.rule.Err = fmt.Errorf("FailAbove is given %v, and needs a share between 0 and 1", share)
	}
	return c
}

func condition(name string, c rule.Condition) Check {
	return Check{rule.Rule{Name: name, Action: rule.Drop, Condition: &c}}
}
