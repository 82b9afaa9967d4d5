package run

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/pipeline"
)

// declaredNames returns the tables that the binary writes or places outside the lake, each with its former names.
func (c catalog) declaredNames() (map[string][]string, error) {
	var tables []pipeline.Table
	pipelines, _ := c.Choose(nil)
	for _, p := range pipelines {
		tables = append(tables, slices.Concat(p.Writes...)...)
		for _, t := range p.Tables {
			if t.URI != "" {
				tables = append(tables, t)
			} else if len(t.Formerly) > 0 {
				return nil, fmt.Errorf("pipeline %s: the input %s has Formerly: that belongs on the block that writes it, and readers need only the new name", p.Name, t.Name)
			}
		}
	}
	declared, renamed := map[string][]string{}, map[string]string{}
	for _, t := range tables {
		declared[t.Name] = append(declared[t.Name], t.Formerly...)
		for _, former := range t.Formerly {
			if err := lake.CheckTableName(former); err != nil {
				return nil, fmt.Errorf("table %s: its Formerly: %w", t.Name, err)
			}
			if former == t.Name {
				return nil, fmt.Errorf("table %s: its Formerly lists its own name: list only the earlier ones", t.Name)
			}
			if other := renamed[former]; other != "" && other != t.Name {
				return nil, fmt.Errorf("the tables %s and %s both have %s in Formerly: only one can be that table", other, t.Name, former)
			}
			renamed[former] = t.Name
		}
	}
	for _, former := range slices.Sorted(maps.Keys(renamed)) {
		if _, ok := declared[former]; ok {
			return nil, fmt.Errorf("%[1]s is declared, and is in the Formerly of %[2]s: rename it everywhere; "+
				"for a new table of that name, run the rename first, and then take it out of Formerly", former, renamed[former])
		}
		for _, p := range pipelines {
			if slices.Contains(p.Uses(), former) {
				return nil, readsFormer(p.Name, former, renamed[former])
			}
		}
	}
	return declared, nil
}

// readsFormer is an error because the graph goes by names, and would not put the reader after the writer.
func readsFormer(pipeline, former, current string) error {
	return fault.Usage.Errorf("pipeline %s reads %s, which has been renamed: read %s, which recomputes nothing", pipeline, former, current)
}

// Uses lists the tables that the pipeline's blocks and sidecars read or write.
func (p *Pipeline) Uses() []string {
	tables := slices.Concat(p.Nodes.Reads(), p.Nodes.Writes())
	for _, s := range p.Sidecars {
		tables = append(tables, s.Spec().Reads...)
	}
	return tables
}

// settleNames stores the declared renames before a pipeline's blocks write anything, unless it uses a name that it may not.
func (r *Runner) settleNames(ctx context.Context, p *Pipeline) error {
	names, err := r.Lake.Names(ctx)
	if err != nil {
		return err
	}
	for _, name := range p.Nodes.Writes() {
		if err := names.CheckWritable(name); err != nil {
			return err
		}
		if _, err := r.Lake.Table(ctx, name); err != nil && (len(r.declared[name]) > 0 || names.Dropping(name)) {
			return err
		}
	}
	for _, name := range p.Nodes.Reads() {
		if current := names.Current(name); current != name && r.Writer(current) != "" {
			return readsFormer(p.Name, name, current)
		}
	}
	return r.Lake.SaveNames(ctx)
}
