package main

import (
	"context"

	"github.com/atlas/atlas/dagger/chain"
	"github.com/atlas/atlas/dagger/internal/dagger"
)

// Return a copy of the cache of data files from GCS, to carry it to another engine. It holds the lake's rows.
//
// +cache="never"
func (m *Atlas) SaveCache(ctx context.Context) (*dagger.Directory, error) {
	return directory(call(ctx, m, "", "", nil, func(c *chain.Chain, _ chain.Place) (string, error) { return c.SaveCache(ctx) }))
}

// Add what save-cache returned to the cache of data files.
//
// +cache="never"
func (m *Atlas) RestoreCache(
	ctx context.Context,
	// The folder.
	from *dagger.Directory,
) error {
	id, err := from.ID(ctx)
	if err == nil {
		_, err = call(ctx, m, "", "", nil, func(c *chain.Chain, _ chain.Place) (string, error) { return "", c.RestoreCache(ctx, string(id)) })
	}
	return err
}
