package source_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
)

// inEachPlace runs a test on a folder and on an emulated bucket. put creates or replaces files.
func inEachPlace(t *testing.T, test func(t *testing.T, env delivery.Env, put func(tree))) {
	t.Run("folder", func(t *testing.T) {
		env := tree{}.env(t)
		test(t, env, func(files tree) { files.write(t, env.Root) })
	})
	t.Run("bucket", func(t *testing.T) {
		env := delivery.Env{Root: storetest.GCS(t), Scratch: t.TempDir()}
		s, err := backend.Open(t.Context(), env.Root)
		require.NoError(t, err)
		test(t, env, func(files tree) {
			for name, content := range files {
				require.NoError(t, s.Delete(t.Context(), name, store.Current))
				_, err := store.Write(t.Context(), s, name, []byte(content), store.Absent)
				require.NoError(t, err)
			}
		})
	})
}

func list(t *testing.T, env delivery.Env, from source.Source) []delivery.Object {
	t.Helper()
	objects, err := from.Delivery().List(t.Context(), env)
	require.NoError(t, err)
	return objects
}

func TestPatterns(t *testing.T) {
	inEachPlace(t, func(t *testing.T, env delivery.Env, put func(tree)) {
		files := tree{}
		for _, name := range []string{
			"a.csv", "a.csv.gz", "b.CSV", "a.csv.part", ".a.csv", "_SUCCESS", "~$a.csv", "x [1].csv",
			"d/c.csv", "d/e/f.csv", "d/_temporary/g.csv", "d.csv",
		} {
			files[name] = "123456789"
		}
		put(files)
		for glob, want := range map[string][]string{
			"a.csv":      {"a.csv"},
			"./a.csv*":   {"a.csv", "a.csv.gz"},
			"?.csv":      {"a.csv", "b.CSV", "d.csv"},
			"*":          {"a.csv", "a.csv.gz", "b.CSV", "d.csv", "x [1].csv"},
			"x [1].csv":  {"x [1].csv"},
			"_S*":        {"_SUCCESS"},
			"*/*.csv":    {"d/c.csv"},
			"d/**/*.csv": {"d/c.csv", "d/e/f.csv"},
			"**/f.csv":   {"d/e/f.csv"},
			"none/*":     nil,
		} {
			var names []string
			for _, o := range list(t, env, source.CSV{Path: glob}) {
				names = append(names, o.Name)
				require.Equal(t, "e3069283", o.Checksum, "the check value of CRC-32C")
				require.EqualValues(t, 9, o.Size)
			}
			require.Equal(t, want, names, glob)
		}
	})
}

func TestEachObjectIsReadAsListed(t *testing.T) {
	inEachPlace(t, func(t *testing.T, env delivery.Env, put func(tree)) {
		put(tree{"f.csv": "id\n1\n", "g.csv.gz": gzipped(t, "id\n2\n")})
		require.Equal(t, []string{"1", "2"}, readIn(t, env, anyCSV, inferred).rows)
		objects := list(t, env, anyCSV)
		put(tree{"f.csv": "id\n3\n"})
		_, err := anyCSV.Delivery().Stage(t.Context(), env, objects, inferred)
		requireFault(t, fault.Failed, err, "f.csv changed after it was listed")
		if !location.IsLocal(env.Root) {
			from := source.CSV{Path: env.Root + "/f.*"}
			require.Equal(t, []string{"3"}, readIn(t, delivery.Env{Scratch: env.Scratch}, from, inferred).rows)
		}
	})
}

func TestAMarkerIsRequired(t *testing.T) {
	from := source.CSV{Path: "in/*", Marker: "DONE"}
	inEachPlace(t, func(t *testing.T, env delivery.Env, put func(tree)) {
		for _, files := range []tree{{}, {"in/a.csv": "id\n1\n", "DONE": ""}} {
			put(files)
			_, err := stageIn(t, env, from, inferred)
			requireFault(t, fault.Rejected, err, "in/DONE is missing")
		}
		put(tree{"in/DONE": ""})
		require.Equal(t, []string{"1"}, readIn(t, env, from, inferred).rows)
	})

	env, yesterday := tree{"in/a.csv": "id\n1\n", "in/DONE": ""}.env(t), time.Now().Add(-24*time.Hour)
	require.NoError(t, os.Chtimes(filepath.Join(env.Root, "in/DONE"), yesterday, yesterday))
	_, err := stageIn(t, env, from, inferred)
	requireFault(t, fault.Rejected, err, "in/a.csv is newer than the marker")
}

