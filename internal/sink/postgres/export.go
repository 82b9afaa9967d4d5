package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
	"github.com/atlas/atlas/internal/sink/values"
)

// PostgreSQL counts from 2000, and Arrow from 1970.
const (
	epochDays   = 10957
	epochMicros = epochDays * 24 * 60 * 60 * 1_000_000
)

func (t *target) Export(ctx context.Context, s schema.Schema, path string) (position *sink.Position, err error) {
	err = t.transact(ctx, readBack, func(tx session) error {
		row, shape, err := tx.inspect()
		if err != nil {
			return err
		} else if shape.Columns == nil {
			return positions.ErrNoTarget
		}
		position = row.State(shape).Position
		return tx.export(s, path)
	})
	return position, err
}

// export asks for binary data and times in binary form, whose text would depend on the session's settings.
func (s session) export(columns schema.Schema, path string) error {
	selected, formats := make([]string, len(columns)), make([]int16, len(columns))
	for i, f := range columns {
		selected[i] = positions.Quote(f.Name)
		if isGeometry(f) {
			gis, err := s.postGIS(f.Name)
			if err != nil {
				return err
			}
			selected[i] = gis + ".ST_AsBinary(" + selected[i] + ", 'NDR')"
		}
		switch f.Type.Kind {
		case schema.Binary, schema.Date, schema.Timestamp, schema.TimestampNTZ:
			selected[i], formats[i] = selected[i]+"::"+types[f.Type.Kind][0], pgx.BinaryFormatCode
		case schema.String:
			selected[i] += "::text"
		default:
		}
	}
	query := fmt.Sprintf("SELECT %s FROM %s", strings.Join(selected, ", "), s.name())
	result := s.conn.PgConn().ExecParams(s.ctx, query, nil, nil, nil, formats)
	return values.Export(path, columns, func() (bool, error) {
		if result.NextRow() {
			return true, nil
		}
		_, err := result.Close()
		return false, err
	}, func(column int, b array.Builder) (int, error) {
		raw := result.Values()[column]
		return len(raw), decode(b, raw)
	})
}

func decode(builder array.Builder, raw []byte) error {
	if raw == nil {
		builder.AppendNull()
		return nil
	}
	switch b := builder.(type) {
	case *array.BinaryBuilder:
		b.Append(raw)
	case *array.Date32Builder:
		b.Append(shift(arrow.Date32(binary.BigEndian.Uint32(raw)), epochDays, math.MaxInt32))
	case *array.TimestampBuilder:
		b.Append(shift(arrow.Timestamp(binary.BigEndian.Uint64(raw)), epochMicros, math.MaxInt64))
	default:
		return values.ParseText(builder, string(raw))
	}
	return nil
}

// shift moves a time to Arrow's epoch. PostgreSQL's negative infinity is one below DuckDB's.
func shift[T arrow.Date32 | arrow.Timestamp](t, epoch, infinite T) T {
	switch {
	case t > infinite-epoch:
		return infinite
	case t < -infinite:
		return -infinite
	default:
		return t + epoch
	}
}
