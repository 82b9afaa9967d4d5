package store_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
)

func TestASpanIsReadWithoutTheRest(t *testing.T) {
	content := strings.Repeat("0123456789", 5000)
	eachStore(t, func(t *testing.T, s store.Store) {
		storetest.Write(t, s, "digits", content, store.Absent)
		for span, want := range map[store.Span]string{
			{Offset: 3, Length: 40_000}: content[3:40_003], {Offset: 0, Length: 1}: "0", {Offset: 49_998, Length: 10}: "89",
			store.Tail(3): "789", store.Tail(60_000): content,
		} {
			data, size, err := store.ReadSpan(t.Context(), s, "digits", span)
			require.NoError(t, err, span)
			require.Equal(t, want, string(data), span)
			require.EqualValues(t, len(content), size)
		}
		_, _, err := store.ReadSpan(t.Context(), s, "missing", store.Span{Length: 1})
		require.ErrorIs(t, err, store.ErrNotFound)
	})
}

func TestNeighbouringSpansAreReadAsOne(t *testing.T) {
	const content = "abcdefghijklmnopqrstuvwxyz"
	var reads []store.Span
	spans := []store.Span{{Offset: 20, Length: 2}, {Offset: 0, Length: 5}, {Offset: 1, Length: 2}, {Offset: 14}, {Offset: 7, Length: 1}, {Offset: 11, Length: 1}}
	got, err := store.Gather(t.Context(), spans, 2, 1, func(_ context.Context, s store.Span) ([]byte, error) {
		reads = append(reads, s)
		return []byte(content[s.Offset:s.End()]), nil
	})
	require.NoError(t, err)
	require.Equal(t, []store.Span{{Offset: 0, Length: 8}, {Offset: 11, Length: 1}, {Offset: 20, Length: 2}}, reads)
	for i, s := range spans {
		require.Equal(t, content[s.Offset:s.End()], string(got[i]))
	}
}
