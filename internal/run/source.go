package run

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/table"
)

// SourceLabel says where a pipeline's files come from, or "" if it reads none.
func (r *Runner) SourceLabel(ctx context.Context, p *Pipeline, o schedule.Options) (string, error) {
	switch {
	case !slices.ContainsFunc(p.Nodes.Blocks, func(n schedule.Node) bool { return n.UsesSource }):
		return "", nil
	case o.Source != "":
		s, err := backend.Open(ctx, o.Source)
		if err != nil {
			return "", fmt.Errorf("--source: %w", err)
		}
		if location.IsLocal(s.URI()) {
			if info, err := os.Stat(s.URI()); err != nil || !info.IsDir() {
				return "", fault.Usage.Errorf("--source: %s is not a folder", s.URI())
			}
		}
		return s.URI(), nil
	case p.Sample == nil:
		return "", fault.Usage.Errorf("pipeline %s reads files: say where they are with --source", p.Name)
	default:
		return schedule.SampleSource, r.checkSample(ctx, p)
	}
}

// sourceRoot returns the root of a block's files, unpacking the sample if that is the source.
func (r *Runner) sourceRoot(ctx context.Context, p *Pipeline, o schedule.Options, ws *table.Workspace) (root string, sample bool, _ error) {
	label, err := r.SourceLabel(ctx, p, o)
	if err != nil || label != schedule.SampleSource {
		return label, false, err
	}
	dir := ws.NewPath()
	return dir, true, os.CopyFS(dir, p.Sample)
}

// WithSourceIfAny lets a block that only looks do without the source, where none is given and there is no sample.
func (r *Runner) WithSourceIfAny(ctx context.Context, c *Pipeline, node schedule.Node, o schedule.Options) schedule.Node {
	if _, err := r.SourceLabel(ctx, c, o); err != nil && o.Source == "" {
		node.UsesSource = false
	}
	return node
}
