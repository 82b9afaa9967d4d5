package gcs_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
)

func gzipped(t *testing.T, text string) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.Bytes()
}

func numbers() string {
	var text strings.Builder
	for i := range 40_000 {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func TestACutDownloadGoesOnWhateverTheEncoding(t *testing.T) {
	bucket, text := storetest.StrictGCS(t), numbers()
	bucket.Put("plain", []byte(text), "")
	bucket.Put("encoded", gzipped(t, text), "gzip")
	for _, name := range []string{"plain", "encoded"} {
		got := storetest.Read(t, storetest.Open(t, bucket.URI), name)
		assert.True(t, got == text, "%s: %d bytes in place of %d", name, len(got), len(text))
		assert.Equal(t, 1, bucket.Count(storetest.CutDownloads))
	}
}

// without takes headers from the request, as a proxy may.
func without(m mishap, headers ...string) mishap {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		for _, header := range headers {
			r.Header.Set(header, "identity")
		}
		m(w, r, forward)
	}
}

func TestADownloadThatStartsOverRepeatsNoByte(t *testing.T) {
	bucket, text := storetest.StrictGCS(t), numbers()
	bucket.Put("x", gzipped(t, text), "gzip")
	storetest.Read(t, storetest.Open(t, bucket.URI), "x") // Later downloads meet only the planned faults.
	s, p := faulty(t, bucket.URI)
	for _, header := range []string{"Range", "Accept-Encoding"} {
		p.plan(without(halfReply(cut), header), status(503), without(pass, header))
		got := storetest.Read(t, s, "lake/x")
		assert.True(t, got == text, "without %s: %d bytes in place of %d", header, len(got), len(text))
		assert.Equal(t, "GET GET GET", p.seen())
	}
}

// Two gzip streams of one length are each sound by their own checksums.
func TestTheChecksumOfAnEncodedObjectIsChecked(t *testing.T) {
	bucket := storetest.StrictGCS(t)
	bucket.Put("x", gzipped(t, "1,10"), "gzip")
	s, p := faulty(t, bucket.URI)
	p.plan(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		reply := httptest.NewRecorder()
		forward.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		_, _ = w.Write(gzipped(t, "1,99"))
	})
	_, _, err := store.Read(t.Context(), s, "lake/x")
	require.Regexp(t, "CRC|checksum", err)
}

func TestOddlyEncodedObjects(t *testing.T) {
	bucket := storetest.StrictGCS(t)
	s := storetest.Open(t, bucket.URI)
	bucket.Put("empty", nil, "gzip")
	assert.Empty(t, storetest.Read(t, s, "empty"))
	bucket.Put("mislabelled", []byte("this was never packed"), "gzip")
	_, _, err := store.Read(t.Context(), s, "mislabelled")
	assert.ErrorContains(t, err, "its Content-Encoding is gzip, but")
	bucket.Put("packed", gzipped(t, "text"), "gzip")
	for _, s := range []store.Store{s, struct{ store.Store }{s}} {
		_, _, err = store.ReadSpan(t.Context(), s, "packed", store.Tail(2))
		assert.ErrorContains(t, err, "Content-Encoding")
	}
}

func TestNewMetadataMakesNoNewObject(t *testing.T) {
	bucket := storetest.StrictGCS(t)
	s := storetest.Open(t, bucket.URI)
	storetest.Write(t, s, "x", "1", store.Absent)
	before, err := s.List(t.Context(), store.Range{})
	require.NoError(t, err)
	bucket.Touch("x")
	after, err := s.List(t.Context(), store.Range{})
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assert.Empty(t, after[0].Checksum)
}

func TestWritesToAHotObjectAllArrive(t *testing.T) {
	bucket := storetest.StrictGCS(t)
	s, expect := storetest.Open(t, bucket.URI), store.Absent
	writes := 0
	for ; bucket.Count(storetest.HotWrites) == 0; writes++ {
		require.Less(t, writes, 1000, "no write was refused")
		expect = storetest.Write(t, s, "x", strconv.Itoa(writes), expect).Generation
	}
	assert.Equal(t, strconv.Itoa(writes-1), storetest.Read(t, s, "x"))
}

func TestFoldersAndObjectsAreListedAcrossPages(t *testing.T) {
	bucket := storetest.StrictGCS(t)
	var folders, objects []string
	for i := 10; i < 30; i++ {
		folders, objects = append(folders, fmt.Sprintf("lake/%d/", i)), append(objects, fmt.Sprintf("lake/%d.csv", i))
		for _, name := range []string{"%d/", "%d/x", "%d.csv"} {
			bucket.Put(fmt.Sprintf(name, i), nil, "")
		}
	}
	s, p := faulty(t, bucket.URI)
	for r, want := range map[store.Range][]string{{Prefix: "lake/", Shallow: true}: objects, {Prefix: "lake/", Shallow: true, Folders: true}: folders} {
		p.plan(pass, pass, pass, status(503), pass, halfReply(cut))
		assert.Equal(t, want, storetest.Names(t, s, r))
	}
}
