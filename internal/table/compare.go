package table

import (
	"context"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// comparisonSamples is how many differing rows a Comparison shows of each kind.
const comparisonSamples = 10

// Comparison is how some rows differ from those expected.
type Comparison struct {
	// Missing counts the expected rows that were not found, and Extra the reverse. A changed row is one of each.
	Missing int64 `json:"missing"`
	Extra   int64 `json:"extra"`
	// Columns name the values of the sample rows, which are text or null.
	Columns     []string    `json:"columns,omitempty"`
	MissingRows [][]*string `json:"missing_rows,omitempty"`
	ExtraRows   [][]*string `json:"extra_rows,omitempty"`
}

// Compare compares two queries of the same columns as multisets. Floating-point numbers count as equal
// if they differ by no more than the tolerance times the larger of them, or times 1 if both are smaller.
func (w *Workspace) Compare(ctx context.Context, columns schema.Schema, expected, found string, tolerance float64) (Comparison, error) {
	names := columns.Names()
	rows, err := engine.Count(ctx, w.Session, found)
	if err != nil {
		return Comparison{}, err
	}
	d, err := engine.Unequal(ctx, w.Session, names, engine.Relation{SQL: found, Rows: rows}, expected)
	if err != nil || d.Rows() == 0 {
		return Comparison{}, err
	}
	missing, extra, err := w.unpaired(ctx, columns, d, tolerance)
	c := Comparison{Missing: missing.Rows, Extra: extra.Rows}
	if err != nil || c.Missing+c.Extra == 0 {
		return c, err
	}
	sample := func(rows engine.Relation) ([][]*string, error) {
		return engine.Sample(ctx, w.Session, fmt.Sprintf("%s%s LIMIT %d", rows.SQL, orderBy(names), comparisonSamples), comparisonSamples)
	}
	c.Columns = names
	if c.MissingRows, err = sample(missing); err == nil {
		c.ExtraRows, err = sample(extra)
	}
	return c, err
}

// unpaired evaluates the rows on either side of a change that have no equal on the other, within the tolerance.
func (w *Workspace) unpaired(ctx context.Context, columns schema.Schema, d engine.Delta, tolerance float64) (added, removed engine.Relation, err error) {
	// Rows that agree on the exact columns are paired in order of the others.
	const place = schema.Reserved + "place"
	var exact, inexact []string
	conditions := []string{"a." + place + " = b." + place}
	for _, f := range columns {
		name := sqltext.Name(f.Name)
		if hasFloats(f.Type) {
			inexact = append(inexact, name)
		} else {
			exact = append(exact, name)
		}
		conditions = append(conditions, near("a."+name, "b."+name, f.Type, tolerance, 0))
	}
	window := "ORDER BY " + sqltext.List(append(inexact, "1"))
	if len(exact) > 0 {
		window = "PARTITION BY " + sqltext.List(exact) + " " + window
	}
	placed := func(rows string) string {
		return fmt.Sprintf("SELECT *, row_number() OVER (%s) AS %s FROM (%s) AS t", window, place, rows)
	}
	without := func(rows, others engine.Relation) (engine.Relation, error) {
		return w.Session.Materialize(ctx, fmt.Sprintf("SELECT %s FROM (%s) AS a ANTI JOIN (%s) AS b ON %s",
			sqltext.List(sqltext.Columns("a", columns.Names())), placed(rows.SQL), placed(others.SQL), strings.Join(conditions, " AND ")))
	}
	if added, err = without(d.Added, d.Removed); err == nil {
		removed, err = without(d.Removed, d.Added)
	}
	return added, removed, err
}

func hasFloats(t schema.Type) bool { return t.Contains(schema.Float) || t.Contains(schema.Double) }

// near is the condition that two values are equal but for rounding.
func near(a, b string, t schema.Type, tolerance float64, depth int) string {
	same := sqltext.Same([]string{a}, []string{b})
	var terms []string
	switch {
	case !hasFloats(t):
		return same
	case t.Kind == schema.Struct:
		terms = []string{a + " IS NOT NULL", b + " IS NOT NULL"}
		for _, f := range t.Fields {
			member := "." + sqltext.Name(f.Name)
			terms = append(terms, near("("+a+")"+member, "("+b+")"+member, f.Type, tolerance, depth))
		}
	case t.Kind == schema.Map:
		terms = []string{
			near("map_keys("+a+")", "map_keys("+b+")", schema.ArrayOf(*t.Key), tolerance, depth),
			near("map_values("+a+")", "map_values("+b+")", schema.ArrayOf(*t.Elem), tolerance, depth),
		}
	case t.Kind == schema.Array:
		pair := fmt.Sprintf("%spair%d", schema.Reserved, depth)
		terms = []string{fmt.Sprintf("len(%[1]s) = len(%[2]s) AND len(list_filter(list_zip(%[1]s, %[2]s), lambda %[3]s: NOT (%[4]s))) = 0",
			a, b, pair, near(pair+"[1]", pair+"[2]", *t.Elem, tolerance, depth+1))}
	default:
		terms = []string{fmt.Sprintf("isfinite(%[1]s) AND isfinite(%[2]s) AND abs(%[1]s - %[2]s) <= %[3]e * greatest(abs(%[1]s), abs(%[2]s), 1)", a, b, tolerance)}
	}
	return fmt.Sprintf("(%s OR coalesce(%s, FALSE))", same, strings.Join(terms, " AND "))
}

// DefaultTolerance is how far apart, relative to their size, two floating-point numbers may be and count as equal.
const DefaultTolerance = 1e-9

// CheckTolerance refuses a value of --tolerance that makes no sense.
func CheckTolerance(tolerance float64) error {
	if !(tolerance >= 0 && tolerance < 1) {
		return fault.Usage.Errorf("--tolerance is %v, and must be at least 0 and below 1", tolerance)
	}
	return nil
}
