package interop_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// primitive describes the values of a type.
type primitive struct {
	name string
	// spread is an expression of a random UBIGINT, written #. It gives too many values for a dictionary.
	spread   string
	extremes []string
	// unpartitioned are extremes that are not kept as a partition value.
	unpartitioned []string
}

var primitives = []primitive{
	{"BOOLEAN", "# % 2 = 0", []string{"true", "false"}, nil},
	{"TINYINT", "(# % 256)::INTEGER - 128", []string{"-128", "127", "0"}, nil},
	{"SMALLINT", "(# % 65536)::INTEGER - 32768", []string{"-32768", "32767", "0"}, nil},
	{"INTEGER", "(# % 4294967296)::BIGINT - 2147483648", []string{"-2147483648", "2147483647", "0"}, nil},
	{"BIGINT", "#::HUGEINT - 9223372036854775808", []string{"-9223372036854775808", "9223372036854775807", "9007199254740993"}, nil},
	{"FLOAT", "(# % 1000000) / 7 - 5000", []string{"nan", "inf", "-inf", "3.4028235e38", "1e-45", "0"}, []string{"-0.0"}},
	{"DOUBLE", "# / 7 - 1e18", []string{"nan", "inf", "-inf", "-1.7976931348623157e308", "5e-324", "0"}, []string{"-0.0"}},
	{"DECIMAL(4,4)", "(# % 10000) * -0.0001", []string{"-0.9999", "0.9999", "0"}, nil},
	{"DECIMAL(9,2)", "((# % 1999999999)::BIGINT - 999999999) * 0.01", []string{"-9999999.99", "9999999.99", "-0.01"}, nil},
	{"DECIMAL(18,0)", "(# % 1999999999999999999)::BIGINT - 999999999999999999", []string{"-999999999999999999", "999999999999999999"}, nil},
	{"DECIMAL(38,10)", "'-' || # || '.' || # % 1000", []string{"9999999999999999999999999999.9999999999", "-9999999999999999999999999999.9999999999", "0.0000000001"}, nil},
	{"VARCHAR", "'é' || #", []string{"a/b=c %41+:", " ", "NULL", "'\"\\\n", "\U0010FFFF😀", strings.Repeat("\U0010FFFF", 40), strings.Repeat("x", 300)}, []string{""}},
	{"BLOB", "unhex(md5(#::VARCHAR))", []string{"ab", `\x01\x7F`}, []string{"", `\x00`, `\xFF\xFE`}},
	{
		"DATE", "DATE '0001-01-01' + (# % 3652059)::INTEGER", []string{"0001-01-01", "1582-10-10", "1969-12-31", "9999-12-31"},
		[]string{"infinity", "-infinity", "10000-01-01", "0044-03-15 (BC)"},
	},
	{"TIMESTAMP", "make_timestamp((# % 300000000000000000)::BIGINT - 60000000000000000)", moments, remoteMoments},
	{"TIMESTAMPTZ", "make_timestamptz((# % 300000000000000000)::BIGINT - 60000000000000000)", moments, remoteMoments},
}

var (
	moments       = []string{"0001-01-01 00:00:00", "1582-10-10 12:00:00", "1969-12-31 23:59:59.999999", "2024-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"}
	remoteMoments = []string{"infinity", "-infinity", "10000-01-01 00:00:00"}
)

// generator makes expressions whose values depend only on the columns id and v.
type generator struct {
	*rand.Rand
	draws int
}

// draw is a random UBIGINT, independent of all others.
func (g *generator) draw() string {
	g.draws++
	return fmt.Sprintf("hash(hash(id * 1000003 + v * 1009 + %d))", g.draws+g.IntN(1<<30))
}

// oneOf picks a value or NULL.
func (g *generator) oneOf(p primitive, values []string) string {
	items := sqltext.Map(values, func(v string) string { return sqltext.Text(v) + "::" + p.name })
	return fmt.Sprintf("[%s, NULL][1 + (%s %% %d)::INTEGER]", sqltext.List(items), g.draw(), len(items)+1)
}

func (g *generator) value(p primitive) string {
	return fmt.Sprintf("CASE WHEN %s %% 8 = 0 THEN %s ELSE (%s)::%s END",
		g.draw(), g.oneOf(p, slices.Concat(p.extremes, p.unpartitioned)), strings.ReplaceAll(p.spread, "#", g.draw()), p.name)
}

// nested gives arrays, maps and structs of the types, with NULL and empty ones at every level.
func (g *generator) nested(types []primitive, kind, depth int) string {
	if depth == 0 {
		return g.value(types[g.IntN(len(types))])
	}
	inner := func() string { return g.nested(types, g.IntN(3), g.IntN(depth)) }
	var value string
	switch kind {
	case 0:
		value = fmt.Sprintf("list_resize([%s], (%s %% 3)::INTEGER)", inner(), g.draw())
	case 1:
		key := types[g.IntN(len(types))]
		value = fmt.Sprintf("map_from_entries([{k: %s::%s, v: %s}][:(%s %% 4)::INTEGER])", sqltext.Text(key.extremes[0]), key.name, inner(), g.draw())
	default:
		value = fmt.Sprintf(`{a: %s, "É": %s}`, inner(), inner())
	}
	return fmt.Sprintf("CASE WHEN %s %% 8 > 0 THEN %s END", g.draw(), value)
}

// columns returns a select list with each of the types and each kind of nesting, in a random order.
func (g *generator) columns(types []primitive) []string {
	values := sqltext.Map(types, g.value)
	for kind := range 3 {
		values = append(values, g.nested(types, kind, 3))
	}
	items := make([]string, len(values))
	for i, from := range g.Perm(len(values)) {
		items[i] = values[from] + " AS " + sqltext.Name(fmt.Sprint("c", i, []string{"", "", " (x)", ".y", "É"}[g.IntN(5)]))
	}
	return items
}
