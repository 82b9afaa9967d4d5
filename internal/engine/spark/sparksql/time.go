package sparksql

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

const (
	micros       = "unix_micros(timestamp($1))"
	microsPerDay = 86_400_000_000
	// DuckDB stores infinity as the largest number.
	infiniteDate      = "abs(unix_date($1)) = 2147483647"
	infiniteTimestamp = "abs(" + micros + ") = 9223372036854775807L"
)

// parts are templates for the parts of a date or a timestamp.
var parts = map[string]string{
	"year": "year($1)", "quarter": "quarter($1)", "month": "month($1)", "day": "day($1)", "dayofmonth": "day($1)",
	"hour": "hour($1)", "minute": "minute($1)", "second": "second($1)",
	"millisecond": "pmod(" + micros + ", 60000000) div 1000", "microsecond": "pmod(" + micros + ", 60000000)",
	"dayofweek": "dayofweek($1) - 1", "dow": "dayofweek($1) - 1", "weekday": "dayofweek($1) - 1", "isodow": "weekday($1) + 1",
	"dayofyear": "dayofyear($1)", "doy": "dayofyear($1)", "week": "weekofyear($1)", "weekofyear": "weekofyear($1)",
	"isoyear": "extract(YEAROFWEEK FROM $1)", "epoch": "double(" + micros + ") / 1000000", "epoch_us": micros,
}

// unitMicros has the units of a fixed length. In UTC, a day is one.
var unitMicros = map[string]int64{"microsecond": 1, "millisecond": 1e3, "second": 1e6, "minute": 60e6, "hour": 3600e6, "day": microsPerDay}

var timeForms = append(partForms(), []form{
	{names: "+ add", takes: "Di", template: "date_add($1, $2)"},
	{names: "+ add", takes: "iD", template: "date_add($2, $1)"},
	{names: "- subtract", takes: "Di", template: "date_sub($1, $2)"},
	{names: "- subtract", takes: "DD", template: "datediff($1, $2)"},
	{names: "+ add", takes: "tv", build: func(_ *translator, a []value, _ schema.Type) string { return a[1].span.shift(a[0], "+") }},
	{names: "+ add", takes: "vt", build: func(_ *translator, a []value, _ schema.Type) string { return a[0].span.shift(a[1], "+") }},
	{names: "- subtract", takes: "tv", build: func(_ *translator, a []value, _ schema.Type) string { return a[1].span.shift(a[0], "-") }},
	{names: "date_part datepart", takes: "st", build: func(t *translator, a []value, _ schema.Type) string {
		template, ok := parts[unitOf(a[0])]
		if !ok {
			panic(refusal("the date part %s", a[0].sql))
		}
		return t.fill(template, a[1])
	}},
	{names: "date_trunc datetrunc", takes: "st", build: func(t *translator, a []value, _ schema.Type) string {
		switch unit := unitOf(a[0]); {
		case unitMicros[unit] > 0:
			return t.fill(fmt.Sprintf("timestamp_micros(%[1]s - pmod(%[1]s, %[2]dL))", micros, unitMicros[unit]), a[1])
		case unit == "year" || unit == "quarter" || unit == "month" || unit == "week":
			return fmt.Sprintf("trunc(date(%s), '%s')", a[1].sql, unit)
		}
		panic(refusal("date_trunc to %s", a[0].sql))
	}},
	{names: "date_diff datediff", takes: "stt", build: boundariesBetween},
	{names: "last_day", takes: "t", template: "last_day(date($1))"},
	{names: "dayname", takes: "t", template: "date_format($1, 'EEEE')"},
	{names: "monthname", takes: "t", template: "date_format($1, 'MMMM')"},
	{names: "make_date", takes: "iii", template: "make_date(int($1), int($2), int($3))"},
	{names: "make_timestamp", takes: "i", template: "timestamp_micros($1)"},
	{names: "epoch_ms", takes: "i", template: "timestamp_millis($1)"},
	{names: "to_timestamp", takes: "f", template: "timestamp_micros(bigint(rint($1 * 1000000)))"},
	{names: "epoch_ms", takes: "t", template: "round(CAST(" + micros + " AS DECIMAL(19,0)) * 0.001BD)"},
	{names: "epoch", takes: "v", build: func(t *translator, a []value, _ schema.Type) string {
		return t.fill("double($1 div 86400000000L * 86400) + double($1 % 86400000000L) / 1000000", a[0].span.length())
	}},
	{names: "isfinite", takes: "D", template: "NOT (" + infiniteDate + ")"},
	{names: "isfinite", takes: "T", template: "NOT (" + infiniteTimestamp + ")"},
	{names: "strftime", takes: "ts", build: formatMoment},
	{names: "now get_current_timestamp transaction_timestamp current_date today", build: func(t *translator, _ []value, _ schema.Type) string {
		t.unstable++
		return "current_timestamp()"
	}},
}...)

func partForms() (all []form) {
	for name, template := range parts {
		all = append(all, form{names: name, takes: "t", template: template})
	}
	return all
}

// finite fails on an infinite moment, which Spark would take for one in a distant year.
func (t *translator) finite(v value) value {
	if !is(v.typ, "t") {
		return v
	}
	return value{typ: v.typ, sql: t.fill("if("+either(is(v.typ, "D"), infiniteDate, infiniteTimestamp)+
		", raise_error('Spark cannot compute with an infinite date or timestamp: leave it out with isfinite, or run the block on DuckDB'), $1)", v)}
}

