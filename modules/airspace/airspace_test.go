package airspace_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/modules/airspace"
	"github.com/atlas/atlas/modules/aviation"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

const (
	airfields = "airspace-airfields"
	noFly     = "airspace-no-fly"
	target    = "database:airspace"
)

func sampleLake(t *testing.T) *harness.Lake {
	t.Helper()
	l := harness.New(t, aviation.Pipeline, airspace.Airfields, airspace.NoFly)
	require.NoError(t, os.CopyFS(l.Source, aviation.Pipeline.Sample))
	require.NoError(t, os.CopyFS(l.Source, airspace.NoFly.Sample))
	return l
}

func edit(t *testing.T, l *harness.Lake, name, old, changed string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(l.Source, name))
	require.NoError(t, err)
	require.Contains(t, string(content), old)
	l.Deliver(name, strings.ReplaceAll(string(content), old, changed))
}

func requireVerified(t *testing.T, l *harness.Lake, names ...string) {
	t.Helper()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		v, err := operate.Verify(t.Context(), r, names, l.Options(schedule.Options{}), table.DefaultTolerance)
		require.NotEmpty(t, v.Findings)
		for _, f := range v.Findings {
			require.Equal(t, step.Equal, f.Verdict, "%s: %s", f.Target, f.Reason)
		}
		return err
	}))
}

func filesOfSlice(l *harness.Lake, kind string) (paths []string) {
	for _, f := range l.Snapshot("gold.airspace").Files {
		if *f.PartitionValues["kind"] == kind {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

func TestBothModesIntoPostGIS(t *testing.T) {
	l := sampleLake(t)
	l.Env["ATLAS_REPLICA_URL"] = testenv.PostGIS(t)
	db, err := pgx.Connect(t.Context(), l.Env["ATLAS_REPLICA_URL"])
	require.NoError(t, err)
	defer db.Close(t.Context())
	zonesAt := func(longitude, latitude float64) []string {
		rows, _ := db.Query(t.Context(), `SELECT kind || ': ' || name || ' up to ' || (ceiling->>'value') FROM airspace
			WHERE ST_Contains(geometry, ST_SetSRID(ST_Point($1, $2), 4326)) AND ST_IsValid(geometry) ORDER BY 1`, longitude, latitude)
		names, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		return names
	}
	l.Run()
	require.Equal(t, []string{"airfield: XA02 02/20 up to 2000"}, zonesAt(7.41, 46.5))
	require.Equal(t, []string{"no_fly: Example bird reserve up to 600"}, zonesAt(7.05, 46.87))
	require.Empty(t, zonesAt(7.10, 46.87), "the reserve has a hole")

	edit(t, l, "runways.csv", "02,46.5000,7.4000,2100,20,,20,46.5085,7.4045", "02,46.8700,7.0500,2100,20,,20,46.8785,7.0545")
	edit(t, l, "no-fly.geojson", `"value": 600`, `"value": 900`)
	outcome := l.Run()
	require.Equal(t, "rows", outcome.Runs[1].Blocks[0].Strategy)
	require.Equal(t, "upsert", outcome.Block(target).Strategy)
	require.Equal(t, schedule.Counts{Updated: 1}, outcome.Block(target).Counts)
	both := []string{"airfield: XA02 02/20 up to 2000", "no_fly: Example bird reserve up to 900"}
	require.Equal(t, both, zonesAt(7.05, 46.87))
	require.Empty(t, zonesAt(7.41, 46.5))

	rows := l.Rows("gold.airspace")
	for name, other := range map[string]string{airfields: "no_fly", noFly: "airfield"} {
		untouched := filesOfSlice(l, other)
		require.NotEmpty(t, untouched)
		require.Contains(t, l.Batch(name).Overwritten, "gold.airspace")
		require.ElementsMatch(t, untouched, filesOfSlice(l, other))
		require.Equal(t, rows, l.Rows("gold.airspace"))
		require.Equal(t, both, zonesAt(7.05, 46.87))
	}
	for _, run := range l.Run(airfields, noFly).Runs {
		for _, block := range run.Blocks {
			require.Equal(t, step.Unchanged, block.Strategy, "%s of %s", block.Block, run.Pipeline)
		}
	}
	requireVerified(t, l, airfields, noFly)
}

func TestConflictsAreThoseThatPostGISFinds(t *testing.T) {
	l := sampleLake(t)
	l.Pipelines = append(l.Pipelines, airspace.Conflicts)
	l.Env["ATLAS_REPLICA_URL"] = testenv.PostGIS(t)
	db, err := pgx.Connect(t.Context(), l.Env["ATLAS_REPLICA_URL"])
	require.NoError(t, err)
	defer db.Close(t.Context())
	check := func(strategy string, count int) {
		require.Equal(t, strategy, l.Run().Block("gold.airspace_conflicts").Strategy)
		rows, _ := db.Query(t.Context(), `SELECT concat_ws('|', a.name, n.name, round(ST_Area(ST_Intersection(a.geometry, n.geometry)::geography) / 1e4))
			FROM airspace a JOIN airspace n ON a.kind = 'airfield' AND n.kind = 'no_fly' AND ST_Intersects(a.geometry, n.geometry)`)
		want, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		require.Len(t, want, count)
		require.ElementsMatch(t, want, l.Rows("gold.airspace_conflicts", "airfield", "no_fly", "round(square_km * 100)::INT"))
	}
	check("reconcile", 1)
	edit(t, l, "runways.csv", "02,46.5000,7.4000,2100,20,,20,46.5085,7.4045", "02,46.8700,7.0700,2100,20,,20,46.8785,7.0745")
	check("join", 2)
}

func TestTheJoinInTheManual(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "spatial.md"))
	require.NoError(t, err)
	fenced := regexp.MustCompile("(?s)```sql\n(.*?)```\n\n```text\n[^\n]*\n(.*?)\n```").FindStringSubmatch(string(page))
	l := sampleLake(t)
	l.Pipelines = append(l.Pipelines, pipeline.Pipeline{Name: "manual", Blocks: []pipeline.Block{blocks.Transform{SQL: fenced[1], Into: pipeline.Table{Name: "near"}, Incremental: true}}})
	l.Run()
	require.Equal(t, strings.Split(strings.ReplaceAll(fenced[2], ",", "|"), "\n"), l.Rows("near"))
}

func TestPipelinesRunAtOnce(t *testing.T) {
	testenv.Slow(t)
	for name, url := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgis": testenv.PostGIS} {
		t.Run(name, func(t *testing.T) {
			l := sampleLake(t)
			l.Env["ATLAS_REPLICA_URL"] = url(t)
			l.Run("aviation")
			for _, batch := range []bool{false, true} {
				var group errgroup.Group
				for _, name := range []string{airfields, noFly} {
					group.Go(func() error {
						_, err := l.Try(schedule.Options{Batch: batch}, name)
						return err
					})
				}
				require.NoError(t, group.Wait())
				requireVerified(t, l, airfields, noFly)
				require.Len(t, l.Rows("gold.airspace"), 7+3)
			}
		})
	}
}

