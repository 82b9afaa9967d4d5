package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxDepth is how deeply types may nest.
const MaxDepth = 64

var decimalName = regexp.MustCompile(`^decimal\(\s*(\d{1,3})\s*,\s*(\d{1,3})\s*\)$`)

// jsonType is a type as Delta spells it: a name, or an object for a nested type.
type jsonType struct {
	Type              string       `json:"type"`
	Fields            *[]jsonField `json:"fields,omitempty"`
	ElementType       *jsonNode    `json:"elementType,omitempty"`
	ContainsNull      *bool        `json:"containsNull,omitempty"`
	KeyType           *jsonNode    `json:"keyType,omitempty"`
	ValueType         *jsonNode    `json:"valueType,omitempty"`
	ValueContainsNull *bool        `json:"valueContainsNull,omitempty"`
}

type jsonNode = json.RawMessage

type jsonField struct {
	Name     string                     `json:"name"`
	Type     *jsonNode                  `json:"type"`
	Nullable *bool                      `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

// ParseJSON reads the schemaString of a Delta table. A type that Atlas lacks is refused by name.
func ParseJSON(text string) (Schema, error) {
	t, err := parseType(new(jsonNode(text)), 0)
	if err != nil {
		return nil, err
	}
	if t.Kind != Struct {
		return nil, fmt.Errorf("a schema must be a struct, not %s", t)
	}
	return t.Fields, nil
}

// JSON spells the schema as the schemaString of a Delta table. It refuses what ParseJSON would.
func (s Schema) JSON() (string, error) {
	node, err := formatType(new(StructOf(s...)), 0)
	if err != nil {
		return "", err
	}
	if _, err := ParseJSON(string(*node)); err != nil {
		return "", err
	}
	return string(*node), nil
}

// ParsePrimitive reads the name of a type that is not nested, such as "long" or "decimal(10,2)".
func ParsePrimitive(name string) (Type, error) {
	switch k := Kind(name); k {
	case Boolean, Byte, Short, Integer, Long, Float, Double, String, Binary, Date, Timestamp, TimestampNTZ:
		return Of(k), nil
	case Decimal:
		return DecimalOf(10, 0), nil
	case "void":
		return Type{Kind: String, Void: true}, nil
	}
	m := decimalName.FindStringSubmatch(name)
	if m == nil {
		return Type{}, fmt.Errorf("type %.60q is not supported", name)
	}
	precision, _ := strconv.Atoi(m[1])
	scale, _ := strconv.Atoi(m[2])
	if precision < 1 || precision > MaxPrecision || scale > precision {
		return Type{}, fmt.Errorf("type %s is not valid: the precision must be from 1 to %d, and the scale no larger", name, MaxPrecision)
	}
	return DecimalOf(precision, scale), nil
}

func checkNesting(missing bool, depth int) error {
	switch {
	case missing:
		return errors.New("a type is missing")
	case depth > MaxDepth:
		return fmt.Errorf("types nest more than %d deep", MaxDepth)
	}
	return nil
}

func parseType(node *jsonNode, depth int) (Type, error) {
	if err := checkNesting(node == nil, depth); err != nil {
		return Type{}, err
	}
	var j jsonType
	if bytes.HasPrefix(*node, []byte(`"`)) {
		if err := json.Unmarshal(*node, &j.Type); err != nil {
			return Type{}, err
		}
		return ParsePrimitive(j.Type)
	}
	if err := json.Unmarshal(*node, &j); err != nil {
		return Type{}, err
	}
	switch Kind(j.Type) {
	case Array:
		elem, err := parseType(j.ElementType, depth+1)
		return Type{Kind: Array, Elem: &elem, ElemRequired: isFalse(j.ContainsNull)}, err
	case Map:
		key, err := parseType(j.KeyType, depth+1)
		if err != nil {
			return Type{}, err
		}
		elem, err := parseType(j.ValueType, depth+1)
		return Type{Kind: Map, Key: &key, Elem: &elem, ElemRequired: isFalse(j.ValueContainsNull)}, err
	case Struct:
		if j.Fields == nil {
			return Type{}, errors.New("a struct has no list of fields")
		}
		fields, err := parseFields(*j.Fields, depth)
		return StructOf(fields...), err
	default:
		return Type{}, fmt.Errorf("type %.60q is not supported", j.Type)
	}
}

func parseFields(list []jsonField, depth int) (Schema, error) {
	var fields Schema
	seen := map[string]bool{}
	for _, j := range list {
		folded := strings.ToLower(j.Name)
		if j.Name == "" {
			return nil, errors.New("a column has no name")
		}
		if seen[folded] {
			return nil, fmt.Errorf("column %q appears twice (names are compared without regard to case)", j.Name)
		}
		seen[folded] = true
		t, err := parseType(j.Type, depth+1)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", j.Name, err)
		}
		f := Field{Name: j.Name, Type: t, Required: isFalse(j.Nullable)}
		if len(j.Metadata) > 0 {
			f.Metadata = j.Metadata
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func isFalse(b *bool) bool { return b != nil && !*b }

func formatType(t *Type, depth int) (*jsonNode, error) {
	if err := checkNesting(t == nil, depth); err != nil {
		return nil, err
	}
	j := jsonType{Type: string(t.Kind)}
	var err error
	switch t.Kind {
	case Array:
		j.ContainsNull = new(!t.ElemRequired)
		j.ElementType, err = formatType(t.Elem, depth+1)
	case Map:
		j.ValueContainsNull = new(!t.ElemRequired)
		if j.KeyType, err = formatType(t.Key, depth+1); err == nil {
			j.ValueType, err = formatType(t.Elem, depth+1)
		}
	case Struct:
		fields := make([]jsonField, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = jsonField{Name: f.Name, Nullable: new(!f.Required), Metadata: f.Metadata}
			if f.Metadata == nil {
				fields[i].Metadata = map[string]json.RawMessage{}
			}
			if fields[i].Type, err = formatType(&f.Type, depth+1); err != nil {
				return nil, fmt.Errorf("column %q: %w", f.Name, err)
			}
		}
		j.Fields = &fields
	default:
		return new(jsonNode(strconv.Quote(t.String()))), nil
	}
	if err != nil {
		return nil, err
	}
	node, err := json.Marshal(j)
	return new(jsonNode(node)), err
}
