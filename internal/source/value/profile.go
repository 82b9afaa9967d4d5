package value

import (
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
)

// maxMembers is how many members, at any depth, a column's objects may have and still be a struct.
// Objects with more are keyed by data, and are kept as JSON text.
const maxMembers = 1000

type shapes uint16

const (
	isText shapes = 1 << iota
	isBool
	isNumber
	isDate
	isWall
	isInstant
	isList
	isObject
	isGeometry
)

// Profile sums up the values of a column, in constant space, to infer its type and its style.
type Profile struct {
	seen shapes
	// point and comma are the numbers as read with either mark. Settle leaves the right ones in point.
	point, comma numbers
	// The values that can be read in only one way are evidence for that way.
	onlyPoint, onlyComma, onlyDay, onlyMonth bool
	typedNumbers, typedStrings               bool
	srid                                     int32

	elem    *Profile
	names   []string
	members map[string]*Profile
	// size counts the members of the whole column; it is shared by the profiles inside it.
	size *int
}

// numbers sums up one reading of a column's numbers.
type numbers struct {
	wholeDigits, scale int
	// unreadable is set by a value that is no number in this reading.
	unreadable bool
	finite     bool
	fractional bool
	nonFinite  bool
	beyondLong bool
	// beyondDouble is set by a value that a double would change.
	beyondDouble bool
	// needsFraction is set by a spelling that codes share, such as 1E5, (12) or 555 123 456.
	// It counts as a number only among numbers with fractions.
	needsFraction bool
}

func (s *numbers) add(n *number) {
	s.finite = true
	if !n.point && n.exponent == "" && len(n.whole) <= 15 {
		s.wholeDigits = max(s.wholeDigits, len(n.whole))
		return
	}
	digits, power := n.significant()
	s.wholeDigits, s.scale = max(s.wholeDigits, len(digits)+power), max(s.scale, -power)
	if n.point || n.exponent != "" && !isDigit(n.exponent[0]) {
		s.fractional = true
	} else if _, err := n.integer(64); err != nil {
		s.beyondLong = true
	}
	if !s.beyondDouble && (n.exponent != "" || len(n.whole)+len(n.fraction) > 15) {
		f, err := strconv.ParseFloat(n.text, 64)
		s.beyondDouble = err != nil || !n.survives(f, 64)
	}
}

// addSpelled adds a number that was read from text.
func (s *numbers) addSpelled(text string, n *number, ok bool) {
	if !ok || n.looksLikeCode() || n.point && n.fraction == "" {
		s.unreadable = true
		return
	}
	s.add(n)
	if !n.point && (n.exponent != "" || len(text) != len(n.text) && strings.ContainsAny(text, " (") || strings.HasSuffix(text, "-")) {
		s.needsFraction = true
	}
}

func (s *numbers) merge(o numbers) {
	*s = numbers{
		wholeDigits: max(s.wholeDigits, o.wholeDigits), scale: max(s.scale, o.scale),
		unreadable: s.unreadable || o.unreadable, finite: s.finite || o.finite,
		fractional: s.fractional || o.fractional, nonFinite: s.nonFinite || o.nonFinite,
		beyondLong: s.beyondLong || o.beyondLong, beyondDouble: s.beyondDouble || o.beyondDouble,
		needsFraction: s.needsFraction || o.needsFraction,
	}
}

// Empty reports whether every value was NULL.
func (p *Profile) Empty() bool { return p.seen == 0 }

// HasText reports a value that makes the column text, whatever its other values are.
func (p *Profile) HasText() bool { return p.seen&isText != 0 }

// HasPoint reports a number that can only be read with a decimal point.
func (p *Profile) HasPoint() bool { return p.onlyPoint }

// Observe adds a value.
func (p *Profile) Observe(v Value) { p.observe(v, false) }

