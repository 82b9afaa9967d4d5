package upgrade

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func peopleIn(name string, formerly ...string) pipeline.Block {
	into := keyed(name)
	into.Formerly = formerly
	return blocks.Ingest{From: source.CSV{Path: "people.csv"}, Into: into, MaxLoss: 1}
}

// withErasedKey has the table a, from which the key 1 is erased.
func withErasedKey(t *testing.T, others ...pipeline.Block) *harness.Lake {
	t.Helper()
	l := harness.Of(t, append(others, peopleIn("a"))...)
	l.Deliver("people.csv", "id\n1\n2\n3\n")
	l.Run()
	eraseFrom(t, l, "a", "id = 1")
	return l
}

func dropFor(t *testing.T, l *harness.Lake, name string) {
	t.Helper()
	l.Use(peopleIn("unrelated"))
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		_, err := operate.Drop(t.Context(), r, name, operate.DropOptions{Remove: true})
		return err
	}))
}

func requireIDs(t *testing.T, l *harness.Lake, name string, ids ...string) {
	t.Helper()
	l.Batch()
	require.Equal(t, ids, l.Rows(name, "id"))
}

func TestErasedKeysStayOutOfATableThatIsRenamedToADroppedOne(t *testing.T) {
	l := withErasedKey(t, peopleIn("x"))
	dropFor(t, l, "a")
	l.Use(peopleIn("a", "x"))
	requireIDs(t, l, "a", "2", "3")
	l.Use(peopleIn("c", "a"))
	requireIDs(t, l, "c", "2", "3")

	l.Use(peopleIn("c"), peopleIn("a"))
	l.Run()
	eraseFrom(t, l, "a", "id = 2")
	requireIDs(t, l, "c", "2", "3")
}

func TestErasedKeysStayOutUnderEachNameOfADroppedTable(t *testing.T) {
	l := withErasedKey(t)
	l.Use(peopleIn("b", "a"))
	l.Run()
	dropFor(t, l, "b")
	l.Use(peopleIn("a"), peopleIn("b"))
	requireIDs(t, l, "a", "2", "3")
	eraseFrom(t, l, "b", "id = 2")
	requireIDs(t, l, "a", "2", "3")
	require.Equal(t, []string{"3"}, l.Rows("b", "id"))
}

func TestErasedKeysStayOutOfABranchThatCallsTheTableOtherwise(t *testing.T) {
	base := withErasedKey(t)
	branch := base.Twin()
	branch.Use(peopleIn("b", "a"))
	branch.Must(schedule.Options{Base: base.URI})
	branch.Use(peopleIn("b"))
	requireIDs(t, branch, "b", "2", "3")
}
