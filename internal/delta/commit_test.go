package delta_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
)

func conflictOf(t *testing.T, err error) *delta.ConflictError {
	t.Helper()
	conflict, ok := errors.AsType[*delta.ConflictError](err)
	require.True(t, ok, "not a conflict: %v", err)
	return conflict
}

func TestWritersOfTheirOwnSlicesLoseNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, uri string) {
		const writers, rounds = 8, 6
		f := createAt(t, uri)
		var g errgroup.Group
		for w := range writers {
			slice, table, s := strconv.Itoa(w), open(t, uri), f.head
			var files []delta.File
			for round := range rounds {
				files = append(files, f.file(slice, 100*w+round)...)
			}
			g.Go(func() (err error) {
				for i := range files {
					c := delta.Change{Add: files[i : i+1], Remove: files[max(i-1, 0):i], Reads: f.in(slice), VersionTxn: slice}
					if s, err = table.Commit(t.Context(), s, c); err != nil {
						return err
					}
					assert.Equal(t, s.Version, s.Txns[slice])
				}
				return nil
			})
		}
		require.NoError(t, g.Wait())
		assert.EqualValues(t, writers*rounds, f.reopened().Version)
		assert.Equal(t, []int{5, 105, 205, 305, 405, 505, 605, 705}, f.ids(writers*rounds))
	})
}

