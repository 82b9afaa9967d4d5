package delta

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/store"
)

// loadCheckpoint returns the state in a checkpoint. It has no Schema if Atlas cannot read
// that version, which does not matter when a later commit drops the feature at fault.
func (t *Table) loadCheckpoint(ctx context.Context, cp checkpoint, commit store.Generation) (*Snapshot, error) {
	if s, ok := t.snapshots.get(cp.version); ok && commit != "" && s.generation == commit {
		return s, nil
	}
	s, _, err := t.readCheckpoint(ctx, cp)
	if err != nil {
		return nil, err
	}
	if s.generation = commit; s.interpret() == nil {
		t.remember(s)
	}
	return s, nil
}

// readCheckpoint returns the state in a checkpoint, uninterpreted, and the names of its sidecars.
func (t *Table) readCheckpoint(ctx context.Context, cp checkpoint) (*Snapshot, []string, error) {
	actions, err := t.readParts(ctx, cp.parts)
	if err != nil {
		return nil, nil, err
	}
	sidecars, err := t.sidecarNames(actions)
	if err != nil {
		return nil, nil, unreadable(cp.parts[0], err)
	}
	files, err := t.readParts(ctx, sidecars)
	if err != nil {
		return nil, nil, err
	}
	c := &Commit{Version: cp.version}
	err = c.absorb(t.store.URI(), append(actions, files...))
	if err == nil && (c.Protocol == nil || c.Metadata == nil) {
		err = errors.New("it lacks the protocol or the metaData action")
	}
	if err != nil {
		return nil, nil, unreadable(cp.parts[0], err)
	}
	r := newReplay(beforeCreation())
	r.apply(c)
	return r.result(), sidecars, nil
}

func (t *Table) sidecarNames(actions []action) ([]string, error) {
	var names []string
	for _, a := range actions {
		if a.Sidecar == nil {
			continue
		}
		// Sidecars always lie in the table's own folder for them, however the path is spelled.
		name, err := decodePath(t.store.URI(), path.Base(a.Sidecar.Path))
		if err != nil {
			return nil, err
		}
		names = append(names, sidecarFolder+name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (t *Table) readParts(ctx context.Context, names []string) ([]action, error) {
	parts, err := parallel.Map(ctx, parallelism, names, func(ctx context.Context, name string) ([]action, error) {
		data, _, err := store.Read(ctx, t.store, name)
		if err != nil {
			return nil, err
		}
		parse := parseCheckpoint
		if strings.HasSuffix(name, ".json") {
			parse = parseActions
		}
		actions, err := parse(data)
		if err != nil {
			return nil, corrupt(name, err)
		}
		return actions, nil
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(parts...), nil
}

// ensure returns what p points to, creating it first if need be.
func ensure[T Protocol | Metadata | txnAction | domainAction | fileEntry | DeletionVector](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func setEntry[V string | *string](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// parseCheckpoint reads the actions in a Parquet file by field name.
func parseCheckpoint(data []byte) ([]action, error) {
	r, err := parquet.NewReader(data)
	if err != nil {
		return nil, err
	}
	rows := make([]action, r.NumRows)

	protocol := func(i int) *Protocol { return ensure(&rows[i].Protocol) }
	r.Ints("protocol.minReaderVersion", func(i int, n int64) { protocol(i).MinReaderVersion = int(n) })
	r.Ints("protocol.minWriterVersion", func(i int, n int64) { protocol(i).MinWriterVersion = int(n) })
	r.List("protocol.readerFeatures", func(i int, s string) { protocol(i).ReaderFeatures = append(protocol(i).ReaderFeatures, s) })
	r.List("protocol.writerFeatures", func(i int, s string) { protocol(i).WriterFeatures = append(protocol(i).WriterFeatures, s) })

	txn := func(i int) *txnAction { return ensure(&rows[i].Txn) }
	r.Strings("txn.appId", func(i int, s string) { txn(i).AppID = s })
	r.Ints("txn.version", func(i int, n int64) { txn(i).Version = n })
	r.Ints("txn.lastUpdated", func(i int, n int64) { txn(i).LastUpdated = &n })

	domain := func(i int) *domainAction { return ensure(&rows[i].Domain) }
	r.Strings("domainMetadata.domain", func(i int, s string) { domain(i).Domain = s })
	r.Strings("domainMetadata.configuration", func(i int, s string) { domain(i).Configuration = s })
	r.Ints("domainMetadata.removed", func(i int, n int64) { domain(i).Removed = n != 0 })

	r.Strings("sidecar.path", func(i int, s string) { ensure(&rows[i].Sidecar).Path = s })
	readMetadata(r, func(i int) *Metadata { return ensure(&rows[i].Metadata) })
	readFiles(r, "remove", func(i int) *fileEntry { return ensure(&rows[i].Remove) })
	readFiles(r, "add", func(i int) *fileEntry { return ensure(&rows[i].Add) })
	readParsedStats(r, rows)
	return rows, r.Err()
}

func readMetadata(r *parquet.Reader, m func(row int) *Metadata) {
	r.Strings("metaData.id", func(i int, s string) { m(i).ID = s })
	r.Strings("metaData.name", func(i int, s string) { m(i).Name = s })
	r.Strings("metaData.description", func(i int, s string) { m(i).Description = s })
	r.Strings("metaData.format.provider", func(i int, s string) { m(i).Format.Provider = s })
	r.Strings("metaData.schemaString", func(i int, s string) { m(i).SchemaString = s })
	r.Ints("metaData.createdTime", func(i int, n int64) { m(i).CreatedTime = n })
	r.List("metaData.partitionColumns", func(i int, s string) { m(i).PartitionColumns = append(m(i).PartitionColumns, s) })
	r.Map("metaData.format.options", func(i int, key string, value *string) {
		if value != nil {
			setEntry(&m(i).Format.Options, key, *value)
		}
	})
	r.Map("metaData.configuration", func(i int, key string, value *string) {
		if value != nil {
			setEntry(&m(i).Configuration, key, *value)
		}
	})
}

func readFiles(r *parquet.Reader, kind string, f func(row int) *fileEntry) {
	r.Strings(kind+".path", func(i int, s string) { f(i).Path = s })
	r.Ints(kind+".size", func(i int, n int64) { f(i).Size = n })
	r.Ints(kind+".modificationTime", func(i int, n int64) { f(i).ModificationTime = n })
	r.Ints(kind+".deletionTimestamp", func(i int, n int64) { f(i).DeletionTimestamp = n })
	r.Strings(kind+".stats", func(i int, s string) { f(i).Stats = s })
	r.Map(kind+".partitionValues", func(i int, key string, value *string) { setEntry(&f(i).PartitionValues, key, value) })
	r.Map(kind+".tags", func(i int, key string, value *string) { setEntry(&f(i).Tags, key, value) })

	vector := func(i int) *DeletionVector { return ensure(&f(i).DeletionVector) }
	r.Strings(kind+".deletionVector.storageType", func(i int, s string) { vector(i).StorageType = s })
	r.Strings(kind+".deletionVector.pathOrInlineDv", func(i int, s string) { vector(i).PathOrInlineDv = s })
	r.Ints(kind+".deletionVector.offset", func(i int, n int64) { vector(i).Offset = new(int32(n)) })
	r.Ints(kind+".deletionVector.sizeInBytes", func(i int, n int64) { vector(i).SizeInBytes = int32(n) })
	r.Ints(kind+".deletionVector.cardinality", func(i int, n int64) { vector(i).Cardinality = n })
}
