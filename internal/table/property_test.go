package table_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// bag counts copies of rows, which are spelled as the fixture's lines are.
type bag map[string]int

func (b bag) lines() []string {
	lines := []string{}
	for _, row := range slices.Sorted(maps.Keys(b)) {
		lines = append(lines, slices.Repeat([]string{row}, b[row])...)
	}
	return lines
}

func (b bag) minus(other bag) bag {
	difference := maps.Clone(b)
	for row, n := range other {
		difference[row] -= n
	}
	maps.DeleteFunc(difference, func(_ string, n int) bool { return n == 0 })
	return difference
}

func literal(row string) string { return strings.ReplaceAll(row, "|", "::INTEGER, ") + "::INTEGER" }

func (b bag) query() string {
	if len(b) == 0 {
		return values("id, p, v", "(0, 0, 0)") + " WHERE FALSE"
	}
	return values("id, p, v", sqltext.List(sqltext.Map(b.lines(), func(row string) string { return "(" + literal(row) + ")" })))
}

// edited returns the rows with some dropped and some new.
func (b bag) edited(random *rand.Rand, unique bool) bag {
	number := func(n int) string { return strings.Replace(fmt.Sprint(random.IntN(n)), "0", "NULL", 1) }
	next := bag{}
	for _, row := range b.lines() {
		if random.IntN(5) > 0 {
			next[row]++
		}
	}
	for range random.IntN(6) {
		id := number(9)
		if unique {
			maps.DeleteFunc(next, func(row string, _ int) bool { return strings.HasPrefix(row, id+"|") })
			next[id+"|"+number(3)+"|"+number(3)]++
		} else {
			next[id+"|"+number(2)+"|"+number(2)] += 1 + random.IntN(2)
		}
	}
	return next
}

func TestEachCommitsFeedIsTheTrueDifference(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 4))
			decl := pipeline.Table{DeletionVectors: seed&1 != 0}
			if seed&2 != 0 {
				decl.Key = []string{"id"}
			}
			if seed&4 != 0 {
				decl.PartitionBy = []string{"p"}
			}
			f := newTable(t, decl)
			versions := []bag{{}}
			f.put(versions[0].query())
			for len(versions) < 14 {
				before := versions[len(versions)-1]
				after, minimal := randomCommit(f, random, versions)
				if int(f.latest().Version) < len(versions) {
					continue
				}
				versions = append(versions, after)
				require.Equal(t, after.lines(), f.rows())
				checkFeed(f, after.minus(before), minimal)
			}
			f.with(func(ctx context.Context, open harness.Table) error {
				for since, before := range versions {
					net, err := open.Changes(ctx, int64(since), open.Latest)
					require.NoError(t, err)
					want := []string{}
					for row, n := range versions[len(versions)-1].minus(before) {
						want = append(want, fmt.Sprint(row, "|", n))
					}
					got, err := harness.Lines(ctx, open.Workspace.Session, net.Weighted)
					require.NoError(t, err)
					require.ElementsMatch(t, want, got, "since version %d", since)
				}
				return nil
			})
		})
	}
}

// randomCommit returns the rows that the table should now have, and whether the feed must hold nothing that cancels.
func randomCommit(f *fixture, random *rand.Rand, versions []bag) (bag, bool) {
	before := versions[len(versions)-1]
	after := before.edited(random, len(f.decl.Key) > 0)
	switch change, choice := after.minus(before), random.IntN(9); {
	case choice == 0:
		f.compact(table.Thorough)
		return before, true
	case choice == 1:
		version := random.IntN(len(versions))
		_, err := delta.Open(f.store).Restore(f.t.Context(), int64(version))
		require.NoError(f.t, err)
		return versions[version], false
	case choice == 2:
		require.NoError(f.t, f.tryOverwrite(after.query()))
		return after, false
	case choice < 6 || len(change) == 0:
		f.put(after.query())
	default:
		f.apply(sqltext.List(sqltext.Map(slices.Sorted(maps.Keys(change)), func(row string) string { return fmt.Sprintf("(%s, %d)", literal(row), change[row]) })))
	}
	return after, true
}

func checkFeed(f *fixture, want bag, minimal bool) {
	weights := map[string]int{"insert": 1, "update_postimage": 1, "delete": -1, "update_preimage": -1}
	got, kinds := bag{}, map[string]string{}
	for _, line := range f.feed() {
		kind, row, _ := strings.Cut(line, "|")
		require.Contains(f.t, weights, kind)
		require.False(f.t, minimal && got[row]*weights[kind] < 0, "%s is both removed and added", row)
		got[row] += weights[kind]
		id, _, _ := strings.Cut(row, "|")
		kinds[id] += kind + " "
	}
	require.Equal(f.t, want, got.minus(nil))
	if minimal && len(f.decl.Key) > 0 {
		for _, kind := range kinds {
			require.Contains(f.t, []string{"insert ", "delete ", "update_postimage update_preimage "}, kind)
		}
	}
}
