package source_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	delivery "github.com/atlas/atlas/internal/source"
)

type reader struct {
	version string
	read    func(secrets map[string]string, emit func(arrow.Record) error) error
}

func (r reader) Version(context.Context, map[string]string) (string, error) { return r.version, nil }

func (r reader) Read(_ context.Context, secrets map[string]string, emit func(arrow.Record) error) error {
	return r.read(secrets, emit)
}

func recordOf(t *testing.T, rows string, fields ...arrow.Field) arrow.Record {
	t.Helper()
	rec, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	require.NoError(t, err)
	return rec
}

func TestCustomRecordsOfAnyArrowLayout(t *testing.T) {
	fields := []arrow.Field{
		{Name: "kind", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}},
		{Name: "note", Type: arrow.BinaryTypes.LargeString},
		{Name: "pair", Type: arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Uint8)},
		{Name: "by", Type: arrow.MapOf(arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Float32)},
		{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_s},
	}
	const bare = `{"kind":"b","note":null,"pair":null,"by":null,"at":null}`
	reads := 0
	r := reader{read: func(_ map[string]string, emit func(arrow.Record) error) error {
		reads++
		return errors.Join(
			emit(recordOf(t, `[`+bare+`, {"kind":"a","note":"x","pair":[1,255],"by":[{"key":1,"value":0.1}],"at":"2024-01-31T10:00:00Z"}]`, fields...).NewSlice(1, 2)),
			emit(recordOf(t, "["+bare+"]", fields...)))
	}}
	for _, r.version = range []string{"", "7"} {
		reads = 0
		got := read(t, source.Custom{Name: "api", Reader: r}, nil, inferred)
		require.Equal(t, "kind string, note string, pair array<short>, by map<integer,float>, at timestamp", got.columns)
		require.Equal(t, []string{`a|x|[1,255]|[{"key":1,"value":0.1}]|2024-01-31 10:00:00`, "b|NULL|NULL|NULL|NULL"}, got.rows)
		require.Equal(t, 1, reads)
	}
	list(t, tree{}.env(t), source.Custom{Name: "api", Reader: r})
	require.Equal(t, 1, reads, "a version spares the read")
}

func TestCustomWithoutAVersionIsKnownByItsContent(t *testing.T) {
	checksum := func(rows string) string {
		return list(t, tree{}.env(t), source.Custom{Name: "api", Reader: reader{read: func(_ map[string]string, emit func(arrow.Record) error) error {
			return emit(recordOf(t, rows, arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Int64}))
		}}})[0].Checksum
	}
	first := checksum(`[{"id":1}]`)
	require.Equal(t, first, checksum(`[{"id":1}]`))
	require.NotEqual(t, first, checksum(`[{"id":2}]`))
}

func TestCustomFailures(t *testing.T) {
	env := delivery.Env{Scratch: t.TempDir(), Getenv: func(string) string { return "hunter2" }}
	for message, fn := range map[string]func(map[string]string, func(arrow.Record) error) error{
		"source api: panic: bad ***": func(secrets map[string]string, _ func(arrow.Record) error) error { panic("bad " + secrets["KEY"]) },
		"another schema": func(_ map[string]string, emit func(arrow.Record) error) error {
			for _, name := range []string{"a", "b"} {
				_ = emit(recordOf(t, `[{"`+name+`":1}]`, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64}))
			}
			return nil
		},
	} {
		_, err := stageIn(t, env, source.Custom{Name: "api", Secrets: []string{"KEY"}, Reader: reader{read: fn}}, inferred)
		require.ErrorContains(t, err, message)
	}
	nothing := reader{read: func(map[string]string, func(arrow.Record) error) error { return nil }}
	require.Empty(t, readIn(t, env, source.Custom{Name: "api", Reader: nothing}, declared(t, "id INT")).rows)
}
