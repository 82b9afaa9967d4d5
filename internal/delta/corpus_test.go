package delta_test

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

type corpusTable struct {
	Name          string
	LatestVersion int64 `json:"latest_version"`
	RowCount      int64 `json:"row_count"`
	Columns       []string
	Refuse        string
	ChangeRange   *struct{ Start, End int64 }  `json:"change_range"`
	ChangeRows    int64                        `json:"change_row_count"`
	RefuseChanges []struct{ Start, End int64 } `json:"refuse_changes"`
}

func unpack(tb testing.TB, name string) string {
	tb.Helper()
	archive, err := os.Open(filepath.Join(testenv.Shared(tb, "delta-corpus"), "tables", name+".tar.gz"))
	require.NoError(tb, err)
	defer archive.Close()
	unzipped, err := gzip.NewReader(archive)
	require.NoError(tb, err)
	dir := tb.TempDir()
	for r := tar.NewReader(unzipped); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return filepath.Join(dir, name)
		}
		require.NoError(tb, err)
		if header.Typeflag == tar.TypeReg && filepath.IsLocal(header.Name) {
			data, err := io.ReadAll(r)
			require.NoError(tb, err)
			writeFile(tb, filepath.Join(dir, header.Name), string(data))
		}
	}
}

func corpus(t *testing.T) []corpusTable {
	data, err := os.ReadFile(filepath.Join(testenv.Shared(t, "delta-corpus"), "manifest.json"))
	require.NoError(t, err)
	var manifest struct{ Tables []corpusTable }
	require.NoError(t, json.Unmarshal(data, &manifest))
	require.NotEmpty(t, manifest.Tables)
	return manifest.Tables
}

func footerRows(t *testing.T, dir string, f delta.File) int64 {
	footer, err := parquet.LocalFooter(filepath.Join(dir, f.Path))
	require.NoError(t, err)
	return footer.NumRows
}

func TestCorpus(t *testing.T) {
	refusals := map[string]string{
		"catalog-owned-preview":                          "reader feature catalogManaged",
		"deltalog-invalid-protocol-version":              "minReaderVersion 99",
		"deltalog-state-reconstruction-without-metadata": "no metaData action",
		"simple_table_features":                          "reader feature blahabl",
		"versions-not-contiguous":                        "00000000000000000001.json is missing",
	}
	for _, want := range corpus(t) {
		t.Run(want.Name, func(t *testing.T) {
			dir := unpack(t, want.Name)
			table := open(t, dir)
			s, err := table.Latest(t.Context())
			if want.Refuse != "" {
				require.Contains(t, refusals, want.Name)
				require.ErrorContains(t, err, refusals[want.Name])
				return
			}
			require.NoError(t, err)
			assert.Equal(t, want.LatestVersion, s.Version)
			assert.Equal(t, want.Columns, s.Schema.Names())

			var rows int64
			for _, f := range s.Files {
				deleted, err := table.Deleted(t.Context(), f)
				require.NoError(t, err)
				if rows += footerRows(t, dir, f); deleted != nil {
					rows -= int64(deleted.GetCardinality())
				}
			}
			assert.Equal(t, want.RowCount, rows)
			if counted, known := s.Rows(s.Files); known {
				assert.Equal(t, want.RowCount, counted)
			}
			if r := want.ChangeRange; r != nil {
				assert.Equal(t, want.ChangeRows, feedRows(t, dir, r.Start, r.End))
			}
			for _, r := range want.RefuseChanges {
				_, err := open(t, dir).Changes(t.Context(), r.Start, r.End)
				assert.ErrorIs(t, err, delta.ErrFeedUnavailable, "versions %d to %d", r.Start, r.End)
			}
			checkAgainstCommits(t, dir, s)
		})
	}
}

func feedRows(t *testing.T, dir string, from, to int64) (rows int64) {
	feed, err := open(t, dir).Changes(t.Context(), from, to)
	require.NoError(t, err)
	for _, p := range feed.Parts {
		switch {
		case p.Only != nil:
			rows += int64(p.Only.GetCardinality())
		case p.Except != nil:
			rows += footerRows(t, dir, p.File) - int64(p.Except.GetCardinality())
		default:
			rows += footerRows(t, dir, p.File)
		}
	}
	return rows
}

// checkAgainstCommits sees that the table's checkpoints, then none, then one by Atlas all give the same state.
func checkAgainstCommits(t *testing.T, dir string, want *delta.Snapshot) {
	if _, err := os.Stat(commitPath(dir, 0)); err != nil {
		return
	}
	same := func() {
		got, err := open(t, dir).Latest(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want.Version, got.Version)
		assert.Equal(t, want.Metadata, got.Metadata)
		assert.Equal(t, want.Txns, got.Txns)
		assert.ElementsMatch(t, want.Protocol.WriterFeatures, got.Protocol.WriterFeatures)
		assert.Equal(t, identities(want), identities(got))
	}
	removeAll(t, dir, "_delta_log/*checkpoint*")
	same()
	if want.Writable() == nil {
		require.NoError(t, open(t, dir).Checkpoint(t.Context(), want))
		removeAll(t, dir, "_delta_log/*.json")
		same()
	}
}

func identities(s *delta.Snapshot) []string {
	var ids []string
	for _, f := range s.Files {
		parts := []string{f.Path, f.DeletionVector.ID()}
		for _, column := range s.Metadata.PartitionColumns {
			value, _ := s.Partition(f, column)
			parts = append(parts, value)
		}
		ids = append(ids, strings.Join(parts, "|"))
	}
	slices.Sort(ids)
	return ids
}
