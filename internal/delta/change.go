package delta

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Change is what a commit does to a table.
type Change struct {
	// Operation, Parameters and Metrics are shown in the table's history.
	Operation           string
	Parameters, Metrics map[string]string
	// UserMetadata is a free text, which other engines show there too.
	UserMetadata string
	// Define creates the table or changes its definition. Unless the change removes every file,
	// it may only add nullable columns, make columns nullable, reorder them and set properties.
	Define *Definition
	// Remove must be files of the base snapshot. If there are CDC files, they alone make the version's feed.
	Add, Remove, CDC []File
	// Rearrange says that rows only move between files, so the version has no changes.
	Rearrange bool
	Txns      map[string]int64
	// VersionTxn, if set, is an application id whose transaction version is the commit's own version.
	VersionTxn string
	// Reads selects the files that the change depends on. With nil, it depends only on those it removes.
	Reads func(File) bool
	// ReadsTxn, if set, selects other writers' transaction ids that the change depends on.
	ReadsTxn func(id string) bool
}

// proposal is a checked change, ready to be tried at any version.
type proposal struct {
	Change
	root, id    string
	readVersion int64
	// target has the protocol, metadata and schema after the change.
	target                   *Snapshot
	newMetadata, newProtocol bool
	// exclusive is set when files written under the old definition would not suit the new one.
	exclusive bool
	// paths holds the data files added or removed.
	paths map[string]bool
}

// propose checks a change against its base. metadata, if not nil, takes the place of a definition.
func propose(root string, base *Snapshot, c Change, metadata *Metadata) (*proposal, error) {
	p := &proposal{Change: c, root: root, id: uuid.NewString(), readVersion: base.Version, paths: map[string]bool{}}
	p.target = &Snapshot{Version: base.Version + 1, Protocol: base.Protocol, Metadata: *cmp.Or(metadata, &base.Metadata)}
	var err error
	if base.Version >= 0 {
		err = base.Writable()
	} else if c.Define == nil {
		err = errors.New("a new table needs a definition")
	}
	if err == nil && c.Define != nil {
		p.target.Metadata, p.target.Protocol, err = c.Define.apply(base, time.Now())
	}
	if err != nil {
		return nil, err
	}
	if err := p.target.interpret(); err != nil {
		return nil, err
	}
	if err := p.target.Writable(); err != nil {
		return nil, err
	}
	p.newMetadata, p.newProtocol = !p.target.Metadata.sameDefinition(base.Metadata), !p.target.Protocol.equal(base.Protocol)
	if err := p.checkFiles(base); err != nil {
		return nil, err
	}
	if p.newMetadata && base.Version >= 0 {
		err := evolution{before: base, after: p.target}.check()
		if kept := len(base.Files) - len(p.Remove); err != nil && kept > 0 && metadata == nil {
			return nil, fmt.Errorf("%w, but %d existing files would stay as they are; overwrite the whole table", err, kept)
		}
		p.exclusive = err != nil || !slices.Equal(base.Constraints(), p.target.Constraints())
	}
	for _, id := range p.txnIDs() {
		if id == "" || !utf8.ValidString(id) {
			return nil, fmt.Errorf("%q is not a valid transaction id", id)
		}
	}
	return p, nil
}

// checkFiles checks the change's files, and replaces them with copies as they will be written.
func (p *proposal) checkFiles(base *Snapshot) (err error) {
	if len(p.Remove) > 0 && !p.Rearrange && base.AppendOnly() {
		return fmt.Errorf("%s is true, so rows cannot be updated or deleted", appendOnlyProperty)
	}
	if p.Rearrange && len(p.CDC) > 0 {
		return errors.New("a commit that only rearranges rows cannot have change files")
	}
	live := make(map[string]File, len(base.Files))
	for _, f := range base.Files {
		live[f.Path] = f
	}
	p.Remove = slices.Clone(p.Remove)
	removed := make(map[fileKey]bool, len(p.Remove))
	for i, f := range p.Remove {
		if was, ok := live[f.Path]; !ok || was.key() != f.key() {
			return fmt.Errorf("cannot remove %s: it is not in version %d with that deletion vector, or is removed twice", f.Path, base.Version)
		}
		p.Remove[i], p.paths[f.Path], removed[f.key()] = live[f.Path], true, true
		delete(live, f.Path)
	}
	for _, f := range p.Add {
		if _, ok := live[f.Path]; ok || removed[f.key()] {
			return fmt.Errorf("cannot add %s: it is in the table already", f.Path)
		}
		if f.DeletionVector != nil && !p.target.Protocol.supports(featureDeletionVectors) {
			return fmt.Errorf("cannot add %s with a deletion vector: %s is not set", f.Path, deletionVectorsProperty)
		}
		live[f.Path], p.paths[f.Path] = f, true
	}
	if p.Add, err = p.normalised(p.Add); err != nil {
		return err
	}
	p.CDC, err = p.normalised(p.CDC)
	return err
}

