package table

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/table/index"
)

// An index belongs to one immutable data file, and is a cache: one that is missing or does not check out is built again.

// maxIndexRows bounds the memory that building a file's index takes.
const maxIndexRows = 16 << 20

// indexFormat is that of one file's index.
type indexFormat interface {
	Size() int64
	Build(hashes []int64) []byte
}

// indexing is one kind of index over some columns.
type indexing struct {
	// kind is part of the name. Change it with the format.
	kind    string
	columns schema.Schema
	// values are hashed. They are expressions over the columns of a relation called t.
	values []string
}

// consultation is a question to one file's index.
type consultation struct {
	name  string
	size  int64
	build func() ([]byte, error)
	// ask reports whether it has an answer. If it has none from a stored index, it is asked again with a new one.
	ask func(index.Read) (bool, error)
}

// ofHashes is a consultation of an index that is made from the hashes of a file's rows.
func (t *Table) ofHashes(ctx context.Context, snap *delta.Snapshot, ix indexing, m member, name string, format indexFormat, ask func(index.Read) (bool, error)) consultation {
	return consultation{name: name, size: format.Size(), ask: ask, build: func() ([]byte, error) {
		hashes, err := t.hashRows(ctx, snap, ix, m)
		if err != nil {
			return nil, err
		}
		return format.Build(hashes), nil
	}}
}

// hashOf is the BIGINT that indexes are made from.
func hashOf(values []string) string { return "CAST(hash(" + sqltext.List(values) + ") >> 1 AS BIGINT)" }

func shortHash(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// indexable reports whether a file whose footer was looked for can have indexes.
func (t *Table) indexable(m member) bool {
	f := t.footers[m.Path]
	return t.Indexes != nil && f != nil && f.NumRows <= maxIndexRows
}

// indexStem begins the names of a file's indexes. Another version of the engine may hash otherwise.
func (t *Table) indexStem(snap *delta.Snapshot, f delta.File) string {
	return shortHash(t.ws.Session.Traits().Version, snap.Metadata.ID, f.Path, fmt.Sprint(f.Size, sumsOf(f)))
}

// indexNames returns the name of each file's index.
func (t *Table) indexNames(snap *delta.Snapshot, ix indexing, files []member) []string {
	columns := shortHash(sqltext.Map(scanOf(snap, ix.columns).Columns, func(c engine.ScanColumn) string {
		return sqltext.Name(c.Stored.Name) + t.ws.Session.TypeName(c.Stored.Type)
	})...)
	return sqltext.Map(files, func(m member) string { return t.indexStem(snap, m.File) + "." + columns + "." + ix.kind })
}

// consult asks stored indexes side by side, and then builds those that gave no answer. It reports whether all answered.
func (t *Table) consult(ctx context.Context, asked []consultation) (bool, error) {
	answered, _ := parallel.Map(ctx, transfers, asked, func(ctx context.Context, c consultation) (bool, error) {
		ok, err := c.ask(func(spans []store.Span) ([][]byte, error) {
			return t.ws.Cache.Read(ctx, t.Indexes, cache.Piece{Name: c.name, Size: c.size, Spans: spans})
		})
		return ok && err == nil, nil
	})
	for i, c := range asked {
		if answered[i] {
			continue
		}
		data, err := c.build()
		if err != nil {
			return false, err
		}
		t.storeIndex(ctx, c.name, data)
		ok, err := c.ask(func(spans []store.Span) ([][]byte, error) {
			return sqltext.Map(spans, func(s store.Span) []byte { return data[s.Offset:s.End()] }), nil
		})
		if !ok || err != nil {
			return false, err
		}
	}
	return true, nil
}

// storeIndex fails nothing: without the index, a later run builds it again.
func (t *Table) storeIndex(ctx context.Context, name string, data []byte) {
	t.ws.Cache.Forget(t.Indexes, name)
	_, err := t.Indexes.Put(ctx, name, bytes.NewReader(data), store.Absent)
	if errors.Is(err, store.ErrPrecondition) && t.Indexes.Delete(ctx, name, store.Current) == nil {
		_, _ = t.Indexes.Put(ctx, name, bytes.NewReader(data), store.Absent)
	}
}

// hashRows returns the hash of each row of a file, deleted ones included.
func (t *Table) hashRows(ctx context.Context, snap *delta.Snapshot, ix indexing, m member) ([]int64, error) {
	m = member{File: m.File}
	m.DeletionVector = nil
	rows, err := t.scan(ctx, snap, ix.columns, []member{m}, true)
	if err != nil {
		return nil, err
	}
	long := schema.Of(schema.Long)
	paths, err := t.ws.Spool(ctx, fmt.Sprintf("SELECT %s AS place, %s AS hash FROM (%s) AS t", engine.RowID, hashOf(ix.values), rows),
		schema.Schema{{Name: "place", Type: long}, {Name: "hash", Type: long}})
	hashes := make([]int64, t.footers[m.Path].NumRows)
	if err != nil || len(paths) == 0 {
		return hashes, err
	}
	data, err := os.ReadFile(paths[0])
	if err = errors.Join(err, os.Remove(paths[0])); err != nil {
		return nil, err
	}
	r, err := parquet.NewReader(data)
	if err != nil {
		return nil, err
	}
	if r.NumRows != int64(len(hashes)) {
		return nil, fmt.Errorf("table %s: the file %s has %d rows, but its footer says %d", t.Name, m.Path, r.NumRows, len(hashes))
	}
	places := make([]int32, len(hashes))
	r.Ints("place", func(row int, place int64) { places[row] = int32(place) })
	r.Ints("hash", func(row int, hash int64) { hashes[places[row]] = hash })
	return hashes, r.Err()
}

// StaleIndexes lists the objects in Indexes that serve no file of a snapshot.
func (t *Table) StaleIndexes(ctx context.Context, snap *delta.Snapshot) ([]store.Info, error) {
	found, err := t.Indexes.List(ctx, store.Range{})
	if err != nil || snap == nil {
		return found, err
	}
	live := map[string]bool{}
	for _, f := range snap.Files {
		live[t.indexStem(snap, f)] = true
	}
	return slices.DeleteFunc(found, func(o store.Info) bool { return live[strings.Split(o.Name, ".")[0]] }), nil
}
