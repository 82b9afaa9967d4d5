package engine

import (
	"context"
	"errors"

	"github.com/atlas/atlas/internal/base/schema"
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
		if n > 1 && !g.Repeatable {
			evaluated, err := s.Materialize(ctx, g.Rows)
			if err != nil {
				return err
			}
			g.Rows, g.Repeatable = evaluated.SQL, true
		}
		all, err = byHash(ctx, s, n, sqltext.Names(g.Columns), func(part Part) string { return g.Query(part(g.Rows)) })
		return err
	})
	return all, err
}

// Part selects, of a query's rows, those of the part at hand.
type Part func(rows string) string

// Whole is the Part of work that is not divided.
func Whole(rows string) string { return rows }

// Join evaluates, in bounded memory, a query that joins others on equal columns. It reads each of those through part,
// and so may evaluate them more than once.
func Join(ctx context.Context, s Session, on schema.Schema, query func(part Part) string) (all Relation, err error) {
	// Equal values have equal hashes only if they have one type.
	values := sqltext.Map(on, func(f schema.Field) string { return "CAST(" + sqltext.Name(f.Name) + " AS " + s.TypeName(f.Type) + ")" })
	err = InParts(s, 0, func(n int64) (err error) {
		all, err = byHash(ctx, s, n, sqltext.List(values), query)
		return err
	})
	return all, err
}

// byHash evaluates a query once for each of n parts, and gives it the function that selects that part's rows.
func byHash(ctx context.Context, s Session, n int64, values string, query func(part Part) string) (all Relation, err error) {
	if n == 1 {
		return s.Materialize(ctx, query(Whole))
	}
	d := &division{session: s, parts: n, values: values, selected: map[string][]string{}}
	defer d.close()
	parts := make([]string, n)
	for i := range n {
		rows := query(d.part(ctx, i))
		if d.err != nil {
			return all, d.err
		}
		part, err := s.Materialize(ctx, rows)
		if err != nil {
			return all, err
		}
		parts[i], all.Rows = part.SQL, all.Rows+part.Rows
	}
	all.SQL = "SELECT * FROM (" + sqltext.UnionAll(parts...) + ") AS t"
	return all, nil
}

// Distinct evaluates the distinct values of some columns of a query.
func Distinct(ctx context.Context, s Session, rows string, columns []string) (Relation, error) {
	return Group(ctx, s, Grouping{Rows: sqltext.Project(rows, columns), Columns: columns, Query: func(rows string) string {
		return "SELECT DISTINCT * FROM (" + rows + ") AS t"
	}})
}
