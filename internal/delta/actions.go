package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Metadata is a table's identity, schema and properties.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           Format            `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      int64             `json:"createdTime,omitempty"`
}

// Format is the encoding of a table's data files.
type Format struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

// File is a data file or a change file. A data file is identified by its path and its vector together.
type File struct {
	// Path is the object's name relative to the table, decoded.
	Path string
	// PartitionValues is keyed by physical column name. See Snapshot.Partition.
	PartitionValues map[string]*string
	Size            int64
	// Stats is the statistics' JSON, or empty.
	Stats          string
	DeletionVector *DeletionVector
	// ModificationTime is in milliseconds since 1970. Commit fills it in where it is zero.
	ModificationTime int64
	Tags             map[string]*string

	// uri is the path as the log spells it, if that is not how Atlas would. Other engines match files by it.
	uri string
}

// FileAction is the addition or removal of a file.
type FileAction struct {
	File
	// DataChange is false when rows only moved between files.
	DataChange bool

	// deleted is when the file was removed, in milliseconds since 1970.
	deleted int64
}

type fileKey struct{ path, vector string }

func (f File) key() fileKey { return fileKey{f.Path, f.DeletionVector.ID()} }

// action is one line of a commit, or one row of a checkpoint.
type action struct {
	CommitInfo json.RawMessage `json:"commitInfo,omitempty"`
	Protocol   *Protocol       `json:"protocol,omitempty"`
	Metadata   *Metadata       `json:"metaData,omitempty"`
	Txn        *txnAction      `json:"txn,omitempty"`
	Add        *fileEntry      `json:"add,omitempty"`
	Remove     *fileEntry      `json:"remove,omitempty"`
	CDC        *fileEntry      `json:"cdc,omitempty"`
	Domain     *domainAction   `json:"domainMetadata,omitempty"`
	Sidecar    *fileEntry      `json:"sidecar,omitempty"`
}

type txnAction struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty" parquet:"lastUpdated"`
}

type domainAction struct {
	Domain        string `json:"domain" parquet:"domain"`
	Configuration string `json:"configuration" parquet:"configuration"`
	Removed       bool   `json:"removed" parquet:"removed"`
}

// fileEntry is an add, remove, cdc or sidecar action as it is stored.
type fileEntry struct {
	Path                 string             `json:"path"`
	PartitionValues      map[string]*string `json:"partitionValues"`
	Size                 int64              `json:"size"`
	ModificationTime     int64              `json:"modificationTime,omitempty"`
	DeletionTimestamp    int64              `json:"deletionTimestamp,omitempty"`
	DataChange           *bool              `json:"dataChange"`
	ExtendedFileMetadata bool               `json:"extendedFileMetadata,omitempty"`
	Stats                string             `json:"stats,omitempty"`
	Tags                 map[string]*string `json:"tags,omitempty"`
	DeletionVector       *DeletionVector    `json:"deletionVector,omitempty"`
}

func (e *fileEntry) decode(root string) (FileAction, error) {
	name, err := decodePath(root, e.Path)
	if err != nil {
		return FileAction{}, err
	}
	if e.Size < 0 {
		return FileAction{}, fmt.Errorf("file %q has a negative size", name)
	}
	if v := e.DeletionVector; v != nil {
		if _, err := v.object(root); err != nil {
			return FileAction{}, fmt.Errorf("the deletion vector of %q: %w", name, err)
		}
	}
	f := File{
		Path: name, PartitionValues: e.PartitionValues, Size: e.Size, Stats: e.Stats,
		DeletionVector: e.DeletionVector, ModificationTime: e.ModificationTime, Tags: e.Tags,
	}
	if e.Path != encodePath(name) {
		f.uri = e.Path
	}
	return FileAction{File: f, DataChange: e.DataChange == nil || *e.DataChange, deleted: e.DeletionTimestamp}, nil
}

// logPath spells the file's path for the log.
func (f File) logPath(root string) string {
	if f.uri != "" {
		if name, err := decodePath(root, f.uri); err == nil && name == f.Path {
			return f.uri
		}
	}
	return encodePath(f.Path)
}

func parseActions(data []byte) ([]action, error) {
	var actions []action
	for d := json.NewDecoder(bytes.NewReader(data)); ; {
		var a action
		switch err := d.Decode(&a); {
		case errors.Is(err, io.EOF) && len(actions) == 0:
			return nil, errors.New("it holds no action")
		case errors.Is(err, io.EOF):
			return actions, nil
		case err != nil:
			return nil, fmt.Errorf("action %d: %w", len(actions)+1, err)
		}
		actions = append(actions, a)
	}
}

// absorb adds stored actions to the commit.
func (c *Commit) absorb(root string, actions []action) error {
	for _, a := range actions {
		if a.CommitInfo != nil {
			c.readInfo(a.CommitInfo)
		}
		if a.Protocol != nil {
			c.Protocol = a.Protocol
		}
		if a.Metadata != nil {
			c.Metadata = a.Metadata.filled()
		}
		if a.Txn != nil {
			if c.Txns == nil {
				c.Txns = map[string]int64{}
			}
			c.Txns[a.Txn.AppID] = a.Txn.Version
			c.txns = append(c.txns, *a.Txn)
		}
		if a.Domain != nil {
			c.domains = append(c.domains, *a.Domain)
		}
		for _, e := range []*fileEntry{a.Add, a.Remove, a.CDC} {
			if e == nil {
				continue
			}
			f, err := e.decode(root)
			if err != nil {
				return err
			}
			switch e {
			case a.Add:
				if f.PartitionValues == nil {
					f.PartitionValues = map[string]*string{}
				}
				c.Adds = append(c.Adds, f)
			case a.Remove:
				c.Removes = append(c.Removes, f)
			default:
				c.CDC = append(c.CDC, f.File)
			}
		}
	}
	return nil
}

// filled returns a copy without nil lists or maps, which other engines refuse as JSON nulls.
func (m Metadata) filled() *Metadata {
	if m.Format.Provider == "" {
		m.Format.Provider = "parquet"
	}
	if m.Format.Options == nil {
		m.Format.Options = map[string]string{}
	}
	if m.PartitionColumns == nil {
		m.PartitionColumns = []string{}
	}
	if m.Configuration == nil {
		m.Configuration = map[string]string{}
	}
	return &m
}
