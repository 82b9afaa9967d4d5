package step

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/table"
)

// DefaultMaxLoss is the share of its rows that a guarded table may lose in one run.
const DefaultMaxLoss = 0.5

// Guard keeps a broken delivery from emptying or gutting a table.
type Guard struct {
	// MaxLoss is a share, or zero for DefaultMaxLoss.
	MaxLoss float64
	// MayStayEmpty lets a table that has no rows go on without any.
	MayStayEmpty bool
	// Cause names what the rows would be lost to, such as "the delivery".
	Cause string
}

// CheckMaxLoss refuses a value that is not a share.
func CheckMaxLoss(share float64) error {
	if !(share >= 0 && share <= 1) {
		return fmt.Errorf("MaxLoss is %v, and must be a share between 0 and 1", share)
	}
	return nil
}

// MayShrink reports whether the run lifts the output's guard.
func (o *Output) MayShrink() bool { return slices.Contains(o.env.Options.AllowShrink, o.decl.Name) }

// Check refuses a change that loses too much.
func (o *Output) Check(g Guard, p *table.Pending) error {
	lost, limit := p.Deleted, cmp.Or(g.MaxLoss, DefaultMaxLoss)
	// Without a key, a changed row cannot be told from a lost one.
	if p.Overwrites || len(o.decl.Key) == 0 {
		lost = p.Before - p.After()
	}
	var harm string
	switch {
	case o.MayShrink():
		return nil
	case p.After() == 0 && p.Before > 0:
		harm = fmt.Sprintf("would empty it (it has %d rows)", p.Before)
	case p.After() == 0 && !g.MayStayEmpty:
		harm = "would leave it with no rows"
	case float64(lost) > limit*float64(p.Before):
		harm = fmt.Sprintf("would remove %d of its %d rows, more than the %.4g%% allowed", lost, p.Before, 100*limit)
	default:
		return nil
	}
	return fault.Rejected.Errorf("table %[1]s: %[2]s %[3]s, so nothing was changed; if that is intended, run with --allow-shrink %[1]s",
		o.decl.Name, g.Cause, harm)
}
