package delta_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
)

func column(tb testing.TB, kind string) schema.Field {
	t, err := schema.ParsePrimitive(kind)
	require.NoError(tb, err)
	return schema.Field{Name: "x", Type: t}
}

func bounds(low, high string) delta.File {
	return delta.File{Stats: `{"numRecords":2,"minValues":{"x":` + low + `},"maxValues":{"x":` + high + `},"nullCount":{"x":0}}`}
}

// Other writers cut and round their bounds, so taking one at its word skips a file that has the key.
func TestBoundsAreWidenedWhenRead(t *testing.T) {
	letters := strings.Repeat("a", 32)
	for _, c := range []struct {
		kind, low, high string
		inside, outside []string
	}{
		{"long", "-5", "9007199254740992", []string{"-5", "9007199254740992", "junk"}, []string{"-6", "9007199254740993"}},
		{"long", "null", "5", []string{"-99"}, []string{"6"}},
		{"decimal(4,1)", "-2", "3", []string{"-2.0", "3.0"}, []string{"-2.1", "3.1"}},
		{"decimal(18,0)", "1e18", "1e18", []string{"999999999999999999"}, []string{"999999999999000000"}},
		{"string", `"a"`, `"` + letters + `"`, []string{"a", letters + "😀"}, []string{"", "b"}},
		{"string", `"a"`, `"` + letters + `\ufffd"`, []string{letters + "😀"}, []string{"ab"}},
		{"date", `"2024-01-02"`, `"2024-01-03"`, []string{"2024-01-03", "infinity", "0044-03-15 (BC)"}, []string{"2024-01-04"}},
		{"timestamp", `"2024-01-02T04:04:05.123+01:00"`, `"2024-01-02T03:04:05.123Z"`,
			[]string{"2024-01-02 03:04:05.123+00", "2024-01-02 03:04:05.123999+00"}, []string{"2024-01-02 03:04:05+00", "2024-01-02 03:04:05.124+00"}},
		{"timestamp_ntz", `"2024-01-02"`, `"2024-01-02"`, []string{"2024-01-02 00:00:00"}, []string{"2024-01-02 00:00:01"}},
		{"double", "1.0", "1.0", []string{"nan", "1.0000001"}, nil},
		{"binary", `"a"`, `"a"`, []string{"b"}, nil},
	} {
		field := column(t, c.kind)
		s, file := &delta.Snapshot{Schema: schema.Schema{field}}, bounds(c.low, c.high)
		for _, key := range c.inside {
			assert.True(t, s.MayContain(file, delta.NewKeySet(field, append([]string{key}, c.outside...), false)), "%s %s", c.kind, key)
		}
		assert.False(t, s.MayContain(file, delta.NewKeySet(field, c.outside, true)), "%s %s", c.kind, c.outside)
	}
}

func TestNullsAndMissingStatistics(t *testing.T) {
	field := column(t, "long")
	s := &delta.Snapshot{Schema: schema.Schema{field}}
	null, one := delta.NewKeySet(field, nil, true), delta.NewKeySet(field, []string{"1"}, false)
	for stats, want := range map[string][2]bool{
		``:                                     {true, true},
		`{"numRecords":2,"minValues":{"x":5}`:  {true, true},
		`{"numRecords":2,"nullCount":{"y":2}}`: {true, true},
		`{"numRecords":2,"nullCount":{"x":2}}`: {true, false},
		`{"numRecords":2,"nullCount":{"x":0}}`: {false, true},
		`{"numRecords":0}`:                     {false, false},
	} {
		file := delta.File{Stats: stats}
		assert.Equal(t, want, [2]bool{s.MayContain(file, null), s.MayContain(file, one)}, stats)
	}
}

// Engines spell one partition value in different ways, so comparing text makes a partition look like another.
func TestPartitionValuesCompareByType(t *testing.T) {
	for _, c := range []struct{ kind, stored, same, other string }{
		{"timestamp", "2024-01-02T03:04:05.120000Z", "2024-01-02 03:04:05.12+00", "2024-01-02 03:04:05.120001+00"},
		{"timestamp", "2024-01-02 03:04:05", "2024-01-02 03:04:05+00", "2024-01-02 04:04:05+00"},
		{"decimal(9,8)", "1E-8", "0.00000001", "0.00000002"},
		{"double", "1.0E10", "10000000000.0", "1.0"},
		{"float", "-0.0", "0.0", "1.0"},
		{"integer", "007", "7", "70"},
		{"boolean", "True", "true", "false"},
		{"string", "a", "a", "ab"},
		{"string", "", "", "a"},
	} {
		field := column(t, c.kind)
		s := &delta.Snapshot{Schema: schema.Schema{field}, Metadata: delta.Metadata{PartitionColumns: []string{"x"}}}
		file := delta.File{PartitionValues: map[string]*string{"x": &c.stored}}
		assert.True(t, s.MayContain(file, delta.NewKeySet(field, []string{c.same}, false)), c.stored)
		assert.False(t, s.MayContain(file, delta.NewKeySet(field, []string{c.other}, false)), c.stored)
		assert.Equal(t, c.stored == "", s.MayContain(file, delta.NewKeySet(field, nil, true)), c.stored)
	}
}

func TestStatisticsGoByPhysicalName(t *testing.T) {
	field := idField.WithMetadata("delta.columnMapping.physicalName", []byte(`"x"`))
	f, err := handMade(t, `{"minReaderVersion":2,"minWriterVersion":5}`, schema.Schema{field}, map[string]string{"delta.columnMapping.mode": "name"})
	require.NoError(t, err)
	assert.False(t, f.head.MayContain(bounds("2", "3"), delta.NewKeySet(idField, []string{"1", "4"}, false)))
}
