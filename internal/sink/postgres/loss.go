package postgres

import (
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
)

// wider names, for each type that may round or cut what it reads, one that shows whether it has.
var wider = map[string]string{
	"numeric": "numeric", "float4": "numeric", "float8": "numeric", "money": "numeric",
	"date": "timestamptz", "timestamp": "timestamptz", "timestamptz": "timestamptz",
	"time": "timetz", "timetz": "timetz", "interval": "interval",
	"varchar": "text", "name": "text", "char": "text", "bpchar": "bpchar",
}

// Conditions on a text, %[1]s, for what even the wider type would not show.
const (
	// tooFine is more than microseconds.
	tooFine = `%[1]s ~ '[.][0-9]{6}0*[1-9]'`
	// offTheClock is that, or a leap second, which the server moves to the next minute.
	offTheClock = tooFine + ` OR %[1]s ~ '[0-9]:[0-9]{2}:60'`
	// padded is a code such as "007", which is not the number 7.
	padded = `%[1]s ~ '^ *[+-]?0[0-9]'`
)

// unsound holds those conditions by the wider type. The meaning of a time must also depend on no setting and no clock,
// as that of "01/02/2025" and "today" does.
var unsound = map[string]string{
	"timestamptz": offTheClock + ` OR %[1]s !~ '^ *([0-9]{4}|[+-]?infinity)'`,
	"timetz":      offTheClock + ` OR %[1]s !~ '^ *[0-9]{1,2}:'`,
	"interval":    tooFine,
}

// lost returns a condition that holds where a converted value is not what its text said, or "" if it always is.
func (c conversion) lost(value, text string) string {
	if c.base == "geography" && !c.array { // It moves coordinates that are out of range.
		return fmt.Sprintf("%[3]s.ST_AsBinary(%[1]s) <> %[3]s.ST_AsBinary(%[2]s::%[3]s.geometry)", value, text, c.home)
	}
	wide := wider[c.base]
	form := unsound[wide]
	if (wide == "numeric" || c.integral()) && holdsText(c.field.Type) {
		form = padded
	}
	var conditions []string
	if wide != "" {
		if strings.HasPrefix(c.base, "float") { // A direct cast keeps only 15 digits.
			value += "::text"
		}
		if c.array {
			wide += "[]"
		}
		conditions = append(conditions, fmt.Sprintf("%[1]s::%[3]s <> %[2]s::%[3]s", value, text, wide))
	}
	if form != "" && c.array {
		conditions = append(conditions, fmt.Sprintf("EXISTS (SELECT FROM unnest(%s::text[]) AS u (element) WHERE %s)", text, fmt.Sprintf(form, "u.element")))
	} else if form != "" {
		conditions = append(conditions, fmt.Sprintf(form, text))
	}
	return strings.Join(conditions, " OR ")
}

func holdsText(t schema.Type) bool {
	return t.Kind == schema.String || t.Kind == schema.Array && holdsText(*t.Elem)
}
