package chain

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"dagger.io/dagger"
	"golang.org/x/mod/modfile"

	"github.com/atlas/atlas/internal/base/fault"
)

// The default images. They share a Debian release, because the binary links against the builder's glibc and libstdc++.
const (
	BuilderImage = "golang:1.26.8-bookworm"
	RuntimeImage = "debian:12.12-slim"
)

const (
	binaryFile   = "/usr/local/bin/atlas"
	certificates = "/etc/ssl/certs/ca-certificates.crt"
)

//go:embed go.sh
var goScript string

// goCommand gives builds and tests the same flags, so that they share what is compiled.
func goCommand(args ...string) []string { return append([]string{"sh", "-c", goScript, "go"}, args...) }

func (c *Chain) container(id, fallback string) *dagger.Container {
	if id == "" {
		return c.client.Container().From(fallback)
	}
	return dagger.Ref[*dagger.Container](c.client, dagger.ID(id))
}

// toolchain is the builder with the project and Go's caches.
func (c *Chain) toolchain() *dagger.Container {
	return c.container(c.config.Builder, BuilderImage).
		WithMountedCache("/var/cache/go-mod", c.client.CacheVolume("atlas-go-mod")).WithEnvVariable("GOMODCACHE", "/var/cache/go-mod").
		WithMountedCache("/var/cache/go-build", c.client.CacheVolume("atlas-go-build")).WithEnvVariable("GOCACHE", "/var/cache/go-build").
		WithMountedDirectory("/src", c.directory(c.config.Project)).WithWorkdir("/src")
}

// projectName tells apart the projects that use one module. It is the path in go.mod, or "" if there is none.
func (c *Chain) projectName(ctx context.Context) (string, error) {
	project := c.directory(c.config.Project)
	if exists, err := project.Exists(ctx, "go.mod"); err != nil || !exists {
		return "", err
	}
	content, err := project.File("go.mod").Contents(ctx)
	return modfile.ModulePath([]byte(content)), err
}

func (c *Chain) binary() *dagger.File {
	if c.config.Binary != "" {
		return dagger.Ref[*dagger.File](c.client, dagger.ID(c.config.Binary))
	}
	return c.toolchain().WithExec(goCommand("build", "-buildvcs=false", "-o", "/atlas", "--", c.config.Main)).File("/atlas")
}

// image returns a container whose entrypoint is the binary.
func (c *Chain) image(ctx context.Context) (*dagger.Container, error) {
	image, err := c.bareImage(ctx)
	if err != nil {
		return nil, err
	}
	revision := c.config.Revision
	if revision == "" && c.config.Binary+c.config.Image == "" {
		// The project comes without .git, so its files are all that identifies it.
		digest, err := c.directory(c.config.Project).Digest(ctx)
		if err != nil {
			return nil, err
		}
		revision = fmt.Sprintf("files-%.12s", digest[strings.LastIndex(digest, ":")+1:])
	}
	if revision != "" {
		image = image.WithEnvVariable("ATLAS_REVISION", revision)
	}
	return image, nil
}

func (c *Chain) bareImage(ctx context.Context) (*dagger.Container, error) {
	if c.config.Image != "" {
		image := c.container(c.config.Image, "")
		entrypoint, err := image.Entrypoint(ctx)
		if err == nil && len(entrypoint) == 0 {
			err = fault.Usage.Errorf("--image has no entrypoint, which must be the pipeline binary: make one with the function image")
		}
		return image, err
	}
	runtime := c.container(c.config.Runtime, RuntimeImage)
	// Debian's slim image trusts nobody. Another runtime keeps the certificates that it has.
	trusting := false
	if c.config.Runtime != "" {
		var err error
		if trusting, err = runtime.Exists(ctx, certificates); err != nil {
			return nil, err
		}
	}
	if !trusting {
		runtime = runtime.WithFile(certificates, c.container(c.config.Builder, BuilderImage).File(certificates))
	}
	return runtime.WithFile(binaryFile, c.binary(), dagger.ContainerWithFileOpts{Permissions: 0o755}).WithEntrypoint([]string{binaryFile}), nil
}

// Binary returns the ID of the pipeline binary.
func (c *Chain) Binary(ctx context.Context) (string, error) {
	if c.config.Image != "" {
		return "", fault.Usage.Errorf("there is nothing to build with --image: leave it out")
	}
	id, err := c.binary().ID(ctx)
	return string(id), err
}

// Image returns the ID of a container that Config.Image accepts. It has no secret, service or variable of the caller's.
func (c *Chain) Image(ctx context.Context) (string, error) {
	image, err := c.image(ctx)
	if err != nil {
		return "", err
	}
	id, err := image.ID(ctx)
	return string(id), err
}

// Test runs the project's Go tests in the builder, with the services and the plain variables.
func (c *Chain) Test(ctx context.Context, packages []string, pattern string) (string, error) {
	container, err := c.connected(ctx, c.toolchain())
	if err != nil {
		return "", err
	}
	return container.WithExec(append(goCommand("test", "-buildvcs=false", "-run="+pattern), packages...)).Stdout(ctx)
}