// normalised gives each file a time, and exactly the table's partition columns, with NULL for empty values.
func (p *proposal) normalised(files []File) ([]File, error) {
	files = slices.Clone(files)
	now := time.Now().UnixMilli()
	for i, f := range files {
		if name, err := decodePath(p.root, encodePath(f.Path)); err != nil || name != f.Path || f.Size < 0 {
			return nil, fmt.Errorf("cannot add %q: it needs a size, and a plain name inside the table", f.Path)
		}
		for column := range f.PartitionValues {
			if !p.target.partitionedBy(column) {
				return nil, fmt.Errorf("cannot add %s: the table is not partitioned by %q", f.Path, column)
			}
		}
		values := map[string]*string{}
		for _, column := range p.target.Metadata.PartitionColumns {
			value, null := p.target.Partition(f, column)
			if values[column] = nil; !null {
				values[column] = &value
			}
			if !utf8.ValidString(value) {
				return nil, fmt.Errorf("cannot add %s: its value of partition column %q is not valid UTF-8", f.Path, column)
			}
		}
		files[i].PartitionValues, files[i].ModificationTime = values, cmp.Or(f.ModificationTime, now)
	}
	return files, nil
}

func (p *proposal) txnIDs() []string {
	ids := slices.Sorted(maps.Keys(p.Txns))
	if _, listed := p.Txns[p.VersionTxn]; p.VersionTxn != "" && !listed {
		ids = append(ids, p.VersionTxn)
	}
	return ids
}

type commitInfo struct {
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitempty"`
	Timestamp         int64             `json:"timestamp"`
	Operation         string            `json:"operation"`
	Parameters        map[string]string `json:"operationParameters"`
	Metrics           map[string]string `json:"operationMetrics,omitempty"`
	ReadVersion       *int64            `json:"readVersion,omitempty"`
	IsolationLevel    string            `json:"isolationLevel"`
	IsBlindAppend     bool              `json:"isBlindAppend"`
	EngineInfo        string            `json:"engineInfo"`
	TxnID             string            `json:"txnId"`
	UserMetadata      string            `json:"userMetadata,omitempty"`
}

// encode returns the log file for a version. Times are in milliseconds, and inCommit is 0 where the table has none.
func (p *proposal) encode(version, now, inCommit int64) ([]byte, error) {
	info := commitInfo{
		InCommitTimestamp: inCommit, Timestamp: now, Operation: cmp.Or(p.Operation, "WRITE"),
		Parameters: map[string]string{}, Metrics: p.Metrics, IsolationLevel: "Serializable",
		IsBlindAppend: len(p.Remove) == 0 && p.Reads == nil, EngineInfo: Engine, TxnID: p.id, UserMetadata: p.UserMetadata,
	}
	maps.Copy(info.Parameters, p.Parameters)
	if p.readVersion >= 0 {
		info.ReadVersion = &p.readVersion
	}
	rawInfo, err := json.Marshal(info)
	if err != nil {
		return nil, err
	}
	actions := []action{{CommitInfo: rawInfo}}
	if p.newProtocol {
		protocol := p.target.Protocol
		if protocol.MinReaderVersion == namedReaderVersion && protocol.ReaderFeatures == nil {
			protocol.ReaderFeatures = []string{}
		}
		actions = append(actions, action{Protocol: &protocol})
	}
	if p.newMetadata {
		actions = append(actions, action{Metadata: &p.target.Metadata})
	}
	for _, id := range p.txnIDs() {
		txn := &txnAction{AppID: id, Version: p.Txns[id], LastUpdated: &now}
		if id == p.VersionTxn {
			txn.Version = version
		}
		actions = append(actions, action{Txn: txn})
	}
	entry := func(f File, dataChange bool) *fileEntry {
		return &fileEntry{
			Path: f.logPath(p.root), PartitionValues: f.PartitionValues, Size: f.Size, DataChange: &dataChange,
			Tags: f.Tags, DeletionVector: f.DeletionVector,
		}
	}
	for _, f := range p.Remove {
		e := entry(f, !p.Rearrange)
		e.DeletionTimestamp, e.ExtendedFileMetadata = now, true
		actions = append(actions, action{Remove: e})
	}
	for _, f := range p.Add {
		e := entry(f, !p.Rearrange)
		e.ModificationTime, e.Stats = f.ModificationTime, f.Stats
		actions = append(actions, action{Add: e})
	}
	for _, f := range p.CDC {
		actions = append(actions, action{CDC: entry(f, false)})
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	for _, a := range actions {
		if err := enc.Encode(a); err != nil {
			return nil, err
		}
	}
	return buf.Bytes(), nil
}
