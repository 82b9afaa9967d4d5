package step

import (
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
)

// Preview is what a diff tells a step, and hears from it. The step then works on a scratch copy, at the time
// and on the delivery that its outputs were built from, and touches no sink.
type Preview struct {
	// Since holds, for a block without outputs, the version of each input before the change.
	Since map[string]int64
	// Refusals say why a real run would stop where the step went on. Like Notes, they hold no value from a row.
	Refusals, Notes []string
}

// Note adds a remark on how far the step's outcome can be trusted.
func (p *Preview) Note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// OnCopy reports whether the step works on a scratch copy of the lake, which no later run sees.
func (e *Env) OnCopy() bool { return e.Replay != nil || e.Preview != nil }

// Refuse returns the error of rows that a guard or a check does not let through, with its remedy. A preview or an erasure notes it and goes on.
func (e *Env) Refuse(problem, remedy string) error {
	if e.Overruled != nil {
		e.Overruled(problem)
		return nil
	}
	if e.Preview == nil {
		return fault.Rejected.Errorf("%s, so nothing was changed%s", problem, remedy)
	}
	e.Preview.Refusals = append(e.Preview.Refusals, problem+remedy)
	return nil
}
