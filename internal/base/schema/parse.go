package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxTypeDepth is how deeply ParseField lets types nest.
const maxTypeDepth = 100

// sqlTypes holds the SQL types whose parameters, if any, do not change the Delta type.
var sqlTypes = func() map[string]Type {
	types := map[string]Type{}
	add := func(t Type, names ...string) {
		for _, name := range names {
			types[name] = t
		}
	}
	add(Of(Boolean), "BOOLEAN", "BOOL")
	add(Of(Byte), "TINYINT", "INT1")
	add(Of(Short), "SMALLINT", "INT2", "SHORT", "UTINYINT")
	add(Of(Integer), "INTEGER", "INT", "INT4", "USMALLINT")
	add(Of(Long), "BIGINT", "INT8", "LONG", "UINTEGER")
	add(DecimalOf(20, 0), "UBIGINT")
	add(DecimalOf(MaxPrecision, 0), "HUGEINT", "UHUGEINT")
	add(Of(Float), "FLOAT", "FLOAT4", "REAL")
	add(Of(Double), "DOUBLE", "FLOAT8", "DOUBLE PRECISION")
	add(Of(String), "VARCHAR", "TEXT", "STRING", "CHAR", "CHARACTER VARYING", "UUID", "JSON", "ENUM", "NULL")
	add(Of(Binary), "BLOB", "BYTEA", "BINARY", "VARBINARY")
	add(Of(Date), "DATE")
	add(Of(Timestamp), "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE")
	add(Of(TimestampNTZ), "TIMESTAMP", "DATETIME", "TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP_NTZ",
		"TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_US")
	return types
}()

// ParseField returns the column that a type in SQL spelling stands for, such as "DECIMAL(10,2)",
// "VARCHAR[]", "STRUCT(a INT)" or "GEOMETRY(4326)". It takes the names that DuckDB prints too.
// A type that Delta lacks becomes the narrowest one that holds it exactly, or is refused by name.
// Geometry inside an array or a map is plain binary, since only a field can carry an SRID.
func ParseField(name, sqlType string) (Field, error) {
	p := typeParser{rest: sqlType}
	f, err := p.field(name, 0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		err = p.expected("the end of the type")
	}
	if err != nil {
		return Field{}, fmt.Errorf("column %q of type %.200s: %w", name, sqlType, err)
	}
	return f, nil
}

type typeParser struct{ rest string }

func (p *typeParser) field(name string, depth int) (Field, error) {
	f, err := p.element(name, depth)
	for err == nil && p.take("[") {
		if _, err := strconv.ParseUint("0"+p.word(), 10, 32); err != nil || !p.take("]") {
			return Field{}, p.expected("]")
		}
		if depth++; depth > maxTypeDepth {
			return Field{}, errTypeTooDeep
		}
		f = Field{Name: name, Type: ArrayOf(f.Type)}
	}
	return f, err
}

var errTypeTooDeep = fmt.Errorf("types nest more than %d deep", maxTypeDepth)

// element parses a type up to its array brackets.
func (p *typeParser) element(name string, depth int) (Field, error) {
	if depth > maxTypeDepth {
		return Field{}, errTypeTooDeep
	}
	f := Field{Name: name}
	var err error
	switch kind := p.typeName(); kind {
	case "":
		err = p.expected("a type, such as VARCHAR or BIGINT,")
	case "DECIMAL", "NUMERIC":
		f.Type, err = p.decimal()
	case "STRUCT":
		f.Type, err = p.members(depth)
	case "MAP":
		f.Type, err = p.entries(depth)
	case "GEOMETRY":
		return p.geometry(name)
	default:
		f.Type, err = p.simple(kind)
	}
	return f, err
}

func (p *typeParser) simple(kind string) (Type, error) {
	t, ok := sqlTypes[kind]
	if !ok {
		return Type{}, fmt.Errorf("%s is not a type that a Delta table can hold; use another, such as VARCHAR", kind)
	}
	if t.Kind == String && p.take("(") { // a length, or the values of an ENUM
		for more := true; more; more = p.take(",") {
			if _, ok := p.quoted('\''); !ok {
				p.word()
			}
		}
		if !p.take(")") {
			return Type{}, p.expected(")")
		}
	}
	return t, nil
}

