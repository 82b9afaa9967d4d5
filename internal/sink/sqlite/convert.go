package sqlite

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/sink/positions"
	"github.com/atlas/atlas/internal/sink/values"
)

// checkConversions refuses a value that would not read back from a column to which the table's owner gave its type,
// as "007" would not from a NUMERIC one. It lets SQLite itself convert each, in a table of one cell.
func (l *loader) checkConversions() error {
	for i, f := range l.Schema {
		if !l.converts(f) || !l.row.Keeps(fold(f.Name), l.before) {
			continue
		}
		has := l.before.Columns[fold(f.Name)]
		if err := l.checkConversion(i, has); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) checkConversion(at int, affinity string) error {
	table := "temp.atlas_" + affinity
	if err := l.exec(fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (v %s)", table, affinity), "REPLACE INTO "+table+" (rowid) VALUES (1)"); err != nil {
		return err
	}
	convert, err := l.tx.PrepareContext(l.ctx, "UPDATE "+table+" SET v = ? RETURNING +v")
	if err != nil {
		return err
	}
	defer convert.Close()
	uninterrupted := context.WithoutCancel(l.ctx)
	return records.Read(l.ctx, l.Upserts, l.Schema, func(rec arrow.Record) error {
		column := rec.Column(at)
		back := array.NewBuilder(memory.DefaultAllocator, column.DataType())
		for row := range column.Len() {
			if column.IsNull(row) {
				continue
			}
			var stored cell
			if err := convert.QueryRowContext(uninterrupted, argument(column, row)).Scan(&stored); err != nil {
				return err
			}
			sent := string(values.AppendText(nil, column, row))
			if stored.appendTo(back) != nil || string(values.AppendText(nil, back.NewArray(), 0)) != sent {
				return positions.Altered(l.Schema[at].Name, values.Pick(l.Schema, l.key).Describe(rec, row), affinity, sent, stored.String)
			}
		}
		return nil
	})
}
