package upgrade

import (
	"flag"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var (
	writeNames = flag.String("write-names", "", "write a fixture lake with renamed tables into this new folder")
	layered    = regexp.MustCompile(`\b(bronze|silver|gold)\.(\w+)`)
)

func newNames(text string) string { return layered.ReplaceAllString(text, "new_$1.my_$2") }

func formerly(t pipeline.Table, name string) pipeline.Table {
	t.Name, t.Formerly = name, []string{t.Name}
	return t
}

// renamedBlocks is everyBlock with another name for each table.
func renamedBlocks(receiver *loads) pipeline.Pipeline {
	p := everyBlock(receiver)
	into := func(t pipeline.Table) pipeline.Table { return formerly(t, newNames(t.Name)) }
	for i, block := range p.Blocks {
		switch b := block.(type) {
		case blocks.Ingest:
			b.Into = into(b.Into)
			p.Blocks[i] = b
		case blocks.Validate:
			b.From, b.Into, b.Checks = newNames(b.From), into(b.Into), append([]check.Check{}, b.Checks...)
			b.Checks[7] = check.References("kind", newNames("bronze.kinds"), "code").FailAbove(0.333333).Named("kind is in bronze.kinds.code")
			p.Blocks[i] = b
		case blocks.Transform:
			b.SQL, b.SparkSQL, b.Into = newNames(b.SQL), newNames(b.SparkSQL), into(b.Into)
			p.Blocks[i] = b
		case blocks.GoTransform:
			b.From, b.Into = newNames(b.From), into(b.Into)
			p.Blocks[i] = b
		case blocks.History:
			b.From, b.Into = newNames(b.From), into(b.Into)
			p.Blocks[i] = b
		case blocks.Replicate:
			b.From = newNames(b.From)
			p.Blocks[i] = b
		case blocks.Sidecar:
			b.From = newNames(b.From)
			p.Blocks[i] = b
		}
	}
	return p
}

func TestEveryTableOfTheFirstReleaseCanBeRenamedAndDropped(t *testing.T) {
	emulatePubSub(t)
	var receiver loads
	l := harness.New(t, renamedBlocks(&receiver))
	moveLake(t, "testdata/lake-1", l.URI, root, filepath.Dir(l.URI))
	twin := l.Twin()
	twin.Pipelines = []pipeline.Pipeline{everyBlock(&loads{})}
	moveLake(t, "testdata/lake-1", twin.URI, root, filepath.Dir(twin.URI))
	before := l.Files("tables/")

	deliver(l, 2)
	for _, block := range l.Run().Runs[0].Blocks {
		require.Equal(t, "unchanged", block.Strategy, "%s: %s", block.Block, block.Reason)
	}
	require.Equal(t, before, l.Files("tables/"))
	for name := range l.Bookmarks(harness.Name) {
		require.True(t, strings.HasPrefix(name, "new_"), name)
	}

	deliver(l, 3)
	for _, block := range l.Run().Runs[0].Blocks {
		require.NotContains(t, []string{"unchanged", "reconcile", "overwrite", "replace"}, block.Strategy, "%s: %s", block.Block, block.Reason)
	}
	require.Equal(t, []bool{false}, receiver.replaced)
	twin.Run()
	for _, table := range []string{"bronze.items_quarantine", "silver.items", "silver.items_quarantine", "gold.totals", "gold.regions", "gold.ids", "gold.events"} {
		require.Equal(t, twin.Rows(table), l.Rows(newNames(table)), table)
	}
	const states = "id, size, _from_version, _to_version"
	require.Equal(t, twin.Rows("gold.sizes", states), l.Rows(newNames("gold.sizes"), states))

	l.Use(blocks.Transform{SQL: "SELECT 1 AS id", Into: keyed("other")})
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		names, err := r.Lake.TableNames(t.Context())
		for _, name := range names {
			_, err := operate.Drop(t.Context(), r, name, operate.DropOptions{Remove: true})
			require.NoError(t, err)
		}
		return err
	}))
	for name := range l.Files("") {
		require.Regexp(t, `^(names.json|replica.sqlite|replicas/|pipelines/test/(runs/|last-success))`, name)
	}
}

