package engine

import "context"

// TableDifference is Difference for a table's stored rows, of which there are so many.
// It may evaluate them more than once, and after as well if repeatable is set.
func TableDifference(ctx context.Context, s Session, columns []string, stored Relation, after string, repeatable bool) (Delta, error) {
	return NetLarge(ctx, s, opposedTable(columns, stored, after, repeatable))
}

// Unequal is TableDifference, but rows cancel if they compare equal. It evaluates after once.
func Unequal(ctx context.Context, s Session, columns []string, stored Relation, after string) (Delta, error) {
	return NetSpelled(ctx, s, opposedTable(columns, stored, after, false), nil)
}

func opposedTable(columns []string, stored Relation, after string, repeatable bool) Grouping {
	// Until the end of a pass, a stored row and its equal may be grouped apart.
	return Grouping{Rows: Opposed(columns, stored.SQL, after), Columns: columns, Groups: 2 * stored.Rows, Repeatable: repeatable}
}
