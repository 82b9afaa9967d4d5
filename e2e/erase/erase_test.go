package erase

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/erase"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

func others(rows []string) []string {
	return slices.DeleteFunc(rows, func(row string) bool { return strings.Contains(row, marker) })
}

func TestNothingIsLeftAndNothingComesBack(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"folder", "bucket"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			l := world(t)
			if place == "bucket" {
				l.URI, l.Env["ATLAS_REPLICA_URL"] = storetest.GCS(t), "sqlite:"+filepath.Join(l.Env["ATLAS_CACHE"], "replica.db")
			}
			live(t, l)
			traces := strings.Join(l.Traces(marker), "\n")
			for _, kind := range []string{"_change_data", "_delta_log", "people_quarantine", "good_quarantine", "cities_history", "name=", "state/", "reports/", "runs/", "replica"} {
				require.Contains(t, traces, kind)
			}
			past, untouchedCity := others(l.Rows("people_history")), l.Rows("cities_history")[len(l.Rows("cities_history"))-1]

			before := l.Files("")
			rehearsal, err := try(t, l, erase.Request{Where: byName, DryRun: true})
			require.NoError(t, err)
			require.Equal(t, before, l.Files(""))

			receipt := forget(t, l, byName)
			require.Empty(t, l.Traces(marker))
			require.Equal(t, []int64{1, 1}, []int64{rehearsal.Keys, receipt.Keys})
			require.Len(t, rehearsal.Tables, len(receipt.Tables))
			text, err := json.Marshal(receipt)
			require.NoError(t, err)
			require.NotContains(t, string(text), marker)
			require.Equal(t, past, l.Rows("people_history"))
			require.Contains(t, l.Rows("cities_history"), untouchedCity)
			verify(t, l)
			require.Equal(t, []string{"unchanged"}, strategies(l.Run()))

			l.Deliver("people.csv", crowd(3, person("g", "c2", "40"), person("h", "c2", "41"), person("i", "c2", "old")))
			require.NotContains(t, strategies(l.Run()), "reconcile")
			verify(t, l)
			l.Batch()
			require.Empty(t, l.Traces(marker))
			require.Len(t, l.Rows("people"), 6)
		})
	}
}

func TestKeysAreFoundInThePast(t *testing.T) {
	t.Parallel()
	for name, remembered := range map[string]bool{"old files": false, "history alone": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := harness.Of(t, people())
			if remembered {
				l.Use(people(), history("people"))
			}
			for _, lines := range [][]string{{person("a", "c0", "1"), "q,q,c0,1"}, {person("b", "c0", "1"), "q,q,c0,1"}, {"q,q,c0,1"}} {
				l.Deliver("people.csv", crowd(0, lines...))
				l.Run()
			}
			if remembered {
				forget(t, l, "id = 'q'")
				require.NotContains(t, strings.Join(l.Traces(marker), "\n"), "tables/people/")
			}
			require.EqualValues(t, 1, forget(t, l, "name = '"+marker+"a'").Keys)
			l.Deliver("people.csv", crowd(0, person("c", "c0", "1")))
			l.Run()
			require.Empty(t, l.Traces(marker))
		})
	}
}

func TestUnfitRowsAreErasedWithOrWithoutAKey(t *testing.T) {
	t.Parallel()
	ingest := people()
	ingest.Columns[0].Type = "BIGINT"
	l := harness.Of(t, ingest)
	l.Deliver("people.csv", "ID,Name,city,age\n1,a,c,1\n2,"+marker+",c,old\nx,"+marker+",c,1\ny,b,c,1\n")
	l.Run()
	receipt := forget(t, l, byName)
	require.Equal(t, []int64{1, 1}, []int64{receipt.Keys, receipt.Records})
	require.Contains(t, receipt.Beyond[0], "1 quarantined row without a readable key")
	l.Batch()
	require.Empty(t, l.Traces(marker))
	require.Len(t, l.Rows("people_quarantine"), 1)

	ingest.Quarantine = false
	l.Use(ingest)
	l.Deliver("people.csv", "id,name,city,age\n1,a,c,1\n2,b,c,"+marker+"\n")
	l.Run()
	l.Deliver("people.csv", "id,name,city,age\n2,b,c,"+marker+"\n1,a,c,old\n")
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, `people.csv, at 3: column "age"`)
	require.Empty(t, l.Traces(marker))
}

