package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/atlas/atlas/internal/store"
)

type checkpointRow struct {
	Protocol *protocolRow  `parquet:"protocol"`
	Metadata *metadataRow  `parquet:"metaData"`
	Txn      *txnAction    `parquet:"txn"`
	Domain   *domainAction `parquet:"domainMetadata"`
	Add      *addRow       `parquet:"add"`
	Remove   *removeRow    `parquet:"remove"`
}

type protocolRow struct {
	MinReaderVersion int32    `parquet:"minReaderVersion"`
	MinWriterVersion int32    `parquet:"minWriterVersion"`
	ReaderFeatures   []string `parquet:"readerFeatures,optional,list"`
	WriterFeatures   []string `parquet:"writerFeatures,optional,list"`
}

type metadataRow struct {
	ID               string            `parquet:"id"`
	Name             string            `parquet:"name,optional"`
	Description      string            `parquet:"description,optional"`
	Format           Format            `parquet:"format"`
	SchemaString     string            `parquet:"schemaString"`
	PartitionColumns []string          `parquet:"partitionColumns,list"`
	Configuration    map[string]string `parquet:"configuration"`
	CreatedTime      int64             `parquet:"createdTime,optional"`
}

type addRow struct {
	Path             string             `parquet:"path"`
	PartitionValues  map[string]*string `parquet:"partitionValues"`
	Size             int64              `parquet:"size"`
	ModificationTime int64              `parquet:"modificationTime"`
	DataChange       bool               `parquet:"dataChange"`
	Stats            string             `parquet:"stats,optional"`
	Tags             map[string]*string `parquet:"tags,optional"`
	DeletionVector   *DeletionVector    `parquet:"deletionVector"`
}

type removeRow struct {
	Path              string          `parquet:"path"`
	DeletionTimestamp int64           `parquet:"deletionTimestamp,optional"`
	DataChange        bool            `parquet:"dataChange"`
	DeletionVector    *DeletionVector `parquet:"deletionVector"`
}

// Checkpoint writes a classic checkpoint of the snapshot, unless that version has one.
func (t *Table) Checkpoint(ctx context.Context, s *Snapshot) error {
	if err := t.checkpoint(ctx, s); err != nil {
		return t.named(fmt.Errorf("cannot checkpoint version %d: %w", s.Version, err))
	}
	return nil
}

func (t *Table) checkpoint(ctx context.Context, s *Snapshot) error {
	if err := s.Writable(); err != nil {
		return err
	}
	data, rows, err := encodeCheckpoint(t.store.URI(), s, time.Now())
	if err != nil {
		return err
	}
	// A checkpoint that is already there may be the fruit of this very write, after a lost reply.
	_, err = store.Write(ctx, t.store, versionPrefix(s.Version)+".checkpoint.parquet", data, store.Absent)
	h := hint{Version: s.Version, Size: rows, SizeInBytes: int64(len(data)), NumOfAddFiles: int64(len(s.Files))}
	if errors.Is(err, store.ErrPrecondition) {
		h, err = t.describeCheckpoint(ctx, s)
	}
	if err != nil {
		return err
	}
	return t.raiseHint(ctx, h)
}

// describeCheckpoint returns the hint for a classic checkpoint that someone else may have written.
func (t *Table) describeCheckpoint(ctx context.Context, s *Snapshot) (hint, error) {
	actions, err := t.readParts(ctx, []string{versionPrefix(s.Version) + ".checkpoint.parquet"})
	return hint{Version: s.Version, Size: int64(len(actions)), NumOfAddFiles: int64(len(s.Files))}, err
}

// raiseHint points _last_checkpoint at a checkpoint, unless it names a newer one or another writer is at it.
func (t *Table) raiseHint(ctx context.Context, h hint) error {
	current, generation, err := t.readHint(ctx)
	if err != nil || current > 0 && current >= h.Version {
		return err
	}
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if _, err := store.Write(ctx, t.store, hintName, data, generation); !errors.Is(err, store.ErrPrecondition) {
		return err
	}
	return nil
}

func encodeCheckpoint(root string, s *Snapshot, now time.Time) (data []byte, count int64, err error) {
	p := &protocolRow{MinReaderVersion: int32(s.Protocol.MinReaderVersion), MinWriterVersion: int32(s.Protocol.MinWriterVersion)}
	if p.MinReaderVersion == namedReaderVersion {
		p.ReaderFeatures = append([]string{}, s.Protocol.ReaderFeatures...)
	}
	if p.MinWriterVersion == namedWriterVersion {
		p.WriterFeatures = append([]string{}, s.Protocol.WriterFeatures...)
	}
	rows := []checkpointRow{{Protocol: p}, {Metadata: new(metadataRow(s.Metadata))}}
	for _, id := range slices.Sorted(maps.Keys(s.txns)) {
		rows = append(rows, checkpointRow{Txn: new(s.txns[id])})
	}
	for _, domain := range slices.Sorted(maps.Keys(s.domains)) {
		rows = append(rows, checkpointRow{Domain: new(s.domains[domain])})
	}
	for _, f := range s.Files {
		rows = append(rows, checkpointRow{Add: &addRow{
			Path: f.logPath(root), PartitionValues: f.PartitionValues, Size: f.Size, ModificationTime: f.ModificationTime,
			Stats: f.Stats, Tags: f.Tags, DeletionVector: f.DeletionVector,
		}})
	}
	// If the retention cannot be read, no tombstone expires.
	retention, unknown := s.Metadata.duration(fileRetentionProperty, defaultFileRetention)
	for _, f := range s.tombstones {
		if unknown != nil || f.deleted >= now.Add(-retention).UnixMilli() {
			rows = append(rows, checkpointRow{Remove: &removeRow{
				Path: f.logPath(root), DeletionTimestamp: f.deleted, DeletionVector: f.DeletionVector,
			}})
		}
	}
	// Plain version 1 pages with Snappy are what every Parquet reader has.
	var buf bytes.Buffer
	w := parquet.NewGenericWriter[checkpointRow](&buf,
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain),
		parquet.MaxRowsPerRowGroup(100_000))
	if _, err := w.Write(rows); err != nil {
		return nil, 0, err
	}
	if err := w.Close(); err != nil {
		return nil, 0, err
	}
	return buf.Bytes(), int64(len(rows)), nil
}
