package step

import (
	"errors"
	"time"

	"github.com/atlas/atlas/internal/protocol/schedule"
)

// ErrGone means that something which a recorded run read is no longer to be had.
var ErrGone = errors.New("gone")

// Repeater is a Task that reads more than its inputs.
type Repeater interface {
	// Repeating returns a task that reads what the recorded block did, in a run that began at the given time.
	// Its error wraps ErrGone if it cannot, and it has then committed nothing.
	Repeating(recorded schedule.Result, began time.Time) Task
}