func TestAChecksumIsReusedOnlyForAnUntouchedFile(t *testing.T) {
	env := tree{"f": "id\n1\n"}.env(t)
	require.Eventually(t, func() bool {
		env.Previous = list(t, env, anyCSV)
		return env.Previous[0].Generation != ""
	}, 10*time.Second, 20*time.Millisecond)
	env.Previous[0].Checksum = "remembered"
	require.Equal(t, "remembered", list(t, env, anyCSV)[0].Checksum)

	tree{"f": "id\n2\n"}.write(t, env.Root)
	require.NoError(t, os.Chtimes(filepath.Join(env.Root, "f"), env.Previous[0].Modified, env.Previous[0].Modified))
	time.Sleep(100 * time.Millisecond)
	require.Equal(t, list(t, tree{"f": "id\n2\n"}.env(t), anyCSV)[0].Checksum, list(t, env, anyCSV)[0].Checksum)
}

func TestLinksAreFollowedButNotInCircles(t *testing.T) {
	env := tree{"real/a.csv": "id\n1\n"}.env(t)
	require.NoError(t, os.Symlink("real", filepath.Join(env.Root, "latest")))
	require.NoError(t, os.Symlink(".", filepath.Join(env.Root, "real/again")))
	require.Equal(t, []string{"1"}, readIn(t, env, source.CSV{Path: "latest/**/*.csv"}, inferred).rows)
}

func TestAnArchiveOfSeveralTablesNeedsMember(t *testing.T) {
	files := tree{"f.zip": zipped(t, tree{"x/stops-1.csv": "id\n1\n", "x/stops-2.csv": "id\nb\n", "trips.csv": "n\n3\n"})}
	rejected(t, anyCSV, files, inferred, "set Member", "trips.csv")
	from := source.CSV{Path: "*", Member: "stops-*.csv"}
	require.Equal(t, []string{"1", "b"}, read(t, from, files, inferred).rows)
	rejected(t, from, files, declared(t, "id INT"), "f.zip/x/stops-2.csv, line 2")
}

func TestMistakesInADeclaration(t *testing.T) {
	for message, from := range map[string]source.Source{
		"needs a Path":   source.Parquet{},
		"outside":        source.CSV{Path: "../f"},
		"valid pattern":  source.CSV{Path: "[a"},
		"gs://":          source.CSV{Path: "ftp://host/f"},
		"Delimiter":      source.CSV{Path: "f", Delimiter: `\t`},
		"Encoding":       source.JSON{Path: "f", Encoding: "runes"},
		"DecimalMark":    source.XLSX{Path: "f", DecimalMark: ";"},
		"TimeZone":       source.CSV{Path: "f", TimeZone: "Local"},
		"HeaderSecret":   source.CSV{Path: "f", HeaderSecret: "TOKEN"},
		"URLSecret":      source.Postgres{URLSecret: "postgres://u:hunter2@db", Table: "t"},
		"Table or Query": source.Postgres{URLSecret: "URL"},
		"Reader":         source.Custom{Name: "x"},
	} {
		_, err := from.Delivery().Spec()
		requireFault(t, fault.Usage, err, message)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

// A hash of the definition is stored in tables, so a change here makes every pipeline reconcile.
func TestDefinitionHoldsOnlyTheOptionsThatAreSet(t *testing.T) {
	spec, err := source.CSV{Path: "runways.csv*", Marker: "DONE"}.Delivery().Spec()
	require.NoError(t, err)
	spec.Holds, spec.Extends = nil, nil // Functions do not compare.
	require.Equal(t, delivery.Spec{Label: "runways.csv*", Definition: `csv path="runways.csv*"`, UsesRoot: true}, spec)
	spec, err = source.CSV{Path: "gs://b/f", Delimiter: ";", HeaderRow: 2, NullTexts: []string{"-"}}.Delivery().Spec()
	require.NoError(t, err)
	spec.Holds, spec.Extends = nil, nil // Functions do not compare.
	require.Equal(t, delivery.Spec{Label: "gs://b/f", Definition: `csv delimiter=";" null-texts=["-"] header-row=2 path="gs://b/f"`}, spec)
}
