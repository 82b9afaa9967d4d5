package preview

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/storetest"
)

// spansOnly is a store from which no whole object is to be had.
type spansOnly struct{ store.Store }

func (spansOnly) Get(context.Context, string, store.Generation) (io.ReadCloser, store.Info, error) {
	return nil, store.Info{}, errors.New("a whole object was asked for")
}

func (s spansOnly) ReadSpan(ctx context.Context, name string, span store.Span) ([]byte, int64, error) {
	return store.ReadSpan(ctx, s.Store, name, span)
}

func TestAReplayReadsPartsOfObjectsAndNotesTheirUse(t *testing.T) {
	s, c := storetest.NewGCS(t), cache.New(t.TempDir(), 1<<20)
	storetest.Write(t, s, "digits", "0123456789", store.Absent)
	for _, cached := range []bool{false, true} {
		past := newPast(t.TempDir())
		spans, err := c.Read(t.Context(), past.Of(spansOnly{s}), cache.Piece{Name: "digits", Size: 10, Spans: []store.Span{{Offset: 7, Length: 2}}})
		require.NoError(t, err)
		require.Equal(t, "78", string(spans[0]))
		require.True(t, past.used[store.URIOf(s, "digits")], "cached: %t", cached)
	}
}
