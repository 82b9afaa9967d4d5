package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// ErrBehind means that an output was edited after its pending changes went in. Overwriting some of its
// partitions now would store a position that hides the edit of the others.
var ErrBehind = errors.New("another writer got in the way of the backfill")

// Goal is what a block wants an output to be.
type Goal struct {
	Table pipeline.Table
	// Definition lists whatever, besides Table and the inputs, determines the rows. Lakes hold its hash,
	// so it comes from the declaration alone, and its spelling never changes.
	Definition []string
	// Formerly is nil for a block without inputs. FormerlyIfEmpty, if set, takes its place for an output without rows.
	Formerly, FormerlyIfEmpty Respell
	// Volatile, if set, says why the rows may differ although no input has changed.
	Volatile string
	// Clock says how the rows depend on the time, which the position then holds.
	Clock incremental.ClockUse
	// Guard, if set, is applied by Update. It is no part of the fingerprint.
	Guard *Guard
}

// Output is a table that a step writes, as the step found it.
type Output struct {
	position.Decision
	Table *table.Table
	// Base and Stored are nil if there is no table, or no position.
	Base   *delta.Snapshot
	Stored *position.Position
	// Recorded is Stored as the table has it, where inputs may have their former names.
	Recorded *position.Position
	// Next is the position that Commit stores. It gets its Commit then.
	Next position.Position
	// Source and Files, which an Ingest sets, are the delivery that Commit names.
	Source string
	Files  []schedule.Object

	env     *Env
	decl    pipeline.Table
	edited  bool
	renamed Renamed
	// rebuilt says why a reconciliation replaces every file.
	rebuilt string
	// warning is the guard's, for after the commit.
	warning string
	// seized are the transactions of other pipelines' claims, and of other lakes, that the commit ends.
	seized    []string
	takenOver bool
}

// Fingerprint is the hash of a goal that positions store.
func (g Goal) Fingerprint() int64 {
	t := g.Table
	layout := fmt.Sprintf("%q %q %t %q %q", t.Key, t.PartitionBy, t.DeletionVectors, t.Slice.Column, slices.Sorted(slices.Values(t.Slice.Values)))
	if len(t.ClusterBy) > 0 {
		layout += fmt.Sprintf(" %q", t.ClusterBy)
	}
	return position.Hash(append([]string{layout}, g.Definition...)...)
}

// Find reads an output's latest snapshot and its position, and decides nothing.
func (e *Env) Find(ctx context.Context, decl pipeline.Table) (*Output, error) {
	log, base, err := e.Lake.Latest(ctx, decl.Name)
	if err != nil {
		return nil, err
	}
	o := &Output{env: e, decl: decl, Table: e.Open(decl.Name, log), Base: base}
	o.Table.Indexes = e.Lake.Indexes(decl.Name).Store
	if base == nil {
		e.Result.Find(decl.Name, -1)
		return o, nil
	}
	e.Result.Find(decl.Name, base.Version)
	if o.Recorded, err = position.Read(base.Txns, e.Folder.Pipeline); err != nil {
		return nil, fmt.Errorf("table %s: %w", decl.Name, err)
	}
	o.Stored, o.renamed, err = RenameInputs(ctx, e.Lake, o.Recorded, e.Reads)
	return o, err
}

// Output finds an output and decides what it needs. Unless that is nothing, it can then be written.
func (e *Env) Output(ctx context.Context, goal Goal) (*Output, error) {
	o, err := e.decide(ctx, goal)
	if err == nil && o.Action != position.Skip && !e.Planning {
		err = o.Own(ctx)
	}
	return o, err
}

