package erased

import (
	"context"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/table"
)

// RecordColumn holds, in the result of Finder.Salvage, what the quarantine's own column of records does.
const RecordColumn = schema.Reserved + "record"

// Record is the schema of a list of Records.
var Record = schema.Schema{{Name: RecordColumn, Type: schema.Of(schema.String)}}

// Complete is the condition that no column of a key is NULL.
func Complete(key schema.Schema) string {
	return strings.Join(sqltext.Map(key, func(f schema.Field) string { return sqltext.Name(f.Name) + " IS NOT NULL" }), " AND ")
}

// Finder finds the erased rows among those that an Ingest stores or is given.
type Finder struct {
	*table.Workspace
	Lists Lists
	// Table names the Ingest's output, Columns are those of its rows, and Declared is what the block says of them.
	Table    string
	Columns  schema.Schema
	Declared []source.Column
}

// Key returns those of Columns that hold a list's key today.
func (f Finder) Key(l List) (schema.Schema, error) {
	key, err := l.Key()
	for i, was := range key {
		name := was.Name
		if at := slices.IndexFunc(f.Declared, func(c source.Column) bool { return schema.HasName(c.Formerly, was.Name) }); at >= 0 && f.Columns.Index(name) < 0 {
			name = f.Declared[at].Field.Name
		}
		var ok bool
		if key[i], ok = f.Columns.Find(name); !ok {
			return nil, fault.Usage.Errorf("table %s: its erased rows are known by the column %q, which it would no longer have: "+
				"keep the column, or list that name in its successor's Formerly", f.Table, was.Name)
		}
		if was.Type.Kind == schema.String && key[i].Type.Kind != schema.String {
			return nil, fault.Usage.Errorf("table %s: its erased rows are known by the exact text in the column %q, which a %s would lose: keep it a VARCHAR",
				f.Table, name, key[i].TypeName())
		}
	}
	return key, err
}

// Sift divides a query's rows into the erased ones, which it evaluates, and the rest, which keep their order.
func (f Finder) Sift(ctx context.Context, rows string) (kept string, gone engine.Relation, err error) {
	parts := []string{sqltext.Where(rows, "FALSE")}
	for _, l := range f.Lists {
		if l.Records {
			continue
		}
		key, err := f.Key(l)
		if err != nil {
			return "", gone, err
		}
		query, err := l.Find(ctx, f.Workspace, rows, key)
		if err != nil {
			return "", gone, err
		}
		found, err := f.Session.Materialize(ctx, query)
		if err != nil {
			return "", gone, err
		}
		if found.Rows > 0 {
			rows, parts, gone.Rows = sqltext.NotMatching(rows, found.SQL, key.Names()), append(parts, found.SQL), gone.Rows+found.Rows
		}
	}
	gone.SQL = sqltext.UnionAll(parts...)
	return rows, gone, nil
}

// Salvage reads rows of source.UnfitSchema as Columns and RecordColumn. A value that does not fit is NULL.
func (f Finder) Salvage(ctx context.Context, unfit string) (string, error) {
	columns := sqltext.Map(f.Columns.Bare(), func(field schema.Field) (c source.Column) {
		if i := slices.IndexFunc(f.Declared, func(c source.Column) bool { return c.Field.Name == field.Name }); i >= 0 {
			c = f.Declared[i]
		}
		c.Field = field
		return c
	})
	path := f.NewPath() + ".parquet"
	s, err := stage.Salvage(path, columns, RecordColumn, func(each func(string) error) error {
		return f.Session.Query(ctx, "SELECT record FROM ("+unfit+") AS t WHERE record IS NOT NULL", func(row []*string) error { return each(*row[0]) })
	})
	if err != nil {
		return "", err
	}
	return f.ScanLocal(ctx, s, path)
}

// SiftUnfit is Sift for rows of source.UnfitSchema.
func (f Finder) SiftUnfit(ctx context.Context, unfit string) (kept, gone string, err error) {
	rows, err := f.Salvage(ctx, unfit)
	if err != nil {
		return "", "", err
	}
	parts := []string{sqltext.Where(rows, "FALSE")}
	for _, l := range f.Lists {
		key := Record
		if !l.Records {
			if key, err = f.Key(l); err != nil {
				return "", "", err
			}
		}
		found, err := l.Find(ctx, f.Workspace, sqltext.Where(rows, Complete(key)), key)
		if err != nil {
			return "", "", err
		}
		parts = append(parts, found)
	}
	records, on := "SELECT "+RecordColumn+" AS record FROM ("+sqltext.UnionAll(parts...)+") AS t", []string{"record"}
	return sqltext.NotMatching(unfit, records, on), sqltext.Matching(unfit, records, on), nil
}
