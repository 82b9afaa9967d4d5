package value

// Reading records how the spellings of a column that have two meanings were understood, where no option says.
type Reading uint8

// The readings. Lakes store these values.
const (
	// ReadPoint and ReadComma say that the file showed its decimal mark, and AssumedPoint that 1.234 was read without that.
	ReadPoint Reading = 1 << iota
	ReadComma
	AssumedPoint
	// ReadDayFirst, ReadMonthFirst and AssumedDayFirst are the same for 01.02.2024.
	ReadDayFirst
	ReadMonthFirst
	AssumedDayFirst
)

// Contradiction explains an assumption that goes against what the column showed elsewhere, or returns "".
func (r Reading) Contradiction() string {
	switch {
	case r&ReadComma != 0 && r&AssumedPoint != 0:
		return `it has a decimal comma in one file and numbers like 1.234 in another, where the point may group thousands: set DecimalMark`
	case r&ReadMonthFirst != 0 && r&AssumedDayFirst != 0:
		return "its dates start with the month in one file, and in another are like 01.02.2024, which may start with either: set DateOrder"
	}
	return ""
}

// Readings returns how each column of a file was read. The style is the file's own, with its options.
func Readings(file Style, columns []*Converter) []Reading {
	var all Reading
	for _, c := range columns {
		all |= c.reading
	}
	readings := make([]Reading, len(columns))
	for i, c := range columns {
		r := c.reading
		if r&AssumedPoint != 0 && all&ReadPoint != 0 {
			r = r&^AssumedPoint | ReadPoint
		}
		if file.Mark != UnknownMark {
			r &^= ReadPoint | ReadComma | AssumedPoint
		}
		if file.Order != UnknownOrder {
			r &^= ReadDayFirst | ReadMonthFirst | AssumedDayFirst
		}
		readings[i] = r
	}
	return readings
}

func (s *Style) readingOfNumber(n *number) Reading {
	switch {
	case s.Mark == Comma:
		return ReadComma
	case !n.point:
		return 0
	case s.Mark == UnknownMark && n.couldBeGrouped():
		return AssumedPoint
	}
	return ReadPoint
}

func (s *Style) readingOfDate(m *moment) Reading {
	switch {
	case m.between == 0:
		return 0
	case s.Order == MonthFirst:
		return ReadMonthFirst
	case s.Order == DayFirst:
		return ReadDayFirst
	case m.day != m.month && m.day <= 12:
		return AssumedDayFirst
	}
	return 0
}
