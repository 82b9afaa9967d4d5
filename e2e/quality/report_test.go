package quality

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

const hostile = `</td></title><script>document.title='x'</script><img src=x onerror=alert(1)>" onload="&amp; {{.}}`

func TestProfiles(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(check.SQL("small", "id < 2")))
	l.Put(raw, `SELECT id, CASE WHEN id > 0 THEN 'v' || id % 3 END AS text, DATE '2026-01-01' + CAST(id AS INTEGER) AS day,
		[id] AS list, '\x00'::BLOB AS bytes FROM range(9) AS t(id)`)
	r := reportAt(t, l, l.Run().Block(good).Report)
	require.Equal(t, []report.Profile{
		{Name: "id", Type: "long", Distinct: new(int64(9)), Min: new("0"), Max: new("8")},
		{Name: "text", Type: "string", Nulls: 1, Distinct: new(int64(3)), Min: new("v0"), Max: new("v2")},
		{Name: "day", Type: "date", Distinct: new(int64(9)), Min: new("2026-01-01"), Max: new("2026-01-09")},
		{Name: "list", Type: "array<long>"}, {Name: "bytes", Type: "binary"},
	}, r.Profiles)
	require.EqualValues(t, 7, r.Checks[0].Failed)
	require.Len(t, r.Checks[0].Samples, report.SampleRows)
}

func TestLargeTableHasEstimatedDistinctCounts(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Sidecar{From: raw.Name, Checks: []check.Check{positive}})
	l.Put(pipeline.Table{Name: raw.Name}, "SELECT 1 + id % 1000 AS n, 1 AS a, 1 AS b, 1 AS c, 1 AS d FROM range(201000) AS t(id)")
	p := reportAt(t, l, inspect(t, l).Sidecars[0].Path).Profiles[0]
	require.True(t, p.Estimated)
	require.InEpsilon(t, 1000, *p.Distinct, 0.4)
	require.Equal(t, "1000", *p.Max)
}

func TestWideTableIsProfiledInLittleMemory(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Sidecar{From: raw.Name, Checks: []check.Check{positive}})
	items := []string{"1 AS n"}
	for i := range 300 {
		items = append(items, fmt.Sprintf("'v' || id AS c%d", i))
	}
	l.Put(pipeline.Table{Name: raw.Name}, "SELECT "+sqltext.List(items)+" FROM range(100) AS t(id)")
	require.NoError(t, l.With(schedule.Options{Memory: "100MiB"}, func(r *run.Runner) error {
		found, err := operate.Sidecars(t.Context(), r, nil, schedule.Options{})
		require.NoError(t, err)
		require.Nil(t, found.Error)
		require.Len(t, reportAt(t, l, found.Sidecars[0].Path).Profiles, len(items))
		return nil
	}))
}

func TestReportsHoldNoSecretAndNoHugeValue(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive), blocks.Replicate{From: good, To: sink.Database{Table: good}})
	secret := "sqlite:" + filepath.Join(t.TempDir(), "hunter2.db")
	l.Env["ATLAS_REPLICA_URL"] = secret
	// The second copy of the secret lies across the cut.
	l.Put(raw, fmt.Sprintf(`SELECT * FROM (VALUES (1, 1, 'a'), (2, 0, %[1]s), (3, 0, repeat('b', 190) || %[1]s), (4, 0, repeat('é', 1000000))) AS t(id, n, text)`,
		sqltext.Text(secret)))
	r := reportAt(t, l, l.Run().Block(good).Report)
	require.Equal(t, "[ATLAS_REPLICA_URL]", *r.Checks[0].Samples[0][2])
	require.Equal(t, strings.Repeat("é", 200)+"…", *r.Checks[0].Samples[2][2])
	files := l.Files("pipelines/test/reports/")
	require.Len(t, files, 3)
	for name, content := range files {
		require.NotContains(t, content, "sqlite:", name)
		require.Less(t, len(content), 30_000, name)
	}
}

