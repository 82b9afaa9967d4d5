package preview

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// A version of a table was built from versions of its inputs, which its position names. To see it under other code, a trial
// first sees those inputs so, and then runs the block on a copy that ends at the version. A reader that is behind its input
// thus gets the input as it read it, and no pending data.

// trial tries the code at hand on a lake that it only reads.
type trial struct {
	*run.Runner
	options schedule.Options
	blocks  []block
	dir     string
	folders int
	// latest holds each table's version when it was first looked at, or -1.
	latest   map[string]int64
	variants map[variantOf]*variant
}

// block is one of those that the trial may run.
type block struct {
	pipeline *run.Pipeline
	schedule.Node
}

func (b block) task() step.Task { return b.pipeline.Tasks[b.ID] }

type variantOf struct {
	name    string
	version int64
}

// variant is a version of a table, and what the code makes of it.
type variant struct {
	name string
	// Was is in the lake, and Is in a copy. Either has no snapshot if there is no table.
	was, is Version
	// differs is set if its readers would notice.
	differs bool
	// attempts holds an entry for each pipeline whose block has had its turn. It is nil if that had nothing to do.
	attempts map[string]*attempt
}

// attempt is a block's run in a trial.
type attempt struct {
	block
	// redefined is set if its fingerprint has changed, and edited if that or a description has.
	redefined, edited bool
	inputs            []*variant
	// result is nil if an input failed.
	result  *schedule.Result
	preview step.Preview
	lake    *lake.Lake
}

func (a *attempt) failed() bool { return a != nil && (a.result == nil || a.result.Error != nil) }

// cause returns the error of a failed attempt, or of the one upstream that kept it from running.
func (a *attempt) cause() *schedule.Error {
	if a.result != nil {
		return a.result.Error
	}
	for _, in := range a.inputs {
		for _, name := range slices.Sorted(maps.Keys(in.attempts)) {
			if upstream := in.attempts[name]; upstream.failed() {
				return upstream.cause()
			}
		}
	}
	return nil
}

func (v *variant) failed() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(v.attempts)), (*attempt).failed)
}

func (v *variant) before() Version { return v.was }

// after is what the variant's readers get.
func (v *variant) after() Version {
	if v.differs {
		return v.is
	}
	return v.was
}

func (v *variant) position(pipeline string) (*position.Position, error) {
	if v.was.Snapshot == nil {
		return nil, nil
	}
	return position.Read(v.was.Snapshot.Txns, pipeline)
}

func (t *trial) overlay(s store.Store, hides func(string) bool) store.Store {
	t.folders++
	return overlay(s, hides, filepath.Join(t.dir, strconv.Itoa(t.folders)))
}

// newVariant returns a table at a version, or with -1 none, before any block has run.
func (t *trial) newVariant(ctx context.Context, name string, version int64) (_ *variant, err error) {
	v := &variant{name: name, attempts: map[string]*attempt{}}
	if v.was.Log, err = t.Lake.Table(ctx, name); err == nil && version >= 0 {
		v.was.Snapshot, err = v.was.Log.At(ctx, version)
	}
	if err != nil {
		return nil, err
	}
	v.is = Version{delta.Open(t.overlay(v.was.Log.Store(), func(object string) bool { return delta.Beyond(object, version) })), v.was.Snapshot}
	return v, nil
}

// find returns the one variant of a version.
func (t *trial) find(ctx context.Context, name string, version int64) (*variant, error) {
	of := variantOf{name, version}
	if t.variants[of] == nil {
		v, err := t.newVariant(ctx, name, version)
		if err != nil {
			return nil, err
		}
		t.variants[of] = v
	}
	return t.variants[of], nil
}

func (t *trial) findLatest(ctx context.Context, name string) (*variant, error) {
	if _, ok := t.latest[name]; !ok {
		_, snap, err := t.Lake.Latest(ctx, name)
		if err != nil {
			return nil, err
		}
		if t.latest[name] = -1; snap != nil {
			t.latest[name] = snap.Version
		}
	}
	return t.find(ctx, name, t.latest[name])
}

