package position

import (
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// Action is how a step brings an output up to date.
type Action int

// The actions.
const (
	// Skip leaves the output alone.
	Skip Action = iota
	// Advance applies the inputs' changes above Decision.Since.
	Advance
	// Reconcile recomputes the output and commits the difference.
	Reconcile
	// Overwrite recomputes the output and replaces it.
	Overwrite
)

// Decision is an action and the grounds for it.
type Decision struct {
	Action Action
	Reason string
	// Since holds, for Advance, the version of each input that the output reflects.
	Since map[string]int64
}

// Situation is what is known of an output when its step starts.
type Situation struct {
	Batch bool
	// Stored is nil if the output has no position.
	Stored     *Position
	Definition int64
	// Clock is that of the next position.
	Clock int64
	// Inputs are pinned to the versions that the step must reach.
	Inputs []pipeline.Ref
	// Marks is nil for a step that runs outside a run, which then goes by its position alone.
	Marks *schedule.Marks
	// Adoptable is set if the output exists and has a key.
	Adoptable bool
	// Stale, if set, says why the output cannot be trusted to match its position.
	Stale string
	// Rewound names the inputs whose latest version is below the one in the position.
	Rewound []string
}

// Decide chooses the action. It fails where only a person can.
func Decide(s Situation) (Decision, error) {
	for _, in := range s.Inputs {
		if err := s.check(in); err != nil {
			return Decision{}, err
		}
	}
	reconcile := func(reason string) (Decision, error) { return Decision{Action: Reconcile, Reason: reason}, nil }
	switch {
	case s.Batch:
		return Decision{Action: Overwrite}, nil
	case s.Stored == nil:
		if since := s.adopt(); since != nil && s.Stale == "" && s.Clock == 0 {
			return Decision{Action: Advance, Since: since, Reason: "taking over from the bookmarks"}, nil
		}
		return reconcile("first run")
	case s.Stored.Definition != s.Definition:
		return reconcile("the block's definition changed")
	case s.Stale != "":
		return reconcile(s.Stale)
	case s.Clock != 0 && s.Stored.Clock == 0:
		return reconcile("the query reads the clock, and the output does not say at what time it was computed")
	}
	d := Decision{Action: Skip, Since: map[string]int64{}}
	if s.Clock != s.Stored.Clock {
		d.Action = Advance
	}
	for _, in := range s.Inputs {
		read, ok := s.Stored.Inputs[in.Name]
		if !ok {
			return reconcile(in.Name + " is a new input")
		}
		if s.tampered(in.Name, read.Version) {
			return reconcile(fmt.Sprintf("the bookmark of %s was changed by hand", in.Name))
		}
		d.Since[in.Name] = read.Version
		if read.Version < in.Version {
			d.Action = Advance
		}
	}
	return d, nil
}

func (s Situation) check(in pipeline.Ref) error {
	if s.Stored != nil {
		read, ok := s.Stored.Inputs[in.Name]
		same := read.ID == Hash(in.ID)
		rewound := slices.Contains(s.Rewound, in.Name)
		if rewound && !s.Batch {
			return fmt.Errorf("%s was put back to an earlier state, without the version %d that was last read: run with --batch", in.Name, read.Version)
		}
		if ok && same && !rewound && read.Version > in.Version {
			return fault.Overtaken.Errorf("overtaken: the output already reflects version %d of %s, and this run is pinned to version %d; run again",
				read.Version, in.Name, in.Version)
		}
		if ok && !same && !s.Batch {
			return fmt.Errorf("%s was replaced by another table since it was last read: run with --batch", in.Name)
		}
	}
	if s.Batch || s.Marks == nil {
		return nil
	}
	switch mark, ok := s.Marks.Bookmarks[in.Name]; {
	case ok && mark.Unreadable:
		return fmt.Errorf("the bookmark of %s does not hold a version number: run with --batch", in.Name)
	case ok && mark.Version > in.Version:
		return fmt.Errorf("the bookmark of %s is %d, above the table's latest version %d: run with --batch", in.Name, mark.Version, in.Version)
	}
	return nil
}

// adopt returns the bookmarks if they describe an output that another tool has built so far.
func (s Situation) adopt() map[string]int64 {
	if !s.Adoptable || s.Marks == nil || s.Marks.Succeeded || len(s.Inputs) == 0 {
		return nil
	}
	since := map[string]int64{}
	for _, in := range s.Inputs {
		mark, ok := s.Marks.Bookmarks[in.Name]
		if !ok {
			return nil
		}
		since[in.Name] = mark.Version
	}
	return since
}

// tampered reports whether a bookmark matches neither the position nor what the last successful run left.
func (s Situation) tampered(table string, position int64) bool {
	if s.Marks == nil {
		return false
	}
	mark, marked := s.Marks.Bookmarks[table]
	left, wasLeft := s.Marks.LastSuccess[table]
	if !marked {
		return wasLeft
	}
	return mark.Version != position && (!wasLeft || mark.Version != left)
}
