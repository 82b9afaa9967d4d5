package run

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// checkSample refuses a pipeline's built-in sample for a lake that has real data, or is a branch of one.
func (r *Runner) checkSample(ctx context.Context, p *Pipeline) error {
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

// realSource returns a source other than the sample that some pipeline's last success or last run stored rows from, or "".
func realSource(ctx context.Context, l *lake.Lake) (string, error) {
	folders, err := l.Folders(ctx)
	if err != nil {
		return "", err
	}
	for _, folder := range folders {
		// A record that cannot be read tells nothing, and each Ingest still looks at its own table.
		success, _ := folder.LastSuccessfulRun(ctx)
		records := []schedule.Record{success}
		if ids, _ := folder.RunIDs(ctx, success.ID); len(ids) > 0 && ids[len(ids)-1] != success.ID {
			last, _ := folder.Run(ctx, ids[len(ids)-1])
			records = append(records, last)
		}
		for _, record := range records {
			ingested := slices.ContainsFunc(record.Blocks, func(b schedule.Result) bool { return b.Kind == "ingest" && len(b.Outputs) > 0 })
			if ingested && record.Source != "" && record.Source != schedule.SampleSource {
				return record.Source, nil
			}
		}
	}
	return "", nil
}
