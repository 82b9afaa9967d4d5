package delta

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/store"
)

// sidecarGrace protects the sidecars of a checkpoint that is still being written.
const sidecarGrace = day

// planCleanup returns the files of the log that can go, oldest first, and counts in held what each hold saves.
func (t *Table) planCleanup(ctx context.Context, l *listing, objects []store.Info, cutoff, now time.Time, held []Held) ([]store.Info, error) {
	cut := l.firstAfter(cutoff) - 1
	unheld := len(l.before(l.checkpointAtOrBefore(cut)))
	for i, h := range held {
		held[i].LogFiles = max(unheld-len(l.before(l.checkpointAtOrBefore(h.Version))), 0)
		cut = min(cut, h.Version)
	}
	// The checkpoint is about to become the only record of what came before, so it must be readable.
	for _, cp := range l.checkpoints {
		if cp.version > cut {
			continue
		}
		expired := l.before(cp.version)
		if len(expired) == 0 {
			break
		}
		if _, _, err := t.readCheckpoint(ctx, cp); damaged(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		sidecars, err := t.unusedSidecars(ctx, l, cp.version, objects, now)
		return append(expired, sidecars...), err
	}
	return nil, nil
}

// checkpointAtOrBefore returns the version of the newest such checkpoint, or 0.
func (l *listing) checkpointAtOrBefore(version int64) int64 {
	for _, cp := range l.checkpoints {
		if cp.version <= version {
			return cp.version
		}
	}
	return 0
}

// before returns the files that a checkpoint at a version makes needless.
func (l *listing) before(checkpoint int64) []store.Info {
	var found []store.Info
	for _, o := range l.objects {
		version, suffix, ok := splitLogName(o.Name)
		compacted := strings.HasSuffix(suffix, ".compacted.json")
		known := compacted || suffix == ".json" || suffix == ".crc" || checkpointSuffix.MatchString(suffix)
		if ok && known && (version < checkpoint || compacted && version == checkpoint && checkpoint > 0) {
			found = append(found, o)
		}
	}
	return found
}

// unusedSidecars returns the old sidecars that no checkpoint from a version on refers to.
func (t *Table) unusedSidecars(ctx context.Context, l *listing, from int64, objects []store.Info, now time.Time) ([]store.Info, error) {
	unused := slices.DeleteFunc(slices.Clone(objects), func(o store.Info) bool {
		return !strings.HasPrefix(o.Name, sidecarFolder) || o.Modified.After(now.Add(-sidecarGrace))
	})
	for _, cp := range l.checkpoints {
		if cp.version < from || len(unused) == 0 {
			break
		}
		actions, err := t.readParts(ctx, cp.parts)
		if damaged(err) {
			return nil, nil // any of them may belong to it
		}
		if err != nil {
			return nil, err
		}
		names, err := t.sidecarNames(actions)
		if err != nil {
			return nil, err
		}
		unused = slices.DeleteFunc(unused, func(o store.Info) bool {
			_, used := slices.BinarySearch(names, o.Name)
			return used
		})
	}
	return unused, nil
}

// deleteLog deletes files of the log from the oldest on, so that stopping half way leaves little but a shorter log.
func (t *Table) deleteLog(ctx context.Context, objects []store.Info) error {
	if len(objects) == 0 {
		return nil
	}
	// Some engines fail when _last_checkpoint names a checkpoint that is gone, and all manage without it.
	hinted, generation, err := t.readHint(ctx)
	if err != nil {
		return err
	}
	prefix := versionPrefix(hinted) + ".checkpoint."
	if generation != store.Absent && slices.ContainsFunc(objects, func(o store.Info) bool { return strings.HasPrefix(o.Name, prefix) }) {
		if err := t.store.Delete(ctx, hintName, generation); err != nil && !errors.Is(err, store.ErrPrecondition) {
			return err
		}
	}
	for batch := range slices.Chunk(objects, parallelism) {
		if err := t.deleteAll(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}