func TestFeedOfChangesGoesOnWithoutItsFiles(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Ingest{
		From: source.CSV{Path: "*.csv"}, Into: keyed("people", "id", "day"), Changes: &blocks.Changes{OrderBy: "seq"},
	})
	l.Deliver("1.csv", "id,day,name,seq\n1,2024-01-31,"+marker+",1\n1,2024-02-01,b,2\n")
	l.Run()
	forget(t, l, byName)
	for i, lines := range []string{"1,2024-01-31," + marker + ",3", "1,2024-01-31," + marker + ",4\n2,2024-01-31,c,5"} {
		l.Source = t.TempDir()
		l.Deliver(fmt.Sprintf("%d.csv", i+2), "id,day,name,seq\n"+lines+"\n")
		require.Equal(t, "changes", l.Run().Block("people").Strategy)
	}
	require.Equal(t, []string{"1|2024-02-01|b", "2|2024-01-31|c"}, l.Rows("people"))
	require.Empty(t, l.Traces(marker))
}

func TestKeyStaysOutWhenItsColumnChanges(t *testing.T) {
	t.Parallel()
	with := func(key source.Column) blocks.Ingest {
		return blocks.Ingest{From: source.CSV{Path: "people.csv"}, Into: keyed("people", key.Name), Columns: []source.Column{key, {Name: "name", Type: "VARCHAR"}}, NewColumns: blocks.IgnoreColumns}
	}
	l := harness.Of(t, with(source.Column{Name: "id", Type: "INTEGER"}))
	l.Deliver("people.csv", "id,name\n7,"+marker+"\n8,b\n")
	l.Run()
	forget(t, l, byName)
	l.Use(with(source.Column{Name: "nr", Type: "DECIMAL(9,1)", Formerly: []string{"id"}}))
	l.Deliver("people.csv", "nr,name\n7.0,"+marker+"\n7.2,a\n8,b\n")
	l.Batch()
	require.Equal(t, []string{"7.2|a", "8.0|b"}, l.Rows("people"))

	l.Use(with(source.Column{Name: "nr", Type: "DECIMAL(9,1)"}))
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, `known by the column "id"`)
	require.Empty(t, l.Traces(marker))
}

func TestOnlyTheFilesThatHeldTheKeyAreRewritten(t *testing.T) {
	t.Parallel()
	ingest := people()
	ingest.Into.PartitionBy, ingest.Into.DeletionVectors = []string{"city"}, true
	l := harness.Of(t, ingest)
	for round, city := range []string{"c0", "c9"} {
		l.Deliver("people.csv", crowd(round, person("", city, "1")))
		l.Run()
	}
	before := l.Snapshot("people").Files
	forget(t, l, byName)
	var gone []string
	for _, f := range before {
		if !slices.ContainsFunc(l.Snapshot("people").Files, func(now delta.File) bool { return now.Path == f.Path }) {
			gone = append(gone, *f.PartitionValues["city"])
		}
	}
	require.ElementsMatch(t, []string{"c0", "c9"}, gone)
	require.Empty(t, l.Traces(marker))
	verify(t, l)
}