// build gives each block that writes the variant its turn.
func (t *trial) build(ctx context.Context, v *variant) error {
	for _, b := range t.blocks {
		if _, done := v.attempts[b.pipeline.Name]; !done && slices.Contains(b.Writes, v.name) {
			if err := t.try(ctx, b, v); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *trial) buildLatest(ctx context.Context, name string) (*variant, error) {
	v, err := t.findLatest(ctx, name)
	if err == nil {
		err = t.build(ctx, v)
	}
	return v, err
}

// input builds a table at the version that a position names, or else at the latest.
func (t *trial) input(ctx context.Context, name string, stored *position.Position, a *attempt) (*variant, error) {
	if stored == nil {
		return t.buildLatest(ctx, name)
	}
	read, ok := stored.Inputs[name]
	if !ok {
		return t.buildLatest(ctx, name)
	}
	v, err := t.find(ctx, name, read.Version)
	if delta.IsGone(err) || err == nil && position.Hash(v.was.Snapshot.Metadata.ID) != read.ID {
		a.preview.Note("version %d of %s, which it was built from, is gone, so the differences may include new data", read.Version, name)
		return t.buildLatest(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	latest, err := t.findLatest(ctx, name)
	if err != nil {
		return nil, err
	}
	if !maps.Equal(definitions(v), definitions(latest)) {
		a.preview.Note("it has yet to read a change to the code of %s, so the differences may include that change and new data", name)
		v = latest
	}
	if err := t.build(ctx, v); err != nil || v == latest {
		return v, err
	}
	// Only the latest versions are reported on.
	for _, earlier := range v.attempts {
		for i := 0; earlier != nil && i < len(earlier.preview.Notes); i++ {
			a.preview.Note("it is behind %s, for which as it read it: %s", name, earlier.preview.Notes[i])
		}
	}
	return v, nil
}

// definitions returns the fingerprint of each pipeline's block that had written the version.
func definitions(v *variant) map[string]int64 {
	fingerprints := map[string]int64{}
	if v.was.Snapshot == nil {
		return fingerprints
	}
	writers, _ := position.Writers(v.was.Snapshot.Txns)
	for _, writer := range writers {
		// A position that cannot be read is met again by its block.
		if stored, _ := v.position(writer); stored != nil {
			fingerprints[writer] = stored.Definition
		}
	}
	return fingerprints
}

// try runs a block for one of its outputs, if it was edited or an input differs.
func (t *trial) try(ctx context.Context, b block, v *variant) error {
	name := b.pipeline.Name
	stored, err := v.position(name)
	if err != nil {
		return fmt.Errorf("table %s: %w", v.name, err)
	}
	if stored == nil && v.name != b.ID {
		// A new quarantine goes by its table's position.
		if _, err := t.buildLatest(ctx, b.ID); err != nil {
			return err
		}
		if _, done := v.attempts[name]; done {
			return nil
		}
	}
	now, renamed, err := step.RenameInputs(ctx, t.Lake, stored, b.Reads)
	if err != nil {
		return err
	}
	a := &attempt{block: b}
	for _, read := range b.Reads {
		in, err := t.input(ctx, read, now, a)
		if err != nil {
			return err
		}
		a.inputs = append(a.inputs, in)
	}
	outputs, err := t.outputs(ctx, b, v, stored)
	if err != nil {
		return err
	}
	for _, out := range outputs {
		out.attempts[name] = a
	}
	if slices.ContainsFunc(a.inputs, (*variant).failed) {
		return nil
	}
	if a.compare(ctx, t.Parser(), v, stored, renamed); !a.edited && !a.reached() && t.mayRun(ctx, a, outputs) {
		for _, out := range outputs {
			out.attempts[name] = nil
		}
		return nil
	}
	if a.result == nil {
		t.run(ctx, a, outputs)
	}
	if a.failed() {
		return context.Cause(ctx)
	}
	for _, out := range outputs {
		if err := out.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// compare holds the block's declaration against one of its outputs.
func (a *attempt) compare(ctx context.Context, parser engine.Parser, v *variant, stored *position.Position, renamed step.Renamed) {
	spec := a.task().Spec()
	decl := spec.Writes[slices.Index(a.Writes, v.name)]
	inputs := sqltext.Map(a.inputs, func(in *variant) *delta.Snapshot { return in.was.Snapshot })
	if a.redefined = stored == nil || slices.Contains(inputs, nil); !a.redefined {
		goal, err := spec.Goal(decl, inputs)
		a.redefined = err != nil || !goal.Defines(ctx, parser, stored.Definition, renamed, step.Size(v.was.Snapshot) == 0)
	}
	a.edited = a.redefined || !table.Described(decl, v.was.Snapshot)
}

// reached reports whether an input differs.
func (a *attempt) reached() bool {
	return slices.ContainsFunc(a.inputs, func(in *variant) bool { return in.differs })
}

// mayRun fails the attempt of a block that demands to be incremental and is not, which its fingerprint does not show.
func (t *trial) mayRun(ctx context.Context, a *attempt, outputs []*variant) bool {
	if !a.task().Spec().Incremental {
		return true
	}
	r, request := t.on(a, (*variant).after, outputs)
	_, err := a.plan(ctx, r, request)
	if err != nil {
		a.edited, a.result = true, &schedule.Result{Error: t.PublicError(err)}
	}
	return err == nil
}

func (a *attempt) plan(ctx context.Context, r *run.Runner, request schedule.Request) (plan step.Plan, _ error) {
	err := r.InEnv(ctx, a.pipeline, a.Node, request, &schedule.Result{}, func(env *step.Env) (err error) {
		env.Planning = true
		plan, err = a.task().Plan(ctx, env, env.Schemas())
		return err
	})
	return plan, err
}

// outputs returns the variant with the block's other outputs. One that is at another position is replaced by an empty table.
func (t *trial) outputs(ctx context.Context, b block, v *variant, stored *position.Position) ([]*variant, error) {
	outputs := []*variant{v}
	for _, name := range slices.DeleteFunc(slices.Clone(b.Writes), func(name string) bool { return name == v.name }) {
		other, err := t.findLatest(ctx, name)
		if err != nil {
			return nil, err
		}
		at, err := other.position(b.pipeline.Name)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
		together := v == t.variants[variantOf{v.name, t.latest[v.name]}]
		if at != nil {
			together = stored != nil && maps.Equal(at.Inputs, stored.Inputs) && at.Delivery == stored.Delivery && at.Definition == stored.Definition
		}
		if _, done := other.attempts[b.pipeline.Name]; done || !together {
			if other, err = t.newVariant(ctx, name, -1); err != nil {
				return nil, err
			}
		}
		outputs = append(outputs, other)
	}
	return outputs, nil
}

// on returns a runner on a scratch lake that has one side of the inputs, and the outputs' copies, with the request for a block there.
func (t *trial) on(a *attempt, side func(*variant) Version, outputs []*variant) (*run.Runner, schedule.Request) {
	logs := map[string]*delta.Table{}
	request := schedule.Request{Block: a.ID, Options: t.options}
	for _, in := range a.inputs {
		version := side(in)
		if logs[in.name] = version.Log; version.Snapshot != nil {
			request.Inputs = append(request.Inputs, pipeline.Ref{Name: in.name, Version: version.Snapshot.Version})
		}
	}
	for _, out := range outputs {
		logs[out.name] = out.is.Log
	}
	return t.Previewing(t.Lake.With(t.overlay(t.Lake.Store, nil), logs), &a.preview), request
}

func (t *trial) run(ctx context.Context, a *attempt, outputs []*variant) {
	r, request := t.on(a, (*variant).after, outputs)
	a.lake = r.Lake
	a.result, _ = r.Block(ctx, a.pipeline, request) // The result has the error.
}

// catchUp reads what a block has committed to the copy.
func (v *variant) catchUp(ctx context.Context) (err error) {
	if v.is.Snapshot, err = v.is.Log.Latest(ctx); err != nil {
		return err
	}
	was, is := v.was.Snapshot, v.is.Snapshot
	if v.differs = was == nil || !was.Schema.Equal(is.Schema) || !slices.Equal(table.Key(was), table.Key(is)); v.differs {
		return nil
	}
	commits, err := v.is.Log.Commits(ctx, was.Version+1, is.Version)
	v.differs = slices.ContainsFunc(commits, delta.Commit.ChangesData)
	return err
}
