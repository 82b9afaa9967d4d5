package chain

import (
	"context"
	"crypto/rand"

	"dagger.io/dagger"
)

const dataCacheDir = "/var/cache/atlas"

func (c *Chain) withDataCache(container *dagger.Container) *dagger.Container {
	return container.WithMountedCache(dataCacheDir, c.client.CacheVolume("atlas-data-files")).WithEnvVariable("ATLAS_CACHE", dataCacheDir)
}

// copier can copy the cache's files with their times, by which the cache evicts them.
func (c *Chain) copier() *dagger.Container {
	return c.withDataCache(c.container(c.config.Runtime, RuntimeImage).WithUser("0:0")).WithEnvVariable(callVariable, rand.Text()).
		WithExec([]string{"mkdir", "-p", dataCacheDir + "/objects"})
}

// SaveCache returns the ID of a directory with the cached data files.
func (c *Chain) SaveCache(ctx context.Context) (string, error) {
	id, err := c.copier().WithExec([]string{"cp", "-a", dataCacheDir + "/objects", "/saved"}).Directory("/saved").ID(ctx)
	return string(id), err
}

// RestoreCache adds the files of a directory from SaveCache.
func (c *Chain) RestoreCache(ctx context.Context, directory string) error {
	_, err := c.copier().WithMountedDirectory("/saved", c.directory(directory)).WithExec([]string{"cp", "-a", "/saved/.", dataCacheDir + "/objects"}).Sync(ctx)
	return err
}