func TestEverySliceOfATableIsErased(t *testing.T) {
	t.Parallel()
	half := func(side string) pipeline.Pipeline {
		into := pipeline.Table{Name: "both", Key: []string{"side", "id"}, PartitionBy: []string{"side"}, Slice: pipeline.Slice{Column: "side", Values: []string{side}}}
		return pipeline.Pipeline{Name: side, Blocks: []pipeline.Block{
			blocks.Transform{SQL: "SELECT '" + side + "' AS side, id, name FROM people", Into: into},
			model("seen_"+side, "SELECT max(name) AS last FROM \"both\""),
		}}
	}
	l := harness.New(t, pipeline.Pipeline{Name: "crm", Blocks: []pipeline.Block{people()}}, half("east"), half("west"))
	l.Deliver("people.csv", crowd(0, person("", "c0", "1")))
	l.Run()
	l.Run()
	forget(t, l, byName)
	require.Empty(t, l.Traces(marker))
	verify(t, l)
	require.Equal(t, []string{"unchanged"}, strategies(l.Run()))
}

func TestBranchLeavesItsBaseAloneAndKeepsItsErasures(t *testing.T) {
	t.Parallel()
	base := harness.Of(t, people(), history("people"))
	base.Deliver("people.csv", crowd(0, person("", "c0", "1"), "q,q,c0,1"))
	base.Run()
	forget(t, base, "id = 'q'")
	before := base.Files("")
	branch := base.Twin()
	branch.Must(schedule.Options{Base: base.URI})
	forget(t, branch, byName)
	branch.Batch()
	require.Len(t, branch.Rows("people"), 6)
	require.Empty(t, branch.Traces(marker))
	require.Equal(t, before, base.Files(""))
}

