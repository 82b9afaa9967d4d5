package operate

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/pipeline"
)

// Readers says how far each pipeline in the lake has read its inputs, whether or not this binary has the pipeline.
// Pipelines only move forward, so an old Readers keeps more than it must, except for pipelines that have appeared since.
type Readers struct {
	// read holds references by pipeline. A reference means the table at its URI, and any table with its ID.
	read map[string][]pipeline.Ref
}

// FindReaders reads the bookmarks of every pipeline in the lake.
func FindReaders(ctx context.Context, r *run.Runner) (*Readers, error) {
	// Another tool's bookmarks count too.
	folders, err := r.Lake.Folders(ctx)
	if err != nil {
		return nil, err
	}
	readers := &Readers{read: map[string][]pipeline.Ref{}}
	for _, folder := range folders {
		if readers.read[folder.Pipeline], err = lastRead(ctx, r, folder); err != nil {
			return nil, err
		}
	}
	return readers, nil
}

// lastRead returns versions that none of a pipeline's outputs is behind.
func lastRead(ctx context.Context, r *run.Runner, folder lake.Folder) ([]pipeline.Ref, error) {
	success, generation, err := folder.LastSuccess(ctx)
	if err != nil {
		return nil, err
	}
	runs := []string{success.Run}
	if generation == store.Absent {
		// There are no bookmarks yet, but a run that failed, or is under way, has got some outputs as far as what it read.
		if runs, err = folder.RunIDs(ctx, ""); err != nil {
			return nil, err
		}
		if len(runs) > 2 {
			runs = []string{runs[0], runs[len(runs)-1]}
		}
	}
	recorded, err := inputsOf(ctx, folder, runs)
	if err != nil {
		return nil, err
	}
	marks, err := folder.Bookmarks(ctx)
	if err != nil {
		return nil, err
	}
	var refs []pipeline.Ref
	if generation == store.Absent {
		refs = slices.Clone(recorded)
	}
	for name, mark := range marks {
		ref := pipeline.Ref{Name: name, Version: mark.Version}
		left, ok := success.Bookmarks[name]
		if !ok && generation != store.Absent {
			// The pipeline has stopped reading the table. Only a batch run removes the bookmark.
			continue
		}
		// A bookmark that was raised or damaged by hand says nothing of where the outputs are.
		if ok && (mark.Unreadable || left < mark.Version) {
			ref.Version = left
		} else if mark.Unreadable {
			ref.Version = 0
		}
		// The name may mean another table to the binary that runs the pipeline, and then only its record can tell.
		if i := slices.IndexFunc(recorded, func(in pipeline.Ref) bool { return in.Name == name }); i >= 0 {
			refs = append(refs, pipeline.Ref{Name: name, URI: recorded[i].URI, ID: recorded[i].ID, Version: ref.Version})
		}
		if lake.CheckTableName(name) == nil {
			log, err := r.Lake.Table(ctx, name)
			if err != nil {
				return nil, err
			}
			ref.URI = log.Store().URI()
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

// inputsOf returns what runs read, as far as their records are still there.
func inputsOf(ctx context.Context, folder lake.Folder, runs []string) ([]pipeline.Ref, error) {
	var refs []pipeline.Ref
	for _, id := range runs {
		record, err := folder.Run(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		refs = append(refs, record.Inputs...)
		for _, block := range record.Blocks {
			refs = append(refs, block.Inputs...)
		}
	}
	return refs, nil
}

func (r *Readers) holds(uri, id string) []delta.Hold {
	var holds []delta.Hold
	for _, name := range slices.Sorted(maps.Keys(r.read)) {
		var versions []int64
		for _, ref := range r.read[name] {
			if ref.ID != "" && ref.ID == id || samePlace(ref.URI, uri) {
				versions = append(versions, ref.Version)
			}
		}
		if len(versions) > 0 {
			holds = append(holds, delta.Hold{Version: slices.Min(versions), By: name})
		}
	}
	return holds
}

// samePlace sees through symbolic links.
func samePlace(a, b string) bool {
	if a == b || !location.IsLocal(a) || !location.IsLocal(b) {
		return a == b
	}
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
