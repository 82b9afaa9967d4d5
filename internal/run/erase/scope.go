package erase

import (
	"context"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// block is a block of one of the binary's pipelines.
type block struct {
	step.Spec
	pipeline *run.Pipeline
	node     schedule.Node
	// Of a block that remembers rows, lineages say how the erased table reaches them, lost names the columns
	// that its input no longer has, and ways tell which rows come from the erased ones.
	lineages []plan.Lineage
	lost     []string
	ways     []way
}

// scope is the part of the graph that the rows of a table reach.
type scope struct {
	// all has every block in the order of a run. blocks are those of them that write the table or follow it.
	all, blocks []*block
	// tables start with the erased one.
	tables    []string
	pipelines []string
	// passes is how often the blocks must run. A table of several writers may be read before the last has written it.
	passes int
}

func scopeOf(ctx context.Context, r *run.Runner, name string) (*scope, error) {
	if err := lake.CheckTableName(name); err != nil {
		return nil, err
	}
	s := &scope{tables: []string{name}, passes: 1}
	for _, p := range r.Graph.Pipelines {
		for _, n := range p.Blocks {
			s.all = append(s.all, &block{Spec: r.Pipelines[p.Name].Tasks[n.ID].Spec(), pipeline: r.Pipelines[p.Name], node: n})
		}
	}
	if !s.erasable(name) {
		return nil, s.refuse(name)
	}
	if err := s.adoptQuarantine(ctx, r.Lake, name); err != nil {
		return nil, err
	}
	reached := func(b *block) bool {
		return b.ID == name || slices.ContainsFunc(b.Reads, func(input string) bool { return slices.Contains(s.tables, input) })
	}
	for known := 0; known <= len(s.blocks); {
		known, s.blocks = len(s.blocks)+1, slices.DeleteFunc(slices.Clone(s.all), func(b *block) bool { return !reached(b) })
		for _, b := range s.blocks {
			s.tables, s.pipelines = appendNew(s.tables, b.node.Writes...), appendNew(s.pipelines, b.pipeline.Name)
		}
	}
	for _, name := range s.tables {
		if writers := s.writers(name); len(writers) > 1 {
			s.passes++
			for _, b := range writers {
				s.pipelines = appendNew(s.pipelines, b.pipeline.Name)
			}
		}
	}
	return s, nil
}

// adoptQuarantine counts as an Ingest's the quarantine that it had once.
func (s *scope) adoptQuarantine(ctx context.Context, l *lake.Lake, name string) error {
	b, former := s.writers(name)[0], name+source.QuarantineSuffix
	if possible := lake.CheckTableName(former) == nil; !possible || len(b.Writes) > 1 || len(s.writers(former)) > 0 {
		return nil
	}
	_, snap, err := l.Latest(ctx, former)
	if snap != nil && snap.Schema.Equal(source.UnfitSchema) {
		b.Writes, b.node.Writes = append(slices.Clip(b.Writes), pipeline.Table{Name: former}), append(slices.Clip(b.node.Writes), former)
	}
	return err
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (s *scope) writers(name string) []*block {
	return slices.DeleteFunc(slices.Clone(s.all), func(b *block) bool { return !slices.Contains(b.node.Writes, name) })
}

func (s *scope) erasable(name string) bool {
	writers := s.writers(name)
	return len(writers) > 0 && !slices.ContainsFunc(writers, func(b *block) bool { return !b.Erasure.Ingests || b.ID != name || len(b.Writes[0].Key) == 0 })
}

// sources lists the tables that one is built from, and that are built from no other.
func (s *scope) sources(name string) (found []string) {
	seen := []string{name}
	for i := 0; i < len(seen); i++ {
		writers := s.writers(seen[i])
		if len(writers) == 0 {
			found = appendNew(found, seen[i])
		}
		for _, b := range writers {
			if seen = appendNew(seen, b.Reads...); b.Erasure.Ingests {
				found = appendNew(found, b.ID)
			}
		}
	}
	slices.Sort(found)
	return found
}

func (s *scope) refuse(name string) error {
	switch sources := s.sources(name); {
	case len(s.writers(name)) == 0:
		return fault.Usage.Errorf("no block of this binary writes %s, and only the table of an Ingest with a Key can be erased from: check its name", name)
	case len(sources) == 0 || slices.Equal(sources, []string{name}):
		return fault.Usage.Errorf("table %s is not the table of an Ingest with a Key, so erased rows could not be kept out of it: give the Ingest's Into a Key", name)
	default:
		return fault.Usage.Errorf("table %s is not the table of an Ingest, so erased rows would come back: erase them from its sources (%s)", name, strings.Join(sources, ", "))
	}
}

// check refuses what would stop the erasure halfway, and adds the pipelines of other binaries that write one of its tables.
func (e *erasure) check(ctx context.Context) error {
	for _, name := range slices.Concat(e.KeepPast, e.DropPast) {
		if !slices.ContainsFunc(e.blocks, func(b *block) bool { return b.ID == name && b.Erasure.Remembered != nil }) {
			return fault.Usage.Errorf("%s is not a table that follows %s and remembers past rows, so --keep-past and --drop-past cannot name it", name, e.Table)
		}
		if slices.Contains(e.KeepPast, name) && slices.Contains(e.DropPast, name) {
			return fault.Usage.Errorf("--keep-past and --drop-past both name %s", name)
		}
	}
	if _, err := e.runner.Latest(ctx, e.Table); err != nil {
		return err
	}
	for _, b := range e.blocks {
		if _, err := e.built(ctx, b); err != nil {
			return err
		}
	}
	for _, name := range e.tables {
		log, snap, err := e.runner.Lake.Latest(ctx, name)
		if err == nil {
			err = operate.CheckOwned(ctx, e.runner, log)
		}
		if err != nil {
			return err
		}
		if snap != nil && !e.runner.Lake.IsExternal(name) {
			writers, _ := position.Writers(snap.Txns)
			e.pipelines = appendNew(e.pipelines, writers...)
		}
	}
	return nil
}

// built reports whether a block has run before. It refuses one that has, and could not now.
func (e *erasure) built(ctx context.Context, b *block) (bool, error) {
	var missing []string
	for _, name := range slices.Concat(b.node.Writes, b.Reads) {
		if _, snap, err := e.runner.Lake.Latest(ctx, name); err != nil {
			return false, err
		} else if snap == nil {
			missing = append(missing, name)
		}
	}
	if len(b.Writes) > 0 && schema.Within(b.node.Writes, missing) {
		return false, nil
	}
	if at := slices.IndexFunc(b.Reads, func(name string) bool { return slices.Contains(missing, name) }); at >= 0 {
		return false, fault.Usage.Errorf("block %s reads %s, which does not exist yet: run the pipelines first", b.ID, b.Reads[at])
	}
	return true, nil
}

// inEnv calls work in a block's environment on the embedded engine, with its inputs at their latest versions and without its source.
func (e *erasure) inEnv(ctx context.Context, b *block, work func(*step.Env) error) error {
	node := b.node
	node.UsesSource = false
	inputs, err := e.runner.Pin(ctx, node, nil)
	if err != nil {
		return err
	}
	request := schedule.Request{Inputs: inputs, Options: schedule.Options{Engines: []string{schedule.DuckDB}}}
	return e.runner.InEnv(ctx, b.pipeline, node, request, &schedule.Result{}, work)
}

// open returns a table and its latest snapshot, which is nil if there is none.
func (e *erasure) open(ctx context.Context, ws *table.Workspace, name string) (opened, error) {
	log, snap, err := e.runner.Lake.Latest(ctx, name)
	if err != nil {
		return opened{}, err
	}
	return opened{ws.Open(name, log), snap}, nil
}
