// Package enginetest is the conformance suite for engines. It sends them only SQL that package table sends too,
// and makes and reads their files with another Parquet implementation.
package enginetest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// Run checks an engine that can reach this machine's temporary folders.
// To show that the engine keeps to UTC, start it with another zone in TZ.
func Run(t *testing.T, e engine.Engine) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, probe)
	}{
		{"ScanMatchesColumnsByName", scanMatchesColumnsByName},
		{"ScanMatchesColumnsByFieldID", scanMatchesColumnsByFieldID},
		{"ScanRenamesAndAddsMembers", scanRenamesAndAddsMembers},
		{"ScanSelectsRowsByIndex", scanSelectsRowsByIndex},
		{"ScanAddsConstants", scanAddsConstants},
		{"ScanTellsFilesApart", scanTellsFilesApart},
		{"PathsAddNoColumnsAndAreNoPatterns", pathsAddNoColumnsAndAreNoPatterns},
		{"NoColumnNameIsSpecial", noColumnNameIsSpecial},
		{"ScanOfNoFiles", scanOfNoFiles},
		{"WriteStoresDeltaTypes", writeStoresDeltaTypes},
		{"WriteSpellsPartitionValues", writeSpellsPartitionValues},
		{"WriteMakesNoEmptyFile", writeMakesNoEmptyFile},
		{"WriteSplitsLargeFiles", writeSplitsLargeFiles},
		{"SumsOfIntegersAreExact", sumsOfIntegersAreExact},
		{"TimeIsUTC", timeIsUTC},
		{"SessionsArePrivate", func(t *testing.T, p probe) { sessionsArePrivate(t, p, open(t, e)) }},
		{"MaterializeEvaluatesOnce", materializeEvaluatesOnce},
		{"DifferenceCountsCopies", differenceCountsCopies},
		{"DifferenceTellsZerosApart", differenceTellsZerosApart},
		{"ErrorsLeaveTheSessionUsable", errorsLeaveTheSessionUsable},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, open(t, e)) })
	}
}

// probe is a session whose calls must succeed.
type probe struct {
	engine.Session
	t *testing.T
}

func open(t *testing.T, e engine.Engine) probe {
	session, err := e.Session(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, session.Close()) })
	return probe{Session: session, t: t}
}

func (p probe) scan(scan engine.Scan) string {
	p.t.Helper()
	query, err := p.Scan(p.t.Context(), scan)
	require.NoError(p.t, err)
	return query
}

// lines returns the sorted rows of a query, or of select-list items over it.
func (p probe) lines(query string, items ...string) []string {
	p.t.Helper()
	if len(items) > 0 {
		query = "SELECT " + sqltext.List(items) + " FROM (" + query + ") AS t"
	}
	var lines []string
	require.NoError(p.t, p.Query(p.t.Context(), query, func(row []*string) error {
		lines = append(lines, strings.Join(sqltext.Map(row, text), "|"))
		return nil
	}))
	slices.Sort(lines)
	return lines
}

func text(value *string) string {
	if value == nil {
		return "<null>"
	}
	return *value
}

func (p probe) write(query string, layout engine.Layout) []engine.File {
	p.t.Helper()
	layout.Dir = filepath.Join(p.t.TempDir(), "it's new")
	files, err := p.Write(p.t.Context(), query, layout)
	require.NoError(p.t, err)
	return files
}

// cast is a select-list item that gives a field a value spelled as text.
func (p probe) cast(value string, f schema.Field) string {
	return "CAST(" + sqltext.Text(value) + " AS " + p.TypeName(f.Type) + ") AS " + sqltext.Name(f.Name)
}

// columns parses alternating names and types.
func columns(t *testing.T, namesAndTypes ...string) schema.Schema {
	t.Helper()
	var s schema.Schema
	for pair := range slices.Chunk(namesAndTypes, 2) {
		f, err := schema.ParseField(pair[0], pair[1])
		require.NoError(t, err)
		s = append(s, f)
	}
	return s
}

func file[T any](t *testing.T, rows ...T) string {
	t.Helper()
	return fileAt(t, filepath.Join(t.TempDir(), "rows.parquet"), rows...)
}

// fileAt makes row groups of two rows, so that a row's index must count across them.
func fileAt[T any](t *testing.T, path string, rows ...T) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, parquet.WriteFile(path, rows, parquet.MaxRowsPerRowGroup(2)))
	return path
}

type numbered struct {
	ID int64 `parquet:"id"`
}

func numbers(t *testing.T, ids ...int64) string {
	t.Helper()
	return file(t, sqltext.Map(ids, func(id int64) numbered { return numbered{id} })...)
}