func (p *typeParser) decimal() (Type, error) {
	if !p.take("(") {
		return Type{}, errors.New("a decimal needs its precision and scale, as in DECIMAL(10,2)")
	}
	precision, err := strconv.Atoi(p.word())
	scale := 0
	if err == nil && p.take(",") {
		scale, err = strconv.Atoi(p.word())
	}
	if err != nil || !p.take(")") {
		return Type{}, p.expected("a precision and a scale, as in DECIMAL(10,2),")
	}
	if precision < 1 || precision > MaxPrecision || scale > precision {
		return Type{}, fmt.Errorf("the precision must be 1 to %d, and the scale no greater", MaxPrecision)
	}
	return DecimalOf(precision, scale), nil
}

func (p *typeParser) members(depth int) (Type, error) {
	if !p.take("(") {
		return Type{}, p.expected("members, as in STRUCT(a INT, b VARCHAR),")
	}
	var fields Schema
	for more := true; more; more = p.take(",") {
		name, ok := p.quoted('"')
		if !ok {
			name = p.word()
		}
		if name == "" || strings.IndexAny(strings.TrimSpace(p.rest), ",)([") == 0 {
			return Type{}, errors.New("each member of a struct needs a name and a type, as in STRUCT(a INT)")
		}
		if fields.Index(name) >= 0 {
			return Type{}, fmt.Errorf("a struct has two members named %q", name)
		}
		f, err := p.field(name, depth+1)
		if err != nil {
			return Type{}, err
		}
		fields = append(fields, f)
	}
	if !p.take(")") {
		return Type{}, p.expected(")")
	}
	return StructOf(fields...), nil
}

func (p *typeParser) entries(depth int) (Type, error) {
	var parts [2]Field
	for i, before := range []string{"(", ","} {
		if !p.take(before) {
			return Type{}, p.expected("a key and a value, as in MAP(VARCHAR, INT),")
		}
		var err error
		if parts[i], err = p.field("", depth+1); err != nil {
			return Type{}, err
		}
	}
	if !p.take(")") {
		return Type{}, p.expected(")")
	}
	return MapOf(parts[0].Type, parts[1].Type), nil
}

func (p *typeParser) geometry(name string) (Field, error) {
	if !p.take("(") {
		return Geometry(name, 0), nil
	}
	system, ok := p.quoted('\'')
	if !ok {
		system = p.word()
	}
	if !p.take(")") {
		return Field{}, p.expected(")")
	}
	srid, ok := SRIDOf(system)
	if !ok {
		return Field{}, fmt.Errorf("the reference system %.60q has no SRID; name it as in GEOMETRY('EPSG:4326')", system)
	}
	return Geometry(name, srid), nil
}

// SRIDOf returns the SRID of a reference system spelled "4326", "EPSG:4326" or "OGC:CRS84".
func SRIDOf(system string) (int, bool) {
	system = strings.ToUpper(system)
	if system == "OGC:CRS84" {
		return 4326, true
	}
	srid, err := strconv.ParseUint(strings.TrimPrefix(system, "EPSG:"), 10, 31)
	return int(srid), err == nil
}

// typeName reads a name of one or more words, or a quoted one, in upper case.
func (p *typeParser) typeName() string {
	if name, ok := p.quoted('"'); ok {
		return strings.ToUpper(name)
	}
	var words []string
	for w := p.word(); w != ""; w = p.word() {
		words = append(words, strings.ToUpper(w))
	}
	return strings.Join(words, " ")
}

func (p *typeParser) take(token string) bool {
	var ok bool
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return ok
}

func (p *typeParser) word() string {
	p.rest = strings.TrimSpace(p.rest)
	end := strings.IndexAny(p.rest, " \t\r\n()[],'\"-")
	if end < 0 {
		end = len(p.rest)
	}
	w := p.rest[:end]
	p.rest = p.rest[end:]
	return w
}

// quoted reads text between quotes, in which a doubled quote stands for one.
func (p *typeParser) quoted(quote byte) (string, bool) {
	s := strings.TrimSpace(p.rest)
	if s == "" || s[0] != quote {
		return "", false
	}
	var text []byte
	for i := 1; i < len(s); i++ {
		if s[i] == quote {
			if i++; i == len(s) || s[i] != quote {
				p.rest = s[i:]
				return string(text), true
			}
		}
		text = append(text, s[i])
	}
	return "", false
}

func (p *typeParser) expected(what string) error {
	return fmt.Errorf("expected %s at %.30q", what, strings.TrimSpace(p.rest))
}
