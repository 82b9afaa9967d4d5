package incremental

import (
	"context"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/tree"
	"github.com/atlas/atlas/internal/table"
)

// The ways to read the clock that engine.Session.SetClock fixes.
var (
	dateReaders = set(`current_date today`)
	timeReaders = set(`ago current_localtimestamp current_timestamp get_current_timestamp localtimestamp now transaction_timestamp`)
)

// ClockUse is how a query reads the clock. The zero value is not at all.
type ClockUse struct {
	// Reason says how, for people.
	Reason string
	// precise is set if it reads more than the date.
	precise bool
}

// clockName returns the name by which a node reads the clock that a session fixes, or "".
func clockName(n *tree.Node) string {
	name := n.Function()
	if path := n.ColumnPath(); len(path) == 1 && clockColumns[strings.ToLower(path[0])] {
		name = strings.ToLower(path[0])
	}
	// A qualified name may get past the session's own.
	if !dateReaders[name] && !timeReaders[name] || n.Text("schema") != "" {
		return ""
	}
	return name
}

func clockUse(root *tree.Node) (use ClockUse) {
	root.Walk(func(n *tree.Node) bool {
		switch name := clockName(n); {
		case name == "" || use.precise:
		case n.Function() == "":
			use = ClockUse{Reason: "the query reads " + name, precise: timeReaders[name]}
		default:
			use = ClockUse{Reason: "the query calls " + name + "()", precise: timeReaders[name]}
		}
		return true
	})
	return use
}

// At returns a time as far as the query can tell it from others, or the zero time if it does not read the clock.
func (u ClockUse) At(now time.Time) time.Time {
	switch {
	case u.Reason == "":
		return time.Time{}
	case u.precise:
		return now.UTC().Truncate(time.Microsecond)
	}
	return now.UTC().Truncate(24 * time.Hour)
}

// ClockInput returns the input named Clock, for a clock that goes from one time to another.
func ClockInput(old, now time.Time) Input {
	was, is := engine.ClockRow(old), engine.ClockRow(now)
	in := Input{Size: 1, Rows: func(_ context.Context, old bool, _ []table.Restriction) (string, error) {
		if old {
			return was, nil
		}
		return is, nil
	}}
	if !old.Equal(now) {
		in.Changed, in.Removed, in.Added = 2, was, is
	}
	return in
}
