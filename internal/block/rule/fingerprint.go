package rule

import (
	"fmt"
	"strconv"
	"strings"
)

// Fingerprint spells the declaration of a table's rules, for the hash that positions store.
//
// Lakes hold these hashes, so the spelling is frozen. It looks like SQL because format 1 defines it so, but it is
// never run, and shares nothing with the code that writes queries or reports. A new kind or option may be spelled
// in any way, provided that its zero value adds nothing.
func Fingerprint(table string, rules []Rule) []string {
	row := spellName(table[strings.LastIndex(table, ".")+1:])
	conditions, actions := "SELECT "+row+".*", []string{}
	for i, r := range rules {
		if r.Condition != nil {
			conditions += fmt.Sprintf(",\nNOT coalesce((\n%s\n), FALSE) AS _atlas_failed%d", r.Condition.spell(table, row), i)
		}
		action := string(r.Action)
		if r.Limit != nil && *r.Limit == 0 {
			action = "fail"
		} else if r.Limit != nil {
			action += fmt.Sprintf(", fail above %.4g%%", 100**r.Limit)
		}
		actions = append(actions, r.Name, action, r.Version)
	}
	return append([]string{conditions + " FROM " + spellTable(table)}, actions...)
}

// spellings are filled in with the columns, the values, the bounds, the table and the pairs of columns.
var spellings = map[Kind]string{
	NotNull:    "%[1]s IS NOT NULL",
	Range:      "%[1]s IS NULL OR %[1]s >= %[3]s AND %[1]s <= %[4]s",
	In:         "%[1]s IS NULL OR CAST(%[1]s AS STRING) IN (%[2]s)",
	Pattern:    "%[1]s IS NULL OR regexp_full_match(CAST(%[1]s AS STRING), %[2]s)",
	Unique:     "NOT EXISTS (SELECT 1 FROM (SELECT %[1]s FROM %[5]s GROUP BY %[1]s HAVING count(*) > 1) AS _atlas_other WHERE %[6]s)",
	References: "%[1]s IS NULL OR EXISTS (SELECT 1 FROM %[5]s AS _atlas_other WHERE %[6]s)",
}

func (c Condition) spell(table, row string) string {
	if c.Kind == Predicate {
		return c.Values[0]
	}
	var columns, values, pairs []string
	for _, column := range c.Columns {
		other := column
		if c.Kind == References {
			table, other = c.Table, c.Values[0]
		}
		columns, pairs = append(columns, spellName(column)), append(pairs, "_atlas_other."+spellName(other)+" = "+row+"."+spellName(column))
	}
	for _, value := range c.Values {
		if value = "'" + strings.ReplaceAll(value, "'", "''") + "'"; strings.Contains(value, "\x00") {
			value = "(" + strings.ReplaceAll(value, "\x00", "' || chr(0) || '") + ")"
		}
		values = append(values, value)
	}
	infinite := strings.NewReplacer("+Inf", "CAST('Infinity' AS DOUBLE)", "-Inf", "CAST('-Infinity' AS DOUBLE)")
	bound := func(f float64) string { return infinite.Replace(strconv.FormatFloat(f, 'f', -1, 64)) }
	return fmt.Sprintf(spellings[c.Kind], strings.Join(columns, ", "), strings.Join(values, ", "), bound(c.Low), bound(c.High), spellTable(table), strings.Join(pairs, " AND "))
}

func spellName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func spellTable(table string) string { return strings.ReplaceAll(spellName(table), ".", `"."`) }
