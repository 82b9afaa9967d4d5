package schedule

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// ListenVariable holds the address at which a Hold step in a process of its own gives its response to any HTTP request.
const ListenVariable = "ATLAS_LISTEN"

// Holder is an Executor that can run a Hold step.
type Holder interface {
	// Hold is Execute for a step that goes on after its response, until release is called. That is nil with an error.
	Hold(ctx context.Context, request Request) (_ Response, release func(), _ error)
}

// LogPosition is a place in a database's log.
type LogPosition struct {
	LSN string `json:"lsn,omitempty"`
	// Server identifies the database, and changes when its server starts again.
	Server string `json:"server,omitempty"`
}

// Moment is the state of a database that a block must show. With the zero value, the block takes its own.
type Moment struct {
	LogPosition
	// Snapshot names an exported snapshot of that state, if one is held.
	Snapshot string `json:"snapshot,omitempty"`
	// Checked, without a Snapshot, is the position from which the log was found to lead here.
	Checked string `json:"checked,omitempty"`
	// Gap, if set, says why the log does not lead here. A slot that has been made since would hide that.
	Gap string `json:"gap,omitempty"`
	// Error says why the block has no moment.
	Error *Error `json:"error,omitempty"`
}

// Reached says that a table which holds the delivery with that digest is complete up to a position.
type Reached struct {
	Delivery int64 `json:"delivery,string"`
	LogPosition
}

// Databases lists the blocks that read one.
func (p Pipeline) Databases() []Node {
	return slices.DeleteFunc(slices.Clone(p.Blocks), func(n Node) bool { return !n.Database })
}

// hold gives the run its moments, unless Begin did or none are shared. Call release once the blocks have read.
func (w walker) hold(ctx context.Context, run *Run) (release func()) {
	holder, ok := w.executor.(Holder)
	if !ok || run.Moments != nil || len(w.Databases()) < 2 {
		return func() {}
	}
	// The request may have to fit in a command line.
	brief := Run{Header: run.Header, Lease: run.Lease}
	response, release, err := holder.Hold(ctx, Request{Format: Format, Step: Hold, Pipeline: w.Name, Options: w.options, Run: &brief})
	if err != nil {
		release = func() {}
	}
	if run.Moments = response.Moments; run.Moments == nil {
		run.Moments = map[string]Moment{}
		for _, n := range w.Databases() {
			run.Moments[n.ID] = Moment{Error: NewError(cmp.Or(err, response.Error.Err(), errors.New("the step returned no moment")))}
		}
	}
	return release
}