func TestRacingIncrementsAreAllKept(t *testing.T) {
	f := create(t)
	var g errgroup.Group
	for range 6 {
		g.Go(func() error {
			for done := 0; done < 5; {
				s, err := f.Latest(t.Context())
				if err != nil {
					return err
				}
				_, err = f.Commit(t.Context(), s, delta.Change{Txns: map[string]int64{"count": s.Txns["count"] + 1}})
				if _, lost := errors.AsType[*delta.ConflictError](err); err == nil {
					done++
				} else if !lost {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, g.Wait())
	assert.EqualValues(t, 30, f.reopened().Txns["count"])
}

func TestConflictRules(t *testing.T) {
	type side func(f *fixture) delta.Change
	appendTo := func(p string) side { return func(f *fixture) delta.Change { return delta.Change{Add: f.file(p, 9)} } }
	readsA := func(f *fixture) delta.Change { return delta.Change{Add: f.file("a", 9), Reads: f.in("a")} }
	removes := func(f *fixture) delta.Change { return delta.Change{Remove: f.head.Files} }
	compacts := func(f *fixture) delta.Change {
		return delta.Change{Remove: f.head.Files, Add: f.file("a", 1), Rearrange: true}
	}
	sets := func(key string) side {
		return func(*fixture) delta.Change { return delta.Change{Define: definition(key, "true")} }
	}
	retypes := func(f *fixture) delta.Change {
		d := definition()
		d.Schema[0].Type = schema.Of(schema.String)
		return delta.Change{Define: d, Remove: f.head.Files}
	}
	for name, c := range map[string]struct {
		winner, loser side
		reason        string
	}{
		"two appends":               {appendTo("a"), appendTo("a"), ""},
		"append to another slice":   {appendTo("b"), readsA, ""},
		"compaction of what's read": {compacts, readsA, ""},
		"append, then compaction":   {appendTo("a"), compacts, ""},
		"append to the slice":       {appendTo("a"), readsA, "added rows"},
		"delete from the slice":     {removes, readsA, "removed rows"},
		"compaction, then delete":   {compacts, removes, "changes too"},
		"new property":              {sets("x"), appendTo("a"), "properties"},
		"new protocol":              {sets("delta.enableDeletionVectors"), appendTo("a"), "protocol"},
		"append, then retype":       {appendTo("b"), retypes, "definition"},
		"append, then constraint":   {appendTo("b"), sets("delta.constraints.c"), "definition"},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t)
			base, loser := f.append(1), c.loser(f)
			f.commit(c.winner(f))
			s, err := open(t, f.uri).Commit(t.Context(), base, loser)
			if c.reason == "" {
				require.NoError(t, err)
				assert.Equal(t, f.reopened().Files, s.Files)
				return
			}
			conflict := conflictOf(t, err)
			assert.Contains(t, conflict.Reason, c.reason)
			assert.Equal(t, delta.ConflictError{Version: 2, Reason: conflict.Reason}, *conflict)
			assert.EqualValues(t, 2, f.reopened().Version)
		})
	}
}

// A remove that lacks partition values would look as if it were outside every slice.
func TestBareRemoveConflictsWithItsSlice(t *testing.T) {
	f := create(t)
	base := f.append(1)
	f.foreign(`{"remove":{"path":"` + base.Files[0].Path + `","dataChange":true}}`)
	_, err := f.Commit(t.Context(), base, delta.Change{Reads: f.in("a")})
	assert.Contains(t, conflictOf(t, err).Reason, "removed rows")
}

// Two runs of one job would both apply their rows, and a position could never be lowered.
func TestOneTxnIDAlwaysConflictsAndTheLatestWins(t *testing.T) {
	f := create(t)
	base := f.head
	f.append(1)
	f.commit(delta.Change{Txns: map[string]int64{"job": 7}})
	_, err := f.Commit(t.Context(), base, delta.Change{Txns: map[string]int64{"job": 8}, Reads: f.in("a")})
	conflict := conflictOf(t, err)
	assert.True(t, conflict.OwnTxn, "it outranks the data conflict at version 1")
	assert.EqualValues(t, 2, conflict.Version)

	f.commit(delta.Change{Txns: map[string]int64{"job": math.MinInt64}})
	require.NoError(t, f.Checkpoint(t.Context(), f.head))
	assert.EqualValues(t, math.MinInt64, f.reopened().Txns["job"])
}

func TestRaceToCreate(t *testing.T) {
	f := create(t)
	f.commit(delta.Change{VersionTxn: "job"})
	for id, own := range map[string]bool{"job": true, "other": false} {
		_, err := open(t, f.uri).Commit(t.Context(), nil, delta.Change{Define: definition(), VersionTxn: id})
		assert.Equal(t, own, conflictOf(t, err).OwnTxn)
	}
}

// A writer that takes its own commit for a rival's writes its rows twice, or deletes files that are in use.
func TestCommitIsRecognisedAfterALostReply(t *testing.T) {
	for _, reply := range []error{store.ErrPrecondition, errBroken, context.Canceled} {
		f := create(t)
		ctx, cancel := context.WithCancel(t.Context())
		s, err := f.hooked(func(op, _ string, call func() error) error {
			if err := call(); err != nil || op != storetest.Put {
				return err
			}
			cancel()
			return reply
		}).Commit(ctx, f.head, delta.Change{Add: f.file("a", 1)})
		require.NoError(t, err)
		assert.EqualValues(t, 1, s.Version)
		assert.Equal(t, []int{1}, f.ids(f.reopened().Version))
	}
}

// Whichever request fails, and for however long, the answer is true: made, not made, or said to be unknown.
func TestCommitWithEveryCallFailingInTurn(t *testing.T) {
	outcomes := map[string]int{}
	for _, after := range []bool{false, true} {
		for _, span := range []int64{1, 100} {
			for first, reached := int64(1), true; reached; first++ {
				f := create(t, "delta.checkpointInterval", "2")
				base := f.head
				f.append(1)
				var calls atomic.Int64
				_, err := f.hooked(func(_, _ string, call func() error) error {
					if n := calls.Add(1); n < first || n >= first+span {
						return call()
					}
					if after {
						_ = call()
					}
					return errBroken
				}).Commit(t.Context(), base, delta.Change{Add: f.file("a", 2)})
				reached = calls.Load() >= first
				switch ids := f.ids(f.reopened().Version); {
				case err == nil:
					outcomes["made"]++
					assert.Equal(t, []int{1, 2}, ids)
				case errors.Is(err, delta.ErrOutcomeUnknown):
					outcomes["unknown"]++
					assert.NotErrorIs(t, err, store.ErrNotFound)
				default:
					outcomes["not made"]++
					assert.Equal(t, []int{1}, ids)
				}
			}
		}
	}
	assert.Len(t, outcomes, 3)
}

// Creating 1.json succeeds once clean-up has deleted it, and no reader would ever see that commit.
func TestStaleWriterDoesNotRecreateACleanedVersion(t *testing.T) {
	f := create(t)
	stale, base := open(t, f.uri), f.head
	for i := range 11 {
		f.append(i)
	}
	f.vacuum(delta.VacuumOptions{LogRetention: new(time.Duration(0))})
	for _, base := range []*delta.Snapshot{nil, base} {
		_, err := stale.Commit(t.Context(), base, delta.Change{Define: definition()})
		assert.EqualValues(t, 11, conflictOf(t, err).Version)
	}
	assert.NoFileExists(t, commitPath(f.uri, 0))
	assert.NoFileExists(t, commitPath(f.uri, 1))
}

func TestInCommitTimestampsRise(t *testing.T) {
	f := create(t, "delta.enableInCommitTimestamps", "true")
	assert.Contains(t, f.head.Protocol.WriterFeatures, "inCommitTimestamp")
	future := time.Now().Add(time.Hour).UnixMilli()
	f.foreign(fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, future))
	f.append(1)
	commits, err := open(t, f.uri).Commits(t.Context(), 1, 2)
	require.NoError(t, err)
	assert.Equal(t, future, commits[0].Timestamp.UnixMilli())
	assert.Equal(t, future+1, commits[1].Timestamp.UnixMilli())
}

