package duckdb

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// maskTable holds every bitmap that the session has scanned with, in blocks of rows, so that it stays small
// however many rows are masked. A row's number in it is that of a row id, with the bitmap's in place of the file's.
const (
	maskTable = schema.Reserved + "masks"
	blockBits = 12
	blockRows = 1 << blockBits
)

// maskJoin keeps the rows of a selectFiles that are in the numbered bitmaps, or with keep unset, those that are not.
func maskJoin(files []engine.ScanFile, bitmaps []int, keep bool) string {
	bit := 0
	if keep {
		bit = 1
	}
	return fmt.Sprintf(" LEFT JOIN (SELECT block, CAST(bytes AS BIT) AS bits FROM %[1]s) AS m ON m.block = %[2]s >> %[3]d WHERE coalesce(get_bit(m.bits, CAST(%[2]s & %[4]d AS INTEGER)), 0) = %[5]d",
		maskTable, rowNumber(files, bitmaps), blockBits, blockRows-1, bit)
}

// loadMasks puts in maskTable those bitmaps that are not there yet, and returns the number of each.
func (s *session) loadMasks(ctx context.Context, bitmaps []*roaring64.Bitmap) ([]int, error) {
	s.masking.Lock()
	defer s.masking.Unlock()
	if s.masks == nil {
		if err := s.exec(ctx, "CREATE TABLE "+maskTable+" (block BIGINT NOT NULL, bytes BLOB NOT NULL)"); err != nil {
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
	return ids, s.with(ctx, func(conn *sql.Conn) error {
		return explain(ctx, conn.Raw(func(raw any) error {
			appender, err := driver.NewAppender(raw.(sqldriver.Conn), s.catalog, "main", maskTable)
			if err != nil {
				return err
			}
			for _, b := range fresh {
				if err == nil {
					err = appendBlocks(appender, engine.FirstRowID(s.masks[b]), b)
				}
			}
			return errors.Join(err, appender.Close())
		}))
	})
}

func appendBlocks(appender *driver.Appender, base int64, bitmap *roaring64.Bitmap) error {
	for rows := bitmap.Iterator(); rows.HasNext() && rows.PeekNext() < 1<<engine.RowBits; {
		block, bits := rows.PeekNext()>>blockBits, make([]byte, blockRows/8)
		for rows.HasNext() && rows.PeekNext()>>blockBits == block {
			row := rows.Next() % blockRows
			bits[row/8] |= 0x80 >> (row % 8)
		}
		if err := appender.AppendRow(base>>blockBits+int64(block), bits); err != nil {
			return err
		}
	}
	return nil
}
