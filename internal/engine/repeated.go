package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Repeated evaluates the keys that more than one of a query's rows has. If there are none, the result may have no SQL.
func Repeated(ctx context.Context, s Session, rows string, key []string) (Relation, error) {
	rows = sqltext.Project(rows, key)
	if len(key) == 1 {
		var err error
		if rows, err = doubtful(ctx, s, rows, sqltext.Name(key[0])); err != nil || rows == "" {
			return Relation{}, err
		}
	}
	return Group(ctx, s, Grouping{Rows: rows, Columns: key, Query: func(rows string) string {
		return fmt.Sprintf("SELECT %[1]s FROM (%[2]s) AS t GROUP BY %[1]s HAVING count(*) > 1", sqltext.Names(key), rows)
	}})
}

// doubtful selects at least the repeated values of a query of one column, or returns "" if it can tell that there are none.
func doubtful(ctx context.Context, s Session, rows, id string) (string, error) {
	columns, err := s.Describe(ctx, rows)
	if err != nil || !slices.Contains([]string{"INTEGER", "BIGINT"}, columns[0].Type) {
		return rows, err
	}
	// Ids lie close together, so ticking them off in words of 32 takes a fraction of the groups, time and memory.
	words, err := s.Materialize(ctx, fmt.Sprintf(
		"SELECT %[1]s >> 5 AS word FROM (%[2]s) AS t GROUP BY %[1]s >> 5 HAVING count(*) > coalesce(bit_count(bit_or(CAST(1 AS BIGINT) << (%[1]s & 31))), 1)",
		id, rows))
	if errors.Is(err, ErrOutOfMemory) {
		// These lie far apart.
		return rows, nil
	}
	if err != nil || words.Rows == 0 {
		return "", err
	}
	return fmt.Sprintf("SELECT l.* FROM (%s) AS l SEMI JOIN (%s) AS r ON %s", rows, words.SQL, sqltext.Same([]string{"l." + id + " >> 5"}, []string{"r.word"})), nil
}
