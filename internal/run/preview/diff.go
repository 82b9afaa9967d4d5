package preview

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/table"
)

// maxSamples bounds a page's size.
const maxSamples = 1000

// DiffOptions are the settings of `atlas diff`.
type DiffOptions struct {
	Select []string
	Source string
	// Keep is a folder for a branch with the outcome, or "".
	Keep string
	// Samples is how many rows of each kind are shown. With 0, nothing that could hold a row's value is.
	Samples   int
	Tolerance float64
}

// differ says what a trial has changed.
type differ struct {
	*trial
	DiffOptions
	result diff.Result
	// reported holds the messages of the errors that the result has.
	reported map[string]bool
	// drawn holds the maps of all tables so far.
	drawn []report.Map
}

// Diff shows what the named pipelines, or all, would do to the lake as they now are. It only reads the lake and
// the source, and opens no sink. The error is for a diff that could not be made: a block's is in the result.
func Diff(ctx context.Context, r *run.Runner, names []string, o DiffOptions) (diff.Result, error) {
	if o.Samples < 0 || o.Samples > maxSamples {
		return diff.Result{}, fault.Usage.Errorf("--samples is %d, and must be from 0 to %d", o.Samples, maxSamples)
	}
	pipelines, err := r.Graph.Part(names, o.Select)
	if err = cmp.Or(err, table.CheckTolerance(o.Tolerance)); err != nil {
		return diff.Result{}, err
	}
	// Every table would count as new in a lake whose name is misspelt.
	if empty, err := r.Lake.Empty(ctx); err != nil || empty {
		return diff.Result{}, cmp.Or(err, fault.Usage.Errorf("there is no lake at %s to compare with: check --lake, or run the pipelines first", r.Lake.URI()))
	}
	dir, err := os.MkdirTemp(r.Scratch, "diff-")
	if err != nil {
		return diff.Result{}, err
	}
	defer os.RemoveAll(dir)
	// A cluster would write to the lake.
	options := schedule.Options{Source: o.Source, Engines: []string{schedule.DuckDB}}
	d := &differ{DiffOptions: o, reported: map[string]bool{}, trial: &trial{Runner: r, options: options, dir: dir, latest: map[string]int64{}, variants: map[variantOf]*variant{}}}
	for _, p := range pipelines {
		for _, n := range p.Blocks {
			d.blocks = append(d.blocks, block{r.Pipelines[p.Name], n})
		}
	}
	if err := d.compare(ctx, names); err != nil {
		return diff.Result{}, r.PublicError(run.Stopped(ctx, err)).Err()
	}
	return d.result, nil
}

func (d *differ) compare(ctx context.Context, names []string) error {
	d.result = diff.Result{
		Format: schedule.Format, Lake: d.Lake.URI(), Revision: d.Revision(schedule.Options{}),
		Tables: []diff.Table{}, Checks: []diff.Check{}, Replicas: []diff.Replica{},
	}
	kept, err := d.beginKeeping(ctx)
	if err != nil {
		return err
	}
	var written []*variant
	for _, b := range d.blocks {
		for _, name := range b.Writes {
			v, err := d.buildLatest(ctx, name)
			if err != nil {
				return err
			}
			if !slices.Contains(written, v) {
				written = append(written, v)
			}
		}
	}
	for _, v := range written {
		if err := d.addTable(ctx, v); err != nil {
			return err
		}
	}
	if err := cmp.Or(d.addReplicas(ctx), d.addSidecars(ctx, names), d.addAbandoned(ctx, names)); err != nil || kept == nil {
		return err
	}
	return d.keep(ctx, kept, written)
}

// remarks leaves out, where samples are off, the messages that can quote a row.
func (d *differ) remarks(a *attempt) diff.Remarks {
	remarks := diff.Remarks{Refusals: slices.Compact(a.preview.Refusals), Notes: slices.Compact(a.preview.Notes), Error: d.public(a.result.Error)}
	if d.Samples > 0 {
		remarks.Notes = slices.Concat(remarks.Notes, a.result.Notes)
	}
	return remarks
}

func (d *differ) public(err *schedule.Error) *schedule.Error {
	if err == nil || d.Samples > 0 || err.Class == fault.Usage {
		return err
	}
	return &schedule.Error{Class: err.Class, Message: "the message is left out, since it may quote a row and --samples is 0"}
}

