package delta

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/atlas/atlas/internal/store"
)

// listedCommits remembers what listings have said of the commits' files. Reading a file does not tell its time.
type listedCommits struct {
	// files holds a store.Info by version.
	files sync.Map
	// relisting lets one listing serve all the commits that are being read.
	relisting sync.Mutex
}

// written returns when a generation of a commit's file was written. It lists the log only if no listing has shown that.
func (t *Table) written(ctx context.Context, version int64, generation store.Generation) (time.Time, error) {
	t.listed.relisting.Lock()
	defer t.listed.relisting.Unlock()
	if known, ok := t.listed.files.Load(version); ok && known.(store.Info).Generation == generation {
		return known.(store.Info).Modified, nil
	}
	// The commits that are read beside this one may be older.
	l, err := t.list(ctx, version-parallelism)
	if err != nil {
		return time.Time{}, err
	}
	if l.commits[version].Generation != generation {
		return time.Time{}, fmt.Errorf("%s was removed while it was read: %w", commitName(version), ErrVersionGone)
	}
	return l.commits[version].Modified, nil
}
