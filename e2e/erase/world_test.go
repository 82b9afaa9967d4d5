package erase

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/erase"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// marker is in every text of the person who asks to be forgotten. It sorts last, so it is in the statistics too.
const marker = "zzqmarker"

func keyed(name string, key ...string) pipeline.Table { return pipeline.Table{Name: name, Key: key} }

func people() blocks.Ingest {
	return blocks.Ingest{
		From: source.CSV{Path: "people.csv"}, Into: keyed("people", "id"), Quarantine: true,
		Columns: []source.Column{{Name: "id", Type: "VARCHAR"}, {Name: "name", Type: "VARCHAR"}, {Name: "city", Type: "VARCHAR"}, {Name: "age", Type: "BIGINT"}},
	}
}

func model(name, sql string, key ...string) blocks.Transform {
	return blocks.Transform{SQL: sql, Into: keyed(name, key...)}
}

func history(of string) blocks.History {
	return blocks.History{From: of, Into: pipeline.Table{Name: of + "_history"}}
}

// world has every kind of place that a row can get to.
func world(t *testing.T) *harness.Lake {
	t.Helper()
	ingest := people()
	ingest.Into.DeletionVectors = true
	return harness.New(t,
		pipeline.Pipeline{Name: "crm", Blocks: []pipeline.Block{
			ingest, history("people"),
			blocks.Validate{
				From: "people", Into: pipeline.Table{Name: "good", Key: []string{"id"}, DeletionVectors: true},
				Checks: []check.Check{check.Range("age", 0, 120).KeepLastGood()},
			},
			blocks.Replicate{From: "good", To: sink.Database{Table: "good"}},
			blocks.Sidecar{From: "good", Checks: []check.Check{check.Pattern("name", "n.*").Warn()}},
		}},
		pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
			blocks.Ingest{From: source.CSV{Path: "orders.csv"}, Into: keyed("orders", "nr")},
			model("cities", "SELECT city, count(DISTINCT name) AS n, max(name) AS last FROM good GROUP BY city", "city"), history("cities"),
			model("bills", "SELECT o.nr, o.who AS customer, upper(p.city) || p.name AS label FROM orders o JOIN people p ON p.age = o.age AND p.id = o.who", "nr"),
			blocks.Transform{SQL: "SELECT id, name, age FROM good", Into: pipeline.Table{Name: "parts", Key: []string{"id"}, PartitionBy: []string{"name"}}},
		}})
}

// crowd returns a delivery of some people, who differ with each round, followed by more lines.
func crowd(round int, more ...string) string {
	lines := []string{"id,name,city,age"}
	for i := range 6 {
		lines = append(lines, fmt.Sprintf("p%d,n%d-%d,c%d,%d", i, i, round*(i%2), i%3, 20+i))
	}
	return strings.Join(slices.Concat(lines, more), "\n") + "\n"
}

func person(suffix, city, age string) string {
	return fmt.Sprintf("%[1]s,%[1]s%[2]s,%[3]s,%[4]s", marker, suffix, city, age)
}

// live gives a world a past in which the person is valid, moves, fails a check, does not fit, and fails a run.
func live(t *testing.T, l *harness.Lake) {
	t.Helper()
	l.Deliver("orders.csv", "nr,who,age\n1,p1,21\n2,p2,22\n")
	for round, lines := range [][]string{{person("a", "c0", "30")}, {person("b", "c1", "30")}, {person("c", "c1", "300"), person("d", "c1", marker)}} {
		l.Deliver("people.csv", crowd(round, lines...))
		l.Run()
	}
	l.Deliver("people.csv", crowd(2, person("e", "c1", "1"), person("f", "c1", "2")))
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, marker)
	l.Deliver("people.csv", crowd(2, person("c", "c1", "300"), person("d", "c1", marker)))
}

func try(t *testing.T, l *harness.Lake, request erase.Request) (receipt erase.Receipt, err error) {
	t.Helper()
	if request.Table == "" {
		request.Table = "people"
	}
	err = l.With(schedule.Options{}, func(r *run.Runner) error {
		receipt, err = erase.Erase(t.Context(), r, request)
		return err
	})
	return receipt, err
}

func forget(t *testing.T, l *harness.Lake, where string) erase.Receipt {
	t.Helper()
	receipt, err := try(t, l, erase.Request{Where: where})
	require.NoError(t, err)
	return receipt
}

const byName = "name LIKE '" + marker + "%'"

// verify requires every table and replica to be compared, and to be equal.
func verify(t *testing.T, l *harness.Lake) {
	t.Helper()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		v, err := operate.Verify(t.Context(), r, nil, l.Options(schedule.Options{}), table.DefaultTolerance)
		require.NotEmpty(t, v.Findings)
		for _, f := range v.Findings {
			require.Equal(t, step.Equal, f.Verdict, "%+v", f)
		}
		return err
	}))
}

func strategies(o harness.Outcome) (all []string) {
	for _, record := range o.Runs {
		for _, b := range record.Blocks {
			all = append(all, b.Strategy)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
