package lake

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
)

const followingFile = "log.json"

// Following is what a pipeline remembers of the replication slots that it reads.
type Following struct {
	Format int `json:"format"`
	// Lake is the URI of the lake that the slots are named after. Only that one may move them.
	Lake string `json:"lake"`
	// Secrets names those that have led to a database with a slot.
	Secrets []string `json:"secrets"`
	// Reached says, by a table's stored name, how far the log has been read. A quiet table gets no commit, so that may be past its own position.
	Reached map[string]schedule.Reached `json:"reached"`

	generation store.Generation
}

// Following reads what a pipeline remembers. Until that is first saved, the slots are the lake's own.
func (l *Lake) Following(ctx context.Context, pipeline string) (Following, error) {
	f, generation, err := Load[Following](ctx, l.Folder(pipeline), followingFile)
	if f.Format, f.generation = Format, generation; f.Lake == "" {
		f.Lake = l.URI()
	}
	return f, err
}

// Add adds secrets, and reports whether one was new.
func (f *Following) Add(secrets []string) bool {
	known := len(f.Secrets)
	f.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Secrets, secrets))))
	return len(f.Secrets) > known
}

// SaveFollowing fails as overtaken if another has been saved since this one was read.
func (f Folder) SaveFollowing(ctx context.Context, following Following) error {
	_, err := Save(ctx, f, followingFile, following, following.generation)
	return err
}
