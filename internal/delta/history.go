package delta

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/store"
)

// Commit is one version's entry in the log.
type Commit struct {
	Version int64
	// Timestamp is the in-commit timestamp if there is one, and otherwise when the log file was written.
	Timestamp     time.Time
	Operation     string
	Info          CommitInfo
	Adds, Removes []FileAction
	CDC           []File
	Txns          map[string]int64
	// Metadata and Protocol are nil unless the commit sets them.
	Metadata *Metadata
	Protocol *Protocol
	// Stamp is the SHA-256 of the log file, in hex.
	Stamp string

	txns       []txnAction
	domains    []domainAction
	generation store.Generation
	// inCommit is the in-commit timestamp in milliseconds since 1970, or 0.
	inCommit int64
}

// ChangesData reports whether the commit may have changed a row.
func (c Commit) ChangesData() bool {
	return slices.ContainsFunc(slices.Concat(c.Adds, c.Removes), func(a FileAction) bool { return a.DataChange })
}

// Engine is the CommitInfo.Engine of the commits that this package makes.
const Engine = "Atlas"

// CommitInfo is what a writer said about its commit. Values that are not strings keep their JSON text.
type CommitInfo struct {
	Parameters, Metrics map[string]string
	Engine              string
	TxnID               string
	UserMetadata        string
	// Written is the time by the writer's own clock, or zero.
	Written time.Time
}

// readInfo takes what it can from commitInfo, which the protocol lets hold any JSON at all.
func (c *Commit) readInfo(raw json.RawMessage) {
	info := jsonObject(raw)
	c.Operation = jsonText(info["operation"])
	c.Info = CommitInfo{
		Parameters:   jsonTexts(info["operationParameters"]),
		Metrics:      jsonTexts(info["operationMetrics"]),
		Engine:       jsonText(info["engineInfo"]),
		TxnID:        jsonText(info["txnId"]),
		UserMetadata: jsonText(info["userMetadata"]),
	}
	if written, err := strconv.ParseInt(string(info["timestamp"]), 10, 64); err == nil {
		c.Info.Written = time.UnixMilli(written).UTC()
	}
	c.inCommit, _ = strconv.ParseInt(string(info["inCommitTimestamp"]), 10, 64)
}

// jsonObject returns the members of an object, or nil for anything else.
func jsonObject(raw json.RawMessage) (members map[string]json.RawMessage) {
	if json.Unmarshal(raw, &members) != nil {
		return nil
	}
	return members
}

// jsonText returns a string's content, nothing for null, and the JSON text of anything else.
func jsonText(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func jsonTexts(raw json.RawMessage) map[string]string {
	texts := map[string]string{}
	for name, value := range jsonObject(raw) {
		texts[name] = jsonText(value)
	}
	return texts
}

// parseCommit reads a log file of the table at root.
func parseCommit(root string, version int64, data []byte) (*Commit, error) {
	sum := sha256.Sum256(data)
	c := &Commit{Version: version, Stamp: hex.EncodeToString(sum[:])}
	actions, err := parseActions(data)
	if err == nil {
		err = c.absorb(root, actions)
	}
	if err != nil && len(bytes.TrimSpace(data)) == 0 {
		err = errors.New("it is empty, as after a copy or a crash that cut it short: put it back from a backup, or if it is the log's last commit, delete it and run again")
	}
	if err != nil {
		return nil, unreadable(commitName(version), err)
	}
	return c, nil
}

// unreadable blames a file of the log, for a feature that it uses or else for being corrupt.
func unreadable(name string, err error) error {
	if errors.Is(err, ErrUnsupported) {
		return fmt.Errorf("%s: %w", name, err)
	}
	return corrupt(name, err)
}

// keep caches a commit that is stored as the object.
func (t *Table) keep(c *Commit, object store.Info) {
	c.generation = object.Generation
	c.Timestamp = object.Modified.UTC().Truncate(time.Millisecond)
	if c.inCommit != 0 {
		c.Timestamp = time.UnixMilli(c.inCommit).UTC()
	}
	t.commits.put(c.Version, c, int(object.Size)+1024)
}

func (t *Table) readCommit(ctx context.Context, version int64) (*Commit, error) {
	if c, ok := t.commits.get(version); ok {
		return c, nil
	}
	data, object, err := store.Read(ctx, t.store, commitName(version))
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%s is missing: %w", commitName(version), ErrVersionGone)
	}
	if err != nil {
		return nil, err
	}
	c, err := parseCommit(t.store.URI(), version, data)
	if err != nil {
		return nil, err
	}
	if c.inCommit == 0 {
		if object.Modified, err = t.written(ctx, version, object.Generation); err != nil {
			return nil, err
		}
	}
	t.keep(c, object)
	return c, nil
}

// eachCommit visits a range of commits in order, fetching a few at a time.
func (t *Table) eachCommit(ctx context.Context, from, to int64, visit func(*Commit)) error {
	if from < 0 && from <= to {
		return fmt.Errorf("version %d is not valid: versions start at 0", from)
	}
	for from <= to {
		batch := make([]*Commit, min(to-from, parallelism-1)+1)
		errs := make([]error, len(batch))
		var g errgroup.Group
		for i := range batch {
			g.Go(func() error {
				batch[i], errs[i] = t.readCommit(ctx, from+int64(i))
				return errs[i]
			})
		}
		if g.Wait() != nil {
			return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
		}
		for _, c := range batch {
			visit(c)
		}
		from += int64(len(batch))
	}
	return nil
}

func (t *Table) commitRange(ctx context.Context, from, to int64) ([]Commit, error) {
	var commits []Commit
	if err := t.eachCommit(ctx, from, to, func(c *Commit) { commits = append(commits, *c) }); err != nil {
		return nil, err
	}
	return commits, nil
}

// Commits returns the commits from one version to another, both included.
// If one is missing, the error wraps ErrVersionGone.
func (t *Table) Commits(ctx context.Context, from, to int64) ([]Commit, error) {
	commits, err := t.commitRange(ctx, from, to)
	return commits, t.named(err)
}

// History returns the newest commits that are still in the log, newest first. A limit of 0 or less means all.
func (t *Table) History(ctx context.Context, limit int) ([]Commit, error) {
	commits, err := t.history(ctx, int64(limit))
	return commits, t.named(err)
}

func (t *Table) history(ctx context.Context, limit int64) ([]Commit, error) {
	var from int64
	if limit > 0 {
		hinted, _, err := t.readHint(ctx)
		if err != nil {
			return nil, err
		}
		from = hinted - limit
	}
	l, err := t.list(ctx, from)
	if err == nil && from > 0 && int64(len(l.commits)) < limit {
		l, err = t.list(ctx, 0)
	}
	if err != nil {
		return nil, err
	}
	if l.latest < 0 {
		return nil, ErrNoTable
	}
	oldest := l.oldestUnbroken()
	if limit > 0 {
		oldest = max(oldest, l.latest-limit+1)
	}
	commits, err := t.commitRange(ctx, oldest, l.latest)
	slices.Reverse(commits)
	return commits, err
}

// oldestUnbroken returns the version from which every commit up to the latest is listed.
func (l *listing) oldestUnbroken() int64 {
	for version := l.latest; ; version-- {
		if _, ok := l.commits[version]; !ok {
			return version + 1
		}
	}
}
