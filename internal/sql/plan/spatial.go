package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// Proximity is a condition that holds only if a geometry of one side is near a geometry of another, so that an index can serve it.
type Proximity struct {
	Condition *Expr
	// Predicate is a key of spatial.Predicates. Reversed is set if its first argument is the right geometry.
	Predicate   string
	Reversed    bool
	Left, Right Extent
}

// Extent is a geometry and its share of the distance, which is nil for none.
type Extent struct {
	Geometry, Distance *Expr
}

// Meters reports whether the geometries are taken to lie on the spheroid.
func (p Proximity) Meters() bool { return spatial.Predicates[p.Predicate].Meters }

// Flipped swaps the sides. A constant distance stays on the left.
func (p Proximity) Flipped() Proximity {
	if p.Left, p.Right, p.Reversed = p.Right, p.Left, !p.Reversed; p.Right.Distance != nil && p.Right.Distance.Within(nil) {
		p.Left.Distance, p.Right.Distance = p.Right.Distance, nil
	}
	return p
}

// Side describes some rows to an engine.
func (x Extent) Side(rows string, keys ...string) engine.Side {
	return engine.Side{Rows: rows, Geometry: x.Geometry.SQL(), Distance: x.distance().SQL(), Keys: keys}
}

func (x Extent) distance() *Expr {
	if x.Distance == nil {
		return literal("DOUBLE", "CAST(0 AS DOUBLE)")
	}
	return x.Distance
}

// Geometries returns the two of a spatial predicate, or nil for any other expression.
func (e *Expr) Geometries() []*Expr {
	if _, ok := spatial.Predicates[e.predicate()]; !ok || !strings.HasPrefix(e.op, engine.SpatialPrefix) {
		return nil
	}
	return sqltext.Map(e.args[:2], (*Expr).withoutSystem)
}

func (e *Expr) predicate() string {
	return strings.TrimSuffix(strings.TrimPrefix(e.op, engine.SpatialPrefix), "()")
}

func (e *Expr) withoutSystem() *Expr {
	if e.op == "st_setcrs()" {
		return e.args[0].withoutSystem()
	}
	return e
}

// Proximities returns those of the conditions that compare a geometry of the left columns with one of the right columns.
func Proximities(conditions []*Expr, left, right Set) (found []Proximity) {
	for _, c := range conditions {
		both := c.Geometries()
		if both == nil {
			continue
		}
		p := Proximity{Condition: c, Predicate: c.predicate(), Reversed: both[0].Of(right)}
		if p.Reversed {
			slices.Reverse(both)
		}
		switch p.Left.Geometry, p.Right.Geometry = both[0], both[1]; {
		case !both[0].Of(left) || !both[1].Of(right):
			continue
		case len(c.args) == 2:
		case c.args[2].Within(left):
			p.Left.Distance = c.args[2]
		case c.args[2].Within(right):
			p.Right.Distance = c.args[2]
		default:
			continue
		}
		found = append(found, p)
	}
	return found
}

// Paired returns the conditions for the rows that engine.Spatial.Pair gives.
func (p Proximity) Paired(conditions []*Expr) []*Expr {
	return append(slices.DeleteFunc(slices.Clone(conditions), func(c *Expr) bool { return c == p.Condition }),
		literal(Boolean, engine.PairColumn+" = "+engine.PartnerColumn))
}

// Proximity returns the first condition that an index can serve, or nil.
func (l *Lookup) Proximity() *Proximity {
	found := Proximities(l.Conditions, SetOf(l.in[0].Columns()...), SetOf(l.in[1].Columns()...))
	if len(found) == 0 || l.Kind == Single || l.Kind == AsOf || l.Kind == AsOfLeft {
		return nil
	}
	return &found[0]
}

// Paired is the lookup of the rows that engine.Spatial.Pair gives for its Proximity.
func (l *Lookup) Paired() *Lookup {
	paired := *l
	paired.Conditions = l.Proximity().Paired(l.Conditions)
	return &paired
}

const opNear = engine.NearFunction + "()"

// Near is the condition that the extent meets the region with that number. It also passes a row for which the extent cannot
// be computed, since it may be tested before the query's own filter leaves that row out.
func (x Extent) Near(region int64) *Expr {
	return enclose(Boolean, opNear, fmt.Sprintf("coalesce(TRY(%s(%d, ", engine.NearFunction, region), ", ", ") IS TRUE), TRUE)", x.Geometry, x.distance())
}

// NearColumn returns the column whose own box a condition from Near compares, or else nil.
func (e *Expr) NearColumn() *Column {
	if e.op != opNear || e.args[1].SQL() != (Extent{}).distance().SQL() {
		return nil
	}
	g := e.args[0].withoutSystem()
	if g.op == opCast || g.op == "st_geomfromwkb()" {
		g = g.args[0]
	}
	return g.Column
}
