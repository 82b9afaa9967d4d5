package run

import (
	"context"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// checkSample refuses a pipeline's built-in sample for a lake that has real data, or is a branch of one.
func (r *Runner) checkSample(ctx context.Context, p *Pipeline) error {
	if r.replay != nil {
		return nil
	}
	for l := r.Lake; ; {
		if !location.IsLocal(l.URI()) {
			return fault.Usage.Errorf("pipeline %s needs --source: its built-in sample is for local lakes only", p.Name)
		}
		source, err := realSource(ctx, l)
		if err != nil {
			return err
		}
		if source != "" {
			return fault.Usage.Errorf("pipeline %s needs --source: the lake %s has data from %s, so it does not get the built-in sample", p.Name, l.URI(), source)
		}
		b, err := l.Branch(ctx)
		if b != nil {
			l, err = l.At(ctx, b.Base)
		}
		if b == nil || err != nil {
			return err
		}
	}
}

// realSource returns a source other than the sample that some table holds rows from, or "".
func realSource(ctx context.Context, l *lake.Lake) (string, error) {
	folders, err := l.Folders(ctx)
	if err != nil {
		return "", err
	}
	for _, folder := range folders {
		manifests, err := folder.Manifests(ctx)
		if err != nil {
			return "", err
		}
		// A document that cannot be read tells nothing, and each Ingest still looks at its own table.
		for table, files := range manifests {
			for _, file := range files {
				origin, _, _ := lake.Load[lake.Origin](ctx, folder, file.Name)
				if origin.Source == "" {
					// The first release's manifests do not say.
					if record, _ := folder.LastSuccessfulRun(ctx); len(record.Block(table).Outputs) > 0 {
						origin.Source = record.Source
					}
				}
				if origin.Source != "" && origin.Source != schedule.SampleSource && origin.Source != lake.OwnOrigin {
					return origin.Source, nil
				}
			}
		}
	}
	return "", nil
}
