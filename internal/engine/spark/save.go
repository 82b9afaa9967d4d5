package spark

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/store"
)

const (
	// successMarker is what Spark leaves in a folder once the files of all committed tasks, and no others, are in it.
	successMarker = "_SUCCESS"
	footersAtOnce = 16
)

// output is Spark SQL to be written as Parquet.
type output struct {
	query       string
	partitionBy []string
	// rowsPerFile is 0 for no limit.
	rowsPerFile int64
	// kept is set for a table's files, which are worth a better compression.
	kept bool
}

type written struct {
	store.Info
	rows int64
}

// save has Spark write a new folder, and returns the files that have rows, in order. It removes the others.
func (s *session) save(ctx context.Context, folder store.Store, out output) ([]written, error) {
	options := map[string]string{
		"compression": "snappy", "parquet.writer.version": "PARQUET_1_0", "maxRecordsPerFile": fmt.Sprint(out.rowsPerFile),
		// With version 2, a task that fails can leave files behind.
		"mapreduce.fileoutputcommitter.algorithm.version": "1", "mapreduce.fileoutputcommitter.marksuccessfuljobs": "true",
	}
	if out.kept {
		options["compression"], options["parquet.compression.codec.zstd.level"] = "zstd", "1"
	}
	maps.Copy(options, localFiles)
	counted := fmt.Sprintf(`{"collectMetrics": {"name": %s, "input": %s, "metrics": %s}, "common": {"planId": %d}}`,
		quote(s.newName()), sqlRelation(out.query), sqlExpressions("count(*) AS rows"), s.names)
	command := fmt.Sprintf(`{"command": {"writeOperation": {"source": "parquet", "mode": "SAVE_MODE_ERROR_IF_EXISTS", `+
		`"path": %s, "partitioningColumns": %s, "options": %s, "input": %s}}}`,
		quote(hadoopPath(folder.URI())), array(sqltext.Map(out.partitionBy, quote)), object(options), counted)
	reported := int64(-1)
	err := s.client.execute(ctx, command, func(response message) error {
		for _, metrics := range response.children("observed_metrics") {
			if values := metrics.children("values"); len(values) == 1 && metrics.get("plan_id").Int() == int64(s.names) {
				reported = values[0].get("long").Int()
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	files, complete, err := collect(ctx, folder)
	if err != nil {
		return nil, err
	}
	var rows int64
	for _, f := range files {
		rows += f.rows
	}
	const remedy = "the driver, every executor and Atlas must see the same files there, so use a gs:// lake or a file system that they share"
	switch {
	case !complete:
		return nil, fmt.Errorf("%s lacks the mark of a finished job: %s", folder.URI(), remedy)
	case reported < 0:
		return nil, fmt.Errorf("the server at %s did not say how many rows it wrote: Atlas needs Spark 4", s.client.address)
	case reported != rows:
		return nil, fmt.Errorf("the cluster wrote %d rows, but the files in %s hold %d rows: run again; %s", reported, folder.URI(), rows, remedy)
	}
	return files, nil
}

func collect(ctx context.Context, folder store.Store) (files []written, complete bool, err error) {
	listed, err := folder.List(ctx, store.Range{})
	if err != nil {
		return nil, false, err
	}
	files = make([]written, len(listed))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(footersAtOnce)
	for i, info := range listed {
		complete = complete || info.Name == successMarker
		group.Go(func() (err error) {
			files[i].Info = info
			if !strings.HasPrefix(info.Name, "_") && strings.HasPrefix(path.Base(info.Name), "part-") {
				if files[i].rows, err = countRows(ctx, folder, info.Name); err != nil || files[i].rows > 0 {
					return err
				}
			}
			return folder.Delete(ctx, info.Name, store.Current)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, false, err
	}
	files = slices.DeleteFunc(files, func(f written) bool { return f.rows == 0 })
	slices.SortFunc(files, func(a, b written) int {
		return cmp.Or(strings.Compare(path.Dir(a.Name), path.Dir(b.Name)), cmp.Compare(task(a.Name), task(b.Name)),
			cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	return files, complete, nil
}

// task returns the first number in a name such as part-00012-JOB-c003.snappy.parquet. The second counts the task's files.
func task(name string) (number int) {
	_, _ = fmt.Sscanf(path.Base(name), "part-%d", &number)
	return number
}

func countRows(ctx context.Context, folder store.Store, name string) (int64, error) {
	ending, err := store.OpenEnding(ctx, folder, name)
	if err != nil {
		return 0, err
	}
	footer, err := parquet.ReadFooter(ending, ending.Size)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", store.URIOf(folder, name), err)
	}
	return footer.NumRows, nil
}
