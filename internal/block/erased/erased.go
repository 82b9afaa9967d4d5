// Package erased remembers the keys that were erased from a table, as salted hashes, and finds their rows.
package erased

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/store"
)

const fileName = "keys.json"

// Register is all that a lake stores of a table's erasures.
type Register struct {
	Format int   `json:"format"`
	Lists  Lists `json:"lists"`
	// Unfinished is nil unless rows of the keys may still be in the lake.
	Unfinished *Unfinished `json:"unfinished,omitempty"`

	folder     lake.Folder
	generation store.Generation
}

// Unfinished is an erasure that has begun.
type Unfinished struct {
	Since time.Time `json:"since"`
	// CaughtUp is set if the derived tables were up to date then, so that what they lose is the erasure's doing.
	CaughtUp bool `json:"caught_up"`
}

// Lists has one for each Key that the table had at some erasure.
type Lists []List

// List holds the hashes of the values of some columns.
type List struct {
	// Columns is a Delta schema.
	Columns json.RawMessage `json:"columns"`
	// Records is set if the one column is the record of an unfit row, whose key could not be read.
	Records bool     `json:"records,omitempty"`
	Salt    string   `json:"salt"`
	Hashes  []string `json:"hashes"`
}

// Key returns the list's columns, in the types that they had.
func (l List) Key() (schema.Schema, error) { return schema.ParseJSON(string(l.Columns)) }

// Open reads a table's register, which is empty if nothing was ever erased from it in this very lake.
func Open(ctx context.Context, l *lake.Lake, table string) (*Register, error) {
	folder, err := l.Erasures(ctx, table)
	if err != nil {
		return nil, err
	}
	r, generation, err := lake.Load[Register](ctx, folder, fileName)
	r.folder, r.generation = folder, generation
	return &r, err
}

// Save stores the register, unless somebody else has since it was read.
func (r *Register) Save(ctx context.Context) (err error) {
	r.Format = lake.Format
	r.generation, err = lake.Save(ctx, r.folder, fileName, r, r.generation)
	return err
}

// Of gathers the registers whose keys stay out of a table. Unfinished is that of its own.
func Of(ctx context.Context, l *lake.Lake, table string) (all Register, err error) {
	folders, err := l.AllErasures(ctx, table)
	if err != nil {
		return all, err
	}
	for i, folder := range folders {
		r, _, err := lake.Load[Register](ctx, folder, fileName)
		if err != nil {
			return all, err
		}
		if all.Lists = append(all.Lists, r.Lists...); i == 0 {
			all.Unfinished = r.Unfinished
		}
	}
	return all, nil
}

// list returns the register's list for some columns, which it adds if there is none.
func (r *Register) list(key schema.Schema, records bool) (*List, error) {
	for i, l := range r.Lists {
		if known, err := l.Key(); err != nil || l.Records == records && known.Equal(key) {
			return &r.Lists[i], err
		}
	}
	columns, err := key.JSON()
	r.Lists = append(slices.Clip(r.Lists), List{Columns: json.RawMessage(columns), Records: records, Salt: rand.Text()})
	return &r.Lists[len(r.Lists)-1], err
}
