package spark_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
)

// file is a delivery of one file.
type file struct {
	// name tells the format: it has ".json" in it, or is CSV.
	name, content string
	// column is the type of the column v, or "" to infer it. After "stored ", it is one that was inferred before.
	column string
	csv    source.CSV
	// plain says whether the cluster must read the file, or must not. Nil allows both.
	plain *bool
}

func (f file) String() string { return fmt.Sprintf("%s %s %.300q", f.name, f.column, f.content) }

func (f file) stage(t *testing.T, root string, cluster plain.Cluster) (delivery.Staged, error) {
	t.Helper()
	f.csv.Path = f.name
	from := f.csv.Delivery()
	if strings.Contains(f.name, ".json") {
		from = source.JSON{Path: f.name, NullTexts: f.csv.NullTexts, DecimalMark: f.csv.DecimalMark}.Delivery()
	}
	var want delivery.Request
	if sqlType, stored := strings.CutPrefix(f.column, "stored "); sqlType != "" {
		v, err := schema.ParseField("v", sqlType)
		require.NoError(t, err)
		want.Columns = []delivery.Column{{Field: schema.Field{Name: "w", Type: schema.Of(schema.String)}, Declared: true}, {Field: v, Declared: !stored}}
	}
	env := delivery.Env{Root: root, Scratch: t.TempDir(), Cluster: cluster}
	objects, err := from.List(t.Context(), env)
	require.NoError(t, err)
	return from.Stage(t.Context(), env, objects, want)
}

// batched is a cluster that first gathers files, so that one job can survey them all.
type batched struct {
	files   []plain.Lines
	surveys []plain.Survey
}

func (b *batched) Survey(_ context.Context, files []plain.Lines) ([]plain.Survey, error) {
	return sqltext.Map(files, func(f plain.Lines) plain.Survey {
		if b.surveys == nil {
			b.files = append(b.files, f)
			return plain.Survey{Obstacle: "not yet"}
		}
		return b.surveys[slices.IndexFunc(b.files, func(other plain.Lines) bool { return other.URI == f.URI })]
	}), nil
}

// readAlike requires the same columns, rows, order of rows, drift and refusals with a cluster as without.
// It returns how many files the cluster read.
func readAlike(t *testing.T, files []file) (read int) {
	t.Helper()
	address, l, ctx := sparktest.Address(t), harness.New(t), t.Context()
	cluster := &batched{}
	rootOf := func(i int) string { return filepath.Join(l.Source, fmt.Sprint(i)) }
	for i, f := range files {
		require.NoError(t, os.Mkdir(rootOf(i), 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(rootOf(i), f.name), []byte(f.content), 0o666))
		_, _ = f.stage(t, rootOf(i), cluster)
	}
	compare := func(local, remote *table.Workspace) (err error) {
		reader := remote.Session.Traits().Lines
		cluster.surveys, err = reader.Survey(ctx, cluster.files)
		require.NoError(t, err)
		type group struct {
			want   engine.Scan
			direct []plain.File
		}
		groups := map[string]group{}
		for i, f := range files {
			want, refusal := f.stage(t, rootOf(i), nil)
			got, err := f.stage(t, rootOf(i), cluster)
			assert.Equal(t, fmt.Sprint(fault.Of(refusal), refusal), fmt.Sprint(fault.Of(err), err), f)
			if f.plain != nil {
				assert.Equal(t, *f.plain, len(got.Direct) > 0, "%s: %s %v", f, got.Fallbacks, err)
			}
			if !assert.Equal(t, fmt.Sprint(describe(want.Schema), want.Rows, want.Drift), fmt.Sprint(describe(got.Schema), got.Rows, got.Drift), f) || len(got.Direct) == 0 {
				continue
			}
			g := groups[describe(got.Schema)]
			got.Direct[0].Place, g.want.Columns, g.want.RowIDs = i, engine.Plain(got.Schema).Columns, true
			g.want.Files, g.direct = append(g.want.Files, engine.ScanFile{Path: want.Files[0], ID: i}), append(g.direct, got.Direct[0])
			groups[describe(got.Schema)] = g
			read++
		}
		for _, g := range groups {
			columns := schema.Schema(sqltext.Map(g.want.Columns, func(c engine.ScanColumn) schema.Field { return c.Field }))
			want, err := local.Session.Scan(ctx, g.want)
			require.NoError(t, err)
			rows, err := reader.ReadLines(ctx, g.direct, columns, true)
			require.NoError(t, err)
			stored := append(slices.Clone(columns), schema.Field{Name: engine.RowID, Type: schema.Of(schema.Long)})
			paths, err := remote.Spool(ctx, rows, stored)
			require.NoError(t, err)
			got, err := local.ScanLocal(ctx, stored, paths...)
			require.NoError(t, err)
			wanted, found := rowsByFile(t, local, want, columns), rowsByFile(t, local, got, columns)
			for _, d := range g.direct {
				assert.Equal(t, wanted[fmt.Sprint(d.Place)], found[fmt.Sprint(d.Place)], files[d.Place])
			}
		}
		return nil
	}
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		return r.InWorkspace(ctx, func(local *table.Workspace) error {
			return r.InWorkspaceOn(ctx, address, func(remote *table.Workspace) error { return compare(local, remote) })
		})
	}))
	return read
}