func unitOf(v value) string {
	return strings.TrimSuffix(strings.ToLower(v.constant("a unit of time")), "s")
}

// boundariesBetween counts how often a unit begins between two moments.
func boundariesBetween(t *translator, a []value, _ schema.Type) string {
	unit := unitOf(a[0])
	number := map[string]string{"year": "year($1)", "month": "(year($1) * 12 + month($1))"}[unit]
	if n := unitMicros[unit]; n > 0 {
		number = fmt.Sprintf("((%[1]s - pmod(%[1]s, %[2]dL)) div %[2]dL)", micros, n)
	}
	if number == "" {
		panic(refusal("date_diff in %s", a[0].sql))
	}
	return t.fill(number, a[2]) + " - " + t.fill(number, a[1])
}

var (
	directive  = regexp.MustCompile(`(?s)%-?.?|[^%]+`)
	directives = map[string]string{
		"%m": "MM", "%-m": "M", "%d": "dd", "%-d": "d", "%H": "HH", "%-H": "H", "%I": "hh", "%M": "mm", "%S": "ss", "%f": "SSSSSS", "%g": "SSS",
		"%j": "DDD", "%p": "a", "%a": "EEE", "%A": "EEEE", "%b": "MMM", "%B": "MMMM",
	}
)

func formatMoment(t *translator, a []value, _ schema.Type) string {
	pieces := sqltext.Map(directive.FindAllString(a[1].constant("a format"), -1), func(piece string) string {
		switch {
		case piece == "%Y":
			return "if(year($1) BETWEEN 0 AND 999, lpad(year($1), 4, '0'), string(year($1)))"
		case piece == "%y":
			return "lpad(abs(year($1)) % 100, 2, '0')"
		case directives[piece] != "":
			return "date_format($1, '" + directives[piece] + "')"
		case piece == "%%" || piece[0] != '%':
			return Text(strings.Replace(piece, "%%", "%", 1))
		}
		panic(refusal("%s in strftime", piece))
	})
	return t.fill("CASE WHEN $1 IS NOT NULL THEN concat("+sqltext.List(pieces)+") END", a[0])
}

// span is an interval: expressions for its months and its microseconds, or "" for none.
type span struct{ months, micros string }

func fixedSpan(months, days, microseconds int64) value {
	s := &span{}
	if months != 0 {
		s.months = fmt.Sprint(months)
	}
	if total := days*microsPerDay + microseconds; total != 0 {
		s.micros = fmt.Sprint(total)
	}
	return value{typ: schema.Of(interval), span: s}
}

// fixed returns the microseconds of a constant interval without months.
func (s *span) fixed() (int64, bool) {
	if s == nil || s.months != "" {
		return 0, false
	}
	n, err := strconv.ParseInt(either(s.micros == "", "0", s.micros), 10, 64)
	return n, err == nil
}

// length returns the microseconds of an interval without months.
func (s *span) length() value {
	if s == nil || s.months != "" {
		panic(refusal("the length of an INTERVAL of months or years"))
	}
	return converted(either(s.micros == "", "0", s.micros), bigint)
}

func (s *span) shift(moment value, sign string) string {
	sql := "timestamp(" + moment.sql + ")"
	if s.months != "" {
		sql += fmt.Sprintf(" %s (%s) * INTERVAL '1' MONTH", sign, s.months)
	}
	if s.micros != "" {
		sql += fmt.Sprintf(" %s (%s) * INTERVAL '0.000001' SECOND", sign, s.micros)
	}
	return sql
}

// span translates a function that makes an interval.
func (t *translator) span(name string, a []value) value {
	if name == "normalized_interval" {
		return a[0]
	}
	if name == "-" && len(a) == 2 && is(a[0].typ, "T") && is(a[1].typ, "T") {
		return value{typ: schema.Of(interval), span: &span{micros: t.fill(micros, a[0]) + " - " + t.fill(micros, a[1])}}
	}
	unit := strings.TrimSuffix(strings.TrimPrefix(name, "to_"), "s")
	months, microseconds := map[string]int64{"year": 12, "quarter": 3, "month": 1}[unit], unitMicros[unit]
	if unit == "week" {
		microseconds = 7 * microsPerDay
	}
	if months+microseconds == 0 || len(a) != 1 {
		panic(refusal("the function %s, which gives an INTERVAL", signature(name, a)))
	}
	if a[0].literal != nil {
		if n, err := strconv.ParseInt(strings.TrimSuffix(*a[0].literal, ".0"), 10, 24); err == nil {
			return fixedSpan(n*months, 0, n*microseconds)
		}
	}
	s := &span{micros: fmt.Sprintf("bigint(%s) * %dL", a[0].sql, microseconds)}
	if months > 0 {
		s = &span{months: fmt.Sprintf("%s * %d", a[0].sql, months)}
	} else if is(a[0].typ, "f") {
		s.micros = fmt.Sprintf("bigint(rint(%s * %dD))", a[0].sql, microseconds)
	}
	return value{typ: schema.Of(interval), span: s}
}
