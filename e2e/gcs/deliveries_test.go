package gcs_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var keyed = pipeline.Table{Name: "t", Key: []string{"id"}}

// fromBucket returns a local lake whose source is a strict bucket.
func fromBucket(t *testing.T, block blocks.Ingest) (*harness.Lake, *storetest.StrictBucket) {
	l, bucket := harness.Of(t, block), storetest.StrictGCS(t)
	l.Source = bucket.URI
	return l, bucket
}

func TestAChangeLoadsThoughListingsHaveNoChecksums(t *testing.T) {
	l, bucket := fromBucket(t, blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: keyed})
	bucket.Put("a.csv", []byte("id,v\n1,10\n"), "")
	l.Run()
	bucket.Put("a.csv", []byte("id,v\n1,99\n"), "")
	l.Run()
	require.Equal(t, []string{"1|99"}, l.Rows("t"))

	bucket.Count(storetest.Downloads)
	bucket.Count(storetest.Lookups)
	assert.Equal(t, step.Unchanged, l.Run().Block("t").Strategy)
	assert.Zero(t, bucket.Count(storetest.Lookups), "a known generation has a known checksum")
	bucket.Put("a.csv", []byte("id,v\n1,99\n"), "")
	assert.Equal(t, step.Unchanged, l.Run().Block("t").Strategy, "the same content, uploaded again")
	assert.Zero(t, bucket.Count(storetest.Downloads))
}

func TestACutDownloadOfAnEncodedObjectLoadsEachRowOnce(t *testing.T) {
	l, bucket := fromBucket(t, blocks.Ingest{From: source.CSV{Path: "a.csv"}, Into: pipeline.Table{Name: "t"}})
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	// The header is as long as a row, so that a download that starts again gives rows that look sound.
	fmt.Fprintln(w, "code")
	for i := range 40_000 {
		fmt.Fprintf(w, "%04s\n", strconv.FormatInt(int64(i), 36))
	}
	require.NoError(t, w.Close())
	bucket.Put("a.csv", packed.Bytes(), "gzip")
	l.Run()
	assert.Equal(t, 1, bucket.Count(storetest.CutDownloads))
	assert.Equal(t, []string{"40000|40000"}, l.Rows("t", "count(*)", "count(DISTINCT code)"))
}

func TestALifecycleRuleMakesNoFileNewerThanItsMarker(t *testing.T) {
	l, bucket := fromBucket(t, blocks.Ingest{From: source.CSV{Path: "*.csv", Marker: "_SUCCESS"}, Into: keyed})
	bucket.Put("a.csv", []byte("id,v\n1,10\n"), "")
	bucket.Put("_SUCCESS", nil, "")
	l.Run()
	bucket.Touch("a.csv")
	assert.Equal(t, step.Unchanged, l.Run().Block("t").Strategy)
}

func TestVerifyFindsDoubledRowsAndBatchRemovesThem(t *testing.T) {
	into := pipeline.Table{Name: "t"}
	l, bucket := fromBucket(t, blocks.Ingest{From: source.CSV{Path: "a.csv"}, Into: into})
	bucket.Put("a.csv", []byte("id\n1\n2\n3\n"), "")
	l.Run()
	l.Put(into, "FROM this UNION ALL FROM this WHERE id < 3")
	assert.EqualValues(t, 2, verify(t, l)["t"].Extra)
	l.Must(schedule.Options{Batch: true, AllowShrink: []string{"t"}})
	assert.Equal(t, step.Equal, verify(t, l)["t"].Verdict)
}
