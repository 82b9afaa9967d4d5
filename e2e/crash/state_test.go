package crash

import (
	"context"
	"database/sql"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
)

// replicas has the query that reads each database target.
var replicas = map[string]string{
	"database:items": "SELECT id || '|' || size FROM items",
	"database:bins":  "SELECT CAST(bin AS text) FROM bins",
}

// state is all that a lake's users can see.
type state struct {
	// rows has the lines of each table and target.
	rows map[string][]string
	// net sums each table's feed above some version, by row. moves counts how often it adds ("+") and removes ("-") each.
	net, moves map[string]map[string]int
	versions   map[string]int64
}

// state reads the lake, with the feeds above the given versions. It requires every bookmark to be at its table's
// latest version, and every target to equal its table.
func (w *world) state(since map[string]int64) state {
	w.t.Helper()
	s := state{rows: map[string][]string{}, net: map[string]map[string]int{}, moves: map[string]map[string]int{}, versions: map[string]int64{}}
	w.with(func(ctx context.Context, r *run.Runner) error {
		return r.InWorkspace(ctx, func(ws *table.Workspace) error {
			for _, p := range r.Graph.Pipelines {
				for _, name := range p.Writes() {
					from := int64(0)
					if version, ok := since[name]; ok {
						from = version + 1
					}
					if err := s.read(ctx, r, ws, name, from); err != nil {
						return err
					}
				}
				bookmarks := w.Bookmarks(p.Name)
				for _, name := range p.Reads() {
					require.Equal(w.t, strconv.FormatInt(s.versions[name], 10), bookmarks[name], "the bookmark of %s", name)
				}
				for _, n := range p.Blocks {
					if len(n.Writes) == 0 {
						s.rows[n.ID] = w.target(n.ID)
						require.Equal(w.t, s.rows[n.Reads[0]], s.rows[n.ID], "%s against its table", n.ID)
					}
				}
			}
			return nil
		})
	})
	return s
}

func (s state) read(ctx context.Context, r *run.Runner, ws *table.Workspace, name string, from int64) error {
	log, err := r.Lake.Table(ctx, name)
	if err != nil {
		return err
	}
	snap, err := log.Latest(ctx)
	if err != nil {
		return err
	}
	t := ws.Open(name, log)
	rows, err := t.Rows(ctx, snap)
	if err != nil {
		return err
	}
	s.versions[name], s.net[name], s.moves[name] = snap.Version, map[string]int{}, map[string]int{}
	if s.rows[name], err = harness.Lines(ctx, ws.Session, rows); err != nil || from > snap.Version {
		return err
	}
	feed, err := t.Feed(ctx, from, snap.Version)
	if err != nil {
		return err
	}
	lines, err := harness.Lines(ctx, ws.Session, sqltext.Project(feed.SQL, append([]string{table.ChangeType}, feed.Schema.Names()...)))
	for _, line := range lines {
		if kind, row, _ := strings.Cut(line, "|"); kind == "insert" || kind == "update_postimage" {
			s.net[name][row]++
			s.moves[name]["+"+row]++
		} else {
			s.net[name][row]--
			s.moves[name]["-"+row]++
		}
	}
	maps.DeleteFunc(s.net[name], func(_ string, n int) bool { return n == 0 })
	return err
}

func (w *world) database() *sql.DB {
	driver, address := "pgx", w.Env[replicaURL]
	if address == "" {
		driver, address = "sqlite3", filepath.Join(w.URI, "replica.sqlite")
	}
	db, err := sql.Open(driver, address)
	require.NoError(w.t, err)
	return db
}

// column returns the sorted values of a query on the replica's database.
func (w *world) column(query string) []string {
	w.t.Helper()
	db := w.database()
	defer db.Close()
	rows, err := db.QueryContext(w.t.Context(), query)
	require.NoError(w.t, err)
	defer rows.Close()
	lines := []string{}
	for rows.Next() {
		var line string
		require.NoError(w.t, rows.Scan(&line))
		lines = append(lines, line)
	}
	require.NoError(w.t, rows.Err())
	slices.Sort(lines)
	return lines
}

func (w *world) exec(statements string) {
	w.t.Helper()
	db := w.database()
	defer db.Close()
	_, err := db.ExecContext(w.t.Context(), statements)
	require.NoError(w.t, err)
}

func (w *world) target(id string) []string {
	if query, ok := replicas[id]; ok {
		return w.column(query)
	}
	got, err := readReceived(w.Env[receiverURL])
	require.NoError(w.t, err)
	return slices.Sorted(maps.Values(got.Rows))
}

// matches requires the rows and net feeds of the clean states, which all have the same.
// With exact, no row may have been added or removed more often than in one of them.
func (w *world) matches(got state, exact bool, what string, clean ...state) {
	w.t.Helper()
	require.Equal(w.t, clean[0].rows, got.rows, "the rows, %s", what)
	require.Equal(w.t, clean[0].net, got.net, "the net feeds, %s", what)
	for name, moves := range got.moves {
		same := slices.ContainsFunc(clean, func(c state) bool { return maps.Equal(c.moves[name], moves) })
		require.True(w.t, same || !exact, "the feed of %s is no clean run's, %s:\n%v\nagainst\n%v", name, what, moves, clean[0].moves[name])
	}
}

// equalsFresh requires the rows of a lake that is built from the same source in one batch run.
func (w *world) equalsFresh() {
	w.t.Helper()
	fresh := newWorld(w.t, w.Pipelines...)
	fresh.Source = w.Source
	fresh.Batch()
	want, got := fresh.state(nil), w.state(nil)
	require.Equal(w.t, want.rows, got.rows)
	require.Equal(w.t, want.net, got.net, "the whole feeds add up to the rows")
}
