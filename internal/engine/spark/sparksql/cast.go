package sparksql

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

var integerBits = map[schema.Kind]int{schema.Byte: 8, schema.Short: 16, schema.Integer: 32, schema.Long: 64}

// cast converts as DuckDB does. With try, a value that does not fit gives NULL.
func (t *translator) cast(v value, to schema.Type, try bool) value {
	from := v.typ
	as := func(template string) value {
		return value{typ: to, sql: t.fill(either(try, "TRY_CAST(", "CAST(")+template+" AS "+TypeName(to)+")", v)}
	}
	if n, ok := v.integer(); ok && is(to, "i") {
		if _, err := strconv.ParseInt(fmt.Sprint(n), 10, integerBits[to.Kind]); err == nil {
			return literal(*v.literal, to)
		}
	}
	switch {
	case from.Equal(to):
		return v
	case from.Kind == untyped:
		return null(to)
	case is(to, "s"):
		return value{sql: t.spell(v), typ: to}
	case is(from, "s") && !to.Nested() && to.Kind != geometry:
		return t.parse(v, to, try)
	case is(from, "id") && to.Kind == schema.Double && v.literal != nil:
		return literal(*v.literal, to)
	case is(from, "T") && is(to, "D"):
		return converted(t.finite(v).sql, to)
	case is(from, "bihd") && is(to, "df"), is(from, "bih") && is(to, "ih"), is(from, "n") && is(to, "b"), is(from, "t") && is(to, "t"),
		from.Kind == schema.Float && to.Kind == schema.Double:
		return as("$1")
	case is(from, "d") && is(to, "ih"):
		return as("round($1)")
	case is(from, "f") && is(to, "i"):
		// Spark would take 2^63 for the largest BIGINT.
		return as("CASE WHEN $1 >= 9223372036854775808D THEN double('inf') ELSE rint($1) END")
	case is(from, "f") && to.Kind == schema.Float:
		return as("CASE WHEN abs(float($1)) = float('inf') AND abs($1) <> double('inf') THEN " + misfit(to, try) + " ELSE $1 END")
	case from.Kind == schema.Double && is(to, "d"):
		// Beyond 2^53, Spark goes by a double's shortest spelling and not by its value.
		scaled := fmt.Sprintf("($1 * 1E%dD)", to.Scale)
		return as(fmt.Sprintf("CASE WHEN NOT (abs(%[1]s) < 1E%[2]dD) THEN %[3]s WHEN abs(%[1]s) > 9007199254740992D THEN %[4]s "+
			"ELSE CAST(round(%[1]s) AS DECIMAL(16,0)) * 1E-%[5]dBD END", scaled, to.Precision, misfit(to, try), doubt(to), to.Scale))
	case try:
	case is(from, "l") && is(to, "l"):
		return value{sql: t.each(v, func(element value) string { return t.cast(element, *to.Elem, false).sql }), typ: to}
	case is(from, "m") && is(to, "m"):
		return value{sql: "map_from_entries(" + t.cast(entries(v), entries(value{typ: to}).typ, false).sql + ")", typ: to}
	case is(from, "r") && is(to, "r"):
		return t.castStruct(v, to)
	}
	panic(refusal("%s from %s to %s", either(try, "TRY_CAST", "a cast"), from, to))
}

// misfit is the result for a value, $1, that the type cannot hold.
func misfit(to schema.Type, try bool) string {
	return either(try, "NULL", "raise_error(concat('Could not convert ', string($1), "+Text(" to "+to.String())+"))")
}

// doubt fails on a value, $1, that DuckDB might convert otherwise.
func doubt(to schema.Type) string {
	return "raise_error(concat('Spark cannot convert ', string($1), " + Text(" to "+to.String()+" as DuckDB would: correct the value, or run the block on DuckDB") + "))"
}

// castStruct matches members by name, or those of a tuple by position.
func (t *translator) castStruct(v value, to schema.Type) value {
	return value{typ: to, sql: t.members(v, func(members []value) string {
		values := make([]value, len(to.Fields))
		for i, f := range to.Fields {
			source := i
			if !isTuple(v.typ) && !isTuple(to) {
				source = v.typ.Fields.Index(f.Name)
			}
			if values[i] = null(f.Type); source >= 0 {
				values[i] = t.cast(members[source], f.Type, false)
			}
		}
		return structOf(values, to)
	})}
}

