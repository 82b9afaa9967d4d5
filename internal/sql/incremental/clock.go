package incremental

import (
	"context"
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

func readsFixedClock(name string) bool { return dateReaders[name] || timeReaders[name] }

// callsFixedClock reports whether a node calls a function that a session fixes. A qualified name may get past the session's own.
func callsFixedClock(n *tree.Node) bool {
	return readsFixedClock(n.Function()) && n.Text("schema") == ""
}

func clockUse(root *tree.Node) (use ClockUse) {
	root.Walk(func(n *tree.Node) bool {
		switch word := keyword(n); {
		case use.precise:
		case readsFixedClock(word):
			use = ClockUse{Reason: "the query reads " + word, precise: timeReaders[word]}
		case callsFixedClock(n):
			use = ClockUse{Reason: "the query calls " + n.Function() + "()", precise: timeReaders[n.Function()]}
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
	in := Input{Size: 1, Rows: func(_ context.Context, old bool, _ []string, _ []table.Restriction) (string, error) {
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