func TestPostgreSQLShowsNothing(t *testing.T) {
	t.Parallel()
	from, to := testenv.LogicalPostgres(t), testenv.Postgres(t)
	connect := func(url string) *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), url)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close(t.Context()) })
		return conn
	}
	app, replica := connect(from), connect(to)
	exec := func(conn *pgx.Conn, statements string) {
		_, err := conn.Exec(t.Context(), statements)
		require.NoError(t, err)
	}
	found := func() (n int) {
		require.NoError(t, replica.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM people p WHERE p::text LIKE $1) +
			(SELECT count(*) FROM pg_stats s WHERE s::text LIKE $1)`, "%"+marker+"%").Scan(&n))
		return n
	}
	exec(app, `CREATE TABLE people (nr int PRIMARY KEY, id text, name text); CREATE PUBLICATION atlas FOR TABLE people;
		INSERT INTO people VALUES (1, 'a', 'a'), (2, 'b', 'b'), (3, 'c', 'c'), (4, 'd', 'd'), (5, 'm', '`+marker+`')`)
	l := harness.Of(t,
		blocks.Ingest{From: source.Postgres{URLSecret: "APP", Table: "people", Log: true}, Into: keyed("people", "id")},
		blocks.Replicate{From: "people", To: sink.Database{Table: "people"}})
	l.Env["APP"], l.Env["ATLAS_REPLICA_URL"] = from, to
	l.Run()
	exec(replica, "ANALYZE people")
	require.Equal(t, 2, found())
	forget(t, l, byName)
	require.Zero(t, found())

	exec(app, "UPDATE people SET name = name || '2' WHERE nr IN (1, 5); DELETE FROM people WHERE nr = 5; UPDATE people SET id = 'm', name = '"+marker+"' WHERE nr = 2")
	require.Equal(t, "changes", l.Run().Block("people").Strategy)
	require.Equal(t, []string{"1|a|a2", "3|c|c", "4|d|d"}, l.Rows("people"))
	verify(t, l)
	require.Zero(t, found())
	require.Empty(t, l.Traces(marker))
}

func TestMistakesChangeNothing(t *testing.T) {
	t.Parallel()
	l := world(t)
	l.Pipelines = append(l.Pipelines, pipeline.Pipeline{Name: "log", Blocks: []pipeline.Block{blocks.Ingest{From: source.CSV{Path: "orders.csv"}, Into: keyed("log")}}})
	l.Deliver("orders.csv", "nr,who,age\n1,p1,21\n")
	l.Deliver("people.csv", crowd(0))
	l.Run()
	before := l.Files("")
	for message, request := range map[string]erase.Request{
		"its sources (orders, people)":     {Table: "bills", Where: "TRUE"},
		"its sources (people)":             {Table: "people_quarantine", Where: "TRUE"},
		"give the Ingest's Into a Key":     {Table: "log", Where: "TRUE"},
		"no block of this binary writes":   {Table: "peple", Where: "TRUE"},
		"say which rows to erase":          {},
		"--where does not fit people":      {Where: "email = 'a'"},
		"once for each column":             {Key: []string{"name=a"}},
		"must be a condition":              {Where: "age"},
		"without subqueries":               {Where: "id IN (SELECT 'p1')"},
		"--where: ":                        {Where: "FALSE) OR (TRUE"},
		"--keep-past and --drop-past cann": {Where: "TRUE", KeepPast: []string{"cities"}},
	} {
		_, err := try(t, l, request)
		require.ErrorContains(t, err, message)
		require.Equal(t, fault.Usage, fault.Of(err), message)
	}
	require.Empty(t, forget(t, l, "id = 'nobody' -- who asked").Tables)
	require.Equal(t, before, l.Files(""))
}

func TestNULLSelectsNoOtherKey(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Ingest{From: source.JSON{Path: "p.json"}, Into: keyed("people", "id", "tag")}, history("people"))
	l.Deliver("p.json", `{"id":1,"tag":""} {"id":1} {"id":2,"tag":"a"}`)
	l.Run()
	l.Deliver("p.json", `{"id":1,"tag":"","consent":null} {"id":1,"consent":true} {"id":2,"tag":"a","consent":true}`)
	l.Batch()
	require.EqualValues(t, 1, forget(t, l, "consent IS NULL").Keys)
	l.Batch()
	require.Equal(t, []string{"1|NULL", "2|a"}, l.Rows("people", "id", "tag"))
}

func TestRenamedKeyAndFormerQuarantine(t *testing.T) {
	t.Parallel()
	ingest := people()
	past := blocks.History{From: "people", Key: []string{"name"}, Into: pipeline.Table{Name: "past"}}
	l := harness.Of(t, ingest, past)
	l.Deliver("people.csv", crowd(0, person("", "c0", "1"), person("x", "c0", "old")))
	l.Run()
	ingest.Columns[0], ingest.Into.Key, ingest.Quarantine = source.Column{Name: "nr", Type: "VARCHAR", Formerly: []string{"id"}}, []string{"nr"}, false
	l.Use(ingest, past)
	l.Deliver("people.csv", crowd(1, person("", "c0", "1")))
	l.Must(schedule.Options{AllowShrink: []string{"people"}})
	kept := others(l.Rows("past"))
	require.EqualValues(t, 1, forget(t, l, byName).Keys)
	require.Empty(t, l.Traces(marker))
	require.Equal(t, kept, l.Rows("past"))
}

func TestNeitherAFailingCheckNorThePersonsOwnRowStandsInTheWay(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, people(), blocks.Validate{From: "people", Into: keyed("good", "id"), Checks: []check.Check{check.Range("age", 0, 120).FailAbove(0.125)}})
	l.Deliver("people.csv", crowd(0, person("", "c0", "1"), "q,q,c0,200"))
	l.Run()
	require.Contains(t, forget(t, l, byName).Overruled[0], "1 of 7 rows fail")
	require.Empty(t, l.Traces(marker))

	l = harness.Of(t, people(), model("m", "SELECT id, CAST(city[2:] AS INT) AS n FROM people", "id"))
	l.Deliver("people.csv", crowd(0))
	l.Run()
	l.Deliver("people.csv", crowd(0, person("", "c"+marker, "1")))
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, marker)
	forget(t, l, byName)
	require.Empty(t, l.Traces(marker))

	l.Use(people(), model("clean", "SELECT * FROM people", "id"), model("m", "SELECT id FROM clean", "id"))
	_, err = try(t, l, erase.Request{Where: "id = 'p1'"})
	require.ErrorContains(t, err, "run the pipelines first")
}
