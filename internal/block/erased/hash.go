package erased

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// MaxKeys is how many one list holds.
const MaxKeys = 1_000_000

// hashOf is the hash of the list's key, which lies in the columns from of the relation called l. Lakes hold its results,
// so they never change. A value of another type counts if the list's type holds it exactly, and otherwise has no hash.
func (l List) hashOf(d engine.Dialect, key, from schema.Schema) string {
	parts := []string{sqltext.Text(l.Salt)}
	for i, f := range key {
		value := "l." + sqltext.Name(from[i].Name)
		if was, is := d.TypeName(f.Type), d.TypeName(from[i].Type); was != is {
			value = fmt.Sprintf("CASE WHEN TRY_CAST(TRY_CAST(%[1]s AS %[2]s) AS %[3]s) = %[1]s THEN TRY_CAST(%[1]s AS %[2]s) END", value, was, is)
		}
		switch f.Type.Kind {
		case schema.Date, schema.Timestamp, schema.TimestampNTZ:
			value = "epoch_us(" + value + ")"
		case schema.Binary:
			value = "hex(" + value + ")"
		default:
		}
		parts = append(parts, fmt.Sprintf("CASE WHEN l.%[1]s IS NULL THEN '-' ELSE CAST(length(%[2]s) AS VARCHAR) || ':' || %[2]s END",
			sqltext.Name(from[i].Name), "CAST("+value+" AS VARCHAR)"))
	}
	return "left(sha256(" + strings.Join(parts, " || ") + "), 32)"
}

// Add hashes the values that some columns have in a query's rows, and returns how many there are.
func (r *Register) Add(ctx context.Context, session engine.Session, rows string, key schema.Schema, records bool) (int64, error) {
	key = sqltext.Map(key, func(f schema.Field) schema.Field { return schema.Field{Name: f.Name, Type: f.Type} })
	keys, err := engine.Distinct(ctx, session, rows, key.Names())
	if err != nil || keys.Rows == 0 {
		return 0, err
	}
	l, err := r.list(key, records)
	if err != nil {
		return 0, err
	}
	tooMany := fault.Usage.Errorf("the predicate selects %d keys, and a table can have %d erased ones in all: have the provider leave them out", keys.Rows, MaxKeys)
	if keys.Rows > MaxKeys {
		return 0, tooMany
	}
	err = session.Query(ctx, fmt.Sprintf("SELECT %s FROM (%s) AS l", l.hashOf(session, key, key), keys.SQL), func(row []*string) error {
		l.Hashes = append(l.Hashes, *row[0])
		return nil
	})
	slices.Sort(l.Hashes)
	if l.Hashes = slices.Compact(l.Hashes); len(l.Hashes) > MaxKeys {
		return 0, tooMany
	}
	return keys.Rows, err
}

// Find selects those of a query's rows whose columns from hold a key of the list.
func (l List) Find(ctx context.Context, ws *table.Workspace, rows string, from schema.Schema) (string, error) {
	key, err := l.Key()
	if err != nil {
		return "", err
	}
	type entry struct {
		Hash string `parquet:"hash"`
	}
	path := ws.NewPath() + ".parquet"
	if err := parquet.WriteFile(path, sqltext.Map(l.Hashes, func(hash string) entry { return entry{hash} })); err != nil {
		return "", err
	}
	hashes, err := ws.ScanLocal(ctx, schema.Schema{{Name: "hash", Type: schema.Of(schema.String)}}, path)
	return fmt.Sprintf("SELECT l.* FROM (%s) AS l SEMI JOIN (%s) AS r ON %s = r.hash", rows, hashes, l.hashOf(ws.Session, key, from)), err
}
