// Package rule is the value behind a check: a condition on rows, and what happens to a row that fails it.
package rule

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/base/schema"
)

// Action is what happens to a row that fails. The names appear in reports.
type Action string

// The actions.
const (
	Warn         Action = "warn"
	Drop         Action = "drop"
	KeepLastGood Action = "keep-last-good"
)

// Rule is a check. It has one of Condition, Func and Whole.
type Rule struct {
	Name   string
	Action Action
	// Limit, if set, is the share of the table's rows that may fail before the run does.
	Limit *float64
	// Condition is what a good row meets, where SQL can say so.
	Condition *Condition
	// Func says of each row whether it is good. Version stands for its code in fingerprints.
	Func    func(ctx context.Context, rows arrow.Record) ([]bool, error)
	Version string
	// Whole judges the table instead of its rows, and says what it found.
	Whole func(ctx context.Context, t Table) (good bool, found string, err error)
	// Err is a mistake in the declaration.
	Err error
}

// Table is what a check can learn of a table as a whole.
type Table interface {
	Columns() schema.Schema
	Count(ctx context.Context) (int64, error)
	// Changed returns when rows were last written or removed, or the zero time if the log does not say.
	// It may give up, with the zero time, at commits older than since.
	Changed(ctx context.Context, since time.Time) (time.Time, error)
	// Newest returns the highest value of a date or timestamp column, or the zero time if it has none.
	Newest(ctx context.Context, column schema.Field) (time.Time, error)
}

// Exceeded reports whether so many failures, among a table's rows, are more than the Limit allows.
func (r Rule) Exceeded(failed, rows int64) bool {
	// A quotient rounds as the declared share did. A product puts 29 of 100 above 0.29.
	return r.Limit != nil && failed > 0 && float64(failed)/float64(rows) > *r.Limit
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