func structOf(members []value, typ schema.Type) string {
	items := make([]string, len(members))
	for i, m := range members {
		items[i] = Text(memberName(typ, i)) + ", " + m.text()
	}
	return "named_struct(" + sqltext.List(items) + ")"
}

const (
	datePattern  = `[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}`
	clockPattern = `([ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?`
	// nearNumber and nearMoment match all that DuckDB may read as a number or a moment, and more.
	nearNumber = `(?i)\s*[-+]?(inf|infinity|nan.*|[0-9._][-+0-9._e]*|0[xb][0-9a-f_]*)?\s*`
	nearMoment = `(?is)\s*-?([0-9]+[-/\\ ][0-9].*|inf.*|epoch.*)`
)

// parse converts a string. Plain spellings mean the same on both engines, and what is nothing like a value
// is one on neither. A spelling between the two fails the query.
func (t *translator) parse(v value, to schema.Type, try bool) value {
	if v.literal != nil {
		if folded, ok := t.fold(*v.literal, to); ok {
			return folded
		}
		return converted(t.fill(misfit(to, try), v), to)
	}
	var plain, near string
	read := "$1"
	switch {
	case is(to, "b"):
		return converted(t.fill("CASE WHEN $1 IS NULL THEN NULL WHEN $1 RLIKE "+whole("(?i)t|true|y|yes|1")+" THEN TRUE WHEN $1 RLIKE "+
			whole("(?i)f|false|n|no|0")+" THEN FALSE ELSE "+misfit(to, try)+" END", v), to)
	case is(to, "i"):
		// Spreadsheets write whole numbers as 12.0.
		plain, near, read = ` *[-+]?[0-9]+(\.0*)? *`, nearNumber, "substring_index($1, '.', 1)"
	case is(to, "h"):
		plain, near = ` *[-+]?[0-9]{1,38}(\.0*)? *`, nearNumber
	case is(to, "d"):
		plain, near = ` *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+) *`, nearNumber
	case is(to, "f"):
		plain, near = `(?i) *([-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,4})?|inf|infinity)|nan) *`, nearNumber
	case to.Kind == schema.Timestamp:
		plain, near = datePattern+clockPattern+`(Z| UTC|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?)?`, nearMoment
	case is(to, "t"):
		plain, near = datePattern+clockPattern+`Z?)?)?`, nearMoment
	case is(to, "x"):
		plain, near = `[\x00-\x5B\x5D-\x7F]*`, `(?s).*`
	default:
		panic(refusal("a cast from a string to %s", to))
	}
	return converted(t.fill(fmt.Sprintf("CASE WHEN $1 IS NULL THEN NULL WHEN $1 RLIKE %s THEN %s(%s AS %s) WHEN $1 RLIKE %s AND $1 <> '' THEN %s ELSE %s END",
		whole(plain), either(try, "TRY_CAST", "CAST"), read, TypeName(to), whole(near), doubt(to), misfit(to, try)), v), to)
}

// whole is the constant for a pattern that must match all of a string.
func whole(pattern string) string { return Text(`\A(?:` + pattern + `)\z`) }