func TestBadChangesWriteNothing(t *testing.T) {
	f := create(t)
	live := f.append(1).Files
	redefined := func(edit func(*delta.Definition)) delta.Change {
		d := definition()
		edit(d)
		return delta.Change{Define: d}
	}
	for message, c := range map[string]delta.Change{
		"not in version 1":       {Remove: f.file("a", 2)},
		"removed twice":          {Remove: slices.Concat(live, live)},
		"in the table already":   {Add: live},
		"inside the table":       {Add: []delta.File{{Path: "../x"}}},
		"not partitioned by":     {Add: []delta.File{{Path: "x", PartitionValues: map[string]*string{"q": nil}}}},
		"not valid UTF-8":        {Add: f.file("\xff", 2)},
		"enableDeletionVectors":  {Add: []delta.File{{Path: "x", DeletionVector: &delta.DeletionVector{StorageType: "i"}}}},
		"only rearranges":        {Rearrange: true, CDC: f.changeFile("a", 1)},
		"valid transaction id":   {Txns: map[string]int64{"": 1}},
		"columnMapping.mode":     {Define: definition("delta.columnMapping.mode", "name")},
		"interval 7 days":        {Define: definition("delta.logRetentionDuration", "soon")},
		"change feed reserves":   redefined(func(d *delta.Definition) { d.Schema[0].Name = "_Change_Type" }),
		"not a partition column": redefined(func(d *delta.Definition) { d.PartitionColumns = []string{"id", "p"} }),
		"overwrite the whole":    redefined(func(d *delta.Definition) { d.PartitionColumns = nil }),
		"from long to integer":   redefined(func(d *delta.Definition) { d.Schema[0].Type = schema.Of(schema.Integer) }),
	} {
		_, err := f.Commit(t.Context(), f.head, c)
		assert.ErrorContains(t, err, message)
		assert.ErrorContains(t, err, f.uri)
	}
	assert.EqualValues(t, 1, f.reopened().Version)
}

func TestAppendOnly(t *testing.T) {
	f := create(t, "delta.appendOnly", "true")
	f.append(1)
	_, err := f.Commit(t.Context(), f.head, delta.Change{Remove: f.head.Files})
	assert.ErrorContains(t, err, "delta.appendOnly")
	f.commit(delta.Change{Remove: f.head.Files, Add: f.file("a", 1), Rearrange: true})
}
