package stage

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// Salvage reads the records of unfit rows into a Parquet file of the columns, with NULL for each value that does not fit.
// The record itself follows them, under the given name. It returns the file's schema.
func Salvage(path string, columns []source.Column, name string, records func(each func(record string) error) error) (s schema.Schema, err error) {
	all := append(slices.Clone(columns), source.Column{Field: schema.Field{Name: name, Type: schema.Of(schema.String)}})
	for _, c := range all {
		s = append(s, c.Field)
	}
	out, err := newBatcher(path, s)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, out.close(err == nil)) }()
	var converters []*value.Converter
	for i, c := range all {
		converters = append(converters, value.NewConverter(value.Target{Field: c.Field, Layout: c.Layout, Declared: true}, out.builder.Field(i)))
	}
	var names []string
	var places []int
	return s, records(func(record string) error {
		var texts map[string]*string
		if err := json.Unmarshal([]byte(record), &texts); err != nil {
			return fmt.Errorf("a record of the quarantine is not a JSON object of texts: %w", err)
		}
		if found := slices.Sorted(maps.Keys(texts)); !slices.Equal(found, names) {
			names, places = found, Places(found, source.Request{Columns: columns})
		}
		row := make([]value.Value, len(all))
		for i, place := range places {
			if text := texts[names[i]]; place >= 0 && text != nil {
				row[place] = value.Value{Kind: value.Cell, Text: *text}
			}
		}
		row[len(columns)] = value.Value{Kind: value.String, Text: record}
		for i, c := range converters {
			if c.Check(row[i]) != nil {
				row[i] = null
			}
			if err := c.Append(row[i]); err != nil {
				return err
			}
		}
		return out.added(2 * len(record))
	})
}
