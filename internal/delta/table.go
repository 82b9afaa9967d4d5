package delta

import (
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/atlas/atlas/internal/store"
)

var (
	// ErrNoTable means that there is no Delta log at the place.
	ErrNoTable = errors.New("no Delta table")
	// ErrFeedUnavailable means that the changes asked for cannot be read, though snapshots may be.
	ErrFeedUnavailable = errors.New("the change feed is unavailable")
	// ErrVersionGone means that the log no longer holds what a version needs.
	ErrVersionGone = errors.New("the version is no longer in the log")
	// ErrFutureVersion means that the table has not reached a version.
	ErrFutureVersion = errors.New("no such version")
	// ErrUnsupported means that the table uses a feature that Atlas lacks.
	ErrUnsupported = errors.New("not supported")
	// ErrCorrupt means that a file of the log, or a deletion vector, breaks the protocol.
	ErrCorrupt = errors.New("corrupt")
	// ErrOutcomeUnknown means that a commit may have been made, or may yet be. Its files must be left in place.
	ErrOutcomeUnknown = errors.New("the outcome of the commit is unknown")
)

const (
	// parallelism is how many requests one call has in flight.
	parallelism = 16

	maxCachedCommitBytes = 64 << 20
	maxCachedVectorBytes = 64 << 20
	// A snapshot weighs its files and tombstones, and at least a 32nd of the whole.
	maxCachedFiles = 1 << 20
)

// Table is a Delta table. It is safe for concurrent use.
type Table struct {
	store store.Store

	commits   *cache[int64, *Commit]
	snapshots *cache[int64, *Snapshot]
	vectors   *cache[string, []byte]
	fetching  singleflight.Group
	listed    listedCommits
	// head is the snapshot that was last known to be the latest.
	head atomic.Pointer[Snapshot]
}

// Open returns the table at the root of a store, without reading anything.
func Open(s store.Store) *Table {
	return &Table{
		store:     s,
		commits:   newCache[int64, *Commit](maxCachedCommitBytes),
		snapshots: newCache[int64, *Snapshot](maxCachedFiles),
		vectors:   newCache[string, []byte](maxCachedVectorBytes),
	}
}

// Store returns the store that is rooted at the table.
func (t *Table) Store() store.Store { return t.store }

// named adds the table's place to the error of an exported method.
func (t *Table) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", t.store.URI(), err)
}

// IsGone reports whether an error says that a table does not have a version, or is not there at all.
func IsGone(err error) bool {
	return errors.Is(err, ErrVersionGone) || errors.Is(err, ErrFutureVersion) || errors.Is(err, ErrNoTable)
}

func corrupt(name string, err error) error {
	return fmt.Errorf("%s is %w: %w", name, ErrCorrupt, err)
}

// forget drops what is cached, once the log turns out to have been cleaned or replaced.
func (t *Table) forget() {
	t.head.Store(nil)
	t.commits.clear()
	t.snapshots.clear()
	t.vectors.clear()
}

func (t *Table) remember(s *Snapshot) {
	t.snapshots.put(s.Version, s, max(len(s.Files)+len(s.tombstones), maxCachedFiles/32))
}
