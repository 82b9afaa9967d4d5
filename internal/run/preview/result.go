package preview

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Verdict is how a block's replay compares with its record.
type Verdict string

// The verdicts.
const (
	// Matches means the same rows.
	Matches Verdict = "matches"
	// FailsAgain means an error of the same class.
	FailsAgain Verdict = "fails-again"
	// Differs means other rows, another class of error, or an error on one side only.
	Differs Verdict = "differs"
	// Gone means that something which the block read or wrote is no longer there.
	Gone Verdict = "gone"
	// Unrecorded means that the block ran, and the record has nothing to compare it with.
	Unrecorded Verdict = "unrecorded"
	// Skipped means a sink, or a block after one that failed.
	Skipped Verdict = "skipped"
)

// Result is what `atlas replay --json` prints.
type Result struct {
	Format int `json:"format"`
	// Run and Status are those of the recorded run.
	Run    schedule.Header `json:"run"`
	Status schedule.Status `json:"run_status"`
	// Revision is that of the code which replayed it.
	Revision string `json:"revision"`
	// Verdict is the first of Differs, Gone, Unrecorded, FailsAgain and Matches that any block has.
	Verdict  Verdict  `json:"verdict"`
	Warnings []string `json:"warnings,omitempty"`
	Blocks   []Block  `json:"blocks"`
	// Kept is the folder that holds the scratch lake.
	Kept string `json:"kept,omitempty"`
}

// Block is the replay of one block.
type Block struct {
	Block   string   `json:"block"`
	Verdict Verdict  `json:"verdict"`
	Details []string `json:"details,omitempty"`
	// Result is nil if the block was not run.
	Result *schedule.Result `json:"result,omitempty"`
}

// conclude sets the Verdict.
func (r *Result) conclude() {
	r.Verdict = Skipped
	for _, v := range []Verdict{Matches, FailsAgain, Unrecorded, Gone, Differs} {
		if slices.ContainsFunc(r.Blocks, func(b Block) bool { return b.Verdict == v }) {
			r.Verdict = v
		}
	}
}

// Err is nil if the replay did what the run did, be that to fail.
func (r Result) Err() error {
	var blocks []string
	for _, b := range r.Blocks {
		if b.Verdict == r.Verdict {
			blocks = append(blocks, b.Block)
		}
	}
	switch r.Verdict {
	case Differs:
		return fault.Rejected.Errorf("the replay differs from the run in %s", strings.Join(blocks, ", "))
	case Gone:
		return fault.Failed.Errorf("the replay is incomplete: what the run used for %s is gone", strings.Join(blocks, ", "))
	default:
		return nil
	}
}