// The other pipeline may load its later version between this one's commit and its load.
func TestAReplicaThatTheOtherPipelineHasTakenFurtherIsNoFailure(t *testing.T) {
	l := sampleLake(t)
	early := l.Run().Runs[1].Blocks[0].Refs()
	for batch, strategy := range map[bool]string{false: step.Unchanged, true: "replace"} {
		require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
			response, err := r.Execute(t.Context(), schedule.Request{
				Step: schedule.Block, Pipeline: airfields, Block: target, Inputs: early, Options: l.Options(schedule.Options{Batch: batch}),
			})
			require.Nil(t, response.Error)
			require.Equal(t, strategy, response.Result.Strategy)
			return err
		}))
		require.Equal(t, step.Unchanged, l.Run(noFly).Block(target).Strategy)
	}
	requireVerified(t, l, airfields, noFly)
}

func TestAnInvalidUpdateLiftsNoRestriction(t *testing.T) {
	sample, err := fs.ReadFile(airspace.NoFly.Sample, "no-fly.geojson")
	require.NoError(t, err)
	lake := pipelinetest.New(t, airspace.NoFly)
	lake.Deliver("zones.geojson", string(sample))
	lake.Run()
	good := lake.Rows("gold.airspace")
	require.Len(t, good, 3)

	lake.Deliver("zones.geojson", strings.NewReplacer(
		"[8.29, 47.12], [8.25, 47.12]", "[8.25, 47.12], [8.30, 47.13]",
		`"value": 600`, `"value": -5`,
		`"unit": "FL"`, `"unit": "furlong"`,
		`"Polygon", "coordinates": [[[16.20, -23.40], [16.70, -23.30], [16.40, -22.95], [16.20, -23.40]]]`, `"Point", "coordinates": [16.2, -23.4]`,
	).Replace(string(sample)))
	lake.Run()
	require.Equal(t, good, lake.Rows("gold.airspace"))
	require.Equal(t, []string{
		"Example bird reserve|[ceiling is above floor]",
		"Example firing range|[geometry is an area, ceiling is an altitude]",
		"Example power station|[geometry is a valid geometry]",
	}, lake.Rows("SELECT name, _reasons FROM silver.no_fly_quarantine"))
	lake.AssertEqualsBatch()
}

func TestZonesOfRealRunways(t *testing.T) {
	testenv.Slow(t)
	deliveries := testenv.Shared(t, "ourairports")
	l := harness.New(t, aviation.Pipeline, airspace.Airfields)
	l.Env["ATLAS_REPLICA_URL"] = testenv.PostGIS(t)
	l.Must(schedule.Options{Source: filepath.Join(deliveries, "2025-09-01")}, "aviation", airfields)
	result := l.Must(schedule.Options{Source: filepath.Join(deliveries, "2026-08-21")}, "aviation", airfields).Block("gold.airspace")
	require.Equal(t, "rows", result.Strategy)
	require.Positive(t, result.Updated)
	requireVerified(t, l, airfields)

	db, err := pgx.Connect(t.Context(), l.Env["ATLAS_REPLICA_URL"])
	require.NoError(t, err)
	defer db.Close(t.Context())
	var zones, invalid int
	var heathrow []string
	require.NoError(t, db.QueryRow(t.Context(), `SELECT count(*), count(*) FILTER (WHERE NOT ST_IsValid(geometry)),
		array_agg(name ORDER BY name) FILTER (WHERE ST_Contains(geometry, ST_SetSRID(ST_Point(-0.4543, 51.47), 4326))) FROM airspace`).Scan(&zones, &invalid, &heathrow))
	require.Greater(t, zones, 10_000)
	require.Zero(t, invalid)
	require.Subset(t, heathrow, []string{"EGLL 09L/27R", "EGLL 09R/27L"})
}
