package preview

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// Each query reads the tables $A and $B, which have a unique id, g and v, and gives such a table. $N is a small number.
var queries = []string{
	"SELECT * REPLACE (v + $N AS v) FROM $A WHERE id % 5 <> $N",
	"SELECT id, g, v, v % ($N + 1) AS extra FROM $A",
	"SELECT id, g, CAST(v + $N AS INTEGER) AS v FROM $A",
	"SELECT g AS id, g % ($N + 1) AS g, CAST(sum(v) AS BIGINT) AS v FROM $A GROUP BY $A.g",
	"SELECT a.id, a.g, a.v + coalesce(b.v, $N) AS v FROM $A a LEFT JOIN $B b ON a.g = b.id",
	"SELECT id, g, v FROM $A QUALIFY row_number() OVER (PARTITION BY g ORDER BY v, id) <= $N + 1",
	"SELECT id, g, v FROM $A WHERE id NOT IN (SELECT id FROM $B WHERE v % 4 = $N AND id IS NOT NULL)",
}

// project is a random pair of pipelines, of which "late" reads "early".
type project struct {
	*rand.Rand
	early  int
	blocks []pipeline.Block
	files  int
}

func tableName(i int) string { return fmt.Sprint("t", i) }

func (p *project) block(i int) pipeline.Block {
	into := pipeline.Table{Name: tableName(i), DeletionVectors: p.IntN(2) == 0}
	if i == 0 || p.IntN(4) > 0 {
		into.Key = []string{"id"}
	}
	n := fmt.Sprint(p.IntN(4))
	switch {
	case i == 0:
		columns := []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "g", Type: "BIGINT"}, {Name: "v", Type: "BIGINT"}}
		changes := &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}}
		return blocks.Ingest{From: source.CSV{Path: "*.csv", NullTexts: []string{"", n}}, Into: into, Columns: columns, Changes: changes, MaxLoss: 1}
	case p.IntN(5) == 0:
		return blocks.Validate{From: tableName(p.IntN(i)), Into: into, MaxLoss: 1, Checks: []check.Check{check.SQL("c", "v % 4 <> "+n)}}
	}
	fill := strings.NewReplacer("$A", tableName(i-1), "$B", tableName(p.IntN(i)), "$N", n)
	return blocks.Transform{SQL: fill.Replace(queries[p.IntN(len(queries))]), Into: into}
}

func (p *project) pipelines() []pipeline.Pipeline {
	return []pipeline.Pipeline{{Name: "early", Blocks: slices.Clone(p.blocks[:p.early])}, {Name: "late", Blocks: slices.Clone(p.blocks[p.early:])}}
}

func (p *project) deliver(to ...*harness.Lake) {
	p.files++
	text := "id,g,v,op,seq\n"
	for _, id := range p.Perm(40)[:30/p.files] {
		text += fmt.Sprintf("%d,%d,%d,%s,%d\n", id+10, 10+p.IntN(5), p.IntN(9), []string{"U", "U", "U", "U", "D"}[p.IntN(5)], 10+p.files)
	}
	// A file's time, by which a diff tells that it came after a run, may lag by a tick of the clock.
	time.Sleep(10 * time.Millisecond)
	for _, l := range to {
		l.Deliver(fmt.Sprint(p.files, ".csv"), text)
	}
}

// contents holds each table's rows, as their values by column, and its key.
type contents map[string]content

type content struct {
	rows []map[string]string
	key  bool
}

func everything(l *harness.Lake) schedule.Options {
	var o schedule.Options
	for i := range len(l.Pipelines[0].Blocks) + len(l.Pipelines[1].Blocks) {
		o.AllowShrink = append(o.AllowShrink, tableName(i))
	}
	return o
}

// batch builds the pipelines from nothing, over a lake's source.
func batch(l *harness.Lake, pipelines []pipeline.Pipeline) contents {
	fresh := l.Twin()
	fresh.Pipelines = pipelines
	o := everything(fresh)
	o.Batch = true
	return read(fresh, fresh.Must(o))
}

func read(l *harness.Lake, outcome harness.Outcome) contents {
	all := contents{}
	for _, record := range outcome.Runs {
		for _, block := range record.Blocks {
			for _, out := range block.Outputs {
				snap := l.Snapshot(out.Name)
				c := content{key: snap.Metadata.Configuration["atlas.key"] != ""}
				for _, line := range l.Rows(out.Name) {
					row := map[string]string{}
					for i, value := range strings.Split(line, "|") {
						if value != "NULL" {
							row[snap.Schema[i].Name] = value
						}
					}
					c.rows = append(c.rows, row)
				}
				all[out.Name] = c
			}
		}
	}
	return all
}

