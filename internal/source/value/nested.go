package value

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/internal/base/schema"
)

// parts returns v if it is of the kind, or the value that it spells as JSON text.
func parts(v Value, kind Kind) (Value, error) {
	if v.Kind == Cell || v.Kind == String {
		if parsed, err := ParseJSON(v.Text); err == nil {
			v = parsed
		}
	}
	switch {
	case v.Kind == kind:
		return v, nil
	case kind == List:
		return v, errors.New("it is not a JSON array")
	}
	return v, errors.New("it is not a JSON object")
}

func (c *Converter) list(t schema.Type, b *array.ListBuilder) putter {
	put := c.putter(schema.Field{Type: *t.Elem}, b.ValueBuilder())
	return func(v Value, keep bool) error {
		v, err := parts(v, List)
		if err != nil {
			return err
		}
		if keep {
			b.Append(true)
		}
		for i, item := range v.Items {
			if err := put(item, keep); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	}
}

func (c *Converter) entries(t schema.Type, b *array.MapBuilder) putter {
	putKey := c.putter(schema.Field{Type: *t.Key}, b.KeyBuilder())
	putItem := c.putter(schema.Field{Type: *t.Elem}, b.ItemBuilder())
	return func(v Value, keep bool) error {
		v, err := parts(v, Object)
		if err != nil {
			return err
		}
		if len(slices.Compact(slices.Sorted(slices.Values(v.Keys)))) < len(v.Keys) {
			return errors.New("it has a key twice")
		}
		if keep {
			b.Append(true)
		}
		for i, text := range v.Keys {
			key := Value{Kind: Cell, Text: text}
			if t.Key.Kind == schema.Binary {
				key.Kind = Bytes
			}
			if err := errors.Join(putKey(key, keep), putItem(v.Items[i], keep)); err != nil {
				return fmt.Errorf("key %s: %w", Quote(text), err)
			}
		}
		return nil
	}
}

func (c *Converter) members(t schema.Type, b *array.StructBuilder) putter {
	puts, places := make([]putter, len(t.Fields)), map[string]int{}
	for i, f := range t.Fields {
		puts[i], places[strings.ToLower(f.Name)] = c.putter(f, b.FieldBuilder(i)), i
	}
	row := make([]Value, len(puts))
	return func(v Value, keep bool) error {
		v, err := parts(v, Object)
		if err != nil {
			return err
		}
		clear(row)
		for i, key := range v.Keys {
			place, ok := places[strings.ToLower(key)]
			switch {
			case v.Items[i].Kind == Null, !ok && c.target.IgnoreMembers:
			case !ok:
				return fmt.Errorf("its member %s is new", Quote(key))
			case row[place].Kind != Null:
				return fmt.Errorf("it has the member %s twice", Quote(key))
			default:
				row[place] = v.Items[i]
			}
		}
		if keep {
			b.Append(true)
		}
		for i, put := range puts {
			if err := put(row[i], keep); err != nil {
				return fmt.Errorf("member %q: %w", t.Fields[i].Name, err)
			}
		}
		return nil
	}
}
