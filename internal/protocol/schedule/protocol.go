package schedule

import (
	"context"
	"errors"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/pipeline"
)

// Executor runs one step somewhere. It is called from several goroutines.
type Executor interface {
	// Execute returns an error only if the step gave no response.
	Execute(ctx context.Context, request Request) (Response, error)
}

// OutputVariable names a file that the binary writes in place of its standard output.
const OutputVariable = "ATLAS_OUTPUT"

// SampleSource is what records and summaries call a pipeline's built-in sample.
const SampleSource = "built-in sample"

// Options are the settings of `atlas run`. They travel with every request.
type Options struct {
	Batch bool `json:"batch,omitempty"`
	// Where turns a batch run into a backfill of the partitions that match.
	Where  string `json:"where,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	Lake   string `json:"lake,omitempty"`
	// Base is the lake that Lake is to be a branch of.
	Base   string `json:"base,omitempty"`
	Source string `json:"source,omitempty"`
	// Select holds the values of --select. A run of only some blocks leaves the bookmarks alone.
	Select []string `json:"select,omitempty"`
	// Memory is a size such as "2GB".
	Memory string `json:"memory,omitempty"`
	// Engines holds the values of --engine.
	Engines []string `json:"engines,omitempty"`
	// AllowShrink names the tables whose guard is lifted.
	AllowShrink []string `json:"allow_shrink,omitempty"`
	SkipFiles   []string `json:"skip_files,omitempty"`
	// Takeover lets the run write replicas and tables whose position belongs to another lake.
	Takeover   bool `json:"takeover,omitempty"`
	Downstream bool `json:"downstream,omitempty"`
	// Parallel is how many blocks run at once. Zero means DefaultParallel.
	Parallel int `json:"parallel,omitempty"`
	// Wait is how long a run waits for another of its pipeline to end, such as "10m".
	Wait string `json:"wait,omitempty"`
	// Revision identifies the code, where the binary does not know it.
	Revision string `json:"revision,omitempty"`
}

// Mode names the kind of run, for people and records.
func (o Options) Mode() string {
	switch {
	case o.Where != "":
		return "backfill"
	case o.Batch:
		return "batch"
	default:
		return "cdc"
	}
}

// WaitTime is Wait as a length of time.
func (o Options) WaitTime() (time.Duration, error) {
	if o.Wait == "" {
		return 0, nil
	}
	d, err := ParseDuration(o.Wait)
	if err != nil {
		return 0, fault.Usage.Errorf("--wait: %w", err)
	}
	return d, nil
}

// Step is one of the things that a run consists of.
type Step string

// A run is one Begin, a Block for each block, and one Finish.
const (
	// Begin takes the lease, starts the run's record, reads the bookmarks and pins the pipeline's inputs.
	Begin Step = "begin"
	// Hold comes next if the blocks that read a database need a snapshot of it, and lasts until they have ended.
	Hold Step = "hold"
	// Block runs one block.
	Block Step = "block"
	// Finish writes the bookmarks if every block succeeded, moves the replication slots, completes the record and releases the lease.
	Finish Step = "finish"
)

// Request asks for one step.
type Request struct {
	Format   int     `json:"format,omitempty"`
	Step     Step    `json:"step"`
	Pipeline string  `json:"pipeline"`
	Options  Options `json:"options"`
	// Later names, for Begin, the pipelines that will run after this one, so that their mistakes show at once.
	Later []string `json:"later,omitempty"`
	// Probe asks Begin to try the blocks too, and those of the Later pipelines, which must have the same options.
	Probe bool `json:"probe,omitempty"`
	// Run is what Begin returned. A Block can do without.
	Run *Run `json:"run,omitempty"`
	// Block and Inputs are for Block. An input without a reference is read at its latest version.
	Block  string         `json:"block,omitempty"`
	Inputs []pipeline.Ref `json:"inputs,omitempty"`
	// Results are for Finish.
	Results []Result `json:"results,omitempty"`
}

// Response answers a Request.
type Response struct {
	// Run answers Begin.
	Run *Run `json:"run,omitempty"`
	// Idle answers a probe, with the results of the blocks that have nothing to do as long as their inputs stay as they are.
	Idle []Result `json:"idle,omitempty"`
	// Later answers a probe, for as many of the later pipelines as it began.
	Later []Response `json:"later,omitempty"`
	// Moments answer Hold.
	Moments map[string]Moment `json:"moments,omitempty"`
	// Refs and Result answer Block. Refs are the tables that the block writes, changed or not.
	Refs   []pipeline.Ref `json:"refs,omitempty"`
	Result *Result        `json:"result,omitempty"`
	// Record answers Finish, and a Begin after which nothing is left to do: the pipeline is paused, or the run has failed or was idle.
	Record *Record `json:"record,omitempty"`
	Error  *Error  `json:"error,omitempty"`
}

// Run is what the steps of a run share.
type Run struct {
	Header
	Marks Marks `json:"marks"`
	// Inputs pins the tables that the pipeline reads and does not write.
	Inputs []pipeline.Ref `json:"inputs,omitempty"`
	// RecordGeneration is that of the record which Begin stored.
	RecordGeneration string `json:"record_generation,omitempty"`
	// Lease is nil if the run took none.
	Lease *Lease `json:"lease,omitempty"`
	// Moments has one for each block that reads a database, if there are several. It is from Begin or from Hold.
	Moments map[string]Moment `json:"moments,omitempty"`
}

// Lease is a run's lease as Begin took it. Each block renews it while it runs.
type Lease struct {
	// Seconds is how long the lease lasts after a renewal.
	Seconds float64   `json:"seconds"`
	Expires time.Time `json:"expires"`
}

// Header identifies a run.
type Header struct {
	ID       string `json:"id"`
	Pipeline string `json:"pipeline"`
	Mode     string `json:"mode"`
	Lake     string `json:"lake"`
	// Base is set if the lake is a branch.
	Base     string    `json:"base,omitempty"`
	Source   string    `json:"source,omitempty"`
	Revision string    `json:"revision"`
	Started  time.Time `json:"started"`
}

// Marks are a pipeline's bookmarks as a run first read them.
type Marks struct {
	Bookmarks map[string]Bookmark `json:"bookmarks,omitempty"`
	// Succeeded is set once the pipeline has had a successful run, and LastSuccess holds the bookmarks it left.
	Succeeded             bool             `json:"succeeded,omitempty"`
	LastSuccess           map[string]int64 `json:"last_success,omitempty"`
	LastSuccessGeneration string           `json:"last_success_generation,omitempty"`
}

// Bookmark is one file of the bookmarks folder.
type Bookmark struct {
	Version    int64  `json:"version"`
	Unreadable bool   `json:"unreadable,omitempty"`
	Generation string `json:"generation"`
}

// Error is an error that keeps its class between processes.
type Error struct {
	Class   fault.Class `json:"class"`
	Message string      `json:"message"`
}

// NewError returns nil for nil.
func NewError(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Class: fault.Of(err), Message: err.Error()}
}

// Err is the inverse of NewError.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e.Class.Wrap(errors.New(e.Message))
}
