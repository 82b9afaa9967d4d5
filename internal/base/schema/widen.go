package schema

// integerDigits holds the digits that Delta counts for each integer type.
var integerDigits = map[Kind]int{Byte: 3, Short: 5, Integer: 10, Long: 20}

// Widening says how far a change of type goes. Each level includes those before it.
type Widening int

// The levels of widening. None of them loses a value.
const (
	// SameFamily leads to a larger integer, a larger float or a larger decimal.
	SameFamily Widening = iota
	// ToDouble also leads from an integer of up to 32 bits to a double.
	ToDouble
	// ByProtocol is Delta's type widening. It also leads from an integer to a decimal, and from a date to a timestamp without zone.
	ByProtocol
)

// Widens reports whether the type is the other, or widens to it.
func (t Type) Widens(to Type, level Widening) bool {
	switch {
	case t.Integral() && to.Integral():
		return integerDigits[t.Kind] <= integerDigits[to.Kind]
	case t.Integral() && to.Kind == Double:
		return level >= ToDouble && t.Kind != Long
	case t.Integral() && to.Kind == Decimal:
		// The protocol asks for 10 digits, or 20 for a long, but Spark has widened to any decimal that holds the values.
		return level >= ByProtocol && integerDigits[t.Kind] <= to.Precision-to.Scale
	case t.Kind == Decimal && to.Kind == Decimal:
		return t.Scale <= to.Scale && t.Precision-t.Scale <= to.Precision-to.Scale
	case t.Kind == Date && to.Kind == TimestampNTZ:
		return level >= ByProtocol
	}
	return t.Kind == Float && to.Kind == Double || t.Equal(to)
}

// Widens is Type.Widens for fields, among which a geometry widens only to one of the same system.
func (f Field) Widens(to Field, level Widening) bool {
	return f.Type.Widens(to.Type, level) && (f.Type.Kind != Binary || f.TypeName() == to.TypeName())
}
