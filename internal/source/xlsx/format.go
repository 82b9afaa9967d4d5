package xlsx

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/source/value"
)

// numberFormat is what a cell's format says about the meaning of its number.
type numberFormat struct {
	date, clock bool
	// digits is the width of a format such as 00000, which shows a code with its leading zeros.
	digits int
}

func builtInFormat(id int) numberFormat {
	switch {
	case id == 22:
		return numberFormat{date: true, clock: true}
	case id >= 18 && id <= 21, id == 32, id == 33, id >= 45 && id <= 47:
		return numberFormat{clock: true}
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return numberFormat{date: true}
	}
	return numberFormat{}
}

var (
	elapsed  = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	literals = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].|general|standard|am/pm`)
)

func parseFormat(code string) numberFormat {
	code = strings.ToLower(code)
	if elapsed.MatchString(code) {
		return numberFormat{clock: true}
	}
	if len(code) > 1 && strings.Trim(code, "0") == "" {
		return numberFormat{digits: len(code)}
	}
	code = literals.ReplaceAllString(code, "")
	clock := strings.ContainsAny(code, "hs")
	if strings.Contains(code, "#") { // digits and a unit that nobody quoted
		return numberFormat{}
	}
	return numberFormat{clock: clock, date: strings.ContainsAny(code, "yd") || !clock && strings.Contains(code, "m")}
}

// value returns what a stored number stands for. Times are kept to the millisecond, as spreadsheets keep them.
func (f numberFormat) value(raw string, from1904 bool) value.Value {
	n, err := strconv.ParseFloat(raw, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return value.Value{Kind: value.String, Text: raw}
	}
	if !f.date && !f.clock {
		if strings.ContainsAny(raw, ".eE") { // 19.989999999999998 is how 19.99 is stored
			raw = strconv.FormatFloat(n, 'f', -1, 64)
		}
		if len(raw) < f.digits && !strings.ContainsAny(raw, "-.") {
			return value.Value{Kind: value.String, Text: strings.Repeat("0", f.digits-len(raw)) + raw}
		}
		return value.Value{Kind: value.Computed, Text: raw}
	}
	const lastDay, dayMillis = 2958465, 86400000
	if math.Abs(n) >= lastDay+1 || f.date && (n < 0 || !from1904 && (n < 1 || int(n) == 60)) {
		return value.Value{Kind: value.Broken, Text: "unless it is listed in NullTexts, no date has the serial number " + raw}
	}
	millis := int64(math.Round(n * dayMillis))
	if !f.date {
		return value.Value{Kind: value.String, Text: clock(millis)}
	}
	// Spreadsheets count a 29 February 1900, which there never was.
	zero := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if from1904 {
		zero = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if n < 60 {
		zero = zero.AddDate(0, 0, 1)
	}
	layout := time.DateOnly
	if f.clock || millis%dayMillis != 0 {
		layout = "2006-01-02 15:04:05.999"
	}
	return value.Value{Kind: value.String, Text: time.UnixMilli(zero.UnixMilli() + millis).UTC().Format(layout)}
}

// clock spells a time of day or a duration.
func clock(millis int64) string {
	if millis < 0 {
		return "-" + clock(-millis)
	}
	text := fmt.Sprintf("%02d:%02d:%02d.%03d", millis/3600000, millis/60000%60, millis/1000%60, millis%1000)
	return strings.TrimSuffix(text, ".000")
}
