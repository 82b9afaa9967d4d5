package engine

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// TableDifference is Difference for a table's stored rows, which may be more than the session can group at once.
// It evaluates stored more than once, and after as well if repeatable is set.
func TableDifference(ctx context.Context, s Session, columns []string, stored, after string, repeatable bool) (Delta, error) {
	limit := s.Traits().GroupLimit
	if limit == 0 {
		return Difference(ctx, s, columns, stored, after)
	}
	rows, err := Count(ctx, s, stored)
	if err != nil {
		return Delta{}, err
	}
	// Until the end of a pass, a stored row and its equal may be grouped apart.
	parts := make([]string, 1+2*rows/limit)
	if len(parts) == 1 {
		return Difference(ctx, s, columns, stored, after)
	}
	if !repeatable {
		evaluated, err := s.Materialize(ctx, after)
		if err != nil {
			return Delta{}, err
		}
		after = evaluated.SQL
	}
	for i := range parts {
		part, err := s.Materialize(ctx, netOf(columns, fmt.Sprintf("SELECT * FROM (%s) AS t WHERE hash(%s) %% %d = %d",
			opposed(columns, stored, after), sqltext.Names(columns), len(parts), i)))
		if err != nil {
			return Delta{}, err
		}
		parts[i] = part.SQL
	}
	return Netted(ctx, s, columns, sqltext.UnionAll(parts...))
}