func TestStateSurvivesARename(t *testing.T) {
	facts := keyed("facts")
	declare := func(l *harness.Lake, from string, into func(string) pipeline.Table) {
		all := []pipeline.Block{blocks.Transform{SQL: "FROM raw", Into: facts}}
		for _, name := range []string{"totals", "latest", "best"} {
			all = append(all, blocks.Transform{SQL: strings.Replace(remembering[name], "facts", from, 1), Into: into(name)})
		}
		l.Use(all...)
	}
	l := harness.New(t)
	step := func(n string) harness.Outcome {
		l.Put(keyed("raw"), "SELECT range AS id, range % 40 AS g, range * CASE WHEN range % 50 = "+n+" THEN 3 ELSE 1 END AS v FROM range(120 + "+n+")")
		return l.Run()
	}
	declare(l, "facts", func(name string) pipeline.Table { return pipeline.Table{Name: name} })
	step("1")
	require.NotEmpty(t, step("2").Block("totals").Notes, "the first change builds the state")

	facts = formerly(facts, "gold.events")
	declare(l, "gold.events", func(name string) pipeline.Table { return formerly(pipeline.Table{Name: name}, "gold."+name) })
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		done, err := operate.VacuumLake(t.Context(), r, operate.VacuumOptions{Force: true}, 1<<60)
		require.Empty(t, done.Pipelines[0].State)
		return err
	}))
	for _, n := range []string{"3", "4"} {
		for _, block := range step(n).Runs[0].Blocks {
			require.NotContains(t, []string{"unchanged", "reconcile"}, block.Strategy, "%s: %s", block.Block, block.Reason)
			require.Empty(t, block.Notes, block.Block)
		}
	}
	rows := l.Rows("gold.totals")
	l.Batch()
	require.Equal(t, l.Rows("gold.totals"), rows)
}

// A release wrote testdata/names-* from these declarations: one table was renamed twice, and another took its first name.
func TestLakeWithRenamedTablesGoesOn(t *testing.T) {
	copyOf := func(where, name string, formerly ...string) pipeline.Block {
		return blocks.Transform{SQL: "FROM raw WHERE " + where, Into: pipeline.Table{Name: name, Formerly: formerly}}
	}
	last := []pipeline.Block{copyOf("id < 2", "gold.c"), copyOf("id > 1", "gold.a"), blocks.Transform{SQL: "FROM gold.c", Into: pipeline.Table{Name: "reader"}}}
	l := harness.New(t)
	if *writeNames != "" {
		l.Put(keyed("raw"), "SELECT range AS id FROM range(3)")
		for _, all := range [][]pipeline.Block{
			{copyOf("id < 2", "gold.a"), blocks.Transform{SQL: "FROM gold.a", Into: pipeline.Table{Name: "reader"}}},
			{copyOf("id < 2", "gold.b", "gold.a")},
			{copyOf("id < 2", "gold.c", "gold.b")},
			last,
		} {
			l.Use(all...)
			l.Run()
		}
		moveLake(t, l.URI, *writeNames, filepath.Dir(l.URI), root)
		return
	}
	lakes, err := filepath.Glob("testdata/names-*")
	require.NoError(t, err)
	require.NotEmpty(t, lakes)
	for _, dir := range lakes {
		l = harness.Of(t, last...)
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		for _, block := range l.Run().Runs[0].Blocks {
			require.Equal(t, "unchanged", block.Strategy, "%s: %s", block.Block, block.Reason)
		}
		require.Equal(t, []string{"0", "1"}, l.Rows("gold.b"))
		require.Equal(t, []string{"2"}, l.Rows("gold.a"))
	}
}

func TestFingerprintOfARenamedTable(t *testing.T) {
	into := pipeline.Table{Name: "gold.renamed", Formerly: []string{"gold.clustered"}, ClusterBy: []string{"id"}}
	l := harness.Of(t, blocks.Transform{SQL: "SELECT 1 AS id", Into: into})
	l.Run()
	pinned(t, "table gold.clustered", storedFingerprint(t, l, into.Name))
}

func TestErasuresFollowARename(t *testing.T) {
	declare := func(into pipeline.Table, checked pipeline.Table) []pipeline.Block {
		return []pipeline.Block{
			blocks.Ingest{From: source.CSV{Path: "people.csv"}, Into: into, MaxLoss: 1},
			blocks.Validate{From: into.Name, Into: checked, Checks: []check.Check{check.SQL("even", "id % 2 = 0")}, MaxLoss: 1},
		}
	}
	l := harness.Of(t, declare(keyed("a"), keyed("good_a"))...)
	l.Deliver("people.csv", "id,name\n1,Zebedee\n2,Ann\n3,Xanthippe\n4,Bo\n")
	l.Run()
	eraseFrom(t, l, "a", "id = 1")
	l.Batch()
	require.NotEmpty(t, l.Traces("Xanthippe"))

	l.Use(declare(formerly(keyed("a"), "b"), formerly(keyed("good_a"), "good_b"))...)
	eraseFrom(t, l, "b", "id = 3")
	l.Batch()
	require.Equal(t, []string{"2", "4"}, l.Rows("b", "id"))
	require.Empty(t, l.Traces("Xanthippe"))
	require.Empty(t, l.Traces("Zebedee"))
}
