package sparksql

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/atlas/atlas/internal/base/schema"
)

// spaces are what trim removes: Unicode's space separators.
const spaces = "' \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000'"

// lowerCase maps each letter by itself, as DuckDB does. Spark has rules of context for these two.
const lowerCase = "lower(translate($1, '\u0130\u03a3', 'i\u03c3'))"

// clamped makes an INT of a length or position, $2, that may be beyond any string.
const clamped = "int(CASE WHEN $2 > 1000000000 THEN 1000000000 WHEN $2 < -1000000000 THEN -1000000000 ELSE $2 END)"

var textForms = []form{
	{names: "||", takes: "ss", template: "concat($1, $2)"},
	{names: "||", takes: "xx", template: "concat($1, $2)"},
	{names: "concat", takes: "s*", build: variadic("concat_ws('', ")},
	{names: "concat_ws", takes: "ss*", build: variadic("concat_ws(")},
	{names: "length len char_length character_length", takes: "s", template: "length($1)"},
	{names: "strlen", takes: "s", template: "octet_length($1)"},
	{names: "octet_length", takes: "x", template: "octet_length($1)"},
	{names: "lower lcase", takes: "s", template: lowerCase},
	{names: "upper ucase", takes: "s", build: upperCase},
	{names: "trim", takes: "s", template: "btrim($1, " + spaces + ")"},
	{names: "ltrim", takes: "s", template: "trim(LEADING " + spaces + " FROM $1)"},
	{names: "rtrim", takes: "s", template: "trim(TRAILING " + spaces + " FROM $1)"},
	{names: "trim", takes: "ss", template: "btrim($1, $2)"},
	{names: "ltrim", takes: "ss", template: "trim(LEADING $2 FROM $1)"},
	{names: "rtrim", takes: "ss", template: "trim(TRAILING $2 FROM $1)"},
	{names: "left", takes: "si", template: "substring($1, 1, " + clamped + " + if($2 < 0, length($1), 0))"},
	{names: "right", takes: "si", template: "substring($1, if($2 < 0, 1, greatest(length($1), " + clamped + ") + 1) - " + clamped + ")"},
	{names: "substring substr", takes: "si", template: "substring($1, " + clamped + ")"},
	{names: "substring substr", takes: "sii", build: substring},
	{names: "replace", takes: "sss", template: "replace($1, $2, $3)"},
	{names: "repeat", takes: "si", template: "repeat($1, int($2))"},
	{names: "lpad", takes: "sis", template: "lpad($1, int($2), $3)"},
	{names: "rpad", takes: "sis", template: "rpad($1, int($2), $3)"},
	{names: "contains", takes: "ss", template: "contains($1, $2)"},
	{names: "starts_with prefix ^@", takes: "ss", template: "startswith($1, $2)"},
	{names: "ends_with suffix", takes: "ss", template: "endswith($1, $2)"},
	{names: "instr strpos position", takes: "ss", template: "if($2 = '' AND $1 IS NOT NULL, 1, instr($1, $2))"},
	{names: "string_split str_split split string_to_array", takes: "ss", template: `CASE WHEN $1 IS NULL THEN NULL WHEN $2 IS NULL OR $1 = '' THEN array($1) ` +
		`WHEN $2 = '' THEN regexp_extract_all($1, '(?s).', 0) ELSE split($1, concat('\\Q', replace($2, '\\E', '\\E\\\\E\\Q'), '\\E')) END`},
	{names: "ascii", takes: "s", template: "ascii($1)"},
	{names: "chr", takes: "i", template: "decode(unhex(lpad(hex($1), 8, '0')), 'UTF-32')"},
	{names: "md5", takes: "s", template: "md5($1)"},
	{names: "md5", takes: "x", template: "md5($1)"},
	{names: "sha1", takes: "s", template: "sha1($1)"},
	{names: "sha256", takes: "s", template: "sha2($1, 256)"},
	{names: "sha256", takes: "x", template: "sha2($1, 256)"},
	{names: "hex to_hex", takes: "s", template: "hex($1)"},
	{names: "hex to_hex", takes: "x", template: "hex($1)"},
	{names: "encode", takes: "s", template: "$1"},
	{names: "decode", takes: "x", template: "validate_utf8(string($1))"},
	// DuckDB would rewrite WKB that is not little-endian.
	{names: "st_geomfromwkb", takes: "x", template: "if(substring($1, 1, 1) <> X'01', raise_error('Spark cannot read a geometry that is not little-endian WKB'), $1)"},
	{names: "st_aswkb st_asbinary", takes: "g", template: "$1"},
	{names: "st_setcrs", takes: "gs", template: "$1"},
}

// upperCase maps each letter to one letter, as DuckDB does. Spark turns some into several, such as ß into SS.
func upperCase(t *translator, a []value, _ schema.Type) string {
	from, to := []rune{'ß'}, []rune{'ẞ'}
	for r := rune(0x1F80); r <= 0x1FF3; r++ {
		if upper := unicode.ToUpper(r); unicode.IsTitle(upper) && upper != r {
			from, to = append(from, r), append(to, upper)
		}
	}
	return t.fill(strings.ReplaceAll(fmt.Sprintf("if(length(upper($1)) = length($1), upper($1), array_join(transform(regexp_extract_all($1, '(?s).', 0), "+
		"@ -> if(length(upper(@)) = 1, upper(@), translate(@, %s, %s))), ''))", Text(string(from)), Text(string(to))), "@", t.name("v")), a...)
}

// substring counts a start of 0 as before the first character, and a negative length backwards.
func substring(t *translator, a []value, _ schema.Type) string {
	start, fixedStart := a[1].integer()
	length, fixedLength := a[2].integer()
	if fixedStart && fixedLength && start > 0 && length >= 0 && max(start, length) < 1<<30 {
		return fmt.Sprintf("substring(%s, %d, %d)", a[0].sql, start, length)
	}
	const first = "(if($2 < 0, length($1) + 1, 0) + $2)"
	const from, until = "greatest(" + first + " + least($3, 0), 1)", "(" + first + " + if($3 < 0, 0, $3))"
	return t.fill("substring($1, int("+from+"), int(least("+until+", 2147483647) - "+from+") + int(0 * $2 * $3))", a...)
}
