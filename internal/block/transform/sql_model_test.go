package transform_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// The last base table has no key, and holds duplicates.
var (
	baseTables  = []string{"t.a", "t.b", "t.c"}
	keyedTables = baseTables[:2]
)

// row holds the SQL of the values of id, k, s, v, f and d.
type row [6]string

const (
	columnID = iota
	columnK
	columnS
	columnV
	columnF
	columnD
)

// model is what a base table should hold.
type model struct {
	*rand.Rand
	keyed, large bool
	rows         []row
}

func newModel(random *rand.Rand, name string, large bool) *model {
	m := &model{Rand: random, keyed: slices.Contains(keyedTables, name), large: large}
	count := m.IntN(13)
	if large {
		count += 70
	}
	for range count {
		m.insert()
	}
	return m
}

// sql returns a query for the rows, whose text does not depend on their order.
func (m *model) sql() string {
	tuples := []string{"(0, 0, '', 0, '0', '2024-01-01', FALSE)"}
	for _, r := range m.rows {
		tuples = append(tuples, "("+strings.Join(r[:], ", ")+", TRUE)")
	}
	slices.Sort(tuples)
	return "SELECT id::BIGINT AS id, k::INTEGER AS k, s, v::BIGINT AS v, f::DOUBLE AS f, d::DATE AS d FROM (VALUES " +
		strings.Join(tuples, ", ") + ") t(id, k, s, v, f, d, real) WHERE real"
}

func (m *model) value(column int) string {
	switch {
	case m.IntN(7) == 0:
		return "NULL"
	case column == columnK:
		return strconv.Itoa(m.IntN(4))
	case column == columnS:
		return pick(m.Rand, []string{"'1'", "'01'", "'2'"})
	case column == columnF:
		return pick(m.Rand, []string{"'0.0'", "'0.0'", "'-0.0'", "'-0.0'", "'1e20'", "'0.1'", "'-1.5'"})
	case column == columnD:
		return fmt.Sprintf("'2024-03-%02d'", 6+m.IntN(9))
	case m.large:
		return strconv.Itoa(m.IntN(200))
	case column == columnID:
		return strconv.Itoa(m.IntN(12))
	default:
		return strconv.Itoa(m.IntN(6))
	}
}

// add appends a row, unless that would repeat a key.
func (m *model) add(r row) {
	if !m.keyed || !slices.ContainsFunc(m.rows, func(other row) bool { return other[columnID] == r[columnID] }) {
		m.rows = append(m.rows, r)
	}
}

func (m *model) insert() {
	var r row
	for column := range r {
		r[column] = m.value(column)
	}
	m.add(r)
}

// edit inserts, deletes, duplicates and updates a few rows, in their keys too. A large table may lose one end.
func (m *model) edit() {
	if m.large && m.IntN(2) == 0 {
		m.cut()
	}
	for range 1 + m.IntN(4) {
		if len(m.rows) == 0 || m.IntN(3) == 0 {
			m.insert()
			continue
		}
		at := m.IntN(len(m.rows))
		r := m.rows[at]
		if m.IntN(8) > 0 {
			m.rows = slices.Delete(m.rows, at, at+1)
		}
		switch action := m.IntN(8); {
		case action < 2:
			continue
		case action == 2 && r[columnF] == "'0.0'":
			r[columnF] = "'-0.0'"
		case action == 2:
			r[columnF] = "'0.0'"
		case action > 3:
			column := m.IntN(len(r))
			r[column] = m.value(column)
		}
		m.add(r)
	}
}

// cut deletes the rows whose id or v is beyond a bound.
func (m *model) cut() {
	column, bound, above := pick(m.Rand, []int{columnID, columnV}), 50+m.IntN(100), m.IntN(2) == 0
	m.rows = slices.DeleteFunc(m.rows, func(r row) bool {
		value, err := strconv.Atoi(r[column])
		return err == nil && (value > bound) == above
	})
}