func rowsByFile(t *testing.T, ws *table.Workspace, rows string, columns schema.Schema) map[string][]string {
	t.Helper()
	found := map[string][]string{}
	query := fmt.Sprintf("SELECT %[1]s >> %[2]d, struct_pack(%[3]s) FROM (%[4]s) AS t ORDER BY %[1]s", engine.RowID, engine.RowBits, sqltext.Names(columns.Names()), rows)
	require.NoError(t, ws.Session.Query(t.Context(), query, func(row []*string) error {
		found[*row[0]] = append(found[*row[0]], *row[1])
		return nil
	}))
	return found
}

func csvOf(values ...string) string { return "w,v\nx," + strings.Join(values, "\nx,") + "\n" }

func jsonOf(values ...string) string {
	return `{"w":"x","v":` + strings.Join(values, "}\n"+`{"w":"x","v":`) + "}\n"
}

func TestTextFilesReadAlike(t *testing.T) {
	var files []file
	add := func(plain bool, name, column string, contents ...string) {
		for _, content := range contents {
			files = append(files, file{name: name, column: column, content: content, plain: &plain})
		}
	}
	const plain, staged = true, false
	add(plain, "a b%[1].csv", "VARCHAR",
		csvOf(`"a, ""b"""`, ` padded `, ` "quoted " `, `5" pipe`, `""`, `Zoë 😀`, `\N`, `a\`, "tab\tinside", "NULL"),
		"\ufeffw,v\r\nx,1\r\n\r\n , \r\n,\r\nx,2", "w,v\rx,1\rx,2\r", "w,v\n")
	add(plain, "f.csv.gz", "VARCHAR", gzipped(t, csvOf("a"))+gzipped(t, "y,b\n"))
	add(staged, "f.csv", "VARCHAR",
		csvOf("\"two\nlines\""), csvOf(`"a"b`), csvOf(`"open`), csvOf("a,b"), csvOf("a")+"x", csvOf("a")+`"w",v`+"\n", csvOf("a")+"\ufeffw,v\n",
		csvOf("Zo\xeb"), csvOf("a\x1a"), csvOf("1")+"Total,1\n", csvOf("1")+"\nProvisional,\n", "Title\n\n"+csvOf("a"), "sep=,\n"+csvOf("a"), "", gzipped(t, csvOf("a")),
		csvOf(slices.Repeat([]string{"a"}, 200)...)+"x,\"a\"b\n")
	add(plain, "f.csv", "INTEGER", csvOf("-2147483648", "2147483647", "007", "12.00", "", "-0"))
	add(staged, "f.csv", "INTEGER", csvOf("1", "2147483648", "1000000000"), csvOf("12.00", "12.50", "13.00"), csvOf(`"1,234"`), csvOf("1e3"), csvOf("n/a"))
	add(staged, "f.csv", "stored INTEGER", csvOf("100", "007"))
	add(plain, "f.csv", "DOUBLE", csvOf("0.30000000000000004", "-0", "1e-05", "2.5E30", "123456789012345", "1.234"))
	add(staged, "f.csv", "DOUBLE", csvOf("9007199254740992", "9007199254740993", "9007199254740994"), csvOf("NaN"))
	add(plain, "f.csv", "", csvOf("1", "2.50"), csvOf("a", "1", `"1,5"`), csvOf("09", "10"), csvOf("2024-01-31 23:59:59.5", "0001-01-01", "1582-10-10T00:00:00"))
	add(staged, "f.csv", "", csvOf("0.10000000000000001", "0.30000000000000003", "0.30000000000000004"), csvOf("31/01/2024"))
	add(staged, "f.csv", "DATE", csvOf("2023-02-28", "2023-02-29", "2023-03-01"))
	add(plain, "f.csv", "TIMESTAMPTZ", csvOf("2024-01-31T12:00:00Z", "2024-01-31T12:00:00.123456-05:30", "2024-01-31 12:00:00+02", "2024-01-31"))
	add(plain, "f.csv", "BOOLEAN", csvOf("1", "0", "TRUE", "no", "Y", "", "off"))
	add(staged, "f.csv", "BOOLEAN", csvOf("0", "2"))
	add(plain, "f.jsonl", "VARCHAR",
		jsonOf(`"a \"b\" \\ \n \u00eb \ud83d\ude00 \u0000"`, `""`, `"\""`, `"null"`, `null`, `1.50`, `1e400`, `true`, `"}, \"v\": 1"`),
		"\ufeff { \"v\" : \"a\" , \"\\u0077\" : \"x\" }\r\n\r\n{}\r\n")
	add(staged, "f.jsonl", "VARCHAR",
		jsonOf(`"\ud83d"`), jsonOf(`[1]`), jsonOf(`'a'`), jsonOf(`01`), jsonOf(`1,"v":2`), jsonOf(`1,"V":2`), jsonOf("\"a\tb\""), jsonOf(`1}{"w":"y"`),
		jsonOf("1")+`{"w":"x"`, "["+jsonOf("1")+"]", `{"w":"x"}`)
	add(plain, "f.jsonl", "INTEGER", jsonOf(`1`, `"2"`, `""`, `3.0`))
	add(plain, "f.jsonl", "", jsonOf(`1`, `2.5`), jsonOf(`"1"`, `"2"`), jsonOf(`null`))
	files = append(files, file{name: "f.csv", column: "DOUBLE", content: csvOf("1.234"), csv: source.CSV{DecimalMark: ","}, plain: new(staged)},
		file{name: "f.csv", column: "TIMESTAMPTZ", content: csvOf("2024-01-31 12:00:00"), csv: source.CSV{TimeZone: "Europe/Paris"}, plain: new(staged)})
	if full {
		add(staged, "f.csv", "DOUBLE", "w;v\nx;1.234\n")
		add(staged, "f.csv", "", "w\tv\n1,5\t1.234\n2,25\t2.345\n")
		add(plain, "f.csv", "", "w|v|\nx|1|\n", "v\na\n\"b, c\"\n", csvOf("2024-02-29"), csvOf("99999999999999999999", "1"))
		add(plain, "f.csv", "DECIMAL(4,2)", csvOf("99.99", "-0.5", "1.2300"))
		add(staged, "f.csv", "DECIMAL(4,2)", csvOf("1.230", "1.235", "1.240"), csvOf("100"))
		files = append(files, file{name: "f.csv", content: "a, n/a\nn/a,b \n", plain: new(plain), csv: source.CSV{Header: []string{"w", "v"}, KeepSpaces: true, NullTexts: []string{"n/a"}}},
			file{name: "f.jsonl", column: "INTEGER", content: jsonOf(`"-"`, "1"), plain: new(plain), csv: source.CSV{NullTexts: []string{"-"}}})
		files = append(files, randomFiles(t, 3000)...)
	}
	t.Logf("the cluster read %d of %d files", readAlike(t, files), len(files))
}

// One file that fails its job takes the others of its dialect with it, so each has a job of its own.
func TestDamagedGzipIsRefusedAlike(t *testing.T) {
	// The file is longer than the start of it that Atlas looks at.
	whole := gzipped(t, csvOf(slices.Repeat([]string{strings.Repeat("a", 2000)}, 500)...))
	damaged := []string{whole[:len(whole)-4]}
	if full {
		damaged = append(damaged, whole[:len(whole)-8], whole[:len(whole)-100], whole+"more", whole[:len(whole)-8]+"\x00\x00\x00\x00"+whole[len(whole)-4:])
	}
	for _, content := range damaged {
		assert.Zero(t, readAlike(t, []file{{name: "f.csv.gz", content: content}}))
	}
}

func describe(s schema.Schema) string {
	return sqltext.List(sqltext.Map(s, func(f schema.Field) string { return f.Name + " " + f.TypeName() }))
}
