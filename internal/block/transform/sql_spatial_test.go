package transform_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

func byID(name string, clusterBy ...string) pipeline.Table {
	return pipeline.Table{Name: name, Key: []string{"id"}, DeletionVectors: true, ClusterBy: clusterBy}
}

// ask is `atlas sql`. Its rows are in the query's order.
func ask(t *testing.T, l *harness.Lake, statement string) (lines []string) {
	t.Helper()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		return r.InWorkspace(t.Context(), func(ws *table.Workspace) error {
			rows, _, err := preview.Query(t.Context(), r, ws, statement)
			if err != nil {
				return err
			}
			return ws.Session.Query(t.Context(), rows, func(row []*string) error {
				var values []string
				for _, value := range row {
					values = append(values, *value)
				}
				lines = append(lines, strings.Join(values, "|"))
				return nil
			})
		})
	}))
	return lines
}

// scatter is a share that depends only on a row's id and the seed.
func scatter(seed int) string { return fmt.Sprintf("(hash(id, %d) %% 1000003 / 1000003)", seed) }

func TestSpatialJoinsOfStoredGeometriesEqualEveryPairTried(t *testing.T) {
	t.Parallel()
	// The shapes lie on both sides of the antimeridian, up to the pole.
	place := func(seed int) string {
		return fmt.Sprintf("ST_Point((350 + 20 * %s) %% 360 - 180, 80 + 10 * %s, 4326)", scatter(seed), scatter(seed+1))
	}
	queries := map[string]string{
		"inner": "SELECT p.id, z.id AS zone, p.shape FROM points p JOIN zones z ON ST_Within(p.shape, z.shape)%s",
		"left":  "SELECT z.id, count(p.id) AS n, ST_Extent(p.shape) AS extent FROM zones z LEFT JOIN points p ON ST_Covers(z.shape, p.shape)%s AND p.id %% 2 = z.id %% 2 GROUP BY 1",
		"semi":  "SELECT id FROM points p WHERE EXISTS (FROM zones z WHERE ST_DWithin_Meters(p.shape, z.shape, 500 * z.id)%s)",
		"anti":  "SELECT p.id FROM points p ANTI JOIN zones z ON ST_DWithin_Meters(z.shape, p.shape, 20000)%s",
		"self":  "SELECT a.id, ST_Union(b.shape) AS near FROM points a JOIN points b ON a.id < b.id AND ST_DWithin_Meters(a.shape, b.shape, 15000)%s GROUP BY 1",
	}
	l := harness.Of(t)
	for name, query := range queries {
		l.Pipelines[0].Blocks = append(l.Pipelines[0].Blocks, blocks.Transform{SQL: fmt.Sprintf(query, ""), Into: pipeline.Table{Name: "indexed." + name}, Incremental: true},
			// No index serves a condition in that form.
			blocks.Transform{SQL: fmt.Sprintf(query, " IS TRUE"), Into: pipeline.Table{Name: "tried." + name}})
	}
	for round := range 4 {
		if round != 1 {
			l.Put(byID("points"), fmt.Sprintf("SELECT id, CASE WHEN id = 7 THEN NULL WHEN id %% 9 = %d THEN %s ELSE %s END AS shape FROM range(%d) r(id)", round, place(round*10), place(1), 150+round))
		}
		if round != 2 {
			l.Put(byID("zones"), fmt.Sprintf("SELECT id, ST_Buffer_Meters(CASE WHEN id %% 5 = %d THEN %s ELSE %s END, 60000) AS shape FROM range(%d) r(id)", round, place(round*10+5), place(3), 16-round))
		}
		outcome := l.Run()
		for name := range queries {
			require.NotEmpty(t, l.Rows("tried."+name))
			require.Equal(t, l.Rows("tried."+name), l.Rows("indexed."+name), name)
			assert.Equal(t, round == 0, outcome.Block("indexed."+name).Strategy == step.Reconcile, "%s: %s", name, outcome.Block("indexed."+name).Reason)
		}
	}
	assert.Equal(t, []string{"4326|4326"}, ask(t, l, "SELECT DISTINCT ST_SRID(shape), ST_SRID(near) FROM indexed.inner, indexed.self"))
	ordered := "SELECT p.id, z.id FROM points p JOIN zones z ON ST_Intersects(p.shape, z.shape)%s ORDER BY ST_Y(p.shape) DESC, z.id"
	for _, limit := range []string{"", " LIMIT 5"} {
		assert.Equal(t, ask(t, l, fmt.Sprintf(ordered, " IS TRUE")+limit), ask(t, l, fmt.Sprintf(ordered, "")+limit))
	}
}

