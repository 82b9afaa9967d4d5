package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/store"
)

// Format is the version of the JSON documents in a pipeline's folder. Each has it in a field "format".
const Format = 1

var errDamaged = errors.New("damaged")

// Load reads a document. If there is none, it returns the zero T and the generation store.Absent.
func Load[T any](ctx context.Context, f Folder, name string) (T, store.Generation, error) {
	var document, none T
	data, info, err := store.Read(ctx, f.Store, name)
	if errors.Is(err, store.ErrNotFound) {
		return none, store.Absent, nil
	}
	if err != nil {
		return none, "", err
	}
	var head struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(data, &head) == nil && head.Format > Format {
		return none, "", fault.Usage.Errorf("%s/%s has format %d, and this Atlas knows only format %d: upgrade Atlas", f.Path, name, head.Format, Format)
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return none, "", fmt.Errorf("%s/%s is %w: %w; remove it and run again", f.Path, name, errDamaged, err)
	}
	return document, info.Generation, nil
}

// Save writes a document, if what is there has the expected generation.
func Save[T any](ctx context.Context, f Folder, name string, document T, expect store.Generation) (store.Generation, error) {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return "", err
	}
	return f.write(ctx, name, append(data, '\n'), expect)
}

// Overwrite is Save for a document that takes the place of whatever is there.
func Overwrite[T any](ctx context.Context, f Folder, name string, document T) error {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	return f.Replace(ctx, name, append(data, '\n'))
}

// write is a conditional write that is content to find its own content already there.
func (f Folder) write(ctx context.Context, name string, data []byte, expect store.Generation) (store.Generation, error) {
	info, err := store.Write(ctx, f.Store, name, data, expect)
	if errors.Is(err, store.ErrPrecondition) {
		if found, current, readErr := store.Read(ctx, f.Store, name); readErr == nil && bytes.Equal(found, data) {
			return current.Generation, nil
		}
		return "", fault.Overtaken.Errorf("overtaken: %s/%s changed during this run (%w); run again", f.Path, name, err)
	}
	return info.Generation, err
}

// Replace writes a file that only this run writes, over whatever an earlier attempt left.
func (f Folder) Replace(ctx context.Context, name string, data []byte) error {
	_, err := store.Write(ctx, f.Store, name, data, store.Absent)
	if !errors.Is(err, store.ErrPrecondition) {
		return err
	}
	_, current, err := store.Read(ctx, f.Store, name)
	if err == nil {
		_, err = f.write(ctx, name, data, current.Generation)
	}
	return err
}

// Origin is the part of a delivery's manifest that says where it came from.
type Origin struct {
	// Source is the value of --source, the label of the built-in sample, or OwnOrigin.
	Source string `json:"source,omitempty"`
}

// OwnOrigin is the Source of a delivery whose declaration says where it is.
const OwnOrigin = "declared"