// Own readies the output for writing. A branch then has a copy of its own.
func (o *Output) Own(ctx context.Context) error {
	if o.env.Probing {
		return ErrHasWork
	}
	log, err := o.env.Lake.Own(ctx, o.decl.Name, o.Base, o.env.Scratch)
	if err != nil {
		return err
	}
	if err := location.CheckLasting(o.env.Getenv, log.Store().URI()); err != nil && !o.env.OnCopy() {
		return fault.Usage.Errorf("table %s: its folder %s %w: give it a gs:// URI, or none", o.decl.Name, log.Store().URI(), err)
	}
	if log == o.Table.Log {
		return nil
	}
	if o.Table.Log = log; o.Base != nil {
		o.Base, err = log.At(ctx, o.Base.Version)
	}
	return err
}

func (e *Env) decide(ctx context.Context, goal Goal) (*Output, error) {
	o, err := e.Find(ctx, goal.Table)
	if err != nil {
		return nil, err
	}
	o.BuiltBy(ctx, goal)
	o.Next = position.Position{
		Definition: goal.Fingerprint(), Inputs: map[string]position.Input{},
		Slice: slices.Compact(slices.Sorted(slices.Values(goal.Table.Slice.Values))),
	}
	if e.Preview != nil && o.Stored != nil && o.Stored.Clock != 0 {
		e.Now = time.UnixMicro(o.Stored.Clock)
	}
	if now := goal.Clock.At(e.Now); !now.IsZero() {
		o.Next.Clock = now.UnixMicro()
		if e.Options.Where != "" && o.Stored != nil {
			// The partitions that a backfill leaves alone reflect that time.
			o.Next.Clock = cmp.Or(o.Stored.Clock, o.Next.Clock)
		}
		e.Now = time.UnixMicro(o.Next.Clock)
	}
	for _, in := range e.Inputs {
		if o.Next.Inputs[in.Ref.Name], err = in.at(ctx, in.Ref.Version); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(o.checkOwner(ctx), o.checkClaims()); err != nil {
		return nil, err
	}
	stale := goal.Volatile
	if o.Stored != nil && (!e.Options.Batch || e.Options.Where != "") {
		edit, err := o.laterEdit(ctx)
		if err != nil {
			return nil, err
		}
		if edit != "" && e.Options.Where != "" {
			return nil, fmt.Errorf("table %s: %w: %s", goal.Table.Name, ErrBehind, edit)
		}
		if edit != "" {
			stale, o.edited = edit, true
		}
	}
	situation := position.Situation{
		Batch: e.Options.Batch, Stored: o.Stored, Definition: o.Next.Definition, Clock: o.Next.Clock, Inputs: e.Refs(), Marks: e.Marks,
		Adoptable: o.Base != nil && len(goal.Table.Key) > 0, Stale: stale,
	}
	if o.takenOver && !e.Options.Batch {
		// The position describes the other lake's inputs, which may have gone another way since the copy.
		o.Decision = position.Decision{Action: position.Reconcile, Reason: "taking the table over"}
		return o, nil
	}
	if o.takenOver {
		situation.Stored = nil
	} else if o.Stored != nil {
		if err := e.compareHistories(ctx, &situation); err != nil {
			return nil, err
		}
	}
	o.Decision, err = position.Decide(situation)
	return o, err
}

// laterEdit describes the first change to the output's slice since its position was stored, if there is one.
func (o *Output) laterEdit(ctx context.Context) (string, error) {
	if o.Stored.Commit > o.Base.Version {
		return "the output's position belongs to a later version of the table", nil
	}
	commits, err := o.Table.Log.Commits(ctx, o.Stored.Commit+1, o.Base.Version)
	if errors.Is(err, delta.ErrVersionGone) {
		return "the output's log no longer reaches back to its position", nil
	}
	if err != nil {
		return "", fmt.Errorf("table %s: %w", o.decl.Name, err)
	}
	holds := table.Holds(o.Base, o.decl.Slice)
	for _, c := range commits {
		// A remove action need not say which partition its file was in.
		inSlice := func(a delta.FileAction) bool { return a.DataChange && (len(a.PartitionValues) == 0 || holds(a.File)) }
		if slices.ContainsFunc(c.Adds, inSlice) || slices.ContainsFunc(c.Removes, inSlice) {
			return fmt.Sprintf("the output was edited at version %d (%s)", c.Version, c.Operation), nil
		}
	}
	return "", nil
}

// wants reports whether a claim is on rows that the block writes.
func (o *Output) wants(c position.Claim) bool {
	return o.decl.Slice.Column == "" || slices.Contains(o.decl.Slice.Values, c.Value)
}

// checkClaims keeps a block from abandoning rows, and from writing over another pipeline's.
func (o *Output) checkClaims() error {
	if o.Base == nil {
		return nil
	}
	mine := o.decl.Slice
	for _, c := range position.Claims(o.Base.Txns) {
		wanted := o.wants(c)
		switch {
		case c.Pipeline != o.env.Folder.Pipeline && wanted && o.env.Options.Takeover:
			o.seized = append(o.seized, c.Txn())
		case c.Pipeline != o.env.Folder.Pipeline && wanted:
			return fault.Usage.Errorf("table %s: the slice %q belongs to the pipeline %s: declare another Slice, or take it with --takeover",
				o.decl.Name, c.Value, c.Pipeline)
		case c.Pipeline == o.env.Folder.Pipeline && !wanted &&
			slices.ContainsFunc(o.Base.Files, table.Holds(o.Base, pipeline.Slice{Column: mine.Column, Values: []string{c.Value}})):
			return fault.Usage.Errorf("table %s: the Slice no longer lists %q, which still has rows: list it until the block has removed them, "+
				"or have their new owner run with --takeover", o.decl.Name, c.Value)
		}
	}
	return nil
}

// Writer returns a writer of rows with the given columns.
func (o *Output) Writer(columns schema.Schema) (*table.Writer, error) {
	decl := o.decl
	decl.ClusterBy = o.clusterBy(columns)
	w, err := o.Table.Writer(decl, o.Base, columns)
	if err == nil && o.env.Options.Where != "" {
		w.Narrow(o.env.Options.Where)
	}
	return w, err
}

// clusterBy is the declared one, but writers of slices that disagree must not undo each other's with every commit.
// So the table's own stands until the block's declaration changes.
func (o *Output) clusterBy(columns schema.Schema) []string {
	if o.decl.Slice.Column == "" || o.Base == nil {
		return o.decl.ClusterBy
	}
	stands := o.Stored == nil && o.decl.ClusterBy == nil || o.Stored != nil && o.Stored.Definition == o.Next.Definition
	if own := table.ClusterBy(o.Base); stands && schema.Within(own, slices.Concat(o.Base.Schema, columns).Names()) {
		return own
	}
	return o.decl.ClusterBy
}

// SameColumns returns a *Fallback if the writer changes the columns of rows that a change would not touch.
func (o *Output) SameColumns(w *table.Writer) error {
	if !w.Columns().Equal(o.Base.Schema) {
		return Fallbackf("the columns of %s differ from the block's", o.decl.Name)
	}
	return nil
}

// Nothing prepares a commit that only moves the position.
func (o *Output) Nothing(ctx context.Context) (*table.Pending, error) {
	w, err := o.Writer(o.Base.Schema)
	if err != nil {
		return nil, err
	}
	return w.Nothing(ctx)
}

// Recompute prepares the change from all of the output's rows: an overwrite or a reconciliation, as decided.
// It evaluates the query once, unless repeatable is set.
func (o *Output) Recompute(ctx context.Context, w *table.Writer, rows string, repeatable bool) (*table.Pending, error) {
	strategy := Reconcile
	if o.Action == position.Overwrite {
		strategy = Overwrite
	}
	if result := o.env.Result; o.decl.Name == result.Block || result.Strategy == "" {
		result.Strategy, result.Reason, result.Keys = strategy, o.Reason, 0
	}
	if o.Action == position.Overwrite {
		return w.Overwrite(ctx, rows)
	}
	o.rebuilt = w.Rebuilds()
	return w.Reconcile(ctx, rows, repeatable)
}

// Keep reports the output with the rows and the position that it was found with. Descriptions that it lacks get a commit of their own.
func (o *Output) Keep(ctx context.Context) error {
	if table.Described(o.decl, o.Base) {
		o.report(o.Base, schedule.Output{})
		return nil
	}
	if err := cmp.Or(o.env.CheckLatestRun(ctx), o.Own(ctx)); err != nil {
		return err
	}
	pending, err := o.Nothing(ctx)
	if err != nil {
		return err
	}
	o.sign()
	snap, err := pending.Commit(ctx, nil, "")
	if err == nil {
		o.env.Result.Note("the descriptions of %s were stored", o.decl.Name)
		o.report(snap, schedule.Output{Committed: true})
	}
	return err
}

// Commit stores a change together with the next position, unless neither differs from what is stored.
// For the nil change of an output that was skipped, it is Keep.
func (o *Output) Commit(ctx context.Context, p *table.Pending) error {
	if p == nil {
		return o.Keep(ctx)
	}
	if p.Idle() && !o.edited && len(o.seized) == 0 && o.Stored != nil && o.Recorded.Same(o.Next) {
		o.Next.Commit = o.Stored.Commit
		return o.Confirm(ctx)
	}
	if err := o.env.CheckLatestRun(ctx); err != nil {
		return err
	}
	name := o.env.Folder.Pipeline
	txns := o.Next.Txns(name, o.Recorded)
	for _, id := range o.seized {
		txns[id] = 0
	}
	p.ReadsTxn = func(id string) bool { return slices.ContainsFunc(position.Claims(map[string]int64{id: 1}), o.wants) }
	o.sign()
	snap, err := p.Commit(ctx, txns, position.CommitTxn(name))
	if conflict, ok := errors.AsType[*delta.ConflictError](err); ok && conflict.OwnTxn {
		return fault.Overtaken.Errorf("overtaken: another run of %s wrote version %d of %s first; run again", name, conflict.Version, o.decl.Name)
	}
	if err != nil {
		return err
	}
	o.Next.Commit = snap.Version
	if err := snap.CheckNames(o.Base); err != nil {
		o.env.Result.Warn("table %s: %v", o.decl.Name, err)
	}
	if o.warning != "" {
		o.env.Result.Warn("%s", o.warning)
	}
	if o.rebuilt != "" {
		o.env.Result.Note("%s was rebuilt: %s", o.decl.Name, o.rebuilt)
	}
	if !p.Overwrites {
		snap = o.compact(ctx, snap, p.Idle())
	}
	o.report(snap, schedule.Output{
		Committed: true, Overwritten: p.Overwrites,
		Counts: schedule.Counts{Inserted: p.Inserted, Updated: p.Updated, Deleted: p.Deleted},
	})
	return nil
}

// compact does the upkeep after a commit, which includes sorting a table that has a new ClusterBy. It returns the table afterwards.
func (o *Output) compact(ctx context.Context, snap *delta.Snapshot, idle bool) *delta.Snapshot {
	limits := table.Routine
	if clusterBy := table.ClusterBy(snap); clusterBy != nil && o.Base != nil && !slices.Equal(clusterBy, table.ClusterBy(o.Base)) {
		limits = table.Thorough
	} else if idle {
		return snap
	}
	compacted, err := o.Table.Compact(ctx, snap, limits, table.Holds(snap, o.decl.Slice))
	if err != nil {
		// The change is safe, and a later run will try again.
		o.env.Result.Note("compaction was put off: %v", err)
		return snap
	}
	return compacted.Snapshot
}

func (o *Output) report(snap *delta.Snapshot, out schedule.Output) {
	out.Ref, out.Before = RefOf(o.decl.Name, o.Table.Log, snap), -1
	if o.Base != nil {
		out.Before = o.Base.Version
	}
	result := o.env.Result
	if o.decl.Name == result.Block {
		result.Counts, result.Outputs = out.Counts, slices.Insert(result.Outputs, 0, out)
	} else {
		result.Outputs = append(result.Outputs, out)
	}
}
