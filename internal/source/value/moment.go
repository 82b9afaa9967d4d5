package value

import (
	"errors"
	"strings"
	"time"
)

// moment is a date, and perhaps a time, as it was spelled.
type moment struct {
	year, month, day         int
	hour, minute, sec, nanos int
	offset                   int
	timed, zoned             bool
	// between is the separator of a date whose first two numbers may be swapped; the first is in day.
	between byte
	// iso is set for a date spelled 2024-01-31, and weak for one that may be something else, as 20240131.
	iso, weak bool
	// fine is set for a time with more than microseconds.
	fine bool
}

type cursor struct{ rest string }

// digits reads from least to most digits. It returns -1 if there are fewer or more.
func (c *cursor) digits(least, most int) int {
	end := digitsAt(c.rest, 0)
	if end < least || end > most {
		return -1
	}
	return c.fixed(end)
}

// fixed reads exactly size digits, whatever follows them.
func (c *cursor) fixed(size int) int {
	n := 0
	for i := range size {
		if i == len(c.rest) || !isDigit(c.rest[i]) {
			return -1
		}
		n = n*10 + int(c.rest[i]-'0')
	}
	c.rest = c.rest[size:]
	return n
}

// one reads one of the characters, or returns 0.
func (c *cursor) one(of string) byte {
	for i := 0; i < len(of) && c.rest != ""; i++ {
		if of[i] == c.rest[0] {
			c.rest = c.rest[1:]
			return of[i]
		}
	}
	return 0
}

func (c *cursor) skip(of string) { c.rest = strings.TrimLeft(c.rest, of) }

// word reads the first of the words that is next, in any case, and returns its position from 1, or 0.
func (c *cursor) word(words ...string) int {
	for i, w := range words {
		if len(c.rest) >= len(w) && c.rest[0]|0x20 == w[0] && strings.EqualFold(c.rest[:len(w)], w) {
			c.rest = c.rest[len(w):]
			return i + 1
		}
	}
	return 0
}

var (
	months = strings.Fields("january february march april may june july august september october november december " +
		"jan feb mar apr may jun jul aug sept oct nov dec jan feb mar apr may jun jul aug sep")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun")
)

func (c *cursor) month() int { return (c.word(months...)-1)%12 + 1 }

// scan reads any spelling of a date with a year of four digits. It leaves the date's validity to valid.
func (m *moment) scan(s string) bool {
	*m = moment{}
	if len(s) < 8 || len(s) > 64 || !isDigit(s[0]) && !strings.ContainsAny(s, "0123456789") {
		return false
	}
	c := cursor{s}
	if !m.scanDate(&c) || m.year < 1 || m.month < 1 || m.day < 1 {
		return false
	}
	if c.rest == "" {
		return true
	}
	if c.one("Tt ,") == 0 {
		return false
	}
	c.skip(" ")
	return m.scanClock(&c) && m.scanZone(&c)
}

func (m *moment) scanDate(c *cursor) bool {
	if !isDigit(c.rest[0]) && c.word(weekdays...) > 0 {
		c.skip(", ")
	}
	switch size := len(c.rest); digitsAt(c.rest, 0) {
	case 8:
		m.year, m.month, m.day, m.weak = c.fixed(4), c.fixed(2), c.fixed(2), true
	case 4:
		m.year = c.fixed(4)
		between := c.one("-/.")
		if m.month = c.digits(1, 2); m.month < 0 {
			m.month = c.month()
		}
		if between == 0 || c.one("-/.") != between {
			return false
		}
		m.day = c.digits(1, 2)
		padded := size-len(c.rest) == len("2024-01-31")
		m.iso, m.weak = padded && between == '-', !padded && between == '.'
	case 0:
		m.month = c.month()
		c.skip(" .-/")
		m.day = c.digits(1, 2)
		c.word("st", "nd", "rd", "th")
		c.skip(" ,-/")
		m.year = c.digits(4, 4)
	default:
		m.day = c.digits(1, 2)
		c.word("st", "nd", "rd", "th")
		between := c.one("-/.")
		c.skip(" ")
		if m.month = c.digits(1, 2); m.month < 0 {
			m.month = c.month()
			c.skip(" ,.-/")
		} else if m.between = between; between == 0 || c.one("-/.") != between {
			return false
		}
		c.skip(" ")
		m.year = c.digits(4, 4)
	}
	return true
}

