package sink_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	replica "github.com/atlas/atlas/internal/sink"
)

type writer func(sink.Load) error

func (w writer) Write(_ context.Context, load sink.Load) error { return w(load) }

func newCustom(t *testing.T, w writer) *fixture {
	return open(t, sink.Custom{Name: "c", Secrets: []string{"URL"}, Writer: w}, secretEnv("https://u:hunter2@example.com/"))
}

func spell(records iter.Seq2[arrow.Record, error]) (text string) {
	for rec, err := range records {
		if err == nil {
			text += fmt.Sprint(rec.Columns())
		}
	}
	return text
}

func TestAWriterSeesDeletesAndUpserts(t *testing.T) {
	var seen []string
	f := newCustom(t, func(l sink.Load) error {
		seen = append(seen, fmt.Sprintf("%s@%d %v %t -%s +%s", l.Table, l.Version, l.Key, l.Replace, spell(l.Deletes), spell(l.Upserts)))
		require.Equal(t, "name", l.Schema.Field(1).Name)
		require.Contains(t, l.Secrets["URL"], "hunter2")
		for _, err := range l.Upserts {
			require.NoError(t, err)
			break
		}
		return nil
	})
	require.Equal(t, replica.State{}, f.state())
	first := f.whole("(1, 'a')")
	f.apply(first)
	f.apply(f.changes("(1)", "(2, 'b')"))
	f.apply(f.changes("", ""))
	f.apply(f.whole(""))
	f.refuse(first, fault.Overtaken)
	require.Equal(t, []string{`gold.t@1 [id] true - +[[1] ["a"]]`, `gold.t@2 [id] false -[[1]] +[[2] ["b"]]`, "gold.t@4 [id] true - +"}, seen)
}

func TestAWritersFailuresAreErrorsWithoutSecrets(t *testing.T) {
	for want, w := range map[string]writer{
		"panicked: [secret]":      func(l sink.Load) error { panic(l.Secrets["URL"]) },
		"bad password [secret] x": func(sink.Load) error { return errors.New("bad password hunter2 x") },
		"rows.parquet":            func(l sink.Load) error { spell(l.Upserts); return nil },
	} {
		var file string
		f := newCustom(t, func(l sink.Load) error { return errors.Join(os.Remove(file), w(l)) })
		load := f.whole("(1, 'a')")
		file = load.Upserts[0]
		f.refuse(load, fault.Failed, want)
		require.Equal(t, replica.State{}, f.state())
	}
	_, err := sink.Custom{Name: "c", Secrets: []string{"URL"}, Writer: writer(nil)}.Replica().Open(t.Context(), secretEnv(""))
	require.ErrorContains(t, err, "URL is not set")
}

// A row that a failed load sent, and that is deleted before the next load, is in no net change.
func TestAfterAPartialLoadOnlyTheSameLoadOrAReplaceMayFollow(t *testing.T) {
	var failure error
	var sequences []int64
	f := newCustom(t, func(l sink.Load) error {
		sequences = append(sequences, l.Sequence)
		return failure
	})
	f.apply(f.whole("(1, 'a')"))
	failed, later := f.changes("", "(2, 'b')"), f.changes("", "(3, 'c')")
	failure = errors.New("half way")
	f.refuse(failed, fault.Failed, "half way")
	state := f.state()
	require.False(t, state.Exists)
	require.True(t, state.Resumes(failed.To))
	require.False(t, state.Resumes(later.To))
	f.refuse(later, fault.Overtaken, "sent in part")

	f.refuse(failed, fault.Failed, "half way")
	failure = nil
	f.apply(f.whole("(1, 'a'), (3, 'c')"))
	require.Len(t, sequences, 4)
	require.Equal(t, sequences[1], sequences[2])
	require.IsIncreasing(t, []int64{sequences[0], sequences[1], sequences[3]})
}
