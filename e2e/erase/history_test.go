package erase

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/run/erase"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// lived returns a lake in which the person, whose id is no secret, came with an order, changed and left. So did p1's name.
func lived(t *testing.T, derived ...pipeline.Block) *harness.Lake {
	t.Helper()
	l := harness.Of(t, append(derived, people(), blocks.Ingest{From: source.CSV{Path: "orders.csv"}, Into: keyed("orders", "nr")})...)
	l.Deliver("orders.csv", "nr,who\n1,p1\n2,m\n")
	for round, lines := range [][]string{{"m," + marker + "a,c0,22"}, {"m," + marker + "b,c2,22"}, nil} {
		l.Deliver("people.csv", crowd(round, lines...))
		l.Run()
	}
	return l
}

func TestHistoryOfAModelLosesJustWhatCameFromTheKey(t *testing.T) {
	t.Parallel()
	for name, sql := range map[string]string{
		"renamed key":  "SELECT id AS k, upper(city) || name AS v FROM people",
		"foreign key":  "SELECT nr AS k, who, name AS v FROM orders JOIN people ON id = who",
		"left join":    "SELECT nr AS k, who, name AS v FROM orders LEFT JOIN people ON id = who",
		"subquery":     "SELECT nr AS k, who, (SELECT max(name) FROM people WHERE id = who) AS v FROM orders",
		"aggregate":    "SELECT city AS k, list(name ORDER BY name) AS v FROM people GROUP BY city",
		"self join":    "SELECT a.id || b.id AS k, a.id AS one, b.id AS other, a.name || b.name AS v FROM people a JOIN people b ON a.age >= b.age",
		"union":        "SELECT 'n' || id AS k, id, name AS v FROM people UNION ALL SELECT 'o' || nr, NULL, who FROM orders",
		"latest":       "SELECT id AS k, name AS v FROM people QUALIFY row_number() OVER (PARTITION BY id ORDER BY age) = 1",
		"unnested":     "SELECT id || n AS k, id, name AS v FROM (SELECT *, unnest(['x', 'y']) AS n FROM people)",
		"shared query": "WITH p AS MATERIALIZED (SELECT id, name FROM people) SELECT id AS k, a.name || b.name AS v FROM p a JOIN p b USING (id)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lived(t, model("m", sql, "k"), model("next", "SELECT * FROM m", "k"), history("next"))
			forget(t, l, byName)
			require.Empty(t, l.Traces(marker))
			require.Contains(t, l.Rows("next_history", "CAST(v AS VARCHAR) LIKE '%n1-0%'"), "true")
			verify(t, l)
		})
	}
}

func TestPastThatCannotBeAttributedIsTheUsersToDecide(t *testing.T) {
	t.Parallel()
	for name, sql := range map[string]string{
		"no key":    "SELECT nr AS k, name AS v FROM orders JOIN people ON id = who",
		"neighbour": "SELECT id AS k, lag(name) OVER (ORDER BY id) AS v FROM people",
		"total":     "SELECT 1 AS k, max(name) AS v FROM people",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lived(t, model("m", sql, "k"), history("m"))
			before, past := l.Files(""), l.Rows("m_history")
			_, err := try(t, l, erase.Request{Where: byName})
			require.ErrorContains(t, err, "--drop-past m_history")
			require.Equal(t, before, l.Files(""))

			receipt, err := try(t, l, erase.Request{Where: byName, KeepPast: []string{"m_history"}})
			require.NoError(t, err)
			require.Contains(t, receipt.Beyond[0], "--keep-past spared")
			require.Subset(t, past, l.Rows("m_history"))
			require.NotEmpty(t, l.Traces(marker))

			l = lived(t, model("m", sql, "k"), history("m"))
			_, err = try(t, l, erase.Request{Where: byName, DropPast: []string{"m_history"}})
			require.NoError(t, err)
			require.Empty(t, l.Traces(marker))
			verify(t, l)
		})
	}
}

func TestHistoryWithoutTheKeysValuesIsKeptWhole(t *testing.T) {
	t.Parallel()
	l := lived(t, model("m", "SELECT nr AS k, who IN (SELECT id FROM people) AS known FROM orders", "k"), history("m"))
	past := l.Rows("m_history")
	forget(t, l, byName)
	require.Equal(t, past, l.Rows("m_history"))
}

func TestLastGoodRowOfAnotherKeyGoes(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, people(), blocks.Ingest{From: source.CSV{Path: "orders.csv"}, Into: keyed("orders", "nr")},
		model("bills", "SELECT nr, who, total, name FROM orders LEFT JOIN people ON id = who", "nr"),
		blocks.Validate{From: "bills", Into: keyed("good", "nr"), Checks: []check.Check{check.Range("total", 0, 9).KeepLastGood()}})
	l.Deliver("people.csv", crowd(0, "m,"+marker+",c0,1"))
	for _, total := range []string{"1", "99"} {
		l.Deliver("orders.csv", "nr,who,total\n1,p1,"+total+"\n2,m,"+total+"\n3,m,1\n")
		l.Run()
	}
	forget(t, l, byName)
	require.Empty(t, l.Traces(marker))
	require.Equal(t, []string{"1|p1|1|n1-0", "3|m|1|NULL"}, l.Rows("good"))
	verify(t, l)
}

func TestRowsOfAnEarlierQueryAreNotOverlooked(t *testing.T) {
	t.Parallel()
	const joined = " FROM orders JOIN people ON id = who"
	for name, c := range map[string]struct {
		before, after string
		told          bool
	}{
		"key added":    {"SELECT nr AS k, name" + joined, "SELECT nr AS k, id, name" + joined, false},
		"name dropped": {"SELECT nr AS k, name" + joined, "SELECT nr AS k" + joined, false},
		"key renamed":  {"SELECT nr AS k, id, name" + joined, "SELECT nr AS k, id AS person, name" + joined, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lived(t, model("m", c.before, "k"), history("m"))
			l.Pipelines[0].Blocks[0] = model("m", c.after, "k")
			l.Run()
			_, err := try(t, l, erase.Request{Where: byName})
			if c.told {
				require.NoError(t, err)
				require.Contains(t, l.Rows("m_history", "name"), "n1-0")
			} else {
				require.ErrorContains(t, err, "--drop-past m_history")
				_, err = try(t, l, erase.Request{Where: byName, DropPast: []string{"m_history"}})
				require.NoError(t, err)
			}
			require.Empty(t, l.Traces(marker))
		})
	}
}

func TestKeyThatOnlyAModelsHistoryRemembers(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]erase.Request{"where": {Where: byName}, "key": {Key: []string{"id=m"}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lived(t, model("m", "SELECT id AS k, name AS v FROM people", "k"), history("m"))
			forget(t, l, "id = 'p0'")
			require.NotEmpty(t, l.Traces(marker))
			_, err := try(t, l, request)
			require.NoError(t, err)
			require.Empty(t, l.Traces(marker))
		})
	}
}

func TestTablesThatNoLongerFollowAreNamed(t *testing.T) {
	t.Parallel()
	l := lived(t, model("m", "SELECT id AS k, name AS v FROM people", "k"), history("m"))
	l.Pipelines[0].Blocks[0] = model("m", "SELECT who AS k, who AS v FROM orders", "k")
	l.Run()
	require.Contains(t, forget(t, l, byName).Beyond[0], "the tables m, m_history,")
}
