package delta

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"github.com/atlas/atlas/internal/delta/dv"
	"github.com/atlas/atlas/internal/store"
)

// DeletionVector says where to find the indexes of a file's deleted rows.
type DeletionVector struct {
	// StorageType is "u" for a file named by a UUID, "p" for one named by a URI, and "i" for inline.
	StorageType    string `json:"storageType" parquet:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty" parquet:"offset"`
	SizeInBytes    int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	// Cardinality is the number of deleted rows.
	Cardinality int64 `json:"cardinality" parquet:"cardinality"`
}

// ID tells apart the vectors of one data file. It is empty for nil.
func (v *DeletionVector) ID() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDv
	}
	return v.StorageType + v.PathOrInlineDv + "@" + strconv.Itoa(int(*v.Offset))
}

func vectorName(id uuid.UUID) string { return "deletion_vector_" + id.String() + ".bin" }

// object returns the name of the vector's file in the table at root, or nothing for nil or an inline vector.
func (v *DeletionVector) object(root string) (string, error) {
	const uuidLength = 20
	switch {
	case v == nil:
		return "", nil
	case v.SizeInBytes < 0 || v.Cardinality < 0:
		return "", errors.New("its size or cardinality is negative")
	case v.StorageType == "i":
		return "", nil
	case v.StorageType == "p":
		return decodePath(root, v.PathOrInlineDv)
	case v.StorageType != "u":
		return "", fmt.Errorf("storage type %.20q is %w", v.StorageType, ErrUnsupported)
	}
	split := max(len(v.PathOrInlineDv)-uuidLength, 0)
	raw, err := dv.DecodeZ85(v.PathOrInlineDv[split:])
	if err != nil {
		return "", err
	}
	id, err := uuid.FromBytes(raw)
	if err != nil {
		return "", err
	}
	return decodePath(root, encodePath(path.Join(v.PathOrInlineDv[:split], vectorName(id))))
}

// Deleted returns the indexes of the rows that a file's vector deletes, or nil if it has none.
// The bitmap is the caller's own.
func (t *Table) Deleted(ctx context.Context, f File) (*roaring64.Bitmap, error) {
	rows, err := t.deleted(ctx, f)
	return rows, t.named(err)
}

func (t *Table) deleted(ctx context.Context, f File) (*roaring64.Bitmap, error) {
	v := f.DeletionVector
	if v == nil {
		return nil, nil
	}
	what := "the deletion vector of " + f.Path
	name, err := v.object(t.store.URI())
	if err != nil {
		return nil, unreadable(what, err)
	}
	var file []byte
	if name != "" {
		what += " in " + name
		if file, err = t.vectorFile(ctx, name); err != nil {
			return nil, fmt.Errorf("%s: %w", what, err)
		}
	}
	rows, err := v.decode(file)
	if err != nil {
		return nil, corrupt(what, err)
	}
	if records, ok := f.NumRecords(); ok && !rows.IsEmpty() && rows.Maximum() >= uint64(records) {
		return nil, corrupt(what, fmt.Errorf("it deletes row %d of %d", rows.Maximum(), records))
	}
	return rows, nil
}

// decode reads the vector from its file's content, or from itself if it is inline.
func (v *DeletionVector) decode(file []byte) (*roaring64.Bitmap, error) {
	var data []byte
	var err error
	if v.StorageType == "i" {
		data, err = dv.DecodeZ85(v.PathOrInlineDv)
		if padding := len(data) - int(v.SizeInBytes); err == nil && (padding < 0 || padding > 3) {
			err = fmt.Errorf("it has %d bytes, but the log says %d", len(data), v.SizeInBytes)
		}
	} else {
		offset := int64(1)
		if v.Offset != nil {
			offset = int64(*v.Offset)
		}
		data, err = dv.Extract(file, offset, int64(v.SizeInBytes))
	}
	if err != nil {
		return nil, err
	}
	rows, err := dv.Unmarshal(data[:v.SizeInBytes])
	if err != nil {
		return nil, err
	}
	if n := rows.GetCardinality(); n != uint64(v.Cardinality) {
		return nil, fmt.Errorf("it deletes %d rows, but the log says %d", n, v.Cardinality)
	}
	return rows, nil
}

