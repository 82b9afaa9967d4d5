package delta

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/store"
)

// Hold keeps the snapshot at a version and everything after it: data files, change files, vectors and log.
type Hold struct {
	Version int64
	// By names the holder, for reports.
	By string
}

// Held is a hold that kept something which had expired.
type Held struct {
	By      string
	Version int64
	// Files and LogFiles count what it kept. Several holds may count the same file.
	Files, LogFiles int
}

// VacuumOptions says what Vacuum keeps.
type VacuumOptions struct {
	// Retention is how long files outlive their last use. Nil means delta.deletedFileRetentionDuration, or 7 days.
	Retention *time.Duration
	// LogRetention is how long commits stay. Nil means delta.logRetentionDuration, or 30 days.
	LogRetention *time.Duration
	// Grace is how long a file that no commit names is kept even if Retention is shorter: a writer may be about to commit it.
	Grace  time.Duration
	Holds  []Hold
	DryRun bool
	// Now is the present, or zero for the clock's.
	Now time.Time
}

// VacuumResult lists what Vacuum deleted, or would have in a dry run.
type VacuumResult struct {
	Deleted    []store.Info
	LogDeleted []store.Info
	Held       []Held
}

// Vacuum deletes the files that no version within the retention needs, and the log before a checkpoint that has expired.
// After an error the result is empty, though some files may be gone; the table is sound, and the call can be repeated.
func (t *Table) Vacuum(ctx context.Context, o VacuumOptions) (VacuumResult, error) {
	result, err := t.planVacuum(ctx, o)
	if err == nil && !o.DryRun {
		err = t.deleteAll(ctx, result.Deleted)
		if err == nil {
			err = t.deleteLog(ctx, result.LogDeleted)
		}
		t.forget()
	}
	if err != nil {
		return VacuumResult{}, t.named(fmt.Errorf("cannot vacuum: %w", err))
	}
	return result, nil
}

func (t *Table) planVacuum(ctx context.Context, o VacuumOptions) (result VacuumResult, err error) {
	if o.Now.IsZero() {
		o.Now = time.Now()
	}
	// Files are listed before the log is read, so that one committed in between is seen to be in use.
	objects, err := t.store.List(ctx, store.Range{})
	if err != nil {
		return result, err
	}
	s, err := t.latest(ctx)
	if err != nil {
		return result, err
	}
	if err := s.Writable(); err != nil {
		return result, err
	}
	cutoff, err := cutoffOf(o.Now, o.Retention, s.Metadata, fileRetentionProperty, defaultFileRetention)
	if err != nil {
		return result, err
	}
	logCutoff, err := cutoffOf(o.Now, o.LogRetention, s.Metadata, logRetentionProperty, defaultLogRetention)
	if err != nil {
		return result, err
	}
	if o.LogRetention == nil && strings.EqualFold(s.Metadata.Configuration[logCleanupProperty], "false") {
		logCutoff = time.Time{}
	}
	l, err := t.list(ctx, 0)
	if err != nil {
		return result, err
	}
	uses, err := t.findUses(ctx, s, l, cutoff, o)
	if err != nil {
		return result, err
	}
	held := make([]Held, len(o.Holds))
	for i, h := range o.Holds {
		held[i] = Held{By: h.By, Version: h.Version}
	}
	nested := nestedTables(objects)
	for _, object := range objects {
		u, named := uses[object.Name]
		if u.current || object.Modified.After(cutoff) || !vacuumable(object.Name, named, s, nested) ||
			!named && object.Modified.After(o.Now.Add(-o.Grace)) {
			continue
		}
		kept := false
		for i := range held {
			if named && held[i].Version < u.last {
				held[i].Files++
				kept = true
			}
		}
		if !kept {
			result.Deleted = append(result.Deleted, object)
		}
	}
	if result.LogDeleted, err = t.planCleanup(ctx, l, objects, logCutoff, o.Now, held); err != nil {
		return result, err
	}
	result.Held = slices.DeleteFunc(held, func(h Held) bool { return h.Files+h.LogFiles == 0 })
	return result, nil
}

