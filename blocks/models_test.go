package blocks_test

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
)

func models(files map[string]string, params ...blocks.Parameter) blocks.Models {
	folder := fstest.MapFS{}
	for name, content := range files {
		folder["models/"+name] = &fstest.MapFile{Data: []byte(content)}
	}
	return blocks.Models{Files: folder, Params: params}
}

func TestParametersAreConstants(t *testing.T) {
	t.Parallel()
	const text = "it's $n \\' --\n/*"
	l := harness.Of(t, models(map[string]string{"t.sql": `SELECT $text AS a, 1 -$n AS b, $f AS c, $at AS d, 'y' IN $list AS e, 3 IN $none AS f, NOT $flag AS g,
		'$n' || E'\'$n' || $$ $n $$ || $q$ $$ $n $q$ AS "$n", 1 AS a$n /* $gone /* $gone */ $gone */ -- $gone's`},
		blocks.Param("text", text), blocks.Param("n", -2), blocks.Param("f", 1e-7), blocks.Param("list", []string{"x'", "y"}), blocks.Param("none", []int{}),
		blocks.Param("flag", true), blocks.Param("at", time.Date(2026, 1, 31, 7, 0, 0, 0, time.FixedZone("", 3600)))))
	l.Run()
	require.Equal(t, []string{text + "|3|1e-07|2026-01-31 06:00:00+00|true|false|false|$n'$n $n  $$ $n |1"}, l.Rows("t"))
	require.Subset(t, l.Snapshot("t").Schema.Names(), []string{"$n", "a$n"})
}

func TestParametersWhereSQLHasItsOwnRules(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, models(map[string]string{"t.sql": `-- (c) Acme
		/*--- key: n ---*/
		SELECT n, DATE '2026-01-01' + $two AS a, CAST(DATE '2026-01-01' + INTERVAL $two DAY AS DATE) AS b
		-- name: an ordinary comment
		FROM range(9) AS t(n) WHERE n NOT IN ( $list ) ORDER BY $two, n DESC LIMIT $two`}, blocks.Param("two", 2), blocks.Param("list", []int{8, 6})))
	l.Run()
	require.Equal(t, []string{"5|2026-01-03|2026-01-03", "7|2026-01-03|2026-01-03"}, l.Rows("t"))
	require.Equal(t, []string{"n"}, table.Key(l.Snapshot("t")))
}

func TestMacros(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, models(map[string]string{
		"macros/less.sql":  "/*---\narguments: [a, b]\n---*/\n$a - $b -- ends in a comment",
		"macros/twice.sql": "/*---\narguments: x\n---*/\n$less($x, -$x);\n",
		"macros/big.sql":   "/*---\narguments: [rows, among]\n---*/\nSELECT * FROM $rows WHERE n > $least AND n IN $among",
		"macros/one.sql":   "1",
		"numbers.sql":      "SELECT range AS n FROM range(5)",
		"gold/t.sql":       "SELECT n, 10 * $less(n + 1, 2 - $one) AS a, $twice(len([n, ',)'::VARCHAR::VARCHAR IS NULL]) + $one()) AS b FROM $big(numbers, [1, 4]) AS t;",
		"_drafts/x.sql":    "not SQL", "._t.sql": "\x00", "README.md": "not SQL",
	}, blocks.Param("least", 2)))
	l.Run()
	require.Equal(t, []string{"4|40|6"}, l.Rows("gold.t"))
}

