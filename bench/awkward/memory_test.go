package awkward

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// The tests here are as small as they can be, and so have far less memory than the benchmarks.

func TestHistoryOfManyChangedColumnsIsQuick(t *testing.T) {
	l := harness.Of(t, history)
	wide := shape{group: "id // 10"}
	for i := range 200 {
		wide.rest += fmt.Sprintf(", concat('v', n, '-', %[1]d) AS c%[1]d", i)
	}
	for _, n := range []string{"id", "CASE WHEN id = 4 THEN 1000 ELSE id END"} {
		l.Put(keyed("raw", "id"), wide.query(100, round{n: n, kept: "TRUE"}))
		// It takes about a second on an idle machine.
		require.Less(t, l.Run().Block("past").Seconds, 20.0)
	}
	require.Len(t, l.Rows("past"), 101)
}

func TestAnOverwriteOfEverythingTakesBoundedMemory(t *testing.T) {
	testenv.Slow(t)
	throughEveryBlock(t, shape{group: "id // 10"}, 1_000_000, "100MiB")
}

// hungry gathers so many numbers in one list, which cannot spill.
func hungry(name string, numbers int) blocks.Transform {
	return blocks.Transform{SQL: fmt.Sprintf("SELECT list_max(list(range)) AS n FROM range(%d)", numbers), Into: pipeline.Table{Name: name}}
}

func TestABlockThatRunsOutOfMemoryBesideOthersRunsAgainAlone(t *testing.T) {
	l := harness.Of(t, hungry("a", 2_000_000), hungry("b", 2_000_000), hungry("c", 2_000_000), hungry("too_much", 30_000_000))
	outcome, err := l.Try(schedule.Options{Memory: "100MiB"})
	require.ErrorContains(t, err, "block too_much: ")
	require.ErrorContains(t, err, "allow more with --memory")
	require.Equal(t, fault.Failed, fault.Of(err))
	require.Len(t, outcome.Block("too_much").Notes, 1)
	require.Contains(t, outcome.Block("too_much").Notes[0], "it ran out of memory, and ran again alone")
	for _, name := range []string{"a", "b", "c"} {
		require.Equal(t, []string{"1999999"}, l.Rows(name))
	}
}