// vectorFile fetches a vector file once for all the data files that share it.
func (t *Table) vectorFile(ctx context.Context, name string) ([]byte, error) {
	for {
		if data, ok := t.vectors.get(name); ok {
			return data, nil
		}
		var data []byte
		fetched := false
		_, err, _ := t.fetching.Do(name, func() (_ any, err error) {
			fetched = true
			if data, _, err = store.Read(ctx, t.store, name); err == nil {
				t.vectors.put(name, data, len(data)+256)
			}
			return nil, err
		})
		// Another caller's failure may be its own cancellation, so only one's own counts.
		if fetched {
			return data, err
		}
	}
}

// WriteVectors stores one vector file, in which deleted[i] is the whole set of deleted rows of files[i].
// It returns the files to add in the commit that removes the ones given. Each must have numRecords in its statistics.
func (t *Table) WriteVectors(ctx context.Context, files []File, deleted []*roaring64.Bitmap) ([]File, error) {
	if len(files) != len(deleted) {
		return nil, t.named(fmt.Errorf("there are %d deletion vectors for %d files", len(deleted), len(files)))
	}
	id := uuid.New()
	var content []byte
	marked := make([]File, len(files))
	for i, f := range files {
		marked[i] = f
		if marked[i].DeletionVector = nil; deleted[i] == nil || deleted[i].IsEmpty() {
			if f.DeletionVector != nil {
				marked[i].Stats = countOnly(f)
			}
			continue
		}
		stats, err := widenedStats(f, deleted[i])
		if err != nil {
			return nil, t.named(fmt.Errorf("cannot give %s a deletion vector: %w", f.Path, err))
		}
		vector, err := dv.Marshal(deleted[i])
		if err != nil {
			return nil, t.named(err)
		}
		var offset int
		if content, offset = dv.Append(content, vector); len(content) > math.MaxInt32 {
			return nil, t.named(errors.New("the deletion vectors exceed 2 GiB; rewrite the files instead"))
		}
		marked[i].Stats = stats
		marked[i].DeletionVector = &DeletionVector{
			StorageType: "u", PathOrInlineDv: dv.EncodeZ85(id[:]), Offset: new(int32(offset)),
			SizeInBytes: int32(len(vector)), Cardinality: int64(deleted[i].GetCardinality()),
		}
	}
	if content == nil {
		return marked, nil
	}
	// The name is new, so finding it taken means that a retry met this very write.
	if _, err := store.Write(ctx, t.store, vectorName(id), content, store.Absent); err != nil && !errors.Is(err, store.ErrPrecondition) {
		return nil, t.named(err)
	}
	t.vectors.put(vectorName(id), content, len(content)+256)
	return marked, nil
}

// countOnly returns a file's statistics without the bounds, which may not cover rows that come back.
func countOnly(f File) string {
	if records, ok := f.NumRecords(); ok {
		return fmt.Sprintf(`{"numRecords":%d}`, records)
	}
	return ""
}

// widenedStats returns a file's statistics once the rows are deleted: the bounds stay, but are no longer tight.
func widenedStats(f File, deleted *roaring64.Bitmap) (string, error) {
	records, ok := f.NumRecords()
	if !ok {
		return "", errors.New("its statistics lack numRecords; rewrite the file instead")
	}
	if deleted.Maximum() >= uint64(records) {
		return "", fmt.Errorf("it has %d rows, so there is no row %d to delete", records, deleted.Maximum())
	}
	stats := jsonObject([]byte(f.Stats))
	if stats == nil {
		return "", errors.New("its statistics are not valid JSON; rewrite the file instead")
	}
	stats["tightBounds"] = json.RawMessage("false")
	text, err := json.Marshal(stats)
	return string(text), err
}
