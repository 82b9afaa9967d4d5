package transform

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// builtRows counts the rows in a builder, and refuses columns or members of unequal length,
// whose values would end up in the wrong rows.
func builtRows(out *array.RecordBuilder) (int, error) {
	fields, rows := out.Schema(), out.Field(0).Len()
	for i, b := range out.Fields() {
		if b.Len() != rows {
			return 0, fmt.Errorf("it appended %d values to the column %q and %d to %q: give every column a value or NULL for each row",
				rows, fields.Field(0).Name, b.Len(), fields.Field(i).Name)
		}
		if err := checkMembers(b); err != nil {
			return 0, fmt.Errorf("column %q: %w", fields.Field(i).Name, err)
		}
	}
	return rows, nil
}

func checkMembers(builder array.Builder) error {
	switch b := builder.(type) {
	case *array.StructBuilder:
		for i := range b.NumField() {
			member := b.FieldBuilder(i)
			if member.Len() != b.Len() {
				return fmt.Errorf("it appended %d structs and %d values to their member %q", b.Len(), member.Len(), b.Type().(*arrow.StructType).Field(i).Name)
			}
			if err := checkMembers(member); err != nil {
				return err
			}
		}
	case *array.MapBuilder:
		if keys := b.KeyBuilder(); keys.Len() != b.ItemBuilder().Len() || keys.NullN() > 0 {
			return errors.New("each entry of a map needs one value, and one key that is not NULL")
		}
		return errors.Join(checkMembers(b.KeyBuilder()), checkMembers(b.ItemBuilder()))
	case *array.ListBuilder:
		return checkMembers(b.ValueBuilder())
	}
	return nil
}

// checkValues refuses what Arrow's builders accept and the column's type does not.
func checkValues(built arrow.Record) error {
	for i, column := range built.Columns() {
		if err := checkArray(column); err != nil {
			return fmt.Errorf("column %q: %w", built.ColumnName(i), err)
		}
	}
	return nil
}

func checkArray(column arrow.Array) error {
	switch a := column.(type) {
	case *array.String:
		for i := range a.Len() {
			if !utf8.ValidString(a.Value(i)) {
				return fmt.Errorf("the text %.80q is not UTF-8: declare a BLOB for bytes", a.Value(i))
			}
		}
	case *array.Decimal128:
		t := a.DataType().(*arrow.Decimal128Type)
		for i := range a.Len() {
			if a.IsValid(i) && !a.Value(i).FitsInPrecision(t.Precision) {
				return fmt.Errorf("%s does not fit DECIMAL(%d,%d)", a.Value(i).ToString(t.Scale), t.Precision, t.Scale)
			}
		}
	case *array.Struct:
		for i := range a.NumField() {
			if err := checkArray(a.Field(i)); err != nil {
				return err
			}
		}
	case array.ListLike:
		return checkArray(a.ListValues())
	}
	return nil
}
