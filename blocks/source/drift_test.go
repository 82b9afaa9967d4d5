package source_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	delivery "github.com/atlas/atlas/internal/source"
)

func TestNewColumnsFollowThePolicy(t *testing.T) {
	files, want := tree{"a": "id\n1\n", "b": "extra,id\n2.5,2\n"}, stored(t, "id BIGINT")
	got := read(t, anyCSV, files, want)
	require.Equal(t, []string{"1|NULL", "2|2.5"}, got.rows)
	require.Contains(t, got.Drift, `Column "extra" of b is new, and is added as double.`)

	want.New = delivery.IgnoreNew
	got = read(t, anyCSV, files, want)
	require.Equal(t, []string{"1", "2"}, got.rows)
	require.Equal(t, []string{`Column "extra" of b is new, and is ignored.`}, got.Drift)

	want.New = delivery.RefuseNew
	rejected(t, anyCSV, files, want, `b has the new column "extra"`)
	require.Equal(t, []string{"1"}, read(t, anyCSV, tree{"a": "id,\n1,\n"}, want).rows)
}

func TestFormerNames(t *testing.T) {
	want := declared(t, "id BIGINT", "name VARCHAR")
	want.Columns[1].Formerly = []string{"full_name"}
	got := read(t, anyCSV, tree{"a": "id,Full Name\n1,Al\n", "b": "id,name,full_name\n2,Jo,Jo\n3,,Bo\n"}, want)
	require.Equal(t, []string{"1|Al", "2|Jo", "3|Bo"}, got.rows)
	require.Contains(t, got.Drift[0], "former name")
	rejected(t, anyCSV, tree{"a": "id,name,full_name\n1,Al,Jo\n"}, want, "line 2", "different values")
}

func TestNamesThatFoldAlikeStayApart(t *testing.T) {
	files := tree{"f": "a b,a_b\n1,x\n"}
	require.Equal(t, "a b long, a_b string", read(t, anyCSV, files, inferred).columns)
	require.Equal(t, []string{"x|1"}, read(t, anyCSV, files, stored(t, "a_b VARCHAR")).rows)
}

func TestVanishedColumns(t *testing.T) {
	with, without := "id,n\n1,2\n", "id\n3\n"
	changes := func(want delivery.Request, continues bool) delivery.Request {
		want.Changes, want.Continues = true, continues
		return want
	}
	both := stored(t, "id INT", "n INT")
	optional := declared(t, "id INT", "n INT")
	optional.Columns[1].Optional = true
	for name, c := range map[string]struct {
		files    tree
		want     delivery.Request
		vanishes bool
	}{
		"declared, in one file":   {tree{"a": with, "b": without}, declared(t, "id INT", "n INT"), true},
		"optional":                {tree{"b": without}, optional, false},
		"inferred, in one file":   {tree{"a": with, "b": without}, both, false},
		"inferred, in no file":    {tree{"b": without}, both, true},
		"changes gain it":         {tree{"a": without, "b": with}, changes(both, false), false},
		"changes lose it":         {tree{"a": with, "b": without}, changes(inferred, false), true},
		"later changes lack it":   {tree{"b": without, "c": with}, changes(both, true), true},
		"later changes, optional": {tree{"b": without}, changes(optional, true), false},
	} {
		t.Run(name, func(t *testing.T) {
			if !c.vanishes {
				require.Contains(t, read(t, anyCSV, c.files, c.want).rows, "3|NULL")
				return
			}
			rejected(t, anyCSV, c.files, c.want, `b lacks the column "n"`, "Formerly", "Optional")
			c.want.Quarantine = true
			require.Equal(t, []string{`b|2|the column "n" has vanished|{"id":"3"}`}, read(t, anyCSV, c.files, c.want).unfit)
		})
	}
}

func TestUnfitRowsAreSetAside(t *testing.T) {
	want := declared(t, "id INT", "n DOUBLE")
	want.Quarantine = true
	got := read(t, anyCSV, tree{"f": "id;n\n1;1.234\n2;many\n3;4;5\n4;0,5\n"}, want)
	require.Equal(t, []string{"1|1234", "4|0.5"}, got.rows)
	require.Len(t, got.unfit, 2)
	require.Regexp(t, `^f\|3\|column "n": "many" does not fit .*\|{"id":"2","n":"many"}$`, got.unfit[0])
	require.Regexp(t, `^f\|4\|the row has 3 fields .*\|{"id":"3","n":"4","column_3":"5"}$`, got.unfit[1])
	rejected(t, anyCSV, tree{"f": "id,n\n1,2\n3"}, want, "cut short")
}

func TestEachFileHasItsOwnStyle(t *testing.T) {
	got := read(t, anyCSV, tree{"de": "n;day\n1.234;13/01/2024\n0,5;02/01/2024\n", "us": "n,day\n1.234,01/13/2024\n0.5,02/01/2024\n"}, inferred)
	require.Equal(t, []string{"1234|2024-01-13", "0.5|2024-01-02", "1.234|2024-01-13", "0.5|2024-02-01"}, got.rows)
}

func TestLimits(t *testing.T) {
	rejected(t, anyCSV, tree{"f": strings.Repeat("a,", delivery.MaxColumns+5) + "\n"}, inferred, "16384 columns")
	rejected(t, anyCSV, tree{"f": zstdOf(t, "a,b\n1,\""+strings.Repeat("x", delivery.MaxRecordBytes+1<<20))}, inferred, "line 2", "64 MiB")
	rejected(t, anyJSON, tree{"f": zstdOf(t, `[{"a":"`+strings.Repeat("x", delivery.MaxRecordBytes+1))}, inferred, "64 MiB")
	rejected(t, anyJSON, tree{"f": `{"a":` + strings.Repeat("[", 1_000_000)}, inferred, "64 levels")
	bomb := strings.Repeat(zstdOf(t, strings.Repeat(" ", 8<<20)), 1000)
	rejected(t, source.Parquet{Path: "f"}, tree{"f": bomb}, inferred, "unpacks to more than")
}
