package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// maxParts is far more than it takes wherever dividing the rows helps.
const maxParts = 1024

// Grouping is a query that treats rows apart if they differ in some columns, as GROUP BY does.
type Grouping struct {
	Rows    string
	Columns []string
	// Query returns the query over some of the rows.
	Query func(rows string) string
	// Groups, if known, is about how many there are.
	Groups int64
	// Repeatable is set if Rows gives the same rows each time, and cheaply.
	Repeatable bool
}

// InParts calls work with the number of parts to divide some groups into, so that each fits in memory. Although a session
// spills, it needs memory in proportion to the groups and their width. If work runs out, it is called again with more parts.
func InParts(s Session, groups int64, work func(parts int64) error) error {
	limit := s.Traits().GroupLimit
	if limit == 0 {
		return work(1)
	}
	for parts := 1 + groups/limit; ; parts *= 4 {
		if err := work(parts); !errors.Is(err, ErrOutOfMemory) || parts*4 > maxParts {
			return err
		}
	}
}

// Group evaluates a grouping in bounded memory.
func Group(ctx context.Context, s Session, g Grouping) (all Relation, err error) {
	err = InParts(s, g.Groups, func(n int64) (err error) {
		if n == 1 {
			all, err = s.Materialize(ctx, g.Query(g.Rows))
			return err
		}
		if !g.Repeatable {
			evaluated, err := s.Materialize(ctx, g.Rows)
			if err != nil {
				return err
			}
			g.Rows, g.Repeatable = evaluated.SQL, true
		}
		parts := make([]string, n)
		all = Relation{}
		for i := range parts {
			part, err := s.Materialize(ctx, g.Query(sqltext.Where(g.Rows, fmt.Sprintf("hash(%s) %% %d = %d", sqltext.Names(g.Columns), n, i))))
			if err != nil {
				return err
			}
			parts[i], all.Rows = part.SQL, all.Rows+part.Rows
		}
		all.SQL = "SELECT * FROM (" + sqltext.UnionAll(parts...) + ") AS t"
		return nil
	})
	return all, err
}

// Distinct evaluates the distinct values of some columns of a query.
func Distinct(ctx context.Context, s Session, rows string, columns []string) (Relation, error) {
	return Group(ctx, s, Grouping{Rows: sqltext.Project(rows, columns), Columns: columns, Query: func(rows string) string {
		return "SELECT DISTINCT * FROM (" + rows + ") AS t"
	}})
}
