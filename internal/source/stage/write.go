package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// errSecondLook means that a row of a table that has not been surveyed did not fit at first sight.
var errSecondLook = errors.New("the table needs a survey")

// write converts a table into a Parquet file, and returns how many rows that holds.
func (p *plan) write(ctx context.Context, t *table, path string, unfit *unfitFile) (_ int64, err error) {
	rows, err := t.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	out, err := newBatcher(path, p.schema())
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, out.close(err == nil)) }()
	converters := make([]*value.Converter, len(p.columns))
	for place, c := range p.columns {
		target := value.Target{
			Field: c.Field, Style: t.header.Style, Layout: c.Layout, Advice: c.Advice,
			Declared: c.Declared, IgnoreMembers: p.want.New == source.IgnoreNew,
		}
		if t.surveyed && len(t.sources[place]) > 0 {
			target.Style = t.styles[t.sources[place][0]]
		}
		converters[place] = value.NewConverter(target, out.builder.Field(place))
	}
	err = each(ctx, rows, func(row *Row) error {
		if t.lacks != "" {
			return unfit.add(t, row, t.lacks)
		}
		if t.surveyed && p.want.Quarantine {
			if err := t.convert(row, converters, (*value.Converter).Check); err != nil {
				return unfit.add(t, row, err.Error())
			}
		}
		if err := t.convert(row, converters, (*value.Converter).Append); err != nil {
			if !t.surveyed {
				return errSecondLook
			}
			return fault.Rejected.Errorf("%s, %s %d%s: %w", t.Name, t.header.Unit, row.Line, p.keyOf(t, row), err)
		}
		return out.added(weigh(row.Values))
	})
	if err == nil {
		err = p.noteReadings(t, converters)
	}
	return out.rows, err
}

var null value.Value

func (r *Row) at(i int) *value.Value {
	if i < len(r.Values) {
		return &r.Values[i]
	}
	return &null
}

// convert hands each staged column's value in the row to its converter.
func (t *table) convert(row *Row, converters []*value.Converter, step func(*value.Converter, value.Value) error) error {
	if row.Flaw != "" {
		return errors.New(row.Flaw)
	}
	for place, sources := range t.sources {
		v, from := &null, 0
		for _, i := range sources {
			if next := row.at(i); v.Kind == value.Null {
				v, from = next, i
			} else if next.Kind != value.Null && next.String() != v.String() {
				return fmt.Errorf("%q and %q are names of one column, but hold different values", nameOf(t.header, from), nameOf(t.header, i))
			}
		}
		if err := step(converters[place], *v); err != nil {
			return fmt.Errorf("column %q: %w", nameOf(t.header, from), err)
		}
	}
	return nil
}

// keyOf shows the row's key for a message, or returns "".
func (p *plan) keyOf(t *table, row *Row) string {
	var parts []string
	for place, c := range p.columns {
		isKey := schema.HasName(p.want.Key, c.Field.Name)
		if isKey && len(t.sources[place]) > 0 {
			parts = append(parts, c.Field.Name+" = "+value.Quote(row.at(t.sources[place][0]).String()))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// weigh estimates the bytes that values take in a batch.
func weigh(values []value.Value) int {
	size := 0
	for i := range values {
		if size += len(values[i].Text) + 8; values[i].Parts != nil {
			size += weigh(values[i].Items)
		}
	}
	return size
}

// unfitFile collects the rows that are set aside. It is created with the first.
type unfitFile struct {
	path       string
	out        *batcher
	converters []*value.Converter
	rows       int64
}

func (u *unfitFile) add(t *table, row *Row, reason string) (err error) {
	if u.out == nil {
		if u.out, err = newBatcher(u.path, source.UnfitSchema); err != nil {
			return err
		}
		for i, f := range source.UnfitSchema {
			u.converters = append(u.converters, value.NewConverter(value.Target{Field: f}, u.out.builder.Field(i)))
		}
	}
	record := value.Value{Kind: value.Object, Parts: &value.Parts{}}
	named := t.header
	named.Columns = append(slices.Clip(named.Columns), make(schema.Schema, max(0, len(row.Values)-len(named.Columns)))...)
	for i, v := range row.Values {
		if v.Kind != value.Null {
			v = value.Value{Kind: value.String, Text: v.String()}
		} else if named.Sparse || named.Columns[i].Name == "" {
			continue
		}
		record.Keys, record.Items = append(record.Keys, nameOf(named, i)), append(record.Items, v)
	}
	size := 0
	for i, text := range []string{t.Name, strconv.FormatInt(row.Line, 10), reason, record.String()} {
		if err := u.converters[i].Append(value.Value{Kind: value.String, Text: strings.ToValidUTF8(text, "\ufffd")}); err != nil {
			return err
		}
		size += len(text)
	}
	u.rows++
	return u.out.added(size)
}

func (u *unfitFile) close() error {
	if u.out == nil {
		return nil
	}
	return u.out.close(true)
}
