package interop_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

const (
	writers     = 8
	commitsEach = 25
)

// writeSlice runs a pipeline again and again. Each delivery has one more row, and another value in row 0.
func writeSlice(lake, name, layout string) (err error) {
	ctx, o := context.Background(), schedule.Options{Lake: lake, Source: "."}
	r, err := run.New(ctx, run.Config{Options: o, Pipelines: []pipeline.Pipeline{{Name: name, Blocks: []pipeline.Block{blocks.Ingest{
		From: source.CSV{Path: "rows.csv"},
		Into: pipeline.Table{
			Name: "shared", Key: []string{"owner", "id"}, PartitionBy: []string{"owner"}, DeletionVectors: layout == "vectors",
			Slice: pipeline.Slice{Column: "owner", Values: []string{name}},
		},
	}}}}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	rows := "owner,id,v\n"
	for i := 1; i <= commitsEach; i++ {
		rows += fmt.Sprintf("%s,%d,%d\n", name, i, i)
		if err := os.WriteFile("rows.csv", fmt.Appendf(nil, "%s%s,0,%d\n", rows, name, i), 0o666); err != nil {
			return err
		}
		summary, err := r.Run(ctx, nil, o, schedule.Silent{})
		if err := errors.Join(err, summary.Err()); err != nil {
			return err
		}
		// Reconciling would hide a lost commit by putting its rows back.
		if result := summary.Runs[0].Blocks[0]; i > 1 && result.Counts != (schedule.Counts{Inserted: 1, Updated: 1}) {
			return fmt.Errorf("run %d of %s made the change %+v", i, name, result.Counts)
		}
	}
	return nil
}

func TestProcessesWithTheirOwnSlicesLoseNothing(t *testing.T) {
	testenv.Slow(t)
	for _, c := range []struct{ name, lake, layout string }{
		{"local", filepath.Join(t.TempDir(), "lake"), "vectors"},
		{"GCS", storetest.GCS(t), "copy-on-write"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var group errgroup.Group
			var rows, feed []string
			for w := range writers {
				name := fmt.Sprint("writer", w)
				cmd := play(t, "writer", c.lake, name, c.layout)
				group.Go(func() error {
					if out, err := cmd.CombinedOutput(); err != nil {
						return fmt.Errorf("%s: %w: %s", name, err, out)
					}
					return nil
				})
				row := func(id, v int) string { return fmt.Sprintf("%s|%d|%d", name, id, v) }
				rows, feed = append(rows, row(0, commitsEach)), append(feed, "insert|"+row(0, 1))
				for i := 1; i <= commitsEach; i++ {
					rows, feed = append(rows, row(i, i)), append(feed, "insert|"+row(i, i))
					if i > 1 {
						feed = append(feed, "update_preimage|"+row(0, i-1), "update_postimage|"+row(0, i))
					}
				}
			}
			require.NoError(t, group.Wait())
			l := harness.New(t)
			l.URI = c.lake
			assert.ElementsMatch(t, rows, l.Rows("shared"))
			assert.ElementsMatch(t, feed, l.Feed("shared", 0, l.Version("shared")))
			assert.GreaterOrEqual(t, l.Version("shared"), int64(writers*commitsEach-1))
		})
	}
}