func (p *Profile) observe(v Value, nested bool) {
	switch v.Kind {
	case Null, Broken:
	case Bool:
		p.seen |= isBool
	case Number, Computed:
		p.seen, p.typedNumbers = p.seen|isNumber, true
		var n number
		if n.scan(v.Text) {
			p.point.add(&n)
			p.comma.add(&n)
		} else {
			p.point.nonFinite, p.comma.nonFinite = true, true
		}
	case Cell, String:
		p.observeText(v, nested)
	case Geometry:
		if p.seen |= isGeometry; p.srid == 0 {
			p.srid = v.SRID
		}
	case List:
		p.seen |= isList
		for _, item := range v.Items {
			p.element().observe(item, true)
		}
	case Object:
		p.seen |= isObject
		for i, key := range v.Keys {
			p.member(key).observe(v.Items[i], true)
		}
	default:
		p.seen |= isText
	}
}

func (p *Profile) inner() *Profile {
	if p.size == nil {
		p.size = new(int)
	}
	return &Profile{size: p.size}
}

func (p *Profile) element() *Profile {
	if p.elem == nil {
		p.elem = p.inner()
	}
	return p.elem
}

func (p *Profile) member(name string) *Profile {
	if m := p.members[name]; m != nil {
		return m
	}
	m := p.inner()
	if *p.size++; *p.size <= maxMembers {
		if p.members == nil {
			p.members = map[string]*Profile{}
		}
		p.members[name], p.names = m, append(p.names, name)
	}
	return m
}

func (p *Profile) observeText(v Value, nested bool) {
	text := strings.TrimSpace(v.Text)
	var m moment
	switch {
	case text == "":
		p.seen |= isText
	case !nested && p.observeNumber(text):
		p.seen, p.typedStrings = p.seen|isNumber, p.typedStrings || v.Kind == String
	case m.scan(text) && !m.weak && (m.iso || !nested):
		p.observeMoment(&m)
	case v.Kind == Cell && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		p.seen |= isBool
	default:
		p.seen |= isText
	}
}

func (p *Profile) observeNumber(text string) bool {
	var point, comma number
	isPoint, isComma := point.scan(text), false
	switch {
	case isPoint && !point.point:
		comma, isComma = point, true
	case isPoint && !point.couldBeGrouped():
	default:
		point, isPoint = respell(text, Point)
		comma, isComma = respell(text, Comma)
	}
	if !isPoint && !isComma {
		_, ok := special(text)
		p.point.nonFinite, p.comma.nonFinite = p.point.nonFinite || ok, p.comma.nonFinite || ok
		return ok
	}
	p.onlyPoint, p.onlyComma = p.onlyPoint || !isComma, p.onlyComma || !isPoint
	p.point.addSpelled(text, &point, isPoint)
	p.comma.addSpelled(text, &comma, isComma)
	return true
}

func (p *Profile) observeMoment(m *moment) {
	straight, swapped := m.valid(false), m.between != 0 && m.valid(true)
	if m.between != 0 {
		p.onlyDay, p.onlyMonth = p.onlyDay || straight && !swapped, p.onlyMonth || swapped && !straight
	}
	switch {
	case !straight && !swapped || m.fine:
		p.seen |= isText
	case m.zoned:
		p.seen |= isInstant
	case m.timed:
		p.seen |= isWall
	default:
		p.seen |= isDate
	}
}

// Settle returns the style of each column of a file whose values have all been observed.
// An option that is set in the file's style wins; then a column's own evidence; then, for the
// decimal mark, that of the file's other numbers.
func Settle(file Style, columns []*Profile) []Style {
	var anyPoint, anyComma, commaFractions bool
	for _, p := range columns {
		if p.seen == isNumber {
			anyPoint, anyComma = anyPoint || p.onlyPoint, anyComma || p.onlyComma
			commaFractions = commaFractions || p.onlyComma && p.comma.fractional
		}
	}
	styles := make([]Style, len(columns))
	for i, p := range columns {
		s := file
		s.settled = true
		if s.Order == UnknownOrder {
			s.Order = choose(p.onlyDay, p.onlyMonth, DayFirst, MonthFirst, DoubtfulOrder)
		}
		if s.Mark == UnknownMark {
			if s.Mark = choose(p.onlyPoint, p.onlyComma, Point, Comma, DoubtfulMark); s.Mark == UnknownMark {
				s.Mark = choose(anyPoint, anyComma, Point, Comma, DoubtfulMark)
				if s.Mark == Comma && (file.Delimiter == "," || !commaFractions) {
					s.Mark = DoubtfulMark
				}
			}
			// 1,2 between commas is as likely a list, and 192.168.100.200 an address.
			if p.onlyComma && (file.Delimiter == "," || !commaFractions) {
				p.comma.unreadable = true
			}
		}
		if s.Mark == Comma {
			p.point = p.comma
		}
		if p.typedStrings && (!file.Sheet || !p.typedNumbers) || s.Order == DoubtfulOrder {
			p.seen |= isText
		}
		styles[i] = s
	}
	return styles
}

