package step

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/table"
)

// DefaultMaxLoss is the share of its rows that a guarded table may lose in one run.
const DefaultMaxLoss = 0.5

// Guard keeps a broken delivery from emptying or gutting a table.
type Guard struct {
	// MaxLoss is a share, or zero for DefaultMaxLoss.
	MaxLoss float64
	// Optional makes a MaxLoss of zero mean a warning, where the rows shrink by more than DefaultMaxLoss.
	Optional bool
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
	loss := Loss{Before: p.Before, After: p.After(), Removed: p.Deleted}
	// Without a key, a changed row cannot be told from a lost one.
	if p.Overwrites || len(o.decl.Key) == 0 {
		loss.Removed = p.Before - p.After()
	}
	var err error
	o.warning, err = g.Check(o.env, "table "+o.decl.Name, o.decl.Name, loss)
	return err
}

// Loss is what a change does to the number of rows. Removed counts those that go, though others may come.
type Loss struct {
	Before, After, Removed int64
}

// Check refuses a loss that is too great for the subject, unless --allow-shrink names the table.
// The warning, if any, is for when the change has been made.
func (g Guard) Check(env *Env, subject, table string, l Loss) (warning string, err error) {
	limit := cmp.Or(g.MaxLoss, DefaultMaxLoss)
	var harm string
	switch {
	case slices.Contains(env.Options.AllowShrink, table):
		return "", nil
	case g.Optional && g.MaxLoss == 0:
		if float64(l.Before-l.After) > limit*float64(l.Before) {
			warning = fmt.Sprintf("%s went from %d rows to %d: set the block's MaxLoss to refuse such a change", subject, l.Before, l.After)
		}
		return warning, nil
	case l.After == 0 && l.Before > 0:
		harm = fmt.Sprintf("would empty it (it has %d rows)", l.Before)
	case l.After == 0 && !g.MayStayEmpty:
		harm = "would leave it with no rows"
	case float64(l.Removed) > limit*float64(l.Before):
		harm = fmt.Sprintf("would remove %d of its %d rows, more than the %.4g%% allowed", l.Removed, l.Before, 100*limit)
	default:
		return "", nil
	}
	err = env.Refuse(fmt.Sprintf("%s: %s %s", subject, g.Cause, harm), "; if that is intended, run with --allow-shrink "+table)
	env.Result.GuardTripped = err != nil
	return "", err
}

// OptionalGuard is the guard of a block that only warns unless it sets MaxLoss.
func OptionalGuard(maxLoss float64, cause string) *Guard {
	return &Guard{MaxLoss: maxLoss, Optional: true, MayStayEmpty: true, Cause: cause}
}
