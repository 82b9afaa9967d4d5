package backend_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
)

func TestOpen(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for uri, want := range map[string]string{
		"lake": dir + "/lake", "file://" + dir + "/a%20b/": dir + "/a b", "gs://b": "gs://b", "gs://b/p/q/": "gs://b/p/q",
	} {
		require.Equal(t, want, storetest.Open(t, uri).URI())
		require.Equal(t, strings.HasPrefix(want, "/"), location.IsLocal(uri))
	}
	require.Empty(t, storetest.Names(t, storetest.Open(t, "lake"), store.Range{}))
	require.NoDirExists(t, "lake")
	for _, uri := range []string{"", "s3://user:hunter2@b/p", "gs://", "gs://b/../p", "gs://B b", "file://host/p"} {
		_, err := backend.Open(t.Context(), uri)
		require.Equal(t, fault.Usage, fault.Of(err), uri)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err := storetest.Open(t, storetest.TempFile(t, "")).List(t.Context(), store.Range{})
	require.ErrorContains(t, err, "it is a file")
}