func TestSpatialChecksAndSidecars(t *testing.T) {
	t.Parallel()
	outside := check.SQL("outside every zone", "NOT EXISTS (FROM zones z WHERE ST_Contains(z.shape, points.shape))")
	l := harness.Of(t,
		blocks.Validate{From: "points", Into: byID("allowed"), MaxLoss: 1, Checks: []check.Check{outside, check.SQL("in the north", "ST_Y(shape) > 0")}},
		blocks.Sidecar{From: "points", Checks: []check.Check{outside}})
	l.Put(byID("points"), "SELECT id, ST_Point(id, id - 0.5, 4326) AS shape FROM range(4) r(id)")
	for _, c := range []struct {
		x       int
		allowed []string
	}{{1, []string{"2", "3"}}, {3, []string{"1", "2"}}} {
		l.Put(byID("zones"), fmt.Sprintf("SELECT 1 AS id, ST_Buffer(ST_Point(%d, %[1]d, 4326), 0.7) AS shape", c.x))
		assert.Equal(t, c.x == 1, l.Run().Block("allowed").Strategy == step.Reconcile)
		assert.Equal(t, c.allowed, l.Rows("allowed", "id"))
	}
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		found, err := operate.Sidecars(t.Context(), r, nil, schedule.Options{})
		assert.Contains(t, fmt.Sprint(found), `table points fails "outside every zone"`)
		return err
	}))
}

func TestASpatialChangeReadsOnlyTheRowGroupsNearIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const points = 620_000
	l := harness.Of(t, blocks.Transform{SQL: "SELECT p.id FROM points p JOIN zones z ON ST_Intersects(z.shape, p.shape)", Into: byID("inside")})
	l.Put(byID("points", "shape"), fmt.Sprintf("SELECT id, ST_Point(1 + %s, 1 + %s) AS shape FROM range(%d) r(id)", scatter(1), scatter(2), points))
	for round, corner := range []float64{1.1, 1.11, 1.12, 1.13} {
		zone := fmt.Sprintf("ST_MakeEnvelope(%v, 1.1, 1.15, 1.15)", corner)
		l.Put(byID("zones"), "SELECT 1 AS id, "+zone+" AS shape")
		if round == 3 {
			for name := range l.Files("indexes/points/") {
				l.Write("indexes/points/"+strings.TrimPrefix(name, "indexes/points/"), strings.Repeat("\x00", 32*6+4))
			}
		}
		result := l.Run().Block("inside")
		assert.Equal(t, ask(t, l, "SELECT count(*) FROM points WHERE ST_Intersects(shape, "+zone+")")[0], fmt.Sprint(len(l.Rows("inside"))))
		if round == 2 {
			assert.Less(t, result.RowsRead, int64(points/2))
		}
	}
}

func TestASideLargerThanTheMemoryIsIndexedInParts(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	l := harness.Of(t, blocks.Transform{SQL: "SELECT count(*) AS pairs, sum(a.id - b.id) AS apart FROM points a JOIN points b ON ST_DWithin(a.shape, b.shape, 1)", Into: pipeline.Table{Name: "pairs"}})
	l.Put(byID("points"), "SELECT id, ST_Point(id, 0) AS shape FROM range(200000) r(id)")
	l.Must(schedule.Options{Memory: "100MiB"})
	assert.Equal(t, []string{"599998|0"}, l.Rows("pairs"))
}

// loadPostGIS copies a table's id and shape.
func loadPostGIS(t *testing.T, db *pgx.Conn, l *harness.Lake, name string) {
	t.Helper()
	require.NoError(t, db.PgConn().Exec(t.Context(), "CREATE TABLE "+name+" (id bigint PRIMARY KEY, shape geometry)").Close())
	from, to := io.Pipe()
	go l.WithTable(name, func(ctx context.Context, table harness.Table) error {
		rows, err := table.Rows(ctx, table.Latest)
		if err == nil {
			err = table.Workspace.Session.Query(ctx, "SELECT id || chr(9) || hex(shape) FROM ("+rows+")", func(row []*string) error {
				_, err := fmt.Fprintln(to, *row[0])
				return err
			})
		}
		return to.CloseWithError(err)
	})
	_, err := db.PgConn().CopyFrom(t.Context(), from, "COPY "+name+" FROM STDIN")
	require.NoError(t, err)
}

func postGIS(t *testing.T) *pgx.Conn {
	db, err := pgx.Connect(t.Context(), testenv.PostGIS(t))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close(t.Context()) })
	return db
}

func pairsIn(t *testing.T, db *pgx.Conn, query string) []string {
	t.Helper()
	rows, _ := db.Query(t.Context(), query)
	pairs, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return slices.Sorted(slices.Values(pairs))
}