func TestTrendCostsTheSameWhateverTheHistory(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	root, err := lake.Open(t.Context(), t.TempDir(), hooked(func(_, _ string, call func() error) error {
		requests.Add(1)
		return call()
	}), nil)
	require.NoError(t, err)
	folder := root.Folder("p")
	// save returns how many bars the page's charts have each.
	save := func(run string) int {
		name, err := report.Save(t.Context(), folder, report.Report{Kind: report.Validate, Run: run, Table: good})
		require.NoError(t, err)
		page, err := os.ReadFile(filepath.Join(root.URI(), report.PageOf(name)))
		require.NoError(t, err)
		return strings.Count(string(page), ".html\"") / 2
	}
	var run string
	for i := range 63 {
		requests.Store(0)
		run = lake.NewRunID(time.Unix(int64(i), 0))
		require.Equal(t, min(i+1, 60), save(run))
		require.EqualValues(t, 4, requests.Load())
	}
	require.Equal(t, 60, save(run), "a block that is computed again has one point")
	require.NoError(t, folder.Replace(t.Context(), "reports/good/validate-trend.json", []byte("{damaged")))
	require.Equal(t, 1, save(run))
}

// hostilePage returns the path of a page whose values, column, check and error are all markup.
func hostilePage(t *testing.T) string {
	l := harness.Of(t, gate(positive.Named(hostile)))
	l.Put(raw, fmt.Sprintf("SELECT id, id AS n, %s AS %s FROM range(2) AS t(id)", sqltext.Text(hostile), sqltext.Name("<img/src=x>")))
	l.Run()
	l.Use(gate(positive.Named(hostile).Fail()))
	outcome, err := l.Try(modes["batch"])
	require.Error(t, err)
	return filepath.Join(l.URI, report.PageOf(outcome.Block(good).Report))
}

func requireOnlyText(t *testing.T, page string) {
	t.Helper()
	document, err := html.Parse(strings.NewReader(page))
	require.NoError(t, err)
	texts, elements := map[string]int{}, map[string]int{}
	for node := range document.Descendants() {
		if node.Type == html.TextNode {
			texts[strings.TrimSpace(node.Data)]++
		} else {
			elements[node.Data]++
		}
		for _, a := range node.Attr {
			require.NotRegexp(t, "^(on|src)", a.Key)
			if a.Key == "href" {
				require.Regexp(t, `^(#check-\d+|[\w-]+\.(html|json))$`, a.Val)
			}
		}
	}
	require.Zero(t, elements["script"]+elements["img"]+elements["link"])
	require.Equal(t, 5, texts[hostile], "the check twice, the sample, the minimum and the maximum")
	require.Equal(t, 2, texts["<img/src=x>"])
	require.Equal(t, 1, texts["good: failed"])
	require.Equal(t, 2, elements["figure"])
}

func TestDataStaysTextInThePage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(hostilePage(t))
	require.NoError(t, err)
	requireOnlyText(t, string(page))
}

func TestPageInChromium(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	requireOnlyText(t, testenv.Browse(t, hostilePage(t)))
}

func TestDataStaysTextInMarkdown(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	report.Markdown(&out, report.Report{
		Table: raw.Name, Outcome: report.Failed, Error: "no\n# heading", Rows: 2, Columns: []string{"id", "other", "a|b"},
		Checks: []report.Check{{
			Name: "``@all`", Action: "fail", Outcome: report.Failed, Failed: 1, Columns: []string{"a|b"},
			Samples: [][]*string{{nil, new("left out"), new("\r\n[x](y) <b>")}},
		}},
	})
	require.Equal(t, "### ❌ `raw` failed\n\nError: `no # heading`\n\n"+
		"- ❌ ``` ``@all` ``` (fail): 1 of 2 rows fail\n  - `id=NULL, a|b=  [x](y) <b>`\n\n", out.String())
}
