package spark

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
	"github.com/atlas/atlas/internal/store"
)

const (
	// scratchFolder holds all that a session puts in its scratch store.
	scratchFolder = "rows"
	// smallBytes is the size up to which evaluated rows are read as one partition, which Spark can group and sort without a shuffle.
	smallBytes = 1 << 20
	// onePartition is the hint for that.
	onePartition = "/*+ COALESCE(1) */"
)

// source is a relation on the cluster. Spark hears of it when a query first reads it.
type source struct {
	types []schema.Type
	// prepare returns Spark SQL for the rows.
	prepare func(ctx context.Context) (string, error)
	// from is the source in a FROM clause, once it is prepared.
	from string
}

// register makes a table in the shadow, with the columns of a query that has no rows, and returns a query for it.
func (s *session) register(ctx context.Context, empty string, src *source) (string, error) {
	table, err := s.shadow.Materialize(ctx, empty)
	if err != nil {
		return "", err
	}
	name, err := sparksql.TableOf(ctx, s.shadow, table.SQL)
	s.sources[name] = src
	return table.SQL, err
}

// native returns a query for the rows of Spark SQL, which has the columns, by position.
func (s *session) native(ctx context.Context, sparkSQL string, columns schema.Schema) (string, error) {
	names := positional(len(columns))
	items := make([]string, len(columns))
	for i, f := range columns {
		items[i] = fmt.Sprintf("CAST(%s AS %s)", names[i], sparksql.TypeName(f.Type))
	}
	return s.register(ctx, engine.Empty(s, columns), &source{types: typesOf(columns), prepare: func(context.Context) (string, error) {
		return fmt.Sprintf("SELECT %s FROM (\n%s\n) AS t(%s)", sqltext.List(items), sparkSQL, sqltext.List(names)), nil
	}})
}

// catalog shows a session's sources to the translator. A dry one shows them without rows, and evaluates nothing.
type catalog struct {
	*session
	dry bool
}

func (c catalog) Table(ctx context.Context, name string) (string, error) {
	src, ok := c.sources[name]
	switch {
	case !ok:
		return "", nil
	case c.dry:
		return "(" + noRows(src.types) + ")", nil
	}
	return c.prepared(ctx, src)
}

func (c catalog) Evaluate(ctx context.Context, q *sparksql.Query) (string, error) {
	if c.dry {
		return "(" + q.SQL(positional(len(q.Types()))) + ")", nil
	}
	src, _, err := c.evaluate(ctx, q)
	if err != nil {
		return "", err
	}
	return c.prepared(ctx, src)
}

func (s *session) prepared(ctx context.Context, src *source) (string, error) {
	// A view costs a round trip, and saves Spark from reading a long text again.
	const longestInline = 8 << 10
	if src.from != "" {
		return src.from, nil
	}
	query, err := src.prepare(ctx)
	switch {
	case err != nil:
	case len(query) <= longestInline:
		src.from = "(" + query + ")"
	default:
		src.from, err = s.view(ctx, sqlRelation(query))
	}
	return src.from, err
}

func noRows(types []schema.Type) string {
	items := positional(len(types))
	for i, t := range types {
		items[i] = fmt.Sprintf("CAST(NULL AS %s) AS %s", sparksql.TypeName(t), items[i])
	}
	return "SELECT " + sqltext.List(items) + " WHERE FALSE"
}

// view names a relation.
func (s *session) view(ctx context.Context, relation string) (string, error) {
	name := s.newName()
	command := fmt.Sprintf(`{"command": {"createDataframeView": {"name": %s, "input": %s}}}`, quote(name), relation)
	if err := s.client.execute(ctx, command, func(message) error { return nil }); err != nil {
		return "", err
	}
	return name, nil
}

// evaluate writes a query's rows to the scratch store, where no loss of an executor can change them.
func (s *session) evaluate(ctx context.Context, q *sparksql.Query) (src *source, rows int64, err error) {
	s.spilled = true
	types := q.Types()
	names := positional(len(types))
	folder := store.Sub(s.scratch, scratchFolder+"/"+strings.TrimPrefix(s.newName(), schema.Reserved))
	files, err := s.save(ctx, folder, output{query: q.SQL(names)})
	if err != nil {
		return nil, 0, err
	}
	var size int64
	for _, f := range files {
		rows, size = rows+f.rows, size+f.Size
	}
	return &source{types: types, prepare: func(ctx context.Context) (string, error) {
		if rows == 0 {
			return noRows(types), nil
		}
		columns := make([]string, len(types))
		for i, t := range types {
			columns[i] = names[i] + " " + sparksql.TypeName(t)
		}
		paths := sqltext.Map(files, func(f written) string { return store.URIOf(folder, f.Name) })
		view, err := s.files(ctx, "parquet", paths, sqltext.List(columns), nil, "*")
		if size <= smallBytes {
			return "SELECT " + onePartition + " * FROM " + view, err
		}
		return "SELECT * FROM " + view, err
	}}, rows, nil
}

// localFiles keep Hadoop from writing and consulting checksum files beside local ones.
var localFiles = map[string]string{"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}

// globEscaper keeps Spark from reading a path as a pattern.
var globEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, "*", `\*`, "?", `\?`)

// files returns a view of expressions over exactly the given files. Their schema is in DDL or JSON.
func (s *session) files(ctx context.Context, format string, paths []string, columns string, options map[string]string, items ...string) (string, error) {
	if err := checkPaths(paths); err != nil {
		return "", err
	}
	// A folder named a=b is not a column.
	all := map[string]string{"recursiveFileLookup": "true"}
	maps.Copy(all, localFiles)
	maps.Copy(all, options)
	read := fmt.Sprintf(`{"read": {"dataSource": {"format": %s, "schema": %s, "options": %s, "paths": %s}}}`,
		quote(format), quote(columns), object(all), array(sqltext.Map(paths, func(p string) string { return quote(globEscaper.Replace(hadoopPath(p))) })))
	return s.view(ctx, fmt.Sprintf(`{"project": {"input": %s, "expressions": %s}}`, read, sqlExpressions(items...)))
}

// checkPaths refuses the files that Spark would skip without a word.
func checkPaths(paths []string) error {
	for _, p := range paths {
		if name := path.Base(p); strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "._COPYING_") {
			return fmt.Errorf("%w: Spark takes %s for a hidden file, and would skip it", engine.ErrUnsupported, p)
		}
	}
	return nil
}

// hadoopPath keeps a cluster from looking for an absolute path on its default file system.
func hadoopPath(p string) string {
	if strings.HasPrefix(p, "/") {
		return "file:" + path.Clean(p)
	}
	return p
}
