package incremental

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
)

// stateFormat is part of each state's name. Change it with the meaning of what an operator stores.
const stateFormat = "2"

// Store holds the operators' state as it was at the output's position.
type Store interface {
	// Open returns nil if there is no state of that name.
	Open(ctx context.Context, name string) (*Stored, error)
}

// weightColumn is the last of a stored state: 1 for a row that was added, and -1 for one that was removed.
const weightColumn = "weight"

// Stored is a state in a Store.
type Stored struct {
	// Netted is set if no row has the weight -1.
	Netted bool
	// Rows may leave out rows that do not meet the restrictions.
	Rows func(ctx context.Context, restrictions []table.Restriction) (string, error)
}

// Update is what to do to a state once the output has its change.
type Update struct {
	Name    string
	Columns schema.Schema
	// ClusterBy are the columns by which it is read.
	ClusterBy []string
	// Added, unless the state was built in this run, is a query for about Count rows to add to it.
	Added string
	Count int64
	// All returns a query for rows to replace it with, which are netted.
	All func() (string, error)
}

// state is what an operator remembers. It is a cache: build computes it from the inputs' old rows.
type state struct {
	owner   operator
	name    string
	columns []plan.Column
	keys    []plan.Column
	build   func(e *evaluation) relation
	// holds says what it is, for people.
	holds string
	// complements has, for a column that is stored as what it lacks of another, the name of that other.
	complements map[string]string
}

// complement turns a column's value into what is stored of it, and back.
func (s *state) complement(c plan.Column, value string) string {
	if whole := s.complements[c.Name()]; whole != "" {
		return whole + " - " + value
	}
	return value
}

func keep(owner operator, holds string, columns, keys []plan.Column, build func(*evaluation) relation) {
	f := owner.about()
	f.state = &state{owner: owner, name: digest(stateFormat+f.signature+holds+labels(columns), columns), columns: columns, keys: keys, build: build, holds: holds}
}

// content is a state in one evaluation.
type content struct {
	// Either stored is set, or built is a query for the rows.
	stored *Stored
	built  string
	change delta
}

// survivesText matches the types whose values come back unchanged from their text.
var survivesText = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|UINTEGER|BIGNUM|BIT|UUID|JSON|INTERVAL|TIME[A-Z_ ]*|"NULL")$`)

// field returns the column that stores one of a state, and reports whether there is one. Text stands in for types that Delta lacks.
func field(c plan.Column) (schema.Field, bool) {
	if f, err := schema.ParseField(c.Name(), c.Type); err == nil {
		return f, !strings.Contains(c.Type, `"NULL"`) || f.Type.Kind == schema.String
	}
	return schema.Field{Name: c.Name(), Type: schema.Of(schema.String)}, survivesText.MatchString(c.Type)
}

func storable(columns []plan.Column) bool {
	return !slices.ContainsFunc(columns, func(c plan.Column) bool {
		_, ok := field(c)
		return !ok
	})
}

// native reports whether a table stores the column with its own type.
func native(d engine.Dialect, c plan.Column) bool {
	f, _ := field(c)
	return d.TypeName(f.Type) == c.Type || f.Type.Kind == schema.Timestamp
}

func (s *state) open(e *evaluation) *content {
	if c := e.states[s]; c != nil {
		return c
	}
	c := &content{}
	if e.states[s] = c; !e.running() {
		e.cost += openCost
		return c
	}
	var err error
	if c.stored, err = e.store.Open(e.ctx, s.name); c.stored == nil && err == nil {
		e.building++
		c.built = s.build(e).sql
		e.building--
	}
	e.fail(err)
	return c
}

// rows returns the rows that pass the filters.
func (s *state) rows(e *evaluation, when moment, filters []filter) string {
	if when == after {
		e.change(s.owner)
	}
	c := s.open(e)
	if !e.running() {
		e.cost += scanCost + e.size(s.owner)*filteredShare
		return empty(s.columns)
	}
	old := delta{sql: weighed(s.columns, c.built, 1), netted: true}
	if c.stored != nil {
		rows, err := c.stored.Rows(e.ctx, restrictions(filters, func(c plan.Column) string {
			if !native(e.session, c) || s.complements[c.Name()] != "" {
				return ""
			}
			return c.Name()
		}))
		e.fail(err)
		old = delta{sql: s.decoded(e.session, rows), netted: c.stored.Netted}
	}
	if when == after && !c.change.none() {
		old = sum(s.columns, old, c.change)
	}
	if old.sql = apply(old.sql, filters); !old.netted {
		old.sql = netted(s.columns, old.sql)
	}
	return fmt.Sprintf("%s WHERE CASE WHEN %s > 0 THEN TRUE ELSE error('state lacks a row that it removes') END", plan.Select(plan.Names(s.columns), old.sql), engine.Weight)
}

func (s *state) put(e *evaluation, d delta) {
	if s.open(e).change = d; !d.none() {
		e.cost += saveCost
	}
}

func (s *state) decoded(d engine.Dialect, rows string) string {
	return plan.Select(append(sqltext.Map(s.columns, func(c plan.Column) string {
		if c.Type == `"NULL"` {
			return "NULL AS " + c.Name()
		}
		f, _ := field(c)
		return fmt.Sprintf("CAST(%s AS %s) AS %s", s.complement(c, d.Exposed(f)), c.Type, c.Name())
	}), weightColumn+" AS "+engine.Weight), rows)
}

// update returns what to store, and reports whether there is anything.
func (s *state) update(e *evaluation) (Update, bool) {
	c := e.states[s]
	if c == nil || c.stored != nil && c.change.none() {
		return Update{}, false
	}
	u := Update{Name: s.name, Count: int64(c.change.rows)}
	var items []string
	for _, column := range s.columns {
		f, _ := field(column)
		value := s.complement(column, e.session.Stored(engine.Column{Name: f.Name, Type: column.Type}, f))
		u.Columns, items = append(u.Columns, f), append(items, value+" AS "+f.Name)
	}
	u.Columns, items = append(u.Columns, schema.Field{Name: weightColumn, Type: schema.Of(schema.Long)}), append(items, engine.Weight+" AS "+weightColumn)
	if c.stored != nil {
		u.Added = plan.Select(items, c.change.sql)
	}
	for _, key := range s.keys {
		if f, _ := field(key); table.Clusters(f.Type) {
			u.ClusterBy = append(u.ClusterBy, f.Name)
		}
	}
	u.All = func() (string, error) { return plan.Select(items, weighed(s.columns, s.rows(e, after, nil), 1)), e.err }
	return u, true
}
