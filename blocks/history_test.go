package blocks_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var (
	prices       = pipeline.Table{Name: "prices", Key: []string{"id"}}
	priceHistory = blocks.History{From: "prices", Into: pipeline.Table{Name: "past"}}
	eraseHistory = schedule.Options{Batch: true, AllowShrink: []string{"past"}}
)

func priceRows(values string) string {
	return "SELECT id::INT AS id, price::INT AS price FROM (VALUES " + values + ") AS t(id, price)"
}

func pastStates(l *harness.Lake) []string {
	return l.Rows("past", "* EXCLUDE (_valid_from, _valid_to)")
}

// withPast returns a lake in which price 1 has changed once.
func withPast(t *testing.T) *harness.Lake {
	t.Helper()
	l := harness.Of(t, priceHistory)
	l.Put(prices, priceRows("(1, 10), (2, 20)"))
	l.Run()
	l.Put(prices, priceRows("(1, 11), (2, 20)"))
	require.Equal(t, "history", l.Run().Block("past").Strategy)
	return l
}

func TestHistoryHasEveryVersionWheneverRunsHappen(t *testing.T) {
	l := harness.Of(t, blocks.History{From: "prices", Select: []string{"price"}, Into: pipeline.Table{Name: "past", DeletionVectors: true}})
	random := rand.New(rand.NewPCG(2, 1))
	now, since := map[string]string{}, map[string]int{}
	var ended []string
	for version := range 18 {
		next := maps.Clone(now)
		next["0"] = "0"
		for range 2 {
			id := []string{"1", "2", "3", "NULL"}[random.IntN(4)]
			if next[id] = []string{"1", "2", "NULL", ""}[random.IntN(4)]; next[id] == "" {
				delete(next, id)
			}
		}
		var values []string
		for _, id := range []string{"0", "1", "2", "3", "NULL"} {
			if now[id] != next[id] {
				if now[id] != "" {
					ended = append(ended, fmt.Sprintf("%s|%s|%d|%d", id, now[id], since[id], version))
				}
				since[id] = version
			}
			if next[id] != "" {
				values = append(values, "("+id+", "+next[id]+")")
			}
		}
		now = next
		l.WithTable("prices", func(ctx context.Context, in harness.Table) error {
			return in.Put(ctx, prices, fmt.Sprintf("SELECT *, %d AS noise FROM (%s)", version, priceRows(strings.Join(values, ", "))), version%5 == 4)
		})
		switch version {
		case 0, 11:
			l.Batch()
		case 1, 4, 8, 12, 17:
			require.NotEqual(t, step.Reconcile, l.Run().Block("past").Strategy)
		default:
			continue
		}
		want := slices.Clone(ended)
		for id, price := range now {
			want = append(want, fmt.Sprintf("%s|%s|%d|NULL", id, price, since[id]))
		}
		require.ElementsMatch(t, want, pastStates(l), "at version %d", version)
	}
	require.Greater(t, len(ended), 10)
}

func TestHistoryTimesAreCommitTimesAndRise(t *testing.T) {
	l := harness.Of(t, priceHistory)
	// The last two commits seem older than the second, as after a copy or with a wrong clock.
	for version, year := range []int{2020, 2022, 2021, 2021} {
		l.Put(prices, priceRows(fmt.Sprintf("(1, %d)", version)))
		at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
		require.NoError(t, os.Chtimes(filepath.Join(l.URI, "tables/prices/_delta_log", fmt.Sprintf("%020d.json", version)), at, at))
		if version != 1 {
			l.Run()
		}
	}
	require.Equal(t, []string{
		"0|2020-01-01 00:00:00+00|2022-01-01 00:00:00+00",
		"1|2022-01-01 00:00:00+00|2022-01-01 00:00:00.000001+00",
		"2|2022-01-01 00:00:00.000001+00|2022-01-01 00:00:00.000002+00",
		"3|2022-01-01 00:00:00.000002+00|NULL",
	}, l.Rows("past", "price", "_valid_from", "_valid_to"))
}

func TestHistoryIsErasedOnlyOnRequest(t *testing.T) {
	l := withPast(t)
	before, version := l.Rows("past"), l.Version("past")
	require.Empty(t, l.Batch().Overwritten)
	l.Must(schedule.Options{AllowShrink: []string{"past"}})
	// A crash before the bookmarks were written, or a hand on them, must not record a version twice.
	l.Write("pipelines/test/bookmarks/prices", "0")
	l.Run()
	require.Equal(t, before, l.Rows("past"))
	require.Equal(t, version, l.Version("past"))

	require.Equal(t, []string{"past"}, l.Must(eraseHistory).Overwritten)
	require.Equal(t, []string{"1|11|1|NULL", "2|20|1|NULL"}, pastStates(l))
}

func TestHistorySurvivesAVacuumedFeedAndANewInput(t *testing.T) {
	l := withPast(t)
	l.Put(prices, priceRows("(1, 12), (2, 20)"))
	l.Put(prices, priceRows("(1, 13), (3, 30)"))
	require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "tables/prices/_change_data")))
	result := l.Run().Block("past")
	require.Contains(t, result.Reason, "cannot be read")
	require.Contains(t, result.Notes[0], "versions 2 to 3 of prices are recorded as one change")
	require.Equal(t, []string{"1|10|0|1", "1|11|1|3", "1|13|3|NULL", "2|20|0|3", "3|30|3|NULL"}, pastStates(l))

	require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "tables/prices")))
	l.Put(prices, priceRows("(1, 14), (3, 30)"))
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, "--batch")
	l.Batch()
	require.Equal(t, []string{"1|10|0|1", "1|11|1|3", "1|13|3|0", "1|14|0|NULL", "2|20|0|3", "3|30|3|NULL"}, pastStates(l))
}