func choose[T ~uint8](forA, forB bool, a, b, both T) T {
	switch {
	case forA && forB:
		return both
	case forA:
		return a
	case forB:
		return b
	}
	return 0
}

// Merge adds the settled profile of the same column in another file.
func (p *Profile) Merge(o *Profile) {
	p.seen |= o.seen
	p.typedNumbers = p.typedNumbers || o.typedNumbers
	p.point.merge(o.point)
	if p.srid == 0 {
		p.srid = o.srid
	}
	if o.elem != nil {
		p.element().Merge(o.elem)
	}
	for _, name := range o.names {
		p.member(name).Merge(o.members[name])
	}
	if o.size != nil && *o.size > maxMembers {
		p.seen |= isText
	}
}

// Field returns the narrowest column that holds every value exactly. That is text if nothing else does.
func (p *Profile) Field(name string) schema.Field {
	if p.seen == isGeometry {
		return schema.Geometry(name, int(p.srid))
	}
	return schema.Field{Name: name, Type: p.typeOf()}
}

// Decimal is Field for numbers that their source holds to be exact. It leaves room for longer fractions.
func (p *Profile) Decimal(name string) schema.Field {
	const roomyScale = 9
	n, t := p.point, schema.Of(schema.String)
	if room := schema.MaxPrecision - n.wholeDigits; n.scale <= room {
		t = schema.DecimalOf(schema.MaxPrecision, max(n.scale, min(roomyScale, room)))
	}
	return schema.Field{Name: name, Type: t}
}

func (p *Profile) typeOf() schema.Type {
	if p.size != nil && *p.size > maxMembers {
		return schema.Of(schema.String)
	}
	switch p.seen {
	case isBool:
		return schema.Of(schema.Boolean)
	case isNumber:
		return p.numberType()
	case isDate:
		return schema.Of(schema.Date)
	case isWall, isWall | isDate:
		return schema.Of(schema.TimestampNTZ)
	case isInstant:
		return schema.Of(schema.Timestamp)
	case isList:
		return schema.ArrayOf(p.element().typeOf())
	case isObject:
		var fields schema.Schema
		for _, name := range p.names {
			if name == "" || fields.Index(name) >= 0 {
				return schema.Of(schema.String)
			}
			fields = append(fields, p.members[name].Field(name))
		}
		if len(fields) > 0 {
			return schema.StructOf(fields...)
		}
	}
	return schema.Of(schema.String)
}

func (p *Profile) numberType() schema.Type {
	n := p.point
	whole := !n.fractional && !n.nonFinite
	switch {
	case n.unreadable, !n.finite && !p.typedNumbers, n.needsFraction && !n.fractional:
	case whole && !n.beyondLong:
		return schema.Of(schema.Long)
	case !whole && !n.beyondDouble:
		return schema.Of(schema.Double)
	case !n.nonFinite && n.wholeDigits+n.scale <= schema.MaxPrecision:
		return schema.DecimalOf(schema.MaxPrecision, n.scale)
	case !n.beyondDouble && p.typedNumbers:
		return schema.Of(schema.Double)
	}
	return schema.Of(schema.String)
}

// Class sorts values roughly, to tell a row of names from a row of data.
type Class uint8

// The classes of values.
const (
	Blank Class = iota
	Word
	Quantity
	When
	Truth
)

// ClassOf returns the class of a value.
func ClassOf(v Value) Class {
	var p Profile
	p.Observe(v)
	switch {
	case p.seen == 0:
		return Blank
	case p.seen == isNumber && (p.point.finite || p.comma.finite):
		return Quantity
	case p.seen&(isDate|isWall|isInstant) != 0:
		return When
	case p.seen == isBool:
		return Truth
	}
	return Word
}
