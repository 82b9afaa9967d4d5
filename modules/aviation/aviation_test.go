package aviation_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/modules/aviation"
)

var tables = []string{
	"bronze.runways", "bronze.frequencies", "bronze.navaids", "bronze.countries", "bronze.regions",
	"silver.runways", "silver.runways_quarantine", "gold.airfields", "gold.navaids",
}

// delivery is an entry of the data set's expected.json. One without tables must be rejected.
type delivery struct {
	Date   string `json:"delivery"`
	Tables map[string]struct {
		Rows                       int
		Inserted, Updated, Deleted *int64
	}
	dir string
}

func deliveries(t *testing.T) []delivery {
	t.Helper()
	root := testenv.Shared(t, "ourairports")
	data, err := os.ReadFile(filepath.Join(root, "expected.json"))
	require.NoError(t, err)
	var all []delivery
	require.NoError(t, json.Unmarshal(data, &all))
	require.Len(t, all, 7)
	for i := range all {
		all[i].dir = filepath.Join(root, all[i].Date)
	}
	return all
}

// digest stands for a table's rows, whatever their order.
func digest(l *harness.Lake, table string) string {
	return l.Rows(table, "count(*)", "sum(hash(t))")[0]
}

func versions(l *harness.Lake) map[string]int64 {
	found := map[string]int64{}
	for _, name := range tables {
		found[name] = l.Version(name)
	}
	return found
}

// replica stands for the rows of both replicated tables in PostgreSQL.
func replica(t *testing.T, url string) []string {
	t.Helper()
	db, err := sql.Open("pgx", url)
	require.NoError(t, err)
	defer db.Close()
	var digests []string
	for _, table := range []string{"airfields", "navaids"} {
		var one string
		require.NoError(t, db.QueryRow("SELECT count(*) || ' ' || md5(string_agg(t::text, '' ORDER BY t::text)) FROM "+table+" t").Scan(&one))
		digests = append(digests, one)
	}
	return digests
}

// load runs a delivery, and holds the result, the tables and their feeds to the expected counts.
func load(t *testing.T, l *harness.Lake, d delivery) harness.Outcome {
	t.Helper()
	l.Source = d.dir
	outcome := l.Run()
	for name, want := range d.Tables {
		assert.Equal(t, fmt.Sprint(want.Rows), l.Rows(name, "count(*)")[0], "%s, %s", d.Date, name)
		if want.Inserted == nil {
			continue
		}
		result := outcome.Block(name)
		assert.Equal(t, schedule.Counts{Inserted: *want.Inserted, Updated: *want.Updated, Deleted: *want.Deleted}, result.Counts, "%s, %s", d.Date, name)
		feed := map[string]int64{}
		for _, line := range l.Feed(name, result.Outputs[0].Before+1, result.Outputs[0].Version) {
			kind, _, _ := strings.Cut(line, "|")
			feed[kind]++
		}
		wanted := map[string]int64{"insert": *want.Inserted, "update_preimage": *want.Updated, "update_postimage": *want.Updated, "delete": *want.Deleted}
		maps.DeleteFunc(wanted, func(_ string, n int64) bool { return n == 0 })
		assert.Equal(t, wanted, feed, "%s, feed of %s", d.Date, name)
	}
	return outcome
}

func reject(t *testing.T, l *harness.Lake, d delivery) {
	t.Helper()
	l.Source = d.dir
	before, bookmarks := versions(l), l.Bookmarks("aviation")
	for _, batch := range []bool{false, true} {
		_, err := l.Try(schedule.Options{Batch: batch})
		assert.Equal(t, fault.Rejected, fault.Of(err))
		assert.ErrorContains(t, err, "table bronze.runways: the delivery (runways.csv.gz) has no rows and would empty it")
		assert.ErrorContains(t, err, "--allow-shrink bronze.runways")
	}
	assert.Equal(t, before, versions(l))
	assert.Equal(t, bookmarks, l.Bookmarks("aviation"))
}

