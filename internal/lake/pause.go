package lake

import (
	"context"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
)

const pauseFile = "paused.json"

type pauseDocument struct {
	Format int `json:"format"`
	schedule.Pause
}

// Paused returns nil unless the pipeline is paused.
func (f Folder) Paused(ctx context.Context) (*schedule.Pause, error) {
	document, generation, err := Load[pauseDocument](ctx, f, pauseFile)
	if err != nil || generation == store.Absent {
		return nil, err
	}
	return &document.Pause, nil
}

// Pause keeps new runs from starting, and replaces any earlier reason.
func (f Folder) Pause(ctx context.Context, pause schedule.Pause) error {
	return Overwrite(ctx, f, pauseFile, pauseDocument{Format: Format, Pause: pause})
}

// Resume ends a pause, if there is one.
func (f Folder) Resume(ctx context.Context) error {
	return f.Store.Delete(ctx, pauseFile, store.Current)
}
