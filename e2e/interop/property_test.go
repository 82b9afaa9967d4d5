package interop_test

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// peerReadsRandomTables tries so many seeds, or as many as ATLAS_TEST_TABLES says. The subtest's name is the seed.
func peerReadsRandomTables(t *testing.T, p *peer, usual int, more ...func(*testing.T, *peer, *randomTable)) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("ATLAS_TEST_TABLES"), strconv.Itoa(usual)))
	require.NoError(t, err)
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRandomTable(t, seed)
			r.write()
			r.check(p)
			for _, check := range more {
				check(t, p, r)
			}
		})
	}
}

// randomTable is a table with random columns, and what each of its versions should hold.
type randomTable struct {
	judge
	lake    *harness.Lake
	decl    pipeline.Table
	columns []string
	size    int
	// states holds the rows of each version, and feeds the changes that led to it.
	states, feeds []string
	restored      int
}

// newRandomTable takes the layout from the seed's low bits, so that a few seeds cover them all.
func newRandomTable(t *testing.T, seed int) *randomTable {
	partitioned, vectors := seed&1 != 0, seed&2 != 0
	g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	r := &randomTable{judge: newJudge(t), lake: harness.New(t), decl: pipeline.Table{Name: "random", Key: []string{"id"}, DeletionVectors: vectors}}
	types := slices.Clone(primitives)
	without := func(names ...string) {
		types = slices.DeleteFunc(types, func(p primitive) bool { return slices.Contains(names, p.name) })
	}
	// The types of a table settle its protocol, and which encodings it may have.
	switch seed % 3 {
	case 0:
		without("FLOAT", "DOUBLE")
	case 2:
		without("FLOAT", "DOUBLE", "INTEGER", "DATE")
	}
	if g.IntN(2) == 0 {
		without("TIMESTAMP")
	}
	r.columns, r.size = g.columns(types), 6000
	if partitioned {
		r.decl.PartitionBy, r.size = []string{"p", "q"}, 16
		for _, name := range r.decl.PartitionBy {
			p := types[g.IntN(len(types))]
			t.Logf("%s is %s", name, p.name)
			r.columns = append(r.columns, g.oneOf(p, p.extremes)+" AS "+name)
		}
	}
	return r
}

// rows evaluates the rows with ids from first on. v is an expression of id that stands for a row's revision.
func (r *randomTable) rows(first int, v string) string {
	rows, err := r.Materialize(r.t.Context(), fmt.Sprintf("SELECT id, v, %s FROM (SELECT id, (%s)::BIGINT AS v FROM range(%d, %d) AS r(id))",
		sqltext.List(r.columns), v, first, first+r.size))
	require.NoError(r.t, err)
	return parquetFile(r.save(rows.SQL))
}

// write takes the table through every way of writing.
func (r *randomTable) write() {
	first := r.rows(0, "0")
	none := "SELECT * FROM (" + first + ") WHERE FALSE"
	current := none
	commit := func(next string, work func(context.Context, harness.Table) error) {
		r.lake.WithTable(r.decl.Name, work)
		r.states, r.feeds, current = append(r.states, next), append(r.feeds, difference(current, next, len(r.feeds))), next
		require.EqualValues(r.t, len(r.states)-1, r.lake.Version(r.decl.Name))
	}
	put := func(next string, overwrite bool) {
		before, version := current, len(r.feeds)
		commit(next, func(ctx context.Context, t harness.Table) error { return t.Put(ctx, r.decl, next, overwrite) })
		if overwrite {
			r.feeds[version] = sqltext.UnionAll(difference(before, none, version), difference(none, next, version))
		}
	}
	put(first, false)
	put(r.rows(1, "0"), true)
	put(r.rows(2, "id % 3 = 0"), false)
	r.restored = len(r.states) - 1
	put(r.rows(3, "(id % 3 = 0)::INTEGER + 2 * (id % 5 = 0)::INTEGER"), false)
	put(sqltext.UnionAll(current, r.rows(r.size+3, "0")+" WHERE id < "+fmt.Sprint(r.size+19)), false)
	commit(current, func(ctx context.Context, t harness.Table) error {
		_, err := t.Compact(ctx, t.Latest, table.Thresholds{}, func(delta.File) bool { return true })
		return err
	})
	commit(r.states[r.restored], func(ctx context.Context, t harness.Table) error {
		restored, err := t.Log.Restore(ctx, int64(r.restored))
		if err != nil {
			return err
		}
		return t.Log.Checkpoint(ctx, restored)
	})
	r.restored = len(r.states) - 1
	put(r.rows(4, "id % 3 = 0 OR id % 7 = 0"), false)
}

// check has the peer read a copy of the lake: the last version through a checkpoint, an earlier one without, and the whole feed.
func (r *randomTable) check(p *peer) {
	copied := filepath.Join(r.t.TempDir(), "copy")
	atlas(r.t, "export", "lake", copied, "--lake", r.lake.URI)
	path := filepath.Join(copied, "tables", r.decl.Name)
	for _, version := range []int64{int64(len(r.states) - 1), int64(r.restored - 1)} {
		r.same(r.states[version], p.read(r.t, request{Op: "query", Table: path, SQL: "SELECT * FROM t", Version: &version}), fmt.Sprint("version ", version))
	}
	r.sameFeed(p.read(r.t, request{Op: "changes", Table: path}), "the feed")
}

// sameFeed compares a whole feed. A restore swaps files, so it also removes and adds rows that stay.
func (r *randomTable) sameFeed(feed, what string) {
	r.t.Helper()
	net := func(feed string) string {
		return fmt.Sprintf(`WITH f AS (%s), net AS (SELECT id, v, sum(IF(_change_type IN ('insert', 'update_postimage'), 1, -1)) AS n
				FROM f WHERE _commit_version = %[2]d GROUP BY ALL HAVING n <> 0)
			FROM f WHERE _commit_version <> %[2]d UNION ALL
			SELECT f.* REPLACE (n::VARCHAR AS _change_type) FROM f JOIN net USING (id, v) WHERE _commit_version = %[2]d`, feed, r.restored)
	}
	feed = "SELECT * EXCLUDE (_commit_timestamp) REPLACE (_commit_version::BIGINT AS _commit_version) FROM (" + feed + ")"
	r.same(net(sqltext.UnionAll(r.feeds...)), net(feed), what)
}

// pyarrowReadsTheFiles decodes what `atlas table` exports, and every Parquet file of the table, with Arrow's C++ reader.
func pyarrowReadsTheFiles(t *testing.T, p *peer, r *randomTable) {
	path := filepath.Join(r.lake.URI, "tables", r.decl.Name)
	decoded := func(files ...string) string { return p.read(t, request{Op: "decode", Table: path, Files: files}) }
	export := func(args ...string) string {
		out := filepath.Join(t.TempDir(), "out.parquet")
		atlas(t, append([]string{"table", "--out", out}, args...)...)
		return decoded(out)
	}
	r.same(r.states[len(r.states)-1], export("read", path), "the exported rows")
	r.sameFeed(export("changes", path, "--from", "0"), "the exported feed")

	byKind := map[string][]string{}
	require.NoError(t, filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if strings.HasSuffix(file, ".parquet") {
			kind, _, _ := strings.Cut(entry.Name(), "-")
			byKind[kind] = append(byKind[kind], file)
		}
		return err
	}))
	require.Len(t, byKind, 3, "data files, change files and a checkpoint")
	for kind, files := range byKind {
		r.same("SELECT * FROM read_parquet(["+sqltext.List(sqltext.Map(files, sqltext.Text))+"], hive_partitioning = false)", decoded(files...), kind)
	}
}