// addReplicas says what each target of a table that differs would receive.
func (d *differ) addReplicas(ctx context.Context) error {
	for _, b := range d.blocks {
		if len(b.Writes) > 0 || slices.ContainsFunc(d.result.Replicas, func(r diff.Replica) bool { return r.Replica == b.ID }) {
			continue
		}
		in, err := d.buildLatest(ctx, b.Reads[0])
		if err != nil {
			return err
		}
		if !in.differs || in.failed() {
			continue
		}
		a := &attempt{block: b, inputs: []*variant{in}}
		if in.was.Snapshot != nil {
			a.preview.Since = map[string]int64{in.name: in.was.Snapshot.Version}
		}
		d.run(ctx, a, nil)
		d.result.Replicas = append(d.result.Replicas, diff.Replica{
			Replica: b.ID, Table: in.name, Strategy: a.result.Strategy, Reason: a.result.Reason, Counts: a.result.Counts, Remarks: d.remarks(a),
		})
	}
	return context.Cause(ctx)
}

// addAbandoned lists the tables that the last successful runs wrote, and no block does. A pipeline that this code lacks may be
// another program's, so it counts only if its run had the revision of one of this code's.
func (d *differ) addAbandoned(ctx context.Context, names []string) error {
	folders, err := d.Lake.Folders(ctx)
	if err != nil || len(d.Select) > 0 {
		return err
	}
	var records []schedule.Record
	ours := map[string]bool{}
	for _, folder := range folders {
		if len(names) > 0 && !slices.Contains(names, folder.Pipeline) {
			continue
		}
		record, err := folder.LastSuccessfulRun(ctx)
		if err != nil {
			return err
		}
		records = append(records, record)
		ours[record.Revision] = ours[record.Revision] || d.Pipelines[folder.Pipeline] != nil
	}
	known, err := d.Lake.Names(ctx)
	if err != nil {
		return err
	}
	abandoned := map[string]bool{}
	for _, record := range records {
		for _, result := range record.Blocks {
			for _, out := range result.Outputs {
				abandoned[out.Name] = abandoned[out.Name] || ours[record.Revision] && d.Writer(known.Current(out.Name)) == ""
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(abandoned)) {
		if abandoned[name] {
			note := "no block writes it any longer, so its rows would stay as they are"
			d.result.Tables = append(d.result.Tables, diff.Table{Table: name, Status: diff.Abandoned, Remarks: diff.Remarks{Notes: []string{note}}})
		}
	}
	return nil
}

// beginKeeping makes the branch, whose pins are then the versions that the diff starts from.
func (d *differ) beginKeeping(ctx context.Context) (*lake.Lake, error) {
	if d.Keep == "" {
		return nil, nil
	}
	dir, err := checkKeep(ctx, d.Keep, d.Lake)
	if err != nil {
		return nil, err
	}
	kept, err := d.Lake.At(ctx, dir)
	if err == nil {
		err = kept.BranchFrom(ctx, d.Lake.URI(), position.VersionsRead)
	}
	if err != nil {
		return nil, err
	}
	branch, err := kept.Branch(ctx)
	if err != nil {
		return nil, err
	}
	names, err := kept.Names(ctx)
	if err != nil {
		return nil, err
	}
	for stored, pin := range branch.Tables {
		if pin.Problem == "" {
			d.latest[names.At(stored)] = pin.Version
		}
	}
	return kept, nil
}

func (d *differ) keep(ctx context.Context, kept *lake.Lake, written []*variant) error {
	for _, v := range written {
		if v.failed() || v.is.Snapshot == nil || v.is.Snapshot.Version == d.latest[v.name] {
			continue
		}
		if err := kept.Adopt(ctx, v.name, v.is.Log, max(d.latest[v.name], 0), v.is.Snapshot.Version, d.dir); err != nil {
			return err
		}
		for _, a := range v.attempts {
			if a != nil && len(a.Reads) == 0 {
				if err := kept.CopyManifests(ctx, a.lake); err != nil {
					return err
				}
			}
		}
	}
	d.result.Kept = kept.URI()
	return nil
}