func TestHistoryKeepsThePastThroughChangesOfColumns(t *testing.T) {
	l := withPast(t)
	l.Put(prices, "SELECT *, CASE WHEN id = 1 THEN 'sale' END AS tag FROM this")
	l.Run()
	require.Equal(t, []string{"1|10|NULL|0|1", "1|11|NULL|1|2", "1|11|sale|2|NULL", "2|20|NULL|0|NULL"}, pastStates(l))

	l.Put(prices, "SELECT id, price::BIGINT AS price FROM this")
	l.Run()
	want := []string{"1|10|NULL|0|1", "1|11|NULL|1|2", "1|11|NULL|3|NULL", "1|11|sale|2|3", "2|20|NULL|0|NULL"}
	require.Equal(t, want, pastStates(l))

	partitioned := priceHistory
	partitioned.Into.PartitionBy = []string{"id"}
	l.Use(partitioned)
	l.Run()
	require.Equal(t, want, pastStates(l))

	l.Put(prices, "SELECT id, price > 15 AS price FROM this")
	_, err := l.Try(schedule.Options{Batch: true})
	require.ErrorContains(t, err, "does not hold its past values")
	require.Equal(t, want, pastStates(l))
	l.Must(eraseHistory)
	require.Equal(t, []string{"1|false|4|NULL", "2|true|4|NULL"}, pastStates(l))
}

func TestHistoryNeedsAUniqueKeyAndATableOfItsOwn(t *testing.T) {
	l := harness.Of(t, priceHistory)
	keyless := pipeline.Table{Name: "prices"}
	fails := func(want string) {
		t.Helper()
		_, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, want)
	}
	l.Put(keyless, priceRows("(1, 10)"))
	fails("prices has no key")
	l.Use(blocks.History{From: "prices", Into: pipeline.Table{Name: "past", Key: []string{"id"}}})
	fails("move Into.Key to Key")
	l.Use(blocks.History{From: "prices", Key: []string{"ID"}, Into: pipeline.Table{Name: "past"}})
	l.Put(pipeline.Table{Name: "past"}, "SELECT 1 AS id")
	fails("is not a history table")
	l.Must(eraseHistory)

	l.Put(keyless, priceRows("(1, 10), (1, 11)"))
	fails("duplicate key")
	l.Put(keyless, priceRows("(1, 11)"))
	l.Run()
	require.Equal(t, []string{"1|10|0|2", "1|11|2|NULL"}, pastStates(l))
}

func TestHistoryPlanVerifyAndRepair(t *testing.T) {
	l := withPast(t)
	l.Put(prices, priceRows("(1, 11), (2, 20), (3, 30)"))
	planned := plannedBlocks(t, l)[0]
	require.Equal(t, "history", planned.Strategy)
	require.Empty(t, planned.Reconciles)
	require.Len(t, planned.Pending, 1)
	require.Equal(t, step.Equal, verdictsOf(t, l)["past"])

	l.Put(pipeline.Table{Name: "past", Key: []string{"id", "_valid_from"}}, "FROM this WHERE id = 1")
	require.Equal(t, step.Different, verdictsOf(t, l)["past"])
	require.Contains(t, l.Run().Block("past").Reason, "edited")
	require.Equal(t, []string{"1|10|0|1", "1|11|1|NULL", "2|20|2|NULL", "3|30|2|NULL"}, pastStates(l))
}

func TestBackfillOfGoTransformAndHistory(t *testing.T) {
	digests := digestBlock(joinTexts)
	digests.Into.PartitionBy = []string{"author"}
	l := harness.Of(t, digests, blocks.History{From: "notes", Into: pipeline.Table{Name: "past", PartitionBy: []string{"author"}}})
	l.Put(notes, noteRows("(1, 'ann', 'a'), (2, 'bob', 'b')"))
	l.Run()
	l.Put(notes, noteRows("(1, 'ann', 'x'), (2, 'bob', 'y')"))
	outcome := l.Must(schedule.Options{Batch: true, Where: "author = 'ann'"})
	require.Equal(t, []string{"digests"}, outcome.Overwritten)
	require.Equal(t, []string{"ann|x", "bob|y"}, l.Rows("digests"))
	require.Equal(t, []string{"1|ann|a|0|1", "1|ann|x|1|NULL", "2|bob|b|0|1", "2|bob|y|1|NULL"}, pastStates(l))
}

// zeroPrice is a price of 0.0 with the given sign.
func zeroPrice(sign string) string { return "SELECT 1 AS id, '" + sign + "0.0'::DOUBLE AS price" }

func TestHistoryBeginsAStateWhenAZeroChangesItsSign(t *testing.T) {
	for _, batch := range []bool{false, true} {
		l := harness.Of(t, priceHistory)
		l.Put(prices, zeroPrice(""))
		l.Run()
		l.Put(prices, zeroPrice("-"))
		l.Must(schedule.Options{Batch: batch})
		require.ElementsMatch(t, []string{"1|0.0|0|1", "1|-0.0|1|NULL"}, pastStates(l), "batch: %t", batch)
	}
}