// between works out a difference in plain Go.
func between(before, after content) (counts schedule.Counts, columns map[string]int64) {
	columns = map[string]int64{}
	identity := func(row map[string]string) string {
		if before.key && after.key {
			return row["id"]
		}
		return fmt.Sprint(row)
	}
	left := slices.Clone(before.rows)
	for _, row := range after.rows {
		at := slices.IndexFunc(left, func(old map[string]string) bool { return identity(old) == identity(row) })
		if at < 0 {
			counts.Inserted++
			continue
		}
		if fmt.Sprint(left[at]) != fmt.Sprint(row) {
			counts.Updated++
		}
		for _, name := range []string{"g", "v", "extra"} {
			if left[at][name] != row[name] {
				columns[name]++
			}
		}
		left = slices.Delete(left, at, at+1)
	}
	counts.Deleted = int64(len(left))
	return counts, columns
}

// TestDiffEqualsTheDifferenceOfBatchBuilds runs ATLAS_HISTORIES random projects, from the seed ATLAS_SEED on. In each, the
// pipeline "late" is a delivery behind "early", which is one behind the source. A branch must then catch up with both.
func TestDiffEqualsTheDifferenceOfBatchBuilds(t *testing.T) {
	first := testenv.Number(t, "ATLAS_SEED", 1)
	for seed := first; seed < first+testenv.Number(t, "ATLAS_HISTORIES", 6); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			p := &project{Rand: rand.New(rand.NewPCG(seed, 0))}
			p.early = 2 + p.IntN(2)
			for i := range p.early + 2 {
				p.blocks = append(p.blocks, p.block(i))
			}
			old := p.pipelines()
			for range 1 + p.IntN(2) {
				i := p.IntN(len(p.blocks))
				p.blocks[i] = p.block(i)
			}
			if p.IntN(3) == 0 {
				p.blocks = append(p.blocks, p.block(len(p.blocks)))
			}
			edited := p.pipelines()
			t.Logf("before: %+v\nafter: %+v", old, edited)

			l, seenByLate, seenByEarly := harness.New(t, old...), harness.New(t), harness.New(t)
			p.deliver(l, seenByEarly, seenByLate)
			l.Must(everything(l))
			p.deliver(l, seenByEarly)
			l.Must(schedule.Options{AllowShrink: everything(l).AllowShrink[:p.early]}, "early")
			p.deliver(l)

			l.Pipelines, l.Open = edited, refusingWrites(t, l.URI)
			result := mustDiff(t, l, preview.DiffOptions{Source: l.Source, Samples: 2})
			for seen, tables := range map[*harness.Lake][2]int{seenByEarly: {0, p.early}, seenByLate: {p.early, len(p.blocks)}} {
				before, after := batch(seen, old), batch(seen, edited)
				for i := tables[0]; i < tables[1]; i++ {
					for _, name := range []string{tableName(i), tableName(i) + "_quarantine"} {
						if _, written := after[name]; !written || i >= p.early && !sameInputs(old, edited, i) {
							continue
						}
						counts, columns := between(before[name], after[name])
						got := find(result, name)
						require.Equal(t, counts, got.Counts, name)
						for _, c := range got.Columns {
							require.Equal(t, columns[c.Name], c.Rows, "%s.%s", name, c.Name)
						}
						require.Len(t, got.Columns, len(columns), name)
					}
				}
			}

			branch := l.Twin()
			branch.Open = l.Open
			o := everything(branch)
			o.Base = l.URI
			require.Equal(t, batch(l, edited), read(branch, branch.Must(o)))
		})
	}
}

// sameInputs reports whether the blocks of "late" up to one read from "early" only what they did before the edit.
// A new input is read at its latest version, which is one delivery on from the rest.
func sameInputs(old, edited []pipeline.Pipeline, upTo int) bool {
	early := len(old[0].Blocks)
	reads := func(b pipeline.Block, table int) bool {
		if v, ok := b.(blocks.Validate); ok {
			return v.From == tableName(table)
		}
		return strings.Contains(b.(blocks.Transform).SQL, " "+tableName(table))
	}
	for i, b := range edited[1].Blocks[:upTo-early+1] {
		for table := range early {
			if reads(b, table) && (i >= len(old[1].Blocks) || !reads(old[1].Blocks[i], table)) {
				return false
			}
		}
	}
	return true
}