func cutoffOf(now time.Time, given *time.Duration, m Metadata, property string, fallback time.Duration) (time.Time, error) {
	if given == nil {
		retention, err := m.duration(property, fallback)
		return now.Add(-retention), err
	}
	if *given < 0 {
		return now, errors.New("a retention cannot be negative")
	}
	return now.Add(-*given), nil
}

// use is what the log says of a file.
type use struct {
	// current is set if a version within the retention needs the file.
	current bool
	// last is the newest commit that names the file. A reader who has yet to pass that commit needs it.
	last int64
}

// findUses looks at the latest snapshot, and at the commits that the retention, the grace or a hold reaches back to.
// Tombstones alone would not do: checkpoints drop them by the table's own retention, and change files have none.
func (t *Table) findUses(ctx context.Context, s *Snapshot, l *listing, cutoff time.Time, o VacuumOptions) (map[string]use, error) {
	uses := map[string]use{}
	mark := func(f File, current bool, version int64) {
		vector, _ := f.DeletionVector.object(t.store.URI()) // checked when the log was read
		for _, name := range []string{f.Path, vector} {
			uses[name] = use{current: uses[name].current || current, last: max(uses[name].last, version)}
		}
	}
	oldest, retained := l.oldestUnbroken(), l.firstAfter(cutoff)
	for _, f := range s.Files {
		mark(f, true, 0)
	}
	for _, f := range s.tombstones {
		// A hold from before the surviving commits may need any of these.
		mark(f.File, f.deleted > cutoff.UnixMilli(), oldest-1)
	}
	from := min(retained, l.firstAfter(o.Now.Add(-o.Grace)), s.Version+1)
	for _, h := range o.Holds {
		from = min(from-1, h.Version) + 1
	}
	return uses, t.eachCommit(ctx, max(from, oldest), l.latest, func(c *Commit) {
		current := c.Version >= retained || c.Version > s.Version
		for _, a := range slices.Concat(c.Adds, c.Removes) {
			mark(a.File, current, c.Version)
		}
		for _, f := range c.CDC {
			mark(f, current, c.Version)
		}
	})
}

// firstAfter returns the lowest version written after a time, or the one after the latest.
func (l *listing) firstAfter(when time.Time) int64 {
	first := l.latest + 1
	for version, object := range l.commits {
		if object.Modified.After(when) {
			first = min(first, version)
		}
	}
	return first
}

// nestedTables returns the folders that hold other tables.
func nestedTables(objects []store.Info) map[string]bool {
	folders := map[string]bool{}
	for _, o := range objects {
		if folder, _, ok := strings.Cut(o.Name, "/"+logFolder); ok {
			folders[folder] = true
		}
	}
	return folders
}

// vacuumable reports whether an object is the table's to delete. One that the log does not name must be
// a Parquet or vector file where Delta writers put them: in partition folders, or under a short random prefix.
// In a folder that was named for an engine, it may be anything.
func vacuumable(name string, named bool, s *Snapshot, nested map[string]bool) bool {
	for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
		if nested[folder] {
			return false
		}
	}
	if writeFolder.MatchString(name) {
		return true
	}
	folders, file := path.Split(strings.TrimPrefix(name, changeFolder))
	for folder := range strings.FieldsFuncSeq(folders, func(r rune) bool { return r == '/' }) {
		column, _, partition := strings.Cut(folder, "=")
		declared := partition && slices.ContainsFunc(s.Metadata.PartitionColumns, func(c string) bool {
			return column == c || column == escape(c, "+,")
		})
		if hidden(folder) && !declared || !named && !partition && len(folder) > 2 {
			return false
		}
	}
	vector := strings.HasPrefix(file, "deletion_vector_") && strings.HasSuffix(file, ".bin")
	return !hidden(file) && (named || vector || strings.HasSuffix(file, ".parquet"))
}

func hidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

func (t *Table) deleteAll(ctx context.Context, objects []store.Info) error {
	err := parallel.Each(ctx, parallelism, objects, func(ctx context.Context, o store.Info) error { return t.store.Delete(ctx, o.Name, store.Current) })
	for _, o := range objects {
		if folder := writeFolder.FindString(o.Name); folder != "" {
			store.RemoveEmpty(t.store, folder, o.Name)
		}
	}
	return err
}
