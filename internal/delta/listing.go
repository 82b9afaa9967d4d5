package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/store"
)

const (
	logFolder     = "_delta_log/"
	sidecarFolder = logFolder + "_sidecars/"
	hintName      = logFolder + "_last_checkpoint"
)

var checkpointSuffix = regexp.MustCompile(`^\.checkpoint(?:\.parquet|\.(\d{10})\.(\d{10})\.parquet|\.[0-9a-fA-F-]{36}\.(?:json|parquet))$`)

func versionPrefix(version int64) string { return fmt.Sprintf("%s%020d", logFolder, version) }
func commitName(version int64) string    { return versionPrefix(version) + ".json" }

// splitLogName splits the name of a file of the log into its version and what follows.
func splitLogName(name string) (version int64, suffix string, ok bool) {
	name, ok = strings.CutPrefix(name, logFolder)
	if !ok || len(name) < 21 || name[20] != '.' {
		return 0, "", false
	}
	// 62 bits leave room to count past any version.
	n, err := strconv.ParseUint(name[:20], 10, 62)
	return int64(n), name[20:], err == nil
}

// checkpoint names the files of a checkpoint that has all its parts.
type checkpoint struct {
	version int64
	parts   []string
}

// listing is the log from some version on.
type listing struct {
	objects []store.Info
	commits map[int64]store.Info
	// checkpoints has the newest first.
	checkpoints []checkpoint
	// latest is -1 if there is neither commit nor checkpoint.
	latest int64
}

func (t *Table) list(ctx context.Context, from int64) (*listing, error) {
	objects, err := t.store.List(ctx, store.Range{Prefix: logFolder, From: versionPrefix(max(from, 0)), Shallow: true})
	if err != nil {
		return nil, err
	}
	l := &listing{objects: objects, commits: map[int64]store.Info{}, latest: -1}
	type set struct{ version, size int64 }
	sets := map[set]map[int64]string{}
	for _, o := range objects {
		version, suffix, ok := splitLogName(o.Name)
		if !ok {
			continue
		}
		if suffix == ".json" {
			l.commits[version] = o
			t.listed.files.Store(version, o)
			l.latest = max(l.latest, version)
			if c, ok := t.commits.get(version); ok && c.generation != o.Generation {
				t.forget()
			}
			continue
		}
		m := checkpointSuffix.FindStringSubmatch(suffix)
		if m == nil || o.Size == 0 {
			continue
		}
		parts := []string{o.Name}
		if m[1] != "" {
			part, _ := strconv.ParseInt(m[1], 10, 64)
			size, _ := strconv.ParseInt(m[2], 10, 64)
			key := set{version, size}
			if part < 1 || part > size {
				continue
			}
			if sets[key] == nil {
				sets[key] = map[int64]string{}
			}
			if sets[key][part] = o.Name; int64(len(sets[key])) < size {
				continue
			}
			parts = slices.Sorted(maps.Values(sets[key]))
		}
		l.checkpoints = append(l.checkpoints, checkpoint{version, parts})
		l.latest = max(l.latest, version)
	}
	slices.SortStableFunc(l.checkpoints, func(a, b checkpoint) int { return cmp.Compare(b.version, a.version) })
	return l, nil
}

// holds reports whether the snapshot's own commit is in the log, unchanged.
func (l *listing) holds(s *Snapshot) bool {
	o, ok := l.commits[s.Version]
	return ok && o.Generation == s.generation
}

// hint is the content of _last_checkpoint.
type hint struct {
	Version       int64 `json:"version"`
	Size          int64 `json:"size"`
	SizeInBytes   int64 `json:"sizeInBytes,omitempty"`
	NumOfAddFiles int64 `json:"numOfAddFiles"`
}

// readHint returns the version that _last_checkpoint names, or 0 if it is missing or makes no sense.
func (t *Table) readHint(ctx context.Context) (int64, store.Generation, error) {
	data, info, err := store.Read(ctx, t.store, hintName)
	if errors.Is(err, store.ErrNotFound) {
		return 0, store.Absent, nil
	}
	if err != nil {
		return 0, "", err
	}
	var h hint
	if unreadable := json.Unmarshal(data, &h) != nil; unreadable {
		h.Version = 0
	}
	return max(h.Version, 0), info.Generation, nil
}
