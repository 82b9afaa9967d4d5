package spark_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark"
)

var ids = schema.Schema{{Name: "id", Type: schema.Of(schema.Long)}}

// filesIn lists a folder that may be changing.
func filesIn(dir string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func pathsOf(files []engine.File) []string {
	return sqltext.Map(files, func(f engine.File) string { return f.Path })
}

func TestCancellationStopsTheClustersWork(t *testing.T) {
	s, dir := remote(t), filepath.Join(t.TempDir(), "rows")
	// On each of the cluster's two cores, a task begins two files and then sleeps for ten minutes.
	slow, err := s.AdoptNative(t.Context(), "SELECT id FROM range(0, 6, 1, 2) WHERE reflect('java.lang.Thread', 'sleep', (id % 3 div 2) * 600000) IS NOT NULL")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil && len(filesIn(dir)) < 4 {
			time.Sleep(20 * time.Millisecond)
		}
		cancel()
	}()
	_, err = s.Write(ctx, slow, engine.Layout{Dir: dir, Columns: ids, FileSize: 1})
	require.ErrorIs(t, err, context.Canceled)
	assert.Eventually(t, func() bool { return len(filesIn(dir)) == 0 }, time.Minute, 20*time.Millisecond, "only a job that is aborted removes its files")

	soon, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	count, err := engine.Count(soon, s, "SELECT * FROM range(9) t(id) WHERE id > 1")
	require.NoError(t, err, "a job needs a core that is free")
	assert.EqualValues(t, 7, count)
}

func TestATaskThatIsRetriedWritesEachRowOnce(t *testing.T) {
	s, dir := remote(t), filepath.Join(t.TempDir(), "rows")
	// The first time that an executor meets row 25, with two files written, the task fails.
	property := rand.Text()
	flaky, err := s.AdoptNative(t.Context(), fmt.Sprintf("SELECT if(id = 25 AND reflect('java.lang.System', 'setProperty', '%s', 'met') = 'null', "+
		"raise_error('the first attempt'), id) AS id, reflect('java.lang.System', 'getProperty', '%[1]s') AS seen FROM range(0, 40, 1, 1)", property))
	require.NoError(t, err)
	columns := schema.Schema{ids[0], {Name: "seen", Type: schema.Of(schema.String)}}
	files, err := s.Write(t.Context(), flaky, engine.Layout{Dir: dir, Columns: columns, FileSize: 120})
	require.NoError(t, err)
	assert.Greater(t, len(files), 2)
	assert.ElementsMatch(t, pathsOf(files), filesIn(dir))
	rows, err := s.Scan(t.Context(), engine.Plain(columns, pathsOf(files)...))
	require.NoError(t, err)
	assert.Equal(t, []string{"40|780|40"}, lines(t, s, "SELECT count(*), sum(id), count_if(seen = 'met') FROM ("+rows+")"))
}

// The folder is changed between the end of Spark's job and the session's look at it.
func TestOnlyTheCommittedFilesOfAJobAreItsResult(t *testing.T) {
	cluster := toSpark(t)
	leave := func(name string, cut int) func(string) error {
		return func(part string) error {
			data, err := os.ReadFile(part)
			if err != nil {
				return err
			}
			path := filepath.Join(filepath.Dir(part), name)
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return err
			}
			return os.WriteFile(path, data[:len(data)-cut], 0o666)
		}
	}
	for name, c := range map[string]struct {
		disturb func(part string) error
		want    string
	}{
		"a lost executor's whole file":   {leave("_temporary/0/task_0/part-00000-a.parquet", 0), ""},
		"a lost executor's partial file": {leave("_temporary/0/_temporary/attempt_0/part-00000-a.parquet", 9), ""},
		"a task committed twice":         {leave("part-00000-a.parquet", 0), "hold 10 rows"},
		"a partial file committed":       {leave("part-00000-a.parquet", 9), "part-00000-a.parquet"},
		"a file out of sight":            {os.Remove, "hold 0 rows"},
		"a job not committed":            {func(part string) error { return os.Remove(filepath.Join(filepath.Dir(part), "_SUCCESS")) }, "must see the same files"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "rows")
			s := sessionOf(t, connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				cluster.ServeHTTP(w, r)
				for _, path := range filesIn(dir) {
					if executes(r) && strings.HasSuffix(path, ".parquet") {
						assert.NoError(t, c.disturb(path))
					}
				}
			})))
			files, err := s.Write(t.Context(), "SELECT * FROM range(5) t(id)", engine.Layout{Dir: dir, Columns: ids})
			if c.want != "" {
				require.ErrorContains(t, err, c.want)
				return
			}
			require.NoError(t, err)
			require.Len(t, files, 1)
			assert.EqualValues(t, 5, files[0].Rows)
			assert.Equal(t, pathsOf(files), filesIn(dir))
		})
	}
}

// A new session would have the cluster's time zone and settings.
func TestAServerThatLostTheSessionRunsNothing(t *testing.T) {
	s := remote(t)
	assert.Equal(t, []string{"1"}, lines(t, s, "SELECT 1"))
	spark.Estrange(s)
	_, err := table(t.Context(), s, "SELECT 1")
	assert.ErrorContains(t, err, "has restarted or ended the session")
}
