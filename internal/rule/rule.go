// Package rule is the value behind a check: a condition on rows, and what happens to a row that fails it.
package rule

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
)

// Action is what happens to a row that fails. The names appear in reports.
type Action string

// The actions.
const (
	Warn         Action = "warn"
	Drop         Action = "drop"
	KeepLastGood Action = "keep-last-good"
)

// Rule is a check. It has either a Condition or a Func.
type Rule struct {
	Name   string
	Action Action
	// Limit, if set, is the share of the table's rows that may fail before the run does.
	Limit *float64
	// Condition returns SQL that is true for a good row of the table, which is given by its quoted name.
	// row is the name under which the row's columns can be reached from a subquery.
	Condition func(table, row string) string
	// Func says of each row whether it is good. Version stands for its code in fingerprints.
	Func    func(ctx context.Context, rows arrow.Record) ([]bool, error)
	Version string
	// Err is a mistake in the declaration.
	Err error
}

// Outcome names the action for reports.
func (r Rule) Outcome() string {
	switch {
	case r.Limit == nil:
		return string(r.Action)
	case *r.Limit == 0:
		return "fail"
	default:
		return fmt.Sprintf("%s, fail above %.4g%%", r.Action, 100**r.Limit)
	}
}
