package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// Weight is the BIGINT column that says how many copies of a row were added, or if negative, removed.
const Weight = schema.Reserved + "weight"

// Delta is the net difference between two multisets of rows. No row is both removed and added,
// although two may compare equal: a change from 0.0 to -0.0 is a change.
type Delta struct {
	Removed, Added Relation
	// Weighted has a last column Weight that is never 0. It may have a row twice only if it comes from Netted or Counted.
	Weighted string
}

// Rows counts the rows removed and added.
func (d Delta) Rows() int64 { return d.Removed.Rows + d.Added.Rows }

// Weigh gives each row of a query the same Weight.
func Weigh(query string, weight int) string {
	return fmt.Sprintf("SELECT t.*, CAST(%d AS BIGINT) AS %s FROM (%s) AS t", weight, Weight, query)
}

// Difference evaluates what it takes to turn the rows before into the rows after.
func Difference(ctx context.Context, s Session, columns []string, before, after string) (Delta, error) {
	return Net(ctx, s, columns, Opposed(columns, before, after))
}

// Opposed selects the rows before with the Weight -1, and the rows after with 1.
func Opposed(columns []string, before, after string) string {
	return sqltext.UnionAll(Weigh(sqltext.Project(before, columns), -1), Weigh(sqltext.Project(after, columns), 1))
}

// Net evaluates a query of rows with a Weight, cancelling identical rows of opposite sign.
func Net(ctx context.Context, s Session, columns []string, weighted string) (Delta, error) {
	return NetLarge(ctx, s, Grouping{Rows: weighted, Columns: columns})
}

// NetLarge is Net for rows of which more is known. It supplies the grouping's Query.
func NetLarge(ctx context.Context, s Session, g Grouping) (Delta, error) {
	columns, err := s.Describe(ctx, sqltext.Project(g.Rows, g.Columns))
	if err != nil {
		return Delta{}, err
	}
	return NetSpelled(ctx, s, g, spellingsOf("t", columns))
}

// NetSpelled is NetLarge for a caller that knows the columns' Spellings, in the relation called t.
func NetSpelled(ctx context.Context, s Session, g Grouping, spellings []string) (Delta, error) {
	identity := sqltext.List(append(sqltext.Columns("t", g.Columns), spellings...))
	g.Query = func(rows string) string {
		return fmt.Sprintf("SELECT %[1]s, CAST(sum(t.%[2]s) AS BIGINT) AS %[2]s FROM (%[3]s) AS t GROUP BY %[4]s HAVING sum(t.%[2]s) <> 0",
			sqltext.Names(g.Columns), Weight, rows, identity)
	}
	net, err := Group(ctx, s, g)
	if err != nil {
		return Delta{}, err
	}
	return deltaOf(ctx, s, g.Columns, net)
}

// Netted is Net for a query in which nothing cancels. Equal rows stay apart in the result's Weighted.
func Netted(ctx context.Context, s Session, columns []string, weighted string) (Delta, error) {
	net, err := s.Materialize(ctx, weighted)
	if err != nil {
		return Delta{}, err
	}
	return deltaOf(ctx, s, columns, net)
}

// Counts are the rows that a change removes and adds.
type Counts struct{ Removed, Added int64 }

// Counted is Netted for rows with the Weight 1 or -1, of which there are said to be so many. It reports false if there are not.
func Counted(ctx context.Context, s Session, columns []string, weighted string, said Counts) (Delta, bool, error) {
	net, err := s.Materialize(ctx, sqltext.Project(weighted, append(slices.Clone(columns), Weight)))
	if err != nil || net.Rows != said.Removed+said.Added {
		return Delta{}, false, err
	}
	return sidesOf(s, columns, net, said), true, nil
}

func deltaOf(ctx context.Context, s Session, columns []string, net Relation) (_ Delta, err error) {
	totals := []int64{0, 0}
	if net.Rows > 0 {
		if totals, err = Integers(ctx, s, fmt.Sprintf("SELECT -sum(least(%[1]s, 0)), sum(greatest(%[1]s, 0)) FROM (%[2]s) AS t", Weight, net.SQL)); err != nil {
			return Delta{}, err
		}
	}
	return sidesOf(s, columns, net, Counts{Removed: totals[0], Added: totals[1]}), nil
}

func sidesOf(s Session, columns []string, net Relation, counts Counts) Delta {
	names := sqltext.Names(columns)
	side := func(comparison string, rows int64) Relation {
		if counts.Removed+counts.Added == net.Rows {
			return Relation{Rows: rows, SQL: fmt.Sprintf("SELECT %s FROM (%s) AS t WHERE %s %s 0", names, net.SQL, Weight, comparison)}
		}
		return Relation{Rows: rows, SQL: sqltext.Project(fmt.Sprintf("SELECT %s, %s AS %scopy FROM (%s) AS t WHERE %s %s 0",
			names, s.Series("abs("+Weight+")"), schema.Reserved, net.SQL, Weight, comparison), columns)}
	}
	return Delta{Removed: side("<", counts.Removed), Added: side(">", counts.Added), Weighted: net.SQL}
}