func (m *moment) scanClock(c *cursor) bool {
	m.timed = true
	if digitsAt(c.rest, 0) == 6 {
		m.hour, m.minute, m.sec = c.fixed(2), c.fixed(2), c.fixed(2)
	} else {
		if m.hour = c.digits(1, 2); c.one(":") == 0 {
			return false
		}
		if m.minute = c.digits(2, 2); c.one(":") != 0 {
			m.sec = c.digits(2, 2)
		} else if strings.IndexAny(c.rest, ".,") == 0 {
			return false
		}
	}
	if c.one(".,") != 0 {
		end := digitsAt(c.rest, 0)
		fraction := c.rest[:end]
		m.fine = len(strings.TrimRight(fraction, "0")) > 6
		for i := range 9 {
			if m.nanos *= 10; i < end {
				m.nanos += int(fraction[i] - '0')
			}
		}
		c.rest = c.rest[end:]
	}
	if c.rest != "" && c.rest != "Z" {
		c.skip(" \u202f\u00a0")
		if half := c.word("am", "pm", "a.m.", "p.m."); half > 0 {
			if m.hour < 1 || m.hour > 12 {
				return false
			}
			m.hour = m.hour%12 + 12*((half-1)%2)
			c.skip(" ")
		}
	}
	return uint(m.hour) < 24 && uint(m.minute) < 60 && uint(m.sec) < 60
}

func (m *moment) scanZone(c *cursor) bool {
	m.zoned = c.word("z", "utc", "gmt") > 0
	if sign := c.one("+-"); sign != 0 {
		m.zoned = true
		for _, unit := range []int{3600, 60, 1} {
			n := c.fixed(2)
			if n < 0 || n > 59 || unit == 3600 && n > 18 {
				return false
			}
			if m.offset += n * unit; c.one(":") == 0 && digitsAt(c.rest, 0) == 0 {
				break
			}
		}
		if sign == '-' {
			m.offset = -m.offset
		}
		c.skip(" ")
		c.word("utc")
	}
	return c.rest == ""
}

// valid reports whether the date exists, with its day and month as they stand or swapped.
func (m *moment) valid(swapped bool) bool {
	month, day := m.month, m.day
	if swapped {
		month, day = day, month
	}
	return month <= 12 && (day <= 28 || day <= time.Date(m.year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day())
}

func (m *moment) in(zone *time.Location) time.Time {
	return time.Date(m.year, time.Month(m.month), m.day, m.hour, m.minute, m.sec, m.nanos, zone)
}

var (
	errNoDate         = errors.New("it is not a date with a year of four digits; give the column a Layout if it is spelled another way")
	errNoSuchDay      = errors.New("there is no such day")
	errAmbiguousOrder = errors.New("it may start with the day or with the month")
	errTooFine        = errors.New("it is finer than a microsecond; declare the column VARCHAR to keep it")
	errZoneName       = errors.New("the name of a time zone does not settle its offset")
	errClockChange    = errors.New("the clocks changed then, so that time came twice or not at all")
)

// moment reads text in the style.
func (s *Style) moment(text string, m *moment) error {
	if !m.scan(text) && !m.scan(strings.TrimSpace(text)) {
		return errNoDate
	}
	swap := false
	if m.between != 0 {
		switch either := m.valid(false) && m.valid(true) && m.day != m.month; {
		case s.Order == DayFirst || s.Order == MonthFirst:
			swap = s.Order == MonthFirst
		case !s.settled, either && (m.between != '.' || s.Order == DoubtfulOrder):
			return errAmbiguousOrder
		default:
			swap = !m.valid(false)
		}
	}
	if !m.valid(swap) {
		return errNoSuchDay
	}
	if swap {
		m.day, m.month = m.month, m.day
	}
	return nil
}

// parse reads text in a Go time layout, without consulting the machine's time zone.
func (m *moment) parse(layout, text string) error {
	t, err := time.ParseInLocation(layout, strings.TrimSpace(text), time.UTC)
	if err != nil {
		return errors.New("it does not follow the column's Layout " + Quote(layout))
	}
	name, offset := t.Zone()
	numeric := strings.Contains(layout, "Z07") || strings.Contains(layout, "-07")
	if !numeric && name != "UTC" && name != "GMT" {
		return errZoneName
	}
	*m = moment{
		year: t.Year(), month: int(t.Month()), day: t.Day(),
		hour: t.Hour(), minute: t.Minute(), sec: t.Second(), nanos: t.Nanosecond(),
		offset: offset, zoned: numeric || strings.Contains(layout, "MST"), fine: t.Nanosecond()%1000 != 0,
	}
	return nil
}

// instant places the moment in time, in the zone if it has no offset of its own.
func (m *moment) instant(zone *time.Location) (time.Time, error) {
	wall := m.in(time.UTC)
	if m.zoned || zone == nil {
		return wall.Add(-time.Duration(m.offset) * time.Second), nil
	}
	var found time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := t.In(zone).Zone(); actual != offset {
			continue
		}
		if !found.IsZero() && !found.Equal(t) {
			return t, errClockChange
		}
		found = t
	}
	if found.IsZero() {
		return found, errClockChange
	}
	return found, nil
}
