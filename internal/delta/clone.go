package delta

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/store"
)

// versioned matches the commits, checkpoints and checksums of a log. A compacted range has its end last.
var versioned = regexp.MustCompile(`^` + logFolder + `(?:\d{20}\.)?(\d{20})\.`)

// Beyond reports whether a table that ended at a version would lack the object of that name.
func Beyond(name string, version int64) bool {
	match := versioned.FindStringSubmatch(name)
	if match == nil {
		return name == hintName
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	return err != nil || n > version
}

// SplitLog cuts the URI or the name of an object in a log into those of the table and of the object within it.
func SplitLog(uri string) (table, name string, ok bool) {
	at := strings.LastIndex("/"+uri, "/"+logFolder)
	if at < 0 {
		return "", "", false
	}
	return strings.TrimSuffix(uri[:at], "/"), uri[at:], true
}

// Clone copies some versions to an empty store, as a table with the same id whose log was cleaned before the first.
// It can be repeated after a failure, and has made a table only once it succeeds. scratch is a folder for files on their way.
func (t *Table) Clone(ctx context.Context, first, last int64, to store.Store, scratch string) error {
	return t.named(t.clone(ctx, first, last, to, scratch))
}

func (t *Table) clone(ctx context.Context, first, last int64, to store.Store, scratch string) error {
	start, err := t.at(ctx, first)
	if err != nil {
		return err
	}
	commits, err := t.commitRange(ctx, first, last)
	if err != nil {
		return err
	}
	files := slices.Clone(start.Files)
	for _, c := range commits[1:] {
		files = append(files, c.CDC...)
		for _, a := range c.Adds {
			files = append(files, a.File)
		}
	}
	names := map[string]bool{}
	for _, f := range files {
		// A vector that is named by an absolute path would stay the other table's.
		vector, err := f.DeletionVector.object(to.URI())
		if err != nil {
			return err
		}
		names[f.Path], names[vector] = true, true
	}
	delete(names, "")
	transfer := func(ctx context.Context, name string) error { return store.Transfer(ctx, t.store, to, name, scratch) }
	if err := parallel.Each(ctx, parallelism, slices.Collect(maps.Keys(names)), transfer); err != nil {
		return err
	}
	// Vacuum may have taken the first version's changes, and readers do without.
	_ = parallel.Each(ctx, parallelism, commits[0].CDC, func(ctx context.Context, f File) error { return transfer(ctx, f.Path) })
	for _, c := range commits {
		if err := transfer(ctx, commitName(c.Version)); err != nil {
			return err
		}
	}
	bare := *start
	bare.tombstones = nil
	clone := Open(to)
	if err := clone.checkpoint(ctx, &bare); err != nil {
		return err
	}
	_, err = clone.commitRange(ctx, first, last)
	return err
}