func TestPairsOfRealNavaidsAreThoseOfPostGIS(t *testing.T) {
	t.Parallel()
	deliveries := testenv.Shared(t, "ourairports")
	l := harness.Of(t,
		blocks.Ingest{From: source.CSV{Path: "navaids.csv.gz"}, Into: byID("delivered")},
		blocks.Transform{SQL: "SELECT id, ST_Point(longitude_deg, latitude_deg, 4326) AS shape FROM delivered", Into: byID("navaids")},
		blocks.Transform{
			SQL:  "SELECT a.id, b.id AS other FROM navaids a JOIN navaids b ON a.id < b.id AND ST_DWithin_Meters(a.shape, b.shape, 20000)",
			Into: pipeline.Table{Name: "pairs"},
		})
	for _, day := range []string{"2025-01-29", "2026-08-22"} {
		l.Source = filepath.Join(deliveries, day)
		strategy, db := l.Run().Block("pairs").Strategy, postGIS(t)
		loadPostGIS(t, db, l, "navaids")
		require.NoError(t, db.PgConn().Exec(t.Context(), "ALTER TABLE navaids ALTER shape TYPE geography; CREATE INDEX ON navaids USING gist (shape); SET jit = off").Close())
		want := pairsIn(t, db, "SELECT a.id || '|' || b.id FROM navaids a JOIN navaids b ON a.id < b.id AND ST_DWithin(a.shape, b.shape, 20000)")
		require.Greater(t, len(want), 1000)
		require.Equal(t, want, l.Rows("pairs"))
		t.Logf("%s: %d pairs, by %s", day, len(want), strategy)
	}
}

var spatialPoints = flag.Int("spatial-points", 20_000, "the points in TestWhatASpatialJoinCosts")

// docs/performance.md has its figures with a million points, from which size on it also checks the speed.
func TestWhatASpatialJoinCosts(t *testing.T) {
	points, db := *spatialPoints, postGIS(t)
	const join = "SELECT p.id, z.id AS zone FROM points p JOIN zones z ON ST_Contains(z.shape, p.shape)"
	l := harness.Of(t, blocks.Transform{SQL: join, Into: pipeline.Table{Name: "located", Key: []string{"id", "zone"}, DeletionVectors: true}})
	l.Env["ATLAS_DERIVE"] = ""
	place := func(seed int) string {
		return fmt.Sprintf("ST_Point(-60 + 120 * %s, -30 + 90 * %s, 4326)", scatter(seed), scatter(seed+1))
	}
	// Each zone is a star of 40 corners. Together they are about as large as the area, and overlap.
	zones := func(moved int) string {
		return fmt.Sprintf(`SELECT id, ST_MakePolygon(ST_MakeLine(list_transform(range(41), lambda i: ST_Point(
			ST_X(middle) + (0.3 + hash(id, i %% 40) %% 100 / 170) * cos(i %% 40 * pi() / 20), ST_Y(middle) + (0.3 + hash(id, i %% 40) %% 100 / 170) * sin(i %% 40 * pi() / 20), 4326)))) AS shape
			FROM (SELECT id, CASE WHEN id < %d THEN %s ELSE %s END AS middle FROM range(%d) r(id))`, 10*moved, place(5), place(3), points/100)
	}
	l.Put(byID("points"), fmt.Sprintf("SELECT id, %s AS shape FROM range(%d) r(id)", place(1), points))
	l.Put(byID("zones"), zones(0))
	loadPostGIS(t, db, l, "points")
	loadPostGIS(t, db, l, "zones")
	sql := func(statements string) { require.NoError(t, db.PgConn().Exec(t.Context(), statements).Close()) }
	sql("CREATE INDEX ON points USING gist (shape); CREATE INDEX ON zones USING gist (shape); SET jit = off; SET work_mem = '256MB'")
	sql("VACUUM ANALYZE")

	median := func(prepare func(round int), work func()) time.Duration {
		var times []time.Duration
		for round := range 3 {
			prepare(round + 1)
			started := time.Now()
			work()
			times = append(times, time.Since(started))
		}
		return slices.Sorted(slices.Values(times))[1].Round(time.Millisecond)
	}
	peer := median(func(int) { sql("DROP TABLE IF EXISTS located") }, func() { sql("CREATE UNLOGGED TABLE located AS " + join) })
	batch := median(func(int) {}, func() { l.Batch() })
	require.Equal(t, pairsIn(t, db, "SELECT id || '|' || zone FROM located"), l.Rows("located"))
	change := median(func(round int) { l.Put(byID("zones"), zones(round)) }, func() {
		result := l.Run().Block("located")
		t.Logf("%s, %+v in %v s", result.Strategy, result.Counts, result.Seconds)
	})
	moved := l.Rows("located")
	l.Batch()
	require.Equal(t, l.Rows("located"), moved)
	t.Logf("%d pairs: PostGIS %s, batch %s, moving 10 zones %s", len(moved), peer, batch, change)
	if points >= 1_000_000 {
		assert.LessOrEqual(t, batch, peer)
		assert.LessOrEqual(t, 5*change, batch)
	}
}
