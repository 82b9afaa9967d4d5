// Package step is the contract between the runner and the blocks, and what all blocks do alike: reading pinned inputs,
// choosing between skipping, advancing and a full run, and moving an output together with its position.
package step

import (
	"context"
	"errors"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Block is the value behind a pipeline.Block.
type Block interface {
	definition.Block
	// Compile checks the block's declaration, without touching the lake.
	Compile(ctx context.Context, parser engine.Parser) (Task, error)
}

// Group is the value behind a pipeline.Block that stands for several.
type Group struct {
	Name   string
	Blocks func() ([]Block, error)
}

// Kind implements definition.Block.
func (g Group) Kind() string { return g.Name }

// Task is a block that is ready to run.
type Task interface {
	Spec() Spec
	// Run brings the outputs up to the pinned inputs, and fills in env.Result.
	// After a *delta.ConflictError it may be called again, with a new Env.
	Run(ctx context.Context, env *Env) error
	// Plan checks the task against its inputs' columns, and writes nothing. schemas has the columns that each
	// input will have, where they can be known. env.Inputs has only the inputs that exist already.
	Plan(ctx context.Context, env *Env, schemas map[string]schema.Schema) (Plan, error)
	// Verify computes each output again from the input versions in its position, and compares.
	// It writes nothing. env has no Inputs.
	Verify(ctx context.Context, env *Env, tolerance float64) ([]Finding, error)
}

// Spec is a block's place in the graph.
type Spec struct {
	// ID is the main output's name, or the sink's.
	ID string
	// File is set if the block was read from one.
	File  string
	Reads []string
	// Writes starts with the main output.
	Writes     []pipeline.Table
	Secrets    []string
	UsesSource bool
	Google     bool
	// Exclusive is set if no other pipeline may have a block with this ID.
	Exclusive bool
	// NeedsCluster is set if the embedded engine cannot run it.
	NeedsCluster bool
	// Incremental is set if Plan fails for a query that would reconcile.
	Incremental bool
	// Goal returns that of one of Writes, given the inputs in the order of Reads. It is nil for a block without outputs.
	Goal GoalOf
	// Reader is nil unless the block reads a database. It says where the block stands there, from the lake alone.
	Reader func(ctx context.Context, env *Env) (source.Reader, error)
	// Log is set if it reads through a replication slot.
	Log bool
	// Probe is nil unless the block depends on something outside the lake. It reaches that as a run would, changes
	// nothing, and says in a few words what it found. The Env has no inputs. An error holds its remedy.
	Probe   func(ctx context.Context, env *Env) (string, error)
	Erasure Erasure
}

// GoalOf is the type of Spec.Goal.
type GoalOf func(output pipeline.Table, inputs []*delta.Snapshot) (Goal, error)

// Fixed is the Spec.Goal of a block whose goals follow from its declaration alone.
func Fixed(goal func(output pipeline.Table) Goal) GoalOf {
	return func(output pipeline.Table, _ []*delta.Snapshot) (Goal, error) { return goal(output), nil }
}

// ErrGone means that something which a recorded run read is no longer to be had.
var ErrGone = errors.New("gone")

// ErrHasWork is the outcome of probing a task that is not idle.
var ErrHasWork = errors.New("the block has work to do")

// The strategies that every kind of block shares. They appear in summaries and run records.
const (
	Unchanged  = "unchanged"
	Overwrite  = "overwrite"
	Reconcile  = "reconcile"
	Backfilled = "backfill"
)

// NoRowChanged is the reason for Unchanged when an input has new versions and the same rows.
const NoRowChanged = "the new versions change no row"

// Env is what a task runs in.
type Env struct {
	*table.Workspace
	Parser engine.Parser
	Lake   *lake.Lake
	Folder lake.Folder
	RunID  string
	// Mode is the run's, and Revision identifies the code.
	Mode, Revision string
	// Now is the time that queries see: the start of the run, or else of the step.
	Now time.Time
	// Options.Where is set only while the chosen partitions are overwritten, after the pending changes are in.
	Options schedule.Options
	// Marks is nil outside a run.
	Marks *schedule.Marks
	// Moment is the state in which the block must read its database.
	Moment schedule.Moment
	// Source is the root that source paths are relative to.
	Source string
	// Sample is set if that holds the pipeline's built-in sample.
	Sample bool
	Getenv func(name string) string
	// Redact hides the values of secrets in text that is about to be stored.
	Redact func(text string) string
	// Reads is Spec.Reads, even where there are no Inputs.
	Reads []string
	// Inputs are in the order of Spec.Reads.
	Inputs []*Input
	Result *schedule.Result
	// Planning is set for Task.Plan, and Offline if that must not touch the task's source.
	Planning, Offline bool
	// Replay, if set, is the run to repeat. A task that reads more than its inputs must then read what that run did,
	// or fail with ErrGone before it commits.
	Replay *schedule.Record
	// Probing makes a task that has anything to do fail with ErrHasWork, before it does any of it.
	Probing bool
	// Overruled, if set, hears what a guard or a check would have refused.
	Overruled func(problem string)
	// Preview is set in a diff.
	Preview *Preview
}

// Input returns the input of that name, which must be one of Spec.Reads.
func (e *Env) Input(name string) *Input {
	for _, in := range e.Inputs {
		if in.Ref.Name == name {
			return in
		}
	}
	return nil
}

// Refs returns the references to the inputs.
func (e *Env) Refs() []pipeline.Ref {
	refs := make([]pipeline.Ref, len(e.Inputs))
	for i, in := range e.Inputs {
		refs[i] = in.Ref
	}
	return refs
}

// Chose records the strategy that the step used, and why.
func (e *Env) Chose(strategy, reason string) { e.Result.Strategy, e.Result.Reason = strategy, reason }
