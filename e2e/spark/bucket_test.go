package spark_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
)

// standIn is a cluster that, unlike the tests' Spark, reaches the GCS emulator. It is DuckDB, with copying.
type standIn struct {
	local engine.Engine
	t     *testing.T
	// reading is told of each file that the cluster reads.
	reading func(uri string)
}

type standInSession struct {
	engine.Session
	standIn *standIn
}

func (s standInSession) Traits() engine.Traits { return engine.Traits{Remote: true, Lines: s} }

func (s *standIn) Close() error { return nil }

func (s *standIn) Session(ctx context.Context, _ store.Store) (engine.Session, error) {
	session, err := s.local.Session(ctx)
	return standInSession{session, s}, err
}

func (standInSession) Survey(_ context.Context, files []plain.Lines) ([]plain.Survey, error) {
	return sqltext.Map(files, func(plain.Lines) plain.Survey { return plain.Survey{Obstacle: "it is text"} }), nil
}

func (standInSession) ReadLines(context.Context, []plain.File, schema.Schema, bool) (string, error) {
	return "", engine.ErrUnsupported
}

func folderAt(t *testing.T, uri string) store.Store {
	t.Helper()
	s, err := backend.Open(t.Context(), uri)
	require.NoError(t, err)
	return s
}

func (s standInSession) Scan(ctx context.Context, scan engine.Scan) (string, error) {
	t := s.standIn.t
	scan.Files = slices.Clone(scan.Files)
	for i, f := range scan.Files {
		s.standIn.reading(f.Path)
		folder, name := path.Split(f.Path)
		var err error
		if scan.Files[i].Path, err = store.Download(ctx, folderAt(t, folder), name, filepath.Join(t.TempDir(), "copy.parquet")); err != nil {
			return "", err
		}
	}
	return s.Session.Scan(ctx, scan)
}

func (s standInSession) Write(ctx context.Context, query string, layout engine.Layout) ([]engine.File, error) {
	t := s.standIn.t
	folder := folderAt(t, layout.Dir)
	layout.Dir = filepath.Join(t.TempDir(), "out")
	files, err := s.Session.Write(ctx, query, layout)
	for i, f := range files {
		name := strings.TrimPrefix(f.Path, layout.Dir+"/")
		assert.NoError(t, store.Upload(ctx, folder, name, f.Path))
		files[i].Path = store.URIOf(folder, name)
	}
	return files, err
}

// useStandIn puts a standIn in the place of Spark until the test ends, and returns an address for it.
func useStandIn(t *testing.T, reading func(uri string)) string {
	t.Helper()
	spark := engine.Spark
	t.Cleanup(func() { engine.Spark = spark })
	engine.Spark = func(c engine.Connection) (engine.Cluster, error) { return &standIn{c.Local, t, reading}, nil }
	return "sc://127.0.0.1:1"
}

func replace(t *testing.T, s store.Store, name, content string) {
	t.Helper()
	assert.NoError(t, s.Delete(t.Context(), name, store.Current))
	_, err := store.Write(t.Context(), s, name, []byte(content), store.Absent)
	assert.NoError(t, err)
}

func TestAClusterIsGivenOnlyURIsOfALakeInGCS(t *testing.T) {
	notes := keyed("notes")
	notes.DeletionVectors = true
	l := harness.Of(t,
		blocks.Ingest{From: source.Parquet{Path: "*.parquet"}, Into: notes}, names,
		blocks.Transform{SQL: "SELECT id, name, text FROM notes JOIN bronze.names USING (id)", Into: keyed("out")},
		blocks.Replicate{From: "out", To: sink.Database{Table: "out"}})
	l.URI, l.Source, l.Env["ATLAS_REPLICA_URL"] = storetest.GCS(t), storetest.GCS(t), "sqlite://"+filepath.Join(t.TempDir(), "replica.sqlite")
	address := useStandIn(t, func(uri string) { assert.Regexp(t, "^gs://", uri) })
	replace(t, folderAt(t, l.Source), "names.csv", "id,name\n1,Ann\n2,Bo\n")
	for _, text := range []string{"first", "second"} {
		replace(t, folderAt(t, l.Source), "notes.parquet", parquetOf(t, note{ID: 1, Text: "same"}, note{ID: 2, Text: text}))
		outcome := l.Must(on(address))
		assert.Empty(t, outcome.Block("notes").Notes)
		assert.Equal(t, []string{"1|Ann|same", "2|Bo|" + text}, l.Rows("out"))
		assert.Equal(t, outcome.Block("out").Counts, outcome.Block("database:out").Counts)
	}
	assert.Equal(t, []string{"update_postimage|2|Bo|second", "update_preimage|2|Bo|first"}, l.Feed("out", 1, 1))
	assert.Empty(t, l.Files("scratch/"))
}

func TestADeliveryThatChangesUnderTheClusterIsNotCommitted(t *testing.T) {
	for _, root := range []string{t.TempDir(), storetest.GCS(t)} {
		l := harness.Of(t, blocks.Ingest{From: source.Parquet{Path: "*.parquet"}, Into: keyed("t")})
		l.Source = root
		replace(t, folderAt(t, root), "a.parquet", parquetOf(t, note{ID: 1, Text: "listed"}))
		_, err := l.Try(on(useStandIn(t, func(uri string) {
			if strings.HasPrefix(uri, root) {
				replace(t, folderAt(t, root), "a.parquet", parquetOf(t, note{ID: 1, Text: "latest"}))
			}
		})))
		assert.ErrorContains(t, err, "a.parquet changed after it was listed")
		assert.Empty(t, l.Files("tables/"))
	}
}

// Spark's connector for GCS refuses such an object.
func TestAnEncodedObjectIsNotLeftToTheCluster(t *testing.T) {
	l, bucket := harness.Of(t, blocks.Ingest{From: source.Parquet{Path: "*.parquet"}, Into: keyed("t")}, names), storetest.StrictGCS(t)
	l.Source = bucket.URI
	for name, content := range map[string]string{"a.parquet": parquetOf(t, note{ID: 1, Text: "packed"}), "names.csv": "id,name\n1,Ann\n"} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := io.WriteString(w, content)
		require.NoError(t, errors.Join(err, w.Close()))
		bucket.Put(name, packed.Bytes(), "gzip")
	}
	outcome := l.Must(on(useStandIn(t, func(uri string) { assert.NotContains(t, uri, bucket.URI) })))
	for table, want := range map[string]string{"t": "1|packed|[]", "bronze.names": "1|Ann"} {
		assert.Equal(t, []string{want}, l.Rows(table))
		assert.Contains(t, fmt.Sprint(outcome.Block(table).Notes), "not by the cluster: it is stored with a Content-Encoding")
	}
}