func TestAnEditChangesOnlyTheBlocksThatUseIt(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"macros/m.sql": "$p + 1", "direct.sql": "SELECT $p AS n", "indirect.sql": "SELECT $m AS n",
		"other.sql": "/*---\nname: gold.other\nkey: n\ndescription: Old.\n---*/\nSELECT $q AS n,\n'é' AS s\n",
	}
	l := harness.Of(t, models(files, blocks.Param("p", 1), blocks.Param("q", 1)))
	l.Run()
	require.Equal(t, []string{"n"}, table.Key(l.Snapshot("gold.other")))

	edited := strings.Replace(files["other.sql"], "description: Old.", "description: |\n  New: \"é\".\ncolumns:\n  N: A number.", 1)
	windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(edited, "\n", "\r\n") + "\r\n")
	require.NoError(t, err)
	files["other.sql"] = windows
	l.Use(models(files, blocks.Param("p", 2), blocks.Param("q", 1)))
	outcome := l.Run()
	for name, want := range map[string]string{"direct": "reconcile", "indirect": "reconcile", "gold.other": "unchanged"} {
		require.Equal(t, want, outcome.Block(name).Strategy, name)
	}
	snap := l.Snapshot("gold.other")
	require.Equal(t, `New: "é".`, snap.Metadata.Description)
	require.Equal(t, "A number.", table.Comment(snap.Schema[0]))
	require.Equal(t, "unchanged", l.Run().Block("gold.other").Strategy)
	require.Equal(t, snap.Version, l.Version("gold.other"))
}

func TestMistakesInModelsGiveFileAndLine(t *testing.T) {
	t.Parallel()
	const header = "\n/*---\nkey: n\n---*/\n"
	for want, model := range map[string]string{
		"models/t.sql:6: syntax error":                      header + "SELECT 'éééééééééééé',\n) AS n",
		`models/t.sql:7: Binder Error: Referenced column`:   header + "SELECT $good(\n1) AS n, $text AS s,\nmax(nope) AS m",
		"models/macros/bad.sql:2, as called from models/t.": "SELECT $bad AS n",
		"models/t.sql:6: $nope is neither":                  header + "SELECT\n$nope",
		"models/t.sql:1: the macro is $good(x)":             "SELECT $good(1, 2)",
		"models/t.sql:1: the call has no closing":           "SELECT $good(1",
		"loop.sql:1: the macro $loop calls itself":          "SELECT $loop",
		`t.sql:2: the header has the unknown setting "keys`: "/*---\nkeys: n\n---*/ SELECT 1 AS n",
		"t.sql:3: the header, which is YAML":                "/*---\nkey: n\ndescription: a: b\n---*/ SELECT 1 AS n",
		"t.sql:2: the header, which is YAML: write one":     "/*---\nkey: a, b\n---*/ SELECT 1 AS n",
		"t.sql:1: the header has no end":                    "/*---\nkey: n\n*/ SELECT 1 AS n",
		"t.sql:2: this would be an ordinary comment":        "\n-- key: n\nSELECT 1 AS n",
		"t.sql:3: this would be an ordinary comment":        "/*\n---\nkey: n\n---\n*/ SELECT 1 AS n",
		"t.sql:1: this would be an ordinary comment":        "/*---- key: n ----*/ SELECT 1 AS n",
		"t.sql:5: this would be an ordinary comment":        header + "/*--- name: u ---*/ SELECT 1 AS n",
		"t.sql:3: the header goes on after":                 "/*---\nname: u\n---\nkey: n\n---*/ SELECT 1 AS n",
		"t.sql:2: the header, which is YAML: put a text":    "/*---\ndescription: The # of items\n---*/ SELECT 1 AS n",
		"t.sql:2: it is not UTF-8":                          "SELECT\n'\xe9' AS n",
		"t.sql: it has no query":                            header,
		`t.sql: "T" is not a table name`:                    "/*---\nname: T\n---*/ SELECT 1 AS n",
		`t.sql: table t: its column descriptions: there is`: "/*---\ncolumns: {m: x}\n---*/ SELECT 1 AS n",
		"check its name in models/t.sql":                    "FROM nowhere",
	} {
		l := harness.Of(t, models(map[string]string{
			"t.sql": model, "macros/good.sql": "/*---\narguments: x\n---*/\n$x\n+\n$x", "macros/bad.sql": "1 +\nnope", "macros/loop.sql": "$loop",
		}, blocks.Param("text", "two\nlines")))
		_, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.Usage, fault.Of(err), want)
	}
}