// spell converts to the text that DuckDB gives.
func (t *translator) spell(v value) string {
	switch v.typ.Kind {
	case schema.String:
		return v.sql
	case untyped, schema.Boolean, schema.Byte, schema.Short, schema.Integer, schema.Long, huge:
		return "string(" + v.sql + ")"
	case schema.Decimal:
		if v.typ.Precision == v.typ.Scale {
			return "replace(string(" + v.sql + "), '0.', '.')"
		}
		return "string(" + v.sql + ")"
	case schema.Float, schema.Double:
		return t.spellFloat(v)
	case schema.Date:
		return t.fill(spellMoment("unix_date($1)", "2147483647", "''"), v)
	case schema.Timestamp, schema.TimestampNTZ:
		clock := "regexp_extract(string($1), ' .*', 0)" + either(v.typ.Kind == schema.Timestamp, " || '+00'", "")
		return t.fill(spellMoment("unix_micros(timestamp($1))", "9223372036854775807L", clock), v)
	case schema.Binary:
		b := t.name("v")
		return fmt.Sprintf(`array_join(transform(regexp_extract_all(hex(%s), '..', 0), %[2]s -> `+
			`if(%[2]s BETWEEN '20' AND '7E' AND %[2]s NOT IN ('22', '27', '5C'), string(unhex(%[2]s)), '\\x' || %[2]s)), '')`, v.sql, b)
	case schema.Array:
		return "concat('[', array_join(" + t.each(v, t.spellInside) + ", ', '), ']')"
	case schema.Map:
		return "concat('{', array_join(" + t.each(entries(v), func(entry value) string {
			return "concat(" + t.spellInside(member(entry, 0)) + ", '=', " + t.spellInside(member(entry, 1)) + ")"
		}) + ", ', '), '}')"
	case schema.Struct:
		return t.members(v, func(members []value) string {
			items := sqltext.Map(members, t.spellInside)
			if isTuple(v.typ) {
				return "concat('(', " + strings.Join(items, ", ', ', ") + either(len(items) == 1, ", ',)')", ", ')')")
			}
			for i, f := range v.typ.Fields {
				items[i] = Text("'"+quoteEscaper.Replace(f.Name)+"': ") + ", " + items[i]
			}
			return "concat('{', " + strings.Join(items, ", ', ', ") + ", '}')"
		})
	}
	panic(refusal("a cast from %s to text", v.typ))
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// spellInside spells a value in a list, a map or a struct.
func (t *translator) spellInside(v value) string {
	text := t.spell(v)
	if is(v.typ, "sxt") {
		text = t.let(text, func(s string) string {
			return fmt.Sprintf(`if(%[1]s RLIKE %[2]s, concat('\'', replace(replace(%[1]s, '\\', '\\\\'), '\'', '\\\''), '\''), %[1]s)`,
				s, Text(`(?i)\A(null)?\z|\A\s|\s\z|["'(),:=\[\]{}\\]`))
		})
	}
	return "coalesce(" + text + ", 'NULL')"
}

// spellMoment is a template for a date and then a clock. The moment is infinite where its number is the largest.
func spellMoment(number, largest, clock string) string {
	return fmt.Sprintf("CASE %[1]s WHEN %[2]s THEN 'infinity' WHEN -%[2]s THEN '-infinity' ELSE concat("+
		"if(year($1) > 0, ltrim('+', string(date($1))), format_string('%%04d', 1 - year($1)) || right(string(date($1)), 6) || ' (BC)'), %[3]s) END",
		number, largest, clock)
}

// spellFloat gives the shortest digits that read back as the value, which Java before 19 does not always do.
func (t *translator) spellFloat(v value) string {
	precisions := "13, 14, 15, 16"
	if v.typ.Kind == schema.Float {
		precisions = "5, 6, 7, 8"
	}
	return t.let(v.sql, func(x string) string {
		p := t.name("v")
		shortest := fmt.Sprintf("filter(transform(array(0, %[1]s), %[2]s -> format_string(concat('%%.', %[2]s, 'e'), double(abs(%[3]s)))), %[2]s -> CAST(%[2]s AS %[4]s) = abs(%[3]s))[0]",
			precisions, p, x, TypeName(v.typ))
		finite := t.let(shortest, func(s string) string {
			return strings.ReplaceAll(`CASE WHEN int(substring_index(@, 'e', -1)) BETWEEN -4 AND 15 `+
				`THEN regexp_replace(string(CAST(@ AS DECIMAL(38,22))), '(?<=[0-9])0+\\z', '') ELSE regexp_replace(@, '\\.0*(?=e)|(?<=[1-9])0+(?=e)', '') END`, "@", s)
		})
		return fmt.Sprintf("CASE WHEN isnan(%[1]s) THEN 'nan' WHEN %[1]s IS NOT NULL THEN concat(if(startswith(string(%[1]s), '-'), '-', ''), "+
			"if(abs(%[1]s) = double('inf'), 'inf', %[2]s)) END", x, finite)
	})
}
