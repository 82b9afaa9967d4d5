package gcs_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/testkit/harness"
)

// zeroed lists as the first release did under customer-managed keys.
type zeroed struct{ source.Source }

type zeroedDelivery struct{ delivery.Source }

func (z zeroed) Delivery() delivery.Source { return zeroedDelivery{z.Source.Delivery()} }

func (z zeroedDelivery) List(ctx context.Context, env delivery.Env) ([]delivery.Object, error) {
	objects, err := z.Source.List(ctx, env)
	for i := range objects {
		objects[i].Checksum = "00000000"
	}
	return objects, err
}

func runWithZeros(l *harness.Lake, block blocks.Ingest, o schedule.Options) {
	old := block
	old.From = zeroed{block.From}
	l.Use(old)
	l.Must(o)
	l.Use(block)
}

func TestARecordedChecksumOfZeroNeitherHidesAChangeNorMakesOne(t *testing.T) {
	block := blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: keyed}
	l, bucket := fromBucket(t, block)
	bucket.Put("a.csv", []byte("id,v\n1,10\n"), "")
	bucket.Put("bad.csv", []byte("id,v\n1,10\n"), "")
	runWithZeros(l, block, schedule.Options{SkipFiles: []string{"bad.csv"}})
	assert.Equal(t, step.Unchanged, l.Run().Block("t").Strategy)
	assert.Equal(t, step.Equal, verify(t, l)["t"].Verdict)

	bucket.Put("a.csv", []byte("id,v\n1,99\n"), "")
	runWithZeros(l, block, schedule.Options{})
	require.Equal(t, []string{"1|10"}, l.Rows("t"), "the change was missed")
	l.Run()
	assert.Equal(t, []string{"1|99"}, l.Rows("t"))
	assert.Equal(t, step.Unchanged, l.Run().Block("t").Strategy)
}

func TestChangeFilesAppliedWithAChecksumOfZeroStayApplied(t *testing.T) {
	block := blocks.Ingest{From: source.CSV{Path: "*.csv"}, Changes: &blocks.Changes{OrderBy: "seq"}, Into: keyed}
	l, bucket := fromBucket(t, block)
	bucket.Put("1.csv", []byte("seq,id,v\n1,1,10\n"), "")
	runWithZeros(l, block, schedule.Options{})
	for _, n := range []string{"2", "3"} {
		bucket.Put(n+".csv", []byte("seq,id,v\n"+n+","+n+",20\n"), "")
		assert.Equal(t, "changes", l.Run().Block("t").Strategy)
	}
	bucket.Put("1.csv", []byte("seq,id,v\n1,1,99\n"), "")
	assert.Contains(t, l.Run().Block("t").Reason, "1.csv is not as it was")
	assert.Equal(t, []string{"1|99", "2|20", "3|20"}, l.Rows("t"))
}
