package duckdb

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// maskTable holds every bitmap that the session has scanned with, in words of 64 rows, so that it stays small
// however many rows are masked. A row's number in it is that of a row id, with the bitmap's in place of the file's.
const maskTable = schema.Reserved + "masks"

// maskJoin keeps the rows of a selectFiles that are in the numbered bitmaps, or with keep unset, those that are not.
func maskJoin(bitmaps []int, keep bool) string {
	bit := 0
	if keep {
		bit = 1
	}
	return fmt.Sprintf(" LEFT JOIN %s AS m ON m.word = %s >> 6 WHERE coalesce(m.bits >> CAST(f.file_row_number & 63 AS UBIGINT), 0) & 1 = %d",
		maskTable, rowNumber(bitmaps), bit)
}

// loadMasks puts in maskTable those bitmaps that are not there yet, and returns the number of each.
func (s *session) loadMasks(ctx context.Context, bitmaps []*roaring64.Bitmap) ([]int, error) {
	if s.masks == nil {
		if err := s.exec(ctx, "CREATE TABLE "+maskTable+" (word BIGINT NOT NULL, bits UBIGINT NOT NULL)"); err != nil {
			return nil, err
		}
		s.masks = map[*roaring64.Bitmap]int{}
	}
	var fresh []*roaring64.Bitmap
	ids := sqltext.Map(bitmaps, func(b *roaring64.Bitmap) int {
		if _, ok := s.masks[b]; !ok {
			s.masks[b] = len(s.masks)
			fresh = append(fresh, b)
		}
		return s.masks[b]
	})
	if len(fresh) == 0 {
		return ids, nil
	}
	return ids, explain(ctx, s.conn.Raw(func(raw any) error {
		appender, err := driver.NewAppender(raw.(sqldriver.Conn), s.catalog, "main", maskTable)
		if err != nil {
			return err
		}
		for _, b := range fresh {
			if err == nil {
				err = appendWords(appender, engine.FirstRowID(s.masks[b]), b)
			}
		}
		return errors.Join(err, appender.Close())
	}))
}

func appendWords(appender *driver.Appender, base int64, bitmap *roaring64.Bitmap) error {
	for rows := bitmap.Iterator(); rows.HasNext() && rows.PeekNext() < 1<<engine.RowBits; {
		word, bits := rows.PeekNext()>>6, uint64(0)
		for rows.HasNext() && rows.PeekNext()>>6 == word {
			bits |= 1 << (rows.Next() & 63)
		}
		if err := appender.AppendRow(base>>6+int64(word), bits); err != nil {
			return err
		}
	}
	return nil
}