func TestDeliveriesEqualBatchOnALocalLake(t *testing.T) {
	testenv.Slow(t)
	l := harness.New(t, aviation.Pipeline)
	url := testenv.Postgres(t)
	l.Env["ATLAS_REPLICA_URL"] = url
	for _, d := range deliveries(t) {
		if len(d.Tables) == 0 {
			before := replica(t, url)
			reject(t, l, d)
			assert.Equal(t, before, replica(t, url))
			continue
		}
		load(t, l, d)
		fresh := l.Twin()
		fresh.Env["ATLAS_REPLICA_URL"] = testenv.Postgres(t)
		fresh.Batch()
		for _, name := range tables {
			assert.Equal(t, digest(fresh, name), digest(l, name), "%s, %s", d.Date, name)
		}
		assert.Equal(t, replica(t, fresh.Env["ATLAS_REPLICA_URL"]), replica(t, url), d.Date)

		before := versions(l)
		for _, result := range l.Run().Runs[0].Blocks {
			assert.Equal(t, "unchanged", result.Strategy, "%s again, %s", d.Date, result.Block)
		}
		assert.Equal(t, before, versions(l))
	}
}

// upload copies a delivery to a bucket, and returns its URI. With encode, GCS is told that the gzipped files are.
func upload(t *testing.T, dir string, encode bool) string {
	t.Helper()
	bucket := storetest.StrictGCS(t)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		encoding := ""
		if encode && strings.HasSuffix(entry.Name(), ".gz") {
			encoding = "gzip"
		}
		bucket.Put(entry.Name(), []byte(storetest.ReadFile(t, filepath.Join(dir, entry.Name()))), encoding)
	}
	return bucket.URI
}

func TestDeliveriesOnGCS(t *testing.T) {
	testenv.Slow(t)
	l := harness.New(t, aviation.Pipeline)
	bucket := storetest.StrictGCS(t)
	l.URI, l.Env["ATLAS_REPLICA_URL"] = bucket.URI, testenv.Postgres(t)
	for i, d := range deliveries(t) {
		d.dir = upload(t, d.dir, i%2 == 1)
		bucket.Touch("")
		l.Env["ATLAS_CACHE"] = t.TempDir()
		if len(d.Tables) == 0 {
			reject(t, l, d)
		} else {
			load(t, l, d)
		}
	}
	assert.Equal(t, fmt.Sprint(l.Version("gold.airfields")), l.Bookmarks("aviation")["gold.airfields"])
	assert.Positive(t, bucket.Count(storetest.CutDownloads))
}

func TestBatchOverwritesAndCDCGoesOn(t *testing.T) {
	all := deliveries(t)
	l := harness.New(t, aviation.Pipeline)
	l.Source = all[5].dir
	l.Run()
	l.Write("pipelines/aviation/bookmarks/retired_table", "7")
	before := versions(l)

	outcome := l.Batch()
	assert.ElementsMatch(t, tables, outcome.Overwritten)
	bookmarks := map[string]string{}
	for name, version := range versions(l) {
		assert.Equal(t, before[name]+1, version, name)
		if !slices.Contains([]string{"bronze.regions", "silver.runways_quarantine"}, name) {
			bookmarks[name] = fmt.Sprint(version)
		}
	}
	assert.Equal(t, bookmarks, l.Bookmarks("aviation"))

	// The next day changes 8 runways.
	outcome = load(t, l, all[6])
	airfields := outcome.Block("gold.airfields")
	assert.Equal(t, "totals", airfields.Strategy)
	assert.Equal(t, "unchanged", outcome.Block("gold.navaids").Strategy)

	// That run built the state, so taking the change back reads only the changed runways.
	l.Source = all[5].dir
	assert.LessOrEqual(t, l.Run().Block("gold.airfields").RowsRead, int64(16))

	// Codes that look like numbers or like a missing value.
	assert.Contains(t, l.Rows("bronze.regions", "code", "local_code"), "AD-02|02")
	assert.Contains(t, l.Rows("bronze.countries", "code", "name"), "NA|Namibia")
	assert.Contains(t, l.Rows("bronze.countries", "code", "continent"), "CA|NA")
	assert.Contains(t, l.Rows("silver.runways", "DISTINCT le_ident"), "09")
}
